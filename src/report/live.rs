//! At a terminal, the lines under the output that say what is going on now.

use std::time::{Duration, Instant};

use anstyle::Style;
use indicatif::{BinaryBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::digest::{Activity, Digest, Progress};
use super::screen::{BOLD, CYAN, DIM, PLAIN, YELLOW, window};
use super::text::{one_line, span};
use crate::playbook::Section;

pub const FRAME: Duration = Duration::from_millis(100);
/// While output streams past, it is not redrawn more often than this.
const SHORTEST_FRAME: Duration = Duration::from_millis(20);
const MOST_HOSTS: usize = 8;
const BAR: usize = 16;
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

type Line = Vec<(Style, String)>;

pub struct Live {
    colored: bool,
    started: Instant,
    drawn: Instant,
    shown: Option<ProgressBar>,
}

impl Live {
    pub fn new(colored: bool) -> Self {
        Self { colored, started: Instant::now(), drawn: Instant::now(), shown: None }
    }

    /// Anything else that is written must come after this.
    pub fn hide(&mut self) {
        self.shown.take().inspect(|bar| bar.finish_and_clear());
    }

    pub fn show(&mut self, digest: &Digest) {
        if self.drawn.elapsed() < SHORTEST_FRAME {
            return;
        }
        let (columns, rows) = window().unwrap_or((80, 24));
        let lines = status(digest, self.started.elapsed(), rows / 2);
        let lines: Vec<String> = lines.iter().map(|line| self.fitted(line, columns - 1)).collect();
        let bar = self.shown.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner());
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout_with_hz(60)).with_style(style)
        });
        bar.set_message(lines.join("\n"));
        self.drawn = Instant::now();
    }

    /// A line that wrapped would leave its start behind when the window is resized.
    fn fitted(&self, line: &Line, width: usize) -> String {
        let paint = |(style, text): &(Style, String)| match self.colored {
            true => format!("{style}{text}{style:#}"),
            false => text.clone(),
        };
        console::truncate_str(&line.iter().map(paint).collect::<String>(), width, "…").into_owned()
    }
}

fn status(digest: &Digest, elapsed: Duration, height: usize) -> Vec<Line> {
    let Some(batch) = digest.batches.last() else { return Vec::new() };
    let spinner = SPINNER[(elapsed.as_millis() / FRAME.as_millis()) as usize % SPINNER.len()];
    let mut head = vec![(CYAN, format!("{spinner} ")), (BOLD, one_line(&batch.play))];
    if let (number, count @ 2..) = batch.place {
        head.push((PLAIN, format!(" · batch {number} of {count}")));
    }
    if batch.hosts.len() > 1 {
        head.push((PLAIN, format!(" · {} of {} hosts at work", digest.running.len(), batch.hosts.len())));
    }
    head.push((DIM, format!(" · {}", span(elapsed))));

    let mut slowest: Vec<_> = digest.running.iter().collect();
    slowest.sort_unstable_by_key(|(_, activity)| activity.since);
    slowest.truncate(MOST_HOSTS.min(height.saturating_sub(3)));
    let names: Vec<String> = slowest.iter().map(|(host, _)| one_line(host)).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let mut lines = vec![Vec::new(), head];
    let mut shown = 0;
    for (name, (_, activity)) in names.iter().zip(slowest) {
        let own = host_lines(&format!("  {name:width$}  "), activity, digest);
        if shown > 0 && lines.len() + own.len() >= height {
            break;
        }
        lines.extend(own);
        shown += 1;
    }
    if let more @ 1.. = digest.running.len() - shown {
        lines.push(vec![(DIM, format!("  and {more} more"))]);
    }
    lines
}

/// The figures come before the words, which a narrow window cuts.
fn host_lines(name: &str, activity: &Activity, digest: &Digest) -> Vec<Line> {
    let (heading, elapsed) = (&digest.tasks[activity.task].heading, activity.since.elapsed());
    let title = one_line(&heading.title);
    let line = |style, figures: String, words: String| {
        vec![(BOLD, name.to_owned()), (style, figures), (PLAIN, format!("  {words}"))]
    };
    vec![match &activity.progress {
        Progress::Gate(unmet) => {
            let left = format!("{} left", span(unmet.deadline.saturating_sub(elapsed)));
            let seen = format!("{}last seen: {}", " ".repeat(name.chars().count()), one_line(&unmet.seen));
            return vec![line(YELLOW, left, format!("waiting for: {}", one_line(&unmet.wanted))), vec![(DIM, seen)]];
        }
        Progress::Working if heading.section == Section::Gates => line(YELLOW, span(elapsed), format!("gate: {title}")),
        Progress::Working => line(DIM, span(elapsed), title),
        Progress::Items(count) => line(DIM, format!("{}, item {}", span(elapsed), count + 1), title),
        Progress::Retrying { left } => line(YELLOW, format!("{}, {left} retries left", span(elapsed)), title),
        Progress::Transfer { done, total: None } => line(CYAN, format!("{} so far", BinaryBytes(*done)), title),
        Progress::Transfer { done, total: Some(total) } => {
            let filled = (*done as f64 / (*total).max(1) as f64 * BAR as f64).min(BAR as f64) as usize;
            let bar = "█".repeat(filled) + &"░".repeat(BAR - filled);
            line(CYAN, format!("{bar} {} of {}", BinaryBytes(*done), BinaryBytes(*total)), title)
        }
    }]
}
