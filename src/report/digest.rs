//! What a run comes to. It grows with tasks and hosts, and not with the items of loops.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};

use super::{Event, Finished, Heading, News, Part, Unmet, Verdict, wording};
use crate::inventory::HostName;
use crate::modules::{Diff, Restart};
use crate::plan::NodeId;
use crate::playbook::Section;
use crate::source::{Diagnostic, Origin};

/// Of one task's items, so many are named.
const KEPT_ITEMS: usize = 10;
/// More than any summary has room for.
const KEPT_DIFF_BYTES: usize = 4 << 20;
/// These report a change to the run's own inventory, and touch no host.
const BOOKKEEPING: [&str; 2] = ["add_host", "group_by"];

/// A task's place in [`Digest::tasks`].
pub type TaskId = usize;

#[derive(Default)]
pub struct Digest {
    pub check: bool,
    pub hosts: HashSet<HostName>,
    pub batches: Vec<Batch>,
    /// By position and title, so the batches of a play share an entry.
    pub tasks: IndexMap<(String, String), Task>,
    pub running: HashMap<HostName, Activity>,
    pub failures: Vec<Failure>,
    pub restarts: Vec<Restarted>,
    /// By batch and gate. One that was only listed has a single entry for all batches.
    pub gates: IndexMap<(usize, TaskId), Gate>,
    pub errors: Vec<Diagnostic>,
    pub warnings: IndexSet<String>,
    pub stop: Option<Stop>,
    nodes: HashMap<NodeId, TaskId>,
    /// The tasks that have notified a topic on a host.
    notifiers: HashMap<(HostName, String), BTreeSet<TaskId>>,
    /// How many more bytes of diffs may be kept.
    diff_room: usize,
}

pub struct Batch {
    pub play: String,
    pub place: (usize, usize),
    pub hosts: Vec<HostName>,
}

pub struct Task {
    pub heading: Heading,
    /// How long some host or other was at it.
    pub took: Duration,
    pub changed: BTreeSet<HostName>,
    pub changed_items: IndexSet<String>,
    pub has_more_items: bool,
    pub diffs: IndexMap<Diff, BTreeSet<HostName>>,
    pub has_more_diffs: bool,
    pub unjudged: BTreeSet<HostName>,
    busy: usize,
    counted_until: Instant,
}

/// A host in the middle of a task.
pub struct Activity {
    pub task: TaskId,
    pub since: Instant,
    pub progress: Progress,
    failed_items: Vec<String>,
}

pub enum Progress {
    Working,
    Items(usize),
    Retrying { left: u64 },
    Transfer { done: u64, total: Option<u64> },
    Gate(Unmet),
}

pub struct Failure {
    pub task: TaskId,
    pub host: HostName,
    pub unreachable: bool,
    pub message: String,
    pub origin: Origin,
}

pub struct Restarted {
    pub batch: usize,
    pub host: HostName,
    /// With reasons, always.
    pub restart: Restart,
}

#[derive(Default)]
pub struct Gate {
    pub hosts: BTreeSet<HostName>,
    /// The longest wait. `None` in check mode.
    pub waited: Option<Duration>,
    pub failed: bool,
}

pub struct Stop {
    pub reason: String,
    pub untouched: Vec<HostName>,
}

impl Digest {
    pub fn new(check: bool, keeps_diffs: bool) -> Self {
        Self { check, diff_room: if keeps_diffs { KEPT_DIFF_BYTES } else { 0 }, ..Self::default() }
    }

    /// If the event ends a host's task, returns how long that took.
    pub fn take_in(&mut self, event: &Event) -> Option<Duration> {
        match event {
            Event::BatchStarted { play, hosts, place, .. } => {
                self.hosts.extend(hosts.iter().cloned());
                self.batches.push(Batch { play: play.to_string(), place: *place, hosts: hosts.to_vec() });
            }
            Event::Host { task, host, news } => return self.news(task, host, news),
            Event::Included { hosts, .. } => hosts.iter().for_each(|host| drop(self.end(host))),
            Event::GateListed { task, hosts } => {
                let task = self.id_of(task);
                self.gates.entry((0, task)).or_default().hosts.extend(hosts.iter().cloned());
            }
            Event::Stopped { reason, untouched } => {
                let untouched = untouched.iter().flat_map(|(_, hosts)| hosts).cloned().collect();
                self.stop = Some(Stop { reason: reason.to_string(), untouched });
            }
            Event::Warning(warning) => drop(self.warnings.insert(warning.to_string())),
            Event::Error(error) => self.errors.push((*error).clone()),
            Event::NoHostsMatched { .. } | Event::TaskStarted(_) | Event::RetryFile(_) | Event::Recap(_) => {}
        }
        None
    }

