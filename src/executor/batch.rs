//! One batch of a play, and where each of its hosts stands.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use indexmap::IndexSet;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Fatal;
use super::context::{Context, Ledger};
use super::play::{Cause, Ending};
use super::walk::Cover;
use crate::inventory::HostName;
use crate::map;
use crate::plan::{Edge, Node, NodeId, TagFilter, Tail};
use crate::playbook::{Inclusion, Play, Section, Stage, Step, Task};
use crate::report::Event;
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};

/// How many hosts are worked on at once unless the user says. Each has an `ssh` process of its own.
const DEFAULT_FORKS: usize = 256;

/// A host's place in its batch.
pub type Seat = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Linear,
    Free,
    HostPinned,
}

/// The play's own keywords, rendered.
pub struct Rules {
    pub strategy: Strategy,
    pub forks: usize,
    pub max_fail_percentage: Option<f64>,
    pub force_handlers: bool,
    pub gather_facts: Option<bool>,
    pub check_mode: bool,
}

impl Rules {
    pub fn of(context: &Context, play: &Play, templar: &Templar) -> Result<Self, Fatal> {
        let (scope, settings) = (&play.scope, &context.settings);
        let name = scope.text("strategy", templar)?.or(settings.strategy.clone()).unwrap_or("linear".into());
        let strategy = match name.trim_start_matches("ansible.builtin.").trim_start_matches("mitogen_") {
            "linear" => Strategy::Linear,
            "free" => Strategy::Free,
            "host_pinned" => Strategy::HostPinned,
            _ => {
                let origin = scope.written("strategy").last().map_or(&play.origin, |(_, origin)| origin);
                return Err(origin
                    .error(format!("there is no strategy '{name}'"))
                    .help("use linear, free or host_pinned")
                    .into());
            }
        };
        let percentage = |value: &Value| value.to_string().trim_end_matches('%').parse().ok();
        let flag = |name| scope.flag(name, templar).map_err(Fatal::syntax);
        Ok(Self {
            strategy,
            forks: settings.forks.unwrap_or(DEFAULT_FORKS).clamp(1, Semaphore::MAX_PERMITS),
            max_fail_percentage: scope
                .get("max_fail_percentage", templar, "a percentage", percentage)
                .map_err(Fatal::syntax)?,
            force_handlers: flag("force_handlers")?.unwrap_or(settings.force_handlers),
            gather_facts: flag("gather_facts")?,
            // If the keyword needs a host's variables, some hosts may be changed, and so the gates must run.
            check_mode: flag("check_mode").is_ok_and(|own| own.unwrap_or(settings.check)),
        })
    }
}

/// The hosts that a play still has.
pub struct Roster {
    all: IndexSet<HostName>,
    removed: HashSet<HostName>,
    /// Rebuilt only after a change, or many small batches would cost the square of the hosts.
    lists: Option<Map>,
}

impl Roster {
    pub fn new(hosts: &[HostName], ledger: &Ledger) -> Self {
        let removed = hosts.iter().filter(|host| ledger.is_out(host)).cloned().collect();
        Self { all: hosts.iter().cloned().collect(), removed, lists: None }
    }

