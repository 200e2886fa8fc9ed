use super::*;
use crate::source::{Diagnostic, Source};

fn config(file: &str, environment: &[(&str, &str)]) -> Result<Config, Diagnostic> {
    let entries = file::parse(&Source::new("/project/ansible.cfg", file))?;
    let environment = environment.iter().map(|(name, value)| (name.to_string(), value.to_string()));
    Ok(Config::new(entries, environment.collect(), "/current".into()))
}

fn settings(file: &str, environment: &[(&str, &str)]) -> Result<Settings, Diagnostic> {
    Settings::from_config(&config(file, environment)?)
}

#[test]
fn the_environment_beats_the_file_and_the_specific_beats_the_general() {
    let file = "[defaults]\ntimeout = 1\n[ssh_connection]\ntimeout = 2";
    assert_eq!(settings(file, &[]).unwrap().connection.timeout.unwrap().as_secs(), 2);
    assert_eq!(settings(file, &[("ANSIBLE_TIMEOUT", "3")]).unwrap().connection.timeout.unwrap().as_secs(), 3);
}

#[test]
fn paths_are_relative_to_where_they_are_written() {
    let environment = [("BASE", "/base"), ("ANSIBLE_INVENTORY", "a, b")];
    let settings = settings("[defaults]\nroles_path = ../roles:${BASE}/x:$NONE:{{CWD}}/y", &environment).unwrap();
    assert_eq!(settings.roles_path, ["/roles", "/base/x", "/project/$NONE", "/current/y"].map(PathBuf::from));
    assert_eq!(settings.inventory, ["/current/a", "/current/b"]);
}

#[test]
fn the_file_is_read_as_python_reads_it() {
    let file = "[ssh_connection] \r\n  SSH_Args: -a#b;c ; note\r\n  # note\r\n    -d\r\n  ssh_extra_args = \"-e\"";
    let connection = settings(file, &[]).unwrap().connection;
    assert_eq!([connection.ssh_args.unwrap(), connection.ssh_extra_args.unwrap()], ["-a#b;c\n-d", "-e"]);
}

#[test]
fn mistakes_have_a_position() {
    let table = [
        ("forks = 1", "ansible.cfg:1:1"),
        ("[defaults]\nforks", "ansible.cfg:2:1"),
        ("[defaults]\nforks = 1\nforks = 2", "already set on line 2"),
        ("[defaults]\n[diff]\n[defaults]", "already starts on line 1"),
        ("[defaults]\nforks = 0", "ansible.cfg:2:1"),
        ("[defaults]\nforks = 9 # many", "starts with ';'"),
        ("[defaults]\nprecedence = all_inventory, groups", "may list only: all_inventory, groups_inventory,"),
        ("[defaults]\ngathering = smrt", "implicit, explicit, smart"),
    ];
    for (file, expected) in table {
        let message = settings(file, &[]).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn what_is_not_obeyed_is_reported() {
    let review = |line: &str| {
        let config = config(&format!("[defaults]\n{line}"), &[]).unwrap();
        Settings::from_config(&config).unwrap();
        let review = Review::of(&config);
        (review.refusal.is_some(), review.warnings.iter().map(Diagnostic::to_string).collect::<String>())
    };
    for line in ["pipelining = true", "stdout_callback = ansible.builtin.default", "enable_task_debugger = No"] {
        assert_eq!(review(line), (false, String::new()), "{line}");
    }
    assert!(review("playbook_vars_root = bottom").0);
    assert!(review("stdout_callback = dense").1.contains("stdout_callback is not supported"));
    assert!(review("hash_behavior = merge").1.contains("'hash_behaviour' under [defaults]"));
    assert!(review("become = true").1.contains("under [privilege_escalation]"));
}
