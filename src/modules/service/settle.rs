//! A plain service counts as started before it listens. Roles use it in the next task all the same, and get away
//! with that because Ansible takes half a second to get there. So a start here lasts until the service is idle.

use crate::host::Process;
use crate::modules::{Call, Failure};

/// Does `start`, and waits for the processes that have come of it.
pub async fn after(call: &Call<'_>, start: impl Future<Output = Result<(), Failure>>) -> Result<(), Failure> {
    if call.check_mode() {
        return start.await;
    }
    let load = call.host().await?.read_text("/proc/loadavg").await?.unwrap_or_default();
    start.await?;
    if let Some(newest_before) = load.split_whitespace().last() {
        call.run_unrecorded(Process::new(["/bin/sh", "-c", include_str!("settle.sh"), newest_before])).await?;
    }
    Ok(())
}
