//! `--diff`.

use std::time::Duration;

use similar::TextDiff;

use super::screen::{CYAN, GREEN, PLAIN, Page, RED};
use crate::modules::Diff;

/// After this the diff is still right, only no longer the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn write(page: &mut Page, diff: &Diff) {
    if let Some(note) = &diff.note {
        return page.line(PLAIN, note);
    }
    if diff.before == diff.after {
        return;
    }
    let header = |side: &str, name: &str| if name.is_empty() { side.to_owned() } else { format!("{side}: {name}") };
    let unified = TextDiff::configure()
        .timeout(PATIENCE)
        .diff_lines(&diff.before, &diff.after)
        .unified_diff()
        .header(&header("before", &diff.before_header), &header("after", &diff.after_header))
        .to_string();
    for line in unified.split('\n') {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            Some('@') => CYAN,
            _ => PLAIN,
        };
        page.line(style, line);
    }
}
