//! The conversation with one `runner.py`. It has a channel of its own, so it does not matter what carries the
//! primitives.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use quorate_agent::login;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio::task::AbortHandle;

use super::bundle::Bundle;
use crate::host::{HostError, Session, SessionMark, SideChannel, broken_connection, converse};
use crate::modules::Failure;

pub const RUNNER: &str = include_str!("runner.py");
/// Takes the runner from its input. The current folder leaves `sys.path` before anything is imported from it.
const START: &str = r#"import sys
sys.path[:] = filter(None, sys.path)
if sys.version_info < (3, 8): sys.exit("modules need Python 3.8 or later, and this is " + sys.version)
import json
print('\n{"id": 0, "answer": "ready"}'); sys.stdout.flush()
quorate = json.loads(sys.stdin.readline())
exec(compile(quorate.pop("runner"), "<quorate>", "exec"))"#;

const LONGEST_ANSWER: u64 = 256 << 20;

/// How an interpreter is started. Python reads much of its environment only then.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    pub command: Vec<String>,
    pub environment: Arc<[(String, String)]>,
}

#[derive(Serialize)]
pub struct Job<'a> {
    checksum: &'a str,
    module: &'a str,
    profile: &'a str,
    arguments: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    archive: Option<&'a str>,
}

#[derive(Serialize)]
struct Numbered<'a> {
    id: u64,
    #[serde(flatten)]
    job: &'a Job<'a>,
}

#[derive(Deserialize)]
struct Line {
    id: u64,
    #[serde(flatten)]
    answer: Answer,
}

#[derive(Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
pub enum Answer {
    Ready,
    /// Comes before anything of the module runs.
    Begun,
    Ran {
        status: i32,
        stdout: String,
        stderr: String,
        changed_logins: bool,
    },
    /// The bundle is not in the host's cache.
    Lacking,
    /// Something was installed since the interpreter started.
    Stale,
    Refused {
        reason: String,
    },
    /// From the shell around the interpreter.
    Ended {
        status: i32,
    },
}

impl<'a> Job<'a> {
    /// For a host that has the bundle already.
    pub fn light(bundle: &'a Bundle, arguments: &'a str) -> Self {
        Self { archive: None, ..Self::whole(bundle, arguments) }
    }

    pub fn whole(bundle: &'a Bundle, arguments: &'a str) -> Self {
        let Bundle { checksum, module, profile, archive } = bundle;
        Self { checksum, module, profile, arguments, archive: Some(archive) }
    }
}

/// It ends, with all that it runs, when this is dropped.
pub struct Interpreter {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    ledger: Arc<Mutex<Ledger>>,
    pump: AbortHandle,
    login: SessionMark,
    last_id: AtomicU64,
}

#[derive(Default)]
struct Ledger {
    /// The greatest number of a job that has begun.
    last_begun: u64,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
    status: Option<i32>,
    ending: Option<Failure>,
    is_stale: bool,
}

impl Ledger {
    /// A task may well kill every Python, and the next must not fail for it. One that never ran a job would die again.
    fn died_idle_before(&self, id: u64) -> bool {
        self.status.is_some() && (1..id).contains(&self.last_begun)
    }
}

impl Interpreter {
    pub async fn start(session: &Session, launch: &Launch) -> Result<Self, Failure> {
        let (script, channel) = (launch.script()?, session.side_channel().await?);
        let (lines, queue) = mpsc::unbounded_channel();
        let ledger = Arc::<Mutex<Ledger>>::default();
        let pump = tokio::spawn(pump(channel, queue, ledger.clone(), launch.command.join(" "))).abort_handle();
        let interpreter = Self { lines, ledger, pump, login: session.mark(), last_id: AtomicU64::new(0) };
        let at_home = login::HOME_FILES.iter().map(|name| format!("~/{name}"));
        let elsewhere = [login::SYSTEM_FILES, login::SUDO_FILES, &["/etc/passwd", "/etc/group"]].concat();
        let login_files: Vec<String> = at_home.chain(elsewhere.into_iter().map(String::from)).collect();
        // Each is answered before more is sent, since its reader may read ahead.
        for line in [script, json!({ "runner": RUNNER, "login_files": login_files }).to_string()] {
            interpreter.exchange(0, line.into_bytes()).await?;
        }
        Ok(interpreter)
    }

    pub fn retire(&self) {
        self.ledger.lock().is_stale = true;
    }

