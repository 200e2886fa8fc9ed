//! The workflow commands of GitHub Actions: a fold for each batch, and errors at their file and line.

use std::path::PathBuf;

use super::Event;
use super::digest::Digest;
use super::text::{inert, one_line, shortened, some_of};
use super::wording;
use crate::source::Origin;

const LONGEST_MESSAGE: usize = 4_000;

pub struct GitHub {
    workspace: PathBuf,
    is_folding: bool,
}

impl GitHub {
    pub fn detect() -> Option<Self> {
        std::env::var_os("GITHUB_ACTIONS").filter(|value| value == "true")?;
        let workspace = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).or(std::env::current_dir().ok())?;
        Some(Self { workspace: workspace.canonicalize().unwrap_or(workspace), is_folding: false })
    }

    /// What goes before the event's own lines. The end of the run stays unfolded.
    pub fn fold(&mut self, event: &Event) -> String {
        match event {
            Event::BatchStarted { play, hosts, place, .. } => {
                let title = one_line(&format!("{play}{}", wording::batch(*place, hosts)));
                let end = self.unfold();
                self.is_folding = true;
                format!("{end}::group::{}\n", escaped(&title))
            }
            Event::NoHostsMatched { .. } | Event::Stopped { .. } | Event::Error(_) | Event::Recap(_) => self.unfold(),
            _ => String::new(),
        }
    }

    pub fn unfold(&mut self) -> String {
        if std::mem::take(&mut self.is_folding) { "::endgroup::\n".into() } else { String::new() }
    }

    /// They come at the end, when it is known which failures were rescued.
    pub fn annotations(&self, digest: &Digest) -> String {
        let errors = digest.errors.iter().map(|error| {
            let help = error.help.as_ref().map(|help| format!("\n{help}")).unwrap_or_default();
            self.error("Quorate", &format!("{}{help}", error.message), error.origin.as_ref())
        });
        let failures = digest.distinct_failures().into_iter().map(|(failure, hosts)| {
            let title = format!("{} on {}", digest.tasks[failure.task].heading.title, some_of(hosts));
            self.error(&title, &failure.message, Some(&failure.origin))
        });
        errors.chain(failures).collect()
    }

    fn error(&self, title: &str, message: &str, origin: Option<&Origin>) -> String {
        let property = |text: &str| escaped(text).replace(':', "%3A").replace(',', "%2C");
        let place = origin.and_then(|origin| {
            let path = origin.source.path.canonicalize().ok()?;
            let file = property(&path.strip_prefix(&self.workspace).ok()?.to_string_lossy());
            Some(format!("file={file},line={},col={},", origin.line, origin.column))
        });
        let (title, message) = (property(&one_line(title)), escaped(&shortened(message, LONGEST_MESSAGE)));
        format!("::error {}title={title}::{message}\n", place.unwrap_or_default())
    }
}

fn escaped(text: &str) -> String {
    inert(text).replace('%', "%25").replace('\n', "%0A")
}
