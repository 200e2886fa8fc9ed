//! Events as the lines that Ansible prints.

use std::collections::HashSet;

use super::screen::{CYAN, GREEN, MAGENTA, PLAIN, Page, RED, YELLOW};
use super::{Event, Finished, Heading, News, Part, Recap, Unmet, Verdict, diff, wording};
use crate::inventory::HostName;
use crate::plan::NodeId;
use crate::playbook::Section;
use crate::settings::{DisplaySettings, Settings};

/// What a line of Ansible's recap takes.
const RECAP_WIDTH: usize = 117;

pub struct Terminal {
    layout: Layout,
    display: DisplaySettings,
    verbosity: u8,
    /// `check_mode_markers` under `--check`.
    marks_dry_run: bool,
    /// From a playbook's first play to its recap.
    is_in_playbook: bool,
    page: Page,
    /// The task whose banner was printed last.
    heading: Option<NodeId>,
    /// The mistakes whose lines were shown.
    quoted: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// That of `ansible-playbook`.
    Playbook,
    /// That of `ansible`; `one_line` is its `-o`.
    AdHoc { one_line: bool },
}

impl Terminal {
    pub fn new(settings: &Settings, layout: Layout, page: Page) -> Self {
        let (display, verbosity) = (settings.display.clone(), settings.verbosity);
        let marks_dry_run = settings.check && display.check_mode_markers;
        Self {
            layout,
            display,
            verbosity,
            marks_dry_run,
            is_in_playbook: false,
            page,
            heading: None,
            quoted: HashSet::new(),
        }
    }

    /// Returns whether the event has lines, which then wait for [`Self::flush`].
    pub fn compose(&mut self, event: &Event) -> bool {
        if self.page.is_read() || self.is_for_errors(event) {
            self.write(event);
        }
        !self.page.is_empty()
    }

    pub fn flush(&mut self, event: &Event) {
        if self.is_for_errors(event) { self.page.flush_to_errors() } else { self.page.flush() }
    }

    pub fn print(&mut self, write: impl FnOnce(&mut Page)) {
        write(&mut self.page);
        self.page.flush();
    }

    /// On standard error, so that the output stays as scripts know it.
    pub fn remark(&mut self, line: &str) {
        self.page.line(PLAIN, line);
        self.page.flush_to_errors();
    }

    fn is_for_errors(&self, event: &Event) -> bool {
        matches!(
            (event, self.layout),
            (Event::Warning(_) | Event::Error(_), _) | (Event::NoHostsMatched { .. }, Layout::AdHoc { .. })
        )
    }

    fn write(&mut self, event: &Event) {
        match (event, self.layout) {
            (Event::Warning(warning), _) => self.page.line(MAGENTA, &format!("[WARNING]: {warning}")),
            (Event::Error(error), _) => self.page.line(RED, &error.render()),
            (Event::Host { task, host, news: News::Finished(result) }, Layout::AdHoc { one_line }) => {
                result.diffs.iter().for_each(|diff| diff::write(&mut self.page, diff, self.display.diff_context));
                self.page.line(
                    wording::style(result),
                    &wording::ad_hoc(task, host, result, one_line, self.display.yaml_results),
                );
            }
            (Event::Host { task, host, news }, _) => self.news(task, host, news),
            (Event::NoHostsMatched { .. }, Layout::AdHoc { .. }) => {
                self.page.line(MAGENTA, "[WARNING]: No hosts matched, nothing to do");
            }
            (Event::Included { hosts, .. }, Layout::AdHoc { one_line }) => {
                hosts.iter().for_each(|host| self.page.line(GREEN, &wording::ad_hoc_include(host, one_line)));
            }
            (_, Layout::AdHoc { .. }) => {}
            (Event::BatchStarted { play, hosts, place, check_mode, .. }, _) => {
                let batch = if self.page.is_watched() { wording::batch(*place, hosts) } else { String::new() };
                self.head_play(&format!("[{play}]{}{batch}", self.marker(*check_mode)));
            }
            (Event::NoHostsMatched { play, .. }, _) => {
                self.head_play(&format!("[{play}]{}", self.marker(self.marks_dry_run)));
                self.page.line(CYAN, "skipping: no hosts matched");
            }
            (Event::TaskStarted(_), _) if self.display.hide_skipped || self.display.hide_ok => {}
            (Event::TaskStarted(task), _) => {
                // A `meta` task starts once for each host.
                self.heading.take_if(|_| task.action == "meta");
                self.head(task);
            }
            (Event::Included { .. }, _) if self.display.hide_includes => {}
            (Event::Included { task, source, hosts, item }, _) => {
                let item = item.map(|label| format!(" => (item={label})")).unwrap_or_default();
                self.head(task);
                self.page.line(CYAN, &format!("included: {source} for {}{item}", hosts.join(", ")));
            }
            (Event::GateListed { task, hosts }, _) => {
                self.head(task);
                self.page.line(CYAN, &format!("not tried in check mode: [{}]", hosts.join(", ")));
            }
            (Event::Stopped { reason, untouched }, _) => self.stopped(reason, untouched),
            (Event::RetryFile(path), _) => {
                self.page.line(PLAIN, &format!("\tto retry, use: --limit @{}", path.display()));
            }
            (Event::Recap(recap), _) => self.recap(recap),
        }
    }

