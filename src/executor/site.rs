//! What the executor lends a module for one call.

use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::connection::Login;
use super::errand::{Errand, Turn};
use super::task::Assignment;
use crate::host::{Host, HostError, Target, Transport};
use crate::inventory::HostName;
use crate::modules::{Failure, Module, Outcome, Restart, Surroundings};
use crate::report::{JobState, News};
use crate::settings::LookAhead;
use crate::source::Diagnostic;
use crate::template::{Templar, TemplateError};
use crate::value::{Map, Value};
use crate::vars::View;

const LONGEST_PAUSE: Duration = Duration::from_secs(30);

type Environment = Arc<[(String, String)]>;

#[derive(Clone)]
pub struct Site {
    pub assignment: Arc<Assignment>,
    host: HostName,
    pub(super) delegate: Option<HostName>,
    turn: Turn,
    check_mode: bool,
    diff_mode: bool,
    pub(super) hidden: bool,
    /// Worked out on first use: most calls connect several times, and some never.
    target: OnceLock<Result<Target, Diagnostic>>,
    environment: OnceLock<Result<Environment, Diagnostic>>,
    /// Stands in for the task's host.
    stand_in: Option<Host>,
    takes_early_answers: Arc<AtomicBool>,
}

impl Site {
    pub fn new(errand: &Errand, turn: &Turn, delegate: Option<HostName>, hidden: bool) -> Result<Self, Diagnostic> {
        let (scope, settings) = (&errand.task().scope, &errand.assignment.context.settings);
        Ok(Self {
            assignment: errand.assignment.clone(),
            host: errand.host.clone(),
            delegate,
            turn: turn.clone(),
            check_mode: scope.flag("check_mode", &turn.templar)?.unwrap_or(settings.check),
            diff_mode: scope.flag("diff", &turn.templar)?.unwrap_or(settings.diff),
            hidden,
            target: OnceLock::new(),
            environment: OnceLock::new(),
            stand_in: None,
            takes_early_answers: Arc::default(),
        })
    }

    pub fn take_early_answers(&self, takes: bool) {
        let is_allowed = self.assignment.context.settings.look_ahead != LookAhead::Never;
        self.takes_early_answers.store(takes && is_allowed, Ordering::Relaxed);
    }

    pub fn through(&self, stand_in: Host) -> Self {
        Self { stand_in: Some(stand_in), ..self.clone() }
    }

    /// The task's host, without the task's `environment`.
    pub async fn bare_host(&self) -> Result<Host, Failure> {
        self.reach(self.host_name(), self.own_target()?).await
    }

    /// Only the login is tried again, since a command may have run before its connection broke.
    async fn reach(&self, host: &str, target: &Target) -> Result<Host, Failure> {
        let (context, mut failures) = (&self.assignment.context, 0);
        loop {
            let reached = context.pool.host(target).await;
            // A wrong password, sent again and again, locks the account.
            let by_key = matches!(&target.transport, Transport::Ssh(ssh) if ssh.password.is_none());
            if !by_key || !matches!(reached, Err(HostError::Unreachable(_))) {
                return Ok(reached?);
            }
            let own = self.declared(host, "ansible_ssh_retries")?.as_ref().and_then(Value::to_int);
            if i64::from(failures) >= own.unwrap_or(context.settings.connection.retries.into()) {
                return Ok(reached?);
            }
            tokio::time::sleep(Duration::from_secs(2u64.saturating_pow(failures)).min(LONGEST_PAUSE)).await;
            failures += 1;
        }
    }

    /// What `shell` runs, if the user chose it.
    pub fn shell(&self) -> Result<Option<Value>, Diagnostic> {
        let own = self.declared(self.host_name(), "ansible_shell_executable")?;
        Ok(own.or_else(|| self.assignment.context.settings.connection.shell.as_ref().map(Value::from)))
    }

    /// The variables of a host that is reached, and what renders them.
    fn variables_of(&self, host: &str) -> Result<(Cow<'_, View>, Templar), Diagnostic> {
        let view = match &self.turn.delegates_view {
            _ if host == &*self.host => return Ok((Cow::Borrowed(&self.turn.view), self.turn.templar.clone())),
            Some(view) if host == self.host_name() => Cow::Borrowed(&**view),
            _ => Cow::Owned(self.assignment.context.store.view(&self.assignment.frame, Some(host))?),
        };
        let templar = view.templar().with(self.turn.item.clone());
        Ok((view, templar))
    }

    /// Its facts are not asked.
    fn declared(&self, host: &str, name: &str) -> Result<Option<Value>, Diagnostic> {
        let (view, templar) = self.variables_of(host)?;
        let Some(written) = view.layers().declared(name) else { return Ok(None) };
        view.templar_of_served(name).unwrap_or(templar).render_optional(written).map_err(|error| error.diagnostic)
    }

    pub(super) fn variables_of_reached_host(&self) -> Result<Templar, Diagnostic> {
        Ok(self.variables_of(self.host_name())?.1)
    }

    pub(super) fn own_target(&self) -> Result<&Target, Failure> {
        self.target.get_or_init(|| self.target_of(self.host_name())).as_ref().map_err(|error| abort(error.clone()))
    }

