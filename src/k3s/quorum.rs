//! Whether etcd can spare a server, and whether a server votes. Members are matched by whole name.

use serde::{Deserialize, Serialize};

use super::name::NodeName;

/// An entry of etcd's member list. It says nothing of the member's health.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// Empty until the member has started.
    #[serde(default)]
    pub name: String,
    #[serde(default, rename = "isLearner")]
    pub learner: bool,
    #[serde(default, rename = "peerURLs")]
    pub peer_urls: Vec<String>,
}

/// What a server said of its own member, just now.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub member: String,
    pub learner: bool,
    /// Why the member is not part of a quorum.
    pub trouble: Option<String>,
}

impl Standing {
    pub fn votes(&self) -> bool {
        self.trouble.is_none() && !self.learner
    }
}

/// The server that is to stop.
#[derive(Debug, Clone, Copy)]
pub struct Stopping {
    pub is_active: bool,
    pub votes: bool,
    /// How many servers its batch has, and how many the inventory.
    pub batch: usize,
    pub servers: usize,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stop {
    Safe,
    /// One or two voters have no quorum to spare, however long one waits.
    Outage {
        voters: usize,
    },
    Unsafe {
        needed: usize,
        healthy: Vec<NodeName>,
    },
    /// Another server is down or has yet to join, and is to be repaired first.
    Unrepaired,
}

/// How a voter can leave for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Leave {
    StopFirst,
    /// The other of two voters has no quorum to remove it with once it has stopped.
    RemoveFirst,
}

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

/// How many of the voters may be stopped together.
pub fn spare(voters: usize) -> usize {
    voters.saturating_sub(quorum(voters))
}

/// `outside` holds the answers of the servers that are not in the batch.
pub fn may_stop(members: &[Member], outside: &[Standing], server: Stopping) -> Stop {
    // A member can vote before its service is up, so only its own word excuses it.
    if !server.is_active && !server.votes {
        return Stop::Safe;
    }
    let (voters, healthy) = (voters(members), healthy_voters(members, outside));
    let needed = quorum(voters);
    match voters {
        2 if server.votes && server.servers > 2 => Stop::Unrepaired,
        1 | 2 => Stop::Outage { voters },
        _ if healthy.len() < needed => Stop::Unsafe { needed, healthy },
        _ if server.votes && healthy.len() + server.batch < voters.min(server.servers) => Stop::Unrepaired,
        _ => Stop::Safe,
    }
}

/// `staying` holds the answers of the other servers. `None` if they would be left without a quorum.
pub fn may_leave(members: &[Member], staying: &[Standing]) -> Option<Leave> {
    match (voters(members), healthy_voters(members, staying).len()) {
        (voters, healthy) if healthy >= quorum(voters) => Some(Leave::StopFirst),
        (2, 1) => Some(Leave::RemoveFirst),
        _ => None,
    }
}

pub fn voters(members: &[Member]) -> usize {
    members.iter().filter(|member| !member.learner).count()
}

fn healthy_voters(members: &[Member], standings: &[Standing]) -> Vec<NodeName> {
    let votes = |member: &&Member| {
        standings.iter().any(|standing| standing.member == member.name && objection(standing, members).is_none())
    };
    members.iter().filter(votes).map(|member| NodeName::of_member(&member.name)).collect()
}

