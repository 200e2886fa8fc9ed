//! What a module returns, and what the executor receives.

use super::Diff;
use crate::host::HostError;
use crate::source::{Diagnostic, Origin};
use crate::template::TemplateError;
use crate::value::{Map, Value};

/// A module's return values. `changed` and `diff` are not among them: they follow from its changes.
#[derive(Debug, Default)]
pub struct Report {
    pub values: Map,
    pub skipped: bool,
    /// A real run would change nothing either. Any other skip in check mode counts as not judged.
    pub harmless: bool,
    /// Printed without `-v`, as `debug` is.
    pub always_shown: bool,
    /// Hidden as by `no_log`.
    pub secret: bool,
    pub effects: Vec<Effect>,
}

/// A change to the run itself. The executor makes it if the task succeeds.
#[derive(Debug, Clone)]
pub enum Effect {
    /// Facts from the host, such as `setup` gathers. Keys are as in the result's `ansible_facts`.
    Facts(Map),
    SetFacts {
        values: Map,
        cacheable: bool,
    },
    IncludeVars(Map),
    AddHost {
        name: String,
        groups: Vec<String>,
        variables: Map,
    },
    GroupBy {
        group: String,
        parents: Vec<String>,
    },
    /// `set_stats`.
    Stats {
        data: Map,
        per_host: bool,
        aggregate: bool,
    },
}

impl Report {
    pub fn message(message: impl Into<String>) -> Self {
        Self::default().with("msg", message.into())
    }

    pub fn skipped(reason: impl Into<String>) -> Self {
        Self { skipped: true, ..Self::message(reason) }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name, value);
        self
    }

    pub fn harmless(self) -> Self {
        Self { harmless: true, ..self }
    }

    pub fn shown(self) -> Self {
        Self { always_shown: true, ..self }
    }

    pub fn causing(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }
}

impl From<Map> for Report {
    fn from(values: Map) -> Self {
        Self { values, ..Self::default() }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub kind: FailureKind,
    /// The module never got as far as a result, so neither `failed_when` nor `until` is asked.
    pub aborted: bool,
    /// Where the user's mistake is.
    pub origin: Option<Origin>,
    pub values: Map,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The module ran and did not succeed. A gate tries again.
    Failed,
    /// The task is wrong as written, so a gate gives up at once.
    Invalid,
    Unreachable,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), kind: FailureKind::Failed, aborted: false, origin: None, values: Map::new() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Invalid, ..Self::new(message) }
    }

    pub fn aborting(self) -> Self {
        Self { aborted: true, ..self }
    }

    /// A condition that does not hold yet. A failed gate reports both halves.
    pub fn unmet(wanted: impl Into<String>, seen: impl Into<String>) -> Self {
        let (wanted, seen) = (wanted.into(), seen.into());
        Self::new(format!("wanted {wanted}; saw {seen}")).with("wanted", wanted).with("seen", seen)
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.values.insert(name, value);
        self
    }
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        let kind =
            if matches!(error, HostError::Unreachable(_)) { FailureKind::Unreachable } else { FailureKind::Failed };
        Self { kind, aborted: matches!(error, HostError::Unusable(_)), ..Self::new(error.to_string()) }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { origin: diagnostic.origin.clone(), ..Self::invalid(diagnostic.to_string()) }
    }
}

impl From<TemplateError> for Failure {
    fn from(error: TemplateError) -> Self {
        Self::from(error.diagnostic).aborting()
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// One finished call of a module, with its secrets masked.
#[derive(Debug)]
pub struct Outcome {
    pub result: Result<Report, Failure>,
    pub changed: bool,
    pub diffs: Vec<Diff>,
    pub warnings: Vec<String>,
}
