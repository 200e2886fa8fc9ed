//! A dozen primitives on a machine, and the connections that carry them.

mod bootstrap;
mod channel;
mod docker;
mod early;
mod escalation;
mod expand;
mod freshness;
mod key_agent;
mod link;
mod local;
mod observer;
mod orphans;
mod pool;
mod shell;
mod sockets;
mod ssh;
mod stream;
mod target;

use std::sync::Arc;

pub use expand::wildcard;
use futures_util::future::BoxFuture;
pub use link::side::{Session, SessionMark, SideChannel};
pub use observer::Observer;
pub use pool::Pool;
pub use quorate_agent::protocol::{
    Algorithm, Arrival, Attributes, Content, Edit, Entry, FileKind, FileTime, HttpRequest, HttpResponse, Identity,
    Output, Process, Read, Refusal, RefusalKind, Reply, Request, Space, Stat, Trust, Write,
};
pub use shell::is_identifier;
pub use stream::{broken_connection, converse};
pub use target::{DockerTarget, Escalation, KeyText, Method, Secret, SshTarget, Target, Transport};

/// For one account. Each request takes a thread there, and a process also takes several files.
const MAX_REQUESTS_UNDER_WAY: usize = 256;

/// The usual soft limit of 1,024 files would be used up by some 200 hosts.
fn allow_many_open_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 16_384;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < WANTED) {
        // If this fails, only a host that runs into the limit does, and its error says so.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(maximum.unwrap_or(WANTED).min(WANTED)), maximum });
    }
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum HostError {
    /// No connection, or it broke. A request that was under way may or may not have run.
    #[error("{0}")]
    Unreachable(String),
    /// The machine answered, but cannot be used as asked: `sudo` refused, or a tool is missing.
    #[error("{0}")]
    Unusable(String),
    #[error("{}", .0.message)]
    Refused(Refusal),
}

impl HostError {
    pub fn wrong_reply() -> Self {
        Self::Unusable("the host answered with the wrong kind of reply".into())
    }

    pub fn is_refusal(&self, kind: RefusalKind) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.kind == kind)
    }
}

/// Takes requests to one account on one machine. Requests that are awaited together are pipelined,
/// and dropping the future of a running process kills that process.
pub trait Carrier: Send + Sync {
    fn request(&self, request: Request) -> BoxFuture<'_, Result<Reply, HostError>>;

    /// Whether the connection is `local`.
    fn is_controller(&self) -> bool {
        false
    }

    fn is_over_ssh(&self) -> bool {
        false
    }
}

/// A machine that may be changed. Modules never hold one: they get its [`Observer`].
#[derive(Clone)]
pub struct Host {
    observer: Observer,
}

impl Host {
    pub fn new(carrier: Arc<dyn Carrier>) -> Self {
        Self { observer: Observer { carrier, environment: Arc::default() } }
    }

    /// Gives the task's `environment` to every process and HTTP request.
    pub fn with_environment(mut self, environment: Arc<[(String, String)]>) -> Self {
        self.observer.environment = environment;
        self
    }

    pub fn observer(&self) -> &Observer {
        &self.observer
    }

    pub async fn write(&self, mut write: Write) -> Result<Reply, HostError> {
        let _disturbance = crate::foresight::disturb()?;
        match &mut write {
            Write::Run(process) | Write::Detach(process) => self.observer.add_environment(&mut process.environment),
            Write::Http(request) | Write::Fetch { request, .. } => {
                self.observer.add_environment(&mut request.environment)
            }
            Write::File { content: Content::Download { request, .. }, .. } => {
                self.observer.add_environment(&mut request.environment);
            }
            _ => {}
        }
        self.observer.carrier.request(Request::Write(write)).await
    }
}

/// Takes the expected variant out of a [`Reply`]. A host is not trusted to send the right one.
#[macro_export]
macro_rules! expect_reply {
    ($reply:expr, $variant:ident) => {
        match $reply {
            $crate::host::Reply::$variant(inner) => Ok(inner),
            _ => Err($crate::host::HostError::wrong_reply()),
        }
    };
}
