use futures_util::{StreamExt, stream};

use crate::k3s::cluster::{AT_ONCE, Cluster, refused};
use crate::k3s::decide::leaving::objections_to_reset;
use crate::k3s::role::Role;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.reset",
    "Uninstalls k3s from the nodes of the run, with all its data. It asks first, and refuses to wipe a server of a \
     cluster that goes on.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let cluster = Cluster::of(call)?;
    cluster.lock().await?;
    let (mut census, hosts) = (cluster.census(|_| true).await, cluster.hosts_of_the_run()?);
    let objections = objections_to_reset(&census, &hosts);
    if !objections.is_empty() {
        return Err(refused(objections));
    }
    census.retain(|node| hosts.contains(&node.host));
    let names: Vec<&str> = census.iter().map(|node| node.host.as_str()).collect();
    cluster
        .confirm(&format!("delete k3s with all its data, snapshots and local volumes from {}", names.join(", ")))
        .await?;

    for server in census.iter().filter(|node| node.role == Role::Server) {
        cluster.require_no_rival(&call.other_host(&server.host).await?).await?;
    }

    // The agents' `on_remove` may still need the API.
    for role in [Role::Agent, Role::Server] {
        let mut work = Vec::new();
        for node in census.iter().filter(|node| node.role == role) {
            work.push(async {
                cluster.uninstall(&node.host).await.err().map(|failure| format!("{}: {failure}", node.host))
            });
        }
        let failures: Vec<Option<String>> = stream::iter(work).buffered(AT_ONCE).collect().await;
        if failures.iter().any(Option::is_some) {
            return Err(Failure::new(failures.into_iter().flatten().collect::<Vec<_>>().join("; ")));
        }
    }
    Ok(Report::default())
}
