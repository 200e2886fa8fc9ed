//! `meta` tasks, which act on the run itself.

use std::sync::Arc;

use super::Fatal;
use super::batch::Batch;
use super::connection::Login;
use super::result::TaskResult;
use super::rules::Strategy;
use super::state::{Course, Halt, Seat};
use super::task::Assignment;
use super::walk::Cover;
use crate::playbook::{Meta, Section, first_false};
use crate::report::{Event, News};
use crate::source::Diagnostic;

impl Batch<'_> {
    pub async fn meta(
        &self,
        meta: Meta,
        assignment: &Arc<Assignment>,
        seats: &[Seat],
        cover: Cover,
    ) -> Result<(), Fatal> {
        let per_host =
            matches!(meta, Meta::EndHost | Meta::EndRole | Meta::FlushHandlers | Meta::ResetConnection | Meta::Noop);
        let seats = self.where_condition_holds(meta, assignment, if per_host { seats } else { &seats[..1] })?;
        let store = &self.context.store;
        match meta {
            _ if seats.is_empty() => {}
            Meta::Noop => {}
            Meta::FlushHandlers if assignment.heading.section == Section::Handlers => {
                return Err(assignment.task.origin.error("a handler cannot be 'meta: flush_handlers'").into());
            }
            Meta::FlushHandlers => self.flush(assignment.heading.node, &seats, cover).await?,
            Meta::EndRole => self.update(&seats, |host| host.course = Course::LeavingRole),
            Meta::EndHost => {
                self.update(&seats, |host| host.course = Course::Ended);
                self.names(&seats).iter().for_each(|host| self.state.lock().remove_from_roster(host));
            }
            Meta::EndBatch => self.state.lock().halt = Some(Halt::EndBatch),
            Meta::EndPlay => self.state.lock().halt = Some(Halt::EndPlay),
            Meta::ClearFacts => self.hosts.iter().try_for_each(|host| store.clear_facts(host))?,
            Meta::ClearHostErrors => self.clear_host_errors(),
            Meta::RefreshInventory => {
                store.inventory.write().refresh()?;
                self.state.lock().renew_roster(self.hosts, self.context)?;
            }
            Meta::ResetConnection => {
                for host in self.names(&seats) {
                    let view = store.view(&assignment.frame, Some(&host))?;
                    let templar = view.templar();
                    let login = Login { assignment, host: &host, view: &view, own: &templar, keywords: &templar };
                    self.context.pool.reset(&login.transport()?).await;
                }
            }
        }
        Ok(())
    }

    fn where_condition_holds(
        &self,
        meta: Meta,
        assignment: &Assignment,
        seats: &[Seat],
    ) -> Result<Vec<Seat>, Diagnostic> {
        let mut holding = Vec::new();
        let conditions = if meta.heeds_conditions() { &assignment.task.scope.when[..] } else { &[] };
        for seat in seats {
            let host = &self.hosts[*seat];
            // As in Ansible, each host has a heading, and under `free` only one that is skipped has.
            if self.rules.strategy == Strategy::Linear {
                self.context.emit(Event::TaskStarted(&assignment.heading));
            }
            match first_false(conditions, &self.context.store.view(&assignment.frame, Some(host))?.templar())? {
                Some(condition) => assignment.tell(host, News::Finished(&TaskResult::skipped_by(condition).finished())),
                None => holding.push(*seat),
            }
        }
        Ok(holding)
    }

    /// The hosts take part in later plays again. Only the unreachable ones run the rest of this one.
    fn clear_host_errors(&self) {
        self.state.lock().doomed = false;
        let mut ledger = self.context.ledger.lock();
        for (host, progress) in self.hosts.iter().zip(&mut self.state.lock().hosts) {
            (progress.cleared, progress.marked) = (true, false);
            ledger.failed.remove(host);
            ledger.unreachable.remove(host);
        }
    }
}
