//! The small files of a folder's copy, gathered so that the host flushes its disk once for many.

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::together::{IN_FLIGHT, together};
use super::{Disk, PIECE, labels};
use crate::host::{Replacement, Write};
use crate::modules::{Call, Failure};

/// The one flush is of the whole file system, which on a busy host is dearer than a few of single files.
const FEWEST_FILES: usize = 64;
const MOST_FILES: usize = 2048;
const LARGEST_FILE: u64 = PIECE / FEWEST_FILES as u64;

/// Takes files only during [`Disk::write_many`].
#[derive(Default)]
pub struct Batch(Mutex<Option<Waiting>>);

#[derive(Default)]
struct Waiting {
    files: Vec<Replacement>,
    bytes: u64,
}

impl Batch {
    pub fn takes(&self, size: u64) -> bool {
        size <= LARGEST_FILE && self.0.lock().is_some()
    }

    pub async fn add(&self, call: &Call<'_>, file: Replacement, size: u64) -> Result<(), Failure> {
        let full = {
            let mut waiting = self.0.lock();
            let waiting = waiting.get_or_insert_default();
            waiting.files.push(file);
            waiting.bytes += size;
            (waiting.files.len() >= MOST_FILES || waiting.bytes >= PIECE).then(|| std::mem::take(waiting))
        };
        write(call, full.unwrap_or_default().files).await
    }
}

impl Disk<'_> {
    /// As [`together`], for jobs that put files in place and do not look at them again.
    pub(super) async fn write_many<T>(&self, jobs: Vec<BoxFuture<'_, Result<T, Failure>>>) -> Result<Vec<T>, Failure> {
        if jobs.len() >= FEWEST_FILES && !self.call.args.flag("unsafe_writes") && !labels::are_in_use(self).await? {
            *self.batch.0.lock() = Some(Waiting::default());
        }
        let results = together(jobs, IN_FLIGHT).await;
        // Also after a failure, since these have been reported as changed.
        let rest = self.batch.0.lock().take().unwrap_or_default();
        let written = write(self.call, rest.files).await;
        results.and_then(|results| written.map(|()| results))
    }
}

async fn write(call: &Call<'_>, files: Vec<Replacement>) -> Result<(), Failure> {
    if files.len() >= FEWEST_FILES {
        return call.apply(Write::Files(files)).await.map(drop);
    }
    let single = |Replacement { path, content, attributes }| call.apply(Write::File { path, content, attributes });
    together(files.into_iter().map(|file| single(file).boxed()).collect(), IN_FLIGHT).await.map(drop)
}
