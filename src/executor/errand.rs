//! One task on one host: its condition, its module and its retries.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::lookahead::always_runs;
use super::result::TaskResult;
use super::site::Site;
use super::task::Assignment;
use super::{arguments, background, cut_short};
use crate::foresight::Disturbance;
use crate::interrupt;
use crate::inventory::HostName;
use crate::map;
use crate::modules::{Conduct, Effect, Failure, Module, Surroundings};
use crate::playbook::{Action, Section, Task, first_false};
use crate::report::{News, Verdict};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value, templates_may_wait};
use crate::vars::{SPELLINGS, View};

const DEFAULT_RETRIES: i64 = 3;
const DEFAULT_DELAY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Errand {
    pub assignment: Arc<Assignment>,
    pub host: HostName,
}

/// The variables of one item of a loop, or of a task that has none.
#[derive(Clone)]
pub struct Turn {
    pub view: View,
    /// The loop's own variables.
    pub item: Map,
    pub templar: Templar,
    /// The variables of the task's delegate.
    pub delegates_view: Option<Box<View>>,
}

impl Turn {
    pub fn new(action: &str, view: View, item: Map) -> Self {
        let templar = if item.is_empty() { view.templar() } else { view.templar().with(item.clone()) };
        Self { view, item, templar: templar.for_action(action), delegates_view: None }
    }
}

impl Errand {
    pub fn task(&self) -> &Task {
        &self.assignment.task
    }

    /// Hosts take turns on one thread, which keeps their order, unless a lookup may make it wait.
    pub async fn run(&self) -> TaskResult {
        let Assignment { heading, queue, .. } = &*self.assignment;
        // What the file of `template` holds is not known yet.
        if heading.action != "template" && !templates_may_wait() {
            return self.run_here().await;
        }
        let _place = (heading.action == "group_by").then(|| queue.join(&self.host));
        // Dropping the set cancels the work, as a gate's deadline does.
        let (errand, mut apart) = (self.clone(), JoinSet::new());
        apart.spawn(async move { errand.run_here().await });
        match apart.join_next().await {
            Some(Ok(result)) => result,
            _ => Failure::invalid("the task ended without a result").into(),
        }
    }

    async fn run_here(&self) -> TaskResult {
        let turn = match self.first_turn() {
            Ok(turn) => turn,
            Err(error) => return error.into(),
        };
        match &self.task().looping {
            Some(looping) => self.each_item(looping, turn).await,
            None => {
                let mut result = self.once(&turn).await;
                self.register(&mut result, None, &turn);
                result
            }
        }
    }

    pub fn first_turn(&self) -> Result<Turn, Diagnostic> {
        let view = self.assignment.context.store.view(&self.assignment.frame, Some(&self.host))?;
        Ok(Turn::new(&self.assignment.heading.action, view, Map::new()))
    }

    pub fn report(&self, result: &TaskResult) {
        result.warnings.iter().filter(|_| !result.hidden).for_each(|warning| self.assignment.context.warn(warning));
        // The line for an include that succeeds comes when its file is loaded.
        if !(result.is_include && result.verdict == Verdict::Ok) {
            self.assignment.tell(&self.host, News::Finished(&result.finished()));
        }
    }

    pub async fn once(&self, turn: &Turn) -> TaskResult {
        let result = self.perform(turn).await.unwrap_or_else(TaskResult::from);
        self.conclude(result, &turn.templar)
    }

    /// Applies the keywords that hold however far the task got.
    pub fn conclude(&self, mut result: TaskResult, templar: &Templar) -> TaskResult {
        result.hidden |= self.no_log(templar).unwrap_or(true);
        if result.invalid && !crate::files::is_built_in(&self.task().origin.source.path) {
            result.mistake.get_or_insert_with(|| self.task().origin.clone());
        }
        if result.verdict == Verdict::Failed && result.delegate.is_none() {
            result.delegate = self.delegate(templar).unwrap_or_else(|_| self.written_delegate());
        }
        let tolerance = match result.verdict {
            Verdict::Failed if result.is_cut_short() => return result,
            Verdict::Failed => "ignore_errors",
            Verdict::Unreachable => "ignore_unreachable",
            Verdict::Ok | Verdict::Skipped => return result,
        };
        match self.task().scope.flag(tolerance, templar) {
            Ok(ignored) => result.ignored = ignored.unwrap_or(false),
            Err(error) => result.warnings.push(error.to_string()),
        }
        result
    }

    fn no_log(&self, templar: &Templar) -> Result<bool, Diagnostic> {
        Ok(self.task().scope.flag("no_log", templar)?.unwrap_or(self.assignment.context.settings.no_log))
    }

