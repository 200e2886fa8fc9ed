//! One task for the hosts that have reached it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::batch::Batch;
use super::context::Context;
use super::errand::Errand;
use super::queue::Queue;
use super::rules::Strategy;
use super::state::Seat;
use super::walk::Cover;
use super::{Fatal, arguments, connection};
use crate::interrupt;
use crate::plan::{Node, NodeId};
use crate::playbook::{Action, ModuleName, Section, Task, catalog};
use crate::python::modules::Library;
use crate::report::{Event, Heading, News};
use crate::settings::UNSUPPORTED_VARIABLES;
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::vars::{Frame, Level};

/// A task at its place in the plan: what is the same for all its hosts.
pub struct Assignment {
    pub context: Arc<Context>,
    pub task: Arc<Task>,
    pub heading: Heading,
    /// The `name` keyword, rendered.
    pub name: Option<String>,
    pub frame: Frame,
    /// `playbook_dir`.
    pub folder: std::path::PathBuf,
    pub library: Library,
    /// By the keyword, or because its module always does.
    pub run_once: bool,
    /// Only the keyword hands the result to the other hosts.
    pub shares_result: bool,
    pub any_errors_fatal: bool,
    pub queue: Queue,
    throttle: Option<Arc<Semaphore>>,
}

impl Assignment {
    pub fn tell(&self, host: &str, news: News) {
        self.context.emit(Event::Host { task: &self.heading, host, news });
    }
}

