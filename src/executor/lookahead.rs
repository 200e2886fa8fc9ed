//! While a task waits for its hosts, the coming ones are rehearsed: their modules run with the variables
//! known so far, up to the first thing that is not a harmless read. The results are thrown away, and only
//! the hosts' answers are kept. A wrong guess therefore costs time, and never a result.

use std::future::pending;
use std::sync::Arc;

use super::arguments;
use super::batch::Batch;
use super::context::Context;
use super::errand::{Errand, Turn};
use super::looping::Items;
use super::site::Site;
use super::state::Seat;
use crate::foresight;
use crate::modules::{Conduct, Form, Module, Surroundings};
use crate::plan::NodeId;
use crate::playbook::{Action, Meta, ModuleName, Section, Task, first_false};
use crate::settings::LookAhead;
use crate::value::Map;
use crate::vars::View;

/// The most tasks that are looked at in one go, however many of them are skipped.
const MAX_TASKS: usize = 256;

/// What a rehearsal finds of a task or of one item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prospect {
    /// With the number of calls that were started.
    Clear(usize),
    /// It needs what an earlier task has yet to find out.
    Unclear,
    /// It will outdate whatever is read before it.
    Barrier,
}

impl Context {
    /// Runs `look` once if `work` has to wait, and a host is connected for which looking ahead pays.
    pub async fn meanwhile<T>(&self, work: impl Future<Output = T>, look: impl FnOnce()) -> T {
        let looking = async {
            match self.settings.look_ahead {
                LookAhead::Never => pending().await,
                LookAhead::Remote => self.pool.any_remote().await,
                LookAhead::Always => {}
            }
            foresight::rehearse(look);
            pending().await
        };
        tokio::select! {
            biased;
            result = work => result,
            never = looking => never,
        }
    }
}

impl Batch<'_> {
    /// Rehearses the tasks after `current`, unless that has been done.
    pub fn look_past(&self, current: NodeId, seats: &[Seat]) {
        let sight = &self.context.sight;
        let depth = sight.depth(seats.len());
        if depth == 0 || seats.iter().all(|seat| sight.reached(current, &self.hosts[*seat]) > 0) {
            return;
        }
        let upcoming: Vec<_> = self.context.plan.lock().upcoming(current).take(MAX_TASKS).collect();
        let mut left = depth;
        for (node, task) in upcoming {
            match self.rehearse(node, &task, seats, left) {
                Prospect::Clear(calls) if calls < left => left -= calls,
                Prospect::Unclear => {}
                Prospect::Clear(_) | Prospect::Barrier => return,
            }
        }
    }

    fn rehearse(&self, node: NodeId, task: &Arc<Task>, seats: &[Seat], depth: usize) -> Prospect {
        let seats = self.yet_to_run(task, seats.to_vec());
        match task.action {
            _ if seats.is_empty() => return Prospect::Clear(0),
            // A user who limits how many hosts do a task at once may mean its reads too.
            _ if task.scope.written("throttle").next().is_some() => return Prospect::Barrier,
            Action::Module { .. } => {}
            Action::Include(_) | Action::Meta(Meta::Noop | Meta::FlushHandlers) => return Prospect::Clear(0),
            Action::Meta(_) | Action::Mistake(_) => return Prospect::Barrier,
        }
        let Ok(assignment) = self.assign(node, task, seats[0]) else { return Prospect::Unclear };
        let mut most = 0;
        for seat in if assignment.run_once { &seats[..1] } else { &seats } {
            let errand = Errand { assignment: assignment.clone(), host: self.hosts[*seat].clone() };
            match errand.rehearse(depth) {
                Prospect::Clear(calls) => most = most.max(calls),
                // What one host lacks, the others mostly lack too.
                other => return other,
            }
        }
        Prospect::Clear(most)
    }
}

impl Errand {
    fn rehearse(&self, depth: usize) -> Prospect {
        let (sight, node) = (&self.assignment.context.sight, self.assignment.heading.node);
        if sight.reached(node, &self.host) > 0 {
            return Prospect::Clear(0);
        }
        let Ok(turn) = self.first_turn() else { return Prospect::Unclear };
        match &self.task().looping {
            None => self.rehearse_turns(0, [turn]),
            Some(looping) => match self.items(looping, &turn.templar) {
                Ok(items) => self.rehearse_turns(0, self.turns(&items, &turn.view, 0).take(depth)),
                Err(_) => Prospect::Unclear,
            },
        }
    }

    /// Rehearses the items after `current`, unless that has been done.
    pub fn look_past_item(&self, items: &Items, view: &View, current: usize) {
        let sight = &self.assignment.context.sight;
        if sight.reached(self.assignment.heading.node, &self.host) <= current {
            self.rehearse_turns(current + 1, self.turns(items, view, current + 1).take(sight.depth(1)));
        }
    }

    /// `first` is the place of the first of `turns` among the task's items.
    fn rehearse_turns(&self, first: usize, turns: impl IntoIterator<Item = Turn>) -> Prospect {
        let (mut reached, mut calls) = (first, 0);
        let mut ending = None;
        for turn in turns {
            match self.rehearse_turn(&turn).unwrap_or(Prospect::Unclear) {
                Prospect::Clear(started) => (reached, calls) = (reached + 1, calls + started),
                other => {
                    ending = Some(other);
                    break;
                }
            }
        }
        self.assignment.context.sight.reach(self.assignment.heading.node, &self.host, reached);
        ending.unwrap_or(Prospect::Clear(calls))
    }

    fn rehearse_turn(&self, turn: &Turn) -> Option<Prospect> {
        let task = self.task();
        let delegate = self.delegate(&turn.templar).ok()?;
        let delegated = delegate.as_ref().map(|delegate| self.delegated(turn, delegate)).transpose().ok()?;
        let turn = delegated.as_ref().unwrap_or(turn);
        let condition = first_false(&task.scope.when, &turn.templar);
        if matches!(condition, Ok(Some(_))) {
            return Some(Prospect::Clear(0));
        }
        // A task whose condition is not known yet is often one that a converged run skips.
        let obstacle = Some(if condition.is_ok() { Prospect::Barrier } else { Prospect::Unclear });
        let Action::Module { module: ModuleName::Native(module), .. } = task.action else { return obstacle };
        match self.conduct(module) {
            Conduct::Inert => return Some(Prospect::Clear(0)),
            Conduct::Disturbing => return obstacle,
            Conduct::Foreseeable => {}
        }
        let (module, arguments) = arguments::render(&self.assignment, &turn.templar).ok()?;
        let site = Site::new(self, turn, delegate, true).ok()?;
        if always_runs(module, &arguments) {
            return if site.check_mode() { Some(Prospect::Clear(0)) } else { obstacle };
        }
        site.take_early_answers(true);
        self.assignment.context.sight.start(async move { drop(module.call(&arguments, &site).await) });
        Some(Prospect::Clear(1))
    }

    /// A task that waits, or is there to see something change, must read in its turn.
    pub fn conduct(&self, module: &Module) -> Conduct {
        let task = self.task();
        let pauses = task.looping.as_ref().is_some_and(|looping| looping.control.written("pause").next().is_some());
        if pauses || task.scope.written("async").next().is_some() || task.scope.section == Section::Gates {
            return Conduct::Disturbing;
        }
        module.conduct()
    }
}

/// A command with no guard has nothing to read first.
pub fn always_runs(module: &Module, arguments: &Map) -> bool {
    module.form == Form::Command && !arguments.contains("creates") && !arguments.contains("removes")
}
