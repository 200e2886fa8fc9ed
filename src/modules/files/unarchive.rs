//! An archive is first unpacked into a private folder. That shows what it holds under every option,
//! whatever its format, and a broken or hostile one fails there, before anything in `dest` is touched.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;

use super::archive::Archive;
use super::disk::{Scratch, command_on};
use super::payload::find_source;
use super::together::{IN_FLIGHT, together};
use super::{Disk, PERMISSIONS, Payload};
use crate::host::{Algorithm, Attributes, Entry, FileKind, Output, Stat, Write};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::{files, map};

/// With more entries at its top, an archive is quicker unpacked again than moved.
const MOST_MOVES: usize = 256;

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
    "Unpacks an archive with the host's GNU `tar` or `unzip`. Skipped in check mode.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.args.at_most_one_of(&["copy", "remote_src"])?;
    let disk = &Disk::of(call).await?;
    if let Some(path) = disk.optional_path("creates").await?
        && disk.host.stat(&path).await?.is_some()
    {
        return Ok(Report::skipped(format!("skipped, since {} exists", path.display())).harmless());
    }
    let dest = &disk.path("dest").await?;
    let Some(folder) = disk.host.stat(dest).await?.filter(|stat| stat.kind == FileKind::Directory) else {
        return Err(Failure::new(format!("dest '{}' must be an existing dir", dest.display())));
    };
    let source = &Source::find(disk).await?;
    // Where the archive is surely wanted, the trial is made inside `dest`, from where it can be moved into place.
    let is_inside = folder.readable
        && folder.writable
        && (call.args.get("creates").is_some() || disk.host.list(dest).await?.is_empty());
    let place = if is_inside { Scratch::FolderIn(dest) } else { roomy_place(disk).await? };
    let work = |scratch: PathBuf| async move { unpack(disk, source, &scratch, is_inside, dest).await };
    let Some((report, itself)) = disk.with_scratch(place, work).await? else {
        return Ok(Report::skipped("unarchive does not support check mode"));
    };
    // Removing the trial has given `dest` a new time.
    if let Some(itself) = itself.filter(|_| is_inside) {
        let attributes = Attributes { modified: Some(itself.modified), ..Attributes::default() };
        call.prepare(Write::Attributes { path: dest.clone(), follow: true, attributes }).await?;
    }
    Ok(report)
}

/// `/tmp` is often small, and held in memory.
async fn roomy_place(disk: &Disk<'_>) -> Result<Scratch<'static>, Failure> {
    let usual = Path::new("/var/tmp");
    let is_chosen = disk.identity().await?.environment.iter().any(|(name, _)| name == "TMPDIR");
    let is_usable = !is_chosen && disk.host.stat(usual).await?.is_some_and(|stat| stat.writable);
    Ok(if is_usable { Scratch::FolderIn(usual) } else { Scratch::Folder })
}

/// Also returns what the archive says of the folder itself, as one made by `tar -C FOLDER .` does.
async fn unpack(
    disk: &Disk<'_>,
    source: &Source,
    scratch: &Path,
    is_inside: bool,
    dest: &Path,
) -> Result<(Report, Option<Stat>), Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let permissions = &disk.permissions().await?;
    let path = source.obtain(disk, scratch).await?;
    let handler = match disk.host.read_part(&path, 0, 4).await?.as_slice() {
        b"PK\x03\x04" | b"PK\x05\x06" => "ZipArchive",
        [0x1f, 0x8b, ..] => "TgzArchive",
        _ => "TarArchive",
    };
    let archive = Archive { is_zip: handler == "ZipArchive", path, args };
    let trial = scratch.join("trial");
    call.prepare(Write::Directory { path: trial.clone(), attributes: Default::default() }).await?;
    let members = archive.try_out(disk, &trial).await?;
    let named: HashSet<PathBuf> = members.iter().map(|name| files::normalize(name.as_ref())).collect();
    let root = &disk.host.resolve(dest).await?;
    let itself = if named.contains(Path::new("")) { disk.host.stat(&trial).await? } else { None };
    let tops = disk.host.list(&trial).await?;
    let is_missing = async |top: &Entry| Ok(disk.host.inspect(root.join(&top.path), false, None).await?.is_none());
    let missing =
        together(tops.iter().take(MOST_MOVES).map(|top| is_missing(top).boxed()).collect(), IN_FLIGHT).await?;
    // If it must be unpacked anyway, no file needs to be read. Folders are still looked at, for links.
    let is_new = missing.contains(&true);
    let entries = disk.host.walk(&trial, None, false, (!is_new).then_some(Algorithm::Sha1)).await?;
    let is_locked = entries.iter().any(|entry| entry.stat.kind == FileKind::Directory && !entry.stat.writable);
    if is_locked {
        // Or the trial could not be removed.
        call.run_unrecorded(command_on(&["chmod", "-R", "u+rwX"], &trial)).await?;
    }
    // Otherwise new files belong to whoever unpacks them, or to their folder's group.
    let has_owners = !archive.is_zip && disk.identity().await?.uid == 0;
    let is_moved = is_inside && is_new && !is_locked && tops.len() <= MOST_MOVES && !missing.contains(&false);
    let compared = entries.iter().filter(|entry| !is_moved && (!is_new || entry.stat.kind == FileKind::Directory));
    let comparisons =
        compared.map(|entry| is_in_place(disk, root, entry, named.contains(&entry.path), has_owners).boxed());
    let process = archive.extraction(root);
    let (command, mut output) = (process.argv.clone(), None);
    if is_moved {
        move_into_place(disk, &trial, &tops, root).await?;
        if let Some(Stat { mode, uid, gid, .. }) = itself {
            let (uid, gid) = (has_owners.then_some(uid), has_owners.then_some(gid));
            let attributes = Attributes { mode: Some(mode), uid, gid, ..Attributes::default() };
            call.apply(Write::Attributes { path: root.clone(), follow: false, attributes }).await?;
        }
        output = Some(Output::default());
    } else if together(comparisons.collect(), IN_FLIGHT).await?.contains(&false) || is_new {
        output = call.run(process).await?.map(|output| archive.checked(output)).transpose()?;
    }
    let results = output.map(|output| {
        map! { "cmd" => command, "rc" => output.status, "out" => output.stdout_text(), "err" => output.stderr_text() }
    });
    if PERMISSIONS.iter().any(|parameter| parameter.default.is_none() && args.get(parameter.name).is_some()) {
        // Folders that the archive only implies are left alone, except at the top.
        let paths = entries.iter().filter(|entry| {
            entry.stat.kind != FileKind::Directory
                || named.contains(&entry.path)
                || entry.path.components().count() == 1
        });
        let paths = paths.map(|entry| (&entry.path, is_moved.then_some(&entry.stat)));
        let jobs = paths.chain(named.get(Path::new("")).map(|top| (top, None))).map(|(path, known)| {
            let path = root.join(path);
            async move {
                if let Some(stat) = known {
                    return disk.enforce(&path, stat, permissions).await;
                }
                let Some(stat) = disk.host.inspect(&path, false, None).await? else { return Ok(()) };
                disk.enforce(&path, &stat, permissions).await
            }
            .boxed()
        });
        together(jobs.collect(), IN_FLIGHT).await?;
    }
    let mut report = disk.report(root, None).await?.with("dest", dest).with("src", args.required_text("src")?);
    report.values.entries_mut().extend(results.map(|results| ("extract_results".into(), results.into())));
    report.values.entries_mut().extend(args.flag("list_files").then(|| ("files".into(), members.into())));
    Ok((report.with("handler", handler), itself.filter(|_| call.has_changed())))
}

