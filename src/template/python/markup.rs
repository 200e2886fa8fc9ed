//! `Markup`: text that is escaped for HTML already, and escapes what is added to it. It is minijinja's safe string.

use minijinja_contrib::filters::striptags;

use super::methods::{Function, Method};
use super::regex::{RegexFlags, python_regex};
use super::{format, strings};
use crate::template::fault::{Fault, Result, joined};
use crate::template::object::{List, Python, Value, View};

pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    entities.into_iter().fold(text.to_owned(), |text, (character, entity)| text.replace(character, entity))
}

pub fn escaped(value: &Value) -> Result<Value> {
    Ok(if value.is_safe() { value.clone() } else { Value::from_safe_string(escape(&value.text()?)) })
}

/// Text, or each text of a list, as `Markup`.
pub fn mark(value: Value) -> Value {
    match value.view() {
        View::Str(text) => Value::from_safe_string(text.to_owned()),
        View::List(list) if let Ok(parts) = list.lazy_items() => {
            List::of(list.flavor, parts.into_iter().map(mark).collect())
        }
        _ => value,
    }
}

/// What was made of `source` is `Markup` if that is.
pub fn like(source: &Value, made: Value) -> Value {
    if source.is_safe() { mark(made) } else { made }
}

pub fn join(parts: &[Value], separator: &str) -> Result<Value> {
    let parts = parts.iter().map(|part| escaped(part)?.text()).collect::<Result<Vec<_>>>()?;
    Ok(Value::from_safe_string(joined(&parts, separator)?))
}

/// Ansible's YAML library takes only plain text.
pub fn refuse_for_yaml(value: &Value) -> Result<()> {
    let refusal = || Fault::new("it cannot take the result of 'escape', 'safe' or 'tojson'");
    if value.is_safe() { Err(refusal().help("make plain text of that with ~ ''")) } else { Ok(()) }
}

pub fn method(receiver: &Value, name: &str) -> Option<Value> {
    let (body, is_marked): (Method<str>, _) = match name {
        "join" => (|separator, args| join(&args.one("iterable")?.items()?, separator), true),
        "format" => (|text, args| Ok(format::braces(text, &args, true)?.into()), true),
        "format_map" => (|text, args| Ok(format::braces(text, &strings::mapped_names(args)?, true)?.into()), true),
        "escape" => (|_, args| escaped(&args.one("s")?), true),
        "striptags" => (|text, args| args.none(strip_tags(text)?), false),
        "unescape" => (|text, args| args.none(unescape(text)), false),
        _ => (strings::method(name)?, true),
    };
    // The new text of `replace`, and the fill of the others.
    let adds_text = ["replace", "center", "ljust", "rjust"].contains(&name);
    let receiver = receiver.clone();
    Some(Function::value(name, move |args| {
        let mut args = args.usable()?;
        if let Some(added) = args.positional.get_mut(1).filter(|_| adds_text) {
            *added = escaped(added)?;
        }
        body(receiver.string()?, args).map(|result| if is_marked { mark(result) } else { result })
    }))
}

/// A `<` that is never closed is text.
pub fn strip_tags(text: &str) -> Result<String> {
    let (bare, _) = python_regex(r"(?s)<!--.*?-->|<[^>]*>", RegexFlags::default())?.replace(text, "", 0)?;
    Ok(unescape(&Vec::from_iter(bare.split_whitespace()).join(" ")))
}

/// minijinja's `striptags` resolves entities, but would also join white space and drop tags, so it gets one entity at a time.
fn unescape(text: &str) -> String {
    let entity = |piece: &str| match piece.rfind('&').map(|start| piece.split_at(start)) {
        Some((before, entity)) if entity.ends_with(';') && !entity.contains([' ', '\n', '\t', '<']) => {
            let resolved = striptags(format!("x{entity}x"));
            [before, &resolved[1..resolved.len() - 1]].concat()
        }
        _ => piece.to_owned(),
    };
    text.split_inclusive(';').map(entity).collect()
}
