use std::time::Duration;

use quorate::host::{Output, Process, Refusal, RefusalKind, Reply, Write};

use futures_util::future::join_all;

use super::{Carrier, Cases, Place, is_running};
use crate::lab::eventually;

pub const CASES: Cases = crate::cases![
    input_and_output_larger_than_a_pipe_do_not_deadlock,
    a_timeout_kills_the_whole_group,
    a_daemon_that_keeps_the_output_open_lives_on,
    endless_output_is_refused,
    system_folders_are_searched_unless_only_the_path_counts,
    arguments_and_variables_stay_data_and_variables_stay_off_command_lines,
    a_slow_request_blocks_no_other_and_ends_when_dropped,
    reads_that_never_answer_make_way_when_dropped,
    closing_ends_all_but_detached_processes,
];

const WAITS: &str = "sleep 600 & echo $! > pid; wait";

fn shell(script: &str) -> Process {
    Process::new(["sh", "-c", script])
}

fn run(place: &Place, process: Process) -> Result<Output, Refusal> {
    place.write(Write::Run(process)).map(|reply| match reply {
        Reply::Output(output) => output,
        other => panic!("{other:?}"),
    })
}

fn input_and_output_larger_than_a_pipe_do_not_deadlock(place: &Place) {
    let stdin = vec![0xff; 3 << 20];
    let output = run(place, Process { stdin: stdin.clone(), ..shell("tee /dev/stderr; kill -TERM $$") }).unwrap();
    assert!(output.stdout == stdin && output.stderr == stdin);
    // Bash does not let on that a signal was the cause.
    assert_eq!(output.status, if place.carrier == Carrier::Bash { 143 } else { -15 });
}

fn a_timeout_kills_the_whole_group(place: &Place) {
    let output = run(place, shell("sleep 600 & echo $! > pid; wait").within(Duration::from_secs(3))).unwrap();
    assert!(output.timed_out);
    let pid = place.pid_in("pid");
    eventually("the child ends", || !is_running(&pid));
}

fn a_daemon_that_keeps_the_output_open_lives_on(place: &Place) {
    place.put("alive", "");
    let output = run(place, shell("while [ -e alive ]; do sleep 0.1; done & echo $!")).unwrap();
    assert!(output.succeeded() && is_running(output.stdout_text().trim()));
}

fn endless_output_is_refused(place: &Place) {
    let refusal = run(place, Process::new(["cat", "/dev/zero"])).unwrap_err();
    assert!(refusal.message.contains("limit of 256 MiB"), "{}", refusal.message);
}

fn system_folders_are_searched_unless_only_the_path_counts(place: &Place) {
    let process = Process { environment: vec![("PATH".into(), "/nowhere".into())], ..Process::new(["true"]) };
    assert!(run(place, process.clone()).unwrap().succeeded());
    assert_eq!(run(place, Process { path_only: true, ..process.clone() }).unwrap_err().kind, RefusalKind::NotFound);
    let astray = Process { directory: Some("missing".into()), ..process };
    assert_eq!(run(place, astray).unwrap_err().kind, RefusalKind::Other);
}

fn arguments_and_variables_stay_data_and_variables_stay_off_command_lines(place: &Place) {
    let (odd, secret) = ("-n '\"$(touch x)`\\\n*", format!("secret{}", place.path("").display()));
    let script = r#"printf '%s|' "$0" "$1" "$2" "$ODD"; cat /proc/[0-9]*/cmdline >&2; exit 143"#;
    let environment = vec![("ODD".into(), odd.into()), ("SECRET".into(), secret.clone())];
    let output = run(place, Process { environment, ..Process::new(["sh", "-c", script, "", odd, "--"]) }).unwrap();
    assert_eq!((output.stdout_text(), output.status), (format!("|{odd}|--|{odd}|"), 143));
    assert!(output.stderr_text().contains("cmdline") && !output.stderr_text().contains(&secret));
}

fn a_slow_request_blocks_no_other_and_ends_when_dropped(place: &Place) {
    let host = place.host.clone();
    let slow = place.runtime.spawn(async move { host.write(Write::Run(shell(WAITS))).await });
    let pid = place.pid_in("pid");
    let echoes = (0..100).map(|n| place.host.observer().probe(shell(&format!("yes {n} | head -n 5000"))));
    for (n, output) in place.runtime.block_on(join_all(echoes)).into_iter().enumerate() {
        assert!(output.unwrap().stdout_text() == format!("{n}\n").repeat(5000));
    }
    assert!(is_running(&pid));
    slow.abort();
    eventually("the child ends", || !is_running(&pid));
}

/// A pipe without a writer stands for a dead mount. There are more of them than the shell takes at a time.
fn reads_that_never_answer_make_way_when_dropped(place: &Place) {
    place.put("file", "text");
    assert!(run(place, Process::new(["mkfifo", "pipe"])).unwrap().succeeded());
    let host = place.host.observer();
    let (_, text) = place.runtime.block_on(async {
        let stuck = (0..70).map(|_| tokio::time::timeout(Duration::from_secs(1), host.read("pipe")));
        tokio::join!(join_all(stuck), host.read_text("file"))
    });
    assert_eq!(text.unwrap().unwrap(), "text");
    let pipe = place.path("pipe").display().to_string();
    let readers = || run(place, shell("cat /proc/[0-9]*/cmdline")).unwrap().stdout_text();
    eventually("no process waits for the pipe", || !readers().contains(&pipe));
    // A thread cannot be stopped while it opens a file.
    drop(std::fs::File::options().read(true).write(true).open(&pipe));
}

fn closing_ends_all_but_detached_processes(place: &Place) {
    let detached = shell("read -r name; echo $$ > $name; while [ -e $name ]; do sleep 0.1; done");
    place.write(Write::Detach(Process { stdin: b"own\n".into(), ..detached })).unwrap();
    let host = place.host.clone();
    let slow = place.runtime.spawn(async move { host.write(Write::Run(shell(WAITS))).await });
    let (waited, detached) = (place.pid_in("pid"), place.pid_in("own"));
    place.close();
    // In process there is no connection whose end could stop it.
    if place.carrier == Carrier::Local {
        slow.abort();
    }
    eventually("the child ends", || !is_running(&waited));
    assert!(is_running(&detached));
}
