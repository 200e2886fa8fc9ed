//! One call of a module on one host: the only place where changes are made.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::{Arguments, Change, Diff, Failure, Module, Outcome, Parameter, Restart, progress};
use crate::expect_reply;
use crate::host::{Host, Observer, Output, Process, Reply, Secret, Write};
use crate::secrets;
use crate::template::Templar;
use crate::value::{Map, Value};

/// Masking anything shorter would blot out ordinary words and numbers.
const SHORTEST_SECRET: usize = 4;

/// What the executor lends a module.
pub trait Surroundings: Send + Sync {
    /// The inventory name of the task's host, or of its delegate.
    fn host_name(&self) -> &str;

    /// Connects to an inventory host with its own credentials and this task's `become` and `environment`.
    fn connect<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Host, Failure>>;

    /// Connects to the controller itself, without `become`.
    fn controller(&self) -> BoxFuture<'_, Result<Host, Failure>>;

    /// Drops the connection to the task's host, so that the next request logs in afresh.
    fn disconnect(&self) -> BoxFuture<'_, ()>;

    /// The hosts of every batch so far, the current one included, of the plays that have gates.
    fn gated_hosts(&self) -> Vec<Arc<str>>;

    /// Tells the user something now, while the task is still running.
    fn announce(&self, message: &str);

    fn note_restart(&self, _restart: &Restart) {}

    fn note_transfer(&self, _done: u64, _total: Option<u64>) {}

    /// Asks the user. `None` if nobody is there to answer.
    fn ask<'a>(&'a self, _question: &'a str, _echo: bool) -> BoxFuture<'a, Option<String>> {
        Box::pin(async { None })
    }

    /// Has Ansible's own module or action plugin of this name take the whole call.
    fn in_python<'a>(&'a self, module: &'a Module, given: &'a Map) -> BoxFuture<'a, Outcome>;

    /// The task's `module_defaults` for a module.
    fn defaults_of(&self, module: &Module) -> Result<Map, Failure>;

    /// The setting `interpreter_python`.
    fn configured_python(&self) -> Option<&str>;

    fn templar(&self) -> &Templar;
    fn check_mode(&self) -> bool;
    fn diff_mode(&self) -> bool;
    fn verbosity(&self) -> u8;
}

pub struct Call<'a> {
    pub args: Arguments,
    given: &'a Map,
    surroundings: &'a dyn Surroundings,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    changed: bool,
    diffs: Vec<Diff>,
    warnings: Vec<String>,
    secrets: Vec<String>,
}

impl Module {
    /// Masks the secret arguments in all output from now on, whether or not they are valid.
    pub fn conceal_arguments(&self, given: &Map) {
        for (name, value) in given.iter() {
            match self.parameters().find(|parameter| name.as_str().is_some_and(|name| parameter.answers_to(name))) {
                Some(parameter) if parameter.secret => secrets::conceal_all(value),
                Some(parameter) if matches!(parameter.name, "url" | "repo") => {
                    value.as_str().and_then(secrets::password_in).into_iter().for_each(secrets::conceal);
                }
                _ => {}
            }
        }
    }

    /// Validates the rendered arguments and runs the module.
    pub async fn call(&self, given: &Map, surroundings: &dyn Surroundings) -> Outcome {
        self.conceal_arguments(given);
        let Some(run) = self.run.filter(|_| !self.needs_python(given)) else {
            return surroundings.in_python(self, given).await;
        };
        let args = match Arguments::validate(self, given) {
            Ok(args) => args,
            Err(error) => return Record::default().finish(Err(error.into())),
        };
        let call = Call { args, given, surroundings, record: Mutex::default() };
        for parameter in self.parameters().filter(|parameter| parameter.secret) {
            call.args.text(parameter.name).into_iter().for_each(|secret| call.conceal(secret));
        }
        let result = run(&call).await;
        std::mem::take(&mut *call.record.lock()).finish(result)
    }
}

