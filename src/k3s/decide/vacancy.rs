//! The place that a blank host takes in the cluster, and what an earlier machine may have left there.

use serde::{Deserialize, Serialize};

use super::{Situation, hosts};
use crate::k3s::name::NodeName;
use crate::k3s::quorum::{self, Member};
use crate::k3s::role::Role;
use crate::k3s::survey::Survey;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Vacancy {
    pub host: String,
    pub name: NodeName,
    /// What its etcd member is named after.
    base_name: NodeName,
    /// The host has kept the password of a Node of this name, if there is one.
    pub has_password: bool,
    may_replace: bool,
}

/// What stands in a blank host's way.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Remains {
    pub members: Vec<Member>,
    pub node: bool,
}

impl Vacancy {
    fn of(survey: &Survey) -> Self {
        let (wish, has_password) = (&survey.wish, survey.found.has_node_password);
        let name = wish.name.clone().unwrap_or_else(|| wish.base_name.clone());
        let is_named = wish.replaced.iter().any(|given| answers_to(survey, given));
        let may_replace = is_named || wish.restoring && !has_password;
        Self { host: survey.host.clone(), name, base_name: wish.base_name.clone(), has_password, may_replace }
    }

    /// What is to be removed before it joins. The error is the refusal to remove it unasked.
    pub fn remains(&self, members: &[Member], has_node: bool) -> Result<Remains, String> {
        let is_its = |member: &&Member| NodeName::of_member(&member.name) == self.base_name;
        let members: Vec<Member> = members.iter().filter(is_its).cloned().collect();
        let node = has_node && (self.may_replace || !self.has_password);
        if self.may_replace || members.is_empty() && !node {
            return Ok(Remains { members, node });
        }
        let (host, name, what) = (&self.host, &self.name, if members.is_empty() { "a Node" } else { "an etcd member" });
        Err(format!(
            "{host} is blank, but the cluster still has {what} named {name}. If that machine is gone for good, \
             run again with -e k3s_replace_nodes={name}; otherwise give this one another k3s_node_name"
        ))
    }
}

fn answers_to(survey: &Survey, given: &str) -> bool {
    let name = NodeName::new(given);
    survey.host == given || survey.wish.base_name == name || survey.wish.name == Some(name)
}

fn blank(situation: &Situation) -> impl Iterator<Item = &Survey> {
    situation.surveys.iter().filter(|survey| survey.found.is_blank())
}

/// etcd admits nobody while a voter is down, so a server needs the places of all the blank ones cleared.
pub(super) fn before(joiner: &Survey, situation: &Situation) -> Vec<Vacancy> {
    let is_server = |survey: &Survey| survey.wish.role == Role::Server;
    let concerns = |survey: &&Survey| survey.host == joiner.host || is_server(joiner) && is_server(survey);
    blank(situation).filter(concerns).map(Vacancy::of).collect()
}

/// k3s would try for ever to take the place of a machine that the cluster still remembers.
pub(super) fn remains(situation: &Situation) -> Vec<String> {
    let vacancies = blank(situation).filter(|survey| !survey.wish.restoring).map(Vacancy::of);
    vacancies.filter_map(|it| it.remains(situation.members(), situation.taken.contains(&it.name)).err()).collect()
}

pub(super) fn notes(situation: &Situation) -> Vec<String> {
    let is_named = |survey: &&Survey| survey.wish.replaced.iter().any(|given| answers_to(survey, given));
    let kept = situation.surveys.iter().filter(is_named).filter(|survey| !survey.found.is_blank());
    kept.map(|survey| format!("k3s_replace_nodes names {}, which is not blank, so it stays as it is", survey.host))
        .collect()
}

pub(super) fn unknown_names(situation: &Situation) -> Vec<String> {
    let mut names: Vec<&String> = situation.surveys.iter().flat_map(|survey| &survey.wish.replaced).collect();
    names.sort();
    names.dedup();
    // The names that hosts outside the run would take are not known.
    let is_complete = situation.bystanders.is_empty();
    names.retain(|given| is_complete && !situation.surveys.iter().any(|survey| answers_to(survey, given)));
    let refusal = |name| {
        format!(
            "k3s_replace_nodes names {name}, which is no host of the inventory; k3s.remove takes a node out for good"
        )
    };
    names.into_iter().map(refusal).collect()
}

/// The survivors would have to restart before the others can join, and have no voter to spare until then.
pub(super) fn change_during_repair(situation: &Situation) -> Vec<String> {
    let members = situation.members();
    let joining: Vec<_> =
        situation.nodes(Role::Server).filter(|node| node.survey.is_some() && node.found.is_blank()).collect();
    let has_member = |survey: &Survey| Vacancy::of(survey).remains(members, false) != Ok(Remains::default());
    let is_short = quorum::voters(members) == 2 || joining.iter().filter_map(|node| node.survey).any(has_member);
    if joining.is_empty() || !is_short || !situation.must_roll_before_a_join() {
        return Vec::new();
    }
    vec![format!(
        "a setting that all servers share is changing, and they cannot be rolled safely before {} has joined. \
         Let it join with the settings as they were, then change them",
        hosts(joining)
    )]
}
