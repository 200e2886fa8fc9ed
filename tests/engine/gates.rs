use crate::project::Project;

/// A roll of three hosts, one at a time, and a play after it.
fn roll(keywords: &str, tasks: &str, gates: &str) -> Project {
    let playbook = format!(
        r#"
- name: roll
  hosts: all
  serial: 1
  {keywords}
  tasks:
    - name: change
      shell: echo change {{{{ inventory_hostname }}}} >> log
      notify: restart
    {tasks}
  handlers:
    - name: restart
      shell: echo restart {{{{ inventory_hostname }}}} >> log
  gates:
    {gates}
- name: later
  hosts: a
  tasks:
    - name: last
      shell: echo later >> log
"#
    );
    Project::new("a,b,c", &playbook)
}

const LOGS: &str = "- shell: echo gate {{ inventory_hostname }} >> log";
const SHUT: &str = "- {name: shut, fail: {msg: not yet}, deadline: 0}";

#[test]
fn each_batch_is_gated_after_its_handlers() {
    for strategy in ["strategy: linear", "strategy: free"] {
        let project = roll(strategy, "", LOGS);
        project.run(&["-l", "a,b"]).exits(0).says("GATE [shell]").says("ok=3    changed=2");
        assert_eq!(
            project.lines("log"),
            ["change a", "restart a", "gate a", "change b", "restart b", "gate b", "later"]
        );
    }
}

#[test]
fn a_host_that_a_refresh_takes_out_of_the_play_is_still_gated() {
    let playbook = r#"
- hosts: old
  serial: 1
  tasks:
    - shell: echo change {{ inventory_hostname }} >> log; sed -i '/^{{ inventory_hostname }}$/d' fleet
    - meta: refresh_inventory
    - shell: echo dropped >> log
  gates:
    - {shell: "echo gate {{ inventory_hostname }} >> log; test {{ inventory_hostname }} = a", deadline: 0}
"#;
    let project = Project::new("", playbook).with("fleet", "a kept=1\nb kept=1\n[old]\na\nb\nc\n");
    project.run(&["-i", "fleet"]).exits(2).says("fatal: [b]: GATE FAILED");
    assert_eq!(project.lines("log"), ["change a", "gate a", "change b", "gate b"]);

    let project = Project::new("", playbook).with("fleet", "[old]\na\nb\n");
    project.run(&["-i", "fleet"]).exits(2).says("fatal: [a]: GATE FAILED").says("has left the inventory");
    assert_eq!(project.lines("log"), ["change a"]);
}

#[test]
fn a_gate_is_tried_until_it_passes() {
    let project = roll("", "", "- shell: echo >> tries; test $(wc -l < tries) -ge 3");
    project.run(&["-l", "a"]).exits(0).never_says("FAILED");
    assert_eq!(project.lines("tries").len(), 3);
}

#[test]
fn until_may_read_what_is_not_there_yet() {
    let gate = r#"- shell: test -e seen && echo '{"up":true}' || echo {}; touch seen
      register: answer
      until: (answer.stdout | from_json).up"#;
    roll("", "", gate).run(&["-l", "a"]).exits(0);
    let never = "- {command: echo starting, register: answer, until: answer.stdout == 'up', deadline: 0}";
    roll("", "", never).run(&[]).exits(2).says("wanted:    answer.stdout == 'up'").says("starting");
}

#[test]
fn a_failed_gate_stops_everything_and_says_where() {
    let gate = r#"- name: The service answers
      shell: echo refused >&2; test {{ inventory_hostname }} != b
      deadline: "{{ patience }}""#;
    let project = roll("vars: {patience: 1}", "", gate);
    project
        .run(&["site.yml"])
        .exits(2)
        .says("fatal: [b]: GATE FAILED")
        .says("wanted:    The service answers")
        .says("refused")
        .says("site.yml:15:7")
        .says("Not touched by the play 'roll': c\n")
        .never_says("Not touched by the play 'later'");
    assert_eq!(project.lines("log"), ["change a", "restart a", "change b", "restart b"]);
}

#[test]
fn nothing_lets_a_roll_past_a_shut_gate() {
    let table: [(&str, &str, &[&str]); 12] = [
        ("ignore_errors: true", "", &[]),
        ("ignore_unreachable: true", "", &[]),
        ("max_fail_percentage: 100", "", &[]),
        ("strategy: host_pinned", "", &[]),
        ("", "- meta: end_batch", &[]),
        ("", "- meta: end_play", &[]),
        ("", "- meta: end_host", &[]),
        ("tags: skipped", "", &["--skip-tags", "skipped"]),
        ("", "", &["--tags", "other"]),
        ("", "", &["--start-at-task", "change"]),
        ("", "", &["--start-at-task", "last"]),
        ("check_mode: false", "", &["--check"]),
    ];
    for (keywords, tasks, flags) in table {
        let project = roll(keywords, tasks, SHUT);
        project.run(flags).exits(2).says("fatal: [a]: GATE FAILED").says("last seen: not yet");
        assert!(project.lines("log").iter().all(|line| line.ends_with(" a")), "{keywords} {tasks} {flags:?}");
    }
}

