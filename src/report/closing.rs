//! At a terminal, what follows the recap: failures first, then restarts and the slowest tasks.

use std::time::Duration;

use anstyle::Style;

use super::digest::Digest;
use super::outcome::{Ending, Outcome};
use super::screen::{BOLD, DIM, GREEN, PLAIN, Page, RED, YELLOW};
use super::text::{one_line, shortened, some_of, span};
use super::wording;

const MOST_ENTRIES: usize = 10;
const MOST_LINES: usize = 6;
const LONGEST_LINE: usize = 300;
const SLOWEST: usize = 5;
/// A task that is quicker is not worth naming.
const SLOW: Duration = Duration::from_secs(1);

pub fn write(page: &mut Page, ending: &Ending) {
    failures(page, ending.digest);
    restarts(page, ending.digest);
    slowest(page, ending.digest);
    let style = match ending.outcome {
        Outcome::Unchanged => GREEN,
        Outcome::Changed => YELLOW,
        Outcome::Failed => RED,
    };
    page.span(style.bold(), &ending.headline());
    page.line(PLAIN, &format!(": {}", ending.figures()));
}

fn failures(page: &mut Page, digest: &Digest) {
    list(page, "Failures", digest.distinct_failures(), |page, (failure, hosts)| {
        page.span(RED, &format!("  {}", some_of(hosts)));
        page.line(PLAIN, &format!("  {}", one_line(&digest.tasks[failure.task].heading.title)));
        for line in failure.message.lines().take(MOST_LINES) {
            page.line(PLAIN, &format!("    {}", shortened(line, LONGEST_LINE)));
        }
        page.line(DIM, &format!("    at {}", wording::place(&failure.origin)));
    });
}

fn restarts(page: &mut Page, digest: &Digest) {
    let title = if digest.check { "Restarts that a run would make" } else { "Restarts" };
    let width = digest.restarts.iter().take(MOST_ENTRIES).map(|entry| entry.host.chars().count()).max().unwrap_or(0);
    list(page, title, digest.restarts.iter().collect(), |page, entry| {
        let reasons = one_line(&entry.restart.reasons.join("; "));
        let words = format!("{}: {reasons}", wording::restart(&entry.restart));
        entry_line(page, YELLOW, &format!("{:width$}", entry.host), &words);
    });
}

fn slowest(page: &mut Page, digest: &Digest) {
    let mut tasks: Vec<_> = digest.tasks.values().filter(|task| task.took >= SLOW).collect();
    tasks.sort_by_key(|task| std::cmp::Reverse(task.took));
    tasks.truncate(SLOWEST);
    let width = tasks.iter().map(|task| span(task.took).len()).max().unwrap_or(0);
    list(page, "Slowest tasks", tasks, |page, task| {
        entry_line(page, DIM, &format!("{:>width$}", span(task.took)), &one_line(&task.heading.title));
    });
}

/// In a narrow window the words go on below their start, so that the first column stays clear.
fn entry_line(page: &mut Page, style: Style, lead: &str, words: &str) {
    let indent = lead.chars().count() + 3;
    let mut column = indent;
    page.span(style, &format!("  {lead} "));
    let mut text = String::new();
    for word in words.split(' ') {
        let length = 1 + word.chars().count();
        if column > indent && column + length > page.width() {
            text += &format!("\n{:indent$}", "");
            column = indent;
        }
        text += &format!(" {word}");
        column += length;
    }
    page.line(PLAIN, &text);
}

fn list<T>(page: &mut Page, title: &str, entries: Vec<T>, write: impl Fn(&mut Page, T)) {
    if entries.is_empty() {
        return;
    }
    let more = entries.len().saturating_sub(MOST_ENTRIES);
    page.line(BOLD, title);
    entries.into_iter().take(MOST_ENTRIES).for_each(|entry| write(page, entry));
    if more > 0 {
        page.line(DIM, &format!("  and {more} more"));
    }
    page.line(PLAIN, "");
}
