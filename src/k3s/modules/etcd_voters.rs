use crate::k3s::cluster::Roster;
use crate::k3s::node::Installation;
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
    let roster = Roster::ask(call, &hosts, Some(&node)).await;
    let objections = roster.objections();
    if !objections.is_empty() {
        return Err(Failure::unmet(
            "every server that the run has reached to be a healthy etcd voter",
            objections.join("; "),
        ));
    }
    Ok(Report::default().with("voters", roster.labels()))
}
