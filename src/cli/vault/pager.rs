//! Shows decrypted text a page at a time. It gets there through a pipe, and is never in a file.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use crate::cli::print;
use crate::source::Diagnostic;

const LESS: &str = "less";

/// `pager` is a command for the shell.
pub fn show(pager: Option<&str>, text: &[u8]) -> Result<(), Diagnostic> {
    let print = |text: &[u8]| print([text, if text.ends_with(b"\n") { b"" } else { b"\n" }].concat());
    if !io::stdout().is_terminal() {
        return Ok(print(text)?);
    }
    let pager = pager.unwrap_or(LESS);
    let mut command = Command::new(if pager == LESS { LESS } else { "/bin/sh" });
    match pager {
        // What fits the screen is just printed.
        LESS => command.env("LESS", "FRSX"),
        _ => command.args(["-c", pager]),
    };
    let mut child = match command.stdin(Stdio::piped()).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(print(text)?),
        started => started?,
    };
    // The reader may quit before the end.
    let _ = child.stdin.take().map(|mut input| input.write_all(text));
    match child.wait()? {
        status if status.success() => Ok(()),
        status => Err(Diagnostic::new(format!("the pager '{pager}' failed with {status}")).help("PAGER=cat uses none")),
    }
}
