//! Small changes to many files, gathered so that they share a request, and a flush of the host's disk.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::together::{IN_FLIGHT, together};
use super::{Disk, PIECE, labels};
use crate::host::{Edit, Write};
use crate::modules::{Call, Failure};

/// The one flush is of the whole file system, which on a busy host is dearer than a few of single files.
const FEWEST_EDITS: usize = 64;
const MOST_EDITS: usize = 2048;
const LARGEST_FILE: u64 = PIECE / FEWEST_EDITS as u64;

/// Takes files only during [`Disk::write_many`].
#[derive(Default)]
pub struct Batch(Mutex<Option<Waiting>>);

#[derive(Default)]
struct Waiting {
    edits: Vec<Edit>,
    bytes: u64,
}

impl Batch {
    pub fn takes(&self, size: u64) -> bool {
        size <= LARGEST_FILE && self.0.lock().is_some()
    }

    pub async fn add(&self, call: &Call<'_>, edit: Edit, size: u64) -> Result<(), Failure> {
        let full = {
            let mut waiting = self.0.lock();
            let waiting = waiting.get_or_insert_default();
            waiting.edits.push(edit);
            waiting.bytes += size;
            (waiting.edits.len() >= MOST_EDITS || waiting.bytes >= PIECE).then(|| std::mem::take(waiting))
        };
        write(call, full.unwrap_or_default().edits).await
    }
}

impl Disk<'_> {
    /// As [`together`], for jobs that write files or their attributes and do not look at them again.
    pub(super) async fn write_many<T>(&self, jobs: Vec<BoxFuture<'_, Result<T, Failure>>>) -> Result<Vec<T>, Failure> {
        if jobs.len() >= FEWEST_EDITS && !self.call.args.flag("unsafe_writes") && !labels::are_in_use(self).await? {
            *self.batch.0.lock() = Some(Waiting::default());
        }
        let results = together(jobs, IN_FLIGHT).await;
        // Also after a failure, since these have been reported as changed.
        let rest = self.batch.0.lock().take().unwrap_or_default();
        let written = write(self.call, rest.edits).await;
        results.and_then(|results| written.map(|()| results))
    }
}

async fn write(call: &Call<'_>, edits: Vec<Edit>) -> Result<(), Failure> {
    if edits.len() >= FEWEST_EDITS {
        return call.apply(Write::Edits(edits)).await.map(drop);
    }
    together(edits.into_iter().map(|edit| call.apply(Write::from(edit)).boxed()).collect(), IN_FLIGHT).await.map(drop)
}
