//! Further channels to an account, for programs that stay and converse. They end with the account's agent, so that
//! they are never an older login than it is.

use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use super::{Account, Link, Server};
use crate::host::HostError;
use crate::host::bootstrap::Bootstrap;
use crate::host::channel::Channel;
use crate::host::freshness::Era;

/// An account's present login. While this is held, the account counts as busy.
pub struct Session {
    link: Arc<Link>,
    account: Account,
    /// The controller's own account has none.
    agent: Option<Arc<Server>>,
}

/// Stands for a login without keeping it.
#[derive(Clone)]
pub struct SessionMark(Option<Weak<Server>>);

/// To a POSIX shell that waits for a command.
pub struct SideChannel {
    pub channel: Channel,
    /// Resolves when the channel must be given up.
    pub closed: oneshot::Receiver<()>,
}

pub(super) type Side = (SessionMark, oneshot::Sender<()>);

impl Link {
    pub fn session(self: Arc<Self>, account: &Account) -> Session {
        self.end_orphaned_sides();
        Session { agent: self.running(account), account: account.clone(), link: self }
    }

    pub(super) fn end_orphaned_sides(&self) {
        let is_served = |agent: &Weak<Server>| agent.upgrade().is_some_and(|agent| agent.is_open());
        self.sides.lock().retain(|(mark, side)| !side.is_closed() && mark.0.as_ref().is_none_or(is_served));
    }
}

impl Session {
    pub fn mark(&self) -> SessionMark {
        SessionMark(self.agent.as_ref().map(Arc::downgrade))
    }

    pub fn is(&self, mark: &SessionMark) -> bool {
        self.agent.as_ref().map(Arc::as_ptr) == mark.0.as_ref().map(Weak::as_ptr)
    }

    pub async fn side_channel(&self) -> Result<SideChannel, HostError> {
        let bootstrap = Bootstrap::new(self.account.as_ref()).bare();
        let (_, channel) = self.link.enter(bootstrap, &self.account, &mut *self.link.opening.lock().await).await?;
        let (side, closed) = oneshot::channel();
        self.link.sides.lock().push((self.mark(), side));
        Ok(SideChannel { channel, closed })
    }

    /// For what a side channel has done, which no agent saw.
    pub fn note_changed_logins(&self, are_changed: bool) {
        Era::end_if(are_changed);
    }
}
