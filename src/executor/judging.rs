//! What a task's own keywords make of its result.

use super::errand::{Errand, Turn};
use super::result::{NO_TRACEBACK, TaskResult};
use super::site::Site;
use crate::map;
use crate::playbook::{Condition, first_false};
use crate::report::{Part, Verdict};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::Value;

/// Each variable of `register`, and its value.
type Registered<'a> = Vec<(&'a str, Result<Value, Diagnostic>)>;

impl Errand {
    /// As in Ansible, a wrong keyword fails the task even if its module has no use for it.
    pub fn check_keywords(&self, site: &Site, templar: &Templar) -> Result<(), Diagnostic> {
        let scope = &self.task().scope;
        for name in ["become_exe", "become_flags", "become_method", "become_user", "remote_user"] {
            scope.rendered(name, templar)?;
        }
        for name in ["any_errors_fatal", "become", "ignore_errors", "ignore_unreachable", "run_once"] {
            scope.flag(name, templar)?;
        }
        scope.check_tags().map_err(|error| error.at(&self.task().origin))?;
        scope.int("port", templar)?;
        scope.seconds("delay", templar)?;
        site.environment().map(drop)
    }

    /// `changed_when` and then `failed_when`, which sees what the first decided.
    pub fn judge(&self, result: &mut TaskResult, turn: &Turn) {
        let task = self.task();
        for (name, conditions) in
            [("changed_when_result", &task.changed_when), ("failed_when_result", &task.failed_when)]
        {
            if conditions.is_empty() || result.verdict == Verdict::Skipped {
                continue;
            }
            let Some(holds) = self.decide(name, conditions, result, turn) else { return };
            match name {
                "changed_when_result" => result.changed = holds,
                _ if holds => result.verdict = Verdict::Failed,
                _ => {
                    if std::mem::replace(&mut result.verdict, Verdict::Ok) == Verdict::Failed {
                        result.values.remove("exception");
                        result.values.insert("failed_when_suppressed_exception", NO_TRACEBACK);
                    }
                }
            }
        }
    }

    /// Whether the conditions hold, which the result keeps under `name`. If they cannot be evaluated, it has failed.
    pub fn decide(&self, name: &str, conditions: &[Condition], result: &mut TaskResult, turn: &Turn) -> Option<bool> {
        match first_false(conditions, &self.seeing(result, turn)) {
            Ok(unmet) => {
                result.values.insert(name, unmet.is_none());
                Some(unmet.is_none())
            }
            Err(error) => {
                // The module's own message is often why the condition could not be evaluated.
                result.values.insert(name, error.to_string());
                result.values.entries_mut().entry("msg".into()).or_insert_with(|| error.to_string().into());
                (result.verdict, result.mistake) = (Verdict::Failed, error.origin);
                None
            }
        }
    }

    /// The variables with the result registered and its facts known.
    pub fn seeing(&self, result: &TaskResult, turn: &Turn) -> Templar {
        let (templar, registered) = self.registering(result, None, turn);
        templar.with(registered.into_iter().filter_map(|(name, value)| Some((name, value.ok()?))).collect())
    }

    /// `last` is the result of a loop's last item.
    pub fn register(&self, result: &mut TaskResult, last: Option<&Value>, turn: &Turn) {
        if self.task().registers.is_empty() {
            return;
        }
        for (name, value) in self.registering(result, last, turn).1 {
            match value {
                Ok(value) => result.registered.insert(name, value),
                Err(error) if result.verdict == Verdict::Ok && !matches!(result.part, Part::Item(_)) => {
                    result.part = Part::Whole;
                    result.fail_with(&error);
                }
                Err(_) => {}
            }
        }
    }

    fn registering(&self, result: &TaskResult, last: Option<&Value>, turn: &Turn) -> (Templar, Registered<'_>) {
        let whole = Value::from(result.as_map());
        let (mut view, mut locals) = (turn.view.clone(), turn.item.clone());
        view.task.result = Some(whole.clone());
        if let Some(last) = last {
            locals.insert("_task", map! { "result" => last, "polymorphic_result" => &whole, "loop_result" => &whole });
        }
        result
            .lessons
            .iter()
            .filter(|(owner, _)| owner.is_none() && last.is_none())
            .for_each(|(_, lesson)| view.learn(lesson));
        let templar = view.templar().with(locals);
        let values = self.task().registers.iter().map(|register| match &register.projection {
            Some(expression) => {
                (register.name.as_str(), templar.evaluate(expression).map_err(|error| error.diagnostic))
            }
            None => (register.name.as_str(), Ok(whole.clone())),
        });
        let values = values.collect();
        (templar, values)
    }
}
