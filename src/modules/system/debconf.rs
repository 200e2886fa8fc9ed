use std::collections::BTreeSet;

use super::program::{Program, one_line};
use crate::host::Observer;
use crate::map;
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The package.").aliases(&["pkg"]).required(),
    Parameter::new("question", Type::Text, "The question. Without it, the answers are only read.")
        .aliases(&["selection", "setting"]),
    Parameter::new("vtype", Type::Text, "The kind of answer.")
        .choices(&["boolean", "error", "multiselect", "note", "password", "seen", "select", "string", "text", "title"]),
    Parameter::new("value", Type::Any, "The answer; for `multiselect`, a list.").aliases(&["answer"]),
    Parameter::new("unseen", Type::Bool, "Do not mark the question as seen.").default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.debconf", "Answers a question of a Debian package.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    let package = one_line(args, "name")?;
    let listing = Program::new(&["debconf-show", package]).read(&host).await?;
    let settings = listing.lines().filter_map(|line| line.split_once(':'));
    let mut answers: Map = settings.map(|(key, value)| (key.trim_matches(['*', ' ']), value.trim())).collect();
    if args.get("question").is_none() {
        return Ok(Report::message("").with("current", answers));
    }
    let (question, kind, answer) = (one_line(args, "question")?, args.required_text("vtype")?, answer(args)?);
    let mut stored = answers.get(question).map(Value::to_string);
    if kind == "password" {
        call.conceal(&answer);
        stored = stored_password(&host, package, question).await?;
    }
    if stored.as_ref().is_some_and(|stored| is_same(args, stored, &answer)) {
        return Ok(Report::message("").with("current", answers));
    }
    if !answers.contains(question) {
        answers.insert(question, "");
    }
    let shown = |text| if kind == "password" { "(password omitted)" } else { text };
    Program::new(&["debconf-set-selections"])
        .switches(args, &[("unseen", "-u")])
        .input(format!("{package} {question} {kind} {answer}\n"))
        .apply_showing(call, question, stored.as_deref().map_or("", shown), shown(&answer))
        .await?;
    Ok(Report::message("").with("current", map! { question => answer }).with("previous", answers))
}

fn answer(args: &Arguments) -> Result<String, Failure> {
    let answer = match (args.get("value"), args.text("vtype")) {
        (None, _) => return Err(Failure::invalid("a question needs a vtype and a value")),
        (Some(Value::List(_)), Some("multiselect")) => args.texts("value").join(", "),
        (Some(value), Some("boolean")) => value.to_string().to_lowercase(),
        (Some(value), _) => value.to_string(),
    };
    let answer = answer.trim_end_matches('\n');
    if answer.contains('\n') { Err(Failure::invalid("value must be one line")) } else { Ok(answer.into()) }
}

/// Order counts in a text, but not in a list of choices.
fn is_same(args: &Arguments, stored: &str, answer: &str) -> bool {
    let choices = |text: &str| text.split(',').map(|choice| choice.trim().to_owned()).collect::<BTreeSet<_>>();
    if args.list("value").is_empty() { stored == answer } else { choices(stored) == choices(answer) }
}

/// Only debconf-utils can show one. Without that package, a password is set every time.
async fn stored_password(host: &Observer, package: &str, question: &str) -> Result<Option<String>, Failure> {
    let output = host.probe_if_installed(Program::new(&["debconf-get-selections"]).0).await?.unwrap_or_default();
    let start = format!("{package}\t{question}\tpassword\t");
    Ok(output.stdout_text().lines().find_map(|line| line.strip_prefix(&start)).map(String::from))
}
