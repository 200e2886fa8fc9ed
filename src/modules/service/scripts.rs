//! Services that are scripts in /etc/init.d: OpenRC's, and those of System V.

use std::path::Path;

use super::{action, change, not_found, resulting, settle};
use crate::host::{Observer, Process};
use crate::modules::process::words;
use crate::modules::{Call, Failure, Report};

const FOLDER: &str = "/etc/init.d";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavour {
    OpenRc,
    SystemV,
}

pub async fn run(call: &Call<'_>, flavour: Flavour) -> Result<Report, Failure> {
    let (args, host) = (&call.args, call.host().await?);
    let name = super::name(args)?.ok_or_else(|| Failure::invalid("missing required arguments: name"))?;
    let exists = host.stat(Path::new(FOLDER).join(name)).await?.is_some();
    // In check mode, an earlier task may be about to install it.
    if name.contains('/') || name.starts_with('-') || !exists && !call.check_mode() {
        return Err(not_found(name));
    }
    let mut report = Report::default().with("name", name);
    if let Some(enabled) = args.optional_flag("enabled") {
        for process in boot_changes(&host, flavour, name, args.text("runlevel").unwrap_or("default"), enabled).await? {
            change(call, process, if enabled { "enable" } else { "disable" }, name).await?;
        }
        report = report.with("enabled", enabled);
    }
    let Some(state) = args.text("state") else { return Ok(report) };

    let extra = words::split(args.text("arguments").unwrap_or_default())?;
    let perform = |verb: &'static str| {
        let mut process = script(name, verb);
        process.argv.extend(extra.iter().cloned());
        change(call, process, verb, name)
    };
    match (action(state, exists && is_running(&host, name, args.text("pattern")).await?), args.int("sleep")) {
        (Some("restart"), Some(_)) if !call.check_mode() => {
            perform("stop").await?;
            tokio::time::sleep(args.seconds("sleep")).await;
            settle::after(call, perform("start")).await?;
        }
        (Some(verb @ ("start" | "restart")), _) => settle::after(call, perform(verb)).await?,
        (Some(verb), _) => perform(verb).await?,
        (None, _) => {}
    }
    Ok(report.with("state", resulting(state)))
}

/// A daemon must not keep the login folder busy.
fn script(name: &str, verb: &str) -> Process {
    Process { directory: Some("/".into()), ..Process::new([&format!("{FOLDER}/{name}"), verb]) }
}

async fn is_running(host: &Observer, name: &str, pattern: Option<&str>) -> Result<bool, Failure> {
    Ok(match pattern {
        Some(pattern) => host.probe(Process::new(["ps", "-A", "-o", "args"])).await?.stdout_text().contains(pattern),
        None => host.probe(script(name, "status")).await?.succeeded(),
    })
}

/// The commands that make the service start at boot, or not; none if that is already so.
async fn boot_changes(
    host: &Observer,
    flavour: Flavour,
    name: &str,
    runlevel: &str,
    wanted: bool,
) -> Result<Vec<Process>, Failure> {
    let links = match flavour {
        Flavour::OpenRc => format!("runlevels/{runlevel}/{name}"),
        Flavour::SystemV => format!("rc[2-5S].d/S[0-9][0-9]{name}"),
    };
    if host.glob(Path::new("/etc"), Path::new(&links)).await?.is_empty() != wanted {
        return Ok(Vec::new());
    }
    let commands: &[&[&str]] = match (flavour, host.stat("/usr/sbin/update-rc.d").await?.is_some(), wanted) {
        (Flavour::OpenRc, _, true) => &[&["rc-update", "add", name, runlevel]],
        (Flavour::OpenRc, _, false) => &[&["rc-update", "delete", name, runlevel]],
        (Flavour::SystemV, true, true) => &[&["update-rc.d", name, "defaults"], &["update-rc.d", name, "enable"]],
        (Flavour::SystemV, true, false) => &[&["update-rc.d", name, "disable"]],
        (Flavour::SystemV, false, true) => &[&["chkconfig", "--add", name], &["chkconfig", name, "on"]],
        (Flavour::SystemV, false, false) => &[&["chkconfig", name, "off"]],
    };
    Ok(commands.iter().map(|words| Process::new(words.iter().copied())).collect())
}
