//! Loads what an include asks for into the plan, and walks it.

use std::collections::HashMap;

use super::Fatal;
use super::batch::Batch;
use super::result::TaskResult;
use super::state::{Course, Expansion, Seat};
use super::task::Assignment;
use super::walk::Cover;
use crate::plan::{Edge, Node, NodeId, Tail};
use crate::playbook::{Action, Include, Inclusion, LoadError, Source};
use crate::report::{Event, News, Verdict};
use crate::source::Diagnostic;

/// An inclusion, its loop's label and the hosts that run it together.
pub type Party = (Inclusion, Option<String>, Vec<Seat>);

impl Batch<'_> {
    /// Hosts share an inclusion only where that keeps each host's own order of items.
    pub fn gather_inclusions(&self, results: &mut [(Seat, TaskResult)]) -> Vec<Party> {
        let mut parties: Vec<Party> = Vec::new();
        let mut places: HashMap<(Inclusion, Option<String>), Vec<usize>> = HashMap::new();
        for (seat, result) in results.iter_mut().filter(|(_, result)| result.verdict == Verdict::Ok || result.ignored) {
            let mut earliest = 0;
            for (inclusion, label) in result.inclusions.drain(..) {
                let known = places.entry((inclusion.clone(), label.clone())).or_default();
                let place = known.get(known.partition_point(|place| *place < earliest)).copied().unwrap_or_else(|| {
                    known.push(parties.len());
                    parties.push((inclusion, label, Vec::new()));
                    parties.len() - 1
                });
                parties[place].2.push(*seat);
                earliest = place + 1;
            }
        }
        parties
    }

    pub async fn include(&self, assignment: &Assignment, parties: Vec<Party>, cover: Cover) -> Result<(), Fatal> {
        let Action::Include(include) = &assignment.task.action else { return Ok(()) };
        let (mut loaded, mut repeats) = (Vec::new(), HashMap::new());
        for (inclusion, label, seats) in parties {
            let repeat = *repeats.entry(inclusion.clone()).and_modify(|count| *count += 1).or_default();
            match self.expand_inclusion(include, (assignment.heading.node, inclusion.clone(), repeat)) {
                Ok(block) => {
                    let source = match &inclusion.source {
                        Source::File(file) => file.path.display().to_string(),
                        Source::Role(request) => request.name.clone(),
                    };
                    let hosts = self.names(&seats);
                    hosts.iter().for_each(|host| self.context.ledger.lock().tally(host).ok += 1);
                    self.context.emit(Event::Included {
                        task: &assignment.heading,
                        source: &source,
                        hosts: &hosts,
                        item: label.as_deref(),
                    });
                    loaded.push((block, seats));
                }
                Err(LoadError::Unusable(error)) => self.fail_inclusion(assignment, &error, &seats, cover)?,
                Err(error) => return Err(error.into()),
            }
        }
        for (block, seats) in loaded {
            self.sequence(Some(block), &seats, cover).await?;
        }
        Ok(())
    }

    fn expand_inclusion(&self, include: &Include, key: Expansion) -> Result<NodeId, LoadError> {
        let (from, inclusion, _) = &key;
        if let Some(block) = self.state.lock().inclusions.get(&key) {
            return Ok(*block);
        }
        let steps = self.context.loader.include(include, inclusion, &mut self.stage.lock())?;
        let mut plan = self.context.plan.lock();
        let block = plan.append(&mut Tail::of(*from, Edge::Body), Node::Block(None));
        plan.append_steps(&mut Tail::of(block, Edge::Body), &steps, &|task| self.selects(task))?;
        self.state.lock().inclusions.insert(key, block);
        Ok(block)
    }

    /// As in Ansible, `ignore_errors` does not cover it, and each item counts as failed even when it is rescued.
    fn fail_inclusion(
        &self,
        assignment: &Assignment,
        error: &Diagnostic,
        seats: &[Seat],
        cover: Cover,
    ) -> Result<(), Diagnostic> {
        let result = TaskResult::from(error.clone());
        seats.iter().for_each(|seat| self.count(*seat, &result, Cover::default()));
        for seat in self.those(seats, |host| host.course == Course::Running) {
            assignment.tell(&self.hosts[seat], News::Finished(&result.finished()));
            self.fail(assignment, seat, &result, cover)?;
            self.update(&[seat], |host| host.marked = true);
        }
        self.spread_failure(assignment, Verdict::Failed, cover);
        Ok(())
    }
}
