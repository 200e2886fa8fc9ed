//! The settings that Quorate obeys, each with its names in `ansible.cfg` and in the environment.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::*;
use crate::files;
use crate::source::Diagnostic;

pub const DEFAULT_INVENTORY: &str = "/etc/ansible/hosts";

impl Settings {
    /// Everything but the flags, which the command lays over this.
    pub fn from_config(config: &Config) -> Result<Self, Diagnostic> {
        let home = config.path("defaults.home ANSIBLE_HOME").unwrap_or_else(|| files::expand_home("~/.ansible"));
        let usual = |name: &str, bases: &[&str]| -> Vec<PathBuf> {
            [home.as_path()].into_iter().chain(bases.iter().map(Path::new)).map(|base| base.join(name)).collect()
        };
        let inventory = config.paths("defaults.inventory ANSIBLE_INVENTORY", ',');
        let inventory = inventory.unwrap_or_else(|| vec![DEFAULT_INVENTORY.into()]);
        // Ansible's own sample configuration names this file, which most machines do not have.
        let inventory = inventory.iter().filter(|path| *path != Path::new(DEFAULT_INVENTORY) || path.exists());
        Ok(Self {
            config_file: config.file.clone(),
            inventory: inventory.map(|path| path.display().to_string()).collect(),
            tags: config.list("tags.run ANSIBLE_RUN_TAGS").unwrap_or_default(),
            skip_tags: config.list("tags.skip ANSIBLE_SKIP_TAGS").unwrap_or_default(),
            diff: config.is_on("diff.always ANSIBLE_DIFF_ALWAYS"),
            verbosity: config.number("defaults.verbosity ANSIBLE_VERBOSITY")?.unwrap_or(0),
            forks: config.number("defaults.forks ANSIBLE_FORKS")?.map(NonZeroUsize::get),
            force_handlers: config.is_on("defaults.force_handlers ANSIBLE_FORCE_HANDLERS"),
            any_errors_fatal: config.is_on("defaults.any_errors_fatal ANSIBLE_ANY_ERRORS_FATAL"),
            merge_hashes: config
                .choice("defaults.hash_behaviour ANSIBLE_HASH_BEHAVIOUR", &[("replace", false), ("merge", true)])?
                .unwrap_or(false),
            roles_path: config
                .paths("defaults.roles_path ANSIBLE_ROLES_PATH", ':')
                .unwrap_or_else(|| usual("roles", &["/usr/share/ansible", "/etc/ansible"])),
            collections_path: config
                .paths("defaults.collections_path ANSIBLE_COLLECTIONS_PATH", ':')
                .unwrap_or_else(|| usual("collections", &["/usr/share/ansible"])),
            skips_package_collections: config
                .is_off("defaults.collections_scan_sys_path ANSIBLE_COLLECTIONS_SCAN_SYS_PATH"),
            module_path: config
                .paths("defaults.library ANSIBLE_LIBRARY", ':')
                .unwrap_or_else(|| usual("plugins/modules", &["/usr/share/ansible"])),
            modules: ModuleSettings::from_config(config, usual("plugins/action", &["/usr/share/ansible"])),
            python: config.path("quorate.python QUORATE_PYTHON"),
            look_ahead: config
                .choice(
                    "quorate.look_ahead QUORATE_LOOK_AHEAD",
                    &[("never", LookAhead::Never), ("remote", LookAhead::Remote), ("always", LookAhead::Always)],
                )?
                .unwrap_or_default(),
            plugins: PluginSettings::from_config(config, &home)?,
            strategy: config.text("defaults.strategy ANSIBLE_STRATEGY"),
            debugs_failures: config.is_on("defaults.enable_task_debugger ANSIBLE_ENABLE_TASK_DEBUGGER"),
            debugs_ignored_failures: config
                .is_off("defaults.task_debugger_ignore_errors ANSIBLE_TASK_DEBUGGER_IGNORE_ERRORS"),
            task_timeout: seconds(config.number("defaults.task_timeout ANSIBLE_TASK_TIMEOUT")?),
            async_dir: config.text("defaults.async_dir ANSIBLE_ASYNC_DIR"),
            no_log: config.is_on("defaults.no_log ANSIBLE_NO_LOG"),
            private_role_vars: config.flag("defaults.private_role_vars ANSIBLE_PRIVATE_ROLE_VARS"),
            allow_missing_handlers: config.is_off("defaults.error_on_missing_handler ANSIBLE_ERROR_ON_MISSING_HANDLER"),
            allow_broken_conditionals: config
                .is_on("defaults.allow_broken_conditionals ANSIBLE_ALLOW_BROKEN_CONDITIONALS"),
            ansible_managed: config.text("defaults.ansible_managed"),
            jinja_extensions: config.list("defaults.jinja2_extensions ANSIBLE_JINJA2_EXTENSIONS").unwrap_or_default(),
            writes_retry_files: config.is_on("defaults.retry_files_enabled ANSIBLE_RETRY_FILES_ENABLED"),
            retry_folder: config.path("defaults.retry_files_save_path ANSIBLE_RETRY_FILES_SAVE_PATH"),
            connection: connection(config)?,
            facts: facts(config)?,
            display: display(config)?,
            inventory_rules: inventory_rules(config)?,
            ..Self::default()
        })
    }
}

