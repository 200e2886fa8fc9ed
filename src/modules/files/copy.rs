use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::paths::{ends_with_slash, folder_of};
use super::payload::find_source;
use super::{BACKUP, Disk, PERMISSIONS, Payload, Permissions, VALIDATE, tree};
use crate::files;
use crate::host::{Algorithm, FileKind, Stat};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{JsonStyle, Value, bytes_from_text};

/// What `copy` and `template` both take.
pub(super) const DESTINATION: &[Parameter] = &[
    Parameter::new("dest", Type::Text, "The path on the host, or a folder to put the file in.").required(),
    Parameter::new("force", Type::Bool, "Replace a file that differs. If false, only a missing one is written.")
        .default("true"),
    Parameter::new("follow", Type::Bool, "Write through a link at `dest` instead of replacing it.").default("false"),
    Parameter::new("directory_mode", Type::Any, "The mode of the folders that are created."),
    Parameter::new("checksum", Type::Text, "The SHA-1 that the content must have."),
    BACKUP,
    VALIDATE,
];

const SOURCE: &[Parameter] = &[
    Parameter::new("src", Type::Text, "A file or folder. With a final slash, only what is inside the folder."),
    Parameter::new("content", Type::Any, "The content, instead of `src`. A list or mapping is written as JSON."),
    Parameter::new("remote_src", Type::Bool, "`src` is on the host, not on the controller.").default("false"),
    Parameter::new(
        "local_follow",
        Type::Bool,
        "Copy what links in a folder lead to. The default, unless `remote_src`.",
    ),
    Parameter::new("decrypt", Type::Bool, "Decrypt vaulted sources.").default("true"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.copy",
    "Copies files, folders or text to the host. `mode: preserve` keeps the source's mode.",
    &[SOURCE, DESTINATION, PERMISSIONS],
    |call| Box::pin(run(call)),
);

/// A file to deliver.
pub(super) struct Original<'a> {
    pub payload: Payload,
    /// Its name inside a `dest` that is a folder.
    pub name: Option<&'a OsStr>,
    pub mode: Option<u32>,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    match (call.args.text("src").filter(|src| !src.is_empty()), call.args.get("content")) {
        (Some(_), Some(_)) => Err(Failure::invalid("src and content are mutually exclusive")),
        (None, None) => Err(Failure::invalid("src (or content) is required")),
        (None, Some(content)) => {
            deliver(&disk, Original { payload: bytes_of(content).into(), name: None, mode: Some(0o600) }).await
        }
        (Some(_), None) if call.args.flag("remote_src") => copy_on_host(&disk).await,
        (Some(_), None) => {
            let src = find_source(call, "files")?;
            if files::is_dir(&src) {
                return tree::upload(&disk, &src).await;
            }
            let payload = Payload::from_controller(call, &src).await?;
            let original = Original { payload, name: src.file_name(), mode: mode_on_controller(call, &src).await? };
            Ok(deliver(&disk, original).await?.with("src", src.as_path()))
        }
    }
}

fn bytes_of(content: &Value) -> Vec<u8> {
    match content {
        Value::List(_) | Value::Map(_) => JsonStyle::one_line().write(content).into_bytes(),
        _ => bytes_from_text(&content.to_string()),
    }
}

async fn copy_on_host(disk: &Disk<'_>) -> Result<Report, Failure> {
    let src = disk.path("src").await?;
    let stat = disk.inspect(&src, true, Some(Algorithm::Sha1)).await?;
    let stat = stat.ok_or_else(|| Failure::new(format!("Source {} not found", src.display())))?;
    let report = if stat.kind == FileKind::Directory {
        tree::duplicate(disk, &src, &stat).await?
    } else {
        let payload = Payload::from_host(&src, &stat)?;
        deliver(disk, Original { payload, name: src.file_name(), mode: Some(stat.mode) }).await?
    };
    Ok(report.with("src", src))
}

