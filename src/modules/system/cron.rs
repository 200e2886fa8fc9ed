use std::path::{Path, PathBuf};

use super::accounts::Database;
use super::program::Program;
use crate::expect_reply;
use crate::host::Write;
use crate::modules::files::{Disk, Permissions, TextFile};
use crate::modules::{Arguments, Call, Change, Diff, Failure, Module, Parameter, Report, Type};
use crate::value::{Value, bytes_from_text, text_from_bytes};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "What identifies the job, or with `env` the variable.").required(),
    Parameter::new("job", Type::Text, "The command, or with `env` the value.").aliases(&["value"]),
    Parameter::new("state", Type::Text, "Whether it should be there.").choices(&["absent", "present"]).default("present"),
    Parameter::new("user", Type::Text, "Whose job it is."),
    Parameter::new("cron_file", Type::Text, "A file in `/etc/cron.d` to use instead of the user's table."),
    Parameter::new("minute", Type::Text, "As cron writes it.").default("*"),
    Parameter::new("hour", Type::Text, "As cron writes it.").default("*"),
    Parameter::new("day", Type::Text, "The day of the month.").aliases(&["dom"]).default("*"),
    Parameter::new("month", Type::Text, "As cron writes it.").default("*"),
    Parameter::new("weekday", Type::Text, "The day of the week.").aliases(&["dow"]).default("*"),
    Parameter::new("special_time", Type::Text, "Instead of those five.")
        .choices(&["annually", "daily", "hourly", "monthly", "reboot", "weekly", "yearly"]),
    Parameter::new("disabled", Type::Bool, "Comment the job out.").default("false"),
    Parameter::new("env", Type::Bool, "Manage a variable, not a job.").default("false"),
    Parameter::new("insertafter", Type::Text, "A new variable goes after this one."),
    Parameter::new("insertbefore", Type::Text, "A new variable goes before this one."),
    Parameter::new("backup", Type::Bool, "Keep the old table in a temporary file.").default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.cron", "Manages a job or a variable of a cron table.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

/// Ansible's, so that either tool finds the jobs that the other wrote.
const MARKER: &str = "#Ansible: ";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, &Disk::of(call).await?);
    let entry = entry(args)?;
    let file = match disk.optional_path("cron_file").await?.map(|name| Path::new("/etc/cron.d").join(name)) {
        Some(path) if path == Path::new("/etc/crontab") => {
            return Err(Failure::invalid("Will not manage /etc/crontab via cron_file"));
        }
        Some(path) => Some(TextFile::open(disk, &path).await?),
        None => None,
    };
    let before = match &file {
        Some(file) => file.text.clone(),
        None => read_table(disk).await?,
    };
    let mut lines: Vec<String> = before.lines().map(String::from).collect();
    let name = args.required_text("name")?;
    if args.flag("env") {
        set_variable(&mut lines, name, entry, args)?
    } else {
        set_job(&mut lines, name, entry)
    }
    let mut report = Report::default();
    if !lines.iter().eq(before.lines()) {
        if let Some(path) = back_up(call, &before).await? {
            report = report.with("backup_file", path);
        }
        let after = Some(lines.join("\n").trim_end_matches('\n').to_owned() + "\n")
            .filter(|text| text != "\n")
            .unwrap_or_default();
        match &file {
            Some(file) if after.trim().is_empty() && !args.flag("env") => {
                call.apply(Change::from(Write::Remove { path: file.path.clone() }).showing(Diff::of_file(
                    &file.path,
                    before.as_bytes(),
                    b"",
                )))
                .await?;
                return Ok(report.with("cron_file", args.text("cron_file")).with("state", args.text("state")));
            }
            Some(file) => drop(file.write(disk, &after, &Permissions::default()).await?),
            None => {
                crontab(disk).await?.words(["-"]).input(bytes_from_text(&after)).apply(call).await?;
                call.apply(Change::default().showing(Diff::of_text("crontab", before, after))).await?;
            }
        }
    }
    let jobs: Value = lines.iter().filter_map(|line| line.strip_prefix(MARKER)).collect();
    let report =
        report.with("jobs", jobs).with("envs", lines.iter().filter_map(|line| variable_of(line)).collect::<Value>());
    Ok(args.text("cron_file").into_iter().fold(report, |report, name| report.with("cron_file", name)))
}

async fn back_up(call: &Call<'_>, table: &str) -> Result<Option<PathBuf>, Failure> {
    if !call.args.flag("backup") {
        return Ok(None);
    }
    let create = Write::Temporary { parent: None, prefix: "crontab".into(), suffix: String::new(), directory: false };
    let Some(reply) = call.prepare(create).await? else { return Ok(None) };
    let path = expect_reply!(reply, Path)?;
    call.prepare(Write::Overwrite { path: path.clone(), bytes: bytes_from_text(table) }).await?;
    Ok(Some(path))
}

