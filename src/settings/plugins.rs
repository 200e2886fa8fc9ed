//! The settings of Python plugins that Quorate itself needs. The plugins read their own options.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Config, seconds};
use crate::python::plugins::Kind;
use crate::source::Diagnostic;

const DEFAULT_TIMEOUT: u64 = 600;

#[derive(Debug, Clone, Default)]
pub struct PluginSettings {
    /// How long a plugin may be silent before it counts as hung.
    pub timeout: Option<Duration>,
    pub folders: Vec<(Kind, PathBuf)>,
    /// Those of the playbooks that the command names, whose plugins and collections are there from the start.
    pub playbook_folders: Vec<PathBuf>,
    /// Inventory and vars plugins are not run, since they may call on a service.
    pub are_dormant: bool,
    /// The names of those that are enabled, in this and the next two.
    pub callbacks: Vec<String>,
    pub inventory: Vec<String>,
    pub vars: Option<Vec<String>>,
}

impl PluginSettings {
    pub(super) fn from_config(config: &Config, home: &Path) -> Result<Self, Diagnostic> {
        let folders = Kind::ALL.into_iter().flat_map(|kind| {
            let usual = [home, Path::new("/usr/share/ansible")].map(|base| base.join("plugins").join(kind.name()));
            config.paths(folder_setting(kind), ':').unwrap_or(usual.into()).into_iter().map(move |path| (kind, path))
        });
        let mut callbacks = config.list("defaults.callbacks_enabled ANSIBLE_CALLBACKS_ENABLED").unwrap_or_default();
        let for_output = config.text("defaults.stdout_callback ANSIBLE_STDOUT_CALLBACK");
        callbacks.retain(|name| Some(name) != for_output.as_ref());
        Ok(Self {
            timeout: seconds(config.number("quorate.plugin_timeout QUORATE_PLUGIN_TIMEOUT")?.or(Some(DEFAULT_TIMEOUT))),
            folders: folders.collect(),
            playbook_folders: Vec::new(),
            are_dormant: false,
            callbacks,
            inventory: config.list("inventory.enable_plugins ANSIBLE_INVENTORY_ENABLED").unwrap_or_default(),
            vars: config.list("defaults.vars_plugins_enabled ANSIBLE_VARS_ENABLED"),
        })
    }
}

fn folder_setting(kind: Kind) -> &'static str {
    match kind {
        Kind::Filter => "defaults.filter_plugins ANSIBLE_FILTER_PLUGINS",
        Kind::Test => "defaults.test_plugins ANSIBLE_TEST_PLUGINS",
        Kind::Lookup => "defaults.lookup_plugins ANSIBLE_LOOKUP_PLUGINS",
        Kind::Vars => "defaults.vars_plugins ANSIBLE_VARS_PLUGINS",
        Kind::Inventory => "defaults.inventory_plugins ANSIBLE_INVENTORY_PLUGINS",
        Kind::Callback => "defaults.callback_plugins ANSIBLE_CALLBACK_PLUGINS",
    }
}
