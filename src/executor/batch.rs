//! One batch of a play: its tasks, its handlers and then its gates.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::Fatal;
use super::context::Context;
use super::play::{Cause, Ending};
use super::rules::{Rules, Strategy};
use super::state::{Course, Halt, Roster, Seat, State};
use super::walk::Cover;
use crate::interrupt;
use crate::inventory::HostName;
use crate::plan::{Edge, Node, NodeId, TagFilter, Tail};
use crate::playbook::{Play, Section, Stage, Step, Task};
use crate::report::Event;
use crate::source::Diagnostic;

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
        let state = State::new(hosts, &ledger, roster);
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

    pub async fn run(&self, tail: &mut Tail, title: &str, place: (usize, usize)) -> Result<Ending, Fatal> {
        let node = self.expand(tail)?;
        self.context.emit(Event::BatchStarted {
            node,
            play: title,
            origin: &self.play.origin,
            hosts: self.hosts,
            place,
            check_mode: self.rules.check_mode,
        });
        let (first, seats) = (self.follow(node, Edge::Body), Vec::from_iter(0..self.hosts.len()));
        let cover = Cover { rescue: false, always: self.rules.force_handlers };
        if self.rules.strategy == Strategy::Linear {
            self.sequence(first, &seats, cover).await?;
        } else {
            let at_once = if self.rules.strategy == Strategy::Free { seats.len() } else { self.rules.forks };
            let walks = stream::iter(seats.chunks(1)).map(|seat| self.sequence(first, seat, cover));
            // Collected first: a fatal error on one host must not cut off what another is in the middle of.
            let ends: Vec<_> = walks.buffer_unordered(at_once).collect().await;
            ends.into_iter().collect::<Result<(), _>>()?;
        }
        self.catch_up(&seats, first, cover).await?;
        self.revoke_rescues(&seats);
        let survivors = self.close_accounts();
        if let Some(cause) = self.cause_to_stop(&survivors) {
            return Ok(Ending::Stop(cause));
        }
        Ok(match self.gates(self.follow(node, Edge::Always), &survivors).await? {
            _ if interrupt::is_asked() => Ending::Stop(Cause::Interrupted),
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
            let seeking = self.context.start_at.lock().take().is_some();
            self.state.lock().hosts.iter_mut().for_each(|host| host.seeking = seeking);
            if self.selects(&self.play.gather_facts)? {
                plan.append(&mut body, Node::GatherFacts(self.rules.gathering.clone()));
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
                Course::Unreachable if !state.hosts[seat].cleared => {
                    ledger.unreachable.insert(host.clone());
                    ledger.lost.insert(host.clone());
                }
                _ => {
                    state.return_to_roster(host);
                    ledger.marked.extend(state.hosts[seat].marked.then(|| host.clone()));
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
            _ if interrupt::is_asked() => Some(Cause::Interrupted),
            _ if state.doomed => Some(Cause::AnyErrorsFatal),
            Some(Halt::MaxFailPercentage) => Some(Cause::MaxFailPercentage),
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
