//! States of the cluster in which no node may be changed.

use std::collections::{BTreeMap, HashSet};

use super::{Node, Situation, hosts, vacancy};
use crate::k3s::node::Datastore;
use crate::k3s::quorum::Member;
use crate::k3s::role::Role;
use crate::k3s::survey::Condition;
use crate::k3s::token::{Token, TokenMark};
use crate::k3s::version::{BadStep, Version};

/// How many minor releases a kubelet may be behind the API servers.
const KUBELET_LAG: i64 = 3;
const PLACEHOLDER_TOKEN: &str = "changeme!";

pub(super) fn all(situation: &Situation) -> Vec<String> {
    let checks = [
        split_cluster,
        split_etcd,
        foreign_agents,
        mixed_datastores,
        duplicate_names,
        vacancy::remains,
        vacancy::unknown_names,
        vacancy::change_during_repair,
        unfinished_restore,
        placeholder_token,
        wrong_tokens,
        unfinished_rotation,
        version_steps,
        version_skew,
        missing_release,
    ];
    checks.iter().flat_map(|check| check(situation)).collect()
}

fn grouped<'a, K: Ord>(nodes: impl Iterator<Item = (K, Node<'a>)>) -> BTreeMap<K, Vec<Node<'a>>> {
    let mut groups = BTreeMap::<K, Vec<Node>>::new();
    nodes.for_each(|(key, node)| groups.entry(key).or_default().push(node));
    groups
}

fn split_cluster(situation: &Situation) -> Vec<String> {
    let clusters = grouped(situation.nodes(Role::Server).filter_map(|node| Some((node.found.cluster.as_ref()?, node))));
    if clusters.len() < 2 {
        return Vec::new();
    }
    let sides: Vec<String> = clusters.into_values().map(hosts).collect();
    vec![format!(
        "the servers have the certificates of different clusters: {}. Take the strangers out of the inventory, or wipe them",
        sides.join(" against ")
    )]
}

/// A reset or a refounding keeps the certificates, but gives the members new names.
fn split_etcd(situation: &Situation) -> Vec<String> {
    let lists: Vec<_> =
        situation.survivors().filter_map(|node| Some((node.host, node.found.members.as_ref()?))).collect();
    let Some((first, members)) = lists.first() else { return Vec::new() };
    let is_shared = |member: &Member| !member.name.is_empty() && members.iter().any(|known| known.name == member.name);
    let strays = lists.iter().filter(|(_, others)| !others.iter().any(is_shared));
    strays
        .map(|(host, _)| {
            format!(
                "{first} and {host} are members of different etcd clusters; wipe the one whose data you do not want"
            )
        })
        .collect()
}

/// An agent that is Ready proves that its own cluster is alive.
fn foreign_agents(situation: &Situation) -> Vec<String> {
    let servers: Vec<Node> = situation.nodes(Role::Server).collect();
    let is_ours = |agent: &Node| servers.iter().any(|server| server.found.cluster == agent.found.cluster);
    let agents =
        situation.nodes(Role::Agent).filter(|node| node.survey.is_some() && node.found.condition == Condition::Healthy);
    let foreign: Vec<Node> = agents.filter(|agent| !is_ours(agent)).collect();
    if foreign.is_empty() || servers.is_empty() {
        return Vec::new();
    }
    vec![format!(
        "none of the servers has the certificates of the cluster in which {} is Ready. Mend the inventory; if the \
         cluster's certificate authority was rotated, restart k3s-agent there",
        hosts(foreign)
    )]
}

fn mixed_datastores(situation: &Situation) -> Vec<String> {
    let servers = situation.nodes(Role::Server).filter(|node| node.datastore().is_some());
    let (external, own): (Vec<Node>, Vec<Node>) =
        servers.partition(|node| node.datastore() == Some(Datastore::External));
    if external.is_empty() || own.is_empty() {
        return Vec::new();
    }
    vec![format!(
        "a datastore-endpoint is set for {} but not for {}; all servers need the same",
        hosts(external),
        hosts(own)
    )]
}

fn duplicate_names(situation: &Situation) -> Vec<String> {
    let name = |node: &Node| match node.survey {
        // An etcd member's name leaves out the suffix of `with-node-id`.
        Some(survey) if node.role == Role::Server => Some(survey.wish.base_name.clone()),
        Some(survey) => survey.wish.name.clone(),
        // The name of a blank bystander is only a guess, since its settings were not read.
        None => (!node.found.is_blank()).then(|| node.found.name.clone()),
    };
    let names = grouped(situation.everyone().filter_map(|node| Some((name(&node)?, node))));
    let shared = names.into_iter().filter(|(_, nodes)| nodes.len() > 1);
    shared
        .map(|(name, nodes)| format!("{} would all be the node {name}; give each its own k3s_node_name", hosts(nodes)))
        .collect()
}

/// Started together, servers with restored and with older data would make two clusters.
fn unfinished_restore(situation: &Situation) -> Vec<String> {
    let marked: Vec<Node> = situation.nodes(Role::Server).filter(|node| node.found.is_being_restored).collect();
    if marked.is_empty() || situation.is_restoring() {
        return Vec::new();
    }
    vec![format!("a restore was interrupted on {}; run k3s.restore again", hosts(marked))]
}

