use crate::k3s::node::{Installation, Record};
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.record_version",
    "The last gate: notes on the node that the version which Quorate installed has run successfully.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let node = Installation::find(call.host().await?).await?;
    if !node.is_active() {
        return Err(Failure::unmet(
            "k3s to be running",
            node.unit.map_or_else(|| "no k3s service".into(), |unit| unit.describe()),
        ));
    }
    let record = Record::read(&node.host).await?;
    if let Some(mut record) = record.filter(|record| record.pending.is_empty() && record.ran != record.installed) {
        record.ran = record.installed.clone();
        call.apply(record.saving()?).await?;
    }
    Ok(Report::default())
}
