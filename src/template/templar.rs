//! The front door: rendering against one set of variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::compile::Mode;
use super::fault::{Fault, Result};
use super::object::{Python, export, list};
use super::scope::Scope;
use super::{Engine, FileOptions, TemplateError, Variables, file, lookups, machine};
use crate::source::Diagnostic;
use crate::value::{Authored, Map, Value};
use crate::vault::Keyring;

/// Renders against one set of variables. Cheap to make and to clone.
#[derive(Clone)]
pub struct Templar {
    pub(super) engine: Arc<Engine>,
    pub(super) variables: Arc<dyn Variables>,
}

impl Templar {
    pub fn new(engine: Arc<Engine>, variables: Arc<dyn Variables>) -> Self {
        Self { engine, variables }
    }

    pub fn variables(&self) -> &Arc<dyn Variables> {
        &self.variables
    }

    pub fn keyring(&self) -> &Keyring {
        &self.engine.keyring
    }

    /// The same variables with `extra` laid over them.
    pub fn with(&self, extra: Map) -> Self {
        Self::new(self.engine.clone(), Arc::new(Overlay { extra, base: self.variables.clone() }))
    }

    /// Renders every template inside `value`. Entries that are `omit` are dropped; `None` means
    /// that the value itself is.
    pub fn render_optional(&self, value: &Value) -> Result<Option<Value>, TemplateError> {
        self.in_scope(|scope| scope.finish(value))
    }

    /// As [`Self::render_optional`], where `omit` has no meaning and is an error.
    pub fn render(&self, value: &Value) -> Result<Value, TemplateError> {
        self.in_scope(|scope| {
            scope.finish(value)?.ok_or_else(|| match value {
                Value::Template(authored) => misplaced_omit().at(&authored.origin),
                _ => misplaced_omit(),
            })
        })
    }

    /// A variable, rendered; `None` if there is none of that name.
    pub fn variable(&self, name: &str) -> Result<Option<Value>, TemplateError> {
        match self.variables.get(name) {
            Some(value) if !value.is_literal() => self.in_scope(|scope| scope.entering(name).finish(&value)),
            literal => Ok(literal),
        }
    }

    /// A bare expression, as in `debug: var=`.
    pub fn evaluate(&self, expression: &Authored) -> Result<Value, TemplateError> {
        self.in_scope(|scope| expression_value(scope, expression, Mode::Expression))
    }

    /// A `when`, `until`, `changed_when`, `failed_when` or `assert` expression.
    pub fn holds(&self, condition: &Authored) -> Result<bool, TemplateError> {
        self.in_scope(|scope| holds(scope, condition).map_err(|fault| fault.at(&condition.origin)))
    }

    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<String, TemplateError> {
        self.in_scope(|scope| machine::as_text(&file::render(scope, path, options)?))
    }

    /// The items of `with_NAME: terms`. The terms come unrendered.
    pub fn query(&self, name: &str, terms: &Value) -> Result<Vec<Value>, TemplateError> {
        self.query_for_action("", name, terms)
    }

    /// As [`Self::query`]. The task's action tells `first_found` to look in `templates` or `vars`.
    pub fn query_for_action(&self, action: &str, name: &str, terms: &Value) -> Result<Vec<Value>, TemplateError> {
        self.in_scope(|scope| {
            let terms = scope.import(terms)?;
            let terms = if terms.as_list().is_some() { terms.lazy_items()? } else { vec![terms] };
            let items = export(&list(lookups::for_loop(scope, action, name, terms)?))?;
            Ok(items.as_ref().and_then(Value::as_list).unwrap_or_default().to_vec())
        })
    }

    fn in_scope<T>(&self, work: impl FnOnce(&Scope) -> Result<T>) -> Result<T, TemplateError> {
        work(&Scope::new(self.clone())).map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> TemplateError {
        let undefined = fault.is_undefined();
        let mut diagnostic = fault.diagnostic;
        if let Some(name) = &fault.missing {
            diagnostic = diagnostic.suggest(name, self.variables.names().iter().map(AsRef::as_ref));
        }
        // A cycle is shown once around.
        let distinct = fault.trail.iter().collect::<IndexSet<_>>().len();
        if let Some(trail) = fault.trail.get(..fault.trail.len().min(distinct + 1)).filter(|trail| !trail.is_empty()) {
            diagnostic.message.push_str(&format!(", reached through {}", trail.join(" -> ")));
        }
        TemplateError { diagnostic, undefined }
    }
}

fn misplaced_omit() -> Fault {
    Fault::new("'omit' has no meaning here").help("it only removes a module's argument, a keyword or an entry")
}

fn expression_value(scope: &Scope, expression: &Authored, mode: Mode) -> Result<Value> {
    scope.finish_as(expression, mode)?.ok_or_else(|| misplaced_omit().at(&expression.origin))
}

fn holds(scope: &Scope, condition: &Authored) -> Result<bool> {
    let text = condition.text.trim();
    if text.is_empty() {
        return Err(Fault::new("the condition is empty").help("remove it, or write an expression"));
    }
    let is_template = ["{{", "{%", "{#"].iter().any(|open| text.starts_with(open))
        && ["}}", "%}", "#}"].iter().any(|close| text.ends_with(close));
    let result = if is_template {
        expression_value(scope, &Authored { text: text.into(), origin: condition.origin.clone() }, Mode::Template)?
    } else {
        expression_value(scope, condition, Mode::Condition)?
    };
    match result {
        Value::Bool(flag) => Ok(flag),
        other => {
            Err(Fault::new(format!("a condition must be true or false, but this one gave a {}", other.type_name()))
                .help(match is_template {
                    true => "write the condition itself, without {{ }}",
                    false => "compare it, or use '| bool', '| length > 0' or 'is truthy'",
                }))
        }
    }
}

struct Overlay {
    extra: Map,
    base: Arc<dyn Variables>,
}

impl Variables for Overlay {
    fn get(&self, name: &str) -> Option<Value> {
        self.extra.get(name).cloned().or_else(|| self.base.get(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.base.names().into_iter().chain(self.extra.names()).collect::<IndexSet<_>>().into_iter().collect()
    }

    fn host_names(&self) -> Vec<Arc<str>> {
        self.base.host_names()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Variables>> {
        self.base.of_host(host)
    }

    fn hosts_matching(&self, pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        self.base.hosts_matching(pattern)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.base.search_path()
    }
}
