//! Everything that is open to one machine: at most one login, and one agent for each account.

mod renewal;
pub mod side;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use tokio::process::Command;
use tokio::sync::{Mutex, Notify};

use super::bootstrap::{Bootstrap, Ready, Setback};
use super::channel::Channel;
use super::freshness::Era;
use super::shell::Shell;
use super::sockets::Sockets;
use super::ssh::{self, Login};
use super::stream::AgentStream;
use super::{Carrier, DockerTarget, Escalation, HostError, Reply, Request, SshTarget, docker, escalation};
use crate::foresight;

const LOCAL_PATIENCE: Duration = Duration::from_secs(60);

type Account = Option<Escalation>;

pub enum Route {
    /// The controller itself, which needs an agent only under `become`.
    Local(PathBuf),
    Ssh(Box<SshTarget>, Arc<Sockets>),
    Docker(Box<DockerTarget>),
}

/// What serves one account.
pub enum Server {
    Agent(AgentStream),
    Shell(Box<Shell>),
}

impl Server {
    fn is_open(&self) -> bool {
        match self {
            Self::Agent(agent) => agent.is_open(),
            Self::Shell(shell) => shell.is_open(),
        }
    }

    fn close(&self) {
        match self {
            Self::Agent(agent) => agent.close(),
            Self::Shell(shell) => shell.close(),
        }
    }

    async fn request(&self, request: Request) -> Result<Reply, HostError> {
        match self {
            Self::Agent(agent) => agent.request(request).await,
            // Boxed, or every request to an agent would carry the room for it.
            Self::Shell(shell) => Box::pin(shell.request(request)).await,
        }
    }
}

pub struct Link {
    route: Route,
    agents: parking_lot::Mutex<HashMap<Account, Arc<Server>>>,
    /// When each account's agent was last known to be as good as a fresh login.
    checked: parking_lot::Mutex<HashMap<Account, Era>>,
    /// Agents that have staged an upload, which would go with them if they were replaced meanwhile.
    stagers: parking_lot::Mutex<Vec<Arc<Server>>>,
    sides: parking_lot::Mutex<Vec<side::Side>>,
    /// Held while an agent starts, so that callers who come together share one login.
    opening: Mutex<Opening>,
    opened: Notify,
}

#[derive(Default)]
struct Opening {
    login: Option<Login>,
    login_era: Era,
    failures: HashMap<Account, (Instant, HostError)>,
}

impl Link {
    pub fn new(route: Route) -> Self {
        let (agents, checked, stagers, sides) = Default::default();
        Self { route, agents, checked, stagers, sides, opening: Mutex::default(), opened: Notify::new() }
    }

    fn running(&self, account: &Account) -> Option<Arc<Server>> {
        self.agents.lock().get(account).filter(|agent| agent.is_open()).cloned()
    }

    /// A rehearsal logs in nowhere. It waits until a task in its turn has done so.
    async fn once_running(&self, account: &Account) -> Arc<Server> {
        loop {
            let opened = self.opened.notified();
            match self.running(account) {
                Some(agent) => return agent,
                None => opened.await,
            }
        }
    }

    pub async fn agent(&self, account: &Account) -> Result<Arc<Server>, HostError> {
        if let Some(agent) = self.running(account) {
            return Ok(agent);
        }
        if foresight::is_rehearsal() {
            return Ok(self.once_running(account).await);
        }
        // Boxed, or every request would carry the room for a login.
        Box::pin(self.start_agent(account)).await
    }

    async fn start_agent(&self, account: &Account) -> Result<Arc<Server>, HostError> {
        let asked = Instant::now();
        let mut opening = self.opening.lock().await;
        if let Some(agent) = self.running(account) {
            return Ok(agent);
        }
        // Those who waited for an attempt share its failure. A hundred tries could lock the account.
        if let Some((_, error)) = opening.failures.get(account).filter(|(failed, _)| *failed > asked) {
            return Err(error.clone());
        }
        let now = Era::now();
        let server = match self.enter(Bootstrap::new(account.as_ref()), account, &mut opening).await {
            Ok((Ready::Agent, channel)) => Ok(Server::Agent(AgentStream::new(channel))),
            Ok((Ready::Shell, channel)) => {
                tracing::info!("no agent runs on this host, so a shell serves it");
                Shell::start(channel).await.map(|shell| Server::Shell(Box::new(shell)))
            }
            Err(error) => Err(error),
        };
        let agent = Arc::new(server.inspect_err(|error| {
            opening.failures.insert(account.clone(), (Instant::now(), error.clone()));
        })?);
        self.checked.lock().insert(account.clone(), now);
        self.agents.lock().insert(account.clone(), agent.clone());
        self.opened.notify_waiters();
        Ok(agent)
    }

    async fn enter(
        &self,
        bootstrap: Bootstrap<'_>,
        account: &Account,
        opening: &mut Opening,
    ) -> Result<(Ready, Channel), HostError> {
        let now = Era::now();
        if opening.login.is_none() {
            opening.login_era = now;
        }
        let opened = match &self.route {
            // `become` is a login of its own. A further session has what sshd gave the first.
            Route::Ssh(target, sockets) if account.is_none() && opening.login_era != now => {
                renewal::log_in_again(&bootstrap, target, sockets, &mut opening.login).await
            }
            _ => self.open(&bootstrap, &mut opening.login).await,
        };
        match opened {
            Err(error) if escalation::wants_terminal(&error) => {
                self.open(&bootstrap.on_terminal(), &mut opening.login).await
            }
            opened => opened,
        }
    }

