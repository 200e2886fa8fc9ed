//! Where each host of a play and of a batch stands.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexSet;
use tokio::sync::Semaphore;

use super::context::{Context, Ledger};
use super::walk::{Cover, Leg};
use crate::inventory::HostName;
use crate::map;
use crate::plan::NodeId;
use crate::playbook::Inclusion;
use crate::source::Diagnostic;
use crate::value::{Map, Value};

/// A host's place in its batch.
pub type Seat = usize;

/// An include's node, what it is asked for, and how many earlier items of its loop asked for the same.
pub type Expansion = (NodeId, Inclusion, usize);

/// The hosts that a play still has.
pub struct Roster {
    pattern: String,
    all: IndexSet<HostName>,
    removed: HashSet<HostName>,
    /// Those that `add_host` has listed during this batch, whatever their groups.
    guests: HashSet<HostName>,
    /// Rebuilt only after a change, or many small batches would cost the square of the hosts.
    lists: Option<Map>,
}

impl Roster {
    pub fn new(pattern: String, hosts: &[HostName], ledger: &Ledger) -> Self {
        let removed = hosts.iter().filter(|host| ledger.is_out(host)).cloned().collect();
        Self { pattern, all: hosts.iter().cloned().collect(), removed, guests: HashSet::new(), lists: None }
    }

    /// Before a batch. A guest stays only if the play's pattern matches it.
    pub fn dismiss_guests(&mut self, context: &Context) -> Result<(), Diagnostic> {
        if !self.guests.is_empty() {
            for host in context.select(&self.pattern)?.0 {
                self.guests.remove(&host);
            }
            self.all.retain(|host| !self.guests.contains(host));
            (self.guests, self.lists) = Default::default();
        }
        Ok(())
    }

