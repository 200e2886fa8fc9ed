//! From the nodes' answers to a plan: who founds, joins, is repaired or rolls, and in which order.
//! Nothing here touches a host.

mod founding;
#[cfg(test)]
mod histories;
pub mod leaving;
mod order;
mod refusals;
#[cfg(test)]
mod tests;
mod vacancy;

use std::net::IpAddr;
use std::path::PathBuf;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
pub use vacancy::{Remains, Vacancy};

use super::cluster_settings::ClusterSettings;
use super::name::NodeName;
use super::node::Datastore;
use super::role::Role;
use super::survey::{Condition, Found, Survey};
use super::version::Version;

pub struct Situation {
    /// The nodes of this run, in the inventory's order.
    pub surveys: Vec<Survey>,
    /// The nodes that `--limit` leaves out.
    pub bystanders: Vec<Bystander>,
    /// Names of blank nodes for which the cluster has a Node already.
    pub taken: Vec<NodeName>,
}

pub struct Bystander {
    pub host: String,
    pub role: Role,
    /// The error says why it did not answer.
    pub found: Result<Found, String>,
}

/// A node that answered, in this run or not.
#[derive(Clone, Copy)]
struct Node<'a> {
    host: &'a str,
    role: Role,
    found: &'a Found,
    survey: Option<&'a Survey>,
}

#[derive(Debug, Serialize)]
pub struct Plan {
    pub servers: Roll,
    pub agents: Roll,
    pub nodes: IndexMap<String, Assignment>,
    /// The nodes on which k3s has yet to be installed.
    pub blank: Vec<String>,
    /// The server that saves etcd before a change of version.
    pub snapshot_on: Option<String>,
    pub kubeconfig_from: Option<String>,
    pub network: Network,
    /// What the user should know of the decision.
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Roll {
    pub hosts: Vec<String>,
    /// As `serial` takes them.
    pub batches: Vec<usize>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Assignment {
    pub start: Start,
    /// The server that has the cluster's token, and through which a server joins.
    pub sponsor: Option<String>,
    pub was_healthy: bool,
    pub last_ran: Option<Version>,
    pub checksum: Option<String>,
    /// For an agent, a digest of the settings that it will fetch from the servers.
    pub fetched: Option<String>,
    /// The places that must be free before it joins.
    pub vacancies: Vec<Vacancy>,
    pub data_dir: PathBuf,
}

/// Stands for the digest while the servers differ, so that an agent cannot tell what it gets.
pub const UNSETTLED: &str = "unsettled";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    Found,
    Join,
    /// The only server moves from SQLite to etcd, so that others can join.
    Migrate,
    Resume,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Network {
    pub servers: Vec<IpAddr>,
    pub agents: Vec<IpAddr>,
    pub etcd: bool,
    pub settings: ClusterSettings,
}

/// The error lists every reason to refuse the run.
pub fn decide(situation: &Situation) -> Result<Plan, Vec<String>> {
    let mut refusals = refusals::all(situation);
    let sponsor = founding::sponsor(situation).map_err(|refusal| refusals.push(refusal));
    let (Ok(sponsor), true) = (sponsor, refusals.is_empty()) else { return Err(refusals) };

    let mut notes = vacancy::notes(situation);
    notes.extend(situation.note_on_etcd());
    let start = |survey: &Survey| founding::start_of(survey, sponsor);
    let servers = order::servers(situation, start, &mut notes).map_err(|error| vec![error])?;
    let agents = order::agents(situation).map_err(|error| vec![error])?;
    let settings = situation.settings_after_the_run();
    let fetched = if situation.servers_will_differ() { UNSETTLED } else { &settings.fetched };
    let assign = |survey: &Survey| Assignment {
        start: start(survey),
        sponsor: sponsor.map(|node| node.host.to_owned()),
        was_healthy: survey.found.condition == Condition::Healthy,
        last_ran: survey.found.last_ran.clone(),
        checksum: survey.wish.checksum.clone().unwrap_or_default(),
        fetched: (survey.wish.role == Role::Agent).then(|| fetched.into()),
        vacancies: if start(survey) == Start::Join && sponsor.is_some() {
            vacancy::before(survey, situation)
        } else {
            Vec::new()
        },
        data_dir: survey.wish.data_dir.clone(),
    };
    let addresses = |role| situation.nodes(role).flat_map(|node| node.found.addresses.iter().copied()).collect();
    Ok(Plan {
        nodes: situation.surveys.iter().map(|survey| (survey.host.clone(), assign(survey))).collect(),
        blank: situation
            .surveys
            .iter()
            .filter(|survey| survey.found.is_blank())
            .map(|survey| survey.host.clone())
            .collect(),
        snapshot_on: situation.snapshot_server(),
        kubeconfig_from: situation.in_run(Role::Server).next().map(|survey| survey.host.clone()),
        network: Network {
            servers: addresses(Role::Server),
            agents: addresses(Role::Agent),
            etcd: situation.nodes(Role::Server).any(|node| node.datastore() == Some(Datastore::Etcd)),
            settings,
        },
        servers,
        agents,
        notes,
    })
}

impl Situation {
    fn in_run(&self, role: Role) -> impl Iterator<Item = &Survey> {
        self.surveys.iter().filter(move |survey| survey.wish.role == role)
    }

    fn everyone(&self) -> impl Iterator<Item = Node<'_>> {
        let surveyed = self.surveys.iter().map(|survey| Node {
            host: &survey.host,
            role: survey.wish.role,
            found: &survey.found,
            survey: Some(survey),
        });
        surveyed.chain(self.bystanders.iter().filter_map(|other| {
            Some(Node { host: &other.host, role: other.role, found: other.found.as_ref().ok()?, survey: None })
        }))
    }

    fn nodes(&self, role: Role) -> impl Iterator<Item = Node<'_>> {
        self.everyone().filter(move |node| node.role == role)
    }

