//! Tests of a task's registered result.

use super::{Tests, plain};
use crate::template::fault::Result;
use crate::template::object::{Python, Value};

pub const TESTS: Tests = &[
    ("failed failure", |result, args| plain(args, says(result, "failed", false)?)),
    ("succeeded success successful", |result, args| plain(args, !says(result, "failed", false)?)),
    ("changed change", |result, args| plain(args, changed(result)?)),
    ("skipped skip", |result, args| plain(args, says(result, "skipped", false)?)),
    ("unreachable", |result, args| plain(args, says(result, "unreachable", false)?)),
    ("reachable", |result, args| plain(args, !says(result, "unreachable", false)?)),
    // A task that did not run in the background has started and finished.
    ("started", |result, args| plain(args, says(result, "started", true)?)),
    ("finished", |result, args| plain(args, says(result, "finished", true)?)),
    ("timedout", |result, args| plain(args, timed_out(result)?)),
];

fn field(result: &Value, name: &str) -> Result<Option<Value>> {
    result.as_dict().ok_or_else(|| result.mismatch("a task's result"))?.field(name)
}

fn says(result: &Value, name: &str, if_absent: bool) -> Result<bool> {
    Ok(field(result, name)?.map_or(if_absent, |flag| flag.is_true()))
}

fn changed(result: &Value) -> Result<bool> {
    match (field(result, "changed")?, field(result, "results")?) {
        (None, Some(items)) if items.as_list().is_some() => {
            Ok(items.items()?.iter().any(|item| says(item, "changed", false).unwrap_or(false)))
        }
        (flag, _) => Ok(flag.is_some_and(|flag| flag.is_true())),
    }
}

fn timed_out(result: &Value) -> Result<bool> {
    field(result, "timedout")?.filter(Value::is_true).map_or(Ok(false), |details| says(&details, "period", false))
}
