//! Settings by the names that `ansible-config` shows, for the `config` lookup. As in Ansible, flags do not count.

use std::path::PathBuf;

use crate::files;
use crate::settings::{Config, DEFAULT_INVENTORY};
use crate::source::Diagnostic;
use crate::template::fault;
use crate::template::scope::Scope;
use crate::value::Value;
use Kind::*;

/// With the default.
#[derive(Clone, Copy)]
enum Kind {
    Flag(bool),
    Number(Option<i64>),
    Text(Option<&'static str>),
    Path(Option<&'static str>),
    List,
    /// A search path. Relative defaults are under `ANSIBLE_HOME`.
    Places(&'static [&'static str]),
    Inventories,
}

/// A plugin's setting is named `TYPE.PLUGIN.OPTION`.
const SETTINGS: &[(&str, &str, Kind)] = &[
    ("ALLOW_BROKEN_CONDITIONALS", "defaults.allow_broken_conditionals ANSIBLE_ALLOW_BROKEN_CONDITIONALS", Flag(false)),
    ("ANSIBLE_FORCE_COLOR", "defaults.force_color ANSIBLE_FORCE_COLOR", Flag(false)),
    ("ANSIBLE_HOME", "defaults.home ANSIBLE_HOME", Path(Some("~/.ansible"))),
    ("ANSIBLE_NOCOLOR", "defaults.nocolor ANSIBLE_NOCOLOR", Flag(false)),
    ("ANSIBLE_PIPELINING", "defaults.pipelining connection.pipelining ANSIBLE_PIPELINING", Flag(false)),
    ("ANY_ERRORS_FATAL", "defaults.any_errors_fatal ANSIBLE_ANY_ERRORS_FATAL", Flag(false)),
    ("CACHE_PLUGIN", "defaults.fact_caching ANSIBLE_CACHE_PLUGIN", Text(Some("memory"))),
    ("CACHE_PLUGIN_CONNECTION", "defaults.fact_caching_connection ANSIBLE_CACHE_PLUGIN_CONNECTION", Text(None)),
    ("CACHE_PLUGIN_TIMEOUT", "defaults.fact_caching_timeout ANSIBLE_CACHE_PLUGIN_TIMEOUT", Number(Some(86400))),
    ("CALLBACKS_ENABLED", "defaults.callbacks_enabled ANSIBLE_CALLBACKS_ENABLED", List),
    (
        "COLLECTIONS_PATHS",
        "defaults.collections_path ANSIBLE_COLLECTIONS_PATH",
        Places(&["collections", "/usr/share/ansible/collections"]),
    ),
    ("DEFAULT_ASK_PASS", "defaults.ask_pass ANSIBLE_ASK_PASS", Flag(false)),
    ("DEFAULT_ASK_VAULT_PASS", "defaults.ask_vault_pass ANSIBLE_ASK_VAULT_PASS", Flag(false)),
    ("DEFAULT_BECOME", "privilege_escalation.become ANSIBLE_BECOME", Flag(false)),
    ("DEFAULT_BECOME_ASK_PASS", "privilege_escalation.become_ask_pass ANSIBLE_BECOME_ASK_PASS", Flag(false)),
    ("DEFAULT_BECOME_METHOD", "privilege_escalation.become_method ANSIBLE_BECOME_METHOD", Text(Some("sudo"))),
    ("DEFAULT_BECOME_USER", "privilege_escalation.become_user ANSIBLE_BECOME_USER", Text(Some("root"))),
    ("DEFAULT_EXECUTABLE", "defaults.executable ANSIBLE_EXECUTABLE", Text(Some("/bin/sh"))),
    ("DEFAULT_FORCE_HANDLERS", "defaults.force_handlers ANSIBLE_FORCE_HANDLERS", Flag(false)),
    ("DEFAULT_FORKS", "defaults.forks ANSIBLE_FORKS", Number(Some(5))),
    ("DEFAULT_GATHERING", "defaults.gathering ANSIBLE_GATHERING", Text(Some("implicit"))),
    ("DEFAULT_HASH_BEHAVIOUR", "defaults.hash_behaviour ANSIBLE_HASH_BEHAVIOUR", Text(Some("replace"))),
    ("DEFAULT_HOST_LIST", "defaults.inventory ANSIBLE_INVENTORY", Inventories),
    ("DEFAULT_LOG_PATH", "defaults.log_path ANSIBLE_LOG_PATH", Path(None)),
    ("DEFAULT_MANAGED_STR", "defaults.ansible_managed", Text(None)),
    (
        "DEFAULT_MODULE_PATH",
        "defaults.library ANSIBLE_LIBRARY",
        Places(&["plugins/modules", "/usr/share/ansible/plugins/modules"]),
    ),
    ("DEFAULT_NO_LOG", "defaults.no_log ANSIBLE_NO_LOG", Flag(false)),
    ("DEFAULT_POLL_INTERVAL", "defaults.poll_interval ANSIBLE_POLL_INTERVAL", Number(Some(15))),
    ("DEFAULT_PRIVATE_KEY_FILE", "defaults.private_key_file ANSIBLE_PRIVATE_KEY_FILE", Path(None)),
    ("DEFAULT_PRIVATE_ROLE_VARS", "defaults.private_role_vars ANSIBLE_PRIVATE_ROLE_VARS", Flag(false)),
    ("DEFAULT_REMOTE_PORT", "defaults.remote_port ANSIBLE_REMOTE_PORT", Number(None)),
    ("DEFAULT_REMOTE_USER", "defaults.remote_user ANSIBLE_REMOTE_USER", Text(None)),
    (
        "DEFAULT_ROLES_PATH",
        "defaults.roles_path ANSIBLE_ROLES_PATH",
        Places(&["roles", "/usr/share/ansible/roles", "/etc/ansible/roles"]),
    ),
    ("DEFAULT_STDOUT_CALLBACK", "defaults.stdout_callback ANSIBLE_STDOUT_CALLBACK", Text(Some("default"))),
    ("DEFAULT_STRATEGY", "defaults.strategy ANSIBLE_STRATEGY", Text(Some("linear"))),
    ("DEFAULT_TIMEOUT", "defaults.timeout ANSIBLE_TIMEOUT", Number(Some(10))),
    ("DEFAULT_TRANSPORT", "defaults.transport ANSIBLE_TRANSPORT", Text(Some("ssh"))),
    ("DEFAULT_VAULT_IDENTITY_LIST", "defaults.vault_identity_list ANSIBLE_VAULT_IDENTITY_LIST", List),
    ("DEFAULT_VAULT_PASSWORD_FILE", "defaults.vault_password_file ANSIBLE_VAULT_PASSWORD_FILE", Path(None)),
    ("DEFAULT_VERBOSITY", "defaults.verbosity ANSIBLE_VERBOSITY", Number(Some(0))),
    ("DEPRECATION_WARNINGS", "defaults.deprecation_warnings ANSIBLE_DEPRECATION_WARNINGS", Flag(true)),
    ("DIFF_ALWAYS", "diff.always ANSIBLE_DIFF_ALWAYS", Flag(false)),
    ("DISPLAY_SKIPPED_HOSTS", "defaults.display_skipped_hosts ANSIBLE_DISPLAY_SKIPPED_HOSTS", Flag(true)),
    ("HOST_KEY_CHECKING", "defaults.host_key_checking ANSIBLE_HOST_KEY_CHECKING", Flag(true)),
    ("INJECT_FACTS_AS_VARS", "defaults.inject_facts_as_vars ANSIBLE_INJECT_FACT_VARS", Flag(true)),
    ("INTERPRETER_PYTHON", "defaults.interpreter_python ANSIBLE_PYTHON_INTERPRETER", Text(Some("auto"))),
    ("RETRY_FILES_ENABLED", "defaults.retry_files_enabled ANSIBLE_RETRY_FILES_ENABLED", Flag(false)),
    ("RETRY_FILES_SAVE_PATH", "defaults.retry_files_save_path ANSIBLE_RETRY_FILES_SAVE_PATH", Path(None)),
    ("TAGS_RUN", "tags.run ANSIBLE_RUN_TAGS", List),
    ("TAGS_SKIP", "tags.skip ANSIBLE_SKIP_TAGS", List),
    ("TASK_TIMEOUT", "defaults.task_timeout ANSIBLE_TASK_TIMEOUT", Number(Some(0))),
    (
        "become.sudo.become_user",
        "privilege_escalation.become_user sudo_become_plugin.user ANSIBLE_BECOME_USER ANSIBLE_SUDO_USER",
        Text(Some("root")),
    ),
    (
        "connection.ssh.host_key_checking",
        "defaults.host_key_checking ssh_connection.host_key_checking ANSIBLE_HOST_KEY_CHECKING ANSIBLE_SSH_HOST_KEY_CHECKING",
        Flag(true),
    ),
    (
        "connection.ssh.pipelining",
        "defaults.pipelining connection.pipelining ssh_connection.pipelining ANSIBLE_PIPELINING ANSIBLE_SSH_PIPELINING",
        Flag(false),
    ),
    ("connection.ssh.port", "defaults.remote_port ANSIBLE_REMOTE_PORT", Number(None)),
    ("connection.ssh.remote_user", "defaults.remote_user ANSIBLE_REMOTE_USER", Text(None)),
    (
        "connection.ssh.ssh_args",
        "ssh_connection.ssh_args ANSIBLE_SSH_ARGS",
        Text(Some("-C -o ControlMaster=auto -o ControlPersist=60s")),
    ),
    ("connection.ssh.ssh_common_args", "ssh_connection.ssh_common_args ANSIBLE_SSH_COMMON_ARGS", Text(Some(""))),
    ("connection.ssh.ssh_executable", "ssh_connection.ssh_executable ANSIBLE_SSH_EXECUTABLE", Text(Some("ssh"))),
    ("connection.ssh.ssh_extra_args", "ssh_connection.ssh_extra_args ANSIBLE_SSH_EXTRA_ARGS", Text(Some(""))),
    ("shell.sh.async_dir", "defaults.async_dir ANSIBLE_ASYNC_DIR", Text(Some("~/.ansible_async"))),
    ("shell.sh.remote_tmp", "defaults.remote_tmp ANSIBLE_REMOTE_TEMP ANSIBLE_REMOTE_TMP", Text(Some("~/.ansible/tmp"))),
];

/// The variables that override a plugin's setting, the strongest first.
const VARIABLES: &[(&str, &[&str])] = &[
    ("become.sudo.become_user", &["ansible_sudo_user", "ansible_become_user"]),
    ("connection.ssh.host_key_checking", &["ansible_ssh_host_key_checking", "ansible_host_key_checking"]),
    ("connection.ssh.pipelining", &["ansible_ssh_pipelining", "ansible_pipelining"]),
    ("connection.ssh.port", &["ansible_ssh_port", "ansible_port"]),
    ("connection.ssh.remote_user", &["ansible_ssh_user", "ansible_user"]),
    ("connection.ssh.ssh_args", &["ansible_ssh_args"]),
    ("connection.ssh.ssh_common_args", &["ansible_ssh_common_args"]),
    ("connection.ssh.ssh_executable", &["ansible_ssh_executable"]),
    ("connection.ssh.ssh_extra_args", &["ansible_ssh_extra_args"]),
    ("shell.sh.async_dir", &["ansible_async_dir"]),
    ("shell.sh.remote_tmp", &["ansible_remote_tmp"]),
];

/// As [`find`], if a variable overrides the setting.
pub fn find_in_variables(scope: &Scope, name: &str) -> fault::Result<Option<(Value, String)>> {
    let Some((_, variables)) = VARIABLES.iter().find(|(own, _)| *own == name) else { return Ok(None) };
    for variable in *variables {
        let Some(written) = scope.variables().get(variable) else { continue };
        let Some(value) = scope.finish(&written)?.filter(|value| !value.is_null()) else { continue };
        let typed = match kind_of(name) {
            Some((_, Flag(_))) => value.to_bool().map(Value::from),
            Some((_, Number(_))) => value.to_int().map(Value::from),
            _ => None,
        };
        return Ok(Some((typed.unwrap_or(value), format!("var: {variable}"))));
    }
    Ok(None)
}

fn kind_of(name: &str) -> Option<(&'static str, Kind)> {
    SETTINGS.iter().find(|(own, ..)| *own == name).map(|&(_, sources, kind)| (sources, kind))
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    SETTINGS.iter().map(|(name, ..)| *name)
}

/// A setting's value, and where it was made.
pub fn find(config: &Config, name: &str) -> Result<Option<(Value, String)>, Diagnostic> {
    if name == "CONFIG_FILE" {
        return Ok(Some((config.file.clone().into(), String::new())));
    }
    let Some((sources, kind)) = kind_of(name) else { return Ok(None) };
    let value = match kind {
        Flag(default) => config.flag(sources).unwrap_or(default).into(),
        Number(default) => config.number(sources)?.or(default).into(),
        Text(default) => config.find(sources).map(|found| found.text).or(default).into(),
        Path(default) => config.path(sources).or(default.map(files::expand_home)).into(),
        List => config.list(sources).unwrap_or_default().into(),
        Places(defaults) => {
            let home =
                find(config, "ANSIBLE_HOME")?.map(|(home, _)| PathBuf::from(home.to_string())).unwrap_or_default();
            config.paths(sources, ':').unwrap_or_else(|| defaults.iter().map(|place| home.join(place)).collect()).into()
        }
        Inventories => config.paths(sources, ',').unwrap_or_else(|| vec![DEFAULT_INVENTORY.into()]).into(),
    };
    let origin = match (config.find(sources), &config.file) {
        (Some(found), Some(file)) if found.name.contains('.') => file.display().to_string(),
        (Some(found), _) => format!("env: {}", found.name),
        (None, _) => "default".to_owned(),
    };
    Ok(Some((value, origin)))
}
