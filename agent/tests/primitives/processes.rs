use std::time::Duration;

use quorate_agent::protocol::{Output, Process, Refusal, RefusalKind, Reply, Write};

use crate::{Place, eventually, is_running};

pub fn shell(script: &str) -> Process {
    Process::new(["sh", "-c", script])
}

fn run(place: &Place, process: Process) -> Result<Output, Refusal> {
    place.write(Write::Run(process)).map(|reply| match reply {
        Reply::Output(output) => output,
        other => panic!("{other:?}"),
    })
}

#[test]
fn input_and_output_larger_than_a_pipe_do_not_deadlock() {
    let stdin = vec![0xff; 3 << 20];
    let output =
        run(&Place::new(), Process { stdin: stdin.clone(), ..shell("tee /dev/stderr; kill -TERM $$") }).unwrap();
    assert!(output.stdout == stdin && output.stderr == stdin);
    assert_eq!(output.status, -15);
}

#[test]
fn a_timeout_kills_the_whole_group() {
    let place = Place::new();
    let output = run(&place, shell("sleep 600 & echo $! > pid; wait").within(Duration::from_secs(3))).unwrap();
    assert!(output.timed_out);
    let pid = place.pid_in("pid");
    eventually("the child ends", || !is_running(&pid));
}

#[test]
fn a_daemon_that_keeps_the_output_open_lives_on() {
    let place = Place::new();
    place.put("alive", "");
    let output = run(&place, shell("while [ -e alive ]; do sleep 0.1; done & echo $!")).unwrap();
    assert!(output.succeeded() && is_running(output.stdout_text().trim()));
}

#[test]
fn endless_output_is_refused() {
    let refusal = run(&Place::new(), Process::new(["cat", "/dev/zero"])).unwrap_err();
    assert!(refusal.message.contains("limit of 256 MiB"), "{}", refusal.message);
}

#[test]
fn system_folders_are_searched_unless_only_the_path_counts() {
    let place = Place::new();
    let process = Process { environment: vec![("PATH".into(), "/nowhere".into())], ..Process::new(["true"]) };
    assert!(run(&place, process.clone()).unwrap().succeeded());
    assert_eq!(run(&place, Process { path_only: true, ..process.clone() }).unwrap_err().kind, RefusalKind::NotFound);
    let astray = Process { directory: Some("missing".into()), ..process };
    assert_eq!(run(&place, astray).unwrap_err().kind, RefusalKind::Other);
}
