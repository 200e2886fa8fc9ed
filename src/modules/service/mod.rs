//! Modules for services.

pub mod facts;
pub mod generic;
mod scripts;
mod settle;
pub mod systemd;

use super::{Arguments, Call, Change, Failure, Parameter, Restart, Type};
use crate::expect_reply;
use crate::host::{Process, Write};

const WISHES: &[Parameter] = &[
    Parameter::new("state", Type::Text, "`restarted` and `reloaded` always act, and start a stopped service.")
        .choices(&["reloaded", "restarted", "started", "stopped"]),
    Parameter::new("enabled", Type::Bool, "Whether it starts at boot."),
];

/// The verb that brings a service to `state`, if it is not there.
fn action(state: &str, is_running: bool) -> Option<&'static str> {
    match (state, is_running) {
        ("started", true) | ("stopped", false) => None,
        ("stopped", true) => Some("stop"),
        (_, false) => Some("start"),
        ("reloaded", true) => Some("reload"),
        (_, true) => Some("restart"),
    }
}

/// What the result calls the state afterwards.
fn resulting(state: &str) -> &'static str {
    if state == "stopped" { "stopped" } else { "started" }
}

fn name(args: &Arguments) -> Result<Option<&str>, Failure> {
    let name = args.text("name").filter(|name| !name.is_empty());
    if let Some(wish) = ["state", "enabled", "masked"].iter().find(|wish| name.is_none() && args.get(wish).is_some()) {
        return Err(Failure::invalid(format!("missing parameter(s) required by '{wish}': name")));
    }
    match name {
        Some(name) if name.contains(['*', '?', '[']) => {
            Err(Failure::invalid(format!("glob patterns are not supported in a service's name: {name}")))
        }
        name => Ok(name),
    }
}

/// Runs a program, except in check mode, without counting it as a change.
async fn attempt(call: &Call<'_>, process: Process, on_failure: &str) -> Result<(), Failure> {
    let Some(reply) = call.prepare(Write::Run(process)).await? else { return Ok(()) };
    match expect_reply!(reply, Output)? {
        output if output.succeeded() => Ok(()),
        output => Err(Failure::new(format!("{on_failure}: {}{}", output.stdout_text(), output.stderr_text()))),
    }
}

/// Only what succeeded counts as a change.
async fn change(call: &Call<'_>, process: Process, verb: &str, name: &str) -> Result<(), Failure> {
    attempt(call, process, &format!("Unable to {verb} service {name}")).await?;
    if verb == "restart" {
        call.note_restart(Restart::of(name));
    }
    call.apply(Change::default()).await.map(drop)
}

fn not_found(name: &str) -> Failure {
    Failure::new(format!("Could not find the requested service {name}: host"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stopped_service_is_started_rather_than_reloaded() {
        let verbs =
            |running| ["started", "stopped", "restarted", "reloaded"].map(|state| super::action(state, running));
        assert_eq!(verbs(true), [None, Some("stop"), Some("restart"), Some("reload")]);
        assert_eq!(verbs(false), [Some("start"), None, Some("start"), Some("start")]);
    }
}
