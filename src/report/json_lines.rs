//! `--output json`: one event on each line. `docs/ci.md` has the schema.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::digest::Digest;
use super::outcome::Ending;
use super::text::inert;
use super::{Event, Finished, Heading, News, Part, Tally, Unmet, Verdict, diff};
use crate::playbook::Section;
use crate::value::{JsonStyle, Value};

/// It rises only when a field goes, or changes its meaning.
const SCHEMA: u32 = 1;

pub fn started(playbooks: &[String], check: bool) -> String {
    line("run_started", json!({"version": env!("CARGO_PKG_VERSION"), "playbooks": playbooks, "check": check}))
}

pub fn waiting(digest: &Digest) -> String {
    let one = |(task, hosts)| line("waiting", json!({"task": heading(task), "hosts": hosts}));
    digest.unfinished().into_iter().map(one).collect()
}

pub fn finished(ending: &Ending) -> String {
    let digest = ending.digest;
    let fields = json!({
        "outcome": ending.outcome.name(),
        "exit_code": ending.exit_code,
        "seconds": seconds(ending.took),
        "changed_hosts": digest.changed_hosts(),
        "unjudged_tasks": digest.unjudged().count(),
    });
    line("run_finished", fields)
}

/// `None` for what only serves a terminal.
pub fn event(event: &Event, took: Option<Duration>, verbose: bool) -> Option<String> {
    let (name, fields) = match event {
        Event::BatchStarted { play, hosts, place: (batch, batches), .. } => {
            ("batch_started", json!({"play": play, "batch": batch, "batches": batches, "hosts": hosts}))
        }
        Event::NoHostsMatched { play, .. } => ("play_skipped", json!({"play": play})),
        Event::TaskStarted(task) => ("task_started", json!({"task": heading(task)})),
        Event::Host { task, host, news: own } => {
            let (name, fields) = news(own, took, verbose)?;
            (name, joined(json!({"task": heading(task), "host": host}), fields))
        }
        Event::Included { task, source, hosts, item } => {
            ("included", json!({"task": heading(task), "hosts": hosts, "source": source, "item": item}))
        }
        Event::GateListed { task, hosts } => ("gate_listed", json!({"task": heading(task), "hosts": hosts})),
        Event::RetryFile(_) => return None,
        Event::Stopped { reason, untouched } => {
            let untouched: Vec<_> = untouched.iter().flat_map(|(_, hosts)| hosts).collect();
            ("stopped", json!({"reason": reason, "untouched": untouched}))
        }
        Event::Warning(message) => ("warning", json!({"message": message})),
        Event::Error(error) => ("error", json!({"message": error.message, "help": error.help, "at": error.origin})),
        Event::Recap(recap) => {
            let counts: Json = recap.hosts.iter().map(|(host, own)| (&**host, tally(own))).collect();
            ("recap", json!({"counts": counts}))
        }
    };
    Some(line(name, fields))
}

fn news(news: &News, took: Option<Duration>, verbose: bool) -> Option<(&'static str, Json)> {
    Some(match news {
        News::Started | News::Job { .. } | News::Transfer { .. } | News::GateTried(_) => return None,
        News::Finished(own @ Finished { part: Part::Item(label), .. }) => {
            ("item_finished", joined(json!({"item": label}), result(own, verbose)))
        }
        News::Finished(own) => ("host_finished", joined(json!({"seconds": took.map(seconds)}), result(own, verbose))),
        News::Rescued => ("rescued", json!({})),
        News::Retrying { left, .. } => ("retrying", json!({"retries_left": left})),
        News::Notice(message) => ("notice", json!({"message": message})),
        News::Restart(own) => {
            ("restart", json!({"service": own.service, "was_running": own.was_running, "reasons": own.reasons}))
        }
        News::GateWaiting(gate) => ("gate_waiting", unmet(gate)),
        News::GateFailed(gate) => ("gate_failed", unmet(gate)),
    })
}

fn result(result: &Finished, verbose: bool) -> Json {
    let status = match result.verdict {
        Verdict::Skipped => "skipped",
        Verdict::Ok => "ok",
        Verdict::Failed => "failed",
        Verdict::Unreachable => "unreachable",
    };
    // A job's log gets no more of a result than the text would show.
    let is_shown =
        result.part != Part::Summary && (verbose || result.always_shown || result.verdict >= Verdict::Failed);
    let diffs: Vec<String> = result.diffs.iter().map(diff::unified).filter(|text| !text.is_empty()).collect();
    json!({
        "status": status,
        "changed": result.changed,
        "ignored": result.ignored,
        "unjudged": result.unjudged,
        "delegate": result.delegate,
        "diffs": diffs,
        "values": is_shown.then(|| values(&result.values.clone().into())),
    })
}

/// A mapping's keys may be anything, where JSON's are text.
fn values(value: &Value) -> Json {
    let key = |key: &Value| key.as_str().map_or_else(|| JsonStyle::one_line().write(key), String::from);
    match value {
        Value::Map(map) => map.iter().map(|(name, value)| (key(name), values(value))).collect(),
        Value::List(items) => items.iter().map(values).collect(),
        scalar => serde_json::to_value(scalar).unwrap_or_else(|_| scalar.to_string().into()),
    }
}

fn unmet(Unmet { wanted, seen, waited, deadline }: &Unmet) -> Json {
    json!({"wanted": wanted, "seen": seen, "seconds": seconds(*waited), "deadline": seconds(*deadline)})
}

fn tally(Tally { ok, changed, unreachable, failed, skipped, rescued, ignored }: &Tally) -> Json {
    json!({
        "ok": ok, "changed": changed, "unreachable": unreachable, "failed": failed,
        "skipped": skipped, "rescued": rescued, "ignored": ignored,
    })
}

fn heading(task: &Heading) -> Json {
    let kind = match task.section {
        Section::Tasks => "task",
        Section::Handlers => "handler",
        Section::Gates => "gate",
    };
    json!({"id": task.node.index(), "kind": kind, "name": task.title, "action": task.action, "at": task.origin})
}

fn seconds(duration: Duration) -> f64 {
    duration.as_millis() as f64 / 1000.0
}

fn joined(mut first: Json, second: Json) -> Json {
    if let (Json::Object(first), Json::Object(second)) = (&mut first, second) {
        first.extend(second);
    }
    first
}

fn line(event: &str, fields: Json) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    inert(&joined(json!({"schema": SCHEMA, "time": time, "event": event}), fields).to_string()) + "\n"
}