    pub fn serves(&self, session: &Session) -> bool {
        let ledger = self.ledger.lock();
        !ledger.is_stale && ledger.ending.is_none() && session.is(&self.login)
    }

    pub async fn ask(&self, job: &Job<'_>) -> Result<Answer, Failure> {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        match self.exchange(id, serde_json::to_vec(&Numbered { id, job })?).await {
            Err(_) if self.ledger.lock().died_idle_before(id) => Ok(Answer::Stale),
            answer => answer,
        }
    }

    async fn exchange(&self, id: u64, line: Vec<u8>) -> Result<Answer, Failure> {
        let (answer, answered) = oneshot::channel();
        {
            let mut ledger = self.ledger.lock();
            ledger.ending.clone().map_or(Ok(()), Err)?;
            ledger.waiting.insert(id, answer);
        }
        let _ticket = Ticket { interpreter: self, id };
        self.send(line);
        answered.await.map_err(|error| self.ledger.lock().ending.clone().unwrap_or(Failure::new(error.to_string())))
    }

    fn send(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        // If the pump has stopped, the ledger tells everyone who waits.
        let _ = self.lines.send(line);
    }
}

impl Drop for Interpreter {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

/// Kills its job if it is dropped before the answer.
struct Ticket<'a> {
    interpreter: &'a Interpreter,
    id: u64,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if self.interpreter.ledger.lock().waiting.remove(&self.id).is_some() && self.id > 0 {
            self.interpreter.send(format!(r#"{{"id": {}, "cancel": true}}"#, self.id).into_bytes());
        }
    }
}

impl Launch {
    /// One command, which the shell reads whole. The environment is in no argument list. The shell's last word
    /// tells an interpreter that died from a connection that broke.
    fn script(&self) -> Result<String, Failure> {
        let quote = |text: &str| {
            shlex::try_quote(text)
                .map(String::from)
                .map_err(|error| Failure::invalid(format!("'environment': {error}")))
        };
        let mut variables = String::new();
        for (name, value) in self.environment.iter() {
            if !crate::host::is_identifier(name) {
                return Err(Failure::invalid(format!("'environment' cannot pass on a variable named '{name}'")));
            }
            variables += &format!("{name}={} ", quote(value)?);
        }
        let words = self.command.iter().map(String::as_str).chain(["-c", START]);
        let command = words.map(quote).collect::<Result<Vec<_>, _>>()?.join(" ");
        let last_word = r#"printf '\n{"id": 0, "answer": "ended", "status": %d}\n' $?"#;
        Ok(format!("{{ {variables}{command}; {last_word}; exit; }}"))
    }
}

async fn pump(side: SideChannel, queue: mpsc::UnboundedReceiver<Vec<u8>>, ledger: Arc<Mutex<Ledger>>, python: String) {
    let SideChannel { channel, closed } = side;
    let on_break = |_: &str| ledger.lock().is_stale = true;
    let said = tokio::select! {
        said = converse(channel, queue, |output| take_answers(output, &ledger), on_break) => said,
        _ = closed => "it was closed".to_owned(),
    };
    let mut ledger = ledger.lock();
    ledger.ending = Some(match ledger.status {
        Some(127) if ledger.last_begun == 0 => super::interpreter::not_found(&python, &said),
        Some(status) => Failure::new(format!("{python} on the host ended with status {status}: {said}"))
            .with("module_stdout", "")
            .with("module_stderr", said)
            .with("rc", status),
        None => HostError::into(broken_connection(&said)),
    });
    ledger.waiting.clear();
}

async fn take_answers(output: impl AsyncRead + Unpin, ledger: &Mutex<Ledger>) -> io::Result<()> {
    let mut output = BufReader::new(output);
    loop {
        let mut line = Vec::new();
        (&mut output).take(LONGEST_ANSWER).read_until(b'\n', &mut line).await?;
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        // A wrapper around Python may print lines of its own.
        let Ok(Line { id, answer }) = serde_json::from_slice(&line) else { continue };
        let mut ledger = ledger.lock();
        match answer {
            Answer::Ended { status } => {
                ledger.status = Some(status);
                return Ok(());
            }
            Answer::Begun => ledger.last_begun = ledger.last_begun.max(id),
            answer => drop(ledger.waiting.remove(&id).map(|waiter| waiter.send(answer))),
        }
    }
}