    /// The servers that hold the cluster.
    fn survivors(&self) -> impl Iterator<Item = Node<'_>> {
        self.nodes(Role::Server).filter(|node| !node.found.is_blank())
    }

    fn members(&self) -> &[super::quorum::Member] {
        let lists = self.survivors().filter_map(|node| Some((node.found.condition, node.found.members.as_deref()?)));
        lists.max_by_key(|(condition, _)| *condition).map_or(&[], |(_, members)| members)
    }

    /// While a server outside the run keeps the old settings, agents may still fetch those.
    fn settings_after_the_run(&self) -> ClusterSettings {
        let kept = self.survivors().find(|node| node.survey.is_none()).map(|node| &node.found.settings);
        let wished = self.in_run(Role::Server).next().map(|survey| &survey.wish.settings);
        kept.or(wished).cloned().unwrap_or_else(|| ClusterSettings::of(&Default::default(), &[]))
    }

    fn servers_will_differ(&self) -> bool {
        let kept = || self.survivors().filter(|node| node.survey.is_none()).map(|node| node.found);
        let wished = self.in_run(Role::Server).map(|survey| &survey.wish.settings);
        let fetched = self.settings_after_the_run().fetched;
        kept().any(|found| found.is_restart_pending)
            || kept().map(|found| &found.settings).chain(wished).any(|settings| settings.fetched != fetched)
    }

    /// Whether the running servers must take on a setting before k3s lets another one join.
    fn must_roll_before_a_join(&self) -> bool {
        let mut running = self.in_run(Role::Server).filter(|survey| survey.found.condition > Condition::Down);
        running.any(|survey| !survey.found.settings.agrees_with(&survey.wish.settings))
    }

    fn is_restoring(&self) -> bool {
        self.surveys.iter().any(|survey| survey.wish.restoring)
    }

    fn is_restoring_a_snapshot(&self) -> bool {
        self.surveys.iter().any(|survey| survey.wish.restoring && survey.wish.has_snapshot)
    }

    /// No refusal, since a cluster that has never lost a member is not affected, and nothing shows whether it has.
    fn note_on_etcd(&self) -> Option<String> {
        let mut members = self.in_run(Role::Server).filter(|survey| survey.found.datastore == Some(Datastore::Etcd));
        let stop = members.find_map(|survey| survey.found.last_ran.as_ref()?.etcd_stop_before(&survey.wish.version))?;
        Some(format!(
            "this upgrade brings etcd 3.6, where removed members can come back and cost the quorum. \
             If a server was ever removed or replaced, go through {stop} or a later patch first"
        ))
    }

    /// Only before the first server moves: going back needs data that the new version has never written.
    fn snapshot_server(&self) -> Option<String> {
        let can_save = |survey: &&Survey| {
            survey.found.datastore == Some(Datastore::Etcd)
                && survey.found.condition >= Condition::Ailing
                && survey.found.members.is_some()
        };
        let server = self.in_run(Role::Server).find(can_save)?;
        let is_behind = |node: Node| node.found.last_ran.as_ref().is_some_and(|ran| *ran < server.wish.version);
        self.survivors().all(is_behind).then(|| server.host.clone())
    }
}

impl Node<'_> {
    /// What it will have when the run is over.
    fn datastore(&self) -> Option<Datastore> {
        self.survey.map(|survey| survey.wish.datastore).or(self.found.datastore)
    }

    fn version(&self) -> Option<&Version> {
        self.survey.map(|survey| &survey.wish.version).or(self.found.last_ran.as_ref())
    }
}

fn hosts<'a>(nodes: impl IntoIterator<Item = Node<'a>>) -> String {
    nodes.into_iter().map(|node| node.host).collect::<Vec<_>>().join(", ")
}
