use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use futures_util::future::{OptionFuture, join};

use super::paths::{ends_with_slash, folder_of};
use super::payload::find_source;
use super::put::Placed;
use super::{BACKUP, Disk, PERMISSIONS, Payload, Permissions, VALIDATE, duplicate, tree};
use crate::files;
use crate::host::{Algorithm, FileKind, Identity, Stat};
use crate::modules::{Call, Failure, FailureKind, Module, Parameter, Report, Type};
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
    /// The source, where it is a file of the host.
    pub on_host: Option<&'a Stat>,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    match (call.args.text("src").filter(|src| !src.is_empty()), call.args.get("content")) {
        (Some(_), Some(_)) => Err(Failure::invalid("src and content are mutually exclusive")),
        (None, None) => Err(Failure::invalid("src (or content) is required")),
        (None, Some(content)) => {
            deliver(&disk, Original { payload: bytes_of(content).into(), name: None, mode: Some(0o600), on_host: None })
                .await
        }
        (Some(_), None) if call.args.flag("remote_src") => copy_on_host(&disk).await,
        (Some(_), None) => {
            let src = find_source(call, "files")?;
            if files::is_dir(&src) {
                return tree::upload(&disk, &src).await;
            }
            let payload = Payload::from_controller(call, &src).await?;
            let original =
                Original { payload, name: src.file_name(), mode: mode_on_controller(call, &src).await?, on_host: None };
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
        duplicate::folder(disk, &src, &stat).await?
    } else {
        let payload = Payload::from_host(&src, &stat)?;
        let original = Original { payload, name: src.file_name(), mode: Some(stat.mode), on_host: Some(&stat) };
        deliver(disk, original).await?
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

pub(super) fn checksum_to_compare(disk: &Disk<'_>) -> Option<Algorithm> {
    disk.call.args.flag("force").then_some(Algorithm::Sha1)
}

/// The file that a write to `path` would replace.
pub(super) async fn look_at(disk: &Disk<'_>, path: &Path) -> Result<(PathBuf, Option<Stat>), Failure> {
    let checksum = checksum_to_compare(disk);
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
    }
    let differs = |old: &Stat| old.checksum.as_ref().is_some_and(|sum| *sum != original.payload.checksum);
    let will_write = !disk.call.check_mode() && old.as_ref().is_none_or(differs);
    let md5 = OptionFuture::from(will_write.then(|| original.payload.md5(disk.call)));
    let may_lack_folder = will_write && old.is_none();
    let (delivery, md5) = join(write_one(disk, &path, old, &original), md5).await;
    // Asking beforehand would cost each new file a round trip.
    if may_lack_folder
        && delivery.as_ref().is_err_and(|failure| failure.kind == FailureKind::Failed)
        && !disk.is_directory(folder_of(&path)).await?
    {
        return Err(missing_folder(&path));
    }
    Delivery { md5: md5.flatten(), ..delivery? }.report(disk).await
}

pub(super) fn missing_folder(dest: &Path) -> Failure {
    Failure::new(format!("Destination directory {} does not exist", folder_of(dest).display()))
}

/// What became of one file.
pub(super) struct Delivery {
    path: PathBuf,
    old: Option<Stat>,
    /// `None` if `force: false` kept the old file.
    checksum: Option<String>,
    /// If it is known without asking the host.
    md5: Option<String>,
    is_from_host: bool,
    placed: Placed,
}

pub(super) async fn write_one(
    disk: &Disk<'_>,
    path: &Path,
    old: Option<Stat>,
    original: &Original<'_>,
) -> Result<Delivery, Failure> {
    let Original { payload, mode, on_host, .. } = original;
    let kept = Delivery {
        path: path.into(),
        old,
        checksum: None,
        md5: None,
        is_from_host: on_host.is_some(),
        placed: Placed::default(),
    };
    let (call, old) = (disk.call, kept.old.as_ref());
    if old.is_some() && !call.args.flag("force") {
        return Ok(kept);
    }
    let is_same = old.is_some_and(|old| old.checksum.as_ref() == Some(&payload.checksum));
    if let Some(expected) = call.args.text("checksum").filter(|expected| *expected != payload.checksum)
        && !is_same
        && !call.check_mode()
    {
        let failure = Failure::new("Copied file does not match the expected checksum. Transfer failed.");
        return Err(failure.with("checksum", &payload.checksum).with("expected_checksum", expected));
    }
    let mut permissions = file_permissions(disk, *mode).await?;
    if let Some(source) = on_host.filter(|_| !is_same) {
        // As in Ansible, the copy has its source's times, and takes nothing from a file that it replaces.
        if old.is_some() {
            let Identity { uid, gid, .. } = *disk.identity().await?;
            permissions = permissions.or_those_of(&Stat { uid, gid, ..source.clone() });
        }
        permissions = permissions.with_times_of(source);
    }
    let placed = disk.put(path, old, payload, &permissions).await?;
    Ok(Delivery { checksum: Some(payload.checksum.clone()), placed, ..kept })
}

impl Delivery {
    pub(super) async fn report(self, disk: &Disk<'_>) -> Result<Report, Failure> {
        let Self { path, old, checksum, md5, is_from_host, placed: Placed { backup, written } } = self;
        let is_same = old.as_ref().is_some_and(|old| old.checksum == checksum);
        let report = match checksum {
            None if is_from_host => disk.describe(old).await?.with("msg", "file already exists"),
            None => Report::default(),
            Some(_) if is_same && !is_from_host => disk.report(&path, old).await?.with("path", &*path),
            Some(_) if !is_same && disk.call.check_mode() => disk.describe(old.filter(|_| is_from_host)).await?,
            Some(_) => {
                let written = match written.filter(|_| md5.is_some()) {
                    None => disk.inspect(&path, false, md5.is_none().then_some(Algorithm::Md5)).await?,
                    known => known,
                };
                let md5 = md5.or_else(|| written.as_ref()?.checksum.clone());
                disk.describe(written).await?.with("md5sum", md5)
            }
        };
        let report = checksum.into_iter().fold(report, |report, checksum| report.with("checksum", checksum));
        Ok(report.with("dest", path).with_backup(backup))
    }
}
