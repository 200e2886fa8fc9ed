//! `--summary`: Markdown for a pull request or a job's page.

use super::digest::{Digest, Restarted, Task};
use super::outcome::Ending;
use super::text::{counted, inert, one_line, shortened, some_of, span};
use super::{diff, wording};

/// GitHub refuses a comment of more than 65,536 characters.
const ROOM: usize = 64_000;
/// What a section leaves for each one after it.
const RESERVE: usize = 3_000;
const LONGEST_PHRASE: usize = 500;
const LONGEST_BLOCK: usize = 8_000;

struct Section<'a> {
    title: &'a str,
    /// Such as the head of a table.
    start: &'a str,
    entries: Box<dyn Iterator<Item = String> + 'a>,
}

fn section<'a>(title: &'a str, start: &'a str, entries: impl Iterator<Item = String> + 'a) -> Section<'a> {
    Section { title, start, entries: Box::new(entries) }
}

pub fn summary(playbooks: &str, ending: &Ending) -> String {
    let digest = ending.digest;
    let tense = |would, did| if digest.check { would } else { did };
    let unjudged = |task: &Task| format!("- {} on {}\n", text(&task.heading.title), text(&some_of(&task.unjudged)));
    let sections = [
        section("Failures", "", failures(digest)),
        section(
            tense("Restarts that a run would make", "Restarts"),
            "| Step | Host | What | Why |\n|---|---|---|---|\n",
            restarts(digest),
        ),
        section("Changes", "| Task | Hosts | Items |\n|---|---|---|\n", digest.changes().map(change)),
        section("Not judged in check mode", "", digest.unjudged().map(unjudged)),
        section("Gates", "| After | Gate | Result |\n|---|---|---|\n", gates(digest)),
        section("Warnings", "", digest.warnings.iter().map(|warning| format!("- {}\n", code(warning)))),
        section("Diffs", "", digest.changes().flat_map(diffs)),
    ];
    let mode = tense(" in check mode", "");
    let mut page = format!("## {}\n\nRan {}{mode}: {}.\n", ending.headline(), code(playbooks), ending.figures());
    for (later, section) in (0..sections.len()).rev().zip(sections) {
        section.add_to(&mut page, ROOM - later * RESERVE);
    }
    page
}

impl Section<'_> {
    fn add_to(self, page: &mut String, limit: usize) {
        let mut entries = self.entries.peekable();
        if entries.peek().is_none() {
            return;
        }
        *page += &format!("\n### {}\n\n{}", self.title, self.start);
        while let Some(entry) = entries.next_if(|entry| page.len() + entry.len() <= limit) {
            *page += &entry;
        }
        if let left @ 1.. = entries.count() {
            *page += &format!("\nThere is no room here for {left} more. The log has them.\n");
        }
    }
}

fn failures(digest: &Digest) -> impl Iterator<Item = String> {
    let errors = digest.errors.iter().map(|error| block("text", &error.render()));
    let stop = digest.stop.iter().map(|stop| {
        let untouched =
            (!stop.untouched.is_empty()).then(|| format!(" Not touched: {}.", text(&some_of(&stop.untouched))));
        format!("The run stopped: {}.{}\n\n", text(&stop.reason), untouched.unwrap_or_default())
    });
    let failed = digest.distinct_failures().into_iter().map(|(failure, hosts)| {
        let kind = if failure.unreachable { "Unreachable" } else { "Failed" };
        let (title, place) = (text(&digest.tasks[failure.task].heading.title), code(&wording::place(&failure.origin)));
        format!("**{kind}:** {title} on {}, at {place}\n\n{}", text(&some_of(hosts)), block("text", &failure.message))
    });
    let unfinished = digest
        .unfinished()
        .into_iter()
        .map(|(task, hosts)| format!("**Cut short:** {} on {}\n\n", text(&task.title), text(&some_of(hosts))));
    errors.chain(stop).chain(failed).chain(unfinished)
}

/// The hosts of one batch share a step.
fn restarts(digest: &Digest) -> impl Iterator<Item = String> {
    let steps = (1..).zip(digest.restarts.chunk_by(|a, b| a.batch == b.batch));
    steps.flat_map(|(step, restarts): (usize, &[Restarted])| {
        let mut restarts: Vec<&Restarted> = restarts.iter().collect();
        restarts.sort_by_key(|entry| &entry.host);
        restarts.into_iter().map(move |Restarted { host, restart, .. }| {
            row(&[&step.to_string(), host, &wording::restart(restart), &restart.reasons.join("; ")])
        })
    })
}

fn change(task: &Task) -> String {
    let labels = task.changed_items.iter().map(|label| shortened(label, 60));
    let items: Vec<String> = labels.chain(task.has_more_items.then(|| "and more".into())).collect();
    row(&[&task.heading.title, &some_of(&task.changed), &items.join(", ")])
}

fn gates(digest: &Digest) -> impl Iterator<Item = String> {
    digest.gates.iter().map(|((_, task), gate)| {
        let result = match gate.waited {
            None => "not tried in check mode".to_owned(),
            Some(waited) => format!("{} after {}", if gate.failed { "failed" } else { "passed" }, span(waited)),
        };
        row(&[&some_of(&gate.hosts), &digest.tasks[*task].heading.title, &result])
    })
}

fn diffs(task: &Task) -> impl Iterator<Item = String> {
    let title = || format!("**Task:** {}", text(&task.heading.title));
    let kept = task.diffs.iter().map(move |(diff, hosts)| {
        format!("{} on {}\n\n{}", title(), text(&some_of(hosts)), block("diff", &diff::unified(diff)))
    });
    kept.chain(task.has_more_diffs.then(|| format!("{} has more diffs, which the log shows.\n\n", title())))
}

fn row(cells: &[&str]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| text(cell).replace('|', "\\|")).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Anything but plain words is shown as code, since escapes would not stop links, mentions and emoji.
fn text(words: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " ,.;'/".contains(character);
    let is_word = |word: &str| {
        let inner = word.starts_with(char::is_alphanumeric) && word.ends_with(char::is_alphanumeric);
        let is_link = word.to_lowercase().contains("www.");
        word == ":"
            || !is_link && word.chars().all(|character| is_plain(character) || inner && "-+_".contains(character))
    };
    if words.len() <= LONGEST_PHRASE && words.split(' ').all(is_word) { words.to_owned() } else { code(words) }
}

fn code(words: &str) -> String {
    let words = one_line(&shortened(words, LONGEST_PHRASE));
    let (ticks, space) = (ticks_around(&words, 1), if words.contains('`') || words.is_empty() { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", inert(&words))
}

fn block(language: &str, lines: &str) -> String {
    let (total, shown) = (lines.lines().count(), shortened(lines.trim_end(), LONGEST_BLOCK));
    let is_cut = shown != lines.trim_end();
    let note = if is_cut { format!("This is the start of {}.\n\n", counted(total, "line")) } else { String::new() };
    let fence = ticks_around(&shown, 3);
    format!("{fence}{language}\n{}\n{fence}\n\n{note}", inert(&shown))
}

/// More backticks than the text has in a row.
fn ticks_around(text: &str, least: usize) -> String {
    "`".repeat(text.split(|character| character != '`').map(|run| run.len() + 1).fold(least, usize::max))
}
