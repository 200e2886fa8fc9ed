//! Marker strings that must be in no output.

use crate::project::{Outcome, Project};

const LOUD: &[&str] = &["run", "site.yml", "-vvvv", "--diff", "--vault-password-file", "password"];

fn with_vault(project: Project, files: &[(&str, &str)]) -> Project {
    let project = files.iter().fold(project, |project, (name, text)| project.with(name, text));
    let project = project.with("password", "MARKvault");
    let names = files.iter().map(|(name, _)| *name);
    let encrypt = ["vault", "encrypt", "--vault-password-file", "password"];
    project.quorate(&encrypt.into_iter().chain(names).collect::<Vec<_>>()).exits(0);
    project
}

/// With the debug log and the log file too.
fn loudly(project: &Project) -> Outcome {
    let output = project.command(LOUD).env("RUST_LOG", "trace").env("ANSIBLE_LOG_PATH", "run.log").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Outcome { code: output.status.code(), text: text + &project.lines("run.log").join("\n") }
}

#[test]
fn vault_values_are_masked_wherever_they_go_and_reach_the_host_whole() {
    let playbook = r#"
- name: "play {{ token }}"
  hosts: all
  vars_files: [vault.yml, inline.yml]
  ignore_errors: true
  tasks:
    - {name: "task {{ token }}", debug: {msg: "<{{ token }}> {{ inline }} {{ odd }} {{ number }}"}}
    - debug: {msg: "{{ [odd | to_json, odd | quote, odd | urlencode, token | b64encode, {token: 1}] }}"}
    - {command: "echo {{ item }}", loop: ["{{ token }}", {key: "{{ odd }}"}], register: echoed}
    - debug: {var: echoed}
    - {shell: "echo {{ token }} >&2; false", retries: 1, delay: 0}
    - {fail: {msg: "{{ key }}"}}
    - debug: {msg: "{{ {}[token] }}"}
    - {include_tasks: inner.yml, loop: ["{{ token }}"]}
    - copy: {dest: file, content: "a={{ token }}\n{{ key | indent(2) }}"}
    - copy: {dest: file, content: "a={{ inline }}\n{{ key | indent(2) }}"}
    - copy: {dest: copy, src: whole.txt}
    - debug: {msg: "{{ lookup('file', 'whole.txt') }} {{ lookup('file', 'password') }}"}
    - pause: {seconds: 1, prompt: "{{ token }}"}
    - set_stats: {data: {token: "{{ token }}"}}
  gates:
    - {shell: "echo {{ token }}; false", deadline: 0}
"#;
    let values = "token: MARKtoken\nodd: MARK'\"é\\ x\nnumber: 73737373\nkey: |\n  MARK first\n  MARK second\n";
    let project = Project::new("a", playbook).with("inner.yml", "- ping:");
    let project = with_vault(project, &[("vault.yml", values), ("whole.txt", "MARK whole\n")]);
    let encrypt = "vault encrypt_string --vault-id password -n inline MARKinline --output inline.yml";
    project.quorate(&encrypt.split(' ').collect::<Vec<_>>()).exits(0);
    let outcome = loudly(&project);
    outcome.exits(2).never_says("MARK").never_says("TUFSS3Rva2Vu").never_says("73737373");
    outcome.says("TASK [task ********]").says("<********>").says("-a=********\n+a=********(new)\n").says("GATE FAILED");
    assert_eq!(project.lines("file"), ["a=MARKinline", "MARK first", "  MARK second"]);
}

#[test]
fn short_values_are_masked_only_where_they_are_shown_alone() {
    let playbook = r#"
- hosts: all
  vars_files: [vault.yml]
  tasks:
    - debug: {var: pin}
    - debug: {msg: "{{ user }}"}
    - {name: yes to root, debug: {msg: "ok, root has 1 file in changed_files"}}
    - ping:
"#;
    let values = "{pin: 4711, user: root, flag: 'yes', count: 1, state: ok, word: changed}";
    let project = with_vault(Project::new("a", playbook), &[("vault.yml", values)]);
    let outcome = project.quorate(LOUD);
    outcome.exits(0).says(r#""pin": "********""#).says(r#""msg": "********""#).says(r#""changed": false"#);
    outcome.says("TASK [yes to root]").says("ok, root has 1 file in changed_files");
    let shown = project.command(LOUD).env("QUORATE_SHOW_SECRETS", "1").output().unwrap();
    assert!(String::from_utf8(shown.stdout).unwrap().contains(r#""pin": 4711"#));
}

#[test]
fn passwords_and_secret_arguments_stay_masked_in_later_tasks() {
    let playbook = r#"
- hosts: all
  ignore_errors: true
  tasks:
    - debug: {var: "hostvars[inventory_hostname]"}
    - debug: {msg: "is {{ ansible_become_password }}"}
    - uri: {url: "none://x", url_username: u, url_password: "{{ lookup('file', 'plain') }}"}
    - command: cat plain
"#;
    let project = Project::new("a ansible_password=MARKlogin ansible_become_password=MARKsudo", playbook);
    loudly(&project.with("password", "x").with("plain", "MARKargument"))
        .exits(0)
        .never_says("MARK")
        .says("is ********");
}

#[test]
fn no_log_holds_through_loops_retries_failures_and_diffs() {
    let playbook = r#"
- hosts: all
  no_log: true
  ignore_errors: true
  tasks:
    - {shell: "echo {{ item }}; false", loop: ["{{ hidden }}"], retries: 1, delay: 0}
    - {command: "echo {{ item }}", loop: ["{{ hidden }}"], when: false}
    - {command: "{{ hidden }}", async: 20, poll: 1}
    - copy: {dest: file, content: "{{ hidden }}"}
    - file: {path: file, state: "{{ hidden }}"}
    - debug: {msg: "{{ {}[hidden] }}"}
    - {debug: , loop: "{{ hidden }}"}
    - {debug: , loop: [1], loop_control: {label: "{{ {}[hidden] }}"}}
    - {include_tasks: inner.yml, loop: ["{{ hidden }}"]}
    - pause: {seconds: 1, prompt: "{{ hidden }}"}
  gates:
    - {shell: "echo {{ hidden }}; false", deadline: 0, no_log: true}
"#;
    let project = Project::new("a hidden=MARKhidden", playbook).with("inner.yml", "- ping:").with("password", "x");
    loudly(&project).exits(2).never_says("MARK").says("ignored=");
}
