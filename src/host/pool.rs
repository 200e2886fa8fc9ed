use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::link::{Link, LinkCarrier, Route};
use super::local::LocalCarrier;
use super::sockets::Sockets;
use super::{Host, HostError, Target, Transport};

/// The run's connections: one SSH login per machine, and one agent per account on it.
#[derive(Default)]
pub struct Pool {
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    local: HashMap<PathBuf, Arc<LocalCarrier>>,
    links: HashMap<Transport, Arc<Link>>,
    sockets: Option<Arc<Sockets>>,
}

impl Pool {
    /// Connects on first use, and again after a connection has broken.
    pub async fn host(&self, target: &Target) -> Result<Host, HostError> {
        if let (Transport::Local { directory }, None) = (&target.transport, &target.escalation) {
            let create = || Arc::new(LocalCarrier::new(directory.clone()));
            return Ok(Host::new(self.open.lock().local.entry(directory.clone()).or_insert_with(create).clone()));
        }
        let link = self.open.lock().link(&target.transport)?;
        link.agent(&target.escalation).await?;
        Ok(Host::new(Arc::new(LinkCarrier { link, account: target.escalation.clone() })))
    }

    /// Closes a machine's connections, so that the next request logs in afresh.
    pub async fn reset(&self, transport: &Transport) {
        let link = self.open.lock().links.get(transport).cloned();
        if let Some(link) = link {
            link.close().await;
        }
    }

    pub async fn close(&self) {
        let Open { local, links, sockets } = std::mem::take(&mut *self.open.lock());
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
