//! Modules that run programs, and those about the connection itself.

pub mod command;
pub mod ping;
pub mod raw;
pub mod reboot;
pub mod reconnect;
pub mod script;
pub mod words;

use super::{Failure, Report};
use crate::host::Output;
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

/// The result of `raw` and `script`, whose output is never trimmed.
fn verbatim(output: &Output) -> Result<Report, Failure> {
    let mut values = streams(&output.stdout_text(), &output.stderr_text());
    values.insert("rc", output.status);
    if output.succeeded() { Ok(values.into()) } else { Err(Failure { values, ..Failure::new("non-zero return code") }) }
}
