//! The line for one result, in the words of `ansible-playbook` and of `ansible`.

use anstyle::Style;

use super::screen::{CYAN, GREEN, RED, YELLOW};
use super::text::{shortened, some_of};
use super::{Finished, Heading, JobState, Part, Unmet, Verdict};
use crate::inventory::HostName;
use crate::modules::Restart;
use crate::python::modules::result::is_reserved;
use crate::source::Origin;
use crate::value::{JsonStyle, Map, Value, escaped_byte};
use crate::yaml::YamlStyle;

/// Of each part of a failure's message, in a report.
const LONGEST_TROUBLE: usize = 2_000;

pub fn style(result: &Finished) -> Style {
    match result.verdict {
        Verdict::Skipped => CYAN,
        Verdict::Ok if result.changed => YELLOW,
        Verdict::Ok => GREEN,
        Verdict::Failed | Verdict::Unreachable => RED,
    }
}

pub fn who(host: &str, delegate: Option<&str>, address: Option<&str>) -> String {
    match (delegate.filter(|delegate| *delegate != host), address) {
        (Some(delegate), Some(address)) => format!("[{host} -> {delegate}({address})]"),
        (Some(delegate), None) => format!("[{host} -> {delegate}]"),
        (None, _) => format!("[{host}]"),
    }
}

pub fn in_playbook(task: &Heading, host: &str, result: &Finished, verbosity: u8, as_yaml: bool) -> Option<String> {
    let delegate = result.delegate.as_deref().filter(|_| result.verdict != Verdict::Skipped);
    let is_debug = is_debug(task, result);
    // Ansible has dropped the address from an item of `debug` by the time that it makes the label.
    let has_address = !(is_debug && matches!(result.part, Part::Item(_)) && result.values.contains("msg"));
    let who = who(host, delegate, result.address.as_deref().filter(|_| has_address));
    let values = || {
        let shown = shown_values(result, is_debug);
        as_yaml.then(|| yaml(&shown)).flatten().unwrap_or_else(|| json(&shown, result.always_shown || verbosity > 2))
    };
    let is_gathering = matches!(&*task.action, "setup" | "gather_facts") && result.verdict == Verdict::Ok;
    let details = || {
        if verbosity > 0 && !is_gathering || result.always_shown { format!(" => {}", values()) } else { String::new() }
    };
    let state = if result.changed { "changed" } else { "ok" };
    Some(match (result.verdict, &result.part) {
        (Verdict::Skipped, Part::Item(label)) => format!("skipping: {who} => (item={label}) {}", details()),
        (Verdict::Skipped, _) => format!("skipping: {who}{}", details()),
        // Ansible closes a failed loop only if it shows none of `results`.
        (Verdict::Failed, Part::Summary) if is_debug && result.values.contains("msg") => {
            format!("fatal: {who}: FAILED! => {}", values())
        }
        (Verdict::Ok | Verdict::Failed, Part::Summary) => return None,
        (Verdict::Ok, Part::Item(label)) => format!("{state}: {who} => (item={label}){}", details()),
        (Verdict::Ok, Part::Whole) => format!("{state}: {who}{}", details()),
        (_, Part::Item(label)) => format!("failed: {who} (item={label}) => {}", values()),
        (Verdict::Failed, Part::Whole) => format!("fatal: {who}: FAILED! => {}", values()),
        (Verdict::Unreachable, Part::Whole | Part::Summary) => format!("fatal: {who}: UNREACHABLE! => {}", values()),
    })
}

pub fn ad_hoc(task: &Heading, host: &str, result: &Finished, one_line: bool, as_yaml: bool) -> String {
    let text = |name| result.values.get(name).map(Value::to_string).unwrap_or_default().replace("\r\n", "\n");
    let is_command =
        ["command", "shell", "raw"].contains(&task.action.as_str()) && !result.values.contains("ansible_job_id");
    let state = match result.verdict {
        Verdict::Skipped => return format!("{host} | SKIPPED"),
        Verdict::Unreachable if one_line => {
            return format!("{host} | UNREACHABLE!: {}", text("msg").replace('\n', "\\n"));
        }
        Verdict::Unreachable => "UNREACHABLE!",
        Verdict::Failed if is_command => "FAILED",
        Verdict::Failed => "FAILED!",
        Verdict::Ok if result.changed => "CHANGED",
        Verdict::Ok => "SUCCESS",
    };
    let values = shown_values(result, is_debug(task, result) && !one_line);
    let flat = || match result.always_shown {
        true => json(&values, true).replace('\n', ""),
        false => JsonStyle { item_separator: ",".into(), ..json_style(false) }.write(&values),
    };
    if !is_command || result.verdict == Verdict::Unreachable {
        let long = || as_yaml.then(|| yaml(&values)).flatten().unwrap_or_else(|| json(&values, true));
        return format!("{host} | {state} => {}", if one_line { flat() } else { long() });
    }
    let start = format!("{host} | {state} | rc={}", result.values.get("rc").unwrap_or(&Value::Int(-1)));
    let line = match (one_line, text("stderr")) {
        (false, errors) => format!("{start} >>\n{}{errors}{}", text("stdout"), text("msg")),
        (true, errors) if errors.is_empty() => format!("{start} | (stdout) {}", text("stdout")).replace('\n', "\\n"),
        (true, errors) => format!("{start} | (stdout) {} (stderr) {errors}", text("stdout")).replace('\n', "\\n"),
    };
    if one_line && result.verdict == Verdict::Failed { format!("{line}\n{host} | FAILED! => {}", flat()) } else { line }
}

