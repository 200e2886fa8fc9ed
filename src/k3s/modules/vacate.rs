use super::{ASSIGNMENT, typed};
use crate::k3s::cluster::{Api, Cluster, installation_of};
use crate::k3s::decide::{Assignment, Remains, Vacancy};
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.vacate",
    "Before a blank host joins, removes the etcd member, Node and node password of the machine that it replaces, \
     if `k3s_replace_nodes` names it.",
    &[ASSIGNMENT],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (assignment, cluster): (Assignment, _) = (typed(call, "assignment")?, Cluster::of(call)?);
    let mut others: Vec<String> = cluster.servers.iter().map(ToString::to_string).collect();
    others.retain(|host| Some(host) != assignment.sponsor.as_ref());
    let api = match cluster.api_now(&others).await {
        Ok(api) => api,
        Err(_) if call.check_mode() => return Ok(Report::skipped("no server runs yet")),
        Err(_) => cluster.api(&others).await?,
    };
    for vacancy in &assignment.vacancies {
        vacate(&cluster, &api, vacancy).await?;
    }
    Ok(Report::default())
}

/// Asks afresh, because the cluster may have been down when the run began.
async fn vacate(cluster: &Cluster<'_>, api: &Api<'_>, vacancy: &Vacancy) -> Result<(), Failure> {
    let (call, name) = (cluster.call, &vacancy.name);
    let (members, node) = tokio::try_join!(cluster.members(api), api.node(name))?;
    let remains = vacancy.remains(&members, node.is_some());
    if remains == Ok(Remains::default()) {
        // Only a node password can be left.
        return if node.is_none() && !vacancy.has_password { cluster.remove_node(api, name).await } else { Ok(()) };
    }
    if !installation_of(call, &vacancy.host).await?.is_blank() {
        return Ok(());
    }
    let remains = remains.map_err(Failure::invalid)?;
    if api.is_alive(name).await? {
        return Err(Failure::invalid(format!(
            "{} cannot replace the node {name}, because another machine still reports under that name; stop it first",
            vacancy.host
        )));
    }
    call.announce(&format!("{} the old {name}", if call.check_mode() { "would remove" } else { "removing" }));
    for member in &remains.members {
        cluster.remove_member(api, name, member).await?;
    }
    cluster.remove_node(api, name).await
}
