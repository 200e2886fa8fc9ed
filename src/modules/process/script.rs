use std::path::{Path, PathBuf};

use super::command::{GUARDS, LINE, reason_to_skip};
use super::{run_verbatim, words};
use crate::host::{Attributes, Process, Write};
use crate::modules::files::{Body, Disk, Scratch, find_file};
use crate::modules::{Call, Change, FREE_FORM, Failure, Form, Module, Parameter, Report, Type};

pub static SCRIPT: Module = Module::new(
    "ansible.builtin.script",
    "Copies a script from the controller and runs it on the host.",
    &[LINE, GUARDS, PARAMETERS],
    |call| Box::pin(run(call)),
)
.form(Form::Command);

const PARAMETERS: &[Parameter] = &[
    Parameter::new("executable", Type::Text, "The interpreter, with its arguments."),
    Parameter::new("decrypt", Type::Bool, "Decrypts a vaulted script.").default("true"),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let args = &call.args;
    args.at_most_one_of(&[FREE_FORM, "cmd"])?;
    let (name, arguments) = split_first(args.text(FREE_FORM).or(args.text("cmd")).unwrap_or_default().trim())?;
    let disk = Disk::of(call).await?;
    if let Some((path, finding)) = reason_to_skip(args, &disk.host, None).await? {
        let option = if finding == "exists" { "creates" } else { "removes" };
        return Ok(Report::skipped(format!("{path} {finding}, matching {option} option")).harmless());
    }
    let source = find_file(call, "files", &name)?;
    if call.check_mode() {
        if args.get("creates").or(args.get("removes")).is_none() {
            return Ok(Report::skipped("Check mode is not supported for this task."));
        }
        return call.apply(Change::default()).await.map(|_| Report::default());
    }

    let (body, directory) = (Body::from_controller(call, &source).await?, disk.optional_path("chdir").await?);
    let disk = &disk;
    let work = |folder: PathBuf| async move {
        let path = folder.join(source.file_name().map_or(Path::new("script"), Path::new));
        body.stage(disk, &path).await?;
        call.prepare(Write::Attributes { path: path.clone(), follow: false, attributes: Attributes::mode(0o700) })
            .await?;
        // The interpreter and the arguments are shell text, as in Ansible.
        let quoted = words::join(&[path.to_string_lossy().into()])?;
        let line = format!("{} {quoted}{arguments}", args.text("executable").unwrap_or_default());
        run_verbatim(call, Process { directory, ..Process::new(["/bin/sh", "-c", &line]) }).await
    };
    Ok(disk.with_scratch(Scratch::Folder, work).await?.flatten().unwrap_or_default())
}

/// The first word, and the rest as it was written.
fn split_first(line: &str) -> Result<(String, &str), Failure> {
    let ends = line.match_indices(char::is_whitespace).map(|(index, _)| index).chain([line.len()]);
    let first = ends.into_iter().find_map(|end| Some((words::split(&line[..end]).ok()?.pop()?, &line[end..])));
    first.ok_or_else(|| Failure::invalid("no script is named, or a quote in its name is not closed"))
}
