//! Jinja as Ansible reads it.
#![allow(unused)]

mod python;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use python::regex::{Captures, PythonRegex, RegexFlags, python_regex};

use crate::source::Diagnostic;
use crate::value::{Authored, Map, Value};
use crate::vault::Keyring;

/// The variables that a template sees, with precedence already settled.
pub trait Variables: Send + Sync {
    /// The value as it was written: it may still hold templates.
    fn get(&self, name: &str) -> Option<Value>;

    fn names(&self) -> Vec<Arc<str>>;

    /// The keys of `hostvars`.
    fn host_names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    /// `hostvars[host]`, whose templates are rendered against that host's own variables.
    fn of_host(&self, _host: &str) -> Option<Arc<dyn Variables>> {
        None
    }

    /// The hosts that a pattern selects, for the `inventory_hostnames` lookup.
    fn hosts_matching(&self, _pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        Ok(Vec::new())
    }

    /// Where relative file names are looked for.
    fn search_path(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Variables for Map {
    fn get(&self, name: &str) -> Option<Value> {
        Map::get(self, name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.keys().filter_map(|key| key.as_str().map(Arc::from)).collect()
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{diagnostic}")]
pub struct TemplateError {
    pub diagnostic: Diagnostic,
    /// The cause is an undefined variable, which some callers tolerate.
    pub undefined: bool,
}

/// What all renderings of a run share: filters, tests, lookups and compiled templates.
pub struct Engine {
    keyring: Arc<Keyring>,
}

impl Engine {
    pub fn new(keyring: Arc<Keyring>) -> Arc<Self> {
        Arc::new(Self { keyring })
    }
}

/// How a template file is read. A `#jinja2:` header overrides it.
#[derive(Debug, Clone, Default)]
pub struct FileOptions {
    /// The `template` module's own options, such as `trim_blocks` and `variable_start_string`.
    pub syntax: Map,
    /// Variables laid over the task's, such as `template_destpath`.
    pub variables: Map,
}

/// Renders against one set of variables. Cheap to make and to clone.
#[derive(Clone)]
pub struct Templar {
    engine: Arc<Engine>,
    variables: Arc<dyn Variables>,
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
        todo!()
    }

    /// Renders every template inside `value`. Entries that are `omit` are dropped; `None` means
    /// that the value itself is.
    pub fn render_optional(&self, value: &Value) -> Result<Option<Value>, TemplateError> {
        todo!()
    }

    /// As [`Self::render_optional`], where `omit` has no meaning and is an error.
    pub fn render(&self, value: &Value) -> Result<Value, TemplateError> {
        todo!()
    }

    /// A variable, rendered; `None` if there is none of that name.
    pub fn variable(&self, name: &str) -> Result<Option<Value>, TemplateError> {
        todo!()
    }

    /// A bare expression, as in `debug: var=`.
    pub fn evaluate(&self, expression: &Authored) -> Result<Value, TemplateError> {
        todo!()
    }

    /// A `when`, `until`, `changed_when`, `failed_when` or `assert` expression.
    pub fn holds(&self, condition: &Authored) -> Result<bool, TemplateError> {
        todo!()
    }

    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<String, TemplateError> {
        todo!()
    }

    /// The items of `with_NAME: terms`. The terms come unrendered.
    pub fn query(&self, name: &str, terms: &Value) -> Result<Vec<Value>, TemplateError> {
        todo!()
    }
}

/// Whether `with_NAME` names a lookup.
pub fn is_lookup(name: &str) -> bool {
    todo!()
}
