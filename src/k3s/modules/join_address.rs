use crate::k3s::layout::{Layout, ManagedFile};
use crate::k3s::node::Datastore;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.join_address",
    "Gives the server that founded the cluster another one to join through, so that it cannot found a second \
     cluster by itself if it ever starts without its data. Nothing restarts.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let layout = Layout::read(call).await?;
    let node = &layout.found;
    if let Some(mut join) = layout.found_join()
        && node.datastore == Some(Datastore::Etcd)
        && node.flags.text("server").is_none()
        && let Some(url) = node.join_url(|member, own| member != own).await?
    {
        // With both `server` and `cluster-init`, k3s joins.
        join.set("server", url);
        call.apply(ManagedFile::join(&join).change_from(layout.found_join_text())).await?;
    }
    Ok(Report::default())
}
