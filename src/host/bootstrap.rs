//! Turns a channel to a shell into one to the agent: gives the password, and uploads the agent if asked.

use std::time::Duration;

use quorate_agent::{PROGRAMS, Program, wire};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::channel::{Channel, Remarks};
use super::escalation::{self, Attempt};
use super::{Escalation, HostError, Method};

const SCRIPT: &str = include_str!("bootstrap.sh");
/// How long the last words on standard error may take to follow the end of standard output.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub struct Bootstrap<'a> {
    /// Sets our lines apart from banners and from what start-up files print.
    marker: String,
    escalation: Option<&'a Escalation>,
    on_terminal: bool,
    is_bare: bool,
}

/// What waits for requests at the other end.
pub enum Ready {
    Agent,
    Shell,
}

/// Whether the user wants no agent anywhere, not even in process.
pub fn is_shell_forced() -> bool {
    std::env::var_os("QUORATE_NO_AGENT").is_some_and(|value| !value.is_empty())
}

pub enum Setback {
    /// The channel closed before the agent was ready. Holds what was said on it.
    Closed(String),
    Failed(HostError),
}

impl<'a> Bootstrap<'a> {
    pub fn new(escalation: Option<&'a Escalation>) -> Self {
        let on_terminal = escalation.is_some_and(Escalation::needs_terminal);
        Self { marker: format!("quorate-{:016x}", rand::random::<u64>()), escalation, on_terminal, is_bare: false }
    }

    /// Stops at the account's shell, and starts no agent.
    pub fn bare(self) -> Self {
        Self { is_bare: true, ..self }
    }

    pub fn on_terminal(self) -> Self {
        Self { on_terminal: true, ..self }
    }

    /// What the channel must run. The script itself is no argument, so no login shell has to parse it.
    pub fn command(&self) -> Result<Vec<String>, HostError> {
        self.attempt().map_or_else(|| Ok(vec!["/bin/sh".into()]), |attempt| attempt.command())
    }

    fn attempt(&self) -> Option<Attempt<'_>> {
        Some(Attempt { escalation: self.escalation?, marker: &self.marker, on_terminal: self.on_terminal })
    }

    fn script(&self) -> String {
        if self.is_bare {
            return format!("cd -P . 2>/dev/null || cd || cd /; unset OLDPWD; echo {} agentless\n", self.marker);
        }
        let code = SCRIPT.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let choice = |agent: &Program| {
            format!("'{}') q_name={} q_size={} ;; ", platform(agent), file_name(agent), agent.bytes.len())
        };
        let choices: String = PROGRAMS.iter().filter(|_| !is_shell_forced()).map(choice).collect();
        let settings = format!("q_marker={}\nq_choose() {{ case $1 in {choices}*) return 1 ;; esac; }}", self.marker);
        code.fold(settings, |script, line| script + "\n" + line) + "\n"
    }

    /// Returns once the other side waits for requests. `patience` bounds each wait for the other side.
    pub async fn run(&self, channel: &mut Channel, patience: Duration) -> Result<Ready, Setback> {
        let unusable = |message: String| Err(Setback::Failed(HostError::Unusable(message)));
        let (out, errors, asker) = (Remarks::default(), Remarks::default(), self.escalation.map(|own| own.method));
        let mut dialogue = Dialogue { channel, out, errors, patience, asker };
        let mut password = self.escalation.and_then(|escalation| escalation.password.as_ref());
        if !self.attempt().is_some_and(|attempt| attempt.is_guarded()) {
            dialogue.send(self.script().as_bytes()).await;
        }
        loop {
            let Heard::Line(line) = dialogue.listen(&self.marker).await? else {
                match password.take() {
                    Some(password) => dialogue.send(format!("{}\n", password.expose()).as_bytes()).await,
                    None => return unusable(self.escalation.map(Escalation::password_error).unwrap_or_default()),
                }
                continue;
            };
            tracing::trace!(line, "the host answered");
            dialogue.asker = None;
            match line.split_once(' ').unwrap_or((&line, "")) {
                ("shell", _) => dialogue.send(format!("{}\n{}", self.marker, self.script()).as_bytes()).await,
                ("upload", name) => match PROGRAMS.iter().find(|agent| file_name(agent) == name) {
                    Some(agent) => dialogue.send(agent.bytes).await,
                    None => return unusable("the host asked for an agent that was not offered".into()),
                },
                ("ready", version) if version.parse() == Ok(wire::VERSION) => return Ok(Ready::Agent),
                ("ready", version) => {
                    let ours = wire::VERSION;
                    return unusable(format!(
                        "the embedded agent speaks protocol {version}, not {ours}; rebuild Quorate"
                    ));
                }
                ("agentless", "") => return Ok(Ready::Shell),
                (_, missing) => {
                    let platforms: Vec<String> = PROGRAMS.iter().map(platform).collect();
                    return unusable(format!(
                        "the agent, which is for {}, cannot run on this host, and a shell needs these to stand in \
                         for it: {missing}",
                        if platforms.is_empty() { "no system".into() } else { platforms.join(" and ") }
                    ));
                }
            }
        }
    }

    /// The error for a channel that closed although the connection held.
    pub fn explain(&self, said: &str) -> HostError {
        let said = if said.is_empty() { "the login ended without a word" } else { said };
        let refusal = self.escalation.and_then(|escalation| escalation.explain(said));
        HostError::Unusable(refusal.unwrap_or_else(|| format!("the agent did not start: {said}")))
    }
}

