//! One long-lived `sh` that runs jobs side by side. Its end is in `jobs.sh`.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use quorate_agent::login::{HOME_FILES, SUDO_FILES, SYSTEM_FILES};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::job::{Fault, Job, Kind, Outcome, Report};
use crate::host::channel::Channel;
use crate::host::freshness::Era;
use crate::host::stream::{broken_connection, converse};

const LIBRARY: [&str; 2] = [include_str!("jobs.sh"), include_str!("primitives.sh")];
/// A job takes three processes or so, and one that runs a program a dozen.
const MAX_JOBS: usize = 64;
const LONGEST_LINE: u64 = 4096;
/// How long output is still collected after a program has ended, if something that it started keeps it open.
const LINGER: Duration = Duration::from_secs(1);

pub struct Session {
    commands: mpsc::UnboundedSender<Vec<u8>>,
    ledger: Arc<Mutex<Ledger>>,
    /// Ends each stream of a job, which proves that none of it was lost.
    seal: String,
    last_id: AtomicU64,
    places: Semaphore,
    pump: AbortHandle,
}

#[derive(Default)]
struct Ledger {
    listeners: HashMap<u64, mpsc::UnboundedSender<Vec<u8>>>,
    broken: Option<String>,
    /// The last checksum of the files that logins read. It is empty while they are as at the start.
    logins: Vec<u8>,
}

impl Ledger {
    fn break_off(&mut self, reason: String) {
        self.broken = Some(reason);
        self.listeners.clear();
    }
}

impl Session {
    pub fn new(channel: Channel) -> Self {
        let (commands, queue) = mpsc::unbounded_channel();
        let ledger = Arc::<Mutex<Ledger>>::default();
        let shared = ledger.clone();
        let pump = tokio::spawn(async move {
            let on_break = |reason: &str| shared.lock().broken = Some(reason.into());
            let reason = converse(channel, queue, |output| take_lines(output, &shared), on_break).await;
            shared.lock().break_off(reason);
        });
        let seal = format!("{:032x}", rand::random::<u128>());
        let (last_id, places) = (AtomicU64::default(), Semaphore::new(MAX_JOBS));
        let session = Self { commands, ledger, seal, last_id, places, pump: pump.abort_handle() };
        let code = LIBRARY.iter().flat_map(|part| part.lines()).map(str::trim).filter(|line| !line.starts_with('#'));
        let [system, home, sudo] = [SYSTEM_FILES, HOME_FILES, SUDO_FILES].map(|files| files.join(" "));
        let settings =
            format!("q_seal={} q_system_files='{system}' q_home_files='{home}' q_sudo_files='{sudo}'", session.seal);
        session.send(code.fold(settings, |script, line| script + "\n" + line));
        session
    }

    pub fn is_open(&self) -> bool {
        self.ledger.lock().broken.is_none()
    }

    /// The shell ends its jobs and exits when its input closes.
    pub fn close(&self) {
        self.ledger.lock().break_off("it was closed".into());
        self.pump.abort();
    }

    /// Gives the main shell a command that neither waits nor prints.
    pub fn send(&self, command: impl Into<Vec<u8>>) {
        // The braces keep the shell from running the half of a command that a broken connection leaves.
        let line = [b"{ ", command.into().as_slice(), b"\n}\n"].concat();
        // If the pump has stopped, the ledger tells everyone who waits.
        let _ = self.commands.send(line);
    }

    /// Dropping the future ends the job.
    pub async fn run(&self, job: Job<'_>) -> Result<Outcome, Fault> {
        let _place = self.places.acquire().await;
        let id = self.last_id.fetch_add(1, Ordering::Relaxed);
        let command = job.command(id)?;
        let (listener, mut lines) = mpsc::unbounded_channel();
        match &mut *self.ledger.lock() {
            Ledger { broken: Some(reason), .. } => return Err(Fault::Broken(broken_connection(reason))),
            Ledger { listeners, .. } => listeners.insert(id, listener),
        };
        let mut ticket = Ticket { session: self, id, has_ended: false };
        self.send(command);

        let (mut report, mut deadline) = (Report::default(), None);
        while !ticket.has_ended {
            let line = match deadline {
                Some(deadline) => timeout_at(deadline, lines.recv()).await,
                None => Ok(lines.recv().await),
            };
            let Ok(line) = line else {
                deadline = None;
                self.send(report.give_up_waiting());
                continue;
            };
            let broken = || Fault::Broken(broken_connection(self.ledger.lock().broken.as_deref().unwrap_or_default()));
            let line = line.ok_or_else(broken)?;
            let (what, detail) = first_word(&line);
            report.add(what, detail)?;
            match what {
                "started" => deadline = job.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
                "exit" | "killed" => deadline = (job.kind == Kind::Program).then(|| Instant::now() + LINGER),
                "logins" => Era::end_if(std::mem::replace(&mut self.ledger.lock().logins, detail.into()) != detail),
                "end" => ticket.has_ended = true,
                _ => {}
            }
        }
        if job.kind == Kind::Errand { report.finish_errand() } else { report.finish(self.seal.as_bytes()) }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}

struct Ticket<'a> {
    session: &'a Session,
    id: u64,
    has_ended: bool,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let Self { session, id, has_ended } = *self;
        session.ledger.lock().listeners.remove(&id);
        if !has_ended {
            session.send(format!("q_stop $q_job_{id}"));
        }
        // Listing the jobs makes the shell forget those that are done.
        session.send(format!("unset q_job_{id}; jobs >/dev/null"));
    }
}

fn first_word(line: &[u8]) -> (&str, &[u8]) {
    let mut parts = line.splitn(2, |byte| *byte == b' ');
    (parts.next().and_then(|word| str::from_utf8(word).ok()).unwrap_or_default(), parts.next().unwrap_or_default())
}

async fn take_lines(output: impl AsyncRead + Unpin, ledger: &Mutex<Ledger>) -> io::Result<()> {
    let (mut output, mut line) = (BufReader::with_capacity(1 << 15, output), Vec::new());
    loop {
        line.clear();
        if (&mut output).take(LONGEST_LINE).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let parsed = line.strip_suffix(b"\n").map(first_word);
        let parsed = parsed.and_then(|(id, rest)| Some((id.parse().ok()?, rest)));
        let (id, rest) = parsed.ok_or_else(|| io::Error::other("a line from the shell is malformed"))?;
        if let Some(listener) = ledger.lock().listeners.get(&id) {
            let _ = listener.send(rest.to_owned());
        }
    }
}
