//! What flags, `ANSIBLE_*` and `ansible.cfg` resolve to, once, before anything runs.

use std::path::PathBuf;
use std::time::Duration;

use crate::value::Map;

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub config_file: Option<PathBuf>,
    pub inventory: Vec<String>,
    pub limit: Option<String>,
    pub extra_vars: Map,
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub start_at_task: Option<String>,
    pub step: bool,
    pub check: bool,
    pub diff: bool,
    pub verbosity: u8,
    /// Only if the user set it.
    pub forks: Option<usize>,
    pub force_handlers: bool,
    pub any_errors_fatal: bool,
    /// `hash_behaviour = merge`.
    pub merge_hashes: bool,
    pub roles_path: Vec<PathBuf>,
    pub collections_path: Vec<PathBuf>,
    pub connection: ConnectionDefaults,
    pub strategy: Option<String>,
    pub task_timeout: Option<Duration>,
    pub no_log: bool,
    pub private_role_vars: bool,
    /// `error_on_missing_handler = false`.
    pub allow_missing_handlers: bool,
    pub facts: FactSettings,
    pub display: DisplaySettings,
}

#[derive(Debug, Clone, Default)]
pub struct FactSettings {
    pub gathering: Gathering,
    /// `inject_facts_as_vars = false`.
    pub namespaced_only: bool,
    /// `fact_caching = jsonfile`.
    pub cache: Option<FactCache>,
    /// `--flush-cache`.
    pub flush_cache: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Gathering {
    #[default]
    Implicit,
    Explicit,
    Smart,
}

#[derive(Debug, Clone)]
pub struct FactCache {
    pub folder: PathBuf,
    pub prefix: String,
    /// `None` if entries never expire.
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Default)]
pub struct DisplaySettings {
    /// `display_skipped_hosts = false`.
    pub hide_skipped: bool,
    /// `display_ok_hosts = false`.
    pub hide_ok: bool,
    pub show_custom_stats: bool,
    /// `force_color` or `nocolor`; otherwise the terminal decides.
    pub color: Option<bool>,
}

/// The lowest level of connection settings: keywords and variables override each of them.
#[derive(Debug, Clone, Default)]
pub struct ConnectionDefaults {
    pub transport: Option<String>,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub private_key: Option<PathBuf>,
    pub password: Option<String>,
    pub timeout: Option<Duration>,
    pub host_key_checking: Option<bool>,
    pub ssh_executable: Option<String>,
    pub ssh_args: Option<String>,
    pub ssh_common_args: Option<String>,
    pub ssh_extra_args: Option<String>,
    pub escalate: bool,
    pub become_method: Option<String>,
    pub become_user: Option<String>,
    pub become_password: Option<String>,
    pub become_exe: Option<String>,
    pub become_flags: Option<String>,
}
