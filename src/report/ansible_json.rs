//! `stdout_callback = json`: the one document that Ansible prints when the run ends.

use std::collections::HashMap;

use super::text::inert;
use super::{Event, Finished, Heading, News, Part, Recap, Verdict, wording};
use crate::map;
use crate::plan::NodeId;
use crate::source::Origin;
use crate::value::{JsonStyle, Map, Value};

pub struct AnsibleJson {
    indent: usize,
    shows_custom_stats: bool,
    /// Ansible lists a play once for each of its batches.
    plays: Vec<(Span, Vec<(Span, Map)>)>,
    /// Where each node is among the tasks of the last batch.
    places: HashMap<NodeId, usize>,
    /// The start of every id of this run.
    run: u64,
    totals: Option<Map>,
}

/// A play or a task.
struct Span {
    name: String,
    origin: Origin,
    start: jiff::Timestamp,
    end: Option<jiff::Timestamp>,
}

impl AnsibleJson {
    pub fn new(indent: usize, shows_custom_stats: bool) -> Self {
        let (plays, places) = Default::default();
        Self { indent, shows_custom_stats, plays, places, run: rand::random(), totals: None }
    }

    pub fn take_in(&mut self, event: &Event) {
        match event {
            Event::BatchStarted { play, origin, .. } | Event::NoHostsMatched { play, origin, .. } => {
                self.plays.push((Span::new(play, origin), Vec::new()));
                self.places.clear();
            }
            Event::TaskStarted(task) => drop(self.entry(task)),
            Event::Host { task, host, news: News::Finished(result) } if !matches!(result.part, Part::Item(_)) => {
                self.record(task, host, values(result));
            }
            Event::Host { task, host, news: News::GateFailed(unmet) } => {
                self.record(task, host, map! { "changed" => false, "failed" => true, "msg" => wording::unmet(unmet) });
            }
            Event::Included { task, hosts, .. } => {
                hosts.iter().for_each(|host| self.record(task, host, map! { "changed" => false }));
            }
            Event::Recap(recap) => self.totals = Some(totals(recap, self.shows_custom_stats)),
            _ => {}
        }
    }

    fn entry(&mut self, task: &Heading) -> Option<(&mut Span, &mut (Span, Map))> {
        let (play, tasks) = self.plays.last_mut()?;
        let place = self.places.entry(task.node).or_insert_with(|| {
            tasks.push((Span::new(&task.title, &task.origin), Map::new()));
            tasks.len() - 1
        });
        Some((play, &mut tasks[*place]))
    }

    fn record(&mut self, task: &Heading, host: &str, mut values: Map) {
        if let Some((play, (span, hosts))) = self.entry(task) {
            values.insert("action", &task.written_action);
            hosts.insert(host, values);
            span.end = Some(jiff::Timestamp::now());
            play.end = span.end;
        }
    }

    /// As in Ansible, there is none after an error that leaves no recap: scripts would take it for a success.
    pub fn document(&self) -> Option<String> {
        let mut ids = HashMap::new();
        let mut describe = |span: &Span| {
            let (path, next) = (span.origin.to_string(), ids.len());
            span.describe(self.run, *ids.entry(path).or_insert(next))
        };
        let mut plays = Vec::new();
        for (play, tasks) in &self.plays {
            let tasks: Value =
                tasks.iter().map(|(task, hosts)| map! { "task" => describe(task), "hosts" => hosts.clone() }).collect();
            plays.push(map! { "play" => describe(play), "tasks" => tasks });
        }
        let mut document = self.totals.clone()?;
        document.insert("plays", plays);
        let style = match self.indent {
            0 => JsonStyle { sort_keys: true, ..JsonStyle::one_line() },
            width => JsonStyle { indent: Some(" ".repeat(width)), ..JsonStyle::nice() },
        };
        Some(inert(&style.write(&document.into())) + "\n")
    }
}

impl Span {
    fn new(name: &str, origin: &Origin) -> Self {
        Self { name: name.to_owned(), origin: origin.clone(), start: jiff::Timestamp::now(), end: None }
    }

    fn describe(&self, run: u64, number: usize) -> Map {
        let times = [("start", Some(self.start)), ("end", self.end)];
        let duration: Map =
            times.into_iter().filter_map(|(name, time)| Some((name, format!("{:.6}", time?)))).collect();
        let id = format!("{:08x}-{:04x}-{:04x}-0000-{number:012x}", run >> 32, (run >> 16) & 0xffff, run & 0xffff);
        map! { "name" => &self.name, "id" => id, "path" => self.origin.file_and_line(), "duration" => duration }
    }
}

/// Scripts test for the presence of `failed`.
fn values(result: &Finished) -> Map {
    let mut values = result.values.clone();
    values.remove("failed");
    match result.verdict {
        Verdict::Ok => {}
        Verdict::Skipped => values.insert("skipped", true),
        Verdict::Failed => values.insert("failed", true),
        Verdict::Unreachable => values.insert("unreachable", true),
    }
    if let Some(items) = values.get("results").and_then(Value::as_list).filter(|_| result.part == Part::Summary) {
        let is_kept = |(name, value): &(&Value, &Value)| match name.as_str() {
            Some("failed") => value.is_truthy(),
            name => name != Some("skipped"),
        };
        let tidy = |item: &Map| item.iter().filter(is_kept).collect::<Map>();
        let items: Value = items.iter().filter_map(Value::as_map).map(tidy).collect();
        values.insert("results", items);
    }
    values
}

fn totals(recap: &Recap, shows_custom: bool) -> Map {
    let stats = recap.hosts.iter().map(|(host, tally)| {
        let counts = map! {
            "ok" => tally.ok, "changed" => tally.changed, "unreachable" => tally.unreachable, "failures" => tally.failed,
            "skipped" => tally.skipped, "rescued" => tally.rescued, "ignored" => tally.ignored,
        };
        (host.clone(), counts)
    });
    let custom =
        recap.custom.iter().filter(|_| shows_custom).filter_map(|(host, data)| Some((host.clone()?, data.clone())));
    map! {
        "stats" => stats.collect::<Map>(),
        "custom_stats" => custom.collect::<Map>(),
        "global_custom_stats" => recap.custom.get(&None).filter(|_| shows_custom).cloned().unwrap_or_default(),
    }
}
