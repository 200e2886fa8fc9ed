use std::sync::Arc;

use futures_util::future::join_all;

use super::ask;
use crate::k3s::name::NodeName;
use crate::k3s::node::Installation;
use crate::k3s::quorum::{self, Member, Standing};
use crate::modules::{Call, Failure};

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
    /// `own` spares a second look at the task's host.
    pub async fn ask(call: &Call<'_>, hosts: &[Arc<str>], own: Option<&Installation>) -> Self {
        let answers = join_all(hosts.iter().map(|host| async move {
            match own.filter(|_| **host == *call.host_name()) {
                Some(node) => answer_of(node).await,
                None => ask(call, host, |node| async move { answer_of(&node).await }).await,
            }
        }));
        let answers = answers.await;
        let mut roster = Self { servers: Vec::new(), members: None };
        for (host, answer) in hosts.iter().zip(answers) {
            let (label, standing) = match answer {
                Ok(None) => continue,
                Err(failure) => (host.to_string(), Err(format!("cannot be asked: {failure}"))),
                Ok(Some((name, standing, members))) => {
                    // The list of a member that is cut off may be out of date.
                    if standing.as_ref().is_some_and(Standing::votes) {
                        roster.members = roster.members.or(members);
                    }
                    (label(&name, host), standing.ok_or_else(|| "has no etcd member yet".to_owned()))
                }
            };
            roster.servers.push(Server { label, standing });
        }
        roster
    }

    pub fn labels(&self) -> Vec<String> {
        self.servers.iter().map(|server| server.label.clone()).collect()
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

async fn answer_of(node: &Installation) -> Result<Option<(NodeName, Option<Standing>, Option<Vec<Member>>)>, Failure> {
    if !node.runs_etcd() {
        return Ok(None);
    }
    let (standing, members) = tokio::try_join!(node.standing(), node.members())?;
    Ok(Some((node.name(), standing, members)))
}

fn label(name: &NodeName, host: &str) -> String {
    if *name == NodeName::new(host) { name.to_string() } else { format!("{name} ({host})") }
}
