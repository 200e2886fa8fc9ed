//! What flags, `ANSIBLE_*` and `ansible.cfg` resolve to, once, before anything runs.

mod config;
mod file;
mod modules;
mod plugins;
mod resolve;
#[cfg(test)]
mod tests;
mod unsupported;

use std::path::PathBuf;
use std::time::Duration;

pub use config::Config;
pub use file::parse as parse_file;
pub use modules::ModuleSettings;
pub use plugins::{PluginSettings, VarsStage};
pub use resolve::{DEFAULT_INVENTORY, seconds};
pub use unsupported::{Review, UNSUPPORTED_VARIABLES};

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
    /// `collections_scan_sys_path = false`.
    pub skips_package_collections: bool,
    /// Folders of modules, which win over the built-in ones.
    pub module_path: Vec<PathBuf>,
    pub modules: ModuleSettings,
    /// The interpreter that has ansible-core, if the user named one.
    pub python: Option<PathBuf>,
    pub look_ahead: LookAhead,
    pub plugins: PluginSettings,
    pub connection: ConnectionDefaults,
    pub strategy: Option<String>,
    /// `enable_task_debugger`.
    pub debugs_failures: bool,
    pub debugs_ignored_failures: bool,
    pub task_timeout: Option<Duration>,
    pub async_dir: Option<String>,
    pub no_log: bool,
    /// Unless it is set, only `include_role` keeps them private.
    pub private_role_vars: Option<bool>,
    /// `error_on_missing_handler = false`.
    pub allow_missing_handlers: bool,
    /// Conditions may give any value, and count by its truth.
    pub allow_broken_conditionals: bool,
    /// The text of `ansible_managed` in templates, unless a variable gives it.
    pub ansible_managed: Option<String>,
    pub jinja_extensions: Vec<String>,
    /// `retry_files_enabled`.
    pub writes_retry_files: bool,
    /// Without one, they lie beside their playbooks.
    pub retry_folder: Option<PathBuf>,
    pub facts: FactSettings,
    pub display: DisplaySettings,
    pub inventory_rules: InventoryRules,
}

#[derive(Debug, Clone)]
pub struct InventoryRules {
    /// Endings of the names that are skipped in an inventory folder.
    pub ignore_extensions: Vec<String>,
    pub ignore_patterns: Vec<String>,
    pub yaml_extensions: Vec<String>,
    /// Those of YAML inventories, if they differ from those of variable files.
    pub source_extensions: Option<Vec<String>>,
    /// The default of `use_extra_vars` in a `constructed` source.
    pub use_extra_vars: bool,
    /// `localhost_warning = false`.
    pub may_be_empty: bool,
    /// Whether a stray file in an inventory folder is an error.
    pub any_unparsed_is_failed: bool,
    /// Whether having no inventory at all is an error.
    pub required: bool,
    /// `precedence`, from the weakest to the strongest.
    pub group_levels: Vec<GroupLevel>,
    pub group_names: GroupNames,
    pub pattern_mismatch: Mismatch,
}

impl Default for InventoryRules {
    fn default() -> Self {
        let list = |words: &str| words.split(' ').map(String::from).collect();
        Self {
            ignore_extensions: list(".pyc .pyo .swp .bak ~ .rpm .md .txt .rst .orig .cfg .retry"),
            ignore_patterns: Vec::new(),
            yaml_extensions: list(".yml .yaml .json"),
            source_extensions: None,
            use_extra_vars: false,
            may_be_empty: false,
            any_unparsed_is_failed: false,
            required: false,
            group_levels: GroupLevel::usual().into(),
            group_names: GroupNames::default(),
            pattern_mismatch: Mismatch::default(),
        }
    }
}

/// A level of the precedence among groups.
#[derive(Debug, Clone, Copy)]
pub struct GroupLevel {
    /// It holds the group `all`, or else the others.
    pub is_of_all: bool,
    pub place: VarsPlace,
}

/// Where the inventory's variables are written.
#[derive(Debug, Clone, Copy)]
pub enum VarsPlace {
    Sources,
    BesideSources,
    BesidePlaybook,
}

impl GroupLevel {
    /// In their usual order.
    const NAMED: [(&str, Self); 6] = [
        ("all_inventory", Self { is_of_all: true, place: VarsPlace::Sources }),
        ("groups_inventory", Self { is_of_all: false, place: VarsPlace::Sources }),
        ("all_plugins_inventory", Self { is_of_all: true, place: VarsPlace::BesideSources }),
        ("all_plugins_play", Self { is_of_all: true, place: VarsPlace::BesidePlaybook }),
        ("groups_plugins_inventory", Self { is_of_all: false, place: VarsPlace::BesideSources }),
        ("groups_plugins_play", Self { is_of_all: false, place: VarsPlace::BesidePlaybook }),
    ];

