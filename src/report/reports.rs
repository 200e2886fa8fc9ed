//! Hands each event to every output that was asked for.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use fs_err::File;
use parking_lot::Mutex;

use super::ansible_json::AnsibleJson;
use super::digest::Digest;
use super::github::GitHub;
use super::junit::JUnit;
use super::live::{self, Live};
use super::outcome::{CHANGES, Ending, Outcome};
use super::screen::{Page, send};
use super::terminal::{Layout, Terminal};
use super::text::{counted, printable, some_of, span};
use super::tree::Tree;
use super::{Event, Reporter, closing, json_lines, markdown, masking};
use crate::prompt;
use crate::settings::Settings;

/// CI servers end a job that has been silent for long, and people wonder sooner.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

/// What the command line asks for, beside the settings.
pub struct Wanted {
    /// As the user named them.
    pub playbooks: Vec<String>,
    pub layout: Layout,
    pub json_lines: bool,
    pub junit: Option<File>,
    pub summary: Option<File>,
    pub tree: Option<Tree>,
    pub detailed_exit_code: bool,
}

pub struct Reports(Mutex<Outputs>);

struct Outputs {
    wanted: Wanted,
    verbose: bool,
    digest: Digest,
    terminal: Terminal,
    /// What standard output carries.
    stream: Stream,
    live: Option<Live>,
    github: Option<GitHub>,
    junit: Option<JUnit>,
    started: Instant,
    last_output: Instant,
    /// While the user is asked something, and after the end, nothing appears by itself.
    holds: usize,
}

enum Stream {
    Text,
    JsonLines,
    AnsibleJson(AnsibleJson),
}

impl Reports {
    pub fn start(settings: &Settings, wanted: Wanted) -> io::Result<Arc<Self>> {
        let stream = match settings.display.json_document {
            _ if wanted.json_lines => Stream::JsonLines,
            Some(indent) => Stream::AnsibleJson(AnsibleJson::new(indent, settings.display.show_custom_stats)),
            None => Stream::Text,
        };
        let page = Page::new(&settings.display, matches!(stream, Stream::Text));
        let live = page.is_watched().then(|| Live::new(page.is_colored()));
        if wanted.json_lines {
            send(io::stdout(), &json_lines::started(&wanted.playbooks, settings.check));
        }
        let pause = if live.is_some() { live::FRAME } else { Duration::from_secs(1) };
        let reports = Arc::new(Self(Mutex::new(Outputs {
            verbose: settings.verbosity > 0,
            digest: Digest::new(settings.check, wanted.summary.is_some()),
            terminal: Terminal::new(settings, wanted.layout, page),
            github: GitHub::detect(),
            junit: wanted.junit.is_some().then(JUnit::default),
            started: Instant::now(),
            last_output: Instant::now(),
            holds: 0,
            wanted,
            stream,
            live,
        })));
        let weak = Arc::downgrade(&reports);
        std::thread::Builder::new().spawn(move || keep_time(&weak, pause))?;
        Ok(reports)
    }

    /// A line of the log that `-vv` and `RUST_LOG` switch on.
    pub fn log(&self, line: &str) {
        let mut outputs = self.0.lock();
        outputs.hide_live();
        outputs.terminal.remark(&crate::secrets::mask(line));
    }

    /// Completes every output, and returns the exit code.
    pub fn finish(&self, code: u8) -> u8 {
        self.0.lock().finish(code)
    }
}

/// On a thread of its own, so that a lookup which blocks the run does not stop the clock.
fn keep_time(reports: &Weak<Reports>, pause: Duration) {
    while reports.upgrade().inspect(|reports| reports.0.lock().tick()).is_some() {
        std::thread::sleep(pause);
    }
}

impl Reporter for Reports {
    fn report(&self, event: &Event) {
        masking::masked(event, |event| self.0.lock().report(event));
    }

    fn print(&self, text: &str) {
        let mut outputs = self.0.lock();
        let text = text.strip_suffix('\n').unwrap_or(text);
        outputs.hide_live();
        if matches!(outputs.stream, Stream::Text) {
            outputs.terminal.print(|page| page.line(anstyle::Style::new(), text))
        } else {
            outputs.terminal.remark(text)
        }
    }

    fn ask(&self, question: &str, echo: bool) -> Option<String> {
        let question =
            Some(printable(&crate::secrets::mask(question)).to_string()).filter(|_| io::stdin().is_terminal())?;
        self.0.lock().holds += 1;
        self.0.lock().hide_live();
        let answer = if echo { prompt::ask(&question) } else { prompt::ask_secret(&question) };
        self.0.lock().holds -= 1;
        // A question that the user broke off must not count as answered by its default.
        answer.inspect_err(|_| prompt::interrupt()).ok()
    }
}

