//! `command` and `shell`, which differ only in how the line becomes a process.

use std::path::Path;

use futures_util::future::try_join_all;
use jiff::Zoned;

use super::{streams, words};
use crate::host::{Observer, Process};
use crate::map;
use crate::modules::{Arguments, Call, FREE_FORM, Failure, FailureKind, Form, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

pub static COMMAND: Module = Module::new(
    "ansible.builtin.command",
    "Runs a program, without a shell.",
    &[LINE, GUARDS, PARAMETERS, EXPANSION],
    |call| Box::pin(run(call, false)),
)
.form(Form::Command);

pub static SHELL: Module =
    Module::new("ansible.builtin.shell", "Runs a command line in a shell.", &[LINE, GUARDS, PARAMETERS], |call| {
        Box::pin(run(call, true))
    })
    .form(Form::Command);

pub(super) const LINE: &[Parameter] = &[
    Parameter::new(FREE_FORM, Type::Text, "The command line, written as the module's own value."),
    Parameter::new("cmd", Type::Text, "The command line."),
];

pub(super) const GUARDS: &[Parameter] = &[
    Parameter::new("chdir", Type::Text, "The folder to run in."),
    Parameter::new("creates", Type::Text, "Nothing is run if this path exists."),
    Parameter::new("removes", Type::Text, "Nothing is run unless this path exists."),
];

const PARAMETERS: &[Parameter] = &[
    Parameter::new("argv", Type::List, "The program and its arguments, already split."),
    Parameter::new("executable", Type::Text, "The shell that `shell` uses in place of /bin/sh."),
    Parameter::new("stdin", Type::Text, "The program's input."),
    Parameter::new("stdin_add_newline", Type::Bool, "Ends the input with a newline.").default("true"),
    Parameter::new("strip_empty_ends", Type::Bool, "Takes the last newlines off the output.").default("true"),
];

const EXPANSION: &[Parameter] =
    &[Parameter::new("expand_argument_vars", Type::Bool, "Replaces `$NAME` and `~` in the arguments.").default("true")];

async fn run(call: &Call<'_>, in_shell: bool) -> Result<Report, Failure> {
    let args = &call.args;
    let (shown, argv) = command_line(call, in_shell)?;
    let mut values =
        map! { "cmd" => shown, "rc" => 0, "start" => Value::Null, "end" => Value::Null, "delta" => Value::Null };
    values.update(&streams("", ""));

    let host = call.host().await?;
    let directory = match args.text("chdir").filter(|text| !text.is_empty()) {
        Some(chdir) => Some(host.expand(chdir).await?),
        None => None,
    };
    if let Some(directory) = &directory
        && host.stat(Path::new(directory).join(".")).await?.is_none()
    {
        values.remove("rc");
        let message = format!("Unable to change directory before execution: there is no folder {directory}");
        return Err(Failure { values, ..Failure::new(message) });
    }
    if let Some((path, finding)) = reason_to_skip(args, &host, directory.as_deref()).await? {
        let verb = if call.check_mode() { "Would" } else { "Did" };
        values.update(&streams(&format!("skipped, since {path} {finding}"), ""));
        return Ok(Report::from(values).with("msg", format!("{verb} not run command since '{path}' {finding}")));
    }

    let predicted = Report::from(values.clone()).with("msg", "Command would have run if not in check mode");
    if call.check_mode() && args.get("creates").or(args.get("removes")).is_none() {
        return Ok(Report { skipped: true, ..predicted });
    }
    let mut process =
        Process { directory: directory.map(Into::into), stdin: input(args), path_only: true, ..Process::new(&argv) };
    if args.flag("expand_argument_vars") {
        process.argv = try_join_all(argv.iter().map(|word| host.expand(word))).await?;
    }
    let started = Zoned::now();
    let Some(output) = call.run(process).await.map_err(|failure| not_started(failure, &argv))? else {
        return Ok(predicted);
    };

    let ends: &[char] = if args.flag("strip_empty_ends") { &['\r', '\n'] } else { &[] };
    values.update(&streams(output.stdout_text().trim_end_matches(ends), output.stderr_text().trim_end_matches(ends)));
    values.update(&times(&started, &Zoned::now()));
    values.insert("rc", output.status);
    if !output.succeeded() {
        return Err(Failure { values, ..Failure::new("The command exited with a non-zero return code.") });
    }
    Ok(Report::from(values).with("msg", ""))
}

/// The command as the result shows it, and the words to run.
fn command_line(call: &Call<'_>, in_shell: bool) -> Result<(Value, Vec<String>), Failure> {
    let args = &call.args;
    let written = |name| args.text(name).filter(|line| !line.trim().is_empty());
    let (shown, argv) = match (written(FREE_FORM), written("cmd"), args.texts("argv")) {
        (None, None, argv) if argv.is_empty() => return Err(Failure::invalid("no command given").with("rc", 256)),
        (None, None, argv) if in_shell => (argv.clone().into(), vec![words::join(&argv)?]),
        (None, None, argv) => (argv.clone().into(), argv),
        (Some(line), None, argv) | (None, Some(line), argv) if argv.is_empty() => match in_shell {
            true => (line.into(), vec![line.to_owned()]),
            false => words::split(line).map(|argv| (argv.clone().into(), argv))?,
        },
        _ => return Err(Failure::invalid("parameters are mutually exclusive: _raw_params|cmd|argv")),
    };
    let executable = written("executable");
    if in_shell {
        return Ok((shown, [vec![executable.unwrap_or("/bin/sh").into(), "-c".into()], argv].concat()));
    }
    if let Some(executable) = executable {
        call.warn(format!("`command` runs no shell, so it does not use '{executable}'; `shell` would"));
    }
    Ok((shown, argv))
}

/// The path of `creates` or `removes` that makes the command needless, and what was found of it.
pub async fn reason_to_skip(
    args: &Arguments,
    host: &Observer,
    directory: Option<&str>,
) -> Result<Option<(String, &'static str)>, Failure> {
    for (name, skip_if_present, finding) in [("creates", true, "exists"), ("removes", false, "does not exist")] {
        let Some(pattern) = args.text(name).filter(|pattern| !pattern.is_empty()) else { continue };
        let pattern = host.expand(pattern).await?;
        let matches = host.glob(Path::new(directory.unwrap_or_default()), Path::new(&pattern)).await?;
        if matches.is_empty() != skip_if_present {
            return Ok(Some((pattern, finding)));
        }
    }
    Ok(None)
}

fn input(args: &Arguments) -> Vec<u8> {
    match args.text("stdin").unwrap_or_default() {
        text if !text.is_empty() && args.flag("stdin_add_newline") => format!("{text}\n").into(),
        text => text.into(),
    }
}

/// Playbooks test `rc` to learn that a program is missing: Ansible gives the system's error number.
fn not_started(failure: Failure, argv: &[String]) -> Failure {
    if failure.kind != FailureKind::Failed {
        return failure;
    }
    let number =
        failure.message.rsplit_once("(os error ").and_then(|(_, rest)| rest.strip_suffix(')')?.parse::<i64>().ok());
    match number.filter(|_| failure.message.starts_with("cannot run")) {
        Some(number) => {
            Failure { values: streams("", ""), ..Failure::new(format!("Error executing command: {failure}")) }
                .with("rc", number)
                .with("cmd", words::join(argv).ok())
        }
        None => failure,
    }
}

pub fn times(start: &Zoned, end: &Zoned) -> Map {
    let stamp = |time: &Zoned| time.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string();
    let taken = start.duration_until(end).unsigned_abs();
    let (seconds, micros) = (taken.as_secs(), taken.subsec_micros());
    let delta = format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    map! { "start" => stamp(start), "end" => stamp(end), "delta" => delta }
}
