use crate::k3s::cluster::Cluster;
use crate::k3s::node::Installation;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.uncordon",
    "A gate: lets pods onto the host's Node again, if it was Quorate that cordoned it.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (cluster, node) = (Cluster::of(call)?, Installation::find(call.host().await?).await?);
    if !cluster.servers.is_empty() && node.readiness().await?.may_be_cordoned {
        let api = cluster.api_now(&[]).await.map_err(|seen| Failure::unmet("a server whose API is ready", seen))?;
        api.uncordon(&node.name()).await?;
    }
    Ok(Report::default())
}