    pub fn variables(&mut self, batch: &[HostName]) -> Map {
        let left = |hosts: &mut dyn Iterator<Item = &HostName>| {
            hosts.filter(|host| !self.removed.contains(*host)).cloned().collect::<Value>()
        };
        let of_play = || map! { "ansible_play_hosts_all" => self.all.iter().cloned().collect::<Value>(), "ansible_play_hosts" => left(&mut self.all.iter()) };
        let mut variables = self.lists.get_or_insert_with(of_play).clone();
        let batch = left(&mut batch.iter());
        variables.update(&map! { "ansible_play_batch" => &batch, "play_hosts" => batch });
        variables
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Course {
    #[default]
    Running,
    /// On its way to a `rescue` or an `always`. The peers of a failed `run_once` task pass over the first.
    Failing {
        pass_over: bool,
    },
    /// After `meta: end_role`.
    LeavingRole,
    /// After `meta: end_host`.
    Ended,
    Unreachable,
    /// It failed in an earlier play.
    Out,
}

#[derive(Default)]
pub struct Progress {
    pub course: Course,
    /// It has failed, and no `rescue` will change that.
    pub lost: bool,
    /// `meta: clear_host_errors` came after its last failure.
    pub cleared: bool,
    /// By their place among the play's handlers.
    pub notified: BTreeSet<usize>,
    /// A flush that a failure broke off goes on from here.
    pub next_handler: usize,
    pub roles_started: HashSet<Value>,
    pub roles_finished: HashSet<Value>,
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
    pub inclusions: HashMap<(NodeId, Inclusion), NodeId>,
    pub throttles: HashMap<NodeId, Arc<Semaphore>>,
    roster: &'a mut Roster,
    roster_variables: Option<Map>,
}

impl State<'_> {
    pub fn remove_from_roster(&mut self, host: &HostName) {
        if self.roster.removed.insert(host.clone()) {
            (self.roster.lists, self.roster_variables) = (None, None);
        }
    }

    pub fn add_to_roster(&mut self, host: HostName) {
        if self.roster.all.insert(host) {
            (self.roster.lists, self.roster_variables) = (None, None);
        }
    }

    pub fn roster_variables(&mut self, batch: &[HostName]) -> Map {
        self.roster_variables.get_or_insert_with(|| self.roster.variables(batch)).clone()
    }
}

pub struct Batch<'a> {
    pub context: &'a Arc<Context>,
    pub play: &'a Play,
    pub rules: &'a Rules,
    pub hosts: &'a [HostName],
    pub stage: Mutex<Stage>,
    pub state: Mutex<State<'a>>,
    pub forks: Semaphore,
}

impl<'a> Batch<'a> {
    pub fn new(
        context: &'a Arc<Context>,
        play: &'a Play,
        rules: &'a Rules,
        stage: Stage,
        hosts: &'a [HostName],
        roster: &'a mut Roster,
    ) -> Self {
        let mut ledger = context.ledger.lock();
        ledger.gated.extend(hosts.iter().filter(|_| !play.gates.is_empty()).cloned());
        let progress = |host: &HostName| Progress {
            course: if ledger.is_out(host) { Course::Out } else { Course::Running },
            ..Progress::default()
        };
        let state = State {
            hosts: hosts.iter().map(progress).collect(),
            halt: None,
            doomed: false,
            inclusions: HashMap::new(),
            throttles: HashMap::new(),
            roster,
            roster_variables: None,
        };
        Self {
            context,
            play,
            rules,
            hosts,
            stage: Mutex::new(stage),
            state: Mutex::new(state),
            forks: Semaphore::new(rules.forks),
        }
    }

    pub async fn run(&self, tail: &mut Tail, title: &str) -> Result<Ending, Fatal> {
        let node = self.expand(tail)?;
        self.context.emit(Event::BatchStarted { node, play: title });
        let (first, seats) = (self.follow(node, Edge::Body), Vec::from_iter(0..self.hosts.len()));
        if self.rules.strategy == Strategy::Linear {
            self.sequence(first, &seats, Cover::default()).await?;
        } else {
            let at_once = if self.rules.strategy == Strategy::Free { seats.len() } else { self.rules.forks };
            let walks = stream::iter(seats.chunks(1)).map(|seat| self.sequence(first, seat, Cover::default()));
            // Collected first: a fatal error on one host must not cut off what another is in the middle of.
            let ends: Vec<_> = walks.buffer_unordered(at_once).collect().await;
            stream::iter(ends).try_collect::<()>().await?;
        }
        let survivors = self.close_accounts();
        if let Some(cause) = self.cause_to_stop(&survivors) {
            return Ok(Ending::Stop(cause));
        }
        Ok(match self.gates(self.follow(node, Edge::Always), &survivors).await? {
            Some(cause) => Ending::Stop(cause),
            None if self.state.lock().halt == Some(Halt::EndPlay) => Ending::EndPlay,
            None => Ending::Next,
        })
    }