impl Call<'_> {
    pub fn host_name(&self) -> &str {
        self.surroundings.host_name()
    }

    /// The task's host. A module that never asks for it never connects.
    pub async fn host(&self) -> Result<Observer, Failure> {
        self.other_host(self.host_name()).await
    }

    pub async fn other_host(&self, name: &str) -> Result<Observer, Failure> {
        Ok(self.surroundings.connect(name).await?.observer().clone())
    }

    pub async fn controller(&self) -> Result<Observer, Failure> {
        Ok(self.surroundings.controller().await?.observer().clone())
    }

    /// Makes the change, or in check mode only records it. Returns the last write's reply, or
    /// `None` if nothing was written.
    pub async fn apply(&self, change: impl Into<Change>) -> Result<Option<Reply>, Failure> {
        self.apply_through(self.surroundings.connect(self.host_name()), change.into()).await
    }

    /// As [`Self::apply`], on another host of the inventory.
    pub async fn apply_on(&self, host: &str, change: impl Into<Change>) -> Result<Option<Reply>, Failure> {
        self.apply_through(self.surroundings.connect(host), change.into()).await
    }

    pub async fn apply_on_controller(&self, change: impl Into<Change>) -> Result<Option<Reply>, Failure> {
        self.apply_through(self.surroundings.controller(), change.into()).await
    }

    async fn apply_through(
        &self,
        connection: BoxFuture<'_, Result<Host, Failure>>,
        change: Change,
    ) -> Result<Option<Reply>, Failure> {
        let mut last = None;
        if !self.check_mode() && !change.writes.is_empty() {
            let host = connection.await?;
            for write in change.writes {
                last = Some(progress::write(&host, write, self.surroundings).await?);
            }
        }
        let mut record = self.record.lock();
        record.changed = true;
        record.diffs.extend(change.diff.filter(|_| self.diff_mode()));
        Ok(last)
    }

    /// Runs a process as a change, whatever its exit status. `None` in check mode.
    pub async fn run(&self, process: Process) -> Result<Option<Output>, Failure> {
        Ok(self.apply(Write::Run(process)).await?.map(|reply| expect_reply!(reply, Output)).transpose()?)
    }

    /// Runs a process as a change, and fails with its output unless it succeeds.
    pub async fn run_checked(&self, process: Process) -> Result<(), Failure> {
        let command = process.argv.join(" ");
        match self.run(process).await? {
            Some(output) if output.timed_out => Err(Failure::new(format!("`{command}` did not end in time"))),
            Some(output) if !output.succeeded() => {
                let said = if output.stderr.is_empty() { output.stdout_text() } else { output.stderr_text() };
                Err(Failure::new(format!("`{command}` failed: {}", said.trim())).with("rc", output.status))
            }
            _ => Ok(()),
        }
    }

    /// A write that serves a change without being one, such as staging an upload. `None` in check mode.
    pub async fn prepare(&self, write: Write) -> Result<Option<Reply>, Failure> {
        if self.check_mode() {
            return Ok(None);
        }
        let host = self.surroundings.connect(self.host_name()).await?;
        Ok(Some(progress::write(&host, write, self.surroundings).await?))
    }

    /// Runs a process that is no change by itself, such as a validator. `None` in check mode.
    pub async fn run_unrecorded(&self, process: Process) -> Result<Option<Output>, Failure> {
        Ok(self.prepare(Write::Run(process)).await?.map(|reply| expect_reply!(reply, Output)).transpose()?)
    }

    /// Hands the work to another module, with that module's `module_defaults` and all arguments but
    /// those in `own`. Its changes count as this call's.
    pub async fn forward(&self, module: &Module, own: &[Parameter]) -> Result<super::Report, Failure> {
        let mut given = self.surroundings.defaults_of(module)?;
        let is_own = |name: &Value| own.iter().any(|parameter| parameter.answers_to(&name.to_string()));
        given.update(&self.given.iter().filter(|(name, _)| !is_own(name)).collect());
        let outcome = module.call(&given, self.surroundings).await;
        let mut record = self.record.lock();
        record.changed |= outcome.changed;
        record.diffs.extend(outcome.diffs);
        record.warnings.extend(outcome.warnings);
        outcome.result
    }

    /// Whether the task names the parameter at all, if only with a null.
    pub fn is_given(&self, name: &str) -> bool {
        self.given.contains(name)
    }

    pub fn has_changed(&self) -> bool {
        self.record.lock().changed
    }

    pub async fn disconnect(&self) {
        self.surroundings.disconnect().await;
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.record.lock().warnings.push(warning.into());
    }

    pub fn announce(&self, message: &str) {
        self.surroundings.announce(&self.record.lock().mask(message));
    }

    /// For the run's summary: a restart that was made, or in check mode would be.
    pub fn note_restart(&self, mut restart: Restart) {
        restart.reasons.iter_mut().for_each(|reason| *reason = self.record.lock().mask(reason));
        self.surroundings.note_restart(&restart);
    }

    /// For a terminal: how many bytes of a large file have moved.
    pub fn note_transfer(&self, done: u64, total: u64) {
        self.surroundings.note_transfer(done, Some(total));
    }

    pub async fn ask(&self, question: &str, echo: bool) -> Option<String> {
        self.surroundings.ask(question, echo).await
    }

    /// Masks this text in all output, and also in what the call's result registers.
    pub fn conceal(&self, secret: &str) {
        secrets::conceal(secret);
        if secret.len() >= SHORTEST_SECRET {
            self.record.lock().secrets.push(secret.to_owned());
        }
    }

    pub fn gated_hosts(&self) -> Vec<Arc<str>> {
        self.surroundings.gated_hosts()
    }

    pub fn configured_python(&self) -> Option<&str> {
        self.surroundings.configured_python()
    }

    pub fn templar(&self) -> &Templar {
        self.surroundings.templar()
    }

    /// For a module that must skip what cannot be predicted. Writes are held back without it.
    pub fn check_mode(&self) -> bool {
        self.surroundings.check_mode()
    }

    /// Lets a module avoid reading a file only to show it.
    pub fn diff_mode(&self) -> bool {
        self.surroundings.diff_mode()
    }

    pub fn verbosity(&self) -> u8 {
        self.surroundings.verbosity()
    }
}

