//! The threads that serve requests. Starting one costs more than most requests do, so they are kept,
//! and quick requests share one for as long as none of them gets stuck, as on a dead mount.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};

use crate::protocol::{Read, Request, Write};

/// How long a quick job waits behind others before one more thread helps out.
const PATIENCE: Duration = Duration::from_millis(5);
const IDLE_LIFE: Duration = Duration::from_secs(10);

type Job = Box<dyn FnOnce() + Send>;

static CREW: Mutex<Crew> = Mutex::new(Crew { idle: 0, handed_over: VecDeque::new() });
static HANDED_OVER: Condvar = Condvar::new();
static LANE: Mutex<Lane> = Mutex::new(Lane { waiting: VecDeque::new(), servers: 0, is_watched: false });

struct Crew {
    idle: usize,
    handed_over: VecDeque<Job>,
}

struct Lane {
    waiting: VecDeque<(Instant, Job)>,
    servers: usize,
    is_watched: bool,
}

/// Has `serve` take the request on another thread, where no slow request holds it up.
pub fn dispatch(request: Request, serve: impl FnOnce(Request) + Send + 'static) -> io::Result<()> {
    let is_quick = match &request {
        Request::Read(Read::Identity | Read::Stat { .. } | Read::File { .. } | Read::Resolve { .. }) => true,
        Request::Read(Read::Walk { depth, .. }) => *depth == Some(1),
        Request::Write(Write::Attributes { .. }) => true,
        _ => false,
    };
    if is_quick { queue(Box::new(|| serve(request))) } else { start(|| serve(request)) }
}

/// Runs the job at once, on a thread that has nothing else to do.
pub(crate) fn start(job: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let mut crew = CREW.lock();
    if crew.idle > crew.handed_over.len() {
        crew.handed_over.push_back(Box::new(job));
        drop(crew);
        HANDED_OVER.notify_one();
        return Ok(());
    }
    drop(crew);
    let work = || {
        job();
        std::iter::from_fn(next_job).for_each(|job| job());
    };
    thread::Builder::new().spawn(work).map(drop)
}

/// Works through `items` on a few threads, since a file system mostly makes each wait. The results have no order.
pub(crate) fn share<I: Send, T: Send, E: Send>(
    items: Vec<I>,
    work: impl Fn(I) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    const HELPERS: usize = 7;
    let (waiting, results) = (Mutex::new(items), Mutex::new(Vec::new()));
    let next = || waiting.lock().pop();
    let serve = || {
        for result in std::iter::from_fn(next).map(&work) {
            if result.is_err() {
                waiting.lock().clear();
            }
            results.lock().push(result);
        }
    };
    thread::scope(|scope| {
        // If no thread can be had, this one does it all.
        (0..HELPERS).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, serve)));
        serve();
    });
    results.into_inner().into_iter().collect()
}

fn next_job() -> Option<Job> {
    let mut crew = CREW.lock();
    crew.idle += 1;
    HANDED_OVER.wait_while_for(&mut crew, |crew| crew.handed_over.is_empty(), IDLE_LIFE);
    crew.idle -= 1;
    crew.handed_over.pop_front()
}

fn queue(job: Job) -> io::Result<()> {
    let mut lane = LANE.lock();
    if lane.servers == 0 {
        start(serve_lane)?;
        lane.servers = 1;
    } else if !lane.is_watched {
        start(watch_lane)?;
        lane.is_watched = true;
    }
    lane.waiting.push_back((Instant::now(), job));
    Ok(())
}

fn serve_lane() {
    let take = || {
        let mut lane = LANE.lock();
        let next = lane.waiting.pop_front();
        lane.servers -= usize::from(next.is_none());
        next
    };
    std::iter::from_fn(take).for_each(|(_, job)| job());
}

fn watch_lane() {
    loop {
        thread::sleep(PATIENCE);
        let mut lane = LANE.lock();
        match lane.waiting.front() {
            Some((since, _)) if since.elapsed() >= PATIENCE => lane.servers += usize::from(start(serve_lane).is_ok()),
            Some(_) => {}
            None => return lane.is_watched = false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Barrier, mpsc};

    use super::*;

    #[test]
    fn quick_jobs_that_are_stuck_hold_up_no_other() {
        const JOBS: usize = 8;
        let (all_running, (done, finished)) = (Arc::new(Barrier::new(JOBS)), mpsc::channel());
        for _ in 0..JOBS {
            let (all_running, done) = (all_running.clone(), done.clone());
            let serve = move |_| done.send(all_running.wait()).unwrap();
            dispatch(Request::Read(Read::Identity), serve).unwrap();
        }
        for _ in 0..JOBS {
            finished.recv_timeout(Duration::from_secs(60)).expect("a job never got a thread");
        }
    }
}