async fn move_into_place(disk: &Disk<'_>, trial: &Path, tops: &[Entry], dest: &Path) -> Result<(), Failure> {
    let moves = tops.iter().map(|top| Write::Rename { from: trial.join(&top.path), to: dest.join(&top.path) });
    together(moves.map(|write| disk.call.apply(write).boxed()).collect(), IN_FLIGHT).await.map(drop)
}

enum Source {
    Controller(PathBuf),
    Web(String),
    Host(PathBuf),
}

impl Source {
    async fn find(disk: &Disk<'_>) -> Result<Self, Failure> {
        let args = &disk.call.args;
        let src = args.required_text("src")?;
        if !args.optional_flag("copy").map_or(args.flag("remote_src"), |copy| !copy) {
            return Ok(Self::Controller(find_source(disk.call, "files")?));
        }
        if src.contains("://") {
            return Ok(Self::Web(src.into()));
        }
        let path = disk.host.resolve(disk.path("src").await?).await?;
        let found = disk.host.stat(&path).await?;
        found.map(|_| Self::Host(path)).ok_or_else(|| Failure::new(format!("Source '{src}' does not exist")))
    }

    /// The archive's path on the host.
    async fn obtain(&self, disk: &Disk<'_>, scratch: &Path) -> Result<PathBuf, Failure> {
        let staged = scratch.join("archive");
        match self {
            Self::Controller(path) => Payload::from_controller(disk.call, path).await?.stage(disk, &staged).await?,
            Self::Web(url) => disk.download(url, &staged).await?,
            Self::Host(path) => return Ok(path.clone()),
        }
        Ok(staged)
    }
}

/// Whether `dest` has this entry already. Fails if a link there would carry it elsewhere.
async fn is_in_place(
    disk: &Disk<'_>,
    dest: &Path,
    entry: &Entry,
    is_named: bool,
    has_owners: bool,
) -> Result<bool, Failure> {
    let path = dest.join(&entry.path);
    let Some(found) = disk.host.inspect(&path, false, Some(Algorithm::Sha1)).await? else { return Ok(false) };
    if entry.stat.kind == FileKind::Directory && found.kind == FileKind::Link {
        let target = disk.host.resolve(&path).await?;
        if !target.starts_with(dest) {
            return Err(Failure::new(format!(
                "refusing to unpack through {}, a link to {} outside dest",
                path.display(),
                target.display()
            )));
        }
        return Ok(true);
    }
    let is_implied = entry.stat.kind == FileKind::Directory && !is_named;
    Ok(found.kind == entry.stat.kind && (is_implied || is_alike(&entry.stat, &found, &disk.call.args, has_owners)))
}

/// What the task sets itself is not the archive's to decide.
fn is_alike(packed: &Stat, found: &Stat, args: &Arguments, has_owners: bool) -> bool {
    let is_file = packed.kind == FileKind::File;
    if is_file && args.flag("keep_newer") && found.modified >= packed.modified {
        return true;
    }
    // A folder takes the setgid bit from its parent, and so differs by where it is unpacked.
    let compared_bits = if is_file { 0o7777 } else { 0o1777 };
    (packed.checksum == found.checksum && packed.link_target == found.link_target)
        && (!is_file || packed.modified.seconds == found.modified.seconds)
        && (args.get("mode").is_some() || (packed.mode ^ found.mode) & compared_bits == 0)
        && (!has_owners || args.get("owner").is_some() || packed.uid == found.uid)
        && (!has_owners || args.get("group").is_some() || packed.gid == found.gid)
}
