use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::SetOnce;

use super::bootstrap::is_shell_forced;
use super::early::{Memory, Remembering};
use super::link::{Link, LinkCarrier, Route};
use super::local::LocalCarrier;
use super::sockets::Sockets;
use super::{Host, HostError, Session, Target, Transport};
use crate::foresight::Disturbance;

/// The run's connections: one SSH login per machine, and one agent per account on it.
#[derive(Default)]
pub struct Pool {
    open: Mutex<Open>,
    has_remote: SetOnce<()>,
}

#[derive(Default)]
struct Open {
    local: HashMap<PathBuf, Arc<LocalCarrier>>,
    links: HashMap<Transport, Arc<Link>>,
    sockets: Option<Arc<Sockets>>,
    memories: HashMap<Target, Arc<Memory>>,
}

impl Pool {
    /// Connects on first use, and again after a connection has broken.
    pub async fn host(&self, target: &Target) -> Result<Host, HostError> {
        if let (Transport::Local { directory }, None) = (&target.transport, &target.escalation)
            && !is_shell_forced()
        {
            let create = || Arc::new(LocalCarrier::new(directory.clone()));
            return Ok(Host::new(self.open.lock().local.entry(directory.clone()).or_insert_with(create).clone()));
        }
        let link = self.open.lock().link(&target.transport)?;
        link.fresh_agent(&target.escalation).await?;
        if !matches!(target.transport, Transport::Local { .. }) {
            let _ = self.has_remote.set(());
        }
        Ok(Host::new(Arc::new(LinkCarrier { link, account: target.escalation.clone() })))
    }

    pub async fn session(&self, target: &Target) -> Result<Session, HostError> {
        self.host(target).await?;
        let link = self.open.lock().link(&target.transport)?;
        Ok(link.session(&target.escalation))
    }

    /// Lets the host of `target` give answers that were fetched early.
    pub fn remembering(&self, target: &Target, host: &Host) -> Host {
        let memories = &mut self.open.lock().memories;
        let memory =
            memories.get(target).cloned().unwrap_or_else(|| memories.entry(target.clone()).or_default().clone());
        Host::new(Arc::new(Remembering { live: host.observer.carrier.clone(), memory }))
    }

    /// Waits until some other machine than the controller has been reached.
    pub async fn any_remote(&self) {
        self.has_remote.wait().await;
    }

    /// Closes a machine's connections, so that the next request logs in afresh.
    pub async fn reset(&self, transport: &Transport) {
        let _disturbance = Disturbance::begin();
        let link = self.open.lock().links.get(transport).cloned();
        if let Some(link) = link {
            link.close().await;
        }
    }

    pub async fn close(&self) {
        let Open { local, links, sockets, .. } = std::mem::take(&mut *self.open.lock());
        local.values().for_each(|carrier| carrier.close());
        join_all(links.values().map(|link| link.close())).await;
        if let Some(sockets) = sockets {
            sockets.close().await;
        }
    }
}

impl Open {
    fn link(&mut self, transport: &Transport) -> Result<Arc<Link>, HostError> {
        if let Some(link) = self.links.get(transport) {
            return Ok(link.clone());
        }
        let route = match transport {
            Transport::Local { directory } => Route::Local(directory.clone()),
            Transport::Docker(target) => Route::Docker(target.clone()),
            Transport::Ssh(target) => Route::Ssh(target.clone(), self.sockets()?),
        };
        Ok(self.links.entry(transport.clone()).or_insert(Arc::new(Link::new(route))).clone())
    }

    fn sockets(&mut self) -> Result<Arc<Sockets>, HostError> {
        if let Some(sockets) = &self.sockets {
            return Ok(sockets.clone());
        }
        let created = Sockets::create()
            .map_err(|error| HostError::Unreachable(format!("cannot make a folder for ssh's sockets: {error}")))?;
        Ok(self.sockets.insert(Arc::new(created)).clone())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::host::{Escalation, Process, Secret};

    /// Asks as `sudo` does, up to three times, and keeps the agent's cache in the test's folder.
    const SUDO: &str = r#"export HOME=$PWD; echo started >> log; printf banner
        while [ "$1" != -u ]; do [ "$1" = -p ] && prompt=$2; shift; done; shift 2
        [ -n "$prompt" ] || { echo "sudo: a password is required" >&2; exit 1; }
        for _ in 1 2 3; do printf "$prompt" >&2; read -r given || exit 1; [ "$given" = right ] && exec "$@"; done"#;

    fn target(folder: &Path, password: Option<&str>) -> Target {
        std::fs::write(folder.join("sudo"), SUDO).unwrap();
        let (password, executable) = (password.map(Secret::new), Some("sh sudo".into()));
        let escalation = Escalation { user: "root".into(), password, executable, ..Escalation::default() };
        Target { transport: Transport::Local { directory: folder.into() }, escalation: Some(escalation) }
    }

    fn starts(folder: &Path) -> usize {
        std::fs::read_to_string(folder.join("log")).unwrap().lines().count()
    }

    #[tokio::test]
    async fn callers_share_one_agent_until_it_breaks() {
        let (folder, pool) = (tempfile::tempdir().unwrap(), Pool::default());
        let target = target(folder.path(), Some("right"));
        let hosts = join_all((0..5).map(|_| pool.host(&target))).await;
        let host = hosts[4].as_ref().unwrap().observer();
        assert_eq!(starts(folder.path()), 1);

        let killed = host.probe(Process::new(["sh", "-c", "kill -9 $PPID"])).await;
        assert!(matches!(killed, Err(HostError::Unreachable(_))), "{killed:?}");
        assert!(host.stat("sudo").await.unwrap().is_some());
        assert_eq!(starts(folder.path()), 2);
        pool.close().await;
    }

    #[tokio::test]
    async fn callers_share_one_failure() {
        for (password, cause) in [(None, "Missing sudo password"), (Some("wrong"), "Incorrect sudo password")] {
            let (folder, pool) = (tempfile::tempdir().unwrap(), Pool::default());
            let target = target(folder.path(), password);
            for result in join_all((0..5).map(|_| pool.host(&target))).await {
                assert!(matches!(result, Err(HostError::Unusable(message)) if message.starts_with(cause)));
            }
            assert_eq!(starts(folder.path()), 1);
        }
    }
}