/// Zero stands for no limit.
pub fn seconds(count: Option<u64>) -> Option<Duration> {
    count.filter(|count| *count > 0).map(Duration::from_secs)
}

fn connection(config: &Config) -> Result<ConnectionDefaults, Diagnostic> {
    let even_if_empty = |names| config.find(names).map(|found| found.text.to_owned());
    let escalation = |[user, password, executable, flags]: [&'static str; 4]| BecomeDefaults {
        user: config.text(user),
        password: config.text(password),
        executable: config.text(executable),
        flags: even_if_empty(flags),
    };
    Ok(ConnectionDefaults {
        chosen_transport: None,
        usual_transport: config.text("defaults.transport ANSIBLE_TRANSPORT"),
        user: config.text("defaults.remote_user ANSIBLE_REMOTE_USER"),
        port: config.number("defaults.remote_port ANSIBLE_REMOTE_PORT")?,
        private_key: config.path("defaults.private_key_file ANSIBLE_PRIVATE_KEY_FILE"),
        key_text: config.text("ANSIBLE_PRIVATE_KEY"),
        key_passphrase: config.text("ANSIBLE_PRIVATE_KEY_PASSPHRASE"),
        password: None,
        timeout: seconds(config.number("defaults.timeout ssh_connection.timeout ANSIBLE_TIMEOUT ANSIBLE_SSH_TIMEOUT")?),
        host_key_checking: config.flag(
            "defaults.host_key_checking ssh_connection.host_key_checking \
             ANSIBLE_HOST_KEY_CHECKING ANSIBLE_SSH_HOST_KEY_CHECKING",
        ),
        ssh_executable: config.text("ssh_connection.ssh_executable ANSIBLE_SSH_EXECUTABLE"),
        ssh_args: even_if_empty("ssh_connection.ssh_args ANSIBLE_SSH_ARGS"),
        ssh_common_args: config.text("ssh_connection.ssh_common_args ANSIBLE_SSH_COMMON_ARGS"),
        ssh_extra_args: config.text("ssh_connection.ssh_extra_args ANSIBLE_SSH_EXTRA_ARGS"),
        retries: config.number("connection.retries ssh_connection.retries ANSIBLE_SSH_RETRIES")?.unwrap_or(0),
        pipelining: config.is_on("defaults.pipelining connection.pipelining ssh_connection.pipelining ANSIBLE_PIPELINING ANSIBLE_SSH_PIPELINING"),
        use_terminal: config.flag("ssh_connection.usetty ANSIBLE_SSH_USETTY"),
        shell: config.text("defaults.executable ANSIBLE_EXECUTABLE"),
        escalate: config.is_on("privilege_escalation.become ANSIBLE_BECOME"),
        become_method: config.text("privilege_escalation.become_method ANSIBLE_BECOME_METHOD"),
        become_user: None,
        become_password: None,
        docker: super::DockerDefaults {
            arguments: config.text("docker_connection.extra_cli_args"),
            directory: config.text("docker_connection.working_dir ANSIBLE_DOCKER_WORKING_DIR"),
            privileged: config.is_on("docker_connection.privileged ANSIBLE_DOCKER_PRIVILEGED"),
            timeout: seconds(config.number("docker_connection.timeout ANSIBLE_DOCKER_TIMEOUT")?),
        },
        sudo: escalation([
            "privilege_escalation.become_user sudo_become_plugin.user ANSIBLE_BECOME_USER ANSIBLE_SUDO_USER",
            "sudo_become_plugin.password ANSIBLE_BECOME_PASS ANSIBLE_SUDO_PASS",
            "privilege_escalation.become_exe sudo_become_plugin.executable ANSIBLE_BECOME_EXE ANSIBLE_SUDO_EXE",
            "privilege_escalation.become_flags sudo_become_plugin.flags ANSIBLE_BECOME_FLAGS ANSIBLE_SUDO_FLAGS",
        ]),
        su: escalation([
            "privilege_escalation.become_user su_become_plugin.user ANSIBLE_BECOME_USER ANSIBLE_SU_USER",
            "su_become_plugin.password ANSIBLE_BECOME_PASS ANSIBLE_SU_PASS",
            "privilege_escalation.become_exe su_become_plugin.executable ANSIBLE_BECOME_EXE ANSIBLE_SU_EXE",
            "privilege_escalation.become_flags su_become_plugin.flags ANSIBLE_BECOME_FLAGS ANSIBLE_SU_FLAGS",
        ]),
        doas: escalation([
            "privilege_escalation.become_user doas_become_plugin.user ANSIBLE_BECOME_USER ANSIBLE_DOAS_USER",
            "doas_become_plugin.password ANSIBLE_BECOME_PASS ANSIBLE_DOAS_PASS",
            "privilege_escalation.become_exe doas_become_plugin.executable ANSIBLE_BECOME_EXE ANSIBLE_DOAS_EXE",
            "privilege_escalation.become_flags doas_become_plugin.flags ANSIBLE_BECOME_FLAGS ANSIBLE_DOAS_FLAGS",
        ]),
    })
}

