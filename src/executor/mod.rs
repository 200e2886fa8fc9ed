//! Walks the plan. Emits events, and prints nothing.

mod ad_hoc;
mod arguments;
mod background;
mod batch;
mod connection;
mod context;
mod cut_short;
mod debugger;
mod errand;
mod failed_task;
mod gates;
mod handlers;
mod include;
mod judging;
mod keeper;
mod listing;
mod lookahead;
mod looping;
mod meta;
mod naming;
mod needs;
mod play;
mod prompts;
mod python;
mod queue;
mod registering;
mod result;
mod retry_file;
mod rules;
mod settle;
mod sight;
mod site;
mod state;
mod task;
mod walk;

use std::path::PathBuf;
use std::sync::Arc;

pub use ad_hoc::AdHoc;
pub use connection::{has_become_method, has_connection, is_windows_shell};
use context::Context;
pub use keeper::{KEEPER, keep_jobs};
pub use listing::Listing;
use parking_lot::Mutex;
pub use rules::has_strategy;

use crate::interrupt::{self, Cause};
use crate::plan::{Node, Plan, Tail};
use crate::playbook::{LoadError, Loader, Playbook};
use crate::python::plugins::callbacks::Callbacks;
use crate::report::{Event, Reporter};
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::vars::Store;
use crate::vault::Keyring;

/// How a run ended. `status as u8` is Ansible's exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Success = 0,
    Error = 1,
    HostsFailed = 2,
    /// Ansible gives this code to a playbook that it cannot parse, too.
    Unreachable = 4,
    /// A setting cannot be used.
    BadOption = 5,
    Interrupted = Cause::CtrlC as u8,
    Terminated = Cause::Terminated as u8,
}

/// An error that ends the run at once.
#[derive(Debug, Clone)]
pub struct Fatal {
    pub diagnostic: Diagnostic,
    pub status: Status,
}

impl Fatal {
    fn syntax(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, status: Status::Unreachable }
    }
}

impl From<Diagnostic> for Fatal {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, status: Status::Error }
    }
}

impl From<LoadError> for Fatal {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Syntax(diagnostic) => Self::syntax(diagnostic),
            LoadError::Unusable(diagnostic) => diagnostic.into(),
        }
    }
}

pub struct Run {
    store: Arc<Store>,
    loader: Arc<Loader>,
    playbooks: Vec<Playbook>,
    plan: Arc<Mutex<Plan>>,
    /// The hosts of which `--limit` must leave some.
    pattern: String,
}

impl Run {
    /// Loads the inventory and the playbooks, given as paths or as names such as `k3s.site`.
    pub fn load(mut settings: Arc<Settings>, keyring: Arc<Keyring>, playbooks: &[PathBuf]) -> Result<Self, Fatal> {
        let folder = |name: &PathBuf| match name.is_file() {
            true => Some(crate::files::normalize(std::path::absolute(name).ok()?.parent()?)),
            false => crate::files::built_in_playbook(name.to_str()?).and(std::env::current_dir().ok()),
        };
        Arc::make_mut(&mut settings).plugins.playbook_folders.extend(playbooks.iter().filter_map(folder));
        let mut run = Self::empty(settings, keyring, "all")?;
        run.playbooks = playbooks.iter().map(|name| run.loader.playbook(name)).collect::<Result<_, _>>()?;
        Ok(run)
    }

    fn empty(settings: Arc<Settings>, keyring: Arc<Keyring>, pattern: &str) -> Result<Self, Fatal> {
        let store = Store::load(settings, keyring)?;
        let loader = Arc::new(Loader::new(store.clone()));
        Ok(Self { store, loader, playbooks: Vec::new(), plan: Arc::default(), pattern: pattern.to_owned() })
    }

    /// The graph, which grows as the run goes.
    pub fn plan(&self) -> Arc<Mutex<Plan>> {
        self.plan.clone()
    }

    /// The reporter, with the notification callbacks listening in.
    pub fn with_callbacks(&self, reporter: Arc<dyn Reporter>) -> Arc<dyn Reporter> {
        let names = self.playbooks.iter().map(|playbook| playbook.name.clone()).collect();
        Callbacks::around(reporter, self.store.engine().plugins(), &self.store.extra_vars(), names)
    }

    /// Errors go to the reporter. The future is not `Send`: give it to `block_on`.
    pub async fn execute(self, reporter: Arc<dyn Reporter>) -> Status {
        let context = Arc::new(Context::new(&self, reporter));
        let outcome = self.run_playbooks(&context).await;
        context.close().await;
        let status = outcome.unwrap_or_else(|fatal| {
            context.emit(Event::Error(&fatal.diagnostic));
            fatal.status
        });
        match interrupt::cause() {
            Some(Cause::CtrlC) => Status::Interrupted,
            Some(Cause::Terminated) => Status::Terminated,
            None => status,
        }
    }

    /// As in Ansible, each playbook has a recap, and none starts after one in which a host failed.
    async fn run_playbooks(&self, context: &Arc<Context>) -> Result<Status, Fatal> {
        context.begin(&self.pattern)?;
        self.prepare_for_python(context);
        let mut tail = Tail::START;
        for (number, playbook) in self.playbooks.iter().enumerate() {
            let mut stop = None;
            let mut plays = playbook.plays.iter();
            while stop.is_none()
                && let Some(play) = plays.next()
            {
                let node = context.plan.lock().append(&mut tail, Node::Play);
                stop = play::run(context, play, node).await?;
            }
            if let Some(stop) = &stop {
                stop.report(context, plays.chain(self.playbooks[number + 1..].iter().flat_map(|later| &later.plays)));
            }
            let cut_off = stop.as_ref().map_or(&[][..], play::Stop::cut_off);
            retry_file::write(context, playbook.in_collection.as_ref().unwrap_or(&playbook.name), cut_off);
            context.emit(Event::Recap(&context.ledger.lock().recap));
            let status = stop.and_then(|stop| stop.status()).unwrap_or_else(|| context.ledger.lock().status());
            if status != Status::Success || interrupt::is_asked() {
                return Ok(status);
            }
        }
        if let Some(name) = context.start_at.lock().take() {
            context.warn(&format!("--start-at-task found no task '{name}'; it cannot see into includes"));
        }
        Ok(Status::Success)
    }
}
