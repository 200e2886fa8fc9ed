//! The order of the nodes, and batch sizes that keep quorum.

use super::{Roll, Situation, Start};
use crate::k3s::node::Datastore;
use crate::k3s::quorum;
use crate::k3s::role::Role;
use crate::k3s::survey::{Condition, Survey};
use crate::plan::{self, BatchSize};

pub(super) fn servers(
    situation: &Situation,
    start: impl Fn(&Survey) -> Start,
    notes: &mut Vec<String>,
) -> Result<Roll, String> {
    let pick = |wanted: &dyn Fn(&Survey) -> bool| -> Vec<&Survey> {
        situation.in_run(Role::Server).filter(|survey| wanted(survey)).collect()
    };
    let down = pick(&|survey| survey.found.condition == Condition::Down);
    let founding = pick(&|survey| start(survey) == Start::Found);
    let joining = pick(&|survey| start(survey) == Start::Join);
    let running = running(situation, Role::Server);

    let limit = most_servers_at_once(situation);
    let asked = batch_sizes(&running, Role::Server)?;
    if asked.iter().any(|size| *size > limit) {
        notes.push(format!(
            "k3s_server_serial would stop too many servers together, so they roll at most {limit} at a time"
        ));
    }
    let sizes: Vec<usize> =
        asked.iter().flat_map(|size| (0..*size).step_by(limit).map(move |done| limit.min(size - done))).collect();
    // Joining first gives the roll more voters, but k3s turns away a server whose cluster settings differ.
    let rolls_first =
        situation.must_roll_before_a_join() || running.iter().any(|survey| start(survey) == Start::Migrate);

    let mut roll = Roll::default();
    // Together, because none becomes ready before a majority runs.
    roll.together(&down);
    roll.together(&founding);
    if rolls_first {
        roll.in_batches(&running, &sizes);
    }
    // One by one, because etcd admits one learner at a time.
    roll.in_batches(&joining, &vec![1; joining.len()]);
    if !rolls_first {
        roll.in_batches(&running, &sizes);
    }
    Ok(roll)
}

/// Agents that run nothing lose nothing, so they go first and all at once.
pub(super) fn agents(situation: &Situation) -> Result<Roll, String> {
    let idle: Vec<&Survey> =
        situation.in_run(Role::Agent).filter(|survey| survey.found.condition <= Condition::Down).collect();
    let running = running(situation, Role::Agent);
    let mut roll = Roll::default();
    roll.together(&idle);
    roll.in_batches(&running, &batch_sizes(&running, Role::Agent)?);
    Ok(roll)
}

/// The ailing come first: if one cannot pass its gates, no healthy node has been stopped.
fn running(situation: &Situation, role: Role) -> Vec<&Survey> {
    let mut running: Vec<&Survey> =
        situation.in_run(role).filter(|survey| survey.found.condition > Condition::Down).collect();
    running.sort_by_key(|survey| survey.found.condition);
    running
}

fn most_servers_at_once(situation: &Situation) -> usize {
    let spare = if situation.survivors().any(|node| node.found.datastore == Some(Datastore::External)) {
        situation.survivors().count() - 1
    } else {
        quorum::spare(quorum::voters(situation.members()))
    };
    spare.max(1)
}

fn batch_sizes(nodes: &[&Survey], role: Role) -> Result<Vec<usize>, String> {
    let Some(first) = nodes.first() else { return Ok(Vec::new()) };
    if let Some(other) = nodes.iter().find(|survey| survey.wish.serial != first.wish.serial) {
        return Err(format!(
            "k3s_{role}_serial differs between {} and {}; set it for their group",
            first.host, other.host
        ));
    }
    let serial = BatchSize::list(&first.wish.serial)
        .ok_or_else(|| format!("k3s_{role}_serial must be a number, a percentage or a list of them"))?;
    Ok(plan::batch_sizes(&serial, nodes.len()))
}

impl Roll {
    fn together(&mut self, nodes: &[&Survey]) {
        if !nodes.is_empty() {
            self.in_batches(nodes, &[nodes.len()]);
        }
    }

    fn in_batches(&mut self, nodes: &[&Survey], sizes: &[usize]) {
        self.hosts.extend(nodes.iter().map(|survey| survey.host.clone()));
        self.batches.extend(sizes);
    }
}
