//! Ctrl-C and SIGTERM. The first asks the run to end in order; the second ends the process.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Notify, SetOnce};
use tokio::time::{Instant, sleep, sleep_until};

/// What running tasks get to end. CI systems and `docker stop` kill after about ten seconds.
pub const GRACE: Duration = Duration::from_secs(5);
/// After this the run is taken to be stuck, as in a lookup or on an output pipe that nobody reads.
const LAST_CHANCE: Duration = Duration::from_secs(30);
/// Wrappers such as `timeout` deliver one signal twice: to the process, and to its group.
const ECHO: Duration = Duration::from_millis(100);

/// `cause as u8` is the exit code that Ansible has after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Cause {
    CtrlC = 99,
    Terminated = 143,
}

static ASKED: SetOnce<(Cause, Instant)> = SetOnce::const_new();
static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
static CLAIMANT: Notify = Notify::const_new();

/// Takes over both signals for the rest of the process's life. It needs a runtime with threads of its own.
pub fn listen() -> io::Result<()> {
    let (mut ctrl_c, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        while cause().is_none() {
            tokio::select! {
                _ = ctrl_c.recv() => match IS_CLAIMED.swap(false, Ordering::SeqCst) {
                    true => CLAIMANT.notify_waiters(),
                    false => ask(Cause::CtrlC),
                },
                _ = terminate.recv() => ask(Cause::Terminated),
                () = asked() => {}
            }
        }
        let _ = crate::prompt::unmute();
        let seconds = GRACE.as_secs();
        let notice =
            format!("\nInterrupted: running tasks get {seconds} s to end. A second signal ends the run at once.\n");
        tokio::task::spawn_blocking(move || io::stderr().write_all(notice.as_bytes()));
        let first = Instant::now();
        let mut again = async || tokio::select! { _ = ctrl_c.recv() => {}, _ = terminate.recv() => {} };
        let _ = tokio::time::timeout(LAST_CHANCE, async {
            again().await;
            while first.elapsed() < ECHO {
                again().await;
            }
        })
        .await;
        // The janitors and the agents clear up, as they do after SIGKILL.
        std::process::exit(cause().unwrap_or(Cause::CtrlC) as i32);
    });
    Ok(())
}

/// Does what the signal does.
pub fn ask(cause: Cause) {
    let _ = ASKED.set((cause, Instant::now()));
}

pub fn cause() -> Option<Cause> {
    ASKED.get().map(|(cause, _)| *cause)
}

pub fn is_asked() -> bool {
    ASKED.initialized()
}

async fn asked() {
    ASKED.wait().await;
}

/// For what only waits: `None` as soon as the run is interrupted.
pub async fn at_once<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = asked() => None,
        outcome = work => Some(outcome),
    }
}

/// For what changes things: `None` if it has not ended by the end of the grace.
pub async fn with_grace<T>(work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        outcome = work => Some(outcome),
        () = async { sleep_until(ASKED.wait().await.1 + GRACE).await } => None,
    }
}

/// Sleeps, and takes for itself a Ctrl-C that comes from now on. Returns whether one came.
pub fn sleep_until_ctrl_c(time: Duration) -> impl Future<Output = bool> {
    struct Claim;
    impl Drop for Claim {
        fn drop(&mut self) {
            IS_CLAIMED.store(false, Ordering::SeqCst);
        }
    }
    let claim = Claim;
    IS_CLAIMED.store(true, Ordering::SeqCst);
    let pressed = CLAIMANT.notified();
    async move {
        let _claim = claim;
        tokio::select! {
            () = sleep(time) => !IS_CLAIMED.swap(false, Ordering::SeqCst),
            () = pressed => true,
        }
    }
}
