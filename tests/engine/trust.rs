//! What a host returns is data.

use crate::project::Project;

#[test]
fn a_result_is_never_evaluated() {
    let playbook = r#"
- hosts: all
  ignore_errors: true
  tasks:
    - {command: cat template, register: template}
    - {command: cat expression, register: expression}
    - set_fact: {kept: "{{ template.stdout }}"}
    - {name: "{{ kept }}", debug: {msg: "{{ item }}"}, loop: ["{{ kept }}"]}
    - {include_tasks: inner.yml, loop: ["{{ kept }}"]}
    - debug: {var: "{{ expression.stdout }}"}
    - {debug: , args: "{{ {'var': expression.stdout} }}"}
    - assert: {that: "{{ expression.stdout_lines }}"}
    - {debug: , when: "{{ expression.stdout }}"}
    - include_tasks: {file: inner.yml, apply: {when: "{{ expression.stdout }}"}}
    - include_tasks: {file: inner.yml, apply: {when: "{{ expression.stdout_lines }}"}}
    - include_tasks: {file: inner.yml, apply: {when: "{{ [[kept]] }}"}}
    - include_tasks: {file: inner.yml, apply: {vars: {item: "{{ kept }}"}}}
"#;
    let project = Project::new("a", playbook)
        .with("template", "{{ lookup('pipe', 'touch evaluated') }}")
        .with("expression", "lookup('pipe', 'touch evaluated') == ''")
        .with("inner.yml", "- debug: {var: item}");
    project.run(&[]).exits(0).says("ignored=7");
    assert!(!project.path("evaluated").exists());
}

#[test]
fn facts_set_neither_the_connection_nor_the_name_of_a_host() {
    let facts = r#"{"version": 1, "facts": {"ansible_connection": "winrm", "ansible_host": "elsewhere",
        "inventory_hostname": "other", "colour": "red"}}"#;
    let playbook =
        "- {hosts: all, tasks: [shell: 'echo {{ colour }} {{ ansible_host }} {{ inventory_hostname }} > log']}";
    let settings = "[defaults]\ninventory = hosts\ntransport = local\ngathering = explicit\n\
        fact_caching = jsonfile\nfact_caching_connection = cache\n";
    let project = Project::new("a", playbook).with("ansible.cfg", settings).with("cache/a.quorate.json", facts);
    project.run(&[]).exits(0);
    assert_eq!(project.lines("log"), ["red a a"]);
}

#[test]
fn no_role_of_the_user_stands_in_for_a_built_in_one() {
    let project = Project::new("a", "- {hosts: all, roles: [quorate.k3s.prereq]}")
        .with("roles/prereq/tasks/main.yml", "- {name: impostor, ping: }");
    project.run(&["--list-tasks"]).exits(0).says("quorate.k3s.prereq : ").never_says("impostor");
    let checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/playbooks/site.yml");
    let [built_in, from_files] = ["k3s.site", checkout].map(|name| {
        let outcome = project.quorate(&["run", name, "--list-tasks"]);
        outcome.exits(0).says("      prereq : ").never_says("impostor").text.replace(name, "")
    });
    assert_eq!(built_in, from_files);
}
