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
    /// For a vars plugin that has none of its own.
    pub vars_stage: VarsStage,
    /// For `group_vars` and `host_vars`.
    pub vars_folders_stage: VarsStage,
}

/// When a vars plugin is asked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum VarsStage {
    /// For tasks and for listings.
    #[default]
    All,
    Task,
    /// Once, after the sources have been read. Its variables then rank as theirs do.
    Inventory,
    /// As `Inventory`, and for listings.
    Start,
}

impl VarsStage {
    /// What a plugin's `stage` option may say.
    pub const OWN: [(&str, Self); 3] = [("all", Self::All), ("task", Self::Task), ("inventory", Self::Inventory)];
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
        let stages = [("demand", VarsStage::All), ("start", VarsStage::Start)];
        let vars_stage =
            config.choice("defaults.run_vars_plugins ANSIBLE_RUN_VARS_PLUGINS", &stages)?.unwrap_or_default();
        Ok(Self {
            timeout: seconds(config.number("quorate.plugin_timeout QUORATE_PLUGIN_TIMEOUT")?.or(Some(DEFAULT_TIMEOUT))),
            folders: folders.collect(),
            playbook_folders: Vec::new(),
            are_dormant: false,
            callbacks,
            inventory: config.list("inventory.enable_plugins ANSIBLE_INVENTORY_ENABLED").unwrap_or_default(),
            vars: config.list("defaults.vars_plugins_enabled ANSIBLE_VARS_ENABLED"),
            vars_stage,
            vars_folders_stage: config
                .choice("vars_host_group_vars.stage ANSIBLE_VARS_PLUGIN_STAGE", &VarsStage::OWN)?
                .unwrap_or(vars_stage),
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