    pub fn usual() -> [Self; 6] {
        Self::NAMED.map(|(_, level)| level)
    }
}

/// What becomes of a group name that is not a valid variable name.
#[derive(Debug, Clone, Copy)]
pub struct GroupNames {
    pub replace: bool,
    pub warn: bool,
}

impl Default for GroupNames {
    fn default() -> Self {
        Self { replace: false, warn: true }
    }
}

/// What a host pattern that matches nothing leads to.
#[derive(Debug, Clone, Copy, Default)]
pub enum Mismatch {
    #[default]
    Warning,
    Error,
    Ignore,
}

#[derive(Debug, Clone, Default)]
pub struct FactSettings {
    pub gathering: Gathering,
    /// `facts_modules`.
    pub modules: Option<Vec<String>>,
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
    /// `display_included_hosts = false`.
    pub hide_includes: bool,
    pub show_custom_stats: bool,
    /// `show_per_host_start`.
    pub show_starts: bool,
    pub show_task_path_on_failure: bool,
    pub check_mode_markers: bool,
    /// `display_failed_stderr`.
    pub failures_as_errors: bool,
    /// The lines around each change of a diff, if not the usual number.
    pub diff_context: Option<usize>,
    /// `callback_result_format = yaml`.
    pub yaml_results: bool,
    /// `stdout_callback = json`, with its `json_indent`.
    pub json_document: Option<usize>,
    pub log_path: Option<PathBuf>,
    /// `force_color` or `nocolor`; otherwise the terminal decides.
    pub color: Option<bool>,
}

/// The lowest level of connection settings: keywords and variables override each of them.
#[derive(Debug, Clone, Default)]
pub struct ConnectionDefaults {
    /// From the settings.
    pub usual_transport: Option<String>,
    /// From `-c`.
    pub chosen_transport: Option<String>,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub private_key: Option<PathBuf>,
    pub key_text: Option<String>,
    pub key_passphrase: Option<String>,
    pub password: Option<String>,
    pub timeout: Option<Duration>,
    pub host_key_checking: Option<bool>,
    pub ssh_executable: Option<String>,
    pub ssh_args: Option<String>,
    pub ssh_common_args: Option<String>,
    pub ssh_extra_args: Option<String>,
    /// How often a login that failed is tried again.
    pub retries: u32,
    /// Changes nothing but what `ansible_pipelining` reads as.
    pub pipelining: bool,
    /// `usetty`.
    pub use_terminal: Option<bool>,
    /// `executable`.
    pub shell: Option<String>,
    pub escalate: bool,
    pub become_method: Option<String>,
    /// From the command line, as is the password. Both win over a method's own.
    pub become_user: Option<String>,
    pub become_password: Option<String>,
    pub sudo: BecomeDefaults,
    pub su: BecomeDefaults,
    pub doas: BecomeDefaults,
    pub docker: DockerDefaults,
}

impl ConnectionDefaults {
    pub fn transport(&self) -> &str {
        self.chosen_transport.as_deref().unwrap_or(self.usual_transport())
    }

    pub fn usual_transport(&self) -> &str {
        self.usual_transport.as_deref().unwrap_or("ssh")
    }
}

#[derive(Debug, Clone, Default)]
pub struct DockerDefaults {
    pub arguments: Option<String>,
    pub directory: Option<String>,
    pub privileged: bool,
    pub timeout: Option<Duration>,
}

#[derive(Debug, Clone, Default)]
pub struct BecomeDefaults {
    pub user: Option<String>,
    pub password: Option<String>,
    pub executable: Option<String>,
    pub flags: Option<String>,
}

/// Defaults for the flags that only the commands themselves read.
#[derive(Default)]
pub struct CommandDefaults {
    pub ask_password: bool,
    pub password_file: Option<PathBuf>,
    pub ask_become_password: bool,
    pub become_password_file: Option<PathBuf>,
    pub ask_vault_password: bool,
    pub vault_password_file: Option<PathBuf>,
    pub vault_ids: Vec<String>,
    /// The label of a password that is given without one.
    pub vault_label: Option<String>,
    pub vault_id_match: bool,
    pub encrypt_vault_id: Option<String>,
    pub encrypt_salt: Option<String>,
    pub editor: Option<String>,
    pub pager: Option<String>,
    pub module: Option<String>,
    pub module_arguments: Option<String>,
    pub poll_interval: Option<u64>,
    pub playbook_dir: Option<PathBuf>,
    pub export: bool,
    /// `bin_ansible_callbacks`.
    pub callbacks_for_exec: bool,
}

/// When the reads of coming tasks are made early.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LookAhead {
    Never,
    /// Once a host is reached that is not the controller, since only then is there a wait to save.
    #[default]
    Remote,
    Always,
}
