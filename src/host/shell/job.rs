//! A call of a function in `primitives.sh`, and what comes of it.

use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use quorate_agent::wire::MAX_PAYLOAD;
use rustix::io::Errno;

use crate::host::{HostError, Output, Refusal, RefusalKind};

/// How the C libraries and the shells word the errors that callers tell apart.
const REASONS: &[(&str, Errno)] = &[
    ("no such file or directory", Errno::NOENT),
    ("no such file", Errno::NOENT),
    ("directory nonexistent", Errno::NOENT),
    ("nonexistent directory", Errno::NOENT),
    ("not a directory", Errno::NOTDIR),
    ("is a directory", Errno::ISDIR),
    ("permission denied", Errno::ACCESS),
    ("operation not permitted", Errno::PERM),
    ("file exists", Errno::EXIST),
    ("read-only file system", Errno::ROFS),
    ("no space left on device", Errno::NOSPC),
    ("too many levels of symbolic links", Errno::LOOP),
    ("connection refused", Errno::CONNREFUSED),
];

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Kind {
    /// It answers in records of text, or not at all, which is by far the cheapest.
    #[default]
    Errand,
    /// It prints any bytes on two streams.
    Tool,
    /// As a tool, but it reads the input itself and may leave a daemon.
    Program,
}

#[derive(Default)]
pub struct Job<'a> {
    pub kind: Kind,
    words: Vec<OsString>,
    input: &'a [u8],
    may_change_logins: bool,
    pub timeout: Option<Duration>,
}

impl<'a> Job<'a> {
    /// Unless it is an errand, it has the account's own locale.
    pub fn new(kind: Kind, function: &str) -> Self {
        Self { kind, ..Self::default() }.word(function)
    }

    pub fn errand(function: &str) -> Self {
        Self::new(Kind::Errand, function)
    }

    pub fn tool(function: &str) -> Self {
        Self::new(Kind::Tool, "q_tool").word(function)
    }

    pub fn word(self, word: impl AsRef<OsStr>) -> Self {
        self.words([word])
    }

