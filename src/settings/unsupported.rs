//! Settings that would change behaviour, and that Quorate cannot obey.
//!
//! Those in no table concern machinery that Quorate does not have, such as pipelining, or are read by
//! Ansible's own code, such as `ansible-galaxy`.

use super::Config;
use crate::source::Diagnostic;
use crate::value::Value;

/// A setting's names, and the values with which it asks for nothing that Quorate does not do anyway.
type Row = (&'static str, &'static [&'static str]);

/// A run without these would do something else to its hosts.
const REFUSED: &[Row] = &[
    ("defaults.playbook_vars_root ANSIBLE_PLAYBOOK_VARS_ROOT", &["top"]),
    ("sudo_become_plugin.chdir ANSIBLE_SUDO_CHDIR", &[]),
    ("defaults.plugin_filters_cfg", &[]),
    ("ssh_connection.pkcs11_provider ANSIBLE_PKCS11_PROVIDER", &[]),
];

/// A run without these looks different, or stops with an error where it would have needed them.
const SKIPPED: &[Row] = &[
    (
        "defaults.stdout_callback ANSIBLE_STDOUT_CALLBACK",
        &["default", "yaml", "community.general.yaml", "json", "ansible.posix.json"],
    ),
    ("defaults.keep_remote_files ANSIBLE_KEEP_REMOTE_FILES", &["false"]),
    ("defaults.python_module_rlimit_nofile ANSIBLE_PYTHON_MODULE_RLIMIT_NOFILE", &["0"]),
    ("defaults.display_args_to_stdout ANSIBLE_DISPLAY_ARGS_TO_STDOUT", &["false"]),
    ("defaults.verbose_to_stderr ANSIBLE_VERBOSE_TO_STDERR", &["false"]),
    ("defaults.max_diff_size ANSIBLE_MAX_DIFF_SIZE", &["104448"]),
    ("defaults.allow_embedded_templates ANSIBLE_ALLOW_EMBEDDED_TEMPLATES", &["true"]),
    ("defaults.callback_format_pretty ANSIBLE_CALLBACK_FORMAT_PRETTY", &[]),
    ("defaults.callback_result_indentation ANSIBLE_CALLBACK_RESULT_INDENTATION", &["4"]),
    ("defaults.callback_result_yaml_line_width ANSIBLE_CALLBACK_YAML_LINE_WIDTH", &["default"]),
    ("defaults.worker_session_isolation ANSIBLE_WORKER_SESSION_ISOLATION", &["true"]),
    ("defaults.log_verbosity ANSIBLE_LOG_VERBOSITY", &[]),
    ("defaults.target_log_info ANSIBLE_TARGET_LOG_INFO", &[]),
    ("defaults.module_ignore_exts ANSIBLE_MODULE_IGNORE_EXTS", &[]),
    ("connection.ssh_agent_key_lifetime ANSIBLE_SSH_AGENT_KEY_LIFETIME", &[]),
    ("defaults.fact_caching ANSIBLE_CACHE_PLUGIN", &["memory", "jsonfile"]),
    ("defaults.invalid_task_attribute_failed ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED", &["true"]),
    ("defaults.inject_invocation ANSIBLE_INJECT_INVOCATION", &["false"]),
    ("defaults.jinja2_extensions ANSIBLE_JINJA2_EXTENSIONS", &["jinja2.ext.do", "jinja2.ext.loopcontrols"]),
    ("privilege_escalation.become_allow_same_user ANSIBLE_BECOME_ALLOW_SAME_USER", &["false"]),
    ("connection.ssh_agent ANSIBLE_SSH_AGENT", &["none", "auto"]),
    ("defaults.become_plugins ANSIBLE_BECOME_PLUGINS", &[]),
    ("defaults.connection_plugins ANSIBLE_CONNECTION_PLUGINS", &[]),
];

/// The variables that switch on some of those.
pub const UNSUPPORTED_VARIABLES: [&str; 3] =
    ["ansible_inject_invocation", "ansible_python_module_rlimit_nofile", "ansible_target_log_info"];

/// What to tell the user about the settings, once everything that is obeyed has been looked up.
pub struct Review {
    pub refusal: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

impl Review {
    pub fn of(config: &Config) -> Self {
        let refused: Vec<_> = breaches(config, REFUSED, "is not supported, and would change what a run does").collect();
        let mut warnings: Vec<_> = breaches(config, SKIPPED, "is not supported, and has no effect").collect();
        warnings.extend(config.misspelt_keys());
        Self {
            refusal: refused.into_iter().next().map(|refusal| refusal.help("remove it to run without it")),
            warnings,
        }
    }
}

fn breaches(config: &Config, rows: &[Row], problem: &str) -> impl Iterator<Item = Diagnostic> {
    rows.iter().filter_map(move |(names, harmless)| {
        let found = config.find(names)?;
        let items: Vec<&str> = found.items(',').map(|item| item.trim_start_matches("ansible.builtin.")).collect();
        let is_harmless = |item: &str| {
            let flag = Value::from(item).to_bool().map(|flag| flag.to_string());
            harmless.contains(&item) || flag.is_some_and(|flag| harmless.contains(&flag.as_str()))
        };
        (!is_harmless(&items.join(",")) && !items.into_iter().all(is_harmless)).then(|| found.error(problem))
    })
}
