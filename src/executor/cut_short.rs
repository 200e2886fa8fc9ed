//! What becomes of a module's call when the run is interrupted, or when the module itself is at fault.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::result::TaskResult;
use crate::interrupt;
use crate::modules::Failure;
use crate::report::Verdict;

pub async fn guarded(call: impl Future<Output = TaskResult>) -> TaskResult {
    if interrupt::is_asked() {
        return Failure::new("the run was interrupted, so this was not started").aborting().into();
    }
    let failure = match interrupt::with_grace(AssertUnwindSafe(call).catch_unwind()).await {
        Some(Ok(result)) => return result,
        // An answer that no module expected must not end the run for the other hosts, in the middle of their work.
        Some(Err(_)) => Failure::invalid("the module crashed, which is a fault of Quorate; please report it"),
        None => Failure::new("the run was interrupted, and the task was ended; it may have done part of its work"),
    };
    failure.aborting().into()
}

impl TaskResult {
    /// Such a failure is neither ignored nor followed by further items.
    pub fn is_cut_short(&self) -> bool {
        self.verdict == Verdict::Failed && self.aborted && interrupt::is_asked()
    }
}
