//! Whether a cluster is founded, and through which server the others come in.

use std::cmp::Reverse;

use super::{Node, Situation, Start, hosts};
use crate::k3s::node::Datastore;
use crate::k3s::role::Role;
use crate::k3s::survey::{Condition, Survey};

/// The server that has, or is about to make, the cluster's token. There is none only if the
/// inventory has no servers, and its agents join a cluster that is managed elsewhere.
pub(super) fn sponsor(situation: &Situation) -> Result<Option<Node<'_>>, String> {
    // A server of this run has passed its gates by the time that another needs it.
    let fitness = |node: &Node| Reverse((node.found.condition, node.survey.is_some()));
    let Some(best) = situation.survivors().min_by_key(fitness) else { return founder(situation) };
    let joining: Vec<Node> =
        situation.everyone().filter(|node| node.survey.is_some() && node.found.is_blank()).collect();
    let servers_join = joining.iter().any(|node| node.role == Role::Server);
    if best.survey.is_none() && best.found.condition == Condition::Down && !joining.is_empty() {
        return Err(format!("{} cannot join while no server is up; let the run include {}", hosts(joining), best.host));
    }
    if best.survey.is_none() && best.found.datastore == Some(Datastore::Sqlite) && servers_join {
        return Err(format!(
            "{0} must move from SQLite to etcd before servers can join; let the run include {0}",
            best.host
        ));
    }
    Ok(Some(best))
}

fn founder(situation: &Situation) -> Result<Option<Node<'_>>, String> {
    let silent = situation.bystanders.iter().filter(|other| other.role == Role::Server);
    let silent: Vec<String> =
        silent.filter_map(|other| Some(format!("{} ({})", other.host, other.found.as_ref().err()?))).collect();
    if !silent.is_empty() {
        return Err(format!(
            "no server that answers has a cluster, and none is founded while another server, which may have one, \
             does not answer: {}. Bring it back, or take it out of the inventory",
            silent.join(", ")
        ));
    }
    let servers: Vec<Node> = situation.nodes(Role::Server).collect();
    let started: Vec<Node> = servers.iter().copied().filter(|node| node.found.would_found).collect();
    let may_found = |node: &&Node| node.survey.is_some_and(|survey| !survey.wish.has_own_server);
    match (started.as_slice(), servers.iter().find(may_found)) {
        ([], Some(first)) => Ok(Some(*first)),
        ([only], _) if may_found(&only) => Ok(Some(*only)),
        ([], None) if servers.is_empty() => {
            let lacking: Vec<Node> = situation
                .everyone()
                .filter(|node| node.survey.is_some_and(|survey| survey.wish.token.is_none()))
                .collect();
            if lacking.is_empty() {
                Ok(None)
            } else {
                Err(format!("the inventory has no server, so {} need a `token`", hosts(lacking)))
            }
        }
        ([], None) => {
            Err("no server has a cluster yet; let the run include a server that has no `server` setting".into())
        }
        _ => Err(format!(
            "no server has a cluster yet, but k3s is installed on {} and would found one at its next start. \
             Let the run include one such server, and uninstall k3s on any other",
            hosts(started)
        )),
    }
}

pub(super) fn start_of(survey: &Survey, sponsor: Option<Node>) -> Start {
    if !survey.found.is_blank() {
        let migrates = survey.found.datastore == Some(Datastore::Sqlite) && survey.wish.datastore == Datastore::Etcd;
        if migrates { Start::Migrate } else { Start::Resume }
    } else if sponsor.is_some_and(|sponsor| sponsor.host == survey.host) {
        Start::Found
    } else {
        Start::Join
    }
}
