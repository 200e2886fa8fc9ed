use std::path::Path;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use super::reconnect::{Patience, ask};
use super::words;
use crate::expect_reply;
use crate::host::{Observer, Output, Process, Write};
use crate::modules::{Arguments, Call, Change, Failure, FailureKind, Module, Parameter, Report, Restart, Type};

pub static REBOOT: Module =
    Module::new("ansible.builtin.reboot", "Reboots the host and waits until it is back.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

const PARAMETERS: &[Parameter] = &[
    Parameter::new("reboot_timeout", Type::Int, "Seconds to come back, and again to pass `test_command`.")
        .default("600"),
    Parameter::new("pre_reboot_delay", Type::Int, "Seconds of warning, rounded down to minutes.").default("0"),
    Parameter::new("post_reboot_delay", Type::Int, "Seconds before the first try to reconnect.").default("0"),
    Parameter::new("connect_timeout", Type::Int, "Seconds before a silent connection is given up.").default("10"),
    Parameter::new("msg", Type::Text, "What users who are logged in are told.").default("Reboot initiated by Ansible"),
    Parameter::new("test_command", Type::Text, "Must succeed before the host counts as back.").default("whoami"),
    Parameter::new("boot_time_command", Type::Text, "Prints something that is different after each boot.")
        .default("cat /proc/sys/kernel/random/boot_id"),
    Parameter::new("reboot_command", Type::Text, "A command line to use in place of `shutdown`."),
    Parameter::new("search_paths", Type::List, "The folders to look for the command in.")
        .default("/sbin,/bin,/usr/sbin,/usr/bin,/usr/local/sbin"),
];

/// A command that takes the machine down may never return, nor the connection close.
const TIME_TO_BEGIN: Duration = Duration::from_secs(20);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    if host.is_controller() {
        let message = "Running reboot with local connection would reboot the control node.";
        return Err(Failure::invalid(message).with("rebooted", false).with("elapsed", 0));
    }
    if call.check_mode() {
        call.note_restart(Restart::of("the machine"));
        call.apply(Change::default()).await?;
        return Ok(Report::default().with("rebooted", true).with("elapsed", 0));
    }
    let (line, boot_command) = (command_line(args, &host).await?, args.required_text("boot_time_command")?);
    let before = ask(call, boot_command).await?.stdout;

    let started = Instant::now();
    // Past its time it is left running: dropping the request would kill it.
    let mut rebooting = Box::pin(call.prepare(Write::Run(Process::new(["/bin/sh", "-c", &line]))));
    match timeout(TIME_TO_BEGIN, &mut rebooting).await {
        Ok(Ok(Some(reply))) => refusal(&expect_reply!(reply, Output)?).map_or(Ok(()), Err)?,
        Ok(Err(failure)) if failure.kind != FailureKind::Unreachable => return Err(failure),
        _ => {}
    }
    call.note_restart(Restart::of("the machine"));
    sleep(args.seconds("post_reboot_delay")).await;

    let patience = Patience {
        total: args.seconds("reboot_timeout"),
        silence: args.seconds("connect_timeout"),
        pause: Duration::from_secs(1),
    };
    let late = |what: &str, seen: String| {
        let message = format!("Timed out waiting for {what} (timeout={}): {seen}", patience.total.as_secs());
        Failure::new(message).with("rebooted", true).with("elapsed", started.elapsed().as_secs())
    };
    let has_booted = |now: &Output| match now.stdout == before || now.stdout.is_empty() {
        true => Err("it has not booted again".to_owned()),
        false => Ok(()),
    };
    patience.repeat(call, boot_command, has_booted).await.map_err(|seen| late("last boot time check", seen))?;
    let test = patience.repeat(call, args.required_text("test_command")?, |_| Ok(()));
    test.await.map_err(|seen| late("post-reboot test command", seen))?;
    call.apply(Change::default()).await?;
    Ok(Report::default().with("rebooted", true).with("elapsed", started.elapsed().as_secs()))
}

/// A command that the shutdown itself killed has not failed.
fn refusal(output: &Output) -> Option<Failure> {
    (1..=128).contains(&output.status).then(|| {
        let said = format!("{}{}", output.stdout_text(), output.stderr_text());
        Failure::new(format!("Reboot command failed: {}", said.trim())).with("rebooted", false).with("elapsed", 0)
    })
}

async fn command_line(args: &Arguments, host: &Observer) -> Result<String, Failure> {
    let minutes = args.seconds("pre_reboot_delay").as_secs() / 60;
    let usual = words::join(&["-r".into(), minutes.to_string(), args.required_text("msg")?.into()])?;
    let choices = match args.text("reboot_command").map(str::trim) {
        Some(line) => vec![line.split_once(' ').unwrap_or((line, ""))],
        // BusyBox has only the second.
        None => vec![("shutdown", usual.as_str()), ("reboot", "")],
    };
    let folders = args.texts("search_paths");
    for (program, arguments) in &choices {
        for path in folders.iter().map(|folder| Path::new(folder).join(program)) {
            if host.stat(&path).await?.is_some() {
                return Ok(format!("{} {arguments}", words::join(&[path.to_string_lossy().into()])?));
            }
        }
    }
    Err(Failure::new(format!("Unable to find command \"{}\" in search paths: {}", choices[0].0, folders.join(", "))))
}
