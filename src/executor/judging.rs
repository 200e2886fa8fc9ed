//! What a task's own keywords make of its result.

use super::errand::{Errand, Turn};
use super::result::{NO_TRACEBACK, TaskResult};
use super::site::Site;
use crate::playbook::{Condition, first_false};
use crate::report::Verdict;
use crate::source::Diagnostic;
use crate::template::Templar;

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
        super::debugger::occasion(scope, templar)?;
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
                _ => result.overrule(name, if holds { Verdict::Failed } else { Verdict::Ok }),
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
                result.mistake = error.origin;
                result.overrule(name, Verdict::Failed);
                None
            }
        }
    }
}

impl TaskResult {
    /// `name` is such as `failed_when_result`.
    fn overrule(&mut self, name: &str, verdict: Verdict) {
        if std::mem::replace(&mut self.verdict, verdict) == Verdict::Failed {
            self.values.remove("exception");
            self.values.insert(name.replace("result", "suppressed_exception"), NO_TRACEBACK);
        }
    }
}
