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