fn facts(config: &Config) -> Result<FactSettings, Diagnostic> {
    const CACHE: &str = "defaults.fact_caching ANSIBLE_CACHE_PLUGIN";
    let modes = [("implicit", Gathering::Implicit), ("explicit", Gathering::Explicit), ("smart", Gathering::Smart)];
    let folder = config.path("defaults.fact_caching_connection ANSIBLE_CACHE_PLUGIN_CONNECTION");
    let prefix = config.text("defaults.fact_caching_prefix ANSIBLE_CACHE_PLUGIN_PREFIX").unwrap_or_default();
    let timeout = config.number("defaults.fact_caching_timeout ANSIBLE_CACHE_PLUGIN_TIMEOUT")?.or(Some(86_400));
    let cache = config.find(CACHE).filter(|plugin| plugin.text.ends_with("jsonfile")).and_then(|plugin| {
        if folder.is_none() {
            crate::warn_user!("{}", plugin.error("has no effect without a folder in fact_caching_connection"));
        }
        Some(FactCache { folder: folder?, prefix, timeout: seconds(timeout) })
    });
    Ok(FactSettings {
        gathering: config.choice("defaults.gathering ANSIBLE_GATHERING", &modes)?.unwrap_or_default(),
        modules: config.list("defaults.facts_modules ANSIBLE_FACTS_MODULES"),
        namespaced_only: config.is_off("defaults.inject_facts_as_vars ANSIBLE_INJECT_FACT_VARS"),
        cache,
        flush_cache: false,
    })
}

fn display(config: &Config) -> Result<DisplaySettings, Diagnostic> {
    let plain = config.is_on("defaults.nocolor ANSIBLE_NOCOLOR");
    let forced = config.is_on("defaults.force_color ANSIBLE_FORCE_COLOR");
    let formats = [("json", false), ("yaml", true)];
    let as_yaml = config.choice("defaults.callback_result_format ANSIBLE_CALLBACK_RESULT_FORMAT", &formats)?;
    let callback = config.text("defaults.stdout_callback ANSIBLE_STDOUT_CALLBACK").unwrap_or_default();
    let indent = config.number::<i16>("defaults.json_indent ANSIBLE_JSON_INDENT")?.unwrap_or(4);
    Ok(DisplaySettings {
        json_document: ["json", "ansible.posix.json"]
            .contains(&callback.as_str())
            .then(|| indent.try_into().unwrap_or(0)),
        yaml_results: as_yaml == Some(true) || ["yaml", "community.general.yaml"].contains(&callback.as_str()),
        log_path: config.path("defaults.log_path ANSIBLE_LOG_PATH"),
        hide_skipped: config.is_off("defaults.display_skipped_hosts ANSIBLE_DISPLAY_SKIPPED_HOSTS"),
        hide_ok: config.is_off("defaults.display_ok_hosts ANSIBLE_DISPLAY_OK_HOSTS"),
        show_custom_stats: config.is_on("defaults.show_custom_stats ANSIBLE_SHOW_CUSTOM_STATS"),
        hide_includes: config.is_off("defaults.display_included_hosts ANSIBLE_DISPLAY_INCLUDED_HOSTS"),
        show_starts: config.is_on("defaults.show_per_host_start ANSIBLE_SHOW_PER_HOST_START"),
        show_task_path_on_failure: config.is_on("defaults.show_task_path_on_failure ANSIBLE_SHOW_TASK_PATH_ON_FAILURE"),
        check_mode_markers: config.is_on("defaults.check_mode_markers ANSIBLE_CHECK_MODE_MARKERS"),
        failures_as_errors: config.is_on("defaults.display_failed_stderr ANSIBLE_DISPLAY_FAILED_STDERR"),
        diff_context: config.number("diff.context ANSIBLE_DIFF_CONTEXT")?,
        color: (forced || plain).then_some(forced),
    })
}