    async fn perform(&self, turn: &Turn) -> Result<TaskResult, Diagnostic> {
        // As in Ansible, the condition sees the delegate already.
        let delegate = self.delegate(&turn.templar)?;
        let delegated = delegate.as_ref().map(|delegate| self.delegated(turn, delegate)).transpose()?;
        let turn = delegated.as_ref().unwrap_or(turn);
        let (task, templar) = (self.task(), &turn.templar);
        if let Some(condition) = first_false(&task.scope.when, templar)? {
            return Ok(TaskResult::skipped_by(condition));
        }
        let hidden = self.no_log(templar)?;
        if let Action::Include(include) = &task.action {
            super::debugger::occasion(&task.scope, templar)?;
            let inclusion = include.inclusion(templar, &turn.item, &self.assignment.folder)?;
            return Ok(TaskResult { is_include: true, inclusions: vec![(inclusion, None)], ..TaskResult::default() });
        }
        let (module, mut arguments) = arguments::render(&self.assignment, templar)?;
        let notify = task.scope.get("notify", templar, "a handler's name or a list of them", arguments::texts)?;
        let hands_over = task.scope.flag("delegate_facts", templar)?.unwrap_or(false);
        let facts_owner = delegate.clone().filter(|_| hands_over);
        let site = Arc::new(Site::new(self, turn, delegate.clone(), hidden)?);
        self.check_keywords(&site, templar)?;
        if module.short_name() == "shell"
            && arguments.get("executable").is_none_or(Value::is_null)
            && let Some(shell) = site.shell()?
        {
            arguments.insert("executable", shell);
        }
        let mut result = self.until_satisfied(module, &arguments, &site, turn).await?;
        result.unjudged &= site.check_mode();
        result.is_of_debug = module.short_name() == "debug";
        if result.invalid && result.mistake.is_none() {
            let cause = arguments::refused(module, &arguments).or_else(|| arguments::quoted(&arguments, &result));
            result.mistake = cause.and_then(|name| task.origin_of_argument(&name));
        }
        result.lessons.iter_mut().for_each(|(owner, _)| owner.clone_from(&facts_owner));
        let address = site.delegates_address().filter(|_| result.verdict != Verdict::Unreachable);
        Ok(TaskResult { delegate, address, arguments, notify: notify.unwrap_or_default(), ..result })
    }

    pub fn delegate(&self, templar: &Templar) -> Result<Option<HostName>, Diagnostic> {
        match self.task().scope.rendered("delegate_to", templar)? {
            Some((name, origin)) if name.is_null() || name.as_str() == Some("") => {
                Err(origin.error("'delegate_to' is empty").help("use `omit` where there is no delegate"))
            }
            Some((Value::List(_) | Value::Map(_), origin)) => Err(origin.error("'delegate_to' must be one host")),
            other => Ok(other.map(|(name, _)| name.to_string().into())),
        }
    }

    /// For a label, where there is no one rendered name.
    pub fn written_delegate(&self) -> Option<HostName> {
        let (written, _) = self.task().scope.written("delegate_to").next_back()?;
        written.is_truthy().then(|| written.to_string().into())
    }

    /// Where the task's own host has no connection, address, user or port, a template reads the delegate's.
    pub fn delegated(&self, turn: &Turn, delegate: &str) -> Result<Turn, Diagnostic> {
        let mut delegates_view = self.assignment.context.store.view(&self.assignment.frame, Some(delegate))?;
        delegates_view.serve(&self.host, &turn.item);
        let theirs = delegates_view.templar();
        let names = SPELLINGS.into_iter().flatten().chain(["ansible_host", "ansible_ssh_host", "ansible_connection"]);
        let mut variables: Map = names.filter_map(|name| Some((name, theirs.variable(name).ok()??))).collect();
        // As in Ansible, a `local` from the keyword or from `-c` is used, but does not show.
        if delegates_view.layers().declared("ansible_connection").is_none()
            && variables.get("ansible_connection").and_then(Value::as_str) == Some("local")
        {
            variables.insert("ansible_connection", self.assignment.context.settings.connection.usual_transport());
        }
        let mut view = turn.view.clone();
        view.delegate(delegate, &variables);
        Ok(Turn {
            delegates_view: Some(delegates_view.into()),
            ..Turn::new(&self.assignment.heading.action, view, turn.item.clone())
        })
    }

