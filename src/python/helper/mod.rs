//! The warm Python process on the controller, which runs what needs Ansible's own API.
//!
//! It loads Ansible once, and forks a worker for each request that overlaps another. So plugins never share a thread,
//! and one that crashes or hangs takes only its own request along. A request `lookups.run` is the function `run` in
//! `quorate_helper/lookups.py`, called with the request's entries as keyword arguments. While it runs, it may ask back.

mod console;
mod pool;
mod server;
pub mod wire;
mod worker;

use std::path::Path;
use std::sync::Arc;

pub use console::Console;
use pool::{Lease, Pool};
use serde::{Deserialize, Serialize};
use wire::Wire;
use worker::{Message, Turn};

use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::template::TemplateError;
use crate::vault::Keyring;

/// Why a request failed, in either direction.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Error {
    pub message: String,
    /// Absent for an error that a plugin raised on purpose.
    pub traceback: Option<String>,
    /// The cause is an undefined variable.
    pub undefined: bool,
}

impl Error {
    pub fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::new(diagnostic)
    }
}

impl From<TemplateError> for Error {
    fn from(error: TemplateError) -> Self {
        Self { undefined: error.undefined, ..Self::new(error) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::new(format!("a message to or from Python cannot be read: {error}"))
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        Self::new(match error.traceback {
            Some(traceback) => format!("{}\n{}", error.message, traceback.trim_end()),
            None => error.message,
        })
    }
}

/// Starts nothing until the first request. Clones share the process.
#[derive(Clone)]
pub struct Helper(Arc<Pool>);

impl Helper {
    pub fn new(settings: Arc<Settings>, keyring: Arc<Keyring>) -> Self {
        Self(Arc::new(Pool::new(settings, keyring)))
    }

    /// From now on Ansible's loaders also search the plugin folders of this playbook or role. Returns whether
    /// that is news.
    pub(super) fn add_folder(&self, folder: &Path, is_playbook: bool) -> bool {
        self.0.add_folder(folder, is_playbook)
    }

    /// Blocks the thread. `serve` answers what the request asks back, and may itself make requests.
    pub fn ask(
        &self,
        name: &str,
        arguments: Wire,
        serve: impl FnMut(&str, Wire) -> Result<Wire, Error>,
    ) -> Result<Wire, Error> {
        let lease = Lease::take(&self.0)?;
        let outcome = lease.converse(Message::Ask(name.to_owned(), arguments), serve)?;
        lease.give_back(outcome)
    }

    pub fn reserve(&self) -> Result<Reserved, Error> {
        Lease::take(&self.0).map(Reserved)
    }

    /// For a request that asks nothing back.
    pub fn ask_plainly(&self, name: &str, arguments: Wire) -> Result<Wire, Error> {
        self.ask(name, arguments, |question, _| Err(unknown_question(question)))
    }

    /// As [`Self::ask`]. Dropping the future ends the worker and what it has started.
    pub async fn ask_async<Answer: Future<Output = Result<Wire, Error>>>(
        &self,
        name: &str,
        arguments: Wire,
        mut serve: impl FnMut(String, Wire) -> Answer,
    ) -> Result<Wire, Error> {
        let pool = self.0.clone();
        let lease = apart(move || Lease::take(&pool)).await?;
        let mut message = Message::Ask(name.to_owned(), arguments);
        loop {
            let worker = lease.worker().clone();
            match apart(move || worker.exchange(&message)).await? {
                Turn::Asks(question, arguments) => message = serve(question, arguments).await.into(),
                Turn::Ends(outcome) => return lease.give_back(outcome),
            }
        }
    }
}

/// One worker, for requests that share its state. They ask nothing back.
pub struct Reserved(Lease);

impl Reserved {
    pub fn ask(&mut self, name: &str, arguments: Wire) -> Result<Wire, Error> {
        self.0.converse(Message::Ask(name.to_owned(), arguments), |question, _| Err(unknown_question(question)))?
    }
}

pub fn unknown_question(question: &str) -> Error {
    Error::new(format!("'{question}' is not available to this kind of plugin"))
}

async fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T, Error> + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::new)?
}
