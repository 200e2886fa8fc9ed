//! The three streams of a program that runs on some machine.

use std::io;
use std::process::Stdio;

use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::process::{Child, Command};

pub struct Channel {
    pub input: Box<dyn AsyncWrite + Send + Unpin>,
    pub output: Box<dyn AsyncRead + Send + Unpin>,
    pub errors: Box<dyn AsyncRead + Send + Unpin>,
    /// Whatever must live as long as the streams do.
    pub anchor: Box<dyn Send>,
}

impl Channel {
    pub fn new(
        input: Option<impl AsyncWrite + Send + Unpin + 'static>,
        output: Option<impl AsyncRead + Send + Unpin + 'static>,
        errors: Option<impl AsyncRead + Send + Unpin + 'static>,
    ) -> io::Result<Self> {
        let (Some(input), Some(output), Some(errors)) = (input, output, errors) else {
            return Err(io::Error::other("a stream of the program is not a pipe"));
        };
        Ok(Self { input: Box::new(input), output: Box::new(output), errors: Box::new(errors), anchor: Box::new(()) })
    }

    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
                match Errno::from_io_error(&error) {
                    Some(Errno::MFILE) => {
                        io::Error::other(format!("{error}; raise `ulimit -n` to eight for each host"))
                    }
                    _ => error,
                }
            })?;
        let channel = Self::new(child.stdin.take(), child.stdout.take(), child.stderr.take())?;
        Ok((child, channel))
    }
}

/// The end of what a program has said outside the protocol, kept to explain a failure.
#[derive(Default)]
pub struct Remarks(String);

impl Remarks {
    const KEPT_BYTES: usize = 8192;
    const SHOWN_LINES: usize = 6;

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.push_str(&String::from_utf8_lossy(bytes));
        let excess = self.0.len().saturating_sub(Self::KEPT_BYTES);
        self.0.drain(..self.0.ceil_char_boundary(excess));
    }

    /// Reads to the end. If it is cancelled, what came before is kept.
    pub async fn read_from(&mut self, stream: &mut (impl AsyncRead + Unpin)) {
        let mut buffer = [0; 1024];
        while let Ok(count @ 1..) = stream.read(&mut buffer).await {
            self.add(&buffer[..count]);
        }
    }

    /// The text between `start` and the next `end`. Everything up to there is forgotten.
    pub fn take_between(&mut self, start: &str, end: &str) -> Option<String> {
        let (inner, rest) = self.0.split_once(start)?.1.split_once(end)?;
        let inner = inner.to_owned();
        self.0 = rest.to_owned();
        Some(inner)
    }

    /// Whether the unfinished line after `cue` is one that `wanted` accepts. If so, it is forgotten.
    pub fn take_unfinished(&mut self, cue: &str, wanted: fn(&str) -> bool) -> bool {
        let line = self.0.split_once(cue).and_then(|(_, rest)| rest.rsplit_once('\n'));
        let length = line.map(|(_, line)| line).filter(|line| wanted(line)).map(str::len);
        length.inspect(|length| self.0.truncate(self.0.len() - length)).is_some()
    }

    /// A banner comes first and the reason last.
    pub fn last_lines(&self) -> String {
        let lines: Vec<&str> = self.0.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(Self::SHOWN_LINES)..].join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_a_marker_that_arrives_in_pieces_after_endless_noise() {
        let mut remarks = Remarks::default();
        (0..10_000).for_each(|_| remarks.add("bänner".as_bytes()));
        remarks.add(b"mar");
        remarks.add(b"ker rea");
        assert_eq!(remarks.take_between("marker ", "\n"), None);
        assert!(remarks.0.len() <= Remarks::KEPT_BYTES);
        remarks.add(b"dy 1\nlater");
        assert_eq!(remarks.take_between("marker ", "\n").as_deref(), Some("ready 1"));
        assert_eq!(remarks.last_lines(), "later");
    }
}
