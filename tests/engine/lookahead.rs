//! Playbooks built to catch a read that was made too early, or anything else that ran before its turn.

use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

/// Stands in for the one program that `getent` tasks probe. `slow` leaves time for the coming tasks to be
/// rehearsed, and `meet-N` answers only once N of its kind are running at the same time.
const GETENT: &str = r#"#!/bin/sh
for key; do :; done
echo "$key" >> probes
case $key in
    slow*) sleep 0.3 ;;
    meet-*) until [ "$(grep -c meet- probes)" -ge "${key##*-}" ]; do sleep 0.02; done ;;
esac
echo "$key:x:1:"
"#;

fn project(hosts: &str, tasks: &str) -> Project {
    let header = "- hosts: all\n  environment: {PATH: '{{ playbook_dir }}/bin:/usr/bin:/bin'}\n  timeout: 60\n  tasks:";
    let project = Project::new(hosts, &format!("{header}{}", tasks.replace('\n', "\n    "))).with("bin/getent", GETENT);
    fs_err::set_permissions(project.path("bin/getent"), PermissionsExt::from_mode(0o755)).unwrap();
    let settings = project.lines("ansible.cfg").join("\n") + "\n[quorate]\nlook_ahead = always\n";
    project.with("ansible.cfg", &settings)
}

/// `change` stands between a slow read and a `stat` that must see the file `made`.
fn sees_what_was_made(hosts: &str, change: &str) -> Project {
    let tasks = format!(
        "
- getent: {{database: group, key: slow}}
{change}
- stat: path=made
  register: found
- assert: {{that: found.stat.exists}}
"
    );
    project(hosts, &tasks)
}

#[test]
fn the_reads_of_tasks_and_items_go_out_together_and_only_once() {
    let tasks = "
- getent: {database: group, key: meet-a-5}
- debug: msg=between
- block:
    - getent: {database: group, key: 'meet-{{ item }}-5'}
      loop: [b, c, d]
  rescue:
    - getent: {database: group, key: rescued}
- getent: {database: group, key: skipped}
  when: false
- getent: {database: group, key: meet-e-5}
";
    let project = project("one", tasks);
    project.run(&[]).exits(0);
    let mut probes = project.lines("probes");
    probes.sort();
    assert_eq!(probes, ["meet-a-5", "meet-b-5", "meet-c-5", "meet-d-5", "meet-e-5"]);
}

#[test]
fn a_task_sees_what_the_one_before_wrote() {
    for change in [
        "- copy: dest=made content=x",
        "- file: path=made state=touch",
        "- lineinfile: path=made line=x create=true",
        "- command: touch made creates=made",
        "- command: touch made\n  changed_when: false",
        "- command: touch made\n  when: getent_group is defined",
        "- copy: dest=made content=x\n  delegate_to: other",
        "- include_tasks: make.yml",
        "- debug: msg={{ lookup('pipe', 'touch made') }}",
        "- debug: msg={{ lookup('password', 'made') | length }}",
        "- block: [fail: {}]\n  rescue: [command: touch made]",
    ] {
        sees_what_was_made("one", change).with("make.yml", "- command: touch made").run(&[]).exits(0);
    }
}

#[test]
fn a_task_sees_a_write_through_a_link() {
    let project = sees_what_was_made("one", "- copy: dest=here/made content=x");
    std::os::unix::fs::symlink(".", project.path("here")).unwrap();
    project.run(&[]).exits(0);
}

#[test]
fn a_task_sees_what_another_host_wrote() {
    sees_what_was_made("one,two", "- copy: dest=made content=x\n  when: inventory_hostname == 'two'").run(&[]).exits(0);
}

#[test]
fn a_task_sees_what_happened_during_a_wait() {
    // Its condition is not known beforehand, so look-ahead passes it.
    let unforeseen = "\n  when: getent_group is defined";
    for wait in [
        format!("- wait_for: path=made{unforeseen}"),
        "- stat: path=made\n  register: seen\n  until: seen.stat.exists\n  retries: 600\n  delay: 0.1".to_owned(),
    ] {
        let project = sees_what_was_made("one", &wait);
        let mut run = project.command(&["run", "site.yml"]).stdout(std::process::Stdio::null()).spawn().unwrap();
        while project.lines("probes").is_empty() && run.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        std::thread::sleep(std::time::Duration::from_millis(400));
        fs_err::write(project.path("made"), "").unwrap();
        assert!(run.wait().unwrap().success(), "{wait}");
    }
}

#[test]
fn nothing_is_read_early_while_a_job_runs() {
    let tasks = "
- shell: until test -e probes; do sleep 0.02; done; sleep 0.1; touch made; echo meet-job >> probes
  async: 60
  poll: 0
- getent: {database: group, key: meet-2}
- stat: path=made
  register: found
- assert: {that: found.stat.exists}
";
    project("one", tasks).run(&[]).exits(0);
}

#[test]
fn an_item_sees_what_the_one_before_wrote() {
    let tasks = "
- getent: {database: group, key: slow}
- lineinfile: path=list line={{ item }}
  loop: [a, b, b, c, a, d]
";
    let project = project("one", tasks).with("list", "a\n");
    project.run(&[]).exits(0);
    assert_eq!(project.lines("list"), ["a", "b", "c", "d"]);
}

#[test]
fn a_rehearsal_does_and_says_nothing() {
    let tasks = "
- getent: {database: group, key: slow}
- fail: msg=stop
- copy: dest=written content=x
- command: touch commanded creates=commanded
- stat: path={{ lookup('pipe', 'touch piped') }}
- stat: path={{ lookup('password', 'generated') }}
- stat: path={{ lookup('file', 'missing', errors='warn') }}x
- service: name=x state=started use=sysvinit
";
    let project = project("one", tasks);
    project.run(&[]).exits(2).never_says("WARNING").never_says("missing");
    for name in ["written", "commanded", "piped", "generated"] {
        assert!(!project.path(name).exists(), "{name}");
    }
}

#[test]
fn variables_that_a_task_writes_are_not_read_early() {
    let tasks = "
- getent: {database: group, key: slow}
- copy: {dest: host_vars/other.yml, content: 'colour: new'}
- copy: dest=seen content={{ hostvars.other.colour }}
";
    let project = project("one,other", tasks).with("host_vars/other.yml", "colour: old");
    project.run(&["--limit", "one"]).exits(0);
    assert_eq!(project.lines("seen"), ["new"]);
}
