//! The look ahead: a server stops only while the voters outside its batch make a quorum alone.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{Cluster, Occasion, Roster, ask};
use crate::k3s::node::{Datastore, Installation};
use crate::k3s::quorum::{self, Standing, Stop, Stopping};
use crate::k3s::wanted::Variables;
use crate::modules::Failure;

const ONLY_SERVER: &str = "this is the only server";

enum Verdict {
    Go,
    /// No wait could avoid it, for this reason.
    Outage(String),
    Wait {
        wanted: &'static str,
        seen: String,
    },
}

impl Cluster<'_> {
    /// Waits until the task's host may go down, and drains it if it should be. Returns whether it did.
    pub async fn clear_for(&self, occasion: Occasion, node: &Installation) -> Result<bool, Failure> {
        if let Some(reason) = self.wait_until_it_may_stop(node).await? {
            self.call.announce(&format!("{reason}, so the API is down while it restarts"));
        }
        // Containers outlive k3s, and its start, but not a reboot.
        if !self.drains_for(occasion)? || !node.is_active() && occasion == Occasion::Restart {
            return Ok(false);
        }
        let batch = Variables(self.call.templar()).texts("ansible_play_batch")?;
        // With k3s down, the API itself may be waiting for this node.
        let api = if node.is_active() { Ok(self.api(&batch).await?) } else { self.api_now(&batch).await };
        match &api {
            Ok(api) => self.drain(api, &node.name(), occasion).await?,
            Err(seen) => self.call.warn(format!("{} is not drained, since no API is ready: {seen}", node.name())),
        }
        Ok(api.is_ok())
    }

    /// Returns the reason for an outage that no wait could avoid.
    pub async fn wait_until_it_may_stop(&self, node: &Installation) -> Result<Option<String>, Failure> {
        let (call, Some(datastore)) = (self.call, node.datastore) else { return Ok(None) };
        self.require_no_rival(&node.host).await?;
        let batch = Variables(call.templar()).texts("ansible_play_batch")?;
        let mut outside = self.servers.clone();
        outside.retain(|host| **host != *call.host_name() && !batch.iter().any(|other| **other == **host));

        let mut wait = self.wait();
        loop {
            let verdict = match datastore {
                Datastore::Etcd => self.of_voters(node, &outside).await?,
                _ if !node.is_active() => Verdict::Go,
                Datastore::External => self.of_api_servers(&outside).await,
                Datastore::Sqlite => Verdict::Outage(ONLY_SERVER.into()),
            };
            let (wanted, seen) = match verdict {
                Verdict::Go => return Ok(None),
                Verdict::Outage(reason) => return Ok(Some(reason)),
                Verdict::Wait { wanted, seen } => (format!("{wanted} before {} stops", batch.join(", ")), seen),
            };
            if call.check_mode() {
                call.warn(format!("{} would wait for {wanted}; saw {seen}", call.host_name()));
                return Ok(None);
            }
            wait.on(&wanted, &seen).await?;
        }
    }

    async fn of_voters(&self, node: &Installation, outside: &[Arc<str>]) -> Result<Verdict, Failure> {
        let votes = node.standing().await?.as_ref().is_some_and(Standing::votes);
        let servers = self.servers.len();
        let stopping = Stopping { is_active: node.is_active(), votes, batch: servers - outside.len(), servers };
        // One that does nothing need not wait for answers.
        if quorum::may_stop(&[], &[], stopping) == Stop::Safe {
            return Ok(Verdict::Go);
        }
        let (roster, own_list) = tokio::join!(Roster::ask(self.call, outside, None), node.members());
        let members = roster.members.clone().or(own_list?).unwrap_or_default();
        let (wanted, seen) = match quorum::may_stop(&members, &roster.standings(), stopping) {
            Stop::Safe => return Ok(Verdict::Go),
            Stop::Outage { voters } => {
                return Ok(Verdict::Outage(format!("etcd has only {voters} of the 3 voters that a restart needs")));
            }
            Stop::Unsafe { .. } if members.is_empty() => {
                ("a quorum of healthy voters", "no server that can list etcd's members".to_owned())
            }
            Stop::Unsafe { needed, healthy } => {
                ("a quorum of healthy voters", format!("{} of the {needed} that are needed", healthy.len()))
            }
            Stop::Unrepaired => ("every other server to be repaired", "one that is down or blank".to_owned()),
        };
        Ok(Verdict::Wait { wanted, seen: [vec![seen], roster.objections()].concat().join("; ") })
    }

    /// On an external datastore one running server is enough.
    async fn of_api_servers(&self, outside: &[Arc<str>]) -> Verdict {
        let question = |node: Installation| async move { Ok((node.is_active(), node.is_blank())) };
        let answers = join_all(outside.iter().map(|host| ask(self.call, host, question))).await;
        if answers.iter().any(|answer| matches!(answer, Ok((true, _)))) {
            Verdict::Go
        } else if answers.iter().all(|answer| matches!(answer, Ok((_, true)))) {
            Verdict::Outage(ONLY_SERVER.into())
        } else {
            Verdict::Wait { wanted: "a running server", seen: format!("none among {}", outside.join(", ")) }
        }
    }
}
