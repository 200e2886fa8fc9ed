//! One task, and the keywords that belong to it alone.

use std::sync::Arc;

use super::keywords::{self, Entry, given, one_or_many};
use super::{Action, Condition, LoadError, Scope};
use crate::python::plugins::{Kind, Plugins};
use crate::source::{Diagnostic, Origin};
use crate::template::is_lookup;
use crate::value::{Authored, Map, Value, is_tagged_unsafe};
use crate::vars::check_name;
use crate::yaml::Node;

#[derive(Clone)]
pub struct Task {
    pub name: Option<Value>,
    pub origin: Origin,
    /// As it was written, such as `ansible.builtin.copy`.
    pub action_name: String,
    pub action: Action,
    pub scope: Scope,
    /// Without those of the blocks around it, which the scope has too.
    pub own_vars: Map,
    pub looping: Option<Box<Loop>>,
    pub registers: Vec<Register>,
    pub changed_when: Vec<Condition>,
    pub failed_when: Vec<Condition>,
    pub until: Vec<Condition>,
    pub listen: Vec<String>,
    pub(super) written_arguments: Vec<Node>,
}

#[derive(Clone)]
pub struct Loop {
    /// The `NAME` of `with_NAME`.
    pub lookup: Option<String>,
    pub items: Value,
    pub origin: Origin,
    /// The settings of `loop_control`.
    pub control: Scope,
    pub break_when: Vec<Condition>,
}

#[derive(Clone)]
pub struct Register {
    pub name: String,
    /// What to keep in place of the whole result.
    pub projection: Option<Authored>,
}

impl Task {
    /// A task with no keywords of its own.
    pub(super) fn plain(action_name: &str, action: Action, scope: Scope, origin: &Origin) -> Self {
        Self {
            name: None,
            origin: origin.clone(),
            action_name: action_name.to_owned(),
            action,
            scope,
            own_vars: Map::new(),
            looping: None,
            registers: Vec::new(),
            changed_when: Vec::new(),
            failed_when: Vec::new(),
            until: Vec::new(),
            listen: Vec::new(),
            written_arguments: Vec::new(),
        }
    }

    pub(super) fn with_keywords(self, node: &Node, entries: &[Entry]) -> Result<Arc<Self>, LoadError> {
        Ok(Arc::new(Self {
            name: given(node, "name").map(Node::to_value).filter(|name| name.as_str() != Some("")),
            own_vars: keywords::variables(node)?,
            looping: Loop::read(node, entries)?.map(Box::new),
            registers: given(node, "register").map_or(Ok(Vec::new()), Register::read)?,
            changed_when: Condition::list(node.get("changed_when")),
            failed_when: Condition::list(node.get("failed_when")),
            until: Condition::list(node.get("until")),
            listen: one_or_many(node.get("listen")).iter().map(|topic| topic.to_value().to_string()).collect(),
            ..self
        }))
    }

    /// With these arguments and keywords laid over its own.
    pub fn amended(&self, changes: &Map, keywords: &Map) -> Result<Self, Diagnostic> {
        let mut task = self.clone();
        keywords.iter().try_for_each(|(name, value)| task.set_keyword(&name.to_string(), value))?;
        match &mut task.action {
            Action::Module { arguments, .. } => arguments.update(changes),
            _ if changes.is_empty() => {}
            _ => return Err(Diagnostic::new(format!("the arguments of {} cannot be changed", self.action_name))),
        }
        Ok(task)
    }

    fn set_keyword(&mut self, name: &str, value: &Value) -> Result<(), Diagnostic> {
        let conditions = match name {
            "when" => &mut self.scope.when,
            "changed_when" => &mut self.changed_when,
            "failed_when" => &mut self.failed_when,
            "until" => &mut self.until,
            _ => {
                let name = keywords::find(keywords::SETTINGS, if name == "async_val" { "async" } else { name })
                    .ok_or_else(|| Diagnostic::new(format!("a task's '{name}' cannot be changed")))?;
                self.scope.unset(&[name]);
                if !value.is_null() {
                    self.scope.set(name, value.clone(), &self.origin);
                }
                return Ok(());
            }
        };
        let condition = |value: &Value| match value {
            Value::Bool(flag) => Condition::Constant(*flag),
            _ => Condition::Expression(Arc::new(Authored { text: value.to_string(), origin: self.origin.clone() })),
        };
        *conditions = value.one_or_many().iter().filter(|value| !value.is_null()).map(condition).collect();
        Ok(())
    }