#[test]
fn run_once_on_the_play_leaves_no_host_ungated() {
    let playbook = "- {hosts: all, run_once: true, gates: [{assert: {that: inventory_hostname == 'a'}, deadline: 0}]}";
    Project::new("a,b", playbook).run(&[]).exits(2).says("fatal: [b]: GATE FAILED");
}

#[test]
fn a_host_that_has_failed_is_not_gated() {
    let playbook =
        format!("- hosts: all\n  tasks: [{{fail: , when: inventory_hostname == 'a'}}]\n  gates:\n    {LOGS}");
    let project = Project::new("a,b", &playbook);
    project.run(&[]).exits(2);
    assert_eq!(project.lines("log"), ["gate b"]);
}

#[test]
fn a_hanging_attempt_is_cut_and_the_last_answer_is_kept() {
    let project = roll("", "", "- {shell: 'test -e seen && sleep 600; touch seen; echo starting; false', deadline: 1}");
    project.run(&[]).exits(2).says("starting");
    roll("", "", "- {command: sleep 600, deadline: 0}").run(&[]).exits(2).says("last seen: no answer");
}

#[test]
fn a_gate_that_is_wrong_as_written_gives_up_at_once() {
    let table = [
        ("- {command: '{{ ghost }}', deadline: 9999}", "ghost"),
        ("- {stat: {pth: x}, deadline: 9999}", "did you mean 'path'?"),
        ("- {ping: , when: ghost, deadline: 9999}", "ghost"),
        ("- {ping: , deadline: soon}", "'deadline' must be a number of seconds"),
    ];
    for (gate, message) in table {
        roll("", "", gate).run(&[]).exits(2).says("GATE FAILED").says(message);
    }
}

#[test]
fn an_unreachable_host_is_tried_again() {
    let project = roll(
        "",
        "",
        "- {ping: , deadline: 2, vars: {ansible_connection: ssh, ansible_ssh_executable: '{{ playbook_dir }}/ssh'}}",
    )
    .with("ssh", "#!/bin/sh\necho >> \"$HOME/logins\"; echo no route >&2; exit 255\n");
    fs_err::set_permissions(project.path("ssh"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.run(&[]).exits(2).says("GATE FAILED").says("no route");
    assert!(project.lines("logins").len() > 1);
}

#[test]
fn failed_when_cannot_pass_a_gate_that_never_ran() {
    let gate = "- {command: sleep 600, timeout: 1, failed_when: false, deadline: 0}";
    roll("", "", gate).run(&[]).exits(2).says("last seen: Timed out");
}

#[test]
fn gates_honour_task_keywords_and_role_defaults() {
    let gates = r#"- {fail: , when: false}
    - {command: "false", failed_when: false}
    - shell: echo gate {{ item }} {{ port }} {{ inventory_hostname }} >> gated
      loop: [x, y]
      delegate_to: localhost
    - import_tasks: more.yml"#;
    let project = roll("roles: [web]", "", gates)
        .with("roles/web/defaults/main.yml", "port: 80")
        .with("more.yml", "- {assert: {that: item == 1}, loop: [1, 2], deadline: 0}");
    project.run(&[]).exits(2).says("last seen: item 2: Assertion failed");
    assert_eq!(project.lines("gated"), ["gate x 80 a", "gate y 80 a"]);
}

#[test]
fn no_log_holds_for_a_gate() {
    let gate = "- {shell: 'echo {{ item }}; false', loop: [hush-hush], no_log: true, deadline: 0}";
    roll("", "", gate).run(&["-vvv"]).exits(2).says("GATE FAILED").never_says("hush-hush");
}

#[test]
fn check_mode_and_listings_name_gates_and_do_not_run_them() {
    let project = roll("", "", "- {name: probe, shell: touch ran, check_mode: false}");
    project.run(&["--check"]).exits(0).says("GATE [probe]").says("not tried in check mode: [c]");
    project.run(&["--list-tasks"]).exits(0).says("    gates:\n      probe\n");
    assert!(!project.path("ran").exists());
}

#[test]
fn what_would_open_a_gate_is_refused_at_load() {
    let table = [
        ("- {ping: , ignore_errors: true}", "a gate cannot have 'ignore_errors'"),
        ("- {block: [ping: ], rescue: [ping: ]}", "a gate cannot have 'rescue'"),
        ("- include_tasks: more.yml", "'include_tasks' cannot be a gate"),
        ("- {ping: , dedline: 1}", "did you mean 'deadline'?"),
    ];
    for (gate, message) in table {
        roll("", "", gate).run(&[]).exits(4).says(message).never_says("TASK");
    }
}

#[test]
fn hosts_of_later_plays_are_named_once_each() {
    let playbook =
        "- {hosts: a, gates: [{fail: {}, deadline: 0}]}\n- {hosts: 'a,b', name: second}\n- {hosts: all, name: third}";
    Project::new("a,b,c", playbook).run(&[]).exits(2).says("the play 'second': b\n").says("the play 'third': c\n");
}

#[test]
fn other_stops_name_the_hosts_that_were_not_touched() {
    for keyword in ["any_errors_fatal: true", "max_fail_percentage: 0"] {
        let project = roll(keyword, "- fail:", LOGS);
        project.run(&[]).exits(2).says(&keyword[..16]).says("Not touched by the play 'roll': b, c\n");
    }
}
