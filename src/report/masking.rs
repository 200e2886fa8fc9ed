//! Takes the secrets out of each event, before any reporter sees it.

use std::collections::HashSet;

use super::{Event, Finished, Heading, News, Part, Recap, Unmet};
use crate::modules::{Diff, Restart};
use crate::secrets::{self, MASK, mask, mask_map, mask_whole};
use crate::source::Diagnostic;

/// The names of hosts stay, since output would be of no use without them.
pub fn masked(event: &Event, mut report: impl FnMut(&Event)) {
    if !secrets::exist() && !dumps_variables(event) {
        return report(event);
    }
    match *event {
        Event::BatchStarted { node, play, origin, hosts, place, check_mode } => {
            report(&Event::BatchStarted { node, play: &mask(play), origin, hosts, place, check_mode });
        }
        Event::NoHostsMatched { node, play, origin } => {
            report(&Event::NoHostsMatched { node, play: &mask(play), origin })
        }
        Event::TaskStarted(task) => report(&Event::TaskStarted(&heading(task))),
        Event::Host { task, host, ref news } => {
            let mut tell = |news: News| report(&Event::Host { task: &heading(task), host, news });
            match *news {
                News::Finished(result) => tell(News::Finished(&finished(result))),
                News::Started => tell(News::Started),
                News::Rescued => tell(News::Rescued),
                News::Transfer { done, total } => tell(News::Transfer { done, total }),
                News::Restart(Restart { service, was_running, reasons }) => {
                    tell(News::Restart(&Restart {
                        service: owned(service),
                        was_running: *was_running,
                        reasons: all_owned(reasons),
                    }));
                }
                News::GateTried(gate) => tell(News::GateTried(&unmet(gate))),
                News::Retrying { left, delegate } => tell(News::Retrying { left, delegate }),
                News::Job { id, state } => tell(News::Job { id, state }),
                News::Notice(notice) => tell(News::Notice(&mask(notice))),
                News::GateWaiting(gate) => tell(News::GateWaiting(&unmet(gate))),
                News::GateFailed(gate) => tell(News::GateFailed(&unmet(gate))),
            }
        }
        Event::Included { task, source, hosts, item } => {
            let item = item.map(mask_whole);
            report(&Event::Included { task: &heading(task), source: &mask(source), hosts, item: item.as_deref() });
        }
        Event::GateListed { task, hosts } => report(&Event::GateListed { task: &heading(task), hosts }),
        Event::Stopped { reason, untouched } => {
            let untouched: Vec<_> = untouched.iter().map(|(play, hosts)| (owned(play), hosts.clone())).collect();
            report(&Event::Stopped { reason: &mask(reason), untouched: &untouched });
        }
        Event::RetryFile(_) => report(event),
        Event::Warning(warning) => report(&Event::Warning(&mask(warning))),
        Event::Error(Diagnostic { message, origin, help }) => {
            report(&Event::Error(&Diagnostic {
                message: owned(message),
                origin: origin.clone(),
                help: help.as_deref().map(owned),
            }));
        }
        Event::Recap(Recap { hosts, custom }) => {
            let custom = custom.iter().map(|(host, data)| (host.clone(), mask_map(data, &mask))).collect();
            report(&Event::Recap(&Recap { hosts: hosts.clone(), custom }));
        }
    }
}

/// Such a result may hold `ansible_password` and its kin before anything has read them.
fn dumps_variables(event: &Event) -> bool {
    matches!(event, Event::Host { news: News::Finished(result), .. } if result.always_shown)
}

fn owned(text: &str) -> String {
    mask(text).into_owned()
}

fn all_owned(texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| owned(text)).collect()
}

fn heading(task: &Heading) -> Heading {
    Heading { title: owned(&task.title), topics: all_owned(&task.topics), ..task.clone() }
}

fn unmet(gate: &Unmet) -> Unmet {
    Unmet { wanted: owned(&gate.wanted), seen: owned(&gate.seen), ..*gate }
}

fn finished(result: &Finished) -> Finished {
    Finished {
        part: match &result.part {
            Part::Item(label) => Part::Item(mask_whole(label).into_owned()),
            other => other.clone(),
        },
        values: mask_map(&result.values, &if result.always_shown { mask_whole } else { mask }),
        address: result.address.as_deref().map(|address| mask_whole(address).into_owned()),
        diffs: result.diffs.iter().map(diff).collect(),
        notify: all_owned(&result.notify),
        ..result.clone()
    }
}

/// A line in which only a secret has changed must still show as changed.
fn diff(diff: &Diff) -> Diff {
    let by_line = |text: &str| text.split_inclusive('\n').map(mask).collect::<String>();
    let before = by_line(&diff.before);
    let [old, old_masked] = [&diff.before, &before].map(|text| text.split_inclusive('\n').collect::<HashSet<_>>());
    let after = diff.after.split_inclusive('\n').map(|line| match mask(line) {
        masked if !old.contains(line) && old_masked.contains(&*masked) => masked.replace(MASK, &format!("{MASK}(new)")),
        masked => masked.into_owned(),
    });
    Diff {
        before_header: owned(&diff.before_header),
        after_header: owned(&diff.after_header),
        after: owned(&after.collect::<String>()),
        before: owned(&before),
        note: diff.note.as_deref().map(owned),
    }
}