    pub fn variables(&mut self, batch: &[HostName]) -> Map {
        let left = |hosts: &mut dyn Iterator<Item = &HostName>| {
            hosts.filter(|host| !self.removed.contains(*host)).cloned().collect::<Value>()
        };
        let of_play = || map! { "ansible_play_hosts_all" => self.all.iter().cloned().collect::<Value>(), "ansible_play_hosts" => left(&mut self.all.iter()) };
        let mut variables = self.lists.get_or_insert_with(of_play).clone();
        let batch = left(&mut batch.iter().filter(|host| self.all.contains(*host)));
        variables.update(&map! { "ansible_play_batch" => &batch, "play_hosts" => batch });
        variables
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Course {
    #[default]
    Running,
    /// On its way to a `rescue` or an `always`. The peers of a failed `run_once` task pass over the first
    /// of its own block.
    Failing {
        pass_over: bool,
    },
    /// After `meta: end_role`.
    LeavingRole,
    /// After `meta: end_host`.
    Ended,
    Unreachable,
    /// `meta: refresh_inventory` took it out of the play during its batch. It may have changed, so it is still gated.
    Dropped,
    /// It failed in an earlier play, or `meta: refresh_inventory` took it out of this one before its batch.
    Out,
}

#[derive(Default)]
pub struct Progress {
    pub course: Course,
    /// It was failed with no failed task of its own. Ansible leaves it out of later plays even after a `rescue`.
    pub marked: bool,
    /// Its last failure counts as rescued, but the `rescue` has not begun.
    pub awaits_rescue: bool,
    /// It has not reached the task of `--start-at-task` yet.
    pub seeking: bool,
    /// `meta: clear_host_errors` came after its last failure.
    pub cleared: bool,
    /// It is out only because an earlier play could not reach it.
    pub was_unreachable: bool,
    /// What the walk has passed since the host became unreachable.
    pub missed: Vec<(Leg, Cover)>,
    /// What its tasks have notified since the last flush.
    pub topics: BTreeSet<String>,
    /// The handlers that are due, by their place among the play's.
    pub notified: BTreeSet<usize>,
    /// A flush that a failure broke off goes on from here.
    pub next_handler: usize,
    pub roles_started: HashSet<Value>,
    pub roles_finished: HashSet<Value>,
}

impl Progress {
    /// Whether `meta: clear_host_errors` has brought it back, so that it runs what it has missed when the others end.
    pub fn is_behind(&self) -> bool {
        self.cleared && (self.course == Course::Unreachable || self.course == Course::Out && self.was_unreachable)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    EndBatch,
    EndPlay,
    MaxFailPercentage,
}

pub struct State<'a> {
    pub hosts: Vec<Progress>,
    pub halt: Option<Halt>,
    /// A failure under `any_errors_fatal` that nothing will rescue.
    pub doomed: bool,
    /// What each include has brought into the plan, so that hosts which come later share the nodes.
    pub inclusions: HashMap<Expansion, NodeId>,
    pub throttles: HashMap<NodeId, Arc<Semaphore>>,
    roster: &'a mut Roster,
    roster_variables: Option<Map>,
}

impl<'a> State<'a> {
    pub fn new(hosts: &[HostName], ledger: &Ledger, roster: &'a mut Roster) -> Self {
        let progress = |host: &HostName| {
            let is_listed = roster.all.contains(host);
            Progress {
                course: if ledger.is_out(host) || !is_listed { Course::Out } else { Course::Running },
                was_unreachable: is_listed && ledger.unreachable.contains(host) && !ledger.failed.contains(host),
                ..Progress::default()
            }
        };
        let hosts = hosts.iter().map(progress).collect();
        let (inclusions, throttles) = Default::default();
        Self { hosts, halt: None, doomed: false, inclusions, throttles, roster, roster_variables: None }
    }

    /// Matches the play's pattern anew. A host that it gains is only listed, and runs nothing.
    pub fn renew_roster(&mut self, batch: &[HostName], context: &Context) -> Result<(), Diagnostic> {
        let (hosts, _) = context.select(&self.roster.pattern)?;
        let mut fresh = Roster::new(self.roster.pattern.clone(), &hosts, &context.ledger.lock());
        fresh.removed.extend(self.roster.removed.drain());
        (*self.roster, self.roster_variables) = (fresh, None);
        for (name, host) in batch.iter().zip(&mut self.hosts) {
            if !self.roster.all.contains(name) && matches!(host.course, Course::Running | Course::LeavingRole) {
                host.course = Course::Dropped;
            }
        }
        Ok(())
    }

    pub fn is_in_play(&self, host: &HostName) -> bool {
        self.roster.all.contains(host)
    }

    pub fn remove_from_roster(&mut self, host: &HostName) {
        if self.roster.removed.insert(host.clone()) {
            (self.roster.lists, self.roster_variables) = (None, None);
        }
    }

    /// `meta: end_host` and a cleared failure take a host off the roster only for its own batch.
    pub fn return_to_roster(&mut self, host: &HostName) {
        if self.roster.removed.remove(host) {
            (self.roster.lists, self.roster_variables) = (None, None);
        }
    }

    pub fn add_to_roster(&mut self, host: HostName) {
        if self.roster.all.insert(host.clone()) {
            self.roster.guests.insert(host);
            (self.roster.lists, self.roster_variables) = (None, None);
        }
    }

    pub fn roster_variables(&mut self, batch: &[HostName]) -> Map {
        let all = || {
            let has_failed = |(seat, host): &(Seat, &HostName)| {
                matches!(self.hosts[*seat].course, Course::Failing { .. }) && self.roster.removed.contains(*host)
            };
            let reached = batch.iter().enumerate().filter(|(seat, _)| self.hosts[*seat].course != Course::Unreachable);
            let (failed, current): (Vec<_>, Vec<_>) = reached.partition(has_failed);
            let names =
                |hosts: Vec<(Seat, &HostName)>| hosts.into_iter().map(|(_, host)| host.clone()).collect::<Value>();
            let mut variables = self.roster.variables(batch);
            variables
                .update(&map! { "ansible_current_hosts" => names(current), "ansible_failed_hosts" => names(failed) });
            variables
        };
        self.roster_variables.get_or_insert_with(all).clone()
    }
}
