//! The carrier for the controller itself: the agent's code, called in process.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use quorate_agent::{Cancel, Machine, dispatch};
use tokio::sync::{Semaphore, oneshot};

use super::freshness::Era;
use super::{Carrier, HostError, MAX_REQUESTS_UNDER_WAY, Refusal, Reply, Request, orphans};

pub struct LocalCarrier {
    machine: Arc<Machine>,
    places: Semaphore,
}

impl LocalCarrier {
    pub fn new(directory: PathBuf) -> Self {
        super::allow_many_open_files();
        let directory = std::path::absolute(directory.join(".")).map_or(directory, |full| full.components().collect());
        Self {
            machine: Arc::new(Machine::new(directory).witnessed_by(orphans::sweep_later)),
            places: Semaphore::new(affordable_requests()),
        }
    }

    pub fn close(&self) {
        self.machine.discard_staged();
    }
}

/// Under a low limit on open files, requests take turns rather than fail.
fn affordable_requests() -> usize {
    const FILES_FOR_EACH: u64 = 16;
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    (limit / FILES_FOR_EACH).clamp(1, MAX_REQUESTS_UNDER_WAY as u64) as usize
}

impl Carrier for LocalCarrier {
    fn is_controller(&self) -> bool {
        true
    }

    fn request(&self, request: Request) -> BoxFuture<'_, Result<Reply, HostError>> {
        Box::pin(async move {
            let _place = self.places.acquire().await;
            let guard = CancelOnDrop(Cancel::witnessed_by(orphans::track));
            let (machine, cancel) = (self.machine.clone(), guard.0.clone());
            let (answer, answered) = oneshot::channel();
            // Not the runtime's own threads: it would wait for them at exit, even on a dead mount.
            let started = dispatch(request, move |request| {
                let (result, logins_changed) = machine.serve_watching_logins(request, &cancel);
                Era::end_if(logins_changed);
                drop(answer.send(result));
            });
            let lost = |reason: String| Err(Refusal::other(format!("cannot serve the request: {reason}")));
            let result = match started {
                Ok(()) => answered.await.unwrap_or_else(|error| lost(error.to_string())),
                Err(error) => lost(error.to_string()),
            };
            result.map_err(HostError::Refused)
        })
    }
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
