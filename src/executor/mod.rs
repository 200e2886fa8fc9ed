//! Walks the plan. Emits events, and prints nothing.
#![allow(unused)]

use std::path::PathBuf;
use std::sync::Arc;

use crate::report::Reporter;
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::vault::Keyring;

/// How a run ended. `status as u8` is Ansible's exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Status {
    Success = 0,
    Error = 1,
    HostsFailed = 2,
    /// Ansible gives this code to a playbook that it cannot parse, too.
    Unreachable = 4,
}

/// An error that ends the run at once.
#[derive(Debug, Clone)]
pub struct Fatal {
    pub diagnostic: Diagnostic,
    pub status: Status,
}

/// The one task of `quorate exec`.
#[derive(Debug, Clone, Default)]
pub struct AdHoc {
    pub pattern: String,
    pub module: String,
    /// `key=value` words, a command line or a JSON object.
    pub arguments: String,
    /// `-B`, in seconds.
    pub background: Option<u64>,
    /// `-P`, in seconds.
    pub poll: Option<u64>,
    pub playbook_dir: Option<PathBuf>,
}

/// Which of `--list-hosts`, `--list-tasks` and `--list-tags` were given. None is `--syntax-check`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Listing {
    pub hosts: bool,
    pub tasks: bool,
    pub tags: bool,
}

pub struct Run {}

impl Run {
    /// Loads the inventory and the playbooks, given as paths or as names such as `k3s.site`.
    pub fn load(settings: Arc<Settings>, keyring: Arc<Keyring>, playbooks: &[PathBuf]) -> Result<Self, Fatal> {
        todo!()
    }

    pub fn ad_hoc(settings: Arc<Settings>, keyring: Arc<Keyring>, task: &AdHoc) -> Result<Self, Fatal> {
        todo!()
    }

    /// The text for standard output, as `ansible-playbook` writes it. Warnings go to the reporter.
    pub fn list(self, listing: Listing, reporter: Arc<dyn Reporter>) -> Result<String, Fatal> {
        todo!()
    }

    /// Errors go to the reporter. The future is not `Send`: give it to `block_on`.
    pub async fn execute(self, reporter: Arc<dyn Reporter>) -> Status {
        todo!()
    }
}
