use std::sync::Arc;

use futures_util::future::try_join_all;
use serde_json::Value as Json;

use crate::host::{Attributes, Write};
use crate::k3s::cluster::{Api, Cluster, Occasion, Roster, ask, installation_of, refused, systemctl};
use crate::k3s::decide::leaving::{Leaver, Register, Registered};
use crate::k3s::name::NodeName;
use crate::k3s::quorum::{self, Leave};
use crate::k3s::wanted::Variables;
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.remove",
    "Takes the nodes of `k3s_remove_nodes` out of the cluster, one by one: drains each, removes its etcd member, \
     Node and node password, and uninstalls k3s from it. It asks first.",
    &[&[Parameter::new("addresses", Type::Map, "By host, its `ansible_host`, which finds the Node of a dead one.")]],
    |call| Box::pin(run(call)),
);

/// A member that is removed while it runs exits, and might join again if systemd started it.
const NO_RESTART: &str = "/run/systemd/system/k3s.service.d/quorate-leaving.conf";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (cluster, names) = (Cluster::of(call)?, Variables(call.templar()).names("k3s_remove_nodes")?);
    if names.is_empty() {
        return Err(refused(["name the hosts or Nodes, as in -e k3s_remove_nodes=agent1,agent2".to_owned()]));
    }
    cluster.lock().await?;
    let leavers = leavers(&cluster, &names).await?;
    let describe = |leaver: &Leaver| match &leaver.host {
        Some(host) => format!("{} (and delete k3s with all its data and local volumes from {host})", leaver.name),
        None => leaver.name.to_string(),
    };
    cluster.confirm(&format!("remove {}", leavers.iter().map(describe).collect::<Vec<_>>().join(", "))).await?;

    let hosts: Vec<String> = leavers.iter().filter_map(|leaver| leaver.host.clone()).collect();
    for leaver in &leavers {
        remove(&cluster, &cluster.api(&hosts).await?, leaver).await?;
    }
    call.announce("take the hosts out of the inventory, then run k3s.site so that no node looks for them");
    Ok(Report::default().with("removed", leavers.iter().map(|leaver| leaver.name.to_string()).collect::<Vec<_>>()))
}

async fn leavers(cluster: &Cluster<'_>, names: &[String]) -> Result<Vec<Leaver>, Failure> {
    let (census, api) = tokio::join!(cluster.census(|_| true), cluster.api_now(&[]));
    let no_api = |seen| refused([format!("no server's API is ready ({seen}); without quorum, see k3s.restore")]);
    let api = api.map_err(no_api)?;
    let (nodes, members) = tokio::try_join!(api.list("/api/v1/nodes"), cluster.members(&api))?;
    let text = |value: &Json| value.as_str().map(String::from);
    let registered = |node: &Json| Registered {
        name: NodeName::new(node["metadata"]["name"].as_str().unwrap_or_default()),
        addresses: node["status"]["addresses"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|it| text(&it["address"]))
            .collect(),
        member: text(&node["metadata"]["annotations"]["etcd.k3s.cattle.io/node-name"]),
    };
    let addresses = cluster.call.args.map("addresses").into_iter().flat_map(|addresses| addresses.iter());
    let addresses = addresses.map(|(host, address)| (host.to_string(), address.to_string())).collect();
    let register = Register { census: &census, addresses, nodes: nodes.iter().map(registered).collect(), members };
    let leavers = register.leavers(names, &cluster.hosts_of_the_run()?).map_err(|refusal| refused([refusal]))?;
    require_dead(&api, &leavers).await?;
    Ok(leavers)
}

/// A machine that does not answer this run need not be dead.
async fn require_dead(api: &Api<'_>, leavers: &[Leaver]) -> Result<(), Failure> {
    let (mut names, mut questions) = (Vec::new(), Vec::new());
    for leaver in leavers.iter().filter(|leaver| !leaver.can_be_stopped) {
        names.push(&leaver.name);
        questions.push(api.is_alive(&leaver.name));
    }
    let answers = try_join_all(questions).await?;
    let alive: Vec<String> =
        names.iter().zip(answers).filter(|(_, is)| *is).map(|(name, _)| name.to_string()).collect();
    if alive.is_empty() {
        return Ok(());
    }
    Err(refused([format!(
        "{} still reports to the cluster, from a machine that this run cannot reach. Make it a host that answers, \
         or stop k3s there first",
        alive.join(", ")
    )]))
}

async fn remove(cluster: &Cluster<'_>, api: &Api<'_>, leaver: &Leaver) -> Result<(), Failure> {
    let (call, name) = (cluster.call, &leaver.name);
    cluster.require_no_rival(&api.server.host).await?;
    how_to_leave(cluster, api, leaver).await?;
    if cluster.drains_for(Occasion::Removal)? {
        cluster.drain(api, name, Occasion::Removal).await?;
    }
    // Again, since the drain has taken time.
    cluster.require_no_rival(&api.server.host).await?;
    match (&leaver.host, how_to_leave(cluster, api, leaver).await?) {
        (Some(host), Leave::StopFirst) => cluster.stop(host, &installation_of(call, host).await?).await?,
        (Some(host), Leave::RemoveFirst) => {
            let mut change = Change::file(NO_RESTART, "[Service]\nRestart=no\n", Attributes::mode(0o644));
            let folder = crate::modules::files::folder_of(NO_RESTART.as_ref()).into();
            change.writes.insert(0, Write::Directory { path: folder, attributes: Attributes::mode(0o755) });
            call.apply_on(host, change).await?;
            systemctl(call, host, &["daemon-reload"]).await?;
        }
        (None, _) => call.warn(format!("no host answers as {name}; if k3s ever starts there again, it may rejoin")),
    }
    for member in &leaver.members {
        cluster.remove_member(api, name, member).await?;
    }
    cluster.remove_node(api, name).await?;
    if let Some(host) = &leaver.host {
        cluster.uninstall(host).await?;
        call.apply_on(host, Write::Remove { path: NO_RESTART.into() }).await?;
    }
    Ok(())
}

async fn how_to_leave(cluster: &Cluster<'_>, api: &Api<'_>, leaver: &Leaver) -> Result<Leave, Failure> {
    if !leaver.is_server {
        return Ok(Leave::StopFirst);
    }
    let mut staying: Vec<Arc<str>> = cluster.servers.clone();
    staying.retain(|host| Some(&**host) != leaver.host.as_deref());
    if leaver.members.is_empty() {
        for host in &staying {
            if ask(cluster.call, host, |node| async move { Ok(node.is_active()) }).await.unwrap_or(false) {
                return Ok(Leave::StopFirst);
            }
        }
        return Err(Failure::new(format!("{} cannot leave while no other server runs", leaver.name)));
    }
    let (roster, members) = tokio::join!(Roster::ask(cluster.call, &staying, None), cluster.members(api));
    quorum::may_leave(&members?, &roster.standings()).ok_or_else(|| {
        let seen = roster.objections().join("; ");
        Failure::new(format!(
            "{} cannot leave, since the others would have no quorum. Repair or remove them first: {seen}",
            leaver.name
        ))
    })
}
