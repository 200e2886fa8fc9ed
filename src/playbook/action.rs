//! What a task does, in each of the ways that Ansible lets one write it.

use std::sync::Arc;

use super::include::Include;
use super::keywords::{self, Entry, given};
use super::scope::Section;
use super::task::{COMMON_LOOPS, is_with};
use crate::modules::{self, FREE_FORM, Form, Module};
use crate::source::{Diagnostic, Origin};
use crate::value::{Authored, Map, Value, is_tagged_unsafe, is_written_by_user, written_by_user};
use crate::yaml::{Kind, Node, key_value};

#[derive(Clone)]
pub enum Action {
    /// `args` is the keyword, which lies under the module's own arguments.
    Module {
        module: ModuleName,
        arguments: Map,
        args: Option<Value>,
    },
    Meta(Meta),
    Include(Box<Include>),
    /// Ansible loads it, and fails only when the task is reached.
    Mistake(Box<Diagnostic>),
}

#[derive(Clone)]
pub enum ModuleName {
    Native(&'static Module),
    /// Ansible or the project has it, and Quorate does not.
    Foreign,
    /// `action: "{{ name }}"`.
    Templated(Value),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
}

impl Action {
    pub(super) fn mistake(error: Diagnostic) -> Self {
        crate::warn_user!("{error}");
        Self::Mistake(error.into())
    }
}

impl Meta {
    /// Ansible does the others whatever their `when` says.
    pub fn heeds_conditions(self) -> bool {
        !matches!(self, Self::Noop | Self::RefreshInventory | Self::ResetConnection)
    }

    const NAMES: [(&str, Self); 10] = [
        ("clear_facts", Self::ClearFacts),
        ("clear_host_errors", Self::ClearHostErrors),
        ("end_batch", Self::EndBatch),
        ("end_host", Self::EndHost),
        ("end_play", Self::EndPlay),
        ("end_role", Self::EndRole),
        ("flush_handlers", Self::FlushHandlers),
        ("noop", Self::Noop),
        ("refresh_inventory", Self::RefreshInventory),
        ("reset_connection", Self::ResetConnection),
    ];

    pub(super) fn named(name: &str) -> Result<Self, Diagnostic> {
        let unknown = || {
            Diagnostic::new(format!("'{name}' is not a meta action")).suggest(name, Self::NAMES.map(|(name, _)| name))
        };
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, meta)| *meta).ok_or_else(unknown)
    }
}

/// A task's action, before its name is looked up.
pub(super) struct Written<'a> {
    /// The key under which it stands.
    pub key: &'a str,
    pub name: String,
    pub origin: Origin,
    /// Text of `key=value` words, and a mapping, in the order in which they apply.
    parts: Vec<Node>,
}

impl<'a> Written<'a> {
    pub fn find(task: &Node, entries: &[Entry<'a>], section: Section) -> Result<Self, Diagnostic> {
        let own = match section {
            Section::Tasks => None,
            Section::Handlers => Some("listen"),
            Section::Gates => Some("deadline"),
        };
        let is_keyword =
            |name: &str| keywords::find(keywords::TASK, name).is_some() || is_with(name) || Some(name) == own;
        let found: Vec<&Entry> = entries
            .iter()
            .filter(|(name, ..)| matches!(*name, "action" | "local_action") || !is_keyword(name))
            .collect();
        match found[..] {
            [] => Err(task.origin.error("this task has no module").help("name one, such as `command: uptime`")),
            [&(key @ ("action" | "local_action"), _, value)] => Self::from_keyword(key, value),
            [&(key, node, value)] => {
                Ok(Self { key, name: key.to_owned(), origin: node.origin.clone(), parts: vec![value.clone()] })
            }
            [first, second, ..] => Err(conflict(&found, first, second, own)),
        }
    }

    /// `action: copy src=a`, or `action: {module: copy, src: a}`.
    fn from_keyword(key: &'a str, value: &Node) -> Result<Self, Diagnostic> {
        let line = if value.as_mapping().is_some() { value.get("module") } else { Some(value) };
        let text = line
            .and_then(Node::as_text)
            .ok_or_else(|| value.origin.error(format!("'{key}' must name a module")))?
            .trim();
        let end = match text.strip_prefix("{{").and_then(|rest| rest.find("}}")) {
            Some(inner) => inner + 4,
            None => text.find(char::is_whitespace).unwrap_or(text.len()),
        };
        let (name, words) = text.split_at(end);
        let origin = value.origin.clone();
        let is_unsafe = matches!(line.map(Node::to_value), Some(Value::Str(line)) if is_tagged_unsafe(&line));
        let words = if is_unsafe { words.trim().into() } else { Value::authored(words.trim(), &origin) };
        let mut parts = vec![Node { kind: Kind::Scalar(words), origin: origin.clone() }];
        if let Some(entries) = value.as_mapping() {
            let own =
                entries.iter().filter(|(key, _)| !matches!(key.as_text(), Some("module" | "args"))).cloned().collect();
            parts.insert(0, Node { kind: Kind::Mapping(own), origin: origin.clone() });
            parts.extend(given(value, "args").cloned());
        }
        Ok(Self { key, name: name.to_owned(), origin, parts })
    }

    /// The name without `ansible.builtin.` or `ansible.legacy.`.
    pub fn short_name(&self) -> &str {
        super::catalog::short(&self.name)
    }

    /// One argument with its position, if it was written in a mapping.
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.parts.iter().find_map(|part| given(part, name))
    }