impl Outputs {
    fn report(&mut self, event: &Event) {
        if matches!(event, Event::Warning(warning) if self.digest.warnings.contains(*warning)) {
            return;
        }
        let took = self.digest.take_in(event);
        if let Some(junit) = &mut self.junit {
            junit.take_in(event, took, &self.digest);
        }
        match (&mut self.stream, &mut self.github) {
            (Stream::Text, Some(github)) if self.wanted.layout == Layout::Playbook => {
                send(io::stdout(), &github.fold(event))
            }
            (Stream::Text, _) => {}
            (Stream::AnsibleJson(document), _) => document.take_in(event),
            (Stream::JsonLines, _) => {
                if let Some(line) = json_lines::event(event, took, self.verbose) {
                    send(io::stdout(), &line);
                    self.last_output = Instant::now();
                }
            }
        }
        if self.terminal.compose(event) {
            self.hide_live();
            self.terminal.flush(event);
            self.last_output = Instant::now();
            self.show_live();
        }
        if let Some(Err(error)) = self.wanted.tree.as_ref().map(|tree| tree.take_in(event)) {
            self.report(&Event::Warning(&error.to_string()));
        }
    }

    fn hide_live(&mut self) {
        self.live.iter_mut().for_each(Live::hide);
    }

    fn show_live(&mut self) {
        self.live.iter_mut().filter(|_| self.holds == 0).for_each(|live| live.show(&self.digest));
    }

    fn tick(&mut self) {
        if self.live.is_some() {
            return self.show_live();
        }
        if self.holds > 0 || self.last_output.elapsed() < LONGEST_SILENCE {
            return;
        }
        self.last_output = Instant::now();
        match self.stream {
            Stream::JsonLines => send(io::stdout(), &json_lines::waiting(&self.digest)),
            // Scripts read it from both streams together.
            Stream::AnsibleJson(_) => {}
            Stream::Text => {
                for (task, hosts) in self.digest.unfinished() {
                    let waits = hosts.iter().map(|host| self.digest.running[*host].since.elapsed());
                    let (waited, hosts) = (span(waits.max().unwrap_or_default()), some_of(hosts));
                    self.terminal.remark(&format!("still running after {waited}: [{hosts}] {}", task.title));
                }
            }
        }
    }

    fn finish(&mut self, mut code: u8) -> u8 {
        self.holds += 1;
        self.hide_live();
        let (detailed, unjudged) = (self.wanted.detailed_exit_code, self.digest.unjudged().count());
        if detailed && unjudged > 0 {
            let tasks = counted(unjudged, "task");
            self.terminal
                .remark(&format!("[WARNING]: the exit code leaves out {tasks} that check mode could not judge"));
        }
        if let Err(error) = self.write_files(code) {
            self.report(&Event::Error(&error.into()));
            code = code.max(1);
        }
        let ending = ending(&self.digest, code, detailed, self.started);
        let is_text = matches!(self.stream, Stream::Text);
        if let Some(github) = &mut self.github {
            let commands = github.unfold() + &github.annotations(&self.digest);
            if is_text { send(io::stdout(), &commands) } else { send(io::stderr(), &commands) }
        }
        match &self.stream {
            Stream::Text if self.live.is_none() || self.wanted.layout != Layout::Playbook => {}
            Stream::Text if self.digest.batches.is_empty() => {}
            Stream::Text => self.terminal.print(|page| closing::write(page, &ending)),
            Stream::JsonLines => send(io::stdout(), &json_lines::finished(&ending)),
            Stream::AnsibleJson(document) => send(io::stdout(), &document.document().unwrap_or_default()),
        }
        ending.exit_code
    }

    /// One that cannot be written does not cost the other.
    fn write_files(&mut self, code: u8) -> io::Result<()> {
        let ending = ending(&self.digest, code, self.wanted.detailed_exit_code, self.started);
        let playbooks = self.wanted.playbooks.join(", ");
        let summary = self.wanted.summary.take();
        let summary = summary.map(|mut file| file.write_all(markdown::summary(&playbooks, &ending).as_bytes()));
        let junit = self.junit.take().zip(self.wanted.junit.take());
        let junit = junit.map(|(junit, file)| junit.write(&playbooks, &ending, file));
        summary.into_iter().chain(junit).collect()
    }
}

fn ending(digest: &Digest, code: u8, detailed: bool, started: Instant) -> Ending<'_> {
    let outcome = match code {
        0 if digest.changes().next().is_some() => Outcome::Changed,
        0 => Outcome::Unchanged,
        _ => Outcome::Failed,
    };
    let exit_code = if detailed && outcome == Outcome::Changed { CHANGES } else { code };
    Ending { digest, outcome, exit_code, took: started.elapsed() }
}
