//! Keyword inheritance: what holds at one place of a play.

use std::sync::Arc;
use std::time::Duration;

use super::keywords::{self, given, one_or_many};
use super::task_file::TaskFile;
use super::{Condition, LoadError, Role};
use crate::source::{Diagnostic, Origin};
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::yaml::Node;

/// How deep blocks, roles, imports and includes may nest, all counted together.
const MAX_DEPTH: usize = 1024;

#[derive(Clone, Default)]
pub struct Scope {
    /// From the outside in.
    settings: Vec<Setting>,
    pub when: Vec<Condition>,
    /// The depth at which each of `when` was given.
    when_depths: Vec<usize>,
    /// The depths of the blocks and tasks that led here, and not of the play and the entries of roles.
    task_depths: Vec<usize>,
    /// What was given at these depths does not reach handlers.
    hidden_depths: Vec<usize>,
    tags: Vec<Value>,
    pub vars: Map,
    pub include_parameters: Map,
    pub role: Option<Arc<Role>>,
    /// Set from the start of a role up to an include in it.
    pub(super) own_part: Option<OwnPart>,
    /// Where short names are looked for.
    pub collections: Vec<String>,
    /// The collection that holds the playbook.
    pub(super) home_collection: Option<Arc<str>>,
    /// The task files that led here, from the outside in.
    pub(super) files: Vec<TaskFile>,
    pub section: Section,
    /// Whether the nearest thing around is a block, and not a file or a role.
    pub is_right_in_block: bool,
    depth: usize,
}

/// What the names of a role's imports see of this scope: nothing of the roles and tasks that led to the role.
#[derive(Clone)]
pub(super) struct OwnPart {
    pub role: Arc<Role>,
    pub vars: Map,
}

#[derive(Clone)]
struct Setting {
    name: &'static str,
    value: Value,
    origin: Origin,
    depth: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Section {
    #[default]
    Tasks,
    Handlers,
    Gates,
}

impl Scope {
    /// The scope inside a block or a task.
    pub(super) fn inside_task(&self, node: &Node) -> Result<Self, LoadError> {
        let mut scope = self.inside(node)?;
        scope.task_depths.push(scope.depth);
        Ok(scope)
    }

    /// The scope inside `node`, such as a play or a role's entry.
    pub(super) fn inside(&self, node: &Node) -> Result<Self, LoadError> {
        let mut scope = self.deeper(&node.origin)?;
        for (key, value) in node.as_mapping().unwrap_or_default() {
            if let Some(name) = key.as_text().and_then(|name| keywords::find(keywords::SETTINGS, name)) {
                match name {
                    // No value takes the outer one away, but for those that add up, and the one that hides secrets.
                    "environment" | "module_defaults" | "user" | "no_log" if value.is_null() => {}
                    _ if value.is_null() => scope.unset(&[name]),
                    "user" if node.get("hosts").is_some() => scope.set("remote_user", value.to_value(), &value.origin),
                    // In a task it is the module.
                    "user" => {}
                    _ => scope.set(name, value.to_value(), &value.origin),
                }
            }
        }
        if given(node, "delegate_to").and_then(Node::as_text) == Some("") {
            scope.unset(&["delegate_to"]);
        }
        keywords::check_shapes(node)?;
        let conditions = one_or_many(node.get("when")).iter().filter(|condition| !condition.is_null());
        scope.when.extend(conditions.map(Condition::of));
        scope.when_depths.resize(scope.when.len(), scope.depth);
        let vars = keywords::variables(node)?;
        scope.vars.update(&vars);
        scope.own_part.iter_mut().for_each(|own| own.vars.update(&vars));
        match node.get("tags").map(|tags| (tags, tags.to_value())) {
            Some((_, Value::Str(text))) => scope.tags.extend(text.split(',').map(|tag| tag.trim().into())),
            // As in Ansible, even at a comma inside the braces.
            Some((tags, Value::Template(written))) => {
                scope.tags.extend(written.text.split(',').map(|tag| Value::authored(tag.trim(), &tags.origin)))
            }
            Some((tags, Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_))) => {
                return Err(LoadError::Unusable(keywords::wrong_shape(tags, "'tags'", "text or a list")));
            }
            Some((_, tags)) => scope.tags.push(tags),
            None => {}
        }
        if let Some(collections) = given(node, "collections") {
            scope.search_in(one_or_many(Some(collections)).iter().map(|name| name.to_value().to_string()).collect());
        }
        Ok(scope)
    }

    pub(super) fn search_in(&mut self, listed: Vec<String>) {
        self.collections = crate::collections::search_list(listed, self.home_collection.as_deref());
    }

    pub(super) fn enter_collection(&mut self, name: &str) {
        self.home_collection = Some(name.into());
        self.search_in(Vec::new());
    }

    fn deeper(&self, origin: &Origin) -> Result<Self, Diagnostic> {
        if self.depth >= MAX_DEPTH {
            let error = origin.error(format!("blocks, roles, imports and includes nest more than {MAX_DEPTH} deep"));
            return Err(error.help("look for a file that imports or includes itself without end"));
        }
        Ok(Self { depth: self.depth + 1, ..self.clone() })
    }

