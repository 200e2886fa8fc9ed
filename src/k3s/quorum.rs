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
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub member: String,
    pub learner: bool,
    /// Why the member is not part of a quorum.
    pub trouble: Option<String>,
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
}

pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

/// How many of the voters may be stopped together.
pub fn spare(voters: usize) -> usize {
    voters.saturating_sub(quorum(voters))
}

/// `outside` holds the answers of the servers that are not in the batch.
pub fn may_stop(members: &[Member], outside: &[Standing]) -> Stop {
    let voters: Vec<&Member> = members.iter().filter(|member| !member.learner).collect();
    if matches!(voters.len(), 1 | 2) {
        return Stop::Outage { voters: voters.len() };
    }
    let votes = |member: &&&Member| {
        outside.iter().any(|standing| standing.member == member.name && objection(standing, members).is_none())
    };
    let healthy: Vec<NodeName> = voters.iter().filter(votes).map(|member| NodeName::of_member(&member.name)).collect();
    let needed = quorum(voters.len());
    if healthy.len() >= needed { Stop::Safe } else { Stop::Unsafe { needed, healthy } }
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
        let verdict = |others: &[Standing]| may_stop(&members, &[&[standing("b", true)], others].concat());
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
        assert_eq!(may_stop(&members, &[]), Stop::Outage { voters: 2 });
        assert!(matches!(may_stop(&[], &[]), Stop::Unsafe { .. }));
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
            prop_assert_eq!(may_stop(&members, &outside) == Stop::Safe, 2 * staying > servers.len());
        }
    }
}