    pub(super) fn tell_of_job(&self, id: &str, state: JobState) {
        self.assignment.tell(&self.host, News::Job { id: (!self.hidden).then_some(id), state });
    }

    pub(super) fn delegates_address(&self) -> Option<String> {
        self.ask_login(self.delegate.as_ref()?, |login| login.other_address()).ok()?
    }

    fn target_of(&self, host: &str) -> Result<Target, Diagnostic> {
        self.ask_login(host, |login| login.target())?
    }

    fn ask_login<T>(&self, host: &str, ask: impl FnOnce(Login) -> T) -> Result<T, Diagnostic> {
        let (view, own) = self.variables_of(host)?;
        Ok(ask(Login { assignment: &self.assignment, host, view: &view, own: &own, keywords: &self.turn.templar }))
    }

    pub(super) fn environment(&self) -> Result<Environment, Diagnostic> {
        self.environment.get_or_init(|| self.render_environment()).clone()
    }

    fn render_environment(&self) -> Result<Environment, Diagnostic> {
        let mut all = Map::new();
        for (written, origin) in self.assignment.task.scope.written("environment") {
            let parts = written.one_or_many().iter().map(|part| self.render_part_of_environment(part));
            let parts = parts.collect::<Result<Vec<_>, _>>().map_err(|error| error.diagnostic.at(origin))?;
            for part in parts.iter().flatten() {
                match part {
                    Value::Map(variables) => all.update(variables),
                    empty if !empty.is_truthy() => {}
                    _ => self
                        .assignment
                        .context
                        .warn(&format!("'environment' is no mapping, and was left out (at {origin})")),
                }
            }
        }
        Ok(all.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect())
    }

    /// As in Ansible, an entry that needs `ansible_env` is left out until the facts are there.
    fn render_part_of_environment(&self, part: &Value) -> Result<Option<Value>, TemplateError> {
        let Value::Map(entries) = part else { return self.turn.templar.render_optional(part) };
        let mut rendered = Map::new();
        for (name, value) in entries.iter() {
            match self.turn.templar.render_optional(value) {
                Err(error) if error.undefined && error.diagnostic.message.contains("'ansible_env") => {}
                value => value?.into_iter().for_each(|value| rendered.insert(name, value)),
            }
        }
        Ok(Some(rendered.into()))
    }
}

fn abort(error: Diagnostic) -> Failure {
    Failure::from(error).aborting()
}

impl Surroundings for Site {
    fn host_name(&self) -> &str {
        self.delegate.as_ref().unwrap_or(&self.host)
    }

    fn connect<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Host, Failure>> {
        Box::pin(async move {
            let environment = self.environment().map_err(abort)?;
            let connected = match &self.stand_in {
                _ if host != self.host_name() => {
                    self.assignment.context.pool.host(&self.target_of(host).map_err(abort)?).await?
                }
                Some(stand_in) => stand_in.clone(),
                None if self.takes_early_answers.load(Ordering::Relaxed) => {
                    self.assignment.context.pool.remembering(self.own_target()?, &self.bare_host().await?)
                }
                None => self.bare_host().await?,
            };
            Ok(connected.with_environment(environment))
        })
    }

    fn controller(&self) -> BoxFuture<'_, Result<Host, Failure>> {
        let target =
            Target { transport: Transport::Local { directory: self.assignment.folder.clone() }, escalation: None };
        Box::pin(async move { Ok(self.assignment.context.pool.host(&target).await?) })
    }

    fn disconnect(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            if let Ok(target) = self.own_target() {
                self.assignment.context.pool.reset(&target.transport).await;
            }
        })
    }

    fn gated_hosts(&self) -> Vec<Arc<str>> {
        self.assignment.context.ledger.lock().gated.iter().cloned().collect()
    }

    fn announce(&self, message: &str) {
        if !self.hidden {
            self.assignment.tell(&self.host, News::Notice(message));
        }
    }

    fn note_restart(&self, restart: &Restart) {
        if !self.hidden {
            self.assignment.tell(self.host_name(), News::Restart(restart));
        }
    }

    fn note_transfer(&self, done: u64, total: Option<u64>) {
        self.assignment.tell(&self.host, News::Transfer { done, total });
    }

    fn ask<'a>(&'a self, question: &'a str, echo: bool) -> BoxFuture<'a, Option<String>> {
        Box::pin(self.assignment.context.ask(question, echo))
    }

    fn in_python<'a>(&'a self, module: &'a Module, given: &'a Map) -> BoxFuture<'a, Outcome> {
        Box::pin(self.call_foreign(module, given, None))
    }

    fn defaults_of(&self, module: &Module) -> Result<Map, Failure> {
        Ok(super::arguments::defaults(&self.assignment, module, &self.turn.templar)?)
    }

    fn templar(&self) -> &Templar {
        &self.turn.templar
    }

    fn check_mode(&self) -> bool {
        self.check_mode
    }

    fn diff_mode(&self) -> bool {
        self.diff_mode
    }

    fn configured_python(&self) -> Option<&str> {
        self.assignment.context.settings.modules.interpreter.as_deref()
    }

    fn verbosity(&self) -> u8 {
        self.assignment.context.settings.verbosity
    }
}