    /// In Ansible, the blocks and tasks around a role say nothing to the handlers of the roles that it imports.
    pub(super) fn for_role_tasks(&self) -> Self {
        Self { hidden_depths: self.task_depths.clone(), ..self.clone() }
    }

    /// They do reach the handlers of what it includes.
    pub(super) fn for_included(&self, origin: &Origin) -> Result<Self, Diagnostic> {
        Ok(Self { hidden_depths: Vec::new(), own_part: None, ..self.deeper(origin)? })
    }

    pub(super) fn for_handlers(&self) -> Self {
        let reaches = |depth: &usize| !self.hidden_depths.contains(depth);
        let conditions = self.when.iter().cloned().zip(self.when_depths.iter().copied());
        let (when, when_depths) = conditions.filter(|(_, depth)| reaches(depth)).unzip();
        let mut scope = Self { when, when_depths, section: Section::Handlers, ..self.clone() };
        scope.settings.retain(|setting| reaches(&setting.depth));
        scope
    }

    pub(super) fn set(&mut self, name: &'static str, value: Value, origin: &Origin) {
        self.settings.push(Setting { name, value, origin: origin.clone(), depth: self.depth });
    }

    pub(super) fn unset(&mut self, names: &[&str]) {
        self.settings.retain(|setting| !names.contains(&setting.name));
    }

    pub(super) fn add_tag(&mut self, tag: &str) {
        self.tags.push(tag.into());
    }

    pub fn has_tags(&self) -> bool {
        !self.tags.is_empty()
    }

    /// YAML reads `1.10` as 1.1, so that no option would match what was written.
    pub fn check_tags(&self) -> Result<(), Diagnostic> {
        match self.tags.iter().flat_map(Value::one_or_many).find(|tag| matches!(tag, Value::Float(_))) {
            Some(tag) => {
                Err(Diagnostic::new(format!("the tag {tag} is a number with a point")).help("put it in quotes"))
            }
            None => Ok(()),
        }
    }

    pub fn has_literal_tags(&self) -> bool {
        self.tags.iter().all(Value::is_literal)
    }

    /// Without a templar, templates stay as they were written.
    pub fn tags(&self, templar: Option<&Templar>) -> Result<Vec<String>, Diagnostic> {
        let mut tags = Vec::new();
        for written in self.tags.iter().flat_map(Value::one_or_many) {
            let rendered = templar.map(|templar| templar.render_optional(written)).transpose();
            let rendered = rendered.map_err(|error| error.diagnostic)?.unwrap_or_else(|| Some(written.clone()));
            for tag in rendered.iter().flat_map(Value::one_or_many) {
                match (tag, written) {
                    (Value::List(_), Value::Template(source)) => return Err(keywords::nested_tags().at(&source.origin)),
                    _ => tags.push(tag.to_string()),
                }
            }
        }
        Ok(tags)
    }

    /// Every value of a keyword as it was written, from the outside in.
    pub fn written<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = (&'a Value, &'a Origin)> {
        self.settings
            .iter()
            .filter(move |setting| setting.name == name)
            .map(|setting| (&setting.value, &setting.origin))
    }

    /// The innermost value that is not `omit`.
    pub fn rendered<'a>(&'a self, name: &'a str, templar: &Templar) -> Result<Option<(Value, &'a Origin)>, Diagnostic> {
        for (written, origin) in self.written(name).rev() {
            if let Some(value) = templar.render_optional(written).map_err(|error| error.diagnostic.at(origin))? {
                return Ok(Some((value, origin)));
            }
        }
        Ok(None)
    }

    /// As [`Self::rendered`], converted. `wanted` names the type for the error.
    pub fn get<T>(
        &self,
        name: &str,
        templar: &Templar,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        let Some((value, origin)) = self.rendered(name, templar)?.filter(|(value, _)| !value.is_null()) else {
            return Ok(None);
        };
        // The value is left out, since a template may have given a secret.
        convert(&value).map(Some).ok_or_else(|| origin.error(format!("'{name}' must be {wanted}")))
    }

    pub fn flag(&self, name: &str, templar: &Templar) -> Result<Option<bool>, Diagnostic> {
        self.get(name, templar, "a boolean", Value::to_bool)
    }

    pub fn int(&self, name: &str, templar: &Templar) -> Result<Option<i64>, Diagnostic> {
        self.get(name, templar, "a whole number", Value::to_int)
    }

    pub fn seconds(&self, name: &str, templar: &Templar) -> Result<Option<Duration>, Diagnostic> {
        self.get(name, templar, "a number of seconds", Value::to_duration)
    }

    pub fn text(&self, name: &str, templar: &Templar) -> Result<Option<String>, Diagnostic> {
        let scalar = |value: &Value| (!matches!(value, Value::List(_) | Value::Map(_))).then(|| value.to_string());
        self.get(name, templar, "text", scalar)
    }
}
