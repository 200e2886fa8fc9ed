use std::process::Stdio;

use crate::project::Project;

#[test]
fn task_lines_and_the_recap_are_ansibles() {
    let playbook = r#"
- name: show
  hosts: all
  tasks:
    - {debug: {msg: "{{ item }}"}, loop: [1, 2], when: item == 2}
    - {name: fails, fail: , ignore_errors: true}
    - {command: "true", delegate_to: localhost}
"#;
    let outcome = Project::new("a", playbook).run(&[]);
    let expected = [
        "",
        "PLAY [show] ********************************************************************",
        "",
        "TASK [debug] *******************************************************************",
        "skipping: [a] => (item=1) ",
        "ok: [a] => (item=2) => {",
        "    \"msg\": 2",
        "}",
        "",
        "TASK [fails] *******************************************************************",
        r#"fatal: [a]: FAILED! => {"changed": false, "msg": "Failed as requested from task"}"#,
        "...ignoring",
        "",
        "TASK [command] *****************************************************************",
        "changed: [a -> localhost]",
        "",
        "PLAY RECAP *********************************************************************",
        "a                          : ok=3    changed=1    unreachable=0    failed=0    skipped=0    rescued=0    ignored=1   ",
        "",
    ];
    assert_eq!(outcome.exits(0).text.lines().collect::<Vec<_>>(), expected);
}

#[test]
fn listings_are_ansibles() {
    let playbook = r#"
- hosts: [a, b]
  tags: p
  roles: [web]
  tasks:
    - block: [{ping: , tags: [z, a]}]
      always: [debug: ]
"#;
    let project = Project::new("a,b", playbook).with("roles/web/tasks/main.yml", "- {name: start, ping: }");
    let expected = "\nplaybook: site.yml\n\n  play #1 (a,b): a,b\tTAGS: [p]\n    pattern: ['a', 'b']\n    hosts (2):\n      a\n      b\n    \
        tasks:\n      web : start\tTAGS: [p]\n      ping\tTAGS: [a, p, z]\n      TASK TAGS: [a, p, z]\n";
    assert_eq!(project.run(&["--list-hosts", "--list-tasks", "--list-tags"]).exits(0).text, expected);
}

#[test]
fn control_characters_from_a_host_never_reach_the_terminal() {
    let playbook = r#"
- hosts: all
  tasks:
    - {command: cat noise, register: noise}
    - {name: "{{ noise.stdout }}", debug: {msg: "{{ item }}"}, loop: ["{{ noise.stdout }}"]}
    - {copy: {dest: noise, content: quiet}, diff: true, check_mode: true}
  gates:
    - {shell: cat noise; false, deadline: 0}
"#;
    let project = Project::new("a", playbook).with("noise", "\x1b]0;title\x07 \r \u{9b}2J \x08end");
    for outcome in [project.run(&["-v"]), project.quorate(&["exec", "all", "-a", "cat noise"])] {
        let text = &outcome.says("\\u001b]0;title").text;
        assert!(!text.contains(|character: char| character.is_control() && character != '\n'), "{text:?}");
    }
}

#[test]
fn a_closed_pipe_does_not_stop_the_run() {
    let project = Project::new("a", "- {hosts: all, tasks: [debug: , command: touch done]}");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = project.command(&["run", "site.yml"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
    assert!(project.path("done").exists());
}

#[test]
fn no_log_holds_in_loops_retries_diffs_and_errors() {
    let playbook = r#"
- hosts: all
  no_log: true
  ignore_errors: true
  vars: {secret: hush-hush}
  tasks:
    - {shell: "echo {{ item }}; false", loop: ["{{ secret }}"], retries: 1, delay: 0}
    - {copy: {dest: file, content: "{{ secret }}"}}
    - {file: {path: file, state: "{{ secret }}"}}
    - {debug: {msg: "{{ {}[secret] }}"}}
    - {debug: , loop: "{{ {}[secret] }}"}
    - {debug: , loop: [1], loop_control: {label: "{{ {}[secret] }}"}}
    - {debug: , failed_when: "{}[secret]"}
    - {assert: {that: false, msg: "{{ secret }}"}}
    - {command: "true", args: {executable: "{{ secret }}"}}
    - {debug: {msg: "{{ secret }}"}, no_log: "{{ ghost }}"}
    - {include_tasks: empty.yml, loop: ["{{ secret }}"]}
"#;
    Project::new("a", playbook)
        .with("empty.yml", "")
        .run(&["-vvv", "--diff"])
        .exits(0)
        .says("ignored=7")
        .never_says("hush-hush");
}

#[test]
fn the_line_of_a_failure_can_go_to_standard_error() {
    let project = Project::new("a", "- {hosts: all, tasks: [{fail: {msg: !!binary /w==}, ignore_errors: true}]}");
    let output = project.command(&["run", "site.yml"]).env("ANSIBLE_DISPLAY_FAILED_STDERR", "true").output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(errors, "fatal: [a]: FAILED! => {\"changed\": false, \"msg\": \"?\"}\n");
    assert!(out.contains("TASK [fail]") && out.contains("...ignoring") && !out.contains("fatal"), "{out}");
}

#[test]
fn results_can_be_yaml_and_the_output_can_be_logged() {
    let settings = "[defaults]\ninventory = hosts\ngathering = explicit\ncallback_result_format = yaml\nlog_path = log";
    let project =
        Project::new("a", r#"- {hosts: all, tasks: [debug: {msg: ["yes", "x\ny"]}]}"#).with("ansible.cfg", settings);
    let expected = "ok: [a] => \n    msg:\n    - 'yes'\n    - |-\n        x\n        y\n";
    project.run(&[]).exits(0).says(expected);
    assert!(project.lines("log").join("\n").contains(&format!(" n=ansible INFO| {expected}")));
}

#[test]
fn a_question_that_is_broken_off_ends_the_run() {
    use std::io::{Read, Write};

    let playbook = "- {hosts: all, vars_prompt: [{name: word, default: x}], tasks: [command: touch ran]}";
    for (keys, runs) in [("\n", true), ("\x03", false), ("\x04", false)] {
        let project = Project::new("a", playbook);
        let mut child = project.at_terminal();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        output.read_exact(&mut [0; "word [x]: ".len()]).unwrap();
        input.write_all(keys.as_bytes()).unwrap();
        output.read_to_end(&mut Vec::new()).unwrap();
        assert_eq!((child.wait().unwrap().success(), project.path("ran").exists()), (runs, runs), "{keys:?}");
    }
}

#[test]
fn a_meta_task_has_a_heading_for_each_host_that_it_acts_on() {
    let project =
        Project::new("a,b,c", "- {hosts: all, tasks: [{name: each, meta: noop}, {name: all, meta: clear_facts}]}");
    let text = project.run(&[]).text;
    assert_eq!([text.matches("TASK [each]").count(), text.matches("TASK [all]").count()], [3, 1]);
}
