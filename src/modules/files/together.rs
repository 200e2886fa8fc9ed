//! Work on many files at once.

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesOrdered;

use crate::modules::Failure;

/// Enough to fill a slow link, and well below the limit on open files.
pub const IN_FLIGHT: usize = 128;

/// Runs `width` jobs at a time, keeping their order. After a failure no more start, and those under
/// way finish, so that none leaves a staged file behind.
pub async fn together<T>(jobs: Vec<BoxFuture<'_, Result<T, Failure>>>, width: usize) -> Result<Vec<T>, Failure> {
    let mut waiting = jobs.into_iter();
    let mut running: FuturesOrdered<_> = waiting.by_ref().take(width).collect();
    let mut results = Vec::new();
    while let Some(result) = running.next().await {
        if result.is_err() {
            waiting = Vec::new().into_iter();
        }
        running.extend(waiting.next());
        results.push(result);
    }
    results.into_iter().collect()
}
