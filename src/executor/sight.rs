//! How far look-ahead has got, and how far it is worth going.

use std::collections::HashMap;

use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::foresight::{self, Calm, Disturbance};
use crate::inventory::HostName;
use crate::plan::NodeId;

/// The calls that one host rehearses at a time.
const MAX_DEPTH: usize = 64;
/// Bounds the memory of the rehearsals, and the work that a change can waste.
const MAX_CREDIT: usize = 2048;
/// What a call that found nothing to do earns.
const REWARD: usize = 4;

pub struct Sight(Mutex<Rehearsals>);

struct Rehearsals {
    calm: Option<Calm>,
    /// The first item that was not rehearsed. A task without a loop has one item.
    reached: HashMap<(NodeId, HostName), usize>,
    calls: JoinSet<()>,
    /// How many more calls may be rehearsed. Changes use it up, so a first run pays for little.
    credit: usize,
    unwatched_job: Option<Disturbance>,
}

impl Default for Sight {
    fn default() -> Self {
        Self(Mutex::new(Rehearsals {
            calm: None,
            reached: HashMap::new(),
            calls: JoinSet::new(),
            credit: MAX_CREDIT,
            unwatched_job: None,
        }))
    }
}

impl Sight {
    /// Calls off the rehearsals of an earlier calm. `None` during a disturbance.
    fn present<T>(&self, work: impl FnOnce(&mut Rehearsals) -> T) -> Option<T> {
        let (calm, mut rehearsals) = (foresight::calm(), self.0.lock());
        if rehearsals.calm != calm {
            rehearsals.calm = calm;
            rehearsals.reached.clear();
            rehearsals.calls.abort_all();
        }
        while rehearsals.calls.try_join_next().is_some() {}
        calm.map(|_| work(&mut rehearsals))
    }

    /// How many calls each of so many hosts may rehearse now.
    pub fn depth(&self, hosts: usize) -> usize {
        self.present(|rehearsals| MAX_DEPTH.min(rehearsals.credit / hosts.max(1))).unwrap_or(0)
    }

    pub fn reached(&self, node: NodeId, host: &HostName) -> usize {
        self.present(|rehearsals| rehearsals.reached.get(&(node, host.clone())).copied()).flatten().unwrap_or(0)
    }

    pub fn reach(&self, node: NodeId, host: &HostName, item: usize) {
        self.present(|rehearsals| rehearsals.reached.insert((node, host.clone()), item));
    }

    pub fn leave(&self, node: NodeId, host: &HostName) {
        self.0.lock().reached.remove(&(node, host.clone()));
    }

    pub fn start(&self, call: impl Future<Output = ()> + Send + 'static) {
        self.present(|rehearsals| {
            rehearsals.credit = rehearsals.credit.saturating_sub(1);
            rehearsals.calls.spawn(foresight::rehearsed(call));
        });
    }

    /// After a real call of a module that can be rehearsed.
    pub fn learn(&self, has_written: bool) {
        let credit = &mut self.0.lock().credit;
        *credit = if has_written { *credit / 2 } else { MAX_CREDIT.min(*credit + REWARD) };
    }

    /// A job that nobody waits for can change anything, until the run ends.
    pub fn go_blind(&self) {
        self.0.lock().unwatched_job.get_or_insert_with(Disturbance::begin);
    }

    pub fn close(&self) {
        self.0.lock().calls.abort_all();
    }
}
