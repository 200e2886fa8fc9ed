//! What a module printed, as a result. All of it is data, and a host is not trusted to have made sense.

use std::borrow::Cow;
use std::sync::LazyLock;

use fancy_regex::{Captures, Regex};

use crate::host::Output;
use crate::map;
use crate::modules::process::lines;
use crate::modules::{Diff, Effect, Failure, FailureKind, Outcome, Report};
use crate::value::{JsonStyle, Map, Value};

const TAGGED: &str = "_AnsibleTagged";

/// The module's own values, with `failed` settled and its messages as plain text.
pub fn parse(output: &Output) -> Map {
    let text = output.stdout_text();
    let Some((mut values, after)) = find_object(&text) else {
        let message = "Module result deserialization failed. See stdout/stderr for the returned output.";
        let stderr = output.stderr_text();
        return map! { "failed" => true, "msg" => message, "module_stdout" => &text, "module_stderr" => stderr, "rc" => output.status };
    };
    let mut warnings: Vec<String> = listed(values.remove("warnings")).iter().map(message).collect();
    // Ansible would have made the folder itself, and with the same mode.
    warnings.retain(|warning| !warning.starts_with("Module remote_tmp "));
    if !after.trim().is_empty() {
        warnings.push(format!("Module invocation had junk after the JSON data: {}", after.trim()));
    }
    let reserved = values.keys().filter(|name| is_reserved(name));
    warnings.extend(reserved.map(|name| format!("Removed reserved key {} from module result.", name.repr())));
    disarm(&mut values);
    if let Some(exception) = values.remove("exception").filter(|exception| exception.get("event").is_some()) {
        values.entries_mut().entry("msg".into()).or_insert_with(|| message(&exception).into());
    }
    let deprecations: Vec<Map> = listed(values.remove("deprecations")).iter().map(deprecation).collect();
    for (name, list) in [("warnings", Value::from(warnings)), ("deprecations", deprecations.into())] {
        if list.is_truthy() {
            values.insert(name, list);
        }
    }
    complete(values)
}

/// Takes out what only an action plugin may say, since it steers the run.
pub fn disarm(values: &mut Map) {
    const OWN: [&str; 5] = ["invocation", "add_host", "add_group", "ansible_stats", "unreachable"];
    values.entries_mut().retain(|name, _| !is_reserved(name) && !name.as_str().is_some_and(|name| OWN.contains(&name)));
    if let Some(Value::Map(facts)) = values.entries_mut().get_mut("ansible_facts") {
        facts.entries_mut().retain(|name, _| !name.to_string().contains("discovered_interpreter_"));
    }
}

/// Whether a key of a result is for the engine, and not for the user.
pub fn is_reserved(name: &Value) -> bool {
    name.as_str().is_some_and(|name| name.starts_with("_ansible_"))
}

/// Adds what Ansible derives from a result.
fn complete(mut values: Map) -> Map {
    let is_zero = |rc: &Value| rc.is_null() || rc.to_int() == Some(0);
    if values.get("failed").is_none_or(Value::is_null) && !values.get("rc").is_none_or(is_zero) {
        values.insert("failed", true);
    }
    for (stream, split) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if let Some(text) = values.get(stream).filter(|_| !values.contains(split)) {
            values.insert(split, lines(text.as_str().unwrap_or_default()));
        }
    }
    values
}

/// From the first line that opens an object to the last that closes one, and what follows.
fn find_object(text: &str) -> Option<(Map, &str)> {
    let spans = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some((*end - line.len(), *end, line.trim()))
    });
    let (start, ..) = spans.clone().find(|(.., line)| line.starts_with('{'))?;
    let (_, end, _) = spans.filter(|(.., line)| line.ends_with('}')).last()?;
    let object = Value::from_json(&within_limits(text.get(start..end)?)).ok()?;
    let object = if text.contains(TAGGED) { without_tags(&object) } else { object };
    Some((object.as_map()?.clone(), &text[end..]))
}

