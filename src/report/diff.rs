//! `--diff`.

use std::time::Duration;

use similar::TextDiff;

use super::screen::{CYAN, GREEN, PLAIN, Page, RED};
use crate::modules::Diff;

/// After this the diff is still right, only no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);
const USUAL_CONTEXT: usize = 3;

/// Empty if nothing differs.
pub fn unified(diff: &Diff) -> String {
    with_context(diff, USUAL_CONTEXT)
}

fn with_context(diff: &Diff, lines: usize) -> String {
    if diff.note.is_some() || diff.before == diff.after {
        return diff.note.clone().unwrap_or_default();
    }
    let header = |side: &str, name: &str| if name.is_empty() { side.to_owned() } else { format!("{side}: {name}") };
    TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(&diff.before, &diff.after)
        .unified_diff()
        .context_radius(lines.min(diff.before.len()))
        .header(&header("before", &diff.before_header), &header("after", &diff.after_header))
        .to_string()
}

pub fn write(page: &mut Page, diff: &Diff, context: Option<usize>) {
    let unified = with_context(diff, context.unwrap_or(USUAL_CONTEXT));
    for line in unified.split('\n').filter(|_| !unified.is_empty()) {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('@') => CYAN,
            _ => PLAIN,
        };
        page.line(style, line);
    }
}