    pub fn words(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.words.extend(words.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    pub fn flag(self, is_set: bool) -> Self {
        self.word(if is_set { "yes" } else { "" })
    }

    pub fn given(self, input: &'a [u8]) -> Self {
        Self { input, ..self }
    }

    /// Afterwards the shell looks at the files that logins read.
    pub fn writing(self) -> Self {
        Self { may_change_logins: true, ..self }
    }

    pub fn command(&self, id: u64) -> Result<Vec<u8>, Fault> {
        let mut command = format!("{{ q_id={id}; q_data() {{ {}; }}; q_body() {{", printer(self.input)).into_bytes();
        for word in &self.words {
            command.push(b' ');
            command.extend(quote(word)?);
        }
        let runner = match self.kind {
            Kind::Errand => "q_errand",
            Kind::Tool => "q_job q_encode",
            Kind::Program if self.input.is_empty() => "q_job q_relay",
            Kind::Program => "q_data | q_job q_relay",
        };
        let may_write = if self.may_change_logins { "yes" } else { "" };
        command.extend(format!("; }}; {runner} {may_write}; }} </dev/null 2>/dev/null & q_job_{id}=$!").bytes());
        Ok(command)
    }
}

/// `printf` is built in, so the input is on no command line, and unlike a here-document it needs no file.
fn printer(input: &[u8]) -> String {
    // Every shell reads these alike, in every locale.
    let is_plain = |text: &&str| text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n'));
    match str::from_utf8(input).ok().filter(is_plain) {
        Some(text) => format!("printf %s '{}'", text.replace('\'', r"'\''")),
        None => format!("printf %s '{}' | base64 -d", BASE64_STANDARD.encode(input)),
    }
}

/// What an errand has said.
pub fn records(answer: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    answer.strip_suffix(&[0]).into_iter().flat_map(|all| all.split(|byte| *byte == 0))
}

pub fn quote(word: &OsStr) -> Result<Vec<u8>, Fault> {
    shlex::bytes::try_quote(word.as_bytes()).map(Into::into).map_err(|_| Fault::said("it holds a NUL byte"))
}

pub enum Fault {
    Broken(HostError),
    Failed(io::Error),
}

impl Fault {
    pub fn said(reason: impl Into<String>) -> Self {
        Self::Failed(io::Error::other(reason.into()))
    }

    pub fn garbled() -> Self {
        Self::said("the host's tools gave an answer that Quorate cannot read")
    }

    fn lost() -> Self {
        Self::said("the host's shell lost part of the answer")
    }

    /// From the last line of a job that failed.
    pub fn of(output: &Output) -> Self {
        let said = output.stderr_text();
        let Some(line) = said.lines().last() else { return Self::said(format!("exit code {}", output.status)) };
        let reason = line.rsplit(": ").next().unwrap_or(line);
        let known = REASONS.iter().find(|(words, _)| reason.eq_ignore_ascii_case(words));
        known.map_or_else(|| Self::said(line), |(_, errno)| Self::Failed((*errno).into()))
    }

    fn kind(&self) -> RefusalKind {
        let Self::Failed(error) = self else { return RefusalKind::Other };
        match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => RefusalKind::NotFound,
            _ if Errno::from_io_error(error) == Some(Errno::LOOP) => RefusalKind::NotFound,
            io::ErrorKind::PermissionDenied => RefusalKind::PermissionDenied,
            _ => RefusalKind::Other,
        }
    }

    pub fn is_absence(&self) -> bool {
        self.kind() == RefusalKind::NotFound
    }

    /// Worded as the agent words it.
    pub fn doing(self, verb: &str, object: impl Display) -> HostError {
        let kind = self.kind();
        match self {
            Self::Broken(error) => error,
            Self::Failed(error) => {
                HostError::Refused(Refusal { kind, message: format!("cannot {verb} {object}: {error}") })
            }
        }
    }
}

pub struct Outcome {
    pub output: Output,
    /// Whether the job got as far as its program.
    pub has_started: bool,
}

/// What a job has reported so far.
#[derive(Default)]
pub struct Report {
    streams: [Vec<u8>; 2],
    program: Option<u32>,
    relays: Vec<u32>,
    status: Option<i32>,
    timed_out: bool,
}

impl Report {
    pub fn add(&mut self, what: &str, detail: &[u8]) -> Result<(), Fault> {
        let number =
            || str::from_utf8(detail).ok().and_then(|text| text.parse::<u32>().ok()).ok_or_else(Fault::garbled);
        match what {
            "out" | "err" => {
                let stream = &mut self.streams[usize::from(what == "err")];
                BASE64_STANDARD.decode_vec(detail, stream).map_err(|_| Fault::garbled())?;
            }
            "record" => self.streams[0].extend(detail.iter().chain(&[0])),
            "lost" => return Err(Fault::lost()),
            "started" => self.program = Some(number()?),
            "relay" => self.relays.push(number()?),
            "killed" if number()? > 128 => self.status = Some(-i32::from(number()? as u8 & 0x7f)),
            "end" if detail.is_empty() => {}
            "exit" | "killed" | "end" => self.status = Some(i32::from(number()? as u8)),
            _ => {}
        }
        if self.streams.iter().any(|stream| stream.len() > MAX_PAYLOAD) {
            return Err(Fault::said(format!("more than the limit of {} MiB", MAX_PAYLOAD >> 20)));
        }
        Ok(())
    }

    /// The command that kills a program that is out of time, or else the relays that its daemon keeps open.
    pub fn give_up_waiting(&mut self) -> String {
        self.timed_out |= self.status.is_none();
        match (self.status, self.program) {
            (None, Some(program)) => format!("kill -9 {program} -{program} 2>/dev/null"),
            _ => format!("q_cut_relays {}&", self.relays.iter().map(|relay| format!("{relay} ")).collect::<String>()),
        }
    }

    pub fn finish_errand(self) -> Result<Outcome, Fault> {
        let (status, [stdout, _]) = (self.status.ok_or_else(Fault::lost)?, self.streams);
        let reason = records(&stdout).next_back().filter(|_| status != 0).unwrap_or_default().to_vec();
        Ok(Outcome { output: Output { status, stdout, stderr: reason, timed_out: false }, has_started: false })
    }

    pub fn finish(self, seal: &[u8]) -> Result<Outcome, Fault> {
        let unseal = |mut stream: Vec<u8>| {
            let start = stream.windows(seal.len()).rposition(|window| window == seal)?;
            stream.drain(start..start + seal.len());
            Some(stream)
        };
        let (Some(status), [Some(stdout), Some(stderr)]) = (self.status, self.streams.map(unseal)) else {
            return Err(Fault::lost());
        };
        let output = Output { status, stdout, stderr, timed_out: self.timed_out };
        Ok(Outcome { output, has_started: self.program.is_some() })
    }
}
