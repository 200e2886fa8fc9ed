//! The warm interpreters on hosts. Each has a channel of its own, so it does not matter what carries the primitives.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use parking_lot::Mutex;
use quorate_agent::login;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{OnceCell, mpsc, oneshot};
use tokio::task::AbortHandle;

use super::bundle::Bundle;
use crate::host::{HostError, Output, Pool, Session, SessionMark, SideChannel, Target, broken_connection, converse};
use crate::modules::Failure;

pub const RUNNER: &str = include_str!("runner.py");
/// The current folder leaves `sys.path` before anything is imported from it.
const FORGET_FOLDER: &str = "import sys; sys.path[:] = [p for p in sys.path if p]";

/// For each account. A loop may give each item another `environment`.
const MOST_KEPT: usize = 4;
const LONGEST_ANSWER: u64 = 256 << 20;

/// How an interpreter is started. Python reads much of its environment only then.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    pub command: Vec<String>,
    pub environment: Arc<[(String, String)]>,
}

type Slot = Arc<OnceCell<Result<Interpreter, Failure>>>;

#[derive(Default)]
pub struct Interpreters {
    running: Mutex<HashMap<Target, IndexMap<Launch, Slot>>>,
    discovered: Mutex<HashMap<Target, String>>,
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

#[derive(Clone, Deserialize)]
#[serde(tag = "answer", rename_all = "snake_case")]
enum Answer {
    Ready,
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
    pub fn whole(bundle: &'a Bundle, arguments: &'a str) -> Self {
        let Bundle { checksum, module, profile, archive } = bundle;
        Self { checksum, module, profile, arguments, archive: Some(archive) }
    }
}

impl Interpreters {
    pub async fn run(
        &self,
        pool: &Pool,
        target: &Target,
        launch: &Launch,
        bundle: &Bundle,
        arguments: &str,
    ) -> Result<Output, Failure> {
        let mut job = Job { archive: None, ..Job::whole(bundle, arguments) };
        loop {
            let session = pool.session(target).await?;
            let slot = self.slot(target, &session, launch);
            let started = slot.get_or_init(|| Interpreter::start(&session, launch)).await;
            let interpreter = started.as_ref().map_err(Clone::clone)?;
            match interpreter.ask(&job).await? {
                Answer::Ran { status, stdout, stderr, changed_logins } => {
                    session.note_changed_logins(changed_logins);
                    let decode = |text| BASE64_STANDARD.decode(text).map_err(io::Error::other);
                    return Ok(Output { status, stdout: decode(stdout)?, stderr: decode(stderr)?, timed_out: false });
                }
                Answer::Lacking if job.archive.is_none() => job = Job::whole(bundle, arguments),
                Answer::Stale => interpreter.ledger.lock().is_stale = true,
                Answer::Refused { reason } => return Err(Failure::new(format!("cannot run the module: {reason}"))),
                _ => return Err(Failure::new("Python on the host gave the wrong kind of answer")),
            }
        }
    }

    pub fn discovered(&self, target: &Target) -> Option<String> {
        self.discovered.lock().get(target).cloned()
    }

    pub fn remember(&self, target: &Target, python: &str) {
        self.discovered.lock().insert(target.clone(), python.to_owned());
    }

    fn slot(&self, target: &Target, session: &Session, launch: &Launch) -> Slot {
        let mut all = self.running.lock();
        let kept = all.entry(target.clone()).or_default();
        let is_usable =
            |slot: &Slot| slot.get().is_none_or(|started| started.as_ref().is_ok_and(|own| own.serves(session)));
        let slot = kept.shift_remove(launch).filter(is_usable).unwrap_or_default();
        kept.insert(launch.clone(), slot.clone());
        if kept.len() > MOST_KEPT {
            kept.shift_remove_index(0);
        }
        slot
    }
}

/// It ends, with all that it runs, when this is dropped.
struct Interpreter {
    lines: mpsc::UnboundedSender<Vec<u8>>,
    ledger: Arc<Mutex<Ledger>>,
    pump: AbortHandle,
    login: SessionMark,
}

#[derive(Default)]
struct Ledger {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
    status: Option<i32>,
    ending: Option<Failure>,
    is_stale: bool,
}

impl Interpreter {
    async fn start(session: &Session, launch: &Launch) -> Result<Self, Failure> {
        let (script, channel) = (launch.script()?, session.side_channel().await?);
        let (lines, queue) = mpsc::unbounded_channel();
        let ledger = Arc::<Mutex<Ledger>>::default();
        let (answer, answered) = oneshot::channel();
        ledger.lock().waiting.insert(0, answer);
        let pump = tokio::spawn(pump(channel, queue, ledger.clone(), launch.command.join(" "))).abort_handle();
        let interpreter = Self { lines, ledger, pump, login: session.mark() };
        interpreter.send(script.into_bytes());
        // Until then, the shell might read what is meant for Python.
        interpreter.wait(answered).await?;
        Ok(interpreter)
    }

    fn serves(&self, session: &Session) -> bool {
        let ledger = self.ledger.lock();
        !ledger.is_stale && ledger.ending.is_none() && session.is(&self.login)
    }

    async fn ask(&self, job: &Job<'_>) -> Result<Answer, Failure> {
        let (answer, answered) = oneshot::channel();
        let ticket = {
            let mut ledger = self.ledger.lock();
            ledger.ending.clone().map_or(Ok(()), Err)?;
            ledger.last_id += 1;
            let id = ledger.last_id;
            ledger.waiting.insert(id, answer);
            Ticket { interpreter: self, id }
        };
        self.send(serde_json::to_vec(&Numbered { id: ticket.id, job })?);
        self.wait(answered).await
    }

    fn send(&self, mut line: Vec<u8>) {
        line.push(b'\n');
        // If the pump has stopped, the ledger tells everyone who waits.
        let _ = self.lines.send(line);
    }

    async fn wait(&self, answered: oneshot::Receiver<Answer>) -> Result<Answer, Failure> {
        answered.await.map_err(|error| self.ledger.lock().ending.clone().unwrap_or(Failure::new(error.to_string())))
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
        if self.interpreter.ledger.lock().waiting.remove(&self.id).is_some() {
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
        let at_home = login::HOME_FILES.iter().map(|name| format!("~/{name}"));
        let elsewhere = [login::SYSTEM_FILES, login::SUDO_FILES, &["/etc/passwd", "/etc/group"]].concat();
        let login_files: Vec<String> = at_home.chain(elsewhere.into_iter().map(String::from)).collect();
        variables += &format!("QUORATE_LOGIN_FILES='{}' ", login_files.join(":"));
        let start = format!("{FORGET_FOLDER}; import os; exec(os.environ.pop('QUORATE_RUNNER'))");
        let words = self.command.iter().map(String::as_str).chain(["-c", &start]);
        let (runner, command) = (quote(RUNNER)?, words.map(quote).collect::<Result<Vec<_>, _>>()?.join(" "));
        let last_word = r#"printf '\n{"id": 0, "answer": "ended", "status": %d}\n' $?"#;
        Ok(format!("{{ {variables}QUORATE_RUNNER={runner} {command}; {last_word}; exit; }}"))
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
        Some(127) if ledger.waiting.contains_key(&0) => super::interpreter::not_found(&python, &said),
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
        if let Answer::Ended { status } = answer {
            ledger.status = Some(status);
            return Ok(());
        }
        if let Some(waiter) = ledger.waiting.remove(&id) {
            let _ = waiter.send(answer);
        }
    }
}