    /// Adds the batch to the plan, as far as it is known before it runs.
    fn expand(&self, tail: &mut Tail) -> Result<NodeId, Diagnostic> {
        let mut plan = self.context.plan.lock();
        let node = plan.append(tail, Node::Batch(self.hosts.into()));
        let (mut body, mut gates) = (Tail::of(node, Edge::Body), Tail::of(node, Edge::Always));
        if self.holds_starting_task()? {
            if self.selects(&self.play.gather_facts)? {
                plan.append(&mut body, Node::GatherFacts(self.play.gather_facts.clone()));
            }
            for section in &self.play.sections {
                plan.append_steps(&mut body, section, &|task| self.selects(task))?;
                plan.append(&mut body, Node::Flush);
            }
        }
        for gate in &self.play.gates {
            plan.append(&mut gates, Node::Gate(gate.clone()));
        }
        Ok(node)
    }

    pub fn selects(&self, task: &Task) -> Result<bool, Diagnostic> {
        let settings = &self.context.settings;
        let tags = || self.stage.lock().tags(&self.context.store, &task.scope, &task.origin);
        Ok(task.scope.section != Section::Tasks
            || TagFilter { only: &settings.tags, skip: &settings.skip_tags }.selects(&tags()?))
    }

    /// A play before the one with the task of `--start-at-task` does not even gather facts.
    fn holds_starting_task(&self) -> Result<bool, Diagnostic> {
        fn holds(steps: &[Step], is_it: &dyn Fn(&Task) -> Result<bool, Diagnostic>) -> Result<bool, Diagnostic> {
            steps.iter().try_fold(false, |found, step| match step {
                _ if found => Ok(true),
                Step::Task(task) => is_it(task),
                Step::Block(block) => Ok(holds(&block.body, is_it)? || holds(&block.always, is_it)?),
            })
        }
        let Some(wanted) = self.context.start_at.lock().clone() else { return Ok(true) };
        holds(&self.play.sections.concat(), &|task| Ok(task.answers_to(&wanted) && self.selects(task)?))
    }

    /// Enters the batch's failures in the ledger, and returns the hosts that have none.
    fn close_accounts(&self) -> Vec<Seat> {
        let (mut state, mut ledger) = (self.state.lock(), self.context.ledger.lock());
        let mut survivors = Vec::new();
        for (seat, host) in self.hosts.iter().enumerate() {
            match state.hosts[seat].course {
                Course::Out => continue,
                Course::Failing { .. } if !state.hosts[seat].cleared => drop(ledger.failed.insert(host.clone())),
                Course::Unreachable if !state.hosts[seat].cleared => drop(ledger.unreachable.insert(host.clone())),
                _ => {
                    survivors.push(seat);
                    continue;
                }
            }
            state.remove_from_roster(host);
        }
        survivors
    }

    fn cause_to_stop(&self, survivors: &[Seat]) -> Option<Cause> {
        let state = self.state.lock();
        // Ansible goes on if some of the batch had failed before it began.
        let all_failed_now = survivors.is_empty() && state.hosts.iter().all(|host| host.course != Course::Out);
        match state.halt {
            Some(Halt::MaxFailPercentage) => Some(Cause::MaxFailPercentage),
            _ if state.doomed && survivors.is_empty() => Some(Cause::AnyErrorsFatal),
            _ => all_failed_now.then_some(Cause::WholeBatchFailed),
        }
    }

    pub fn follow(&self, from: NodeId, edge: Edge) -> Option<NodeId> {
        self.context.plan.lock().follow(from, edge)
    }

    pub fn node(&self, id: NodeId) -> Node {
        self.context.plan.lock().graph()[id].clone()
    }

    pub fn names(&self, seats: &[Seat]) -> Vec<HostName> {
        seats.iter().map(|seat| self.hosts[*seat].clone()).collect()
    }
}