/// Only root may name a user to `crontab`, even itself.
async fn crontab(disk: &Disk<'_>) -> Result<Program, Failure> {
    let Some(user) = disk.call.args.text("user") else { return Ok(Program::new(&["crontab"])) };
    let is_own = disk.accounts.id(Database::Users, user).await? == Some(disk.identity().await?.uid);
    Ok(Program::new(&["crontab"]).option("-u", (!is_own).then_some(user)))
}

async fn read_table(disk: &Disk<'_>) -> Result<String, Failure> {
    let list = crontab(disk).await?.words(["-l"]);
    let output = disk.host.probe(list.0.clone()).await?;
    // Any other failure must not pass for an empty table, which would then replace the real one.
    let said = output.stderr_text();
    let is_missing = ["no crontab for", "No such file"].iter().any(|sign| said.contains(sign))
        || disk.call.check_mode() && said.contains("unknown");
    Ok(if output.status == 1 && is_missing { String::new() } else { text_from_bytes(&list.checked(output)?.stdout) })
}

/// The line that the table should have; `None` for `absent`.
fn entry(args: &Arguments) -> Result<Option<String>, Failure> {
    args.at_most_one_of(&["insertafter", "insertbefore"])?;
    if args.text("state") == Some("absent") {
        return Ok(None);
    }
    let name = args.required_text("name")?;
    let job = args
        .text("job")
        .ok_or_else(|| Failure::invalid("job is required to install a cron job or variable"))?
        .trim_matches(['\r', '\n']);
    let times = ["minute", "hour", "day", "month", "weekday"].map(|field| args.text(field).unwrap_or("*"));
    let line = if args.flag("env") {
        if name.contains(' ') {
            return Err(Failure::invalid("Invalid name for environment variable"));
        }
        format!("{name}=\"{job}\"")
    } else {
        if args.get("insertafter").or(args.get("insertbefore")).is_some() {
            return Err(Failure::invalid("insertafter and insertbefore are valid only with env=yes"));
        }
        let when = match args.text("special_time") {
            Some(_) if times != ["*"; 5] => {
                return Err(Failure::invalid("You must specify time and date fields or special time."));
            }
            Some(special) => format!("@{special}"),
            None => times.join(" "),
        };
        let user =
            args.get("cron_file").map(|_| args.required_text("user").map(|user| format!("{user} "))).transpose()?;
        format!("{}{when} {}{job}", if args.flag("disabled") { "#" } else { "" }, user.unwrap_or_default())
    };
    if line.contains('\n') || name.contains('\n') {
        return Err(Failure::invalid("a cron entry and its name must each be one line"));
    }
    Ok(Some(line))
}

fn set_job(lines: &mut Vec<String>, name: &str, job: Option<String>) {
    let marker = format!("{MARKER}{name}");
    let place = match (lines.iter().position(|line| *line == marker), &job) {
        // Somebody may have deleted the job and left its marker, right above the next one.
        (Some(at), _) => at..at + 1 + usize::from(lines.get(at + 1).is_some_and(|line| !line.starts_with(MARKER))),
        // A job that was written by hand is adopted, not doubled.
        (None, Some(job)) => {
            let is_unmarked =
                |at: &usize| lines[*at] == *job && !lines[..*at].last().is_some_and(|line| line.starts_with(MARKER));
            (0..lines.len()).find(is_unmarked).map_or(lines.len()..lines.len(), |at| at..at + 1)
        }
        (None, None) => return,
    };
    lines.splice(place, job.into_iter().flat_map(|job| [marker.clone(), job]));
}

fn variable_of(line: &str) -> Option<&str> {
    line.split_once('=').map(|(name, _)| name).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}

fn set_variable(lines: &mut Vec<String>, name: &str, line: Option<String>, args: &Arguments) -> Result<(), Failure> {
    let position = |name| lines.iter().position(|line| variable_of(line) == Some(name));
    match (line, args.text("insertafter").or(args.text("insertbefore"))) {
        (None, _) => lines.retain(|line| variable_of(line) != Some(name)),
        (Some(line), _) if position(name).is_some() => {
            lines.iter_mut().filter(|old| variable_of(old) == Some(name)).for_each(|old| old.clone_from(&line));
        }
        (Some(line), Some(other)) => {
            let at = position(other).ok_or_else(|| Failure::new(format!("Variable named '{other}' not found.")))?;
            lines.insert(at + usize::from(args.get("insertafter").is_some()), line);
        }
        (Some(line), None) => lines.insert(0, line),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_is_found_by_its_marker_and_spares_the_others() {
        for (before, job, after) in [
            ("x", Some("j"), "x|#Ansible: a|j"),
            ("#Ansible: a|old|x", Some("j"), "#Ansible: a|j|x"),
            ("j|x", Some("j"), "#Ansible: a|j|x"),
            ("#Ansible: b|j", Some("j"), "#Ansible: b|j|#Ansible: a|j"),
            ("#Ansible: a|#Ansible: b|j", None, "#Ansible: b|j"),
            ("x|#Ansible: a", None, "x"),
        ] {
            let mut lines = before.split('|').map(String::from).collect();
            set_job(&mut lines, "a", job.map(String::from));
            assert_eq!(lines.join("|"), after);
        }
    }
}
