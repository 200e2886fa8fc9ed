use crate::k3s::node::{Record, Unit};
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.record_version",
    "The last gate: notes on the node that the version and the settings from which Quorate started k3s have run \
     successfully. Until then, each run takes that start up again.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let host = call.host().await?;
    let (unit, record) = tokio::try_join!(Unit::find_any(&host), Record::read(&host))?;
    if !unit.as_ref().is_some_and(Unit::is_active) {
        let seen = unit.map_or_else(|| "no k3s service".into(), |unit| unit.describe());
        return Err(Failure::unmet("k3s to be running", seen));
    }
    if let Some(before) = record {
        let mut record = before.clone();
        record.prove();
        if record != before {
            call.apply(record.saving()?).await?;
        }
    }
    Ok(Report::default())
}