/// Anybody who can reach the API could join such a cluster as a server. One that has it already is left to run.
fn placeholder_token(situation: &Situation) -> Vec<String> {
    let placeholder = Token::new(PLACEHOLDER_TOKEN).map(|token| token.mark());
    let is_given = situation.in_run(Role::Server).any(|survey| survey.wish.token == placeholder);
    if !is_given || situation.survivors().next().is_some() {
        return Vec::new();
    }
    vec![
        "`token` is still the placeholder of k3s-ansible's sample inventory, which everybody knows. \
          Remove it to have one generated, or set a secret of your own"
            .into(),
    ]
}

/// `k3s token rotate` rewrites the token file of one server only.
fn cluster_token(situation: &Situation) -> Option<&TokenMark> {
    let holders = situation.survivors().filter(|node| node.found.server_token.is_some());
    holders.max_by_key(|node| node.found.token_written)?.found.server_token.as_ref()
}

/// Such a server runs on, and then fails at its next start.
fn unfinished_rotation(situation: &Situation) -> Vec<String> {
    let keeps_the_old = |node: &Node| {
        let is_old = node.found.server_token.as_ref().is_some_and(|own| Some(own) != cluster_token(situation));
        is_old && node.survey.is_some_and(|survey| survey.wish.token.is_none())
    };
    let behind: Vec<Node> = situation.survivors().filter(keeps_the_old).collect();
    if behind.is_empty() {
        return Vec::new();
    }
    vec![format!("the cluster's token was rotated, but not yet on {}; give the new one as `token`", hosts(behind))]
}

fn wrong_tokens(situation: &Situation) -> Vec<String> {
    let mut for_servers: HashSet<_> = cluster_token(situation).into_iter().collect();
    let has_cluster = !for_servers.is_empty();
    if !has_cluster {
        let Some(first) = situation.in_run(Role::Server).next() else { return Vec::new() };
        for_servers.extend(&first.wish.token);
    }
    let mut for_agents = for_servers.clone();
    for_agents.extend(situation.survivors().filter_map(|node| node.found.agent_token.as_ref()));
    for_agents.extend(situation.in_run(Role::Server).filter_map(|survey| survey.wish.agent_token.as_ref()));

    let is_wrong = |node: &Node| {
        let accepted = if node.role == Role::Server { &for_servers } else { &for_agents };
        node.survey.and_then(|survey| survey.wish.token.as_ref()).is_some_and(|token| !accepted.contains(token))
    };
    let wrong: Vec<Node> = situation.everyone().filter(is_wrong).collect();
    match (wrong.is_empty(), has_cluster) {
        (true, _) => Vec::new(),
        (false, true) => vec![format!(
            "the `token` of {} is not the cluster's. Remove it from the inventory to use the cluster's own; \
             to change that one, run `k3s token rotate` first",
            hosts(wrong)
        )],
        (false, false) => vec![format!(
            "the `token` of {} differs from the first server's; set one for the whole cluster",
            hosts(wrong)
        )],
    }
}

fn version_steps(situation: &Situation) -> Vec<String> {
    let steps = situation
        .everyone()
        .filter_map(|node| Some(((node.found.last_ran.as_ref()?, &node.survey?.wish.version), node)));
    let refusals = grouped(steps).into_iter().filter_map(|((from, to), nodes)| {
        let nodes = hosts(nodes);
        Some(match from.step_to(to).err()? {
            // The present data has been written by the newer version.
            BadStep::Downgrade if situation.is_restoring_a_snapshot() => return None,
            BadStep::Downgrade => format!(
                "{nodes} last ran {from}, so {to} would be a downgrade. To back out a node that failed on a new \
                 version, name it with --limit; to take the whole cluster back, run k3s.restore with a \
                 k3s_snapshot from before the upgrade"
            ),
            BadStep::SkippedMinor => format!(
                "{nodes} last ran {from}, so {to} would skip a minor release; go to {} first",
                from.next_minor()
            ),
        })
    });
    refusals.collect()
}

/// Kubernetes's rules hold between the versions that the nodes will have. Skew that this run does
/// not add to is left alone, or the run that mends it could be refused.
fn version_skew(situation: &Situation) -> Vec<String> {
    let moves = |node: &Node| node.version() != node.found.last_ran.as_ref();
    let oldest = situation.survivors().filter_map(|node| node.version().cloned()).min();
    let is_behind_all = |version: &Version| oldest.as_ref().is_some_and(|oldest| version.minors_ahead_of(oldest) < 0);
    let conflict = |node: &Node, server: &Node| {
        let (version, server_version) = (node.version()?, server.version()?);
        let ahead = version.minors_ahead_of(server_version);
        let rule = match node.role {
            Role::Server if ahead.abs() > 1 && moves(node) => "servers stay within one minor release of each other",
            Role::Server if ahead < 0 && node.found.is_blank() && is_behind_all(version) => {
                "a new server is not older than all the others"
            }
            Role::Agent if ahead > 0 && moves(node) => {
                "an agent is never newer than a server, so upgrade the servers first"
            }
            Role::Agent if ahead < -KUBELET_LAG && (moves(server) || node.found.is_blank()) => {
                "an agent is at most three minor releases behind"
            }
            _ => return None,
        };
        Some(format!("{} would run {version} and {} {server_version}, but {rule}", node.host, server.host))
    };
    let servers: Vec<Node> = situation.nodes(Role::Server).collect();
    situation.everyone().filter_map(|node| servers.iter().find_map(|server| conflict(&node, server))).collect()
}

fn missing_release(situation: &Situation) -> Vec<String> {
    let causes =
        grouped(situation.everyone().filter_map(|node| Some((node.survey?.wish.checksum.as_ref().err()?, node))));
    causes.into_iter().map(|(cause, nodes)| format!("{} cannot get k3s: {cause}", hosts(nodes))).collect()
}