/// An include, which `ansible` shows as any task that changed nothing.
pub fn ad_hoc_include(host: &str, one_line: bool) -> String {
    format!("{host} | SUCCESS => {}", json(&crate::map! { "changed" => false }.into(), !one_line))
}

/// Why a task failed, for those who will not read its JSON.
pub fn trouble(result: &Finished) -> String {
    let text = |name| {
        let value = result.values.get(name).filter(|value| value.is_truthy())?;
        Some(shortened(value.to_string().trim(), LONGEST_TROUBLE))
    };
    let parts = [
        text("msg").or_else(|| text("censored")),
        text("failed_when_result").map(|outcome| format!("failed_when: {outcome}")),
        text("assertion").map(|assertion| format!("assertion: {assertion}")),
        text("attempts").map(|count| format!("attempts: {count}")),
        text("rc").map(|code| format!("exit status: {code}")),
        text("stderr").or_else(|| text("module_stderr")).or_else(|| text("stdout")),
    ];
    let lines: Vec<String> = parts.into_iter().flatten().collect();
    if lines.is_empty() { "the task gave no reason".into() } else { lines.join("\n") }
}

pub fn job(host: &str, id: Option<&str>, state: JobState) -> String {
    let (word, progress) = match state {
        JobState::Running => ("POLL", " started=True finished=False"),
        JobState::Succeeded => ("OK", ""),
        JobState::Failed => ("FAILED", ""),
    };
    format!("ASYNC {word} on {host}: jid={}{progress}", id.unwrap_or("None"))
}

pub fn unmet(Unmet { wanted, seen, waited, .. }: &Unmet) -> String {
    format!("the gate failed after {} s\nwanted: {wanted}\nlast seen: {seen}", waited.as_secs())
}

pub fn restart(restart: &Restart) -> String {
    format!("{} {}", if restart.was_running { "restart" } else { "start" }, restart.service)
}

/// What follows a play's name, if it has several batches.
pub fn batch((number, count): (usize, usize), hosts: &[HostName]) -> String {
    if count == 1 { String::new() } else { format!(", batch {number} of {count}: {}", some_of(hosts)) }
}

/// A file and line, from the current folder if it is in there.
pub fn place(origin: &Origin) -> String {
    let (path, here) = (&origin.source.path, std::env::current_dir().unwrap_or_default());
    format!("{}:{}", path.strip_prefix(here).unwrap_or(path).display(), origin.line)
}

fn is_debug(task: &Heading, result: &Finished) -> bool {
    task.action == "debug" || result.is_of_debug
}

pub fn shown_values(result: &Finished, is_debug: bool) -> Value {
    let is_shown = |name: &str| match name {
        "failed" | "skipped" | "diff" | "warnings" | "exception" => false,
        _ if is_debug && result.values.contains("msg") => name == "msg",
        "changed" | "skip_reason" | "ansible_loop_var" | "ansible_index_var" | "ansible_loop" => !is_debug,
        _ => true,
    };
    let shown: Map = result.values.iter().filter(|(name, _)| name.as_str().is_none_or(is_shown)).collect();
    without_internal_keys(&shown.into())
}

fn without_internal_keys(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(without_internal_keys).collect(),
        Value::Map(map) => {
            let kept = map.iter().filter(|(name, _)| !is_reserved(name));
            let spelt = |name: &Value| if name.is_null() { name.to_string().into() } else { name.clone() };
            Value::Map(kept.map(|(name, value)| (spelt(name), without_internal_keys(value))).collect())
        }
        plain => plain.clone(),
    }
}

/// Indented, from the next line on. A stream that is shown in lines needs no list of them.
fn yaml(values: &Value) -> Option<String> {
    let mut values = values.as_map()?.clone();
    for (stream, lines) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
        if values.contains(stream) && values.contains(lines) {
            values.insert(lines, "<omitted>");
        }
    }
    let text = YamlStyle { literal_lines: true, width: -1, ..YamlStyle::nice() }.write(&values.into()).ok()?;
    Some(text.lines().flat_map(|line| ["\n    ", line]).collect())
}

fn json_style(indented: bool) -> JsonStyle {
    let style = if indented { JsonStyle::nice() } else { JsonStyle::one_line() };
    JsonStyle { sort_keys: true, ensure_ascii: false, ..style }
}

pub fn json(value: &Value, indented: bool) -> String {
    // As in Ansible, a byte that is not UTF-8 shows as a question mark.
    json_style(indented).write(value).replace(|character| escaped_byte(character).is_some(), "?")
}
