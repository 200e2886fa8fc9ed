//! What happens in a run, as events, and how they are shown.

mod ansible_json;
mod closing;
mod diagram;
mod diff;
mod digest;
mod github;
mod json_lines;
mod junit;
mod live;
mod log;
mod markdown;
mod masking;
mod outcome;
pub mod outline;
mod reports;
mod screen;
mod terminal;
mod text;
mod tree;
mod wording;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

pub use diagram::Diagram;
pub use masking::masked;
pub use reports::{Reports, Wanted};
pub use screen::lost_output;
pub use terminal::Layout;
pub use text::inert;
pub use tree::Tree;
pub use wording::place;

use crate::inventory::HostName;
use crate::modules::{Diff, Restart};
use crate::plan::NodeId;
use crate::playbook::Section;
use crate::source::{Diagnostic, Origin};
use crate::value::Map;

pub trait Reporter: Send + Sync {
    fn report(&self, event: &Event);

    /// What a callback plugin has printed.
    fn print(&self, _text: &str) {}

    /// Waits for the user's answer. `None` if nobody is there to give one.
    fn ask(&self, _question: &str, _echo: bool) -> Option<String> {
        None
    }
}

/// Nothing that `no_log` hides is in an event.
pub enum Event<'a> {
    BatchStarted {
        node: NodeId,
        play: &'a str,
        origin: &'a Origin,
        hosts: &'a [HostName],
        /// Which batch of the play this is, from 1, and how many it has.
        place: (usize, usize),
        check_mode: bool,
    },
    NoHostsMatched {
        node: NodeId,
        play: &'a str,
        origin: &'a Origin,
    },
    TaskStarted(&'a Heading),
    /// Something that one host's task has to say.
    Host {
        task: &'a Heading,
        host: &'a str,
        news: News<'a>,
    },
    Included {
        task: &'a Heading,
        source: &'a str,
        hosts: &'a [HostName],
        item: Option<&'a str>,
    },
    /// Check mode names a gate and does not try it.
    GateListed {
        task: &'a Heading,
        hosts: &'a [HostName],
    },
    /// The run ends early. `untouched` has each play's hosts that it never got to.
    Stopped {
        reason: &'a str,
        untouched: &'a [(String, Vec<HostName>)],
    },
    /// The hosts that have failed are listed there.
    RetryFile(&'a Path),
    Warning(&'a str),
    Error(&'a Diagnostic),
    Recap(&'a Recap),
}

pub enum News<'a> {
    /// The host's turn has come, within `forks` and `throttle`.
    Started,
    Finished(&'a Finished),
    /// The failure just reported goes to a `rescue`.
    Rescued,
    Retrying {
        left: u64,
        delegate: Option<&'a str>,
    },
    /// Of a task with `async` that is polled. `no_log` hides the id.
    Job {
        id: Option<&'a str>,
        state: JobState,
    },
    Notice(&'a str),
    /// In check mode, one that would be made.
    Restart(&'a Restart),
    /// The bytes of a file that is on its way.
    Transfer {
        done: u64,
        total: Option<u64>,
    },
    /// Each second, for a display that is redrawn.
    GateTried(&'a Unmet),
    /// Now and then, for a log.
    GateWaiting(&'a Unmet),
    GateFailed(&'a Unmet),
}

#[derive(Clone, Copy)]
pub enum JobState {
    Running,
    Succeeded,
    Failed,
}

/// A task, a handler or a gate, at its place in the plan.
#[derive(Clone)]
pub struct Heading {
    pub node: NodeId,
    pub section: Section,
    pub title: String,
    pub role: Option<String>,
    /// The module's name without its collection.
    pub action: String,
    pub written_action: String,
    pub origin: Origin,
    /// As it is for the first host.
    pub check_mode: bool,
    /// What a handler answers to.
    pub topics: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skipped,
    #[default]
    Ok,
    Failed,
    Unreachable,
}

/// The result of a task, or of one item of its loop.
#[derive(Clone)]
pub struct Finished {
    pub part: Part,
    pub verdict: Verdict,
    pub changed: bool,
    /// By `ignore_errors` or `ignore_unreachable`.
    pub ignored: bool,
    pub delegate: Option<HostName>,
    /// The delegate's for SSH, if that is not its name.
    pub address: Option<String>,
    pub values: Map,
    /// Where the user's mistake is, if that is why it failed.
    pub mistake: Option<Origin>,
    /// The values are shown without `-v` too.
    pub always_shown: bool,
    /// The module `debug` gave it, which the task's heading does not tell if its action is a template.
    pub is_of_debug: bool,
    pub diffs: Vec<Diff>,
    /// Check mode could not tell whether it would change anything.
    pub unjudged: bool,
    /// What it notifies, if it changed anything.
    pub notify: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Part {
    #[default]
    Whole,
    /// With its label.
    Item(String),
    /// The sum of items that were reported one by one.
    Summary,
}

/// A gate that has not passed.
#[derive(Clone)]
pub struct Unmet {
    pub wanted: String,
    pub seen: String,
    pub waited: Duration,
    pub deadline: Duration,
}

#[derive(Debug, Default)]
pub struct Recap {
    pub hosts: BTreeMap<HostName, Tally>,
    /// From `set_stats`: the run's under `None`, and each host's.
    pub custom: BTreeMap<Option<HostName>, Map>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub ok: u64,
    pub changed: u64,
    pub unreachable: u64,
    pub failed: u64,
    pub skipped: u64,
    pub rescued: u64,
    pub ignored: u64,
}

impl Event<'_> {
    /// The node of the plan that the event belongs to.
    pub fn node(&self) -> Option<NodeId> {
        match self {
            Self::BatchStarted { node, .. } | Self::NoHostsMatched { node, .. } => Some(*node),
            Self::TaskStarted(task)
            | Self::Host { task, .. }
            | Self::Included { task, .. }
            | Self::GateListed { task, .. } => Some(task.node),
            Self::Stopped { .. } | Self::RetryFile(_) | Self::Warning(_) | Self::Error(_) | Self::Recap(_) => None,
        }
    }
}