    fn marker(&self, check_mode: bool) -> &'static str {
        if check_mode && self.display.check_mode_markers { " [CHECK MODE]" } else { "" }
    }

    fn head_play(&mut self, title: &str) {
        if !std::mem::replace(&mut self.is_in_playbook, true) && self.marks_dry_run {
            self.page.banner("DRY RUN");
        }
        self.page.banner(&format!("PLAY {title}"));
    }

    /// With the `free` strategy tasks interleave, and a banner is printed each time that the task changes.
    fn head(&mut self, task: &Heading) {
        if self.heading.replace(task.node) == Some(task.node) || self.layout != Layout::Playbook {
            return;
        }
        let kind = match task.section {
            Section::Tasks => "TASK",
            Section::Handlers => "RUNNING HANDLER",
            Section::Gates => "GATE",
        };
        self.page.banner(&format!("{kind} [{}]{}", task.title, self.marker(task.check_mode)));
        if self.verbosity > 1 {
            self.page.line(PLAIN, &format!("task path: {}", task.origin.file_and_line()));
        }
    }

    fn news(&mut self, task: &Heading, host: &str, news: &News) {
        let (style, text) = match news {
            News::Finished(result) => return self.finished(task, host, result),
            News::Started if self.display.show_starts && self.layout == Layout::Playbook => {
                let kind = if task.section == Section::Handlers { "HANDLER" } else { "TASK" };
                return self.page.line(GREEN, &format!(" [started {kind}: {} on {host}]", task.title));
            }
            News::Started | News::Rescued | News::Restart(_) | News::Transfer { .. } | News::GateTried(_) => return,
            News::GateWaiting(_) if self.page.is_watched() => return,
            News::Retrying { left, delegate } => {
                let who = wording::who(host, *delegate, None);
                (PLAIN, format!("FAILED - RETRYING: {who}: {} ({left} retries left).", task.title))
            }
            News::Job { .. } if self.layout != Layout::Playbook => return,
            News::Job { id, state } => (PLAIN, wording::job(host, *id, *state)),
            News::Notice(notice) => (YELLOW, format!("[{host}] {notice}")),
            News::GateWaiting(Unmet { seen, waited, deadline, .. }) => {
                let seen = seen.replace('\n', "; ");
                (PLAIN, format!("waiting: [{host}] {} s of {} s: {seen}", waited.as_secs(), deadline.as_secs()))
            }
            News::GateFailed(Unmet { wanted, seen, waited, .. }) => {
                let (after, seen) = (waited.as_secs(), seen.replace('\n', "\n             "));
                let details = format!("  wanted:    {wanted}\n  last seen: {seen}\n  at {}", task.origin);
                (RED, format!("fatal: [{host}]: GATE FAILED after {after} s\n{details}"))
            }
        };
        self.head(task);
        self.page.line(style, &text);
    }

    fn finished(&mut self, task: &Heading, host: &str, result: &Finished) {
        let is_hidden = match result.verdict {
            Verdict::Skipped => self.display.hide_skipped,
            Verdict::Ok => self.display.hide_ok && !result.changed,
            Verdict::Failed | Verdict::Unreachable => false,
        };
        if is_hidden {
            return;
        }
        self.head(task);
        result.diffs.iter().for_each(|diff| diff::write(&mut self.page, diff, self.display.diff_context));
        if let Some(line) = wording::in_playbook(task, host, result, self.verbosity, self.display.yaml_results) {
            let names_task = self.display.show_task_path_on_failure && self.verbosity < 2;
            if names_task && result.verdict == Verdict::Failed && !matches!(result.part, Part::Item(_)) {
                self.page.line(PLAIN, &format!("task path: {}", task.origin.file_and_line()));
            }
            match self.display.failures_as_errors && result.verdict >= Verdict::Failed {
                true => self.page.error_line(wording::style(result), &line),
                false => self.page.line(wording::style(result), &line),
            }
        }
        if let Some(mistake) = result.mistake.as_ref().filter(|_| result.verdict == Verdict::Failed && !result.ignored)
            && self.quoted.insert(mistake.to_string())
        {
            self.page.line(RED, &mistake.excerpt());
        }
        match result.verdict {
            _ if matches!(result.part, Part::Item(_)) => {}
            Verdict::Failed | Verdict::Unreachable if result.ignored => self.page.line(CYAN, "...ignoring"),
            Verdict::Failed => self.page.line(RED, &format!("  at {}", task.origin)),
            _ => {}
        }
    }

    fn stopped(&mut self, reason: &str, untouched: &[(String, Vec<HostName>)]) {
        self.page.banner("NO MORE HOSTS LEFT");
        self.page.line(RED, &format!("The run stopped: {reason}."));
        for (play, hosts) in untouched {
            self.page.line(PLAIN, &format!("Not touched by the play '{play}': {}", hosts.join(", ")));
        }
    }

    fn recap(&mut self, recap: &Recap) {
        self.page.banner("PLAY RECAP");
        let is_narrow = self.page.is_watched() && self.page.width() < RECAP_WIDTH;
        let longest = recap.hosts.keys().map(|host| host.chars().count()).max().unwrap_or(0);
        let width = if is_narrow { longest } else { 26 };
        for (host, tally) in &recap.hosts {
            let style = if tally.failed + tally.unreachable > 0 {
                RED
            } else if tally.changed > 0 {
                YELLOW
            } else {
                GREEN
            };
            self.page.span(style, &format!("{host:<width$}"));
            self.page.span(PLAIN, " :");
            let counts = [
                ("ok", tally.ok, GREEN),
                ("changed", tally.changed, YELLOW),
                ("unreachable", tally.unreachable, RED),
                ("failed", tally.failed, RED),
                ("skipped", tally.skipped, CYAN),
                ("rescued", tally.rescued, GREEN),
                ("ignored", tally.ignored, MAGENTA),
            ];
            for (name, count, style) in counts {
                match (count, is_narrow) {
                    (0, true) => {}
                    (_, true) => self.page.span(style, &format!(" {name}={count}")),
                    (_, false) => self.page.span(if count > 0 { style } else { PLAIN }, &format!(" {name}={count:<4}")),
                }
            }
            self.page.line(PLAIN, "");
        }
        if self.display.show_custom_stats && !recap.custom.is_empty() {
            self.page.banner("CUSTOM STATS:");
            for (host, data) in &recap.custom {
                let data = wording::json(&data.clone().into(), false);
                self.page.line(PLAIN, &format!("\t{}: {data}", host.as_deref().unwrap_or("RUN")));
            }
        }
        self.page.line(PLAIN, "");
        if std::mem::take(&mut self.is_in_playbook) && self.marks_dry_run {
            self.page.banner("DRY RUN");
        }
    }
}
