use std::path::Path;

use super::program::{Program, one_line};
use crate::host::{FileKind, Write};
use crate::map;
use crate::modules::files::{Disk, Permissions, TextFile};
use crate::modules::{Call, Change, Diff, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The zone, such as `Europe/Paris`.").required(),
    Parameter::unsupported("hwclock", Type::Text).aliases(&["rtc"]),
];

pub static MODULE: Module =
    Module::new("community.general.timezone", "Sets the time zone.", &[PARAMETERS], |call| Box::pin(run(call)));

const ZONES: &str = "/usr/share/zoneinfo";
const LOCAL_TIME: &str = "/etc/localtime";

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (disk, name) = (Disk::of(call).await?, one_line(&call.args, "name")?);
    let zone = Path::new(ZONES).join(name);
    let is_zone = !name.starts_with('/') && !name.contains("..");
    let (definition, link, systemd) = tokio::try_join!(
        disk.host.stat(&zone),
        disk.host.inspect(LOCAL_TIME, false, None),
        disk.host.stat("/run/systemd/system"),
    )?;
    if !is_zone || definition.is_none_or(|stat| stat.kind != FileKind::File) {
        return Err(Failure::new(format!("the time zone '{name}' is not in {ZONES}; is tzdata installed?")));
    }
    // The link is all that timedatectl would go by, after waking a daemon.
    let target = link.and_then(|link| link.link_target);
    let linked = target.as_ref().and_then(|target| target.to_str()?.split_once("zoneinfo/")).map(|(_, name)| name);
    if systemd.is_some() && linked == Some(name) {
        return Ok(report(name, name));
    }
    let status = disk.host.probe_if_installed(Program::new(&["timedatectl", "status"]).0).await?;
    let status = status.filter(|output| output.succeeded()).unwrap_or_default().stdout_text();
    let before = match status.lines().find_map(|line| line.trim().strip_prefix("Time zone: ")?.split(' ').next()) {
        Some(current) if current == name => name.to_owned(),
        Some(current) => {
            Program::new(&["timedatectl", "set-timezone", name]).apply_showing(call, "timezone", current, name).await?;
            current.to_owned()
        }
        None => {
            let file = TextFile::open(&disk, "/etc/timezone".as_ref()).await?;
            set_without_systemd(&disk, name, &zone, &file).await?;
            linked.or(file.text.split_whitespace().next()).unwrap_or("n/a").to_owned()
        }
    };
    Ok(report(&before, name))
}

/// Playbooks read the old zone from `diff`, which Ansible returns even without `--diff`.
fn report(before: &str, after: &str) -> Report {
    Report::default().with("diff", map! { "before" => map! { "name" => before }, "after" => map! { "name" => after } })
}

async fn set_without_systemd(disk: &Disk<'_>, name: &str, zone: &Path, file: &TextFile) -> Result<(), Failure> {
    let current = disk.host.resolve(LOCAL_TIME).await?;
    if current != disk.host.resolve(zone).await? {
        let link = Change::from(Write::Link { path: LOCAL_TIME.into(), target: zone.into(), hard: false });
        let [before, after] = [&current, zone].map(|path| format!("{}\n", path.display()));
        disk.call.apply(link.showing(Diff::of_text(LOCAL_TIME, before, after))).await?;
    }
    if file.stat.is_some() && file.text.trim() != name {
        file.write(disk, &format!("{name}\n"), &Permissions::default()).await?;
    }
    Ok(())
}
