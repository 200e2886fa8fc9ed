//! The look ahead: a server stops only while the voters outside its batch make a quorum alone.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;

use crate::k3s::layout::Layout;
use crate::k3s::modules::etcd_voters::Roster;
use crate::k3s::modules::{POLL, ask};
use crate::k3s::node::{Datastore, Installation};
use crate::k3s::quorum::{self, Stop};
use crate::k3s::wanted::Variables;
use crate::modules::{Call, Failure};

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

pub async fn wait_until_it_may_stop(call: &Call<'_>, layout: &Layout) -> Result<(), Failure> {
    let (node, variables) = (&layout.found, Variables(call.templar()));
    let Some(datastore) = node.datastore else { return Ok(()) };
    let batch = variables.texts("ansible_play_batch")?;
    let mut outside = variables.group(&layout.wanted.server_group);
    outside.retain(|host| **host != *call.host_name() && !batch.iter().any(|other| **other == **host));

    let (deadline, mut has_announced) = (Instant::now() + layout.wanted.timeout, false);
    loop {
        let verdict = match datastore {
            Datastore::Etcd => of_voters(call, node, &outside).await?,
            _ if !node.is_active() => Verdict::Go,
            Datastore::External => of_api_servers(call, &outside).await,
            Datastore::Sqlite => Verdict::Outage(ONLY_SERVER.into()),
        };
        let (wanted, seen) = match verdict {
            Verdict::Go => return Ok(()),
            Verdict::Outage(reason) => {
                call.announce(&format!("{reason}, so the API is down while it restarts"));
                return Ok(());
            }
            Verdict::Wait { wanted, seen } => (format!("{wanted} without {}", batch.join(", ")), seen),
        };
        if call.check_mode() {
            call.warn(format!("{} would wait for {wanted}; saw {seen}", call.host_name()));
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(Failure::unmet(format!("{wanted} before k3s stops there"), seen));
        }
        if !std::mem::replace(&mut has_announced, true) {
            call.announce(&format!("waiting for {wanted}; saw {seen}"));
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn of_voters(call: &Call<'_>, node: &Installation, outside: &[Arc<str>]) -> Result<Verdict, Failure> {
    // A member can vote before its service is up, so only its own word excuses it.
    if !node.is_active() && !node.standing().await?.is_some_and(|own| own.trouble.is_none() && !own.learner) {
        return Ok(Verdict::Go);
    }
    let (roster, own_list) = tokio::join!(Roster::ask(call, outside), node.members());
    let members = roster.members.clone().or(own_list?).unwrap_or_default();
    let seen = match quorum::may_stop(&members, &roster.standings()) {
        Stop::Safe => return Ok(Verdict::Go),
        Stop::Outage { voters } => {
            return Ok(Verdict::Outage(format!("etcd has only {voters} of the 3 voters that a restart needs")));
        }
        Stop::Unsafe { .. } if members.is_empty() => "no server that can list etcd's members".to_owned(),
        Stop::Unsafe { needed, healthy } => format!("{} of the {needed} that are needed", healthy.len()),
    };
    Ok(Verdict::Wait {
        wanted: "a quorum of healthy voters",
        seen: [vec![seen], roster.objections()].concat().join("; "),
    })
}

/// On an external datastore one running server is enough.
async fn of_api_servers(call: &Call<'_>, outside: &[Arc<str>]) -> Verdict {
    let question = |node: Installation| async move { Ok((node.is_active(), node.is_blank())) };
    let answers = join_all(outside.iter().map(|host| ask(call, host, question))).await;
    if answers.iter().any(|answer| matches!(answer, Ok((true, _)))) {
        Verdict::Go
    } else if answers.iter().all(|answer| matches!(answer, Ok((_, true)))) {
        Verdict::Outage(ONLY_SERVER.into())
    } else {
        Verdict::Wait { wanted: "a running server", seen: format!("none among {}", outside.join(", ")) }
    }
}
