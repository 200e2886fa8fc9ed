//! `quorate explain`.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indexmap::IndexMap;

use super::flags::InputFlags;
use super::output::Warnings;
use super::session::Session;
use super::{Failure, extra_vars, print};
use crate::executor::{Run, Status};
use crate::playbook::{Explanation, Question};
use crate::report::{inert, place};
use crate::secrets;
use crate::source::Diagnostic;
use crate::value::{JsonStyle, Value};
use crate::vars::Definition;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The host, by its name in the inventory
    host: String,
    /// The variable
    variable: String,
    /// Also look at this playbook's plays and roles
    #[arg(short, long)]
    playbook: Option<PathBuf>,
    /// Show passwords, and values that come from a vault
    #[arg(long)]
    reveal: bool,
    #[command(flatten)]
    inputs: InputFlags,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let Arguments { host, variable, playbook, reveal, inputs } = arguments;
    let (mut session, given) = (Session::open()?, inputs.extra_vars.clone());
    session.read_inputs(inputs)?;
    let extra = |name: &str| given.iter().filter_map(|argument| on_command_line(&session, argument, name)).collect();
    let run = Run::load(Arc::new(session.settings.clone()), session.keyring.clone(), playbook.as_slice())?;
    let explanations = run.explain(&Question { host: &host, name: &variable, extra: &extra }, Arc::new(Warnings))?;
    if explanations.is_empty() {
        return Err(Diagnostic::new(format!("no play is known to run on {host}")).into());
    }
    // Plays that agree are told of once.
    let mut texts = IndexMap::<String, Vec<&str>>::new();
    for explanation in &explanations {
        let text = describe(explanation, &variable, reveal, session.settings.merge_hashes);
        texts.entry(text).or_default().extend(explanation.play.as_deref());
    }
    let titled = |(text, plays): (String, Vec<&str>)| match plays.is_empty() {
        true => text,
        false => format!("As the play '{}' starts:\n{text}", plays.join("' or '")),
    };
    let text = texts.into_iter().map(titled).collect::<Vec<_>>().join("\n");
    // A lookup may have read a vault too.
    print(if reveal { inert(&text) } else { inert(&secrets::mask(&text)) })?;
    let is_known = |explanation: &Explanation| explanation.value.is_ok() || !explanation.definitions.is_empty();
    Ok(if explanations.iter().any(is_known) { Status::Success } else { Status::Error })
}

/// The arguments have been read once, so they have no mistakes.
fn on_command_line(session: &Session, argument: &str, name: &str) -> Option<Definition> {
    const OWNER: &str = "--extra-vars";
    if let Some(file) = argument.strip_prefix('@') {
        return Definition::in_mapping(
            OWNER,
            &crate::yaml::load(&session.config.expand(file), &session.keyring).ok()?,
            name,
        );
    }
    let variables = extra_vars::parse(argument, &session.config, &session.keyring).ok()?;
    Some(Definition { owner: OWNER.into(), at: None, value: variables.get(name)?.clone() })
}

fn describe(explanation: &Explanation, name: &str, reveal: bool, merge_hashes: bool) -> String {
    let shown = |value: &Value, is_secret: bool| {
        let style = JsonStyle { ensure_ascii: false, ..JsonStyle::one_line() };
        if reveal {
            style.write(value)
        } else if is_secret || secrets::is_password_variable(name) {
            format!("{} (a secret; --reveal shows it)", secrets::MASK)
        } else {
            style.write(&secrets::mask_value(value, &secrets::mask))
        }
    };
    let mut lines = vec![match &explanation.value {
        Ok(value) => format!("{name} = {}", shown(value, explanation.is_secret)),
        Err(_) if explanation.is_secret && !reveal => format!("{name} has no value yet; --reveal shows why"),
        Err(error) => format!("{name} has no value yet: {error}"),
    }];
    let mut merges = merge_hashes;
    for (rank, definition) in explanation.definitions.iter().rev().enumerate() {
        merges &= definition.value.as_map().is_some();
        let verb = match (rank, merges) {
            (0, _) => "set by",
            (_, true) => "merged with",
            (_, false) => "overrides",
        };
        let at = definition.at.as_ref().map(|at| format!(", at {}", place(at))).unwrap_or_default();
        lines.push(format!("  {verb} {}{at}: {}", definition.owner, shown(&definition.value, definition.is_secret())));
    }
    let later = explanation.later.iter();
    lines.extend(
        later.map(|task| format!("  also set for or by '{}', at {}", task.written_title(), place(&task.origin))),
    );
    lines.join("\n") + "\n"
}
