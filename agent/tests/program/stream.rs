//! The real program, through its standard streams.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write as _};
use std::os::unix::ffi::OsStrExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use quorate_agent::protocol::{Process, Read, Reply, Request, Write};
use quorate_agent::wire::{self, Answer, Question};

use crate::{Place, eventually, is_running};

const WAITS: &str = "sleep 600 & echo $! > pid; wait";

fn shell(script: &str) -> Process {
    Process::new(["sh", "-c", script])
}

struct Agent {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Agent {
    fn start(place: &Place) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate-agent"));
        command.arg("marker").arg(place.path("")).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let (mut output, mut line) = (BufReader::new(process.stdout.take().unwrap()), String::new());
        output.read_line(&mut line).unwrap();
        assert_eq!(line, format!("marker ready {}\n", wire::VERSION));
        Self { process, output }
    }

    fn send(&mut self, id: u64, request: Option<Request>) {
        self.process.stdin.as_mut().unwrap().write_all(&wire::encode(&Question { id, request }).unwrap()).unwrap();
    }

    fn answer(&mut self) -> Answer {
        wire::read(&mut self.output).unwrap().unwrap()
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

#[test]
fn a_slow_request_blocks_no_other_and_can_be_cancelled() {
    let place = Place::new();
    let mut agent = Agent::start(&place);
    agent.send(1, Some(Request::Write(Write::Run(shell(WAITS)))));
    agent.send(2, Some(Request::Read(Read::Identity)));
    assert_eq!(agent.answer().id, 2);
    let pid = place.pid_in("pid");
    agent.send(1, None);
    assert!(matches!(agent.answer(), Answer { id: 1, result: Ok(Reply::Output(output)), .. } if output.status == -9));
    eventually("the child ends", || !is_running(&pid));
}

#[test]
fn closing_the_stream_ends_all_but_detached_processes() {
    let place = Place::new();
    let mut agent = Agent::start(&place);
    agent.send(1, Some(Request::Write(Write::Run(shell(WAITS)))));
    agent.send(2, Some(Request::Write(Write::Detach(shell("echo $$ > own; while [ -e own ]; do sleep 0.1; done")))));
    agent.send(3, Some(Request::Write(Write::Append { path: "staged".into(), bytes: vec![1] })));
    let (waited, detached) = (place.pid_in("pid"), place.pid_in("own"));
    assert!(agent.process.wait().unwrap().success());
    eventually("the child ends", || !is_running(&waited));
    assert!(is_running(&detached));
    assert_eq!(place.names(), ["own", "pid"]);
}

#[test]
fn names_that_are_not_utf8_cross_the_stream() {
    let (place, name) = (Place::new(), OsStr::from_bytes(b"caf\xe9"));
    std::fs::write(place.path("").join(name), "").unwrap();
    let mut agent = Agent::start(&place);
    agent.send(1, Some(Request::Read(Read::Walk { path: ".".into(), depth: None, follow: false, checksum: None })));
    assert!(matches!(agent.answer().result, Ok(Reply::Entries(entries)) if entries[0].path == name));
}

#[test]
fn a_malformed_or_huge_frame_ends_the_agent_with_an_error() {
    for frame in [&[0xff; 4][..], &[0, 0, 0, 3, 1, 1, 0x7f]] {
        let place = Place::new();
        let mut agent = Agent::start(&place);
        agent.process.stdin.as_mut().unwrap().write_all(frame).unwrap();
        assert_eq!(agent.process.wait().unwrap().code(), Some(1));
    }
}