/// A module wraps a value to mark it as deprecated. No tag from a host is believed.
fn without_tags(value: &Value) -> Value {
    let is_tagged = value.get("__ansible_type").and_then(Value::as_str).is_some_and(|kind| kind.starts_with(TAGGED));
    match value {
        _ if is_tagged && let Some(inner) = value.get("value") => without_tags(inner),
        Value::List(items) => items.iter().map(without_tags).collect(),
        Value::Map(entries) => Value::Map(entries.iter().map(|(name, value)| (name, without_tags(value))).collect()),
        plain => plain.clone(),
    }
}

/// Python writes a byte that is not UTF-8 as half of a surrogate pair, and its integers have no limit. One beyond 128
/// bits, such as a key's modulus, becomes text: a float would be equal to other numbers.
fn within_limits(json: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#""[^"\\]*(?:\\.[^"\\]*)*"|-?[0-9][0-9.eE+-]*"#).ok());
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\\\\|\\ud[89ab]..\\u....|\\udc([89a-f].)").ok());
    let has_long_number = json.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > 38);
    let patterns = TOKEN.as_ref().zip(ESCAPE.as_ref()).filter(|_| has_long_number || json.contains(r"\udc"));
    let Some((token, escape)) = patterns else { return json.into() };
    let own_escape = |found: &Captures<str>| match found.get(1) {
        Some(byte) => format!(r"\udbff\udf{}", byte.as_str()),
        None => found[0].to_owned(),
    };
    token.replace_all(json, |found: &Captures<str>| match &found[0] {
        text if text.starts_with('"') => escape.replace_all(text, own_escape).into_owned(),
        number if number.contains(['.', 'e', 'E']) || number.parse::<i128>().is_ok() => number.to_owned(),
        number => format!("\"{number}\""),
    })
}

fn listed(value: Option<Value>) -> Vec<Value> {
    value.filter(Value::is_truthy).map(|value| value.one_or_many().to_vec()).unwrap_or_default()
}

/// Plain text, or the record that ansible-core has sent since 2.19.
fn message(note: &Value) -> String {
    note.get("event").unwrap_or(note).get("msg").unwrap_or(note).to_string()
}

fn deprecation(note: &Value) -> Map {
    let mut plain = map! { "msg" => message(note) };
    let plugin = note.get("deprecator").and_then(|deprecator| deprecator.get("resolved_name")?.as_str());
    let source =
        plugin.map(|name| Value::from(crate::collections::split(name).map_or(name, |(collection, _)| collection)));
    let parts = [("version", note.get("version")), ("date", note.get("date"))];
    for (name, value) in parts.into_iter().chain([("collection_name", note.get("collection_name").or(source.as_ref()))])
    {
        value.into_iter().for_each(|value| plain.insert(name, value));
    }
    plain
}

/// A line for each, to warn the user with.
pub fn deprecations(values: &Map) -> impl Iterator<Item = String> {
    listed(values.get("deprecations").cloned()).into_iter().map(|note| {
        let parts = ["collection_name", "version", "date"].map(|part| note.get(part).filter(|part| part.is_truthy()));
        let end: Vec<String> = parts.into_iter().flatten().map(Value::to_string).collect();
        let end = if end.is_empty() { String::new() } else { format!(" (until {})", end.join(" ")) };
        format!("deprecated{end}: {}", message(&note))
    })
}

/// For a module's result or an action plugin's.
pub fn outcome(values: Map, diff_mode: bool) -> Outcome {
    let mut values = complete(values);
    let mut flag = |name| values.remove(name).is_some_and(|flag| flag.is_truthy());
    let (changed, failed, skipped) = (flag("changed"), flag("failed"), flag("skipped"));
    let (unreachable, aborted) = (flag("unreachable"), flag("_ansible_aborted"));
    let (always_shown, secret) = (flag("_ansible_verbose_always"), flag("_ansible_no_log"));
    let asked = listed(values.remove("_ansible_effects"));
    values.entries_mut().retain(|name, _| !is_reserved(name));
    let warnings = listed(values.remove("warnings")).iter().map(message).collect();
    let diffs = listed(values.get("diff").filter(|_| diff_mode && changed).cloned()).iter().flat_map(diffs).collect();
    let result = if failed || unreachable {
        let said = values.get("msg").map_or("Unknown error.".into(), Value::to_string);
        let kind = if unreachable { FailureKind::Unreachable } else { FailureKind::Failed };
        Err(Failure { values, kind, aborted, ..Failure::new(said) })
    } else {
        let facts = values.get("ansible_facts").and_then(Value::as_map).cloned().map(Effect::Facts);
        let statistics = values.get("ansible_stats").and_then(statistics);
        let effects = facts.into_iter().chain(statistics).chain(asked.iter().filter_map(effect)).collect();
        Ok(Report { skipped, always_shown, secret, effects, ..values.into() })
    };
    Outcome { result, changed, diffs, warnings }
}

