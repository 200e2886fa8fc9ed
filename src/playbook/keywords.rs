//! Which keywords may stand where, and the shapes that their values take.

use super::LoadError;
use crate::source::Diagnostic;
use crate::value::{Map, Value};
use crate::vars::check_name;
use crate::yaml::{Kind, Node};

pub type Keywords = &'static [&'static [&'static str]];

/// Keywords that are rendered when they are used, and pass from the outside in.
pub const INHERITED: &[&str] = &[
    "any_errors_fatal",
    "become",
    "become_exe",
    "become_flags",
    "become_method",
    "become_user",
    "check_mode",
    "connection",
    "diff",
    "environment",
    "ignore_errors",
    "ignore_unreachable",
    "module_defaults",
    "no_log",
    "port",
    "remote_user",
    "run_once",
    "throttle",
    "timeout",
];
const EVERYWHERE: &[&str] = &["name", "vars", "tags", "collections", "debugger"];
const DELEGATION: &[&str] = &["delegate_to", "delegate_facts"];
const PLAY_SETTINGS: &[&str] = &[
    "fact_path",
    "force_handlers",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "max_fail_percentage",
    "order",
    "serial",
    "strategy",
    "user",
];
const PLAY_PARTS: &[&str] = &[
    "hosts",
    "vars_files",
    "vars_prompt",
    "roles",
    "pre_tasks",
    "tasks",
    "post_tasks",
    "handlers",
    "gates",
    "validate_argspec",
];
const TASK_SETTINGS: &[&str] = &["async", "poll", "retries", "delay"];
/// These say nothing to the tasks inside an import.
pub const TASK_RESULTS: &[&str] = &["register", "changed_when", "failed_when", "until"];
const TASK_PARTS: &[&str] = &["action", "local_action", "args", "loop", "loop_control", "when", "notify"];
/// Those of `loop_control` too.
const TEXTS: &[&str] = &[
    "become_exe",
    "become_flags",
    "become_method",
    "become_user",
    "connection",
    "delegate_to",
    "fact_path",
    "index_var",
    "label",
    "loop_var",
    "name",
    "remote_user",
    "strategy",
];

pub const PLAY: Keywords = &[EVERYWHERE, INHERITED, PLAY_SETTINGS, PLAY_PARTS];
pub const PLAYBOOK_IMPORT: Keywords = &[INHERITED, &["name", "vars", "tags", "debugger", "when"]];
pub const ROLE: Keywords = &[EVERYWHERE, INHERITED, DELEGATION, &["role", "when"]];
pub const BLOCK: Keywords = &[EVERYWHERE, INHERITED, DELEGATION, &["block", "rescue", "always", "when", "notify"]];
pub const TASK: Keywords = &[EVERYWHERE, INHERITED, DELEGATION, TASK_SETTINGS, TASK_RESULTS, TASK_PARTS];
pub const INCLUDE: Keywords = &[
    EVERYWHERE,
    &[
        "action",
        "args",
        "ignore_errors",
        "listen",
        "loop",
        "loop_control",
        "no_log",
        "register",
        "run_once",
        "timeout",
        "when",
    ],
];
/// Each of these would let a gate pass unchecked, or fight with its polling.
pub const NOT_ON_GATES: &[&str] =
    &["ignore_errors", "ignore_unreachable", "retries", "delay", "async", "poll", "notify"];

/// The keywords whose values a [`Scope`](super::Scope) keeps.
pub const SETTINGS: Keywords =
    &[INHERITED, DELEGATION, PLAY_SETTINGS, TASK_SETTINGS, &["notify", "deadline", "debugger"]];

pub fn all(keywords: Keywords) -> impl Iterator<Item = &'static str> {
    keywords.iter().copied().flatten().copied()
}

pub fn find(keywords: Keywords, name: &str) -> Option<&'static str> {
    all(keywords).find(|keyword| *keyword == name)
}

pub type Entry<'a> = (&'a str, &'a Node, &'a Node);

/// The name, key and value of each entry of a mapping.
pub fn entries<'a>(node: &'a Node, what: &str) -> Result<Vec<Entry<'a>>, Diagnostic> {
    let mapping = node.as_mapping().ok_or_else(|| wrong_shape(node, what, "a mapping"))?;
    let named = |(key, value): &'a (Node, Node)| match key.as_text() {
        Some(name) => Ok((name, key, value)),
        None => Err(key.origin.error(format!("{} is not a keyword of {what}", key.to_value().repr()))),
    };
    mapping.iter().map(named).collect()
}

