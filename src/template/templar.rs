//! The front door: rendering against one set of variables.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::compile::Mode;
use super::fault::{Fault, Missing, Result};
use super::object::{Dict, Python, Sentinel, View, export, export_for_display, export_strictly, list};
use super::python::access::attribute_names;
use super::scope::Scope;
use super::{Engine, FileOptions, TemplateError, Variables, conditions, file, globals, lookups, machine};
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::value::{Authored, Map, Value};
use crate::vault::Keyring;

/// Renders against one set of variables. Cheap to make and to clone.
#[derive(Clone)]
pub struct Templar {
    pub(super) engine: Arc<Engine>,
    pub(super) variables: Arc<dyn Variables>,
    /// Where `first_found` looks first, in each folder of the search path.
    pub(super) subfolder: &'static str,
    /// What is rendered becomes a variable, so bytes stay bytes. A module gets them as text.
    pub(super) keeps_bytes: bool,
    /// Where Jinja's includes are sought while a template file is rendered. Else they lie in the playbook's folder.
    pub(super) include_path: Option<Arc<[PathBuf]>>,
}

impl Templar {
    pub fn new(engine: Arc<Engine>, variables: Arc<dyn Variables>) -> Self {
        Self { engine, variables, subfolder: "files", keeps_bytes: false, include_path: None }
    }

    /// For a task with this action, which tells `first_found` to look in `templates` or `vars`.
    pub fn for_action(self, action: &str) -> Self {
        let subfolder =
            [("template", "templates"), ("var", "vars")].into_iter().find(|(word, _)| action.contains(word));
        Self {
            subfolder: subfolder.map_or("files", |(_, subfolder)| subfolder),
            keeps_bytes: action == "set_fact",
            ..self
        }
    }

    pub fn variables(&self) -> &Arc<dyn Variables> {
        &self.variables
    }

    pub fn helper(&self) -> &crate::python::helper::Helper {
        self.engine.helper()
    }

    pub fn settings(&self) -> &Settings {
        &self.engine.settings
    }

    pub fn keyring(&self) -> &Keyring {
        &self.engine.keyring
    }

    /// The same variables with `extra` laid over them.
    pub fn with(&self, extra: Map) -> Self {
        self.overlaid(extra, None)
    }

