//! The walk along the plan's edges. With all hosts of a batch it is Ansible's lock-step; with one
//! host at a time it is the `free` strategy.

use std::future::poll_fn;

use futures_util::future::LocalBoxFuture;

use super::Fatal;
use super::batch::Batch;
use super::rules::Strategy;
use super::state::{Course, Progress, Seat};
use crate::plan::{Edge, Node, NodeId};
use crate::playbook::{Role, Section, Task};
use crate::settings::Gathering;

/// What the innermost task has at least.
const STACK_LEFT: usize = 16 << 20;

/// What the enclosing blocks still have in store for a host that fails here.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Cover {
    pub rescue: bool,
    pub always: bool,
}

/// A stretch of the walk, by its first node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Leg {
    Tasks(NodeId),
    Rescue(NodeId),
    Always(NodeId),
}

impl Batch<'_> {
    pub fn sequence<'a>(
        &'a self,
        first: Option<NodeId>,
        seats: &'a [Seat],
        cover: Cover,
    ) -> LocalBoxFuture<'a, Result<(), Fatal>> {
        let mut walk = Box::pin(async move {
            let (mut next, mut present) = (first, seats.to_vec());
            while let Some(id) = next.filter(|_| !self.is_halted()) {
                self.leave_behind(&mut present, Leg::Tasks(id), cover);
                let running = self.those(seats, |host| host.course == Course::Running);
                match self.node(id) {
                    Node::Flush if self.rules.force_handlers => {
                        self.regardless(seats, async |seats| self.flush(id, seats, cover).await).await?;
                        self.strike_off(seats);
                    }
                    _ if running.is_empty() => {}
                    Node::Flush => self.flush(id, &running, cover).await?,
                    Node::GatherFacts(task) => self.task(id, &task, &self.in_need_of_facts(running), cover).await?,
                    Node::Task(task) => {
                        let due = self.past_start(&task, self.yet_to_run(&task, running));
                        self.task(id, &task, &due, cover).await?;
                        // As in Ansible, a host does not race ahead through tasks that never wait.
                        if self.rules.strategy != Strategy::Linear {
                            tokio::task::yield_now().await;
                        }
                    }
                    Node::Handler(index, task) => self.handler(id, index, &task, &running, cover).await?,
                    Node::Block(Some(role)) => self.role(id, &role, &running, cover).await?,
                    Node::Block(None) => self.block(id, &running, cover).await?,
                    // No sequence of tasks leads to these.
                    Node::Play | Node::Batch(_) | Node::Gate(_) => {}
                }
                if !cover.rescue && !cover.always {
                    self.strike_off(seats);
                }
                next = self.follow(id, Edge::Then);
            }
            Ok(())
        });
        // Each level of blocks and includes is polled from inside the one around it.
        Box::pin(poll_fn(move |context| {
            stacker::maybe_grow(STACK_LEFT, 4 * STACK_LEFT, || walk.as_mut().poll(context))
        }))
    }

    async fn block(&self, id: NodeId, seats: &[Seat], outer: Cover) -> Result<(), Fatal> {
        let (rescue, always) = (self.follow(id, Edge::Rescue), self.follow(id, Edge::Always));
        let cover = Cover { always: outer.always || always.is_some(), ..outer };
        self.sequence(self.follow(id, Edge::Body), seats, Cover { rescue: cover.rescue || rescue.is_some(), ..cover })
            .await?;
        if let Some(rescue) = rescue {
            self.leg(Leg::Rescue(rescue), seats, cover).await?;
        }
        if let Some(always) = always {
            self.leg(Leg::Always(always), seats, outer).await?;
        }
        self.update(seats, |host| {
            if let Course::Failing { pass_over } = &mut host.course {
                *pass_over = false;
            }
        });
        Ok(())
    }

    async fn leg(&self, leg: Leg, seats: &[Seat], cover: Cover) -> Result<(), Fatal> {
        let mut seats = seats.to_vec();
        self.leave_behind(&mut seats, leg, cover);
        match leg {
            Leg::Tasks(first) => self.sequence(Some(first), &seats, cover).await,
            Leg::Rescue(first) => {
                let revived = self.revive(&seats);
                self.update(&revived, |host| host.awaits_rescue = false);
                self.sequence(Some(first), &revived, cover).await
            }
            Leg::Always(first) => {
                self.regardless(&seats, async |seats| self.sequence(Some(first), seats, cover).await).await
            }
        }
    }

    /// Takes the unreachable hosts out of `seats`, and notes what they miss.
    fn leave_behind(&self, seats: &mut Vec<Seat>, leg: Leg, cover: Cover) {
        let hosts = &mut self.state.lock().hosts;
        seats.retain(|seat| {
            let is_lost = hosts[*seat].course == Course::Unreachable;
            hosts[*seat].missed.extend(is_lost.then_some((leg, cover)));
            !is_lost
        });
    }

    /// After `meta: clear_host_errors`, the hosts that were unreachable take up the play where they left it.
    /// Those that were so before the batch begin at `start`.
    pub async fn catch_up(&self, seats: &[Seat], start: Option<NodeId>, cover: Cover) -> Result<(), Fatal> {
        self.update(seats, |host| {
            if let Some(start) = start.filter(|_| host.course == Course::Out && host.is_behind()) {
                (host.course, host.missed) = (Course::Unreachable, vec![(Leg::Tasks(start), cover)]);
            }
        });
        let is_due = |host: &Progress| host.is_behind() && !host.missed.is_empty();
        while let Some(first) = self.those(seats, is_due).first().filter(|_| !self.is_halted()) {
            let missed = self.state.lock().hosts[*first].missed.clone();
            let party = self.those(seats, |host| is_due(host) && host.missed == missed);
            self.update(&party, |host| (host.course, host.missed) = (Course::Running, Vec::new()));
            for (leg, cover) in missed {
                self.leg(leg, &party, cover).await?;
                if matches!(leg, Leg::Tasks(first) if matches!(self.node(first), Node::Handler(..))) {
                    self.end_flush(&party, cover);
                }
            }
        }
        Ok(())
    }

    /// Does something for the hosts that have failed too. They have still failed afterwards.
    async fn regardless(
        &self,
        seats: &[Seat],
        work: impl AsyncFnOnce(&[Seat]) -> Result<(), Fatal>,
    ) -> Result<(), Fatal> {
        let failing = self.revive(seats);
        work(&self.those(seats, |host| host.course == Course::Running)).await?;
        self.update(&failing, |host| {
            if !host.cleared && host.course != Course::Unreachable {
                host.course = Course::Failing { pass_over: false };
            }
        });
        Ok(())
    }

    /// Lets the failing hosts run again, and returns them.
    fn revive(&self, seats: &[Seat]) -> Vec<Seat> {
        if self.is_halted() {
            return Vec::new();
        }
        let seats =
            &Vec::from_iter(seats.iter().copied().filter(|seat| self.state.lock().is_in_play(&self.hosts[*seat])));
        let revived = self.those(seats, |host| host.course == Course::Failing { pass_over: false });
        self.update(seats, |host| match host.course {
            Course::Failing { pass_over: true } => host.course = Course::Failing { pass_over: false },
            Course::Failing { pass_over: false } => host.course = Course::Running,
            _ => {}
        });
        revived
    }

    /// A role counts as run on a host only if some task of it reached the host and was not skipped there.
    async fn role(&self, id: NodeId, role: &Role, seats: &[Seat], cover: Cover) -> Result<(), Fatal> {
        self.sequence(self.follow(id, Edge::Body), seats, cover).await?;
        self.update(seats, |host| {
            if host.course == Course::LeavingRole {
                host.course = Course::Running;
            }
            if host.course == Course::Running && host.roles_started.contains(&role.identity) {
                host.roles_finished.insert(role.identity.clone());
            }
        });
        Ok(())
    }

    /// A role that has run leaves out its own tasks. Those of a role that it imports run again.
    pub fn yet_to_run(&self, task: &Task, seats: Vec<Seat>) -> Vec<Seat> {
        match &task.scope.role {
            Some(role) if !role.allow_duplicates && task.scope.section == Section::Tasks => {
                self.those(&seats, |host| !host.roles_finished.contains(&role.identity))
            }
            _ => seats,
        }
    }

    fn in_need_of_facts(&self, mut seats: Vec<Seat>) -> Vec<Seat> {
        seats.retain(|seat| match (self.context.settings.facts.gathering, self.rules.gather_facts) {
            (_, Some(false)) | (Gathering::Explicit, None) => false,
            (Gathering::Smart, _) => !self.context.store.has_gathered(&self.hosts[*seat]),
            _ => true,
        });
        seats
    }

    /// `--start-at-task`.
    fn past_start(&self, task: &Task, seats: Vec<Seat>) -> Vec<Seat> {
        let seeking = self.those(&seats, |host| host.seeking);
        if seeking.is_empty() || self.play.validation.as_deref().is_some_and(|own| std::ptr::eq(own, task)) {
            return seats;
        }
        if self.context.settings.start_at_task.as_ref().is_some_and(|wanted| task.answers_to(wanted)) {
            self.update(&seeking, |host| host.seeking = false);
        }
        self.those(&seats, |host| !host.seeking)
    }

    pub fn is_halted(&self) -> bool {
        self.state.lock().halt.is_some() || crate::interrupt::is_asked()
    }

    pub fn those(&self, seats: &[Seat], is_one: impl Fn(&Progress) -> bool) -> Vec<Seat> {
        let state = self.state.lock();
        seats.iter().copied().filter(|seat| is_one(&state.hosts[*seat])).collect()
    }

    pub fn update(&self, seats: &[Seat], change: impl Fn(&mut Progress)) {
        let mut state = self.state.lock();
        seats.iter().for_each(|seat| change(&mut state.hosts[*seat]));
    }
}
