//! What a playbook needs in order to run, found without running it: for `quorate check`, and for a run's first warnings.
//!
//! `walk` and `texts` collect the names, and `support` says of each whether it is native, Python's or neither.

mod names;
mod support;
mod texts;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

pub use support::{Judge, Support};
pub use walk::Walk;

use crate::python::plugins::Kind;
use crate::source::Origin;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Module,
    Plugin(Kind),
    Strategy,
    Connection,
    Become,
    Shell,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Module => "module",
            Self::Plugin(kind) => kind.name(),
            Self::Strategy => "strategy",
            Self::Connection => "connection",
            Self::Become => "become",
            Self::Shell => "shell",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Need {
    pub support: Support,
    pub role: Role,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Line(std::path::PathBuf, u32),
    /// Such as a host or a setting.
    Named(String),
}

impl From<&Origin> for Place {
    fn from(origin: &Origin) -> Self {
        Self::Line(origin.source.path.clone(), origin.line)
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Line(path, line) => {
                let here = std::env::current_dir().unwrap_or_default();
                write!(out, "{}:{line}", path.strip_prefix(here).unwrap_or(path).display())
            }
            Self::Named(name) => out.write_str(name),
        }
    }
}

#[derive(Default)]
pub struct Needs {
    pub found: BTreeMap<Need, BTreeSet<Place>>,
    /// What could not be looked into, and why.
    pub gaps: BTreeSet<(Place, String)>,
}

impl Needs {
    pub fn in_python(&self) -> impl Iterator<Item = (&Need, &BTreeSet<Place>)> {
        self.found.iter().filter(|(need, _)| matches!(need.support, Support::Python { .. }))
    }

    /// The needs of each collection that is not installed.
    pub fn missing_collections(&self) -> BTreeMap<&str, Vec<&Need>> {
        let mut missing = BTreeMap::<_, Vec<_>>::new();
        for need in self.found.keys() {
            if let Support::Python { missing: Some(collection), .. } = &need.support {
                missing.entry(collection.as_str()).or_default().push(need);
            }
        }
        missing
    }

    pub fn has_unsupported(&self) -> bool {
        self.found.keys().any(|need| matches!(need.support, Support::Unsupported(_)))
    }
}