    /// The parts in which arguments are written, with `args` last.
    pub fn into_parts(mut self, task: &Node) -> Vec<Node> {
        self.parts.extend(given(task, "args").cloned());
        self.parts
    }

    pub fn origin_of(&self, name: &str) -> Origin {
        argument_origin(&self.parts, name).unwrap_or_else(|| self.origin.clone())
    }

    pub fn arguments(&self, form: Form, expressions: &[&str]) -> Result<Map, Diagnostic> {
        let mut arguments = Map::new();
        for part in &self.parts {
            let split =
                |text: &str| key_value::parse(text, form == Form::Command).map_err(|error| error.at(&part.origin));
            match part.to_value() {
                Value::Null => {}
                Value::Map(map) => arguments.update(&map),
                Value::Template(template) => arguments.update(&split(&template.text)?.authored(&part.origin)),
                // Text without Jinja, or marked `!unsafe`: either way no part of it is a template.
                Value::Str(text) => {
                    let words = split(&text)?;
                    let is_written = !words.pairs.is_empty() && is_written_by_user(&text);
                    for (name, value) in words.pairs {
                        arguments
                            .insert(name, if is_written { Value::Str(written_by_user(&value)) } else { value.into() });
                    }
                    words.free_form.into_iter().for_each(|text| arguments.insert(FREE_FORM, text));
                }
                secret @ Value::Vaulted(_) => arguments.insert(FREE_FORM, secret),
                _ => {
                    return Err(keywords::wrong_shape(
                        part,
                        &format!("the arguments of {}", self.name),
                        "a mapping or text",
                    ));
                }
            }
        }
        for name in expressions {
            if let Some(value) = arguments.get(name) {
                let expression = self.node(name).map_or_else(|| as_expression(value, &self.origin), expressions_in);
                arguments.insert(*name, expression);
            }
        }
        Ok(arguments)
    }
}

/// Where an argument's name stands: as a key, or before a `=`.
pub(super) fn argument_origin(parts: &[Node], name: &str) -> Option<Origin> {
    parts.iter().find_map(|part| match part.as_mapping() {
        Some(entries) => entries.iter().find(|(key, _)| key.as_text() == Some(name)).map(|(key, _)| key.origin.clone()),
        None => {
            let word = format!("{name}=");
            let mut origin = part.as_text().filter(|text| text.contains(&word)).map(|_| part.origin.clone())?;
            let rest = part.origin.source.text.lines().skip((origin.line as usize).saturating_sub(1));
            let place = |line: &str| {
                let mut before = line.match_indices(&word).map(|(offset, _)| &line[..offset]);
                before.find(|before| before.ends_with([' ', '"', '\''])).map(|before| before.chars().count())
            };
            if let Some((lines, column)) = rest.enumerate().find_map(|(lines, line)| Some((lines, place(line)?))) {
                (origin.line, origin.column) = (origin.line + lines as u32, column as u32 + 1);
            }
            Some(origin)
        }
    })
}

/// Marks text as written by the user, so that a module can tell it from data and evaluate it.
fn as_expression(value: &Value, origin: &Origin) -> Value {
    match value {
        Value::Str(text) if !is_tagged_unsafe(text) => {
            Value::Template(Arc::new(Authored { text: text.to_string(), origin: origin.clone() }))
        }
        other => other.clone(),
    }
}

pub(super) fn expressions_in(node: &Node) -> Value {
    match node.as_sequence() {
        Some(items) => items.iter().map(expressions_in).collect(),
        None => as_expression(&node.to_value(), &node.origin),
    }
}

/// Two keys that are no keywords are most often one module and one misspelt keyword.
fn conflict(found: &[&Entry], first: &Entry, second: &Entry, own: Option<&'static str>) -> Diagnostic {
    let is_module = |name: &str| modules::find(name).is_some() || super::catalog::is_known(name);
    let Some((name, key, _)) = found.iter().skip(1).chain([&first]).find(|(name, ..)| !is_module(name)) else {
        return second
            .1
            .origin
            .error(format!("a task has one module, and this one has '{}' and '{}'", first.0, second.0));
    };
    let error = key.origin.error(format!("'{name}' is not a keyword of a task"));
    let takes_it = |(module, ..): &&&Entry| {
        modules::find(module).is_some_and(|module| module.parameters().any(|own| own.answers_to(name)))
    };
    match (*name, found.iter().find(takes_it)) {
        (_, Some((module, ..))) => error.help(format!("it is a parameter of {module}: indent it under '{module}:'")),
        ("listen", _) => error.help("only a handler can listen"),
        ("deadline", _) => error.help("only a gate has a deadline; a task has 'timeout'"),
        _ => error.suggest(name, keywords::all(keywords::TASK).chain(own).chain(COMMON_LOOPS)),
    }
}
