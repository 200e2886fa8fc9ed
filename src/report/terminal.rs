//! Events as the lines that Ansible prints.

use std::collections::HashSet;
use std::io::{self, IsTerminal};

use parking_lot::Mutex;

use super::screen::{CYAN, GREEN, MAGENTA, PLAIN, Page, RED, YELLOW, printable};
use super::{Event, Finished, Heading, News, Part, Recap, Reporter, Unmet, Verdict, diff, wording};
use crate::inventory::HostName;
use crate::plan::NodeId;
use crate::playbook::Section;
use crate::prompt;
use crate::settings::{DisplaySettings, Settings};

pub struct Terminal(Mutex<Printer>);

struct Printer {
    layout: Layout,
    display: DisplaySettings,
    verbosity: u8,
    page: Page,
    /// The task whose banner was printed last.
    heading: Option<NodeId>,
    warned: HashSet<String>,
    /// The mistakes whose lines were shown.
    quoted: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Playbook,
    AdHoc { one_line: bool },
}

impl Terminal {
    /// The output of `ansible-playbook`.
    pub fn new(settings: &Settings) -> Self {
        Self::with_layout(settings, Layout::Playbook)
    }

    /// The output of `ansible`; `one_line` is its `-o`.
    pub fn ad_hoc(settings: &Settings, one_line: bool) -> Self {
        Self::with_layout(settings, Layout::AdHoc { one_line })
    }

    fn with_layout(settings: &Settings, layout: Layout) -> Self {
        let (display, verbosity) = (settings.display.clone(), settings.verbosity);
        let page = Page::new(&display);
        let (warned, quoted) = Default::default();
        Self(Mutex::new(Printer { layout, display, verbosity, page, heading: None, warned, quoted }))
    }
}

impl Reporter for Terminal {
    fn report(&self, event: &Event) {
        let mut printer = self.0.lock();
        printer.write(event);
        match event {
            Event::Warning(_) | Event::Error(_) => printer.page.flush(io::stderr().lock()),
            _ => printer.page.flush(io::stdout().lock()),
        }
    }

    fn ask(&self, question: &str, echo: bool) -> Option<String> {
        let question = Some(printable(question).to_string()).filter(|_| io::stdin().is_terminal())?;
        // A question that the user broke off must not count as answered by its default.
        if echo { prompt::ask(&question) } else { prompt::ask_secret(&question) }
            .inspect_err(|_| prompt::interrupt())
            .ok()
    }
}

impl Printer {
    fn write(&mut self, event: &Event) {
        match (event, self.layout) {
            (Event::Warning(warning), _) if self.warned.insert(warning.to_string()) => {
                self.page.line(MAGENTA, &format!("[WARNING]: {warning}"));
            }
            (Event::Warning(_), _) => {}
            (Event::Error(error), _) => self.page.line(RED, &error.render()),
            (Event::Host { task, host, news: News::Finished(result) }, Layout::AdHoc { one_line }) => {
                result.diffs.iter().for_each(|diff| diff::write(&mut self.page, diff));
                self.page.line(wording::style(result), &wording::ad_hoc(task, host, result, one_line));
            }
            (Event::Host { task, host, news }, _) => self.news(task, host, news),
            (Event::NoHostsMatched { .. }, Layout::AdHoc { .. }) => {
                self.page.line(MAGENTA, "[WARNING]: No hosts matched, nothing to do");
                self.page.flush(io::stderr().lock());
            }
            (_, Layout::AdHoc { .. }) => {}
            (Event::BatchStarted { play, .. }, _) => self.page.banner(&format!("PLAY [{play}]")),
            (Event::NoHostsMatched { play, .. }, _) => {
                self.page.banner(&format!("PLAY [{play}]"));
                self.page.line(CYAN, "skipping: no hosts matched");
            }
            (Event::TaskStarted(_), _) if self.display.hide_skipped || self.display.hide_ok => {}
            (Event::TaskStarted(task), _) => self.head(task),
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
            (Event::Recap(recap), _) => self.recap(recap),
        }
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
        self.page.banner(&format!("{kind} [{}]", task.title));
        if self.verbosity > 1 {
            self.page.line(PLAIN, &format!("task path: {}", task.origin));
        }
    }

    fn news(&mut self, task: &Heading, host: &str, news: &News) {
        let (style, text) = match news {
            News::Finished(result) => return self.finished(task, host, result),
            News::Started | News::Rescued | News::Restart(_) | News::Transfer { .. } | News::GateTried(_) => return,
            News::Retrying { left } => {
                (PLAIN, format!("FAILED - RETRYING: [{host}]: {} ({left} retries left).", task.title))
            }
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
        result.diffs.iter().for_each(|diff| diff::write(&mut self.page, diff));
        if let Some(line) = wording::in_playbook(task, host, result, self.verbosity, self.display.yaml_results) {
            self.page.line(wording::style(result), &line);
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
        for (host, tally) in &recap.hosts {
            let style = if tally.failed + tally.unreachable > 0 {
                RED
            } else if tally.changed > 0 {
                YELLOW
            } else {
                GREEN
            };
            self.page.span(style, &format!("{host:<26}"));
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
                self.page.span(if count > 0 { style } else { PLAIN }, &format!(" {name}={count:<4}"));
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
    }
}
