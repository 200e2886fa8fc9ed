//! The workers that are free, and when another is forked.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use serde_json::json;

use super::Error;
use super::server::Server;
use super::wire::Wire;
use super::worker::{Message, Turn, Worker};
use crate::settings::Settings;
use crate::value::text_from_bytes;
use crate::vault::Keyring;

/// A new worker imports its plugins afresh, which takes longer than most requests do. So the pool grows by one
/// only when a request has waited this long.
const GROWTH_INTERVAL: Duration = Duration::from_millis(25);

pub struct Pool {
    settings: Arc<Settings>,
    keyring: Arc<Keyring>,
    server: OnceLock<Result<Server, Error>>,
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Arc<Worker>>,
    busy: usize,
    last_fork: Option<Instant>,
    folders: Vec<Folder>,
}

#[derive(Clone, PartialEq, Serialize)]
struct Folder {
    path: PathBuf,
    is_playbook: bool,
}

impl Pool {
    pub fn new(settings: Arc<Settings>, keyring: Arc<Keyring>) -> Self {
        Self { settings, keyring, server: OnceLock::new(), state: Mutex::default(), freed: Condvar::new() }
    }

    /// Ansible's loaders remember what they did not find, so the workers from before are let go.
    pub fn add_folder(&self, path: &Path, is_playbook: bool) -> bool {
        let folder = Folder { path: path.to_owned(), is_playbook };
        let mut state = self.state.lock();
        let is_new = state.folders.iter().all(|known| known.path != path) && (is_playbook || holds_plugins(path));
        if is_new {
            state.folders.push(folder);
            state.idle.clear();
        }
        is_new
    }

    /// A free worker, or else the right to fork one.
    fn wait_for_turn(&self) -> (Option<Arc<Worker>>, Vec<Folder>) {
        let arrival = Instant::now();
        let mut state = self.state.lock();
        while state.idle.is_empty() {
            let deadline = state.last_fork.unwrap_or(arrival).max(arrival) + GROWTH_INTERVAL;
            if state.busy == 0 || Instant::now() >= deadline {
                state.last_fork = Some(Instant::now());
                break;
            }
            self.freed.wait_until(&mut state, deadline);
        }
        state.busy += 1;
        (state.idle.pop(), state.folders.clone())
    }

    fn fork(&self, server: &Server, folders: &[Folder]) -> Result<Arc<Worker>, Error> {
        let settings = &self.settings;
        let worker = Worker::fork(server, settings.plugins.timeout)
            .map_err(|error| Error::new(format!("the Python helper does not answer: {error}")))?;
        let identities = self.keyring.identities().iter();
        let secrets: Vec<_> =
            identities.map(|identity| (&identity.label, text_from_bytes(identity.password()))).collect();
        let flags = json!({
            "check": settings.check,
            "diff": settings.diff,
            "verbosity": settings.verbosity,
            "inventory": settings.inventory,
            "subset": settings.limit,
            "tags": if settings.tags.is_empty() { json!(["all"]) } else { json!(settings.tags) },
            "skip_tags": settings.skip_tags,
            "forks": settings.forks,
            "remote_user": settings.connection.user,
            "module_path": settings.module_path,
        });
        let setup = json!({ "folders": serde_json::to_value(folders)?, "secrets": secrets, "flags": flags });
        match worker.exchange(&Message::Ask("runtime.prepare".to_owned(), setup))? {
            Turn::Ends(outcome) => outcome.map(|_| Arc::new(worker)),
            Turn::Asks(question, _) => Err(super::unknown_question(&question)),
        }
    }
}

fn holds_plugins(role: &Path) -> bool {
    let is_for_plugins = |name: &String| name.ends_with("_plugins") || name == "library" || name == "module_utils";
    crate::files::sorted_names(role).is_ok_and(|names| names.iter().any(is_for_plugins))
}

/// A worker for the length of one request. One that is not given back is killed.
pub struct Lease {
    seat: Seat,
    worker: Arc<Worker>,
    known_folders: usize,
    is_finished: bool,
}

/// Counts among the busy.
struct Seat(Arc<Pool>);

impl Lease {
    pub fn take(pool: &Arc<Pool>) -> Result<Self, Error> {
        let server = pool.server.get_or_init(|| Server::start(&pool.settings)).as_ref().map_err(Error::clone)?;
        let (worker, folders) = pool.wait_for_turn();
        let seat = Seat(pool.clone());
        let worker = worker.map_or_else(|| pool.fork(server, &folders), Ok)?;
        Ok(Self { seat, worker, known_folders: folders.len(), is_finished: false })
    }

    pub fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }

    /// The outer error is the worker's end.
    pub fn converse(
        &self,
        mut message: Message,
        mut serve: impl FnMut(&str, Wire) -> Result<Wire, Error>,
    ) -> Result<Result<Wire, Error>, Error> {
        loop {
            match self.worker.exchange(&message)? {
                Turn::Asks(question, arguments) => message = serve(&question, arguments).into(),
                Turn::Ends(outcome) => return Ok(outcome),
            }
        }
    }

    pub fn give_back(mut self, outcome: Result<Wire, Error>) -> Result<Wire, Error> {
        self.is_finished = true;
        let mut state = self.seat.0.state.lock();
        if state.folders.len() == self.known_folders {
            state.idle.push(self.worker.clone());
        }
        outcome
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.is_finished {
            self.worker.kill();
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.freed.notify_one();
    }
}