    fn overlaid(&self, extra: Map, search_path: Option<Vec<PathBuf>>) -> Self {
        Self { variables: Arc::new(Overlay { extra, search_path, base: self.variables.clone() }), ..self.clone() }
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
                Value::Template(authored) => Fault::misplaced_omit().at(&authored.origin),
                _ => Fault::misplaced_omit(),
            })
        })
    }

    /// Lays the mapping that `layer` gives over `base`, where `omit` takes an entry away. Entries that are `overridden`
    /// are not rendered. Anything but a mapping is returned.
    pub fn lay_over(&self, layer: &Value, base: &mut Map, overridden: &Map) -> Result<Option<Value>, TemplateError> {
        self.in_scope(|scope| {
            let given = scope.import(layer)?;
            let Some(entries) = given.as_dict() else { return export(&given) };
            for (name, value) in entries.lazy_entries()? {
                let name = export_strictly(&name)?;
                match (!overridden.contains_key(&name)).then(|| export(&value)).transpose()?.flatten() {
                    Some(value) => base.insert(name, value),
                    None => drop(base.entries_mut().shift_remove(&name)),
                }
            }
            Ok(None)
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
        self.in_scope(|scope| scope.evaluate(expression, Mode::Expression))
    }

    /// As [`Self::evaluate`], for showing: each part that is undefined becomes a note of why.
    pub fn evaluate_for_display(&self, expression: &Authored) -> Result<Value, TemplateError> {
        self.in_scope(|scope| match scope.run(expression, Mode::Expression) {
            Err(fault) if !fault.is_undefined() => Err(fault),
            result => export_for_display(&result.or_else(Fault::defer)?, &mut 0),
        })
    }

    /// A `when`, `until`, `changed_when`, `failed_when` or `assert` expression.
    pub fn holds(&self, condition: &Authored) -> Result<bool, TemplateError> {
        self.in_scope(|scope| conditions::holds(scope, condition).map_err(|fault| fault.at(&condition.origin)))
    }

    pub fn render_file(&self, path: &Path, options: &FileOptions) -> Result<String, TemplateError> {
        // Lookups in the file also search beside it.
        let folders = file::search_path(&Scope::new(self.clone()), path.parent());
        let includes = crate::files::with_subfolders(&folders, "templates");
        self.overlaid(Map::new(), Some(folders))
            .in_scope(|scope| machine::as_text(&file::render(scope, path, includes, options)?))
    }

    /// The items of `with_NAME: terms`. The terms come unrendered.
    pub fn query(&self, name: &str, terms: &Value) -> Result<Vec<Value>, TemplateError> {
        self.in_scope(|scope| {
            let terms = scope.import(terms)?;
            let terms = match terms.view() {
                View::Sentinel(Sentinel::Omit) => return Err(Fault::misplaced_omit()),
                View::List(terms) => terms.lazy_items()?,
                _ => vec![terms],
            };
            let items = export(&list(lookups::for_loop(scope, name, terms)?))?;
            Ok(items.as_ref().and_then(Value::as_list).unwrap_or_default().to_vec())
        })
    }

    fn in_scope<T>(&self, work: impl FnOnce(&Scope) -> Result<T>) -> Result<T, TemplateError> {
        work(&Scope::new(self.clone())).map_err(|fault| self.explain(fault))
    }

    fn explain(&self, fault: Fault) -> TemplateError {
        let undefined = fault.is_undefined();
        let mut diagnostic = fault.diagnostic;
        // Nobody reads it, and the search among all variables is slow.
        if crate::foresight::is_rehearsal() {
            return TemplateError { diagnostic, undefined };
        }
        if let Some((spot, start)) = fault.spot.zip(diagnostic.origin.as_mut().filter(|start| !start.source.secret)) {
            *start = spot.origin(start, &diagnostic.message).unwrap_or_else(|| start.clone());
        }
        diagnostic = match fault.missing.as_deref() {
            Some(Missing::Variable(name)) => {
                diagnostic.suggest(name, self.variables.names().iter().map(AsRef::as_ref).chain(globals::names()))
            }
            Some(Missing::Key { owner, key }) if let Some(key) = key.as_str() => {
                let keys = owner.as_dict().map(Dict::keys).unwrap_or_default();
                diagnostic
                    .suggest(key, attribute_names(owner))
                    .suggest(key, keys.iter().filter_map(|known| known.as_str()))
            }
            Some(Missing::File(tried)) => diagnostic.suggest_files(tried),
            _ => diagnostic,
        };
        // A cycle is shown once around.
        let distinct = fault.trail.iter().collect::<IndexSet<_>>().len();
        if let Some(trail) = fault.trail.get(..fault.trail.len().min(distinct + 1)).filter(|trail| !trail.is_empty()) {
            diagnostic.message.push_str(&format!(", reached through {}", trail.join(" -> ")));
        }
        TemplateError { diagnostic, undefined }
    }
}

struct Overlay {
    extra: Map,
    search_path: Option<Vec<PathBuf>>,
    base: Arc<dyn Variables>,
}

impl Variables for Overlay {
    fn get(&self, name: &str) -> Option<Value> {
        self.extra.get(name).cloned().or_else(|| self.base.get(name))
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.base.names().into_iter().chain(self.extra.names()).collect::<IndexSet<_>>().into_iter().collect()
    }

    fn at_start(&self) -> Option<Arc<dyn Variables>> {
        self.base.at_start()
    }

    fn host_names(&self) -> Vec<Arc<str>> {
        self.base.host_names()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Variables>> {
        self.base.of_host(host)
    }

    fn edition(&self) -> Option<u64> {
        self.base.edition()
    }

    fn hosts_matching(&self, pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        self.base.hosts_matching(pattern)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.search_path.clone().unwrap_or_else(|| self.base.search_path())
    }
}
