//! Modules that run programs, and those about the connection itself.

pub mod command;
pub mod ping;
pub mod raw;
pub mod reboot;
pub mod reconnect;
pub mod script;
pub mod words;

use super::{Call, Failure, Report};
use crate::host::Process;
use crate::map;
use crate::value::{Map, Value};

/// `stdout` and `stderr`, each also as lines.
pub fn streams(stdout: &str, stderr: &str) -> Map {
    map! { "stdout" => stdout, "stdout_lines" => lines(stdout), "stderr" => stderr, "stderr_lines" => lines(stderr) }
}

/// Splits where Python's `splitlines` does.
pub fn lines(text: &str) -> Value {
    const BREAKS: [char; 10] = ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    text.replace("\r\n", "\n").split_terminator(BREAKS).collect()
}

/// Runs the process of `raw` or `script`, whose output is never trimmed. `None` in check mode.
///
/// Over SSH, Ansible gives these two a terminal, and playbooks rely on what that does to the output: errors are part of
/// it, and lines end in CRLF.
async fn run_verbatim(call: &Call<'_>, mut process: Process) -> Result<Option<Report>, Failure> {
    let is_refused = call.templar().variable("ansible_ssh_use_tty")?.and_then(|wanted| wanted.to_bool()) == Some(false);
    let has_terminal = !is_refused && call.host().await?.is_over_ssh();
    if has_terminal {
        process.argv.splice(..0, ["/bin/sh", "-c", r#"exec "$@" 2>&1"#, "sh"].map(String::from));
    }
    let Some(output) = call.run(process).await? else { return Ok(None) };
    let stdout = if has_terminal { output.stdout_text().replace('\n', "\r\n") } else { output.stdout_text() };
    let mut values = streams(&stdout, &output.stderr_text());
    values.insert("rc", output.status);
    match output.succeeded() {
        true => Ok(Some(values.into())),
        false => Err(Failure { values, ..Failure::new("non-zero return code") }),
    }
}
