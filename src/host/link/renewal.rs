//! Replaces agents that are outdated, and ends those that are frozen or in a task's way.

use std::sync::Arc;

use super::{Account, Link, Route, Server, log_in, open_remote};
use crate::expect_reply;
use crate::foresight::{self, Disturbance};
use crate::host::bootstrap::{Bootstrap, Ready};
use crate::host::channel::Channel;
use crate::host::freshness::{self, Era};
use crate::host::sockets::Sockets;
use crate::host::ssh::Login;
use crate::host::{DockerTarget, HostError, Identity, Read, Reply, Request, SshTarget, Write, docker, escalation};

impl Server {
    async fn request_in(&self, container: &DockerTarget, request: Request) -> Result<Reply, HostError> {
        tokio::select! {
            answer = self.request(request) => answer,
            error = docker::freezing(container) => {
                self.close();
                Err(error)
            }
        }
    }

    async fn identity(&self) -> Result<Identity, HostError> {
        expect_reply!(self.request(Request::Read(Read::Identity)).await?, Identity)
    }
}

impl Link {
    /// As [`Self::agent`], after replacing one that is outdated. That one ends with its last request.
    pub async fn fresh_agent(&self, account: &Account) -> Result<Arc<Server>, HostError> {
        let now = Era::now();
        let agent = self.agent(account).await?;
        if self.checked.lock().get(account) == Some(&now) || foresight::is_rehearsal() {
            return Ok(agent);
        }
        if !agent.identity().await.is_ok_and(|identity| identity.is_outdated) {
            self.checked.lock().insert(account.clone(), now);
            return Ok(agent);
        }
        let _disturbance = Disturbance::begin();
        self.agents.lock().retain(|_, known| !Arc::ptr_eq(known, &agent));
        self.agent(account).await.or_else(|error| {
            // A play may well take away the right by which it came in.
            warn_of_old_login(&error);
            self.checked.lock().insert(account.clone(), now);
            Ok(self.agents.lock().entry(account.clone()).or_insert(agent).clone())
        })
    }

    /// Ends the agents that would keep a request of `server` from changing or deleting their user.
    async fn make_way(&self, server: &Arc<Server>, request: &Request) {
        let is_in_the_way = |account: &Account| {
            account.as_ref().is_some_and(|other| other.user != "root" && freshness::needs_logout(request, &other.user))
        };
        let is_idle = |agent: &Arc<Server>| {
            let kept = self.stagers.lock().iter().filter(|stager| Arc::ptr_eq(stager, agent)).count();
            Arc::strong_count(agent) == 1 + kept
        };
        let leaving: Vec<_> =
            self.agents.lock().extract_if(|account, agent| is_in_the_way(account) && is_idle(agent)).collect();
        for (_, agent) in leaving {
            let identity = agent.identity().await;
            agent.close();
            self.end_orphaned_sides();
            if let Ok(Identity { uid, .. }) = identity {
                // If the user is still there, the request itself says so.
                let _ = server.request(Request::Read(Read::Probe(freshness::wait_for_logout(uid)))).await;
            }
        }
    }

    pub(super) async fn request(&self, account: &Account, request: Request) -> Result<Reply, HostError> {
        let server = self.agent(account).await?;
        match request {
            Request::Write(Write::Run(_)) => Box::pin(self.make_way(&server, &request)).await,
            Request::Write(Write::Append { .. } | Write::Fetch { .. } | Write::Temporary { .. }) => {
                let mut stagers = self.stagers.lock();
                stagers.retain(|stager| stager.is_open() && !Arc::ptr_eq(stager, &server));
                stagers.push(server.clone());
            }
            _ => {}
        }
        let changes_login = freshness::writes_start_up_file(&request);
        let answer = match &self.route {
            Route::Docker(target) => Box::pin(server.request_in(target, request)).await,
            Route::Local(_) | Route::Ssh(..) => server.request(request).await,
        };
        answer.inspect(|_| Era::end_if(changes_login))
    }
}

/// The old login stays for the other accounts, and serves if no new one is to be had without a question.
pub(super) async fn log_in_again(
    bootstrap: &Bootstrap<'_>,
    target: &SshTarget,
    sockets: &Sockets,
    kept: &mut Option<Login>,
) -> Result<(Ready, Channel), HostError> {
    if kept.as_mut().is_some_and(Login::is_alive) {
        let mut silent = target.clone();
        silent.arguments.extend(target.password.is_none().then(|| "-oBatchMode=yes".into()));
        match log_in(bootstrap, &silent, sockets, &escalation::join(&bootstrap.command()?)?).await {
            Ok((login, ready, channel)) => return Ok((ready, Channel { anchor: Box::new(login), ..channel })),
            Err(error) => warn_of_old_login(&error),
        }
    }
    open_remote(bootstrap, target, sockets, kept).await
}

fn warn_of_old_login(error: &HostError) {
    crate::warn_user!("tasks keep the groups and environment of an earlier login, since a new one failed: {error}");
}