impl Record {
    fn finish(mut self, mut result: Result<super::Report, Failure>) -> Outcome {
        let (mut diffs, mut warnings) = (std::mem::take(&mut self.diffs), std::mem::take(&mut self.warnings));
        if !self.secrets.is_empty() {
            // Longest first, or a secret inside another would leave the rest of that one showing.
            self.secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
            let mut texts: Vec<&mut String> = warnings.iter_mut().collect();
            texts.extend(diffs.iter_mut().flat_map(|diff| [&mut diff.before, &mut diff.after]));
            let values = match &mut result {
                Ok(report) => &mut report.values,
                Err(failure) => {
                    texts.push(&mut failure.message);
                    &mut failure.values
                }
            };
            *values = self.mask_map(values);
            texts.into_iter().for_each(|text| *text = self.mask(text));
        }
        Outcome { result, changed: self.changed, diffs, warnings }
    }

    fn mask(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, Secret::MASK))
    }

    fn mask_map(&self, map: &Map) -> Map {
        map.iter().map(|(key, value)| (key, self.mask_value(value))).collect()
    }

    fn mask_value(&self, value: &Value) -> Value {
        match value {
            Value::Str(text) => self.mask(text).into(),
            Value::Typed(kind, plain) => Value::Typed(*kind, self.mask_value(plain).into()),
            Value::List(items) => items.iter().map(|item| self.mask_value(item)).collect(),
            Value::Map(map) => self.mask_map(map).into(),
            other => other.clone(),
        }
    }
}
