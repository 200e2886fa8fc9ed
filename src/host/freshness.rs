//! When a long-lived agent must make way for a fresh login.
//!
//! The answer to each write says whether it changed a file that logins read. Only then is an agent asked, once,
//! whether it is outdated, so a run that changes no such file pays nothing.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use quorate_agent::login::HOME_FILES;

use super::{Process, Request, Write};

/// One count for all connections, since two of them may lead to the same machine.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// Ends with the next change to anybody's login.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Era(u64);

impl Era {
    pub fn now() -> Self {
        Self(CHANGES.load(Ordering::Relaxed))
    }

    pub fn end_if(logins_changed: bool) {
        CHANGES.fetch_add(logins_changed.into(), Ordering::Relaxed);
    }
}

/// An agent watches only its own home, and this may be another's.
pub fn writes_start_up_file(request: &Request) -> bool {
    let is_one = |path: &Path| HOME_FILES.iter().any(|name| path.ends_with(name));
    match request {
        Request::Write(Write::File { path, .. }) => is_one(path),
        Request::Write(Write::Edits(edits)) => edits.iter().any(|edit| edit.content.is_some() && is_one(&edit.path)),
        _ => false,
    }
}

/// Whether a request would fail while `user` has a process, as our agent is.
pub fn needs_logout(request: &Request, user: &str) -> bool {
    let Request::Write(Write::Run(process)) = request else { return false };
    let words = || process.argv.iter().flat_map(|word| word.split([' ', '\n', '/', ';', '\'', '"']));
    words().any(|word| word == user) && words().any(|word| ["usermod", "userdel", "deluser"].contains(&word))
}

/// Ends when no agent or shell of this user is left. The user's own shells hold it up for five seconds.
pub fn wait_for_logout(uid: u32) -> Process {
    const SCRIPT: &str = r#"for _ in $(seq 50); do
        found=$(grep -ls "^Uid:.$0[^0-9]" /proc/[0-9]*/status) && grep -qsE '^Name:.(agent-.*|sh)$' $found || exit
        sleep 0.1
    done"#;
    Process::new(["/bin/sh", "-c", SCRIPT, &uid.to_string()])
}
