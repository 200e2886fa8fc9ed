//! What one task did on one host.

use crate::inventory::HostName;
use crate::map;
use crate::modules::{Diff, Effect, Failure, FailureKind, Outcome};
use crate::playbook::{Condition, Inclusion};
use crate::report::{Finished, Part, Verdict};
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};
use crate::vars::Lesson;

pub const CENSORED: &str =
    "the output has been hidden due to the fact that 'no_log: true' was specified for this result";

pub const NO_TRACEBACK: &str = "(traceback unavailable)";

#[derive(Default)]
pub struct TaskResult {
    pub part: Part,
    pub verdict: Verdict,
    pub changed: bool,
    pub values: Map,
    /// The task is wrong as written: trying again is of no use.
    pub invalid: bool,
    /// There is no result for `failed_when` or `until` to judge.
    pub aborted: bool,
    pub mistake: Option<Origin>,
    /// The module's, rendered.
    pub arguments: Map,
    pub ignored: bool,
    /// Its module skipped it because of check mode.
    pub unjudged: bool,
    /// By `no_log`.
    pub hidden: bool,
    pub always_shown: bool,
    pub is_of_debug: bool,
    pub delegate: Option<HostName>,
    /// The delegate's.
    pub address: Option<String>,
    pub diffs: Vec<Diff>,
    pub warnings: Vec<String>,
    /// Each with the host that it is for, if that is not the task's own.
    pub lessons: Vec<(Option<HostName>, Lesson)>,
    /// Those that are no lessons.
    pub effects: Vec<Effect>,
    pub registered: Map,
    pub notify: Vec<String>,
    pub is_include: bool,
    /// With the labels of their loop's items.
    pub inclusions: Vec<(Inclusion, Option<String>)>,
}

impl TaskResult {
    pub fn skipped_by(condition: &Condition) -> Self {
        let values = map! { "skip_reason" => "Conditional result was False", "false_condition" => condition.written() };
        Self { verdict: Verdict::Skipped, values, ..Self::default() }
    }

    pub fn fail_with(&mut self, error: &Diagnostic) {
        (self.verdict, self.invalid) = (Verdict::Failed, true);
        self.mistake.clone_from(&error.origin);
        self.values.insert("msg", error.to_string());
    }

    /// As `register` keeps it.
    pub fn as_map(&self) -> Map {
        let mut map = map! { "changed" => self.changed, "failed" => self.verdict == Verdict::Failed };
        match self.verdict {
            Verdict::Skipped => map.insert("skipped", true),
            Verdict::Unreachable => map.insert("unreachable", true),
            Verdict::Ok | Verdict::Failed => {}
        }
        let is_kept = |(name, value): &(&Value, &Value)| {
            !value.is_null() || name.as_str() != Some("msg") || self.verdict != Verdict::Ok
        };
        for (name, value) in self.values.iter().filter(is_kept) {
            map.entries_mut().entry(name.clone()).or_insert_with(|| value.clone());
        }
        if self.verdict >= Verdict::Failed && self.part != Part::Summary {
            map.insert("exception", NO_TRACEBACK);
        }
        if !self.warnings.is_empty() {
            map.insert("warnings", self.warnings.clone());
        }
        if !self.diffs.is_empty() && !map.contains("diff") {
            let sides = |diff: &Diff| {
                map! { "before" => &diff.before, "after" => &diff.after, "before_header" => &diff.before_header, "after_header" => &diff.after_header }
            };
            map.insert("diff", self.diffs.iter().map(sides).collect::<Value>());
        }
        map
    }

    /// As it may be shown.
    pub fn finished(&self) -> Finished {
        let censored = || map! { "censored" => CENSORED, "changed" => self.changed };
        Finished {
            part: self.part.clone(),
            verdict: self.verdict,
            changed: self.changed,
            ignored: self.ignored,
            delegate: self.delegate.clone(),
            address: self.address.clone().filter(|_| !self.hidden),
            values: if self.hidden { censored() } else { self.as_map() },
            mistake: self.mistake.clone().filter(|_| !self.hidden),
            always_shown: self.always_shown && !self.hidden,
            is_of_debug: self.is_of_debug,
            diffs: if self.hidden { Vec::new() } else { self.diffs.clone() },
            unjudged: self.unjudged,
            notify: if self.changed && !self.hidden { self.notify.clone() } else { Vec::new() },
        }
    }
}

impl From<Failure> for TaskResult {
    fn from(Failure { message, kind, aborted, origin, mut values }: Failure) -> Self {
        if values.get("msg").is_none_or(|own| own.as_str().is_some()) {
            values.insert("msg", message);
        }
        let verdict = if kind == FailureKind::Unreachable { Verdict::Unreachable } else { Verdict::Failed };
        Self { verdict, values, aborted, mistake: origin, invalid: kind == FailureKind::Invalid, ..Self::default() }
    }
}

impl From<Diagnostic> for TaskResult {
    fn from(error: Diagnostic) -> Self {
        Failure::from(error).into()
    }
}

impl From<Outcome> for TaskResult {
    fn from(Outcome { result, changed, diffs, warnings }: Outcome) -> Self {
        let mut own = Self::default();
        match result {
            Err(failure) => own = failure.into(),
            Ok(report) => {
                own.verdict = if report.skipped { Verdict::Skipped } else { Verdict::Ok };
                own.unjudged = report.skipped && !report.harmless;
                (own.values, own.always_shown, own.hidden) = (report.values, report.always_shown, report.secret);
                for effect in report.effects {
                    match effect {
                        Effect::Facts(facts) => own.lessons.push((None, Lesson::Facts(facts))),
                        Effect::IncludeVars(values) => own.lessons.push((None, Lesson::Included(values))),
                        Effect::SetFacts { mut values, cacheable } => {
                            // The order in which Ansible's `varnames` lists them.
                            values.entries_mut().sort_by_cached_key(|name, _| name.to_string());
                            own.lessons.extend(cacheable.then(|| (None, Lesson::Facts(values.clone()))));
                            own.lessons.push((None, Lesson::Set(values)));
                        }
                        other => own.effects.push(other),
                    }
                }
            }
        }
        Self { changed, diffs, warnings, ..own }
    }
}