    pub fn changes(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| !task.changed.is_empty())
    }

    pub fn changed_hosts(&self) -> BTreeSet<&HostName> {
        self.changes().flat_map(|task| &task.changed).collect()
    }

    pub fn unjudged(&self) -> impl Iterator<Item = &Task> {
        self.tasks.values().filter(|task| !task.unjudged.is_empty())
    }

    /// Hosts that failed in the same way are told of together.
    pub fn distinct_failures(&self) -> Vec<(&Failure, Vec<&HostName>)> {
        let mut groups = IndexMap::new();
        for failure in &self.failures {
            groups.entry((failure.task, &failure.message)).or_insert((failure, Vec::new())).1.push(&failure.host);
        }
        groups.into_values().collect()
    }

    /// The hosts that are in the middle of each task.
    pub fn unfinished(&self) -> Vec<(&Heading, Vec<&HostName>)> {
        let mut groups = std::collections::BTreeMap::<TaskId, Vec<_>>::new();
        self.running.iter().for_each(|(host, activity)| groups.entry(activity.task).or_default().push(host));
        groups.into_iter().map(|(task, hosts)| (&self.tasks[task].heading, hosts)).collect()
    }

    fn id_of(&mut self, heading: &Heading) -> TaskId {
        // Under `free`, each host renders a node's title anew.
        if let Some(id) = self.nodes.get(&heading.node).filter(|id| self.tasks[**id].heading.title == heading.title) {
            return *id;
        }
        let entry = self.tasks.entry((heading.origin.to_string(), heading.title.clone()));
        let id = entry.index();
        entry.or_insert_with(|| Task::new(heading));
        self.nodes.insert(heading.node, id);
        id
    }

    fn news(&mut self, heading: &Heading, host: &str, news: &News) -> Option<Duration> {
        let task = self.id_of(heading);
        let host = self.hosts.get(host).cloned().unwrap_or_else(|| host.into());
        let progress = match news {
            News::Started => return self.begin(task, host),
            News::Finished(result) => return self.finished(task, host, result),
            News::GateFailed(unmet) => {
                self.end(&host);
                self.note_wait(task, &host, unmet.waited).failed = true;
                let (message, origin) = (wording::unmet(unmet), heading.origin.clone());
                self.failures.push(Failure { task, host, unreachable: false, message, origin });
                return Some(unmet.waited);
            }
            News::Rescued => {
                let last = self.failures.iter().rposition(|failure| failure.host == host && failure.task == task);
                self.failures.remove(last?);
                return None;
            }
            News::Restart(restart) => return self.restarted(heading, host, restart),
            News::Job { .. } | News::Notice(_) => return None,
            News::Retrying { left, .. } => Progress::Retrying { left: *left },
            News::Transfer { done, total } => Progress::Transfer { done: *done, total: *total },
            News::GateTried(unmet) | News::GateWaiting(unmet) => Progress::Gate((*unmet).clone()),
        };
        self.running.get_mut(&host)?.progress = progress;
        None
    }

    fn begin(&mut self, task: TaskId, host: HostName) -> Option<Duration> {
        self.end(&host);
        let since = self.tasks[task].count_time();
        self.tasks[task].busy += 1;
        self.running.insert(host, Activity { task, since, progress: Progress::Working, failed_items: Vec::new() });
        None
    }

    fn end(&mut self, host: &str) -> Option<Activity> {
        let activity = self.running.remove(host)?;
        self.tasks[activity.task].count_time();
        self.tasks[activity.task].busy -= 1;
        Some(activity)
    }

    fn finished(&mut self, task: TaskId, host: HostName, result: &Finished) -> Option<Duration> {
        self.note_changes(task, &host, result);
        let has_failed = result.verdict >= Verdict::Failed && !result.ignored;
        if let Part::Item(label) = &result.part {
            let activity = self.running.get_mut(&host)?;
            let before = if let Progress::Items(count) = activity.progress { count } else { 0 };
            activity.progress = Progress::Items(before + 1);
            if has_failed && activity.failed_items.len() < KEPT_ITEMS {
                activity.failed_items.push(format!("item {label}: {}", wording::trouble(result)));
            }
            return None;
        }
        let (took, items) = self.end(&host).map(|own| (own.since.elapsed(), own.failed_items)).unwrap_or_default();
        let heading = &self.tasks[task].heading;
        if has_failed {
            let message = if items.is_empty() { wording::trouble(result) } else { items.join("\n") };
            let origin = result.mistake.as_ref().unwrap_or(&heading.origin).clone();
            let unreachable = result.verdict == Verdict::Unreachable;
            self.failures.push(Failure { task, host, unreachable, message, origin });
        } else if heading.section == Section::Gates && result.verdict == Verdict::Ok {
            self.note_wait(task, &host, took);
        }
        Some(took)
    }

    fn note_changes(&mut self, id: TaskId, host: &HostName, result: &Finished) {
        let task = &mut self.tasks[id];
        if result.unjudged {
            task.unjudged.insert(host.clone());
        }
        if !result.changed || result.verdict == Verdict::Skipped || BOOKKEEPING.contains(&&*task.heading.action) {
            return;
        }
        task.changed.insert(host.clone());
        match &result.part {
            Part::Item(label) if task.changed_items.len() < KEPT_ITEMS => {
                task.changed_items.insert(label.clone());
            }
            Part::Item(label) => task.has_more_items |= !task.changed_items.contains(label),
            Part::Whole | Part::Summary => {}
        }
        for diff in result.diffs.iter().filter(|diff| diff.note.is_some() || diff.before != diff.after) {
            if let Some(hosts) = task.diffs.get_mut(diff) {
                hosts.insert(host.clone());
            } else if let Some(left) =
                self.diff_room.checked_sub(size_of::<Diff>() + diff.before.len() + diff.after.len())
            {
                self.diff_room = left;
                task.diffs.insert(diff.clone(), [host.clone()].into());
            } else {
                task.has_more_diffs = true;
            }
        }
        for topic in &result.notify {
            self.notifiers.entry((host.clone(), topic.clone())).or_default().insert(id);
        }
    }

    fn note_wait(&mut self, task: TaskId, host: &HostName, waited: Duration) -> &mut Gate {
        let gate = self.gates.entry((self.batches.len().saturating_sub(1), task)).or_default();
        gate.hosts.insert(host.clone());
        gate.waited = gate.waited.max(Some(waited));
        gate
    }

    fn restarted(&mut self, heading: &Heading, host: HostName, restart: &Restart) -> Option<Duration> {
        let mut restart = restart.clone();
        if restart.reasons.is_empty() {
            let topics = heading.topics.iter().chain([&heading.title]);
            let notifiers = topics.filter_map(|topic| self.notifiers.get(&(host.clone(), topic.clone())));
            let notifiers: BTreeSet<_> = notifiers.flatten().collect();
            restart
                .reasons
                .extend(notifiers.iter().map(|id| format!("notified by '{}'", self.tasks[**id].heading.title)));
        }
        if restart.reasons.is_empty() {
            restart.reasons.push(format!("the task '{}'", heading.title));
        }
        self.restarts.push(Restarted { batch: self.batches.len().saturating_sub(1), host, restart });
        None
    }
}

impl Task {
    fn new(heading: &Heading) -> Self {
        Self {
            heading: heading.clone(),
            took: Duration::ZERO,
            changed: BTreeSet::new(),
            changed_items: IndexSet::new(),
            has_more_items: false,
            diffs: IndexMap::new(),
            has_more_diffs: false,
            unjudged: BTreeSet::new(),
            busy: 0,
            counted_until: Instant::now(),
        }
    }

    fn count_time(&mut self) -> Instant {
        let now = Instant::now();
        if self.busy > 0 {
            self.took += now - self.counted_until;
        }
        self.counted_until = now;
        now
    }
}
