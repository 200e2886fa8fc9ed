//! `register`: the variables that a task makes of its result, while it runs and when it has ended.

use super::errand::{Errand, Turn};
use super::result::TaskResult;
use crate::map;
use crate::playbook::Register;
use crate::report::{Part, Verdict};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};

const UNREGISTERED: &str = "{{ undef('its expression under register failed') }}";

impl Errand {
    /// For the task's own conditions: the variables with the result registered and its facts known.
    pub fn seeing(&self, result: &TaskResult, turn: &Turn) -> Templar {
        self.with_result(result, &unfinished(result), None, turn)
    }

    /// For the later items of a loop. What cannot be evaluated yet is left out.
    pub fn register_item(&self, result: &mut TaskResult, turn: &Turn) {
        if !self.task().registers.is_empty() {
            let whole = unfinished(result);
            let templar = self.with_result(result, &whole, None, turn);
            let entry = |register: &Register| Some((register.name.clone(), value_of(register, &whole, &templar).ok()?));
            result.registered = self.task().registers.iter().filter_map(entry).collect();
        }
    }

    /// `last` is the result of a loop's last item.
    pub fn register(&self, result: &mut TaskResult, last: Option<&Value>, turn: &Turn) {
        if self.task().registers.is_empty() {
            return;
        }
        let whole = Value::from(result.as_map());
        let templar = self.with_result(result, &whole, last, turn);
        for register in &self.task().registers {
            let value = value_of(register, &whole, &templar).unwrap_or_else(|error| {
                // As in Ansible, `failed_when` has the last word.
                if result.verdict != Verdict::Failed && !result.values.contains("failed_when_result") {
                    result.part = Part::Whole;
                    result.fail_with(&error);
                    *result = self.conclude(std::mem::take(result), &turn.templar);
                }
                Value::authored(UNREGISTERED, &self.task().origin)
            });
            result.registered.insert(&register.name, value);
        }
    }

    /// An expression is evaluated when it is read, so each may use the others.
    fn with_result(&self, result: &TaskResult, whole: &Value, last: Option<&Value>, turn: &Turn) -> Templar {
        let has_expressions = || self.task().registers.iter().any(|register| register.projection.is_some());
        let delegated =
            result.delegate.as_ref().filter(|_| has_expressions()).and_then(|it| self.delegated(turn, it).ok());
        let (mut view, mut locals) = (delegated.as_ref().unwrap_or(turn).view.clone(), turn.item.clone());
        view.task.result = Some(whole.clone());
        if let Some(last) = last {
            locals.insert("_task", map! { "result" => last, "polymorphic_result" => whole, "loop_result" => whole });
        }
        result.lessons.iter().filter(|(owner, _)| owner.is_none()).for_each(|(_, lesson)| view.learn(lesson));
        for Register { name, projection } in &self.task().registers {
            // In a statement, since backslashes are read there as in an expression.
            let lazy = projection.as_ref().map(|expression| {
                Value::authored(
                    &format!("{{% set __value = {} %}}{{{{ __value }}}}", expression.text),
                    &expression.origin,
                )
            });
            locals.insert(name, lazy.unwrap_or_else(|| whole.clone()));
        }
        view.templar().with(locals)
    }
}

fn value_of(register: &Register, whole: &Value, templar: &Templar) -> Result<Value, Diagnostic> {
    match &register.projection {
        Some(expression) => templar.evaluate(expression).map_err(|error| error.diagnostic),
        None => Ok(whole.clone()),
    }
}

/// As in Ansible, a result has these lists until its task has ended, even if they are empty.
fn unfinished(result: &TaskResult) -> Value {
    let mut values: Map = result.as_map();
    for name in ["warnings", "deprecations"] {
        values.entries_mut().entry(name.into()).or_insert_with(|| Value::List(Default::default()));
    }
    values.into()
}
