//! The look ahead: a server stops only while the voters outside its batch make a quorum alone.

use std::time::Instant;

use crate::k3s::layout::Layout;
use crate::k3s::modules::POLL;
use crate::k3s::modules::etcd_voters::Roster;
use crate::k3s::node::Datastore;
use crate::k3s::quorum::{self, Stop};
use crate::k3s::wanted::Variables;
use crate::modules::{Call, Failure};

pub async fn wait_until_it_may_stop(call: &Call<'_>, layout: &Layout) -> Result<(), Failure> {
    let node = &layout.found;
    match node.datastore {
        Some(Datastore::Etcd) => {}
        Some(Datastore::Sqlite) if node.is_active() => {
            call.announce("this is the only server, so the API is down while it restarts");
            return Ok(());
        }
        _ => return Ok(()),
    }
    // A member can vote before its service is up, so only its own word excuses it.
    let votes = node.standing().await?.is_some_and(|own| own.trouble.is_none() && !own.learner);
    if !node.is_active() && !votes {
        return Ok(());
    }

    let variables = Variables(call.templar());
    let batch = variables.texts("ansible_play_batch")?;
    let mut outside = variables.group(&layout.wanted.server_group);
    outside.retain(|host| **host != *call.host_name() && !batch.iter().any(|other| **other == **host));
    let (deadline, mut has_announced) = (Instant::now() + layout.wanted.timeout, false);
    loop {
        let (roster, own_list) = tokio::join!(Roster::ask(call, &outside), node.members());
        let members = roster.members.clone().or(own_list?).unwrap_or_default();
        let seen = match quorum::may_stop(&members, &roster.standings()) {
            Stop::Safe => return Ok(()),
            Stop::Outage { voters } => {
                call.announce(&format!(
                    "etcd has only {voters} of the 3 voters that a restart needs, so the API is down during it"
                ));
                return Ok(());
            }
            Stop::Unsafe { .. } if members.is_empty() => "no server that can list etcd's members".to_owned(),
            Stop::Unsafe { needed, healthy } => format!("{} of the {needed} that are needed", healthy.len()),
        };
        let seen = [vec![seen], roster.objections()].concat().join("; ");
        if call.check_mode() {
            call.warn(format!("{} would wait for a quorum without it; now there is {seen}", call.host_name()));
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(Failure::unmet(
                format!("a quorum of healthy voters without {} before k3s stops there", batch.join(", ")),
                seen,
            ));
        }
        if !std::mem::replace(&mut has_announced, true) {
            call.announce(&format!("waiting for a quorum of healthy voters outside this batch; saw {seen}"));
        }
        tokio::time::sleep(POLL).await;
    }
}