/// Why a server is not a healthy voter, if it is not.
pub fn objection(standing: &Standing, members: &[Member]) -> Option<String> {
    let listed = members.iter().find(|member| member.name == standing.member);
    if standing.learner || listed.is_some_and(|member| member.learner) {
        Some("is still a learner".into())
    } else if let Some(trouble) = &standing.trouble {
        Some(format!("is not healthy: {trouble}"))
    } else {
        listed.is_none().then(|| "is not in etcd's member list".into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const VOTER: Stopping = Stopping { is_active: true, votes: true, batch: 1, servers: 3 };

    fn member(node: &str, learner: bool) -> Member {
        Member { name: format!("{node}-0a1b2c3d"), learner, peer_urls: Vec::new() }
    }

    fn standing(node: &str, healthy: bool) -> Standing {
        Standing { member: member(node, false).name, learner: false, trouble: (!healthy).then(|| "503".into()) }
    }

    #[test]
    fn a_voter_is_found_by_its_whole_name() {
        let members = [member("cp-10", false), member("cp-3", true)];
        assert_eq!(objection(&standing("cp-10", true), &members), None);
        assert_eq!(objection(&standing("cp-1", true), &members).unwrap(), "is not in etcd's member list");
        assert_eq!(objection(&standing("cp-3", true), &members).unwrap(), "is still a learner");
        assert_eq!(objection(&standing("cp-10", false), &members).unwrap(), "is not healthy: 503");
    }

    #[test]
    fn only_listed_healthy_voters_count() {
        let members = [member("a", false), member("b", false), member("c", false), member("d", true)];
        let verdict = |others: &[Standing]| may_stop(&members, &[&[standing("b", true)], others].concat(), VOTER);
        let short = Stop::Unsafe { needed: 2, healthy: vec![NodeName::new("b")] };
        assert_eq!(verdict(&[standing("c", true)]), Stop::Safe);
        assert_eq!(verdict(&[standing("c", false)]), short);
        assert_eq!(verdict(&[standing("d", true)]), short, "a learner");
        assert_eq!(verdict(&[standing("e", true)]), short, "a stranger");
        assert_eq!(verdict(&[standing("b", true)]), short, "one server under two inventory names");
    }

    #[test]
    fn only_one_or_two_voters_excuse_an_outage() {
        let members = [member("a", false), member("b", false), member("c", true)];
        assert_eq!(may_stop(&members, &[], Stopping { servers: 2, ..VOTER }), Stop::Outage { voters: 2 });
        assert_eq!(may_stop(&members, &[], VOTER), Stop::Unrepaired, "a third is on its way");
        assert!(matches!(may_stop(&[], &[], VOTER), Stop::Unsafe { .. }));
    }

    #[test]
    fn a_healthy_server_waits_for_one_that_is_down_even_with_quorum_to_spare() {
        let members = ["a", "b", "c", "d", "e"].map(|node| member(node, false));
        let outside = [standing("b", true), standing("c", true), standing("d", true), standing("e", false)];
        let of_five = Stopping { servers: 5, ..VOTER };
        assert_eq!(may_stop(&members, &outside, of_five), Stop::Unrepaired);
        assert_eq!(may_stop(&members, &outside, Stopping { votes: false, ..of_five }), Stop::Safe);
        assert_eq!(may_stop(&members, &outside[..3], Stopping { batch: 2, ..of_five }), Stop::Safe);
    }

    #[test]
    fn a_voter_leaves_only_a_quorum_behind() {
        let members = ["a", "b", "c"].map(|node| member(node, false));
        assert_eq!(may_leave(&members, &[standing("b", true), standing("c", true)]), Some(Leave::StopFirst));
        assert_eq!(may_leave(&members, &[standing("b", true), standing("c", false)]), None);
        assert_eq!(may_leave(&members[..2], &[standing("b", true)]), Some(Leave::RemoveFirst));
        assert_eq!(may_leave(&members[..1], &[]), None);
    }

    #[test]
    fn a_member_id_beyond_i64_is_no_obstacle() {
        let parsed: Member = serde_json::from_str(r#"{"ID":18446744073709551615,"peerURLs":["u"]}"#).unwrap();
        assert_eq!(parsed, Member { name: String::new(), learner: false, peer_urls: vec!["u".into()] });
    }

    proptest! {
        #[test]
        fn a_stop_is_safe_exactly_when_a_majority_stays(servers in prop::collection::vec(any::<(bool, bool)>(), 3..8)) {
            let members: Vec<_> = (0..servers.len()).map(|index| member(&format!("n{index}"), false)).collect();
            let outside = servers.iter().enumerate().filter(|(_, (in_batch, _))| !in_batch);
            let outside: Vec<_> = outside.map(|(index, (_, healthy))| standing(&format!("n{index}"), *healthy)).collect();
            let staying = servers.iter().filter(|(in_batch, healthy)| !in_batch && *healthy).count();
            prop_assert_eq!(may_stop(&members, &outside, Stopping { votes: false, ..VOTER }) == Stop::Safe, 2 * staying > servers.len());
        }
    }
}
