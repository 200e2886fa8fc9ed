//! The agent's program, inside a folder of its own. Quorate's tests hold the cases that all carriers share.
#![allow(clippy::unwrap_used)]

mod stream;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use tempfile::TempDir;

struct Place {
    folder: TempDir,
}

impl Place {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The process id that a script has written, or will write, to this file.
    fn pid_in(&self, name: &str) -> String {
        let written = || std::fs::read_to_string(self.path(name)).is_ok_and(|text| text.ends_with('\n'));
        eventually("the process id is written", written);
        self.text(name).trim().to_owned()
    }
}

/// A zombie has ended, whether or not anything reaps it here.
fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