    async fn until_satisfied(
        &self,
        module: &'static Module,
        arguments: &Map,
        site: &Arc<Site>,
        turn: &Turn,
    ) -> Result<TaskResult, Diagnostic> {
        let task = self.task();
        let is_gate = task.scope.section == Section::Gates;
        let implied = if task.until.is_empty() || is_gate { 0 } else { DEFAULT_RETRIES };
        let retries = u64::try_from(task.scope.int("retries", &turn.templar)?.unwrap_or(implied)).unwrap_or(0);
        let conduct = self.conduct(module);
        let mut _disturbance = (conduct == Conduct::Disturbing).then(Disturbance::begin);
        let mut attempt = 0;
        loop {
            attempt += 1;
            site.take_early_answers(conduct == Conduct::Foreseeable && attempt == 1);
            let mut result = self.call(module, arguments, site, &turn.templar).await?;
            if conduct == Conduct::Foreseeable && !always_runs(module, arguments) {
                self.assignment.context.sight.learn(result.changed && !site.check_mode());
            }
            if result.verdict == Verdict::Unreachable || result.aborted {
                return Ok(result);
            }
            if retries > 0 {
                result.values.insert("attempts", attempt);
            }
            self.judge(&mut result, turn);
            if retries == 0 && !is_gate {
                return Ok(result);
            }
            let unmet = match &task.until[..] {
                [] => (result.verdict == Verdict::Failed).then_some(None),
                until => match first_false(until, &self.seeing(&result, turn)) {
                    // What a gate's condition reads is often not there until the service is up.
                    Err(error) if is_gate => {
                        result.values.insert("until", error.message);
                        Some(None)
                    }
                    unmet => unmet?.map(Some),
                },
            };
            let Some(condition) = unmet else { return Ok(result) };
            if attempt > retries {
                // As in Ansible, `failed_when` has the last word.
                if is_gate || !result.values.contains("failed_when_result") {
                    if result.verdict == Verdict::Skipped {
                        result.values.insert("skipped", true);
                    }
                    result.verdict = Verdict::Failed;
                }
                match condition {
                    Some(condition) if is_gate => result.values.insert("wanted", condition.written()),
                    _ if is_gate => {}
                    _ => result.values.insert("attempts", retries),
                }
                return Ok(result);
            }
            _disturbance = Some(Disturbance::begin());
            self.assignment
                .tell(&self.host, News::Retrying { left: retries - attempt, delegate: site.delegate.as_deref() });
            let delay = task.scope.seconds("delay", &turn.templar)?.unwrap_or(DEFAULT_DELAY);
            interrupt::at_once(background::wait_to_retry(module, &result, site, delay)).await;
        }
    }

    async fn call(
        &self,
        module: &'static Module,
        arguments: &Map,
        site: &Arc<Site>,
        templar: &Templar,
    ) -> Result<TaskResult, Diagnostic> {
        let (scope, context) = (&self.task().scope, &self.assignment.context);
        let within_bounds = |limit: &Value| {
            limit.to_duration().filter(|_| limit.to_float().is_some_and(|it| (0.0..=1e8).contains(&it)))
        };
        let limit = scope.get("timeout", templar, "a number of seconds from 0 to 100000000", within_bounds)?;
        let limit = limit.or(context.settings.task_timeout).filter(|limit| !limit.is_zero());
        let lifetime = scope.seconds("async", templar)?.filter(|lifetime| !lifetime.is_zero());
        let poll = scope.seconds("poll", templar)?;
        if lifetime.is_some() && poll.is_some_and(|poll| poll.is_zero()) {
            context.sight.go_blind();
        }
        let work = async {
            match lifetime {
                Some(lifetime) => Box::pin(background::run(module, arguments, site, lifetime, poll)).await,
                None => module.call(arguments, &**site).await.into(),
            }
        };
        let work = cut_short::guarded(work);
        let mut result = match limit {
            None => work.await,
            Some(limit) => tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
                let failure = Failure::new(format!("Timed out after {} second(s).", limit.as_secs()));
                failure.with("timedout", map! { "period" => limit.as_secs() }).aborting().into()
            }),
        };
        // At once, since the verdict says whether the inventory changed.
        for effect in &result.effects {
            result.changed |= match effect {
                Effect::AddHost { name, groups, variables } => {
                    context.store.inventory.write().add_host(name, groups, variables)?
                }
                Effect::GroupBy { group, parents } => {
                    self.assignment.queue.wait_for_turn(&self.host).await;
                    context.store.inventory.write().add_to_group(&self.host, group, parents)?
                }
                _ => false,
            };
        }
        // A failure has no say in how it is shown, and Ansible spreads that of `assert` over several lines.
        result.always_shown |= result.verdict == Verdict::Failed
            && result.values.contains("assertion")
            && arguments.get("quiet").and_then(Value::to_bool) != Some(true);
        Ok(result)
    }
}
