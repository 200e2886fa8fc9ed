use std::io::Write;

use crate::plugins::{with_python, without_python};
use crate::project::{Outcome, Project};

/// The terminal holds the lines until they are asked for.
pub fn typing(project: &Project, lines: &[&str]) -> Outcome {
    let mut child = project.at_terminal();
    let mut keyboard = child.stdin.take().unwrap();
    writeln!(keyboard, "{}", lines.join("\n")).unwrap();
    let output = child.wait_with_output().unwrap();
    Outcome { code: output.status.code(), text: String::from_utf8(output.stdout).unwrap() }
}

#[test]
fn a_task_is_mended_and_run_again() {
    let playbook = r#"
- hosts: all
  strategy: debug
  vars: {limits: {files: 41}}
  tasks:
    - {name: Count, command: "test {{ limits.files }} = 42", register: counted}
    - {copy: {dest: no/such/folder, content: "{{ limits.files }} {{ counted.rc }}", mode: nonsense}}
"#;
    let project = without_python(Project::new("a", playbook));
    let first = ["p task", "p task.args", "p result._result['rc'] + 1000", "p ghost", "oops"];
    let mended = ["task.args['_raw_params'] = 'false'", "task_vars['limits']['files'] = 42", "u", "r"];
    let second = ["task.args['dest'] = 'made'", "del task.args['mode']", "redo"];
    let outcome = typing(&project, &[&first[..], &mended, &second].concat());
    outcome.exits(0).says("[a] TASK: Count (debug)> ").says("test 41 = 42").says("1001").never_says("Failures");
    outcome.says("'ghost' is undefined").says("'oops' is undefined");
    assert_eq!(project.lines("made"), ["41 0"]);
}

#[test]
fn continue_keeps_the_result_and_quit_ends_the_run() {
    let playbook = "- {hosts: all, debugger: always, tasks: [{fail: {}, when: inventory_hostname == 'a'}, ping: , command: touch ran]}";
    let project = Project::new("a,b", playbook);
    typing(&project, &["c", "c", "q"]).exits(99).says("[b] TASK: ping").never_says("[a] TASK: ping");
    assert!(!project.path("ran").exists());
}

#[test]
fn python_shows_no_secret() {
    let playbook = "
- hosts: all
  debugger: always
  vars: {login: {ansible_password: tiny}}
  tasks: [ping: , {debug: {msg: classified}, no_log: true}]";
    let lines = ["p dict(task_vars['login'])", "p 'a b' | upper", "c", "print(str(task.args))", "c"];
    let outcome = typing(&with_python(Project::new("a", playbook)), &lines);
    outcome.exits(0).says("\"ansible_password\": \"****").says("'A B'").never_says("tiny").never_says("classified");
}

#[test]
fn no_log_hides_a_tasks_items_and_environment_without_python_too() {
    let playbook = "
- hosts: all
  tasks: [{ping: {}, loop: [classified], environment: {KEY: classified}, no_log: true, debugger: always}]";
    let lines = ["p task.loop", "p task.environment", "p task.action", "c"];
    typing(&Project::new("a", playbook), &lines).exits(0).says("> 'ping'").never_says("classified");
}
