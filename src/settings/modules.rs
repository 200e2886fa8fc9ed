//! The settings of modules that run as programs on a host.

use std::path::PathBuf;

use super::Config;

#[derive(Debug, Clone, Default)]
pub struct ModuleSettings {
    /// Folders of action plugins, which win over the built-in modules.
    pub action_path: Vec<PathBuf>,
    /// `interpreter_python`.
    pub interpreter: Option<String>,
    pub remote_tmp: Option<String>,
    pub syslog_facility: Option<String>,
    pub no_syslog: bool,
    /// Those that SELinux labels as a whole.
    pub special_file_systems: Option<Vec<String>>,
    /// `deprecation_warnings = false`.
    pub hide_deprecations: bool,
}

impl ModuleSettings {
    pub(super) fn from_config(config: &Config, usual_action_path: Vec<PathBuf>) -> Self {
        Self {
            action_path: config
                .paths("defaults.action_plugins ANSIBLE_ACTION_PLUGINS", ':')
                .unwrap_or(usual_action_path),
            interpreter: config.text("defaults.interpreter_python ANSIBLE_PYTHON_INTERPRETER"),
            remote_tmp: config.text("defaults.remote_tmp ANSIBLE_REMOTE_TEMP ANSIBLE_REMOTE_TMP"),
            syslog_facility: config.text("defaults.syslog_facility ANSIBLE_SYSLOG_FACILITY"),
            no_syslog: config.is_on("defaults.no_target_syslog ANSIBLE_NO_TARGET_SYSLOG"),
            special_file_systems: config.list("selinux.special_context_filesystems ANSIBLE_SELINUX_SPECIAL_FS"),
            hide_deprecations: config.is_off("defaults.deprecation_warnings ANSIBLE_DEPRECATION_WARNINGS"),
        }
    }
}
