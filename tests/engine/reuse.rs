//! One host's rendering of a template over `hostvars` may serve another. These are built to catch a wrong guess.

use std::collections::HashSet;

use crate::project::Project;

const HOSTS: &str = "a slot=1,b slot=2,c slot=3";
const SLOTS: &str = "groups.all | map('extract', hostvars, 'slot')";

/// What each host writes to its own file. `SLOTS` in the tasks stands for the expression, and `peers` holds it.
fn written(tasks: &str) -> [String; 3] {
    let playbook = format!("- hosts: a,b,c\n  vars: {{peers: \"{{{{ SLOTS }}}}\"}}\n  tasks:{tasks}");
    let project = Project::new(HOSTS, &playbook.replace("SLOTS", SLOTS))
        .with("own.j2", &format!("{{{{ {SLOTS} | join }}}}{{% include 'part.j2' %}}"))
        .with("part.j2", "-first");
    project.run(&[]).exits(0);
    ["a", "b", "c"].map(|host| project.lines(host).join(" "))
}

fn shown(template: &str) -> [String; 3] {
    written(&format!("\n    - shell: \"echo {template} >> {{{{ inventory_hostname }}}}\"\n"))
}

#[test]
fn a_host_sees_its_own_variables_however_deep_they_are_read() {
    assert_eq!(shown("{{ SLOTS | reject('eq', slot) | join }}"), ["23", "13", "12"]);
    let tasks = r#"
    - shell: echo {{ others }} > {{ inventory_hostname }}
      vars: {others: "{{ SLOTS | join }}{{ own.value }}{{ late | default('') }}", own: {value: "-{{ slot }}"}}
"#;
    assert_eq!(written(tasks), ["123-1", "123-2", "123-3"]);
}

#[test]
fn a_kept_list_is_not_changed_by_its_readers() {
    assert_eq!(shown("{{ peers.append(slot) }}{{ peers | join }}"), ["1231", "1232", "1233"]);
}

#[test]
fn what_any_host_learns_and_what_joins_the_inventory_shows_at_once() {
    let tasks = r#"
    - &write {shell: "echo {{ peers | sort | join }} >> {{ inventory_hostname }}"}
    - {set_fact: {slot: 7}, when: slot == 2}
    - *write
    - add_host: {name: c, slot: 8}
    - *write
    - add_host: {name: d, slot: 9}
    - *write
"#;
    assert_eq!(written(tasks), ["123 137 178 1789"; 3]);
}

#[test]
fn chance_and_lookups_act_for_each_host() {
    for varying in ["(2**60) | random", "[2**60] | map('random') | first", "lookup('pipe', 'echo $$')"] {
        let tasks = format!(
            "\n    - shell: echo {{{{ line }}}} > {{{{ inventory_hostname }}}}\
             \n      vars: {{line: \"{{{{ SLOTS | join }}}}{{{{ own }}}}\", own: \"{{{{ {varying} }}}}\"}}\n"
        );
        assert_eq!(HashSet::from(written(&tasks)).len(), 3, "{varying}");
    }
}

#[test]
fn an_included_file_is_read_each_time() {
    let tasks = r#"
    - &write {template: {src: own.j2, dest: "{{ inventory_hostname }}"}}
    - {copy: {content: -second, dest: part.j2}, run_once: true}
    - *write
"#;
    assert_eq!(written(tasks), ["123-second"; 3]);
}

#[test]
fn what_a_rehearsal_could_not_read_is_read_in_its_turn() {
    let playbook = r#"
- hosts: a
  tasks:
    - stat: {path: .}
    - copy: {content: "{{ hostvars.a.slot }}{{ hostvars.b.slot }}{{ hostvars.c.rack | default('') }}", dest: out}
"#;
    let project = Project::new(HOSTS, playbook).with("host_vars/c.yml", "rack: 7");
    assert!(
        project.command(&["run", "site.yml"]).env("QUORATE_LOOK_AHEAD", "always").output().unwrap().status.success()
    );
    assert_eq!(project.lines("out"), ["127"]);
}
