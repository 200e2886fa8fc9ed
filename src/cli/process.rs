//! What a run needs of its process: open files, stack and a runtime.

use std::{io, panic, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Templates, includes and nested values recurse. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 64 << 20;
/// Some programs close every possible descriptor when they start, and they inherit this limit.
const OPEN_FILES: u64 = 65_536;

/// Each connection takes several descriptors, and the usual soft limit is 1,024, or 256 on macOS.
pub fn raise_open_file_limit() {
    let Rlimit { current: Some(current), maximum } = getrlimit(Resource::Nofile) else { return };
    let wanted = maximum.unwrap_or(u64::MAX).min(OPEN_FILES);
    if current < wanted
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::debug!("the limit of open files stays at {current}: {error}");
    }
}

pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_SIZE).enable_all().build()?;
    let outcome = runtime.block_on(async {
        crate::interrupt::listen()?;
        Ok(work.await)
    });
    // A task that timed out may still be blocked in a thread, which must not keep the command from ending.
    // The others are waited for: glibc can crash when a thread is detached just as it ends.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}
