//! Ctrl-C, SIGTERM and SIGKILL.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::project::{Outcome, Project};

struct Running<'a> {
    project: &'a Project,
    child: Child,
}

impl<'a> Running<'a> {
    fn start(project: &'a Project, mut command: Command) -> Self {
        let output = File::create(project.path("output")).unwrap();
        Self { project, child: command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap() }
    }

    fn playbook(project: &'a Project) -> Self {
        Self::start(project, project.command(&["run", "site.yml"]))
    }

    fn on_terminal(project: &'a Project) -> Self {
        let mut script = Command::new("script");
        script.args(["-qefc", concat!("exec ", env!("CARGO_BIN_EXE_quorate"), " run site.yml"), "/dev/null"]);
        script.current_dir(project.path("")).env("HOME", project.path("")).env_remove("CI").stdin(Stdio::piped());
        Self::start(project, script)
    }

    fn once(&mut self, file: &str, text: &str) -> &mut Self {
        eventually(text, || self.project.lines(file).iter().any(|line| line.contains(text)));
        self
    }

    fn send(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    fn end(&mut self) -> Outcome {
        eventually("the end of the run", || self.child.try_wait().unwrap().is_some());
        Outcome { code: self.child.wait().unwrap().code(), text: self.project.lines("output").join("\n") }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never came: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn has_ended(project: &Project) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", project.lines("pid")[0]));
    !stat.is_ok_and(|stat| !stat.contains(") Z "))
}

const HANGS: &str = "shell: echo $$ > pid; echo started >> log; exec sleep 600";

#[test]
fn a_running_task_ends_and_nothing_else_starts() {
    let playbook = r#"
- hosts: all
  force_handlers: true
  handlers: [{name: handler, shell: echo handler >> log}]
  tasks:
    - {command: 'true', notify: handler}
    - block:
        - shell: echo {{ inventory_hostname }}{{ item }} >> log; until grep -q Interrupted output; do sleep 0.05; done; echo ended >> log
          loop: [1, 2]
          throttle: 1
        - shell: echo next >> log
      rescue: [shell: echo rescue >> log]
      always: [shell: echo always >> log]
  gates: [shell: echo gate >> log]
- {name: later, hosts: localhost, tasks: [shell: echo later >> log]}
"#;
    for (signal, code) in [(Signal::INT, 99), (Signal::TERM, 143)] {
        let project = Project::new("a,b", playbook);
        let outcome = Running::playbook(&project).once("log", "a1").send(signal).end();
        outcome.exits(code).says("changed: [a] => (item=1)").says("it was interrupted").says("PLAY RECAP");
        outcome.says("Not touched by the play 'later': localhost");
        assert_eq!(project.lines("log"), ["a1", "ended"]);
    }
}

#[test]
fn a_task_that_outlasts_the_grace_is_killed_and_fails() {
    let project =
        Project::new("a", &format!("- {{hosts: all, tasks: [{{{HANGS}, ignore_errors: true, retries: 3}}]}}"));
    let outcome = Running::playbook(&project).once("log", "started").send(Signal::TERM).end();
    outcome.exits(143).says("may have done part of its work").says("failed=1");
    assert_eq!(project.lines("log"), ["started"]);
    eventually("the end of the command", || has_ended(&project));
}

#[test]
fn a_second_signal_ends_the_run_at_once() {
    let project = Project::new("a", &format!("- {{hosts: all, tasks: [{HANGS}]}}"));
    let mut run = Running::playbook(&project);
    run.once("log", "started").send(Signal::INT).once("output", "Interrupted");
    eventually("the end of the run", || run.send(Signal::INT).child.try_wait().unwrap().is_some());
    run.end().exits(99).never_says("PLAY RECAP");
    eventually("the end of the command", || has_ended(&project));
}

#[test]
fn waits_end_with_the_signal_and_never_count_as_passed() {
    for (body, cue) in [
        ("tasks: [pause: {minutes: 10}]", "Pausing"),
        ("tasks: [{command: 'false', retries: 3, delay: 600}]", "RETRYING"),
        ("tasks: [{ping: , loop: [1, 2], loop_control: {pause: 600}}]", "item=1"),
        ("gates: [{command: 'false', deadline: 600}]", "GATE"),
    ] {
        let project = Project::new("a,b", &format!("- {{hosts: all, serial: 1, {body}}}"));
        let outcome = Running::playbook(&project).once("output", cue).send(Signal::INT).end();
        outcome.exits(99).says("failed=1").says("Not touched by the play 'all': b");
    }
}

#[test]
fn at_a_terminal_ctrl_c_in_a_pause_asks_whether_to_go_on() {
    for (answer, code, log) in [("c\n", 0, &["next"][..]), ("a\n", 99, &[]), ("\x03", 99, &[])] {
        let project = Project::new("a", "- {hosts: all, tasks: [pause: {minutes: 10}, shell: echo next >> log]}");
        let mut run = Running::on_terminal(&project);
        run.once("output", "Pausing").press("\x03").once("output", "to abort").press(answer);
        run.end().exits(code).says("PLAY RECAP");
        assert_eq!(project.lines("log"), log);
    }
}

#[test]
fn a_local_command_cannot_ask_on_the_terminal() {
    let task = "shell: (true </dev/tty) && echo open > log || echo closed > log";
    let project = Project::new("a", &format!("- {{hosts: all, gather_facts: false, tasks: [{task}]}}"));
    Running::on_terminal(&project).end().exits(0);
    assert_eq!(project.lines("log"), ["closed"]);
}

#[test]
fn a_question_that_is_broken_off_is_not_answered_by_its_default() {
    for private in [true, false] {
        let prompt = format!("{{name: colour, default: red, private: {private}}}");
        let project =
            Project::new("a", &format!("- {{hosts: all, vars_prompt: [{prompt}], tasks: [shell: echo > log]}}"));
        Running::on_terminal(&project).once("output", "colour").press("\x03").end().exits(99).says("PLAY RECAP");
        assert!(!project.path("log").exists());
    }
}

#[test]
fn a_write_that_is_killed_leaves_the_old_file_and_nothing_else() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let task = format!(
        "get_url: {{url: 'http://{}', dest: folder/file, force: true, timeout: 600, tmp_dest: folder}}",
        server.local_addr().unwrap()
    );
    let project = Project::new("a", &format!("- {{hosts: all, tasks: [{task}]}}")).with("folder/file", "old");
    let files = || std::fs::read_dir(project.path("folder")).unwrap().count();
    let mut run = Running::playbook(&project);
    let (mut client, _) = server.accept().unwrap();
    client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf").unwrap();
    eventually("the temporary file", || files() == 2);
    run.send(Signal::KILL).end();
    eventually("its removal", || files() == 1);
    assert_eq!(project.lines("folder/file"), ["old"]);
}