fn inventory_rules(config: &Config) -> Result<InventoryRules, Diagnostic> {
    let usual = InventoryRules::default();
    let names = [("never", false, true), ("ignore", false, false), ("always", true, true), ("silently", true, false)];
    let names = names.map(|(name, replace, warn)| (name, GroupNames { replace, warn }));
    let mismatches = [("warning", Mismatch::Warning), ("error", Mismatch::Error), ("ignore", Mismatch::Ignore)];
    Ok(InventoryRules {
        ignore_extensions: config
            .list("defaults.inventory_ignore_extensions inventory.ignore_extensions ANSIBLE_INVENTORY_IGNORE")
            .unwrap_or(usual.ignore_extensions),
        ignore_patterns: config
            .list("defaults.inventory_ignore_patterns inventory.ignore_patterns ANSIBLE_INVENTORY_IGNORE_REGEX")
            .unwrap_or_default(),
        yaml_extensions: config
            .list("defaults.yaml_valid_extensions ANSIBLE_YAML_FILENAME_EXT")
            .unwrap_or(usual.yaml_extensions),
        source_extensions: config.list("inventory_plugin_yaml.yaml_valid_extensions ANSIBLE_INVENTORY_PLUGIN_EXTS"),
        use_extra_vars: config.is_on("inventory_plugins.use_extra_vars ANSIBLE_INVENTORY_USE_EXTRA_VARS"),
        may_be_empty: config.is_off("defaults.localhost_warning ANSIBLE_LOCALHOST_WARNING"),
        any_unparsed_is_failed: config
            .is_on("inventory.any_unparsed_is_failed ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED"),
        required: config.is_on("inventory.unparsed_is_failed ANSIBLE_INVENTORY_UNPARSED_FAILED"),
        group_levels: config
            .choices("defaults.precedence ANSIBLE_PRECEDENCE", &GroupLevel::NAMED)?
            .unwrap_or(usual.group_levels),
        group_names: config
            .choice("defaults.force_valid_group_names ANSIBLE_TRANSFORM_INVALID_GROUP_CHARS", &names)?
            .unwrap_or_default(),
        pattern_mismatch: config
            .choice("inventory.host_pattern_mismatch ANSIBLE_HOST_PATTERN_MISMATCH", &mismatches)?
            .unwrap_or_default(),
    })
}

impl CommandDefaults {
    pub fn from_config(config: &Config) -> Result<Self, Diagnostic> {
        Ok(Self {
            ask_password: config.is_on("defaults.ask_pass ANSIBLE_ASK_PASS"),
            password_file: config.path("defaults.connection_password_file ANSIBLE_CONNECTION_PASSWORD_FILE"),
            ask_become_password: config.is_on("privilege_escalation.become_ask_pass ANSIBLE_BECOME_ASK_PASS"),
            become_password_file: config.path("defaults.become_password_file ANSIBLE_BECOME_PASSWORD_FILE"),
            ask_vault_password: config.is_on("defaults.ask_vault_pass ANSIBLE_ASK_VAULT_PASS"),
            vault_password_file: config.path("defaults.vault_password_file ANSIBLE_VAULT_PASSWORD_FILE"),
            vault_ids: config.list("defaults.vault_identity_list ANSIBLE_VAULT_IDENTITY_LIST").unwrap_or_default(),
            vault_label: config.text("defaults.vault_identity ANSIBLE_VAULT_IDENTITY"),
            vault_id_match: config.is_on("defaults.vault_id_match ANSIBLE_VAULT_ID_MATCH"),
            encrypt_vault_id: config.text("defaults.vault_encrypt_identity ANSIBLE_VAULT_ENCRYPT_IDENTITY"),
            encrypt_salt: config.text("defaults.vault_encrypt_salt ANSIBLE_VAULT_ENCRYPT_SALT"),
            editor: config.text("defaults.editor ANSIBLE_EDITOR EDITOR"),
            pager: config.text("defaults.pager ANSIBLE_PAGER PAGER"),
            module: config.text("defaults.module_name"),
            module_arguments: config.text("defaults.module_args ANSIBLE_MODULE_ARGS"),
            poll_interval: config.number("defaults.poll_interval ANSIBLE_POLL_INTERVAL")?,
            playbook_dir: config.path("defaults.playbook_dir ANSIBLE_PLAYBOOK_DIR"),
            callbacks_for_exec: config.is_on("defaults.bin_ansible_callbacks ANSIBLE_LOAD_CALLBACK_PLUGINS"),
            export: config.is_on("inventory.export ANSIBLE_INVENTORY_EXPORT"),
        })
    }
}
