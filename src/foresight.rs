//! What look-ahead rests on: whether anything may have changed since a read was made, and whether the
//! running code is only rehearsing a task.
//!
//! The record is one for the whole process, since hosts can share a disk, a database or a machine.

use parking_lot::Mutex;

static RECORD: Mutex<Record> = Mutex::new(Record { ended: 0, under_way: 0 });

tokio::task_local! {
    static REHEARSAL: ();
}

struct Record {
    ended: u64,
    under_way: usize,
}

/// A stretch of the run with no disturbance. What was read in it holds only in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Calm(u64);

/// Lasts as long as something that may outdate a read: a write, a user's command, a wait or a network call.
#[must_use]
pub struct Disturbance(());

#[derive(Debug, thiserror::Error)]
#[error("this may not happen before its turn")]
pub struct TooEarly;

/// `None` during a disturbance.
pub fn calm() -> Option<Calm> {
    let record = RECORD.lock();
    (record.under_way == 0).then_some(Calm(record.ended))
}

/// For code that a rehearsal can reach, which must then not go on.
pub fn disturb() -> Result<Disturbance, TooEarly> {
    if is_rehearsal() { Err(TooEarly) } else { Ok(Disturbance::begin()) }
}

pub fn is_rehearsal() -> bool {
    REHEARSAL.try_with(|()| ()).is_ok()
}

pub fn rehearse<T>(work: impl FnOnce() -> T) -> T {
    REHEARSAL.sync_scope((), work)
}

pub fn rehearsed<T>(work: impl Future<Output = T>) -> impl Future<Output = T> {
    REHEARSAL.scope((), work)
}

impl Disturbance {
    pub fn begin() -> Self {
        RECORD.lock().under_way += 1;
        Self(())
    }
}

impl Drop for Disturbance {
    fn drop(&mut self) {
        let mut record = RECORD.lock();
        record.under_way -= 1;
        record.ended += 1;
    }
}