impl Batch<'_> {
    pub async fn task(&self, id: NodeId, task: &Arc<Task>, seats: &[Seat], cover: Cover) -> Result<(), Fatal> {
        let Some(first) = seats.first() else { return Ok(()) };
        let mut assignment = self.assign(id, task, *first)?;
        match &task.action {
            Action::Meta(meta) => return self.meta(*meta, &assignment, seats, cover).await,
            Action::Mistake(error) if catalog::short(&task.action_name) == "meta" => {
                return Err((**error).clone().into());
            }
            _ => {}
        }
        let is_linear = self.rules.strategy == Strategy::Linear;
        // Under the other strategies, Ansible lets a templated action run for each host.
        let is_templated = matches!(task.action, Action::Module { module: ModuleName::Templated(_), .. });
        let may_matter = if is_linear { seats.len() > 1 } else { !is_templated };
        if may_matter && Box::pin(self.module_runs_once(&assignment, *first)).await == Some(true) {
            if !is_linear {
                let error = task.origin.error(format!("{} runs once for all hosts", assignment.heading.action));
                return Err(error.help("move it to a play whose strategy is linear").into());
            } else if let Some(assignment) = Arc::get_mut(&mut assignment) {
                assignment.run_once = true;
            }
        }
        if !self.is_confirmed(&assignment.heading).await? {
            return Ok(());
        }
        self.context.emit(Event::TaskStarted(&assignment.heading));
        let run = async |errand: Errand| {
            let result = errand.run().await;
            errand.report(&result);
            result
        };
        // Boxed, since this future is part of every level of a deep include.
        let work = self.context.meanwhile(self.for_each(&assignment, seats, run), || self.look_past(id, seats));
        let mut results = Box::pin(work).await;
        seats.iter().for_each(|seat| self.context.sight.leave(id, &self.hosts[*seat]));
        Box::pin(self.debug(&assignment, &mut results)).await?;
        let inclusions = self.gather_inclusions(&mut results);
        // No rescue will run any more.
        self.settle(&assignment, results, if interrupt::is_asked() { Cover::default() } else { cover })?;
        self.include(&assignment, inclusions, cover).await
    }

    /// Keywords that govern all the hosts are rendered for the first, as in Ansible.
    pub fn assign(&self, node: NodeId, task: &Arc<Task>, first: Seat) -> Result<Arc<Assignment>, Fatal> {
        let (mut frame, folder) = {
            let stage = self.stage.lock();
            (stage.frame_at(&task.scope, &task.origin), stage.folder.clone())
        };
        frame.layers.set(Level::Roster, &self.state.lock().roster_variables(self.hosts));
        frame.layers.set(Level::Implied, &connection::implied_variables(&task.scope, &self.context.settings));
        let view = self.context.store.view(&frame, Some(&self.hosts[first]))?;
        let asks =
            |name: &&str| view.layers().declared(name).is_some_and(|it| it.is_truthy() && it.to_bool() != Some(false));
        for name in UNSUPPORTED_VARIABLES.into_iter().filter(asks) {
            self.context.warn(&format!("the variable {name} is not supported, and has no effect"));
        }
        let templar = view.templar();
        let is_handler = task.scope.section == Section::Handlers;
        // The tasks that a handler includes are named as any others.
        let for_all = (is_handler && matches!(self.node(node), Node::Handler(..)))
            .then(|| self.handler_name(&self.stage.lock(), task))
            .flatten();
        let name = for_all.or_else(|| self.context.name_of(task, &templar));
        let (action, once_per_batch) = match &task.action {
            Action::Module { module: ModuleName::Native(module), .. } => (module.short_name(), module.once_per_batch),
            Action::Meta(_) => ("meta", false),
            _ => (task.action_name.as_str(), false),
        };
        // A value that is no boolean fails the task on the hosts that it then reaches.
        let flag = |name| task.scope.get(name, &templar, "", |value| value.to_bool().or(Some(value.is_truthy())));
        let any_errors_fatal = flag("any_errors_fatal")?.unwrap_or(self.context.settings.any_errors_fatal);
        let run_once = flag("run_once")?.unwrap_or(false);
        if self.rules.strategy != Strategy::Linear {
            let unheeded = [
                ("run_once", run_once),
                ("any_errors_fatal", any_errors_fatal),
                ("max_fail_percentage", self.rules.max_fail_percentage.is_some()),
            ];
            for (keyword, _) in unheeded.iter().filter(|(_, is_set)| *is_set) {
                self.context.warn(&format!("'{keyword}' has no effect unless the strategy is linear"));
            }
        }
        Ok(Arc::new(Assignment {
            context: self.context.clone(),
            heading: Heading {
                node,
                section: task.scope.section,
                title: task.title(name.clone()).trim().to_owned(),
                action: action.to_owned(),
                role: task.scope.role.as_ref().map(|role| role.full_name.clone()),
                written_action: task.action_name.clone(),
                origin: task.origin.clone(),
                check_mode: flag("check_mode").ok().flatten().unwrap_or(self.context.settings.check),
                topics: name.iter().chain(&task.listen).filter(|_| is_handler).cloned().collect(),
            },
            run_once: run_once || once_per_batch,
            shares_result: run_once && self.rules.strategy == Strategy::Linear,
            any_errors_fatal,
            queue: Queue::default(),
            throttle: self.throttle(node, task, &templar)?,
            task: task.clone(),
            name,
            frame,
            folder,
            library: self.context.loader.library(),
        }))
    }

    /// What goes wrong here goes wrong again for each host, and is told then.
    async fn module_runs_once(&self, assignment: &Assignment, first: Seat) -> Option<bool> {
        let Assignment { task, library, frame, .. } = assignment;
        let Action::Module { module, .. } = &task.action else { return None };
        if let ModuleName::Native(native) = module
            && !library.has_action(&task.action_name)
        {
            return Some(native.once_per_batch);
        }
        let templar = self.context.store.view(frame, Some(&self.hosts[first])).ok()?.templar();
        let (module, collections) = (arguments::resolve(assignment, module, &templar).ok()?, &task.scope.collections);
        if !module.is_foreign() || !self.context.loader.modules().leads_to_action(module.name, collections).ok()? {
            return Some(module.once_per_batch);
        }
        self.context.catalog.runs_once(templar.helper(), module.name, collections).await.ok()
    }

    fn throttle(&self, node: NodeId, task: &Task, templar: &Templar) -> Result<Option<Arc<Semaphore>>, Diagnostic> {
        let limit = task
            .scope
            .int("throttle", templar)?
            .and_then(|limit| usize::try_from(limit).ok())
            .filter(|limit| *limit > 0);
        let shared = |limit: usize| {
            self.state
                .lock()
                .throttles
                .entry(node)
                .or_insert_with(|| Semaphore::new(limit.min(self.rules.forks)).into())
                .clone()
        };
        Ok(limit.map(shared))
    }

    /// Within `forks` and `throttle`. The results are in the order of the hosts.
    pub async fn for_each<T>(
        &self,
        assignment: &Arc<Assignment>,
        seats: &[Seat],
        work: impl AsyncFn(Errand) -> T,
    ) -> Vec<(Seat, T)> {
        let seats = if assignment.run_once { &seats[..seats.len().min(1)] } else { seats };
        let one = async |seat: Seat| {
            let _turn = match &assignment.throttle {
                Some(throttle) => Some(throttle.acquire().await),
                None => None,
            };
            let _fork = self.forks.acquire().await;
            if interrupt::is_asked() {
                return None;
            }
            assignment.tell(&self.hosts[seat], News::Started);
            Some((seat, work(Errand { assignment: assignment.clone(), host: self.hosts[seat].clone() }).await))
        };
        let mut results: Vec<_> = stream::iter(seats)
            .map(|seat| one(*seat))
            .buffer_unordered(self.rules.forks)
            .filter_map(std::future::ready)
            .collect()
            .await;
        results.sort_by_key(|(seat, _)| *seat);
        results
    }

    /// `--step`.
    async fn is_confirmed(&self, task: &Heading) -> Result<bool, Diagnostic> {
        if !self.context.stepping.load(Ordering::Relaxed) {
            return Ok(true);
        }
        let question = format!("Perform task: TASK: {} (N)o/(y)es/(c)ontinue: ", task.title);
        let answer = self.context.ask_for_command(&question).await;
        let missing = || Diagnostic::new("--step needs a terminal to ask on, or its answers on standard input");
        let answer = answer.ok_or_else(missing)?.trim().to_lowercase();
        let goes_on = matches!(answer.as_str(), "c" | "continue");
        self.context.stepping.store(!goes_on, Ordering::Relaxed);
        Ok(goes_on || matches!(answer.as_str(), "y" | "yes"))
    }
}
