//! An archive's members are listed first, so one that is cut off or hostile fails before anything in `dest` is touched.

mod members;
mod source;
mod tar;
mod zip;
mod zip_index;

use std::path::{Path, PathBuf};

use self::members::Member;
use self::source::Source;
use super::{Body, Disk, PERMISSIONS};
use crate::host::{Output, Process};
use crate::map;
use crate::modules::{Call, Change, Failure, Module, Parameter, Report, Type};
use crate::value::Map;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The archive. With `remote_src`, a path on the host or a URL.").required(),
    Parameter::new("dest", Type::Text, "The folder to unpack into, which must exist.").required(),
    Parameter::new("remote_src", Type::Bool, "`src` is not on the controller."),
    Parameter::new("copy", Type::Bool, "The opposite of `remote_src`."),
    Parameter::new("creates", Type::Text, "Skip the task if this path exists."),
    Parameter::new("include", Type::List, "Unpack only these members."),
    Parameter::new("exclude", Type::List, "Leave out these members."),
    Parameter::new("extra_opts", Type::List, "More arguments for `tar` or `unzip`."),
    Parameter::new("keep_newer", Type::Bool, "Keep files that are newer than the archive's.").default("false"),
    Parameter::new("list_files", Type::Bool, "Return the members, as `files`.").default("false"),
    Parameter::new("validate_certs", Type::Bool, "Check the certificate of a URL.").default("true"),
    Parameter::new("decrypt", Type::Bool, "Decrypt a vaulted archive.").default("true"),
    Parameter::new("io_buffer_size", Type::Int, "Has no effect: `unzip` does the reading.").default("65536"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.unarchive",
    "Unpacks an archive with the host's GNU `tar` or `unzip`. Check mode judges only zip files.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

struct Unpacked {
    members: Vec<Member>,
    was_stale: bool,
    /// What the program did, if it ran.
    results: Option<Map>,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.args.at_most_one_of(&["copy", "remote_src"])?;
    call.args.at_most_one_of(&["include", "exclude"])?;
    let disk = &Disk::of(call).await?;
    if let Some(path) = disk.optional_path("creates").await?
        && disk.host.stat(&path).await?.is_some()
    {
        return Ok(Report::skipped(format!("skipped, since {} exists", path.display())).harmless());
    }
    let dest = &disk.path("dest").await?;
    if !disk.is_directory(dest).await? {
        return Err(Failure::new(format!("dest '{}' must be an existing dir", dest.display())));
    }
    let source = Source::find(disk).await?;
    let report = source.lend(disk, |archive: Body| async move { unpack(disk, &archive, dest).await }).await?;
    Ok(report.flatten().unwrap_or_else(|| Report::skipped("check mode judges only zip files")))
}

/// `None` if check mode cannot tell.
async fn unpack(disk: &Disk<'_>, archive: &Body, dest: &Path) -> Result<Option<Report>, Failure> {
    let args = &disk.call.args;
    let (permissions, root) = (&disk.permissions().await?, &disk.host.resolve(dest).await?);
    let handler = match archive.part(disk, 0, 4).await?.as_slice() {
        b"PK\x03\x04" | b"PK\x05\x06" => "ZipArchive",
        [0x1f, 0x8b, ..] => "TgzArchive",
        _ => "TarArchive",
    };
    let unpacked = if handler == "ZipArchive" {
        zip::unpack(disk, archive, root).await?
    } else {
        let work = |path: PathBuf| async move { tar::unpack(disk, &path, root).await };
        source::on_host(disk, archive, work).await?
    };
    let Some(Unpacked { members, was_stale, results }) = unpacked else { return Ok(None) };
    if was_stale {
        disk.call.apply(Change::default()).await?;
    }
    let is_only_foreseen = was_stale && disk.call.check_mode();
    let is_asked = |parameter: &Parameter| parameter.default.is_none() && args.get(parameter.name).is_some();
    if PERMISSIONS.iter().any(is_asked) && !is_only_foreseen {
        members::enforce(disk, root, &members, permissions).await?;
    }
    let mut report = disk.report(root, None).await?.with("dest", dest).with("src", args.required_text("src")?);
    let names = || members.into_iter().map(|member| member.name).collect::<Vec<_>>();
    report.values.entries_mut().extend(results.map(|results| ("extract_results".into(), results.into())));
    report.values.entries_mut().extend(args.flag("list_files").then(|| ("files".into(), names().into())));
    Ok(Some(report.with("handler", handler)))
}

/// Runs the program that unpacks. As in Ansible, only its success counts as a change.
async fn extract(call: &Call<'_>, process: Process) -> Result<Option<Map>, Failure> {
    let command = process.argv.clone();
    let output = call.run_unrecorded(process).await?.map(|output| checked(call, output)).transpose()?;
    Ok(output.map(|output| {
        map! { "cmd" => command, "rc" => output.status, "out" => output.stdout_text(), "err" => output.stderr_text() }
    }))
}

fn checked(call: &Call<'_>, output: Output) -> Result<Output, Failure> {
    if output.succeeded() { Ok(output) } else { Err(failed(call, output.stderr_text().trim())) }
}

fn failed(call: &Call<'_>, reason: impl std::fmt::Display) -> Failure {
    Failure::new(format!("failed to unpack {}: {reason}", call.args.text("src").unwrap_or_default()))
}
