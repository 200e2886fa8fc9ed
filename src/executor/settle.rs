//! What a task's results mean for its hosts: variables, counters, handlers and failures.

use super::batch::Batch;
use super::result::TaskResult;
use super::rules::Strategy;
use super::state::{Course, Halt, Progress, Seat};
use super::task::Assignment;
use super::walk::Cover;
use super::{Fatal, failed_task};
use crate::inventory::HostName;
use crate::map;
use crate::modules::Effect;
use crate::playbook::Section;
use crate::report::{News, Verdict};
use crate::source::Diagnostic;
use crate::value::{Map, Value};
use crate::vars::{Frame, Lesson};

impl Batch<'_> {
    /// Done after the last host has finished, so that no host sees what another learned in the same task.
    pub fn settle(&self, assignment: &Assignment, results: Vec<(Seat, TaskResult)>, cover: Cover) -> Result<(), Fatal> {
        let mut broke = Verdict::Ok;
        self.context.store.doubt_vars_files();
        for (seat, result) in &results {
            self.keep(assignment, *seat, result)?;
            self.count(*seat, result, cover);
            let has_run = matches!(result.verdict, Verdict::Ok | Verdict::Failed);
            if let Some(role) = assignment.task.scope.role.as_ref().filter(|_| has_run) {
                self.update(&[*seat], |host| host.roles_started.extend([role.identity.clone()]));
            }
            match result.verdict {
                // In Ansible, `ignore_unreachable` outweighs neither `any_errors_fatal` nor `run_once`.
                Verdict::Unreachable if result.ignored && (assignment.any_errors_fatal || assignment.run_once) => {}
                _ if result.ignored => continue,
                Verdict::Failed => self.fail(assignment, *seat, result, cover)?,
                Verdict::Unreachable => self.lose_contact(*seat),
                Verdict::Ok | Verdict::Skipped => {}
            }
            broke = broke.max(result.verdict);
        }
        self.notify(assignment, &results)?;
        self.context.pass_on_inventory_warnings();
        if broke >= Verdict::Failed {
            self.spread_failure(assignment, broke, cover);
        }
        Ok(())
    }

    /// Stores what the task taught. With `run_once`, every host of the batch learns it.
    pub fn keep(&self, assignment: &Assignment, seat: Seat, result: &TaskResult) -> Result<(), Diagnostic> {
        let own = if assignment.shares_result { self.hosts } else { &self.hosts[seat..=seat] };
        let learn = |hosts: &[HostName], lesson: &Lesson| {
            hosts.iter().try_for_each(|host| self.context.store.learn(host, lesson))
        };
        if result.verdict == Verdict::Ok {
            for (delegate, lesson) in &result.lessons {
                learn(delegate.as_ref().map_or(own, std::slice::from_ref), lesson)?;
            }
            result.effects.iter().for_each(|effect| self.note(effect, own));
        }
        if result.registered.is_empty() { Ok(()) } else { learn(own, &Lesson::Set(result.registered.clone())) }
    }

    fn note(&self, effect: &Effect, hosts: &[HostName]) {
        match effect {
            Effect::AddHost { name, .. } => {
                self.state.lock().add_to_roster(crate::inventory::split_port(name).0.into())
            }
            Effect::Stats { data, per_host, aggregate } => {
                let owners: Vec<_> = if *per_host { hosts.iter().cloned().map(Some).collect() } else { vec![None] };
                for owner in owners {
                    add_stats(self.context.ledger.lock().recap.custom.entry(owner).or_default(), data, *aggregate);
                }
            }
            _ => {}
        }
    }

    pub fn count(&self, seat: Seat, result: &TaskResult, cover: Cover) {
        let mut ledger = self.context.ledger.lock();
        let tally = ledger.tally(&self.hosts[seat]);
        match result.verdict {
            Verdict::Skipped => tally.skipped += 1,
            // An include counts once for each thing that it loads.
            Verdict::Ok if result.is_include => {}
            Verdict::Failed if !result.ignored && cover.rescue => tally.rescued += 1,
            Verdict::Failed if !result.ignored => tally.failed += 1,
            Verdict::Unreachable if !result.ignored => tally.unreachable += 1,
            _ => {
                tally.ok += 1;
                tally.changed += u64::from(result.changed);
                tally.ignored += u64::from(result.ignored);
            }
        }
    }

    pub fn fail(
        &self,
        assignment: &Assignment,
        seat: Seat,
        result: &TaskResult,
        cover: Cover,
    ) -> Result<(), Diagnostic> {
        self.update(&[seat], |host| (host.course, host.cleared) = (Course::Failing { pass_over: false }, false));
        if !cover.rescue {
            self.state.lock().remove_from_roster(&self.hosts[seat]);
            return Ok(());
        }
        assignment.tell(&self.hosts[seat], News::Rescued);
        self.update(&[seat], |host| host.awaits_rescue = true);
        let templar = self.context.store.view(&assignment.frame, Some(&self.hosts[seat]));
        // The variables themselves may be what failed.
        let templar = templar.or_else(|_| self.context.store.view(&Frame::default(), None))?.templar();
        let failed_task = failed_task::describe(assignment, result, &templar)?;
        let variables = map! { "ansible_failed_task" => failed_task, "ansible_failed_result" => result.as_map() };
        self.context.store.learn(&self.hosts[seat], &Lesson::Set(variables))
    }

    /// A `meta` task that ends the batch leaves the hosts failed that were waiting for their `rescue`.
    pub fn revoke_rescues(&self, seats: &[Seat]) {
        if !matches!(self.state.lock().halt, Some(Halt::EndBatch | Halt::EndPlay)) {
            return;
        }
        let waits =
            |host: &Progress| host.awaits_rescue && !host.cleared && matches!(host.course, Course::Failing { .. });
        for host in self.names(&self.those(seats, waits)) {
            self.context.warn(&format!("{host} stays failed, since a meta task ended the play before its rescue"));
            let mut ledger = self.context.ledger.lock();
            let tally = ledger.tally(&host);
            if tally.rescued > 0 {
                (tally.rescued, tally.failed) = (tally.rescued - 1, tally.failed + 1);
            }
        }
    }

    fn lose_contact(&self, seat: Seat) {
        self.update(&[seat], |host| (host.course, host.cleared) = (Course::Unreachable, false));
        self.state.lock().remove_from_roster(&self.hosts[seat]);
    }

    /// The rules by which one host's failure becomes the others'. They need the lock-step.
    pub fn spread_failure(&self, assignment: &Assignment, verdict: Verdict, cover: Cover) {
        if self.rules.strategy != Strategy::Linear {
            return;
        }
        let mut state = self.state.lock();
        if assignment.any_errors_fatal || assignment.run_once {
            let (scope, is_shared) = (&assignment.task.scope, assignment.run_once && verdict == Verdict::Failed);
            let pass_over = is_shared
                && assignment.shares_result
                && (scope.is_right_in_block || scope.section == Section::Handlers);
            for (seat, name) in self.hosts.iter().enumerate() {
                let host = &mut state.hosts[seat];
                host.marked |= host.course == Course::Ended;
                if matches!(host.course, Course::Running | Course::LeavingRole) || host.is_behind() {
                    (host.course, host.cleared, host.marked) = (Course::Failing { pass_over }, false, true);
                    if is_shared {
                        state.remove_from_roster(name);
                    }
                }
            }
            state.doomed |= assignment.any_errors_fatal && !cover.rescue;
        }
    }

    /// Takes the hosts that have failed and have nothing left to run out of `ansible_play_hosts`,
    /// and holds them against `max_fail_percentage`.
    pub fn strike_off(&self, seats: &[Seat]) {
        let lost = self.those(seats, |host| matches!(host.course, Course::Failing { .. }) && !host.cleared);
        let mut state = self.state.lock();
        lost.iter().for_each(|seat| state.remove_from_roster(&self.hosts[*seat]));
        let Some(limit) =
            self.rules.max_fail_percentage.filter(|_| !lost.is_empty() && self.rules.strategy == Strategy::Linear)
        else {
            return;
        };
        let lost =
            state.hosts.iter().filter(|host| matches!(host.course, Course::Failing { .. }) && !host.cleared).count();
        if lost as f64 / self.hosts.len() as f64 > limit / 100.0 {
            state.halt = Some(Halt::MaxFailPercentage);
        }
    }
}

fn add_stats(stats: &mut Map, data: &Map, aggregate: bool) {
    for (name, new) in data.iter() {
        let old = name.as_str().and_then(|name| stats.get(name)).filter(|_| aggregate);
        let sum = match (old, new) {
            (Some(Value::Int(old)), Value::Int(new)) => old.saturating_add(*new).into(),
            (Some(Value::Float(old)), Value::Float(new)) => (old + new).into(),
            (Some(Value::Str(old)), Value::Str(new)) => format!("{old}{new}").into(),
            (Some(Value::List(old)), Value::List(new)) => old.iter().chain(new.iter()).collect(),
            (Some(Value::Map(old)), Value::Map(new)) => {
                let mut merged = old.clone();
                merged.combine(new, true);
                merged.into()
            }
            (Some(old), _) => old.clone(),
            (None, _) => new.clone(),
        };
        stats.insert(name, sum);
    }
}
