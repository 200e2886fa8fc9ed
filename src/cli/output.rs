//! The flags that choose a run's reports, and the reports' start and end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::{Args, ValueEnum};
use fs_err::File;

use super::session::Session;
use super::{Failure, logging};
use crate::executor::Status;
use crate::report::{Event, Layout, Reporter, Reports, Tree, Wanted, lost_output};
use crate::source::Diagnostic;

#[derive(Args, Default)]
#[command(next_help_heading = "Reports")]
pub struct OutputFlags {
    /// What standard output carries [default: text]
    #[arg(long, value_name = "FORMAT")]
    output: Option<Format>,
    /// Write Markdown for a pull request: changes, diffs, restarts, gates and failures
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Write a JUnit report, with a case for each task on each host
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Exit with 10 if something changed, or with --check would change
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// The lines that Ansible prints
    Text,
    /// One event on each line
    Json,
}

/// What is run, as far as the reports care.
pub struct Subject {
    pub names: Vec<String>,
    pub layout: Layout,
    pub tree: Option<PathBuf>,
}

/// For the commands that run nothing.
pub struct Warnings;

impl Reporter for Warnings {
    fn report(&self, event: &Event) {
        if let Event::Warning(warning) = event {
            crate::warn_user!("{warning}");
        }
    }
}

impl OutputFlags {
    pub fn is_json(&self) -> bool {
        self.output == Some(Format::Json)
    }

    /// Every way in which `work` can end, a mistake in the input included, ends in complete reports.
    pub fn report(
        self,
        session: Result<Session, Failure>,
        subject: Subject,
        work: impl FnOnce(Session, Arc<Reports>) -> Result<Status, Failure>,
    ) -> Result<u8, Failure> {
        let mut settings = session.as_ref().map(|session| session.settings.clone()).unwrap_or_default();
        settings.display.json_document.take_if(|_| self.output.is_some());
        let reports = Reports::start(&settings, self.wanted(subject, &settings.inventory).map_err(Failure::options)?)?;
        logging::send_to(&reports);
        let code = session.and_then(|session| work(session, reports.clone())).map_or_else(
            |Failure { diagnostic, code }| {
                reports.report(&Event::Error(&diagnostic));
                code
            },
            |status| status as u8,
        );
        let ending = reports.finish(code);
        let Some(error) = lost_output() else { return Ok(ending) };
        Err(Failure {
            diagnostic: Diagnostic::new(format!("the run's output is incomplete: {error}")),
            code: code.max(1),
        })
    }

    fn wanted(self, subject: Subject, inventory: &[String]) -> Result<Wanted, Diagnostic> {
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = subject.names.iter().chain(inventory).map(|name| real(name.as_ref())).collect();
        // Now, so that a wrong path stops the run before it starts, and no older report passes for this run's.
        let mut create = |path: &Path| {
            if taken.contains(&real(path)) {
                return Err(Diagnostic::new("a report would overwrite a playbook, the inventory or the other report")
                    .about(path));
            }
            path.parent().map_or(Ok(()), fs_err::create_dir_all)?;
            let file = File::create(path)?;
            taken.push(real(path));
            Ok(file)
        };
        Ok(Wanted {
            json_lines: self.is_json(),
            summary: self.summary.as_deref().map(&mut create).transpose()?,
            junit: self.junit.as_deref().map(&mut create).transpose()?,
            tree: subject.tree.map(Tree::new).transpose()?,
            detailed_exit_code: self.detailed_exitcode,
            playbooks: subject.names,
            layout: subject.layout,
        })
    }
}
