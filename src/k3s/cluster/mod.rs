//! Questions and acts that go beyond the host of a task.

mod api;
mod drain;
mod guard;
mod lock;
mod membership;
mod mounts;
mod roster;
mod uninstall;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use api::Api;
pub use drain::Occasion;
use futures_util::{StreamExt, stream};
pub use roster::Roster;

use super::decide::Bystander;
use super::node::{Installation, Record};
use super::role::Role;
use super::survey::Found;
use super::wanted::Variables;
use crate::expect_reply;
use crate::host::{Output, Process, Write};
use crate::modules::system::program::Program;
use crate::modules::{Call, Failure, Type};

pub const POLL: Duration = Duration::from_millis(500);
pub const AT_ONCE: usize = 32;
/// A frozen machine must not hold up a verdict on the others.
const OTHER_HOST_PATIENCE: Duration = Duration::from_secs(60);
/// Reads all of its input first, so that no command in it can take the rest for its own.
const RUN_STDIN: &str = r#"script=$(cat) && eval "unset script; $script""#;

/// The inventory's nodes, those outside `--limit` too.
pub struct Cluster<'a> {
    pub call: &'a Call<'a>,
    pub servers: Vec<Arc<str>>,
    pub agents: Vec<Arc<str>>,
    pub timeout: Duration,
}

impl<'a> Cluster<'a> {
    pub fn of(call: &'a Call<'a>) -> Result<Self, Failure> {
        let variables = Variables(call.templar());
        Self::of_groups(call, &variables.text("server_group")?, &variables.text("agent_group")?)
    }

    pub fn of_groups(call: &'a Call<'a>, servers: &str, agents: &str) -> Result<Self, Failure> {
        let variables = Variables(call.templar());
        Ok(Self {
            call,
            servers: variables.group(servers),
            agents: variables.group(agents),
            timeout: variables.timeout()?,
        })
    }

    /// Asks some of the nodes what they are, servers first.
    pub async fn census(&self, is_asked: impl Fn(&str) -> bool) -> Vec<Bystander> {
        let mut questions = Vec::new();
        for (role, hosts) in [(Role::Server, &self.servers), (Role::Agent, &self.agents)] {
            for host in hosts.iter().filter(|host| is_asked(host)) {
                questions.push(async move {
                    let found = ask(self.call, host, |node| async move {
                        Found::of(&node, Record::read(&node.host).await?.as_ref(), &node.flags).await
                    });
                    Bystander { found: found.await.map_err(|failure| failure.message), host: host.to_string(), role }
                });
            }
        }
        stream::iter(questions).buffered(AT_ONCE).collect().await
    }

    /// The hosts that `--limit` lets this run change.
    pub fn hosts_of_the_run(&self) -> Result<Vec<String>, Failure> {
        Variables(self.call.templar()).texts("ansible_play_hosts_all")
    }

    /// Lets the user stop an act that cannot be undone.
    pub async fn confirm(&self, act: &str) -> Result<(), Failure> {
        let call = self.call;
        let is_confirmed =
            Variables(call.templar()).optional("k3s_confirm", Type::Bool)?.is_some_and(|it| it.is_truthy());
        if call.check_mode() || is_confirmed {
            call.announce(&format!("this {} {act}", if call.check_mode() { "would" } else { "will" }));
            return Ok(());
        }
        let reason = match call.ask(&format!("This will {act}.\nType yes to go on: "), true).await {
            Some(answer) if answer.trim().eq_ignore_ascii_case("yes") => return Ok(()),
            Some(_) => "the answer was not yes".to_owned(),
            None => format!("this would {act}. There is no terminal to ask on, so add -e k3s_confirm=true"),
        };
        Err(refused([reason]))
    }

    fn wait(&self) -> Wait<'a> {
        Wait { call: self.call, deadline: Instant::now() + self.timeout, has_announced: false }
    }
}

/// The pauses of a loop that waits for a condition.
struct Wait<'a> {
    call: &'a Call<'a>,
    deadline: Instant,
    has_announced: bool,
}

impl Wait<'_> {
    async fn on(&mut self, wanted: &str, seen: &str) -> Result<(), Failure> {
        if Instant::now() >= self.deadline {
            return Err(Failure::unmet(wanted, seen));
        }
        if !std::mem::replace(&mut self.has_announced, true) {
            self.call.announce(&format!("waiting for {wanted}; saw {seen}"));
        }
        tokio::time::sleep(POLL).await;
        Ok(())
    }
}

pub fn refused(reasons: impl IntoIterator<Item = String>) -> Failure {
    let reasons: Vec<String> = reasons.into_iter().collect();
    Failure::invalid(format!("refused, and nothing was changed: {}", reasons.join(". Also, ")))
}

/// Puts a question to any node of the inventory.
pub async fn ask<T, F>(call: &Call<'_>, host: &str, question: impl FnOnce(Installation) -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    in_time(async { question(Installation::find(call.other_host(host).await?).await?).await }).await
}

pub async fn installation_of(call: &Call<'_>, host: &str) -> Result<Installation, Failure> {
    ask(call, host, |node| async { Ok(node) }).await
}

async fn in_time<T>(exchange: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(OTHER_HOST_PATIENCE, exchange).await.unwrap_or_else(|_| Err(Failure::new("no answer in time")))
}

/// Runs a process on a node as a change, whatever its exit status. In check mode it succeeds without a word.
pub async fn run_on(call: &Call<'_>, host: &str, process: Process) -> Result<Output, Failure> {
    let reply = call.apply_on(host, Write::Run(process)).await?;
    Ok(reply.map(|reply| expect_reply!(reply, Output)).transpose()?.unwrap_or_default())
}

pub async fn systemctl(call: &Call<'_>, host: &str, arguments: &[&str]) -> Result<(), Failure> {
    let program = Program::new(&[&["systemctl"], arguments].concat());
    program.checked(run_on(call, host, program.0.clone().within(Duration::from_secs(120))).await?).map(drop)
}

/// Runs the user's shell lines, up to the first that fails. A line may hold a secret, so it is named by its number,
/// and is no argument of a process, which any user could list.
pub async fn run_lines(call: &Call<'_>, host: &str, what: &str, lines: &[String]) -> Result<(), Failure> {
    for (index, line) in lines.iter().enumerate() {
        let shell = Process { stdin: line.clone().into(), ..Process::new(["/bin/sh", "-c", RUN_STDIN]) };
        let output = run_on(call, host, shell).await?;
        if !output.succeeded() {
            let said = output.stdout_text() + &output.stderr_text();
            let problem = format!("line {} of {what} failed on {host} with status {}", index + 1, output.status);
            return Err(Failure::new(format!("{problem}: {}", said.trim()).trim_end_matches([':', ' '])));
        }
    }
    Ok(())
}