/// An action plugin's change to the inventory, or its variables for one of Ansible's layers.
fn effect(asked: &Value) -> Option<Effect> {
    let [kind, Value::Map(values)] = asked.as_list()? else { return None };
    let names = |key| listed(values.get(key).cloned()).iter().map(Value::to_string).collect::<Vec<_>>();
    let values = values.clone();
    Some(match kind.as_str()? {
        "add_host" => Effect::AddHost {
            name: values.get("host_name")?.to_string(),
            groups: names("groups"),
            variables: values.get("host_vars").and_then(Value::as_map).cloned().unwrap_or_default(),
        },
        "add_group" => Effect::GroupBy { group: values.get("name")?.to_string(), parents: names("parents") },
        "INCLUDE_VARS" => Effect::IncludeVars(values),
        "CACHEABLE_FACT" => Effect::Facts(values),
        _ => Effect::SetFacts { values, cacheable: false },
    })
}

fn statistics(stats: &Value) -> Option<Effect> {
    let flag = |name, default| stats.get(name).map_or(default, Value::is_truthy);
    let data = stats.get("data")?.as_map()?.clone();
    Some(Effect::Stats { data, per_host: flag("per_host", false), aggregate: flag("aggregate", true) })
}

fn diffs(diff: &Value) -> Vec<Diff> {
    let text = |name| match diff.get(name) {
        None | Some(Value::Null) => String::new(),
        Some(data @ (Value::Map(_) | Value::List(_))) => JsonStyle::nice().write(data) + "\n",
        Some(text) => text.to_string(),
    };
    let sides = Diff {
        before_header: text("before_header"),
        after_header: text("after_header"),
        ..Diff::of_text("", text("before"), text("after"))
    };
    let skips = [("binary", "appears to be binary"), ("larger", "is too large")].map(|(mark, reason)| {
        let is_marked = ["src", "dst"].iter().any(|side| diff.get(&format!("{side}_{mark}")).is_some());
        is_marked.then(|| format!("diff skipped: the file {reason}"))
    });
    let notes = skips.into_iter().flatten().chain(diff.get("prepared").map(|_| text("prepared")));
    let has_sides = diff.get("before").is_some() && diff.get("after").is_some();
    has_sides.then_some(sides).into_iter().chain(notes.map(|note| Diff::note("", note))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::bytes_from_text;

    fn printed(text: &str) -> Map {
        parse(&Output { stdout: text.into(), ..Output::default() })
    }

    #[test]
    fn a_host_cannot_steer_the_run() {
        let values = printed(
            r#"{"_ansible_effects": [["add_host", {"host_name": "x"}]], "ansible_stats": {"data": {"a": 1}},
                "unreachable": true, "ansible_facts": {"discovered_interpreter_python": "/x", "kept": 1}}"#,
        );
        let effects = outcome(values, false).result.unwrap().effects;
        assert!(matches!(&effects[..], [Effect::Facts(facts)] if *facts == map! { "kept" => 1 }), "{effects:?}");
    }

    #[test]
    fn a_huge_integer_keeps_its_digits() {
        let digits = "7".repeat(1200);
        let values = printed(&format!(r#"{{"modulus": {digits}, "text": "\" {digits}", "small": [65537, 1e3]}}"#));
        let small: Vec<Value> = vec![65537.into(), 1000.0.into()];
        assert_eq!(values, map! { "modulus" => &digits, "text" => format!("\" {digits}"), "small" => small });
    }

    #[test]
    fn bytes_that_are_not_text_are_kept() {
        let values = printed(r#"{"name": "\udcff \ud83d\udc80 \\udcff"}"#);
        let expected = [&b"\xff "[..], "\u{1f480} \\udcff".as_bytes()].concat();
        assert_eq!(bytes_from_text(values.get("name").unwrap().as_str().unwrap()), expected);
    }
}