    /// Where the task gives this argument, if it does.
    pub fn origin_of_argument(&self, name: &str) -> Option<Origin> {
        super::action::argument_origin(&self.written_arguments, name)
    }

    /// The name that output shows, given the rendered `name` keyword.
    pub fn title(&self, name: Option<String>) -> String {
        match (name, &self.action, &self.scope.role) {
            (name, Action::Include(include), _) if let Some(role) = include.role_name() => {
                name.unwrap_or_else(|| format!("{} : {role}", self.action_name))
            }
            (name, _, Some(role)) => format!("{} : {}", role.full_name, name.as_deref().unwrap_or(&self.action_name)),
            (name, _, None) => name.unwrap_or_else(|| self.action_name.clone()),
        }
    }

    /// Whether `--start-at-task` means this task. The name may be a glob, and may start with the role's.
    pub fn answers_to(&self, wanted: &str) -> bool {
        let glob = globset::Glob::new(wanted).ok().map(|glob| glob.compile_matcher());
        let mut names = self.name.iter().map(Value::to_string).chain([self.written_title()]);
        names.any(|name| name == wanted || glob.as_ref().is_some_and(|glob| glob.is_match(&name)))
    }

    pub fn written_title(&self) -> String {
        self.title(self.name.as_ref().map(Value::to_string))
    }
}

impl Loop {
    const SETTINGS: &[&str] = &["loop_var", "index_var", "label", "pause", "extended", "extended_allitems"];

    fn read(task: &Node, entries: &[Entry]) -> Result<Option<Self>, LoadError> {
        let (mut control, mut break_when) = (Scope::default(), Vec::new());
        if let Some(node) = task.get("loop_control") {
            keywords::check(node, "loop_control", &[Self::SETTINGS], &["break_when"])?;
            keywords::check_shapes(node)?;
            for (name, value) in Self::SETTINGS.iter().filter_map(|name| Some((name, given(node, name)?))) {
                control.set(name, value.to_value(), &value.origin);
            }
            break_when = Condition::list(node.get("break_when"));
        }
        let mut loops = entries.iter().filter(|(name, _, value)| *name == "loop" && !value.is_null() || is_with(name));
        let Some((name, key, items)) = loops.next() else { return Ok(None) };
        if let Some((_, second, _)) = loops.next() {
            return Err(LoadError::Unusable(second.origin.error("a task can have only one loop")));
        }
        if items.is_null() {
            return Err(LoadError::Unusable(key.origin.error(format!("'{name}' needs a value"))));
        }
        let lookup = name.strip_prefix("with_").map(String::from);
        Ok(Some(Self { lookup, items: items.to_value(), origin: items.origin.clone(), control, break_when }))
    }
}

pub(super) const COMMON_LOOPS: [&str; 4] = ["with_items", "with_dict", "with_fileglob", "with_first_found"];

pub(super) fn is_with(key: &str) -> bool {
    key.starts_with("with_")
}

/// A lookup of a collection passes too: it fails only the task that reaches it.
pub(super) fn check_lookups(entries: &[Entry], plugins: &Plugins) -> Result<(), Diagnostic> {
    let is_known =
        |name| is_lookup(name) || super::catalog::is_foreign_lookup(name) || plugins.project_has(Kind::Lookup, name);
    match entries.iter().find(|(key, ..)| key.strip_prefix("with_").is_some_and(|name| !is_known(name))) {
        Some((name, key, _)) => {
            let error = key.origin.error(format!("'{name}' is not a keyword of a task"));
            Err(error.suggest(name, COMMON_LOOPS))
        }
        None => Ok(()),
    }
}

impl Register {
    fn read(node: &Node) -> Result<Vec<Self>, Diagnostic> {
        let register = |name: &Node, expression: Option<&Node>| {
            let name = check_name(&name.to_value()).map_err(|error| error.at(&name.origin))?.to_owned();
            let text = |value: Value| match &value {
                Value::Str(text) if is_tagged_unsafe(text) => value.repr().to_string(),
                _ => value.to_string(),
            };
            let projection =
                expression.map(|node| Authored { text: text(node.to_value()), origin: node.origin.clone() });
            Ok(Self { name, projection })
        };
        match node.as_mapping() {
            Some(entries) => entries.iter().map(|(name, expression)| register(name, Some(expression))).collect(),
            None => Ok(vec![register(node, None)?]),
        }
    }
}
