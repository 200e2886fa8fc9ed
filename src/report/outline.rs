//! `quorate plan`, as text and as JSON.

use super::text::{counted, inert, one_line};
use crate::plan::outline::{Entry, Kind, PlayOutline};
use crate::secrets;

/// It rises only when a field goes, or changes its meaning.
const SCHEMA: u32 = 1;

/// Comes before any format, whose escapes would hide a secret from the search. The names of hosts stay.
pub fn mask(play: &mut PlayOutline) {
    mask_step(&mut play.name, &mut play.run_time, [&mut play.tasks, &mut play.handlers, &mut play.gates]);
}

fn mask_step(name: &mut String, run_time: &mut [String], inner: [&mut Vec<Entry>; 3]) {
    for text in run_time.iter_mut().chain([name]) {
        *text = secrets::mask(text).into_owned();
    }
    for entry in inner.into_iter().flatten() {
        mask_step(&mut entry.name, &mut entry.run_time, [&mut entry.body, &mut entry.rescue, &mut entry.always]);
    }
}

pub fn json(plays: &[PlayOutline]) -> String {
    inert(&format!("{:#}\n", serde_json::json!({"schema": SCHEMA, "plays": plays})))
}

pub fn text(plays: &[PlayOutline]) -> String {
    let mut lines = Vec::new();
    for (number, play) in (1..).zip(plays) {
        lines.push(format!("Play {number}: {}", one_line(&play.name)));
        lines.extend(play.run_time.iter().map(|open| format!("  Known at run time: {}", one_line(open))));
        match (&play.batches, &play.hosts) {
            (Some(batches), _) if batches.is_empty() => lines.push("  No hosts match, so it is skipped".into()),
            (Some(batches), _) => {
                lines.extend(
                    (1..).zip(batches).map(|(number, hosts)| format!("  Batch {number}: {}", hosts.join(", "))),
                );
            }
            (None, Some(hosts)) => lines.push(format!("  {}: {}", counted(hosts.len(), "host"), hosts.join(", "))),
            (None, None) => {}
        }
        let parts = [
            ("Tasks of each batch", &play.tasks),
            ("Handlers", &play.handlers),
            ("Gates after each batch", &play.gates),
        ];
        for (title, entries) in parts.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            lines.push(format!("  {title}"));
            add_entries(&mut lines, entries, 2);
        }
        lines.push(String::new());
    }
    inert(&lines.join("\n"))
}

fn add_entries(lines: &mut Vec<String>, entries: &[Entry], depth: usize) {
    let indentation = "  ".repeat(depth);
    for entry in entries {
        // A role's tasks carry its name.
        if entry.kind == Kind::Role {
            add_entries(lines, &entry.body, depth);
            continue;
        }
        lines.push(format!("{indentation}{}", label(entry, "  ")));
        add_entries(lines, &entry.body, depth + 1);
        for (name, entries) in [("rescue", &entry.rescue), ("always", &entry.always)] {
            lines.extend(entries.first().map(|_| format!("{indentation}{name}")));
            add_entries(lines, entries, depth + 1);
        }
    }
}

pub(super) fn label(entry: &Entry, separator: &str) -> String {
    match &entry.run_time[..] {
        [] => one_line(&entry.name),
        open => format!("{}{separator}[at run time: {}]", one_line(&entry.name), one_line(&open.join("; "))),
    }
}
