//! Filters from text to text.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, dict, tuple};
use crate::template::python::strings::{is_space, recase};
use crate::template::python::{format, markup, strings};

pub const FILTERS: Filters = &[
    ("string", |value, args| args.none(as_string(value)?)),
    ("upper", |value, args| args.none(value.text()?.to_uppercase())),
    ("lower", |value, args| args.none(value.text()?.to_lowercase())),
    ("capitalize", |value, args| args.none(recase(&value.text()?, |previous, _| previous.is_none()))),
    ("title", title),
    ("trim", |value, args| strings::strip(&value.text()?, args)),
    ("split", |value, args| strings::split(value.string()?, args, false)),
    ("replace", replace),
    ("format", percent),
    ("quote", quote),
    ("wordcount", wordcount),
];

fn as_string(value: &Value) -> Result<Value> {
    Ok(if value.string().is_ok() { value.clone() } else { value.text()?.into() })
}

fn title(value: &Value, args: Args) -> Result<Value> {
    args.none(recase(&value.text()?, |previous, _| previous.is_none_or(|it| is_space(it) || "-({[<".contains(it))))
}

fn replace(value: &Value, args: Args) -> Result<Value> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    strings::replace_some(&value.text()?, &old.required()?.text()?, &new.required()?.text()?, &count)
}

fn percent(template: &Value, args: Args) -> Result<Value> {
    let operand = match (args.positional.is_empty(), args.named.is_empty()) {
        (_, true) => tuple(args.positional),
        (true, false) => dict(args.named),
        (false, false) => fail!("it takes positional or named arguments, not both"),
    };
    format::percent(&as_string(template)?, &operand)
}

/// With the bytes of Python's `shlex.quote`, since the result also ends up in files.
fn quote(value: &Value, args: Args) -> Result<Value> {
    let text = if value.is_none() { String::new() } else { value.text()? };
    let is_safe = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "_@%+=:,./-".contains(it));
    let added = |text: &str| if value.is_safe() { markup::escape(text) } else { text.to_owned() };
    args.none(if is_safe { text } else { [added("'"), text.replace('\'', &added(r#"'"'"'"#)), added("'")].concat() })
}

fn wordcount(value: &Value, args: Args) -> Result<Value> {
    args.none(value.text()?.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty()).count())
}
