//! Notifying handlers, and running them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::Fatal;
use super::batch::Batch;
use super::result::TaskResult;
use super::rules::Strategy;
use super::state::{Course, Seat};
use super::task::Assignment;
use super::walk::Cover;
use crate::plan::{Edge, Node, NodeId, Tail};
use crate::playbook::{Stage, Task};
use crate::report::Verdict;
use crate::source::Diagnostic;

impl Batch<'_> {
    pub fn notify(&self, assignment: &Assignment, results: &[(Seat, TaskResult)]) -> Result<(), Diagnostic> {
        let mut checked = HashSet::new();
        for (seat, result) in results.iter().filter(|(_, result)| result.verdict == Verdict::Ok && result.changed) {
            for topic in result.notify.iter().filter(|topic| checked.insert(*topic)) {
                self.handlers_for(topic).map_err(|error| error.at(&assignment.task.origin))?;
            }
            self.update(&[*seat], |host| host.topics.extend(result.notify.iter().cloned()));
        }
        Ok(())
    }

    /// Not before the flush, since a role that is included meanwhile may bring a handler of the same name.
    fn resolve_topics(&self, seats: &[Seat]) -> Result<(), Diagnostic> {
        let mut found: HashMap<String, Vec<usize>> = HashMap::new();
        for seat in seats {
            let topics = std::mem::take(&mut self.state.lock().hosts[*seat].topics);
            for topic in topics {
                if !found.contains_key(&topic) {
                    found.insert(topic.clone(), self.handlers_for(&topic)?);
                }
                self.update(&[*seat], |host| host.notified.extend(&found[&topic]));
            }
        }
        Ok(())
    }

    /// The handler of that name, and all that listen to it. Of handlers that share a name, one runs.
    fn handlers_for(&self, topic: &str) -> Result<Vec<usize>, Diagnostic> {
        let stage = self.stage.lock();
        let mut candidates: Vec<_> = stage
            .handlers
            .iter()
            .enumerate()
            .map(|(index, handler)| (index, handler, self.handler_name(&stage, &handler.task)))
            .collect();
        candidates.sort_by_key(|(_, handler, _)| std::cmp::Reverse(handler.group));
        let is_named = |task: &Task, name: &str| match (topic.strip_suffix(name), &task.scope.role) {
            (Some(""), _) => true,
            (Some(start), Some(role)) => {
                start.strip_suffix(" : ").is_some_and(|owner| owner == role.name || owner == role.full_name)
            }
            _ => false,
        };
        let named = candidates
            .iter()
            .find(|(_, handler, name)| name.as_ref().is_some_and(|name| is_named(&handler.task, name)));
        let mut seen = HashSet::new();
        let listeners = candidates
            .iter()
            .filter(|(_, handler, _)| handler.task.listen.iter().any(|own| is_named(&handler.task, own)));
        let listeners = listeners.filter(|(_, _, name)| name.as_ref().is_none_or(|name| seen.insert(name)));
        let found: Vec<usize> = named.into_iter().chain(listeners).map(|(index, ..)| *index).collect();
        if found.is_empty() {
            let known = candidates.iter().flat_map(|(_, handler, name)| name.iter().chain(&handler.task.listen));
            let error = Diagnostic::new(format!("no handler is named '{topic}' or listens to it"))
                .suggest(topic, known.map(String::as_str));
            if !self.context.settings.allow_missing_handlers {
                return Err(error);
            }
            self.context.warn(&error.to_string());
        }
        Ok(found)
    }

    /// A name that needs a host's variables cannot be notified.
    pub fn handler_name(&self, stage: &Stage, task: &Task) -> Option<String> {
        let name = task.name.as_ref()?;
        if name.is_literal() {
            return Some(name.to_string());
        }
        let view = self.context.store.view(&stage.frame_at(&task.scope, &task.origin), None).ok()?;
        Some(view.templar().render(name).ok()?.to_string())
    }

    pub async fn flush(&self, id: NodeId, seats: &[Seat], cover: Cover) -> Result<(), Fatal> {
        self.resolve_topics(seats)?;
        if !self.those(seats, |host| !host.notified.is_empty()).is_empty() {
            self.expand_handlers(id);
            self.sequence(self.follow(id, Edge::Body), seats, cover).await?;
        }
        self.end_flush(seats, cover);
        Ok(())
    }

    /// An unreachable host keeps the handlers that are due, since it may yet catch up.
    pub fn end_flush(&self, seats: &[Seat], cover: Cover) {
        self.update(seats, |host| match host.course {
            Course::Running | Course::Unreachable => host.next_handler = 0,
            _ if !cover.rescue => host.notified.clear(),
            _ => {}
        });
    }

    /// Every handler gets a node, since one may notify the next. An include may have added some since
    /// another host came by.
    fn expand_handlers(&self, flush: NodeId) {
        let handlers = self.stage.lock().handlers.clone();
        let mut plan = self.context.plan.lock();
        let present: Vec<NodeId> =
            std::iter::successors(plan.follow(flush, Edge::Body), |id| plan.follow(*id, Edge::Then)).collect();
        let mut tail = present.last().map_or(Tail::of(flush, Edge::Body), |last| Tail::of(*last, Edge::Then));
        for (index, handler) in handlers.into_iter().enumerate().skip(present.len()) {
            plan.append(&mut tail, Node::Handler(index, handler.task));
        }
    }

    pub async fn handler(
        &self,
        id: NodeId,
        index: usize,
        task: &Arc<Task>,
        seats: &[Seat],
        cover: Cover,
    ) -> Result<(), Fatal> {
        let due = self.those(seats, |host| host.next_handler <= index && host.notified.contains(&index));
        self.update(&due, |host| {
            host.notified.remove(&index);
            host.next_handler = index + 1;
        });
        // It counts too for the hosts that have left this flush for a `rescue`.
        if let Some(first) = due.first().filter(|_| task.scope.written("run_once").next().is_some())
            && self.rules.strategy == Strategy::Linear
            && self.assign(id, task, *first)?.run_once
        {
            self.state.lock().hosts.iter_mut().for_each(|host| host.notified.retain(|own| *own != index));
        }
        self.task(id, task, &due, cover).await?;
        Ok(self.resolve_topics(&due)?)
    }
}
