//! Questions for the person at the terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr};

/// A terminal that shows no input, with its usual settings.
static MUTED: Mutex<Option<(File, Termios)>> = Mutex::new(None);

/// How long a pipe, or a terminal in CI, may take to answer.
const PATIENCE: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

/// Some CI servers give their jobs a terminal, at which nobody sits.
pub fn is_attended(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("CI").is_none_or(|value| value.is_empty() || value == "false")
}

pub fn ask(question: &str) -> io::Result<String> {
    let mut input = input()?;
    write!(io::stderr(), "{question}")?;
    read_line(&mut input, None)
}

/// As [`ask`], from standard input even if there is a terminal.
pub fn ask_pipe(question: &str) -> io::Result<String> {
    writeln!(io::stderr(), "{question}")?;
    read_line(&mut standard_input()?, None)
}

/// As [`ask`], without showing the answer.
pub fn ask_secret(question: &str) -> io::Result<String> {
    let mut input = input()?;
    let Ok(usual) = tcgetattr(&input) else { return ask(question) };
    let interrupt = usual.special_codes[SpecialCodeIndex::VINTR];
    let mut quiet = usual.clone();
    // As a signal, Ctrl-C would end the process and leave the terminal mute. Here it ends the line.
    quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ISIG);
    quiet.special_codes[SpecialCodeIndex::VEOL] = interrupt;
    *MUTED.lock() = Some((input.try_clone()?, usual));
    tcsetattr(&input, OptionalActions::Now, &quiet)?;
    let answer = write!(io::stderr(), "{question}").and_then(|()| read_line(&mut input, Some(interrupt)));
    unmute()?;
    writeln!(io::stderr())?;
    answer
}

/// Lets the terminal show what is typed again, if a question for a password is open.
pub fn unmute() -> io::Result<()> {
    Ok(MUTED.lock().take().map_or(Ok(()), |(terminal, usual)| tcsetattr(terminal, OptionalActions::Now, &usual))?)
}

/// Does what Ctrl-C does outside a question.
pub fn interrupt() {
    crate::interrupt::ask(crate::interrupt::Cause::CtrlC);
}

/// The terminal, even when standard input is a pipe; without a terminal, standard input.
fn input() -> io::Result<File> {
    File::open("/dev/tty").or_else(|_| standard_input())
}

fn standard_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

/// Reads byte by byte, to leave the next answer in the pipe.
fn read_line(input: &mut File, interrupt: Option<u8>) -> io::Result<String> {
    let mut line = Vec::new();
    let (mut byte, is_attended) = ([0], is_attended(input));
    loop {
        if !is_attended && poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&PATIENCE))? == 0 {
            let seconds = PATIENCE.tv_sec;
            return Err(io::Error::other(format!(
                "no answer came in {seconds} s; without a terminal, give it in a file"
            )));
        }
        match (input.read(&mut byte)?, byte) {
            (0, _) if line.is_empty() => return Err(io::Error::other("the input ended before the answer")),
            (0, _) | (_, [b'\n']) => break,
            (_, [key]) if Some(key) == interrupt => return Err(io::Error::other("interrupted")),
            (_, [key]) => line.push(key),
        }
    }
    line.pop_if(|last| *last == b'\r');
    String::from_utf8(line).map_err(io::Error::other)
}
