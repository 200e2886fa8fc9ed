//! Notification callbacks, which get the run's events. None of them can fail the run.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::{Kind, Plugins};
use crate::playbook::Section;
use crate::python::helper::wire::{self, Wire};
use crate::python::helper::{Error, Reserved};
use crate::report::{Event, Finished, Heading, News, Part, Recap, Reporter, Verdict, masked};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::Map;

pub struct Callbacks {
    next: Arc<dyn Reporter>,
    state: Mutex<State>,
}

struct State {
    /// Callbacks keep what they have seen, so all events go to one worker. `None` once that is lost.
    worker: Option<Reserved>,
    playbooks: VecDeque<PathBuf>,
    is_in_playbook: bool,
}

impl Callbacks {
    /// Starts Python only if there is a callback.
    pub fn around(
        next: Arc<dyn Reporter>,
        plugins: &Plugins,
        extra_vars: &Templar,
        playbooks: VecDeque<PathBuf>,
    ) -> Arc<dyn Reporter> {
        let settings = extra_vars.settings();
        let unbidden = plugins.unbidden(Kind::Callback).into_iter().map(|(name, _)| name);
        let names: indexmap::IndexSet<String> = unbidden.chain(settings.plugins.callbacks.iter().cloned()).collect();
        let is_there = |name: &String| {
            let found = plugins.require(Kind::Callback, name, Diagnostic::new("it was not found"));
            found
                .inspect_err(|error| {
                    next.report(&Event::Warning(&format!("the callback '{name}' is not run: {error}")))
                })
                .is_ok()
        };
        let names: Vec<String> = names.into_iter().filter(is_there).collect();
        if names.is_empty() {
            return next;
        }
        let load = |mut worker: Reserved| {
            let wanted = worker.ask("callbacks.variables_of", json!({ "names": names }))?;
            let mut variables = Map::new();
            for name in wanted.as_array().into_iter().flatten().filter_map(Wire::as_str) {
                let value = extra_vars.variable(name).map_err(|error| Error::new(error.diagnostic))?;
                value.into_iter().for_each(|value| variables.insert(name, value));
            }
            worker
                .ask("callbacks.load", json!({ "names": names, "variables": wire::encode_map(&variables) }))
                .map(|_| worker)
        };
        match plugins.helper.reserve().and_then(load) {
            Ok(worker) => Arc::new(Self {
                next,
                state: Mutex::new(State { worker: Some(worker), playbooks, is_in_playbook: false }),
            }),
            Err(error) => {
                let names = names.join(", ");
                next.report(&Event::Warning(&format!("these callbacks are not run: {names}: {}", cause(error))));
                next
            }
        }
    }

    fn notify(&self, state: &mut State, name: &str, details: Wire) {
        let Some(worker) = &mut state.worker else { return };
        match worker.ask(&format!("callbacks.{name}"), details) {
            Ok(Wire::String(text)) if !text.is_empty() => self.next.print(&crate::secrets::mask(&text)),
            Ok(_) => {}
            Err(error) => {
                state.worker = None;
                self.next.report(&Event::Warning(&format!("the callbacks get no more events: {}", cause(error))));
            }
        }
    }
}

fn cause(error: Error) -> String {
    Diagnostic::from(error).message
}

impl Reporter for Callbacks {
    fn report(&self, event: &Event) {
        self.next.report(event);
        let mut described = None;
        masked(event, |event| described = describe(event));
        let Some((name, details)) = described else { return };
        let state = &mut self.state.lock();
        if !std::mem::replace(&mut state.is_in_playbook, !matches!(event, Event::Recap(_))) {
            let path = state.playbooks.pop_front().unwrap_or_default();
            self.notify(state, "playbook_started", json!({ "path": path.to_string_lossy() }));
        }
        self.notify(state, name, details);
    }

    fn ask(&self, question: &str, echo: bool) -> Option<String> {
        self.next.ask(question, echo)
    }
}

/// The function in `callbacks.py`, and its arguments.
fn describe(event: &Event) -> Option<(&'static str, Wire)> {
    Some(match event {
        Event::BatchStarted { play, hosts, .. } => ("play_started", json!({ "name": play, "hosts": hosts })),
        Event::NoHostsMatched { play, .. } => ("play_started", json!({ "name": play, "hosts": [] })),
        Event::TaskStarted(heading) => ("task_started", json!({ "task": task(heading) })),
        Event::Host { task: heading, host, news } => match news {
            News::Started => ("host_started", json!({ "task": task(heading), "host": host })),
            News::Finished(finished) => ("host_finished", result(heading, host, finished)),
            News::Retrying { left, .. } => {
                ("host_retries", json!({ "task": task(heading), "host": host, "left": left }))
            }
            _ => return None,
        },
        Event::Included { task: heading, source, hosts, .. } => {
            ("included", json!({ "task": task(heading), "source": source, "hosts": hosts }))
        }
        Event::Recap(recap) => ("playbook_ended", totals(recap)),
        _ => return None,
    })
}

fn task(heading: &Heading) -> Wire {
    json!({
        "node": heading.node.index(),
        "title": heading.title,
        "role": heading.role,
        "action": heading.written_action,
        "path": heading.origin.file_and_line(),
        "is_handler": heading.section == Section::Handlers,
    })
}

fn result(heading: &Heading, host: &str, finished: &Finished) -> Wire {
    let verdict = match finished.verdict {
        Verdict::Ok => "ok",
        Verdict::Skipped => "skipped",
        Verdict::Failed => "failed",
        Verdict::Unreachable => "unreachable",
    };
    json!({
        "task": task(heading),
        "host": host,
        "verdict": verdict,
        "values": wire::encode_map(&finished.values),
        "changed": finished.changed,
        "ignored": finished.ignored,
        "delegate": finished.delegate,
        "label": if let Part::Item(label) = &finished.part { Some(label) } else { None },
        "diffs": finished.diffs.iter().map(|diff| json!({ "before": diff.before, "after": diff.after, "before_header": diff.before_header, "after_header": diff.after_header })).collect::<Wire>(),
    })
}

fn totals(recap: &Recap) -> Wire {
    let hosts = recap.hosts.iter().map(|(host, tally)| {
        let counts = json!({
            "ok": tally.ok,
            "changed": tally.changed,
            "dark": tally.unreachable,
            "failures": tally.failed,
            "skipped": tally.skipped,
            "rescued": tally.rescued,
            "ignored": tally.ignored,
        });
        json!([host, counts])
    });
    let custom = recap.custom.iter().map(|(host, values)| json!([host, wire::encode_map(values)]));
    json!({ "hosts": hosts.collect::<Wire>(), "custom": custom.collect::<Wire>() })
}
