//! One fork of the helper, and the lines of JSON that it speaks.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};

use super::Error;
use super::server::Server;
use super::wire::Wire;
use crate::source::Source;
use crate::value::{bytes_from_text, text_from_bytes};

/// How long a worker that hangs gets to write where it is.
const LAST_WORDS: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// A worker's first, with its process id.
    Hello(i32),
    Ask(String, Wire),
    Done(Wire),
    Failed(Error),
    /// Needs no answer.
    Warning(String),
    /// A vault's plaintext. Needs no answer.
    Decrypted(String),
}

impl From<Result<Wire, Error>> for Message {
    fn from(outcome: Result<Wire, Error>) -> Self {
        outcome.map_or_else(Self::Failed, Self::Done)
    }
}

pub enum Turn {
    Asks(String, Wire),
    Ends(Result<Wire, Error>),
}

pub struct Worker {
    stream: Mutex<BufReader<UnixStream>>,
    /// Also that of its process group.
    id: Pid,
    /// Where Python writes its stack when it gets a fatal signal.
    trace: PathBuf,
    patience: Option<Duration>,
}

impl Worker {
    pub fn fork(server: &Server, patience: Option<Duration>) -> io::Result<Self> {
        let mut stream = BufReader::new(UnixStream::connect(server.folder.join("socket"))?);
        stream.get_ref().set_read_timeout(patience)?;
        let id = match receive(&mut stream)? {
            Message::Hello(id) => Pid::from_raw(id),
            _ => None,
        };
        let id = id.ok_or(io::ErrorKind::InvalidData)?;
        let trace = server.folder.join(format!("trace-{}", id.as_raw_nonzero()));
        Ok(Self { stream: Mutex::new(stream), id, trace, patience })
    }

    /// After an error the worker is of no more use.
    pub fn exchange(&self, message: &Message) -> Result<Turn, Error> {
        let mut stream = self.stream.lock();
        let line = bytes_from_text(&(serde_json::to_string(message)? + "\n"));
        let turn = stream.get_mut().write_all(&line).and_then(|()| {
            loop {
                match receive(&mut stream)? {
                    Message::Warning(warning) => crate::warn_user!("{warning}"),
                    Message::Decrypted(plaintext) => conceal(plaintext),
                    Message::Ask(question, arguments) => return Ok(Turn::Asks(question, arguments)),
                    Message::Done(value) => return Ok(Turn::Ends(Ok(value))),
                    Message::Failed(error) => return Ok(Turn::Ends(Err(error))),
                    Message::Hello(_) => return Err(io::ErrorKind::InvalidData.into()),
                }
            }
        });
        turn.map_err(|error| self.explain(&error, &mut stream))
    }

    fn explain(&self, error: &io::Error, stream: &mut BufReader<UnixStream>) -> Error {
        let message = match (error.kind(), self.patience) {
            (io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut, Some(patience)) => {
                let _ = kill_process(self.id, Signal::USR1);
                let _ = stream.get_ref().set_read_timeout(Some(LAST_WORDS));
                let _ = stream.skip_until(0);
                let seconds = patience.as_secs();
                format!("Python gave no answer for {seconds} s; 'plugin_timeout' under [quorate] sets this limit")
            }
            (io::ErrorKind::InvalidData, _) => format!("Python's answer cannot be read: {error}"),
            _ => "Python ended without an answer".to_owned(),
        };
        let traceback = fs_err::read_to_string(&self.trace).ok().filter(|trace| !trace.is_empty());
        Error { message, traceback, undefined: false }
    }

    /// With the programs that it has started.
    pub fn kill(&self) {
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

/// The plugin may use it as text or load it as YAML, whose values the parser conceals.
fn conceal(plaintext: String) {
    crate::secrets::conceal(&plaintext);
    let _ = crate::yaml::parse(&Arc::new(Source { path: "<vault>".into(), text: plaintext, secret: true }));
}

fn receive(stream: &mut BufReader<UnixStream>) -> io::Result<Message> {
    let mut line = Vec::new();
    stream.read_until(b'\n', &mut line)?;
    Ok(serde_json::from_str(&text_from_bytes(&line))?)
}
