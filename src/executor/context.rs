//! What lasts for the whole run.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::task::{AbortHandle, JoinHandle};

use super::keeper::Keeper;
use super::sight::Sight;
use super::{Run, Status};
use crate::foresight::{self, Disturbance};
use crate::host::Pool;
use crate::inventory::HostName;
use crate::plan::Plan;
use crate::playbook::Loader;
use crate::python::modules::{Catalog, Interpreters};
use crate::report::{Event, Recap, Reporter, Tally, inert};
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::vars::Store;
use crate::{interrupt, prompt, secrets};

pub struct Context {
    pub settings: Arc<Settings>,
    pub store: Arc<Store>,
    pub loader: Arc<Loader>,
    pub plan: Arc<Mutex<Plan>>,
    pub pool: Pool,
    pub interpreters: Interpreters,
    pub catalog: Catalog,
    pub sight: Sight,
    pub ledger: Mutex<Ledger>,
    /// `--start-at-task`, until that task is found.
    pub start_at: Mutex<Option<String>>,
    /// `--step`, until the user says to go on.
    pub stepping: AtomicBool,
    /// Held by the debugger, since under `free` several hosts may want it at once.
    pub console: tokio::sync::Mutex<()>,
    pub keeper: Keeper,
    /// Tasks with `poll: 0` that the keeper could not take.
    pub jobs: Mutex<Vec<JoinHandle<()>>>,
    reporter: Arc<dyn Reporter>,
}

#[derive(Default)]
pub struct Ledger {
    pub recap: Recap,
    pub failed: HashSet<HostName>,
    pub unreachable: HashSet<HostName>,
    /// Unreachable at the end of a batch. As in Ansible, `meta: clear_host_errors` brings them back for one play only.
    pub lost: HashSet<HostName>,
    /// These count as failed from the next batch on.
    pub marked: Vec<HostName>,
    /// The hosts of every batch so far of the plays that have gates.
    pub gated: IndexSet<HostName>,
}

impl Ledger {
    pub fn tally(&mut self, host: &HostName) -> &mut Tally {
        self.recap.hosts.entry(host.clone()).or_default()
    }

    pub fn begin_play(&mut self) {
        self.unreachable.extend(self.lost.iter().cloned());
    }

    pub fn is_out(&self, host: &str) -> bool {
        self.failed.contains(host) || self.unreachable.contains(host)
    }

    pub fn status(&self) -> Status {
        match (self.unreachable.is_empty(), self.failed.is_empty()) {
            (false, _) => Status::Unreachable,
            (true, false) => Status::HostsFailed,
            (true, true) => Status::Success,
        }
    }
}

impl Context {
    pub fn new(run: &Run, reporter: Arc<dyn Reporter>) -> Self {
        let settings = run.store.settings.clone();
        Self {
            store: run.store.clone(),
            loader: run.loader.clone(),
            plan: run.plan.clone(),
            pool: Pool::default(),
            interpreters: Interpreters::default(),
            catalog: Catalog::default(),
            sight: Sight::default(),
            ledger: Mutex::default(),
            start_at: Mutex::new(settings.start_at_task.clone()),
            stepping: settings.step.into(),
            console: Default::default(),
            keeper: Keeper::default(),
            jobs: Mutex::default(),
            settings,
            reporter,
        }
    }

    /// Checks that there is something to run on.
    pub fn begin(&self, pattern: &str) -> Result<(), Diagnostic> {
        self.pass_on_inventory_warnings();
        if self.store.inventory.read().host_names().is_empty() {
            if !self.settings.inventory_rules.may_be_empty {
                self.warn(
                    "the inventory is empty, so there is only the implicit localhost, which 'all' does not match",
                );
            }
        } else if self.settings.limit.is_some() && self.select(pattern)?.0.is_empty() {
            self.select(pattern)?.1.iter().for_each(|term| self.warn_unmatched(term));
            return Err(Diagnostic::new("--limit leaves no hosts to run on"));
        }
        self.store.flush_facts()
    }

    /// The hosts that both the pattern and `--limit` select, and the terms that match nothing.
    pub fn select(&self, pattern: &str) -> Result<(Vec<HostName>, Vec<String>), Diagnostic> {
        let selection = self.store.inventory.read().select_within(pattern, self.settings.limit.as_deref())?;
        Ok((selection.hosts, selection.unmatched))
    }

    pub fn fail_marked_hosts(&self) {
        let marked = std::mem::take(&mut self.ledger.lock().marked);
        if !marked.is_empty() {
            self.warn(&format!("{}: a rescue does not undo a missing include or another host's fatal error, so later plays leave them out", marked.join(", ")));
            self.ledger.lock().failed.extend(marked);
        }
    }

    pub fn warn_unmatched(&self, term: &str) {
        let mut warning = Diagnostic::new(format!("Could not match supplied host pattern, ignoring: {term}"));
        warning.help = self.store.inventory.read().unknown_name(term).help;
        self.warn(&warning.to_string());
    }

    pub fn pass_on_inventory_warnings(&self) {
        let warnings = self.store.inventory.write().take_warnings();
        warnings.iter().for_each(|warning| self.warn(warning));
    }

    pub fn emit(&self, event: Event) {
        if !foresight::is_rehearsal() {
            self.reporter.report(&event);
        }
    }

    pub fn warn(&self, warning: &str) {
        self.emit(Event::Warning(warning));
    }

    /// After an interruption the answer is empty, and nothing will act on it.
    pub async fn ask(&self, question: &str, echo: bool) -> Option<String> {
        let (reporter, question) = (self.reporter.clone(), question.to_owned());
        let answer = wait_for_answer(move || reporter.ask(&question, echo)).await;
        answer.iter().filter(|_| !echo).for_each(|answer| secrets::conceal(answer));
        answer
    }

    /// For the debugger and `--step`. As in Ansible, only their answers may come through a pipe.
    pub async fn ask_for_command(&self, question: &str) -> Option<String> {
        if std::io::stdin().is_terminal() {
            return self.ask(question, true).await;
        }
        let question = inert(&secrets::mask(question));
        wait_for_answer(move || prompt::ask_pipe(&question).ok()).await
    }

    pub async fn close(&self) {
        self.sight.close();
        let jobs = std::mem::take(&mut *self.jobs.lock());
        if jobs.iter().any(|job| !job.is_finished()) {
            self.warn("waiting for the tasks with 'poll: 0' that cannot go on after the run");
        }
        if self.keeper.is_busy() {
            self.warn("tasks with 'poll: 0' go on from a process on this machine, which must stay up until they end");
        }
        let jobs_left: Vec<_> = jobs.iter().map(JoinHandle::abort_handle).collect();
        interrupt::with_grace(futures_util::future::join_all(jobs)).await;
        jobs_left.iter().for_each(AbortHandle::abort);
        self.pool.close().await;
    }
}

async fn wait_for_answer(ask: impl FnOnce() -> Option<String> + Send + 'static) -> Option<String> {
    let _disturbance = Disturbance::begin();
    let answer = interrupt::at_once(async { tokio::task::spawn_blocking(ask).await.ok()? }).await.flatten();
    if interrupt::is_asked() { Some(String::new()) } else { answer }
}
