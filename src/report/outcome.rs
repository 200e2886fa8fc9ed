//! How a run ended, in a word, a sentence and an exit code.

use std::time::Duration;

use super::digest::Digest;
use super::text::{counted, span};

/// For `--detailed-exitcode`. Ansible uses 0 to 5, 8, 99, 250 and 255.
pub const CHANGES: u8 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Unchanged,
    Changed,
    Failed,
}

pub struct Ending<'a> {
    pub digest: &'a Digest,
    pub outcome: Outcome,
    pub exit_code: u8,
    pub took: Duration,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::Changed => "changed",
            Self::Failed => "failed",
        }
    }
}

impl Ending<'_> {
    pub fn headline(&self) -> String {
        let (digest, hosts) = (self.digest, counted(self.digest.hosts.len(), "host"));
        let failed = digest.failures.iter().map(|failure| &failure.host).collect::<std::collections::HashSet<_>>();
        let changed = digest.changed_hosts().len();
        match (self.outcome, digest.check) {
            (Outcome::Failed, _) if failed.is_empty() => "The run did not finish".to_owned(),
            (Outcome::Failed, _) => format!("{} of {hosts} failed", failed.len()),
            (Outcome::Changed, true) => format!("{changed} of {hosts} would change"),
            (Outcome::Changed, false) => format!("{changed} of {hosts} changed"),
            (Outcome::Unchanged, true) => format!("Nothing would change on {hosts}"),
            (Outcome::Unchanged, false) => format!("Nothing changed on {hosts}"),
        }
    }

    /// What goes with the headline.
    pub fn figures(&self) -> String {
        let (digest, unjudged) = (self.digest, self.digest.unjudged().count());
        let restarts = digest.restarts.iter().filter(|entry| entry.restart.was_running).count();
        let mut parts = vec![format!("{} with changes", counted(digest.changes().count(), "task"))];
        parts.extend((restarts > 0).then(|| counted(restarts, "restart")));
        parts.extend((unjudged > 0).then(|| format!("{} that check mode could not judge", counted(unjudged, "task"))));
        format!("{}, in {}", parts.join(", "), span(self.took))
    }
}
