use std::sync::Arc;

use futures_util::future::join_all;

use super::ask;
use crate::k3s::name::NodeName;
use crate::k3s::node::Installation;
use crate::k3s::quorum::{self, Member, Standing};
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.etcd_voters",
    "A gate: this server, and every server that a gated play has reached before it, is by name a healthy etcd \
     member that is no learner. It does not apply where there is no embedded etcd.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let node = Installation::find(call.host().await?).await?;
    if node.role().is_none() {
        return Err(Failure::unmet(format!("{} to be an etcd voter", node.name()), "no k3s service on the host"));
    }
    if !node.runs_etcd() {
        return Ok(Report::skipped("there is no embedded etcd on this node"));
    }
    let mut hosts = call.gated_hosts();
    if !hosts.iter().any(|host| **host == *call.host_name()) {
        hosts.push(call.host_name().into());
    }
    let roster = Roster::ask(call, &hosts).await;
    let objections = roster.objections();
    if !objections.is_empty() {
        return Err(Failure::unmet(
            "every server that the run has reached to be a healthy etcd voter",
            objections.join("; "),
        ));
    }
    Ok(Report::default().with("voters", roster.servers.iter().map(|server| server.label.clone()).collect::<Vec<_>>()))
}

/// What some hosts say of their etcd members, asked together. Hosts without embedded etcd are left out.
pub struct Roster {
    servers: Vec<Server>,
    pub members: Option<Vec<Member>>,
}

struct Server {
    label: String,
    standing: Result<Standing, String>,
}

impl Roster {
    pub async fn ask(call: &Call<'_>, hosts: &[Arc<str>]) -> Self {
        let question = |node: Installation| async move {
            if !node.runs_etcd() {
                return Ok(None);
            }
            let (standing, members) = tokio::try_join!(node.standing(), node.members())?;
            Ok(Some((node.name(), standing, members)))
        };
        let answers = join_all(hosts.iter().map(|host| ask(call, host, question))).await;
        let mut roster = Self { servers: Vec::new(), members: None };
        for (host, answer) in hosts.iter().zip(answers) {
            let (label, standing) = match answer {
                Ok(None) => continue,
                Err(failure) => (host.to_string(), Err(format!("cannot be asked: {failure}"))),
                Ok(Some((name, standing, members))) => {
                    // The list of a member that is cut off may be out of date.
                    if standing.as_ref().is_some_and(|standing| standing.trouble.is_none() && !standing.learner) {
                        roster.members = roster.members.or(members);
                    }
                    (label(&name, host), standing.ok_or_else(|| "has no etcd member yet".to_owned()))
                }
            };
            roster.servers.push(Server { label, standing });
        }
        roster
    }

    pub fn standings(&self) -> Vec<Standing> {
        self.servers.iter().filter_map(|server| server.standing.clone().ok()).collect()
    }

    /// One line for each server that is not a healthy voter.
    pub fn objections(&self) -> Vec<String> {
        let objection = |server: &Server| match &server.standing {
            Ok(standing) => quorum::objection(standing, self.members.as_deref().unwrap_or_default()),
            Err(trouble) => Some(trouble.clone()),
        };
        self.servers.iter().filter_map(|server| Some(format!("{} {}", server.label, objection(server)?))).collect()
    }
}

fn label(name: &NodeName, host: &str) -> String {
    if *name == NodeName::new(host) { name.to_string() } else { format!("{name} ({host})") }
}
