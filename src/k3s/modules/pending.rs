use super::service::Examination;
use super::{ASSIGNMENT, typed};
use crate::k3s::layout::Layout;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.pending",
    "Returns the `changes` that `k3s.site` would restart or gate the node for. Changes nothing.",
    &[ASSIGNMENT],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let layout = Layout::read(call).await?;
    layout.conceal_secrets(call);
    let Examination { record, drift, .. } = Examination::of(call, &layout, &typed(call, "assignment")?).await?;
    let unproven = record.unproven.map(|_| "its last start has yet to pass the gates".to_owned());
    Ok(Report::default().with("changes", drift.reasons.into_iter().chain(unproven).collect::<Vec<_>>()))
}