pub fn check(node: &Node, what: &str, keywords: Keywords, also: &[&str]) -> Result<(), Diagnostic> {
    match entries(node, what)?.iter().find(|(name, ..)| find(keywords, name).is_none() && !also.contains(name)) {
        Some((name, key, _)) => Err(key
            .origin
            .error(format!("'{name}' is not a keyword of {what}"))
            .suggest(name, keywords.iter().copied().flatten().chain(also).copied())),
        None => Ok(()),
    }
}

/// Refuses the values that a keyword cannot have, whatever its templates give.
pub fn check_shapes(node: &Node) -> Result<(), Diagnostic> {
    for (key, value) in node.as_mapping().unwrap_or_default().iter().filter(|(_, value)| !value.is_null()) {
        let (name, items) = (key.as_text().unwrap_or_default(), one_or_many(Some(value)));
        let is_no_text = |item: &&Node| !matches!(&item.kind, Kind::Scalar(scalar) if scalar.type_name() == "str");
        let (wrong, wanted) = match name {
            _ if TEXTS.contains(&name) => (Some(value).filter(|text| !matches!(text.kind, Kind::Scalar(_))), "text"),
            "args" => {
                let is_fit = matches!(value.kind, Kind::Mapping(_) | Kind::Scalar(Value::Template(_)));
                (Some(value).filter(|_| !is_fit), "a mapping")
            }
            "collections" | "gather_subset" | "hosts" | "listen" => {
                (items.iter().find(is_no_text), "text or a list of texts")
            }
            "tags" if let Some(inner) = items.iter().find(|tag| tag.as_sequence().is_some()) => {
                return Err(nested_tags().at(&inner.origin));
            }
            "tags" => (items.iter().find(|tag| tag.as_mapping().is_some()), "text or a list of texts"),
            "vars_files" => (items.iter().flat_map(|entry| one_or_many(Some(entry))).find(is_no_text), "file names"),
            _ => continue,
        };
        if let Some(wrong) = wrong {
            return Err(wrong_shape(wrong, &format!("'{name}'"), wanted));
        }
    }
    Ok(())
}

pub fn nested_tags() -> Diagnostic {
    Diagnostic::new("a list of tags holds another list").help("make it one list, such as [a, b, c]")
}

/// The value of a keyword, unless it is left empty.
pub fn given<'a>(node: &'a Node, name: &str) -> Option<&'a Node> {
    node.get(name).filter(|value| !value.is_null())
}

pub fn list<'a>(node: Option<&'a Node>, what: &str) -> Result<&'a [Node], Diagnostic> {
    match node.filter(|node| !node.is_null()) {
        Some(node) => node.as_sequence().ok_or_else(|| wrong_shape(node, what, "a list")),
        None => Ok(&[]),
    }
}

pub fn one_or_many(node: Option<&Node>) -> &[Node] {
    node.filter(|node| !node.is_null()).map_or(&[], |node| node.as_sequence().unwrap_or(std::slice::from_ref(node)))
}

/// The `vars` of a play, role, block or task.
pub fn variables(node: &Node) -> Result<Map, LoadError> {
    let Some(vars) = given(node, "vars") else { return Ok(Map::new()) };
    let checked = |(key, value): &(Node, Node)| {
        let name = key.to_value();
        check_name(&name).map_err(|error| LoadError::Unusable(error.at(&key.origin)))?;
        Ok::<(Value, Value), _>((name, value.to_value()))
    };
    vars.as_mapping().ok_or_else(|| wrong_shape(vars, "'vars'", "a mapping"))?.iter().map(checked).collect()
}

pub fn wrong_shape(node: &Node, what: &str, wanted: &str) -> Diagnostic {
    node.origin.error(format!("{what} must be {wanted}, not {}", shape(&node.to_value())))
}

fn shape(value: &Value) -> &'static str {
    match value {
        Value::Null => "empty",
        Value::List(_) => "a list",
        Value::Map(_) => "a mapping",
        Value::Bool(_) => "a boolean",
        Value::Int(_) | Value::BigInt(_) | Value::Float(_) => "a number",
        _ => "text",
    }
}