fn file_name(agent: &Program) -> String {
    format!("agent-{}", agent.sha256)
}

/// What `uname -sm` says where an embedded agent runs. A prebuilt one need not match the controller.
fn platform(agent: &Program) -> String {
    const ELF_MACHINE: std::ops::Range<usize> = 18..20;
    match agent.bytes.get(ELF_MACHINE) {
        Some([0x3e, 0]) => "Linux x86_64".into(),
        Some([0xb7, 0]) => "Linux aarch64".into(),
        _ => format!("Linux {}", rustix::system::uname().machine().to_string_lossy()),
    }
}

enum Heard {
    Prompt,
    /// What followed the marker.
    Line(String),
}

struct Dialogue<'a> {
    channel: &'a mut Channel,
    out: Remarks,
    errors: Remarks,
    patience: Duration,
    /// The program that may yet ask for a password.
    asker: Option<Method>,
}

impl Dialogue<'_> {
    async fn send(&mut self, bytes: &[u8]) {
        // If the other side has gone, listening finds that out, and with the reason.
        let _ = self.channel.input.write_all(bytes).await;
    }

    async fn listen(&mut self, marker: &str) -> Result<Heard, Setback> {
        match tokio::time::timeout(self.patience, self.hear(marker)).await {
            Ok(Some(heard)) => Ok(heard),
            Ok(None) => {
                let _ = tokio::time::timeout(LAST_WORDS, self.errors.read_from(&mut self.channel.errors)).await;
                Err(Setback::Closed(self.said(marker)))
            }
            Err(_) => {
                let message =
                    format!("the login did not finish in {} s. {}", self.patience.as_secs(), self.said(marker));
                Err(Setback::Failed(HostError::Unreachable(message.trim_end().into())))
            }
        }
    }

    async fn hear(&mut self, marker: &str) -> Option<Heard> {
        let (cue, start) = (escalation::cue(marker), format!("{marker} "));
        let (mut out, mut errors, mut errors_open) = ([0; 1024], [0; 1024], true);
        loop {
            if let Some(line) = self.out.take_between(&start, "\n") {
                return Some(Heard::Line(line));
            }
            if self.is_asked(&cue) {
                return Some(Heard::Prompt);
            }
            tokio::select! {
                count = self.channel.output.read(&mut out) => self.out.add(&out[..count.ok().filter(|count| *count > 0)?]),
                count = self.channel.errors.read(&mut errors), if errors_open => match count {
                    Ok(count @ 1..) => self.errors.add(&errors[..count]),
                    _ => errors_open = false,
                },
            }
        }
    }

    fn is_asked(&mut self, cue: &str) -> bool {
        match self.asker {
            None => false,
            Some(Method::Sudo) => self.errors.take_between(cue, "").is_some(),
            // BusyBox's `su` asks on standard output.
            Some(Method::Su | Method::Doas) => [&mut self.errors, &mut self.out]
                .into_iter()
                .any(|said| said.take_unfinished(cue, escalation::is_question)),
        }
    }

    fn said(&self, marker: &str) -> String {
        let said = format!("{}\n{}", self.out.last_lines(), self.errors.last_lines());
        said.replace(&escalation::cue(marker), "").trim().to_owned()
    }
}
