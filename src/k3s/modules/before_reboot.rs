use crate::k3s::cluster::{Cluster, Occasion};
use crate::k3s::node::Installation;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.before_reboot",
    "Waits until the cluster can spare the node, and drains it unless `k3s_drain` is false.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (cluster, node) = (Cluster::of(call)?, Installation::find(call.host().await?).await?);
    if !node.unit.as_ref().is_some_and(|unit| unit.enabled) {
        return Err(Failure::new("k3s is not enabled on this host, so it would not come back; run k3s.site first"));
    }
    if cluster.clear_for(Occasion::Reboot, &node).await? && !call.check_mode() {
        // The drain has taken time.
        cluster.wait_until_it_may_stop(&node).await?;
    }
    Ok(Report::default())
}