    async fn open(&self, bootstrap: &Bootstrap<'_>, login: &mut Option<Login>) -> Result<(Ready, Channel), HostError> {
        match &self.route {
            Route::Local(directory) => open_process(bootstrap, None, directory, LOCAL_PATIENCE, |_| None).await,
            Route::Docker(target) => {
                let patience = target.connect_timeout.saturating_add(ssh::LOGIN_TIME);
                open_process(bootstrap, Some(docker::command(target)), Path::new("."), patience, docker::explain).await
            }
            Route::Ssh(target, sockets) => open_remote(bootstrap, target, sockets, login).await,
        }
    }

    pub async fn close(&self) {
        let mut opening = self.opening.lock().await;
        self.agents.lock().drain().for_each(|(_, agent)| agent.close());
        self.stagers.lock().drain(..).for_each(|agent| agent.close());
        self.sides.lock().clear();
        if let Some(login) = opening.login.take() {
            login.close().await;
        }
    }
}

/// `way` leads to the machine, and `explain` knows its complaints.
async fn open_process(
    bootstrap: &Bootstrap<'_>,
    way: Option<Command>,
    directory: &Path,
    patience: Duration,
    explain: fn(&str) -> Option<HostError>,
) -> Result<(Ready, Channel), HostError> {
    let mut words = bootstrap.command()?;
    let mut command = way.unwrap_or_else(|| Command::new(words.remove(0)));
    let program = command.as_std().get_program().display().to_string();
    command.args(words).current_dir(directory.join(".")).process_group(0);
    let (child, mut channel) =
        Channel::spawn(&mut command).map_err(|error| HostError::Unusable(format!("cannot run {program}: {error}")))?;
    match bootstrap.run(&mut channel, patience).await {
        Ok(ready) => Ok((ready, Channel { anchor: Box::new(child), ..channel })),
        Err(Setback::Closed(said)) => Err(explain(&said).unwrap_or_else(|| bootstrap.explain(&said))),
        Err(Setback::Failed(error)) => Err(error),
    }
}

async fn open_remote(
    bootstrap: &Bootstrap<'_>,
    target: &SshTarget,
    sockets: &Sockets,
    kept: &mut Option<Login>,
) -> Result<(Ready, Channel), HostError> {
    let command = escalation::join(&bootstrap.command()?)?;
    let patience = ssh::patience(target);

    if let Some(login) = kept {
        let opened = tokio::time::timeout(patience, login.channel(&command)).await;
        match opened.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(mut channel) => match bootstrap.run(&mut channel, patience).await {
                Ok(ready) => return Ok((ready, channel)),
                Err(Setback::Failed(error)) => return Err(error),
                Err(Setback::Closed(said)) if !said.is_empty() => return Err(bootstrap.explain(&said)),
                Err(Setback::Closed(_)) => {}
            },
            Err(error) => tracing::debug!(%error, "the login gave no further channel"),
        }
    }

    // There is no login, or it has died or is at the server's `MaxSessions`. No request was sent yet.
    let (login, ready, channel) = log_in(bootstrap, target, sockets, &command).await?;
    if kept.as_mut().is_some_and(Login::is_alive) {
        return Ok((ready, Channel { anchor: Box::new(login), ..channel }));
    }
    *kept = Some(login);
    Ok((ready, channel))
}

async fn log_in(
    bootstrap: &Bootstrap<'_>,
    target: &SshTarget,
    sockets: &Sockets,
    command: &str,
) -> Result<(Login, Ready, Channel), HostError> {
    let target = &sockets.with_key(target).await.map_err(|error| HostError::Unreachable(error.to_string()))?;
    let started = Instant::now();
    loop {
        let (mut login, mut channel) =
            Login::start(target, sockets, command).map_err(|error| HostError::Unreachable(error.to_string()))?;
        let said = match bootstrap.run(&mut channel, ssh::patience(target)).await {
            Ok(ready) => return Ok((login, ready, channel)),
            Err(Setback::Closed(said)) if login.failed_to_connect().await => said,
            Err(Setback::Closed(said)) => return Err(bootstrap.explain(&said)),
            Err(Setback::Failed(error)) => return Err(error),
        };
        if !ssh::was_turned_away(&said) || started.elapsed() > target.connect_timeout {
            return Err(HostError::Unreachable(ssh::explain(&said)));
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(200..1000))).await;
    }
}

/// One account on a link. A request is sent once; the next one reconnects if it has to.
pub struct LinkCarrier {
    pub link: Arc<Link>,
    pub account: Account,
}

impl Carrier for LinkCarrier {
    fn is_controller(&self) -> bool {
        matches!(self.link.route, Route::Local(_))
    }

    fn is_over_ssh(&self) -> bool {
        matches!(self.link.route, Route::Ssh(..))
    }

    fn request(&self, request: Request) -> BoxFuture<'_, Result<Reply, HostError>> {
        Box::pin(self.link.request(&self.account, request))
    }
}