fn preserves_mode(call: &Call<'_>) -> bool {
    call.args.text("mode") == Some("preserve")
}

pub(super) async fn mode_on_controller(call: &Call<'_>, path: &Path) -> Result<Option<u32>, Failure> {
    if !preserves_mode(call) {
        return Ok(None);
    }
    Ok(call.controller().await?.stat(path).await?.map(|stat| stat.mode))
}

/// The task's permissions, for a file whose source has `source_mode`.
pub(super) async fn file_permissions(disk: &Disk<'_>, source_mode: Option<u32>) -> Result<Permissions, Failure> {
    if preserves_mode(disk.call) {
        return disk.permissions_with(source_mode.map(Value::from).as_ref()).await;
    }
    disk.permissions().await
}

pub(super) async fn folder_permissions(disk: &Disk<'_>) -> Result<Permissions, Failure> {
    disk.permissions_with(disk.call.args.get("directory_mode")).await
}

/// The file that a write to `path` would replace.
pub(super) async fn look_at(disk: &Disk<'_>, path: &Path) -> Result<(PathBuf, Option<Stat>), Failure> {
    let checksum = disk.call.args.flag("force").then_some(Algorithm::Sha1);
    if disk.call.args.flag("follow") {
        return disk.follow(path, checksum).await;
    }
    Ok((path.into(), disk.inspect(path, false, checksum).await?))
}

/// Puts one file at the task's `dest`, or inside it.
pub(super) async fn deliver(disk: &Disk<'_>, original: Original<'_>) -> Result<Report, Failure> {
    let dest = disk.path("dest").await?;
    let (mut path, mut old) = look_at(disk, &dest).await?;
    let is_folder = match old.as_ref().map(|old| old.kind) {
        Some(FileKind::Link) => disk.is_directory(&dest).await?,
        kind => kind == Some(FileKind::Directory),
    };
    if is_folder || ends_with_slash(&dest) {
        let name = original.name.ok_or_else(|| Failure::new("can not use content with a dir as dest"))?;
        if !is_folder {
            disk.create_directory(&dest, &folder_permissions(disk).await?).await?;
        }
        (path, old) = look_at(disk, &dest.join(name)).await?;
    } else if old.is_none() && !disk.call.check_mode() && !disk.is_directory(folder_of(&path)).await? {
        // In check mode, an earlier task may have been about to create it.
        return Err(Failure::new(format!("Destination directory {} does not exist", folder_of(&path).display())));
    }
    write_one(disk, &path, old, original).await
}

pub(super) async fn write_one(
    disk: &Disk<'_>,
    path: &Path,
    old: Option<Stat>,
    original: Original<'_>,
) -> Result<Report, Failure> {
    let Original { payload, mode, .. } = original;
    if old.is_some() && !disk.call.args.flag("force") {
        return Ok(Report::default().with("dest", path));
    }
    let is_same = old.as_ref().is_some_and(|old| old.checksum.as_ref() == Some(&payload.checksum));
    if let Some(expected) = disk.call.args.text("checksum").filter(|expected| !is_same && *expected != payload.checksum)
    {
        let failure = Failure::new("Copied file does not match the expected checksum. Transfer failed.");
        return Err(failure.with("checksum", payload.checksum).with("expected_checksum", expected));
    }
    let backup = disk.put(path, old.as_ref(), &payload, &file_permissions(disk, mode).await?).await?;
    let report = if is_same {
        disk.report(path, old).await?.with("path", path)
    } else if disk.call.check_mode() {
        Report::default()
    } else {
        let written = disk.inspect(path, false, Some(Algorithm::Md5)).await?;
        let md5 = written.as_ref().and_then(|stat| stat.checksum.clone());
        disk.describe(written).await?.with("md5sum", md5)
    };

    Ok(report.with("dest", path).with("checksum", payload.checksum).with_backup(backup))
}
