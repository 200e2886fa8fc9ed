//! `copy` of a whole folder.
//!
//! The destination is asked about the source's entries only, many at once. Walking it instead
//! would hash all of `/etc` for the sake of three files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use tokio::sync::Semaphore;

use super::copy::{Delivery, Original, file_permissions, folder_permissions, look_at, write_one};
use super::disk::whole_tree;
use super::paths::ends_with_slash;
use super::together::{IN_FLIGHT, together};
use super::{Body, Disk, PIECE, Payload, Permissions, links, new_tree};
use crate::host::{Algorithm, Entry, FileKind, Stat};
use crate::modules::{Failure, Report};
use crate::value::Value;

/// For one host. A large file counts with the two pieces of it that are in memory.
const BYTES_IN_FLIGHT: usize = 20 << 20;

/// From the controller to the host.
pub async fn upload(disk: &Disk<'_>, src: &Path) -> Result<Report, Failure> {
    let (call, dest) = (disk.call, disk.path("dest").await?);
    let follow = call.args.optional_flag("local_follow").unwrap_or(true);
    let entries = whole_tree(&call.controller().await?, src, follow, None).await?;
    let root = &root_of(src, ends_with_slash(Path::new(call.args.required_text("src")?)), &dest);
    let permissions = &folder_permissions(disk).await?;
    ensure_folder(disk, root, permissions, false).await?;
    for level in folders_by_depth(&entries) {
        let jobs = level.into_iter().map(|index| {
            // Ansible leaves a folder that exists as it is, unless it is an empty one in the source.
            let path = &entries[index].path;
            let is_empty = entries.get(index + 1).is_none_or(|next| !next.path.starts_with(path));
            async move { ensure_folder(disk, &root.join(path), permissions, is_empty).await }.boxed()
        });
        together(jobs.collect(), IN_FLIGHT).await?;
    }
    let files: Vec<&Entry> = entries.iter().filter(|entry| entry.stat.kind != FileKind::Directory).collect();
    let room = &Semaphore::new(BYTES_IN_FLIGHT);
    let upload = async |entry: &Entry| {
        let _room = room.acquire_many(entry.stat.size.min(2 * PIECE) as u32).await;
        upload_entry(disk, src, root, entry).await
    };
    let jobs = files.iter().map(|entry| upload(entry).boxed());
    let report = match <[_; 1]>::try_from(disk.write_many(jobs.collect()).await?) {
        Ok([Some(only)]) => only.report(disk).await?,
        _ => Report::default().with("dest", dest.join("")),
    };
    Ok(report.with("src", src))
}

async fn upload_entry(disk: &Disk<'_>, src: &Path, root: &Path, entry: &Entry) -> Result<Option<Delivery>, Failure> {
    let (from, to) = (src.join(&entry.path), root.join(&entry.path));
    if let Some(target) = &entry.stat.link_target {
        return links::mirror(disk, &to, target).await.map(|()| None);
    }
    if entry.stat.kind != FileKind::File {
        return Err(Failure::new(format!("{} is not a file, a folder or a link", from.display())));
    }
    let (path, old) = look_at(disk, &to).await?;
    let payload = Payload::from_controller(disk.call, &from).await?;
    let original = Original { payload, name: None, mode: Some(entry.stat.mode), on_host: None };
    write_one(disk, &path, old, &original).await.map(Some)
}

/// From one folder of the host to another. What is copied keeps its mode; the task's goes to `dest` itself.
pub async fn duplicate(disk: &Disk<'_>, src: &Path, src_stat: &Stat) -> Result<Report, Failure> {
    let (args, dest) = (&disk.call.args, disk.path("dest").await?);
    let root = &root_of(src, ends_with_slash(src), &dest);
    let is_new = disk.host.inspect(root, false, None).await?.is_none();
    let entries = whole_tree(&disk.host, src, args.flag("local_follow"), None).await?;
    let owners = &disk.permissions_with(None).await?;
    let shown = match (disk.is_directory(&dest).await?, ends_with_slash(src)) {
        (true, true) => dest.join(""),
        (true, false) => root.clone(),
        (false, _) => dest.clone(),
    };
    ensure_folder(disk, &dest, owners, false).await?;
    duplicate_entry(disk, src, root.clone(), src_stat, owners, false).await?;
    if !is_new && args.get("owner").or(args.get("group")).is_some() {
        own_the_rest(disk, root, &entries, owners).await?;
    }
    let job = |index: usize| {
        let Entry { path, stat } = &entries[index];
        async move { duplicate_entry(disk, &src.join(path), root.join(path), stat, owners, is_new).await }.boxed()
    };
    if is_new && new_tree::suits(disk, src, root, &entries).await? {
        new_tree::fill(disk, src, root, &entries, owners).await?;
    } else {
        for level in folders_by_depth(&entries) {
            together(level.into_iter().map(job).collect(), IN_FLIGHT).await?;
        }
        let files = (0..entries.len()).filter(|index| entries[*index].stat.kind != FileKind::Directory);
        disk.write_many(files.map(job).collect()).await?;
    }
    let permissions = match args.get("directory_mode") {
        Some(_) => folder_permissions(disk).await?,
        None => file_permissions(disk, Some(src_stat.mode)).await?,
    };
    ensure_folder(disk, &dest, &permissions, true).await?;
    Ok(disk.report(&shown, None).await?.with("dest", shown).with("checksum", Value::Null).with("md5sum", Value::Null))
}

/// As in Ansible, `owner` and `group` also go to what the folder holds besides the `copied` entries.
async fn own_the_rest(disk: &Disk<'_>, root: &Path, copied: &[Entry], owners: &Permissions) -> Result<(), Failure> {
    let copied: HashSet<&Path> = copied.iter().map(|entry| &*entry.path).collect();
    let found = disk.host.walk(root, None, false, None).await?;
    let own = async |entry: &Entry| disk.enforce_without_labels(&root.join(&entry.path), &entry.stat, owners).await;
    let jobs = found.iter().filter(|entry| !copied.contains(&*entry.path)).map(|entry| own(entry).boxed());
    together(jobs.collect(), IN_FLIGHT).await.map(drop)
}

async fn duplicate_entry(
    disk: &Disk<'_>,
    from: &Path,
    to: PathBuf,
    stat: &Stat,
    owners: &Permissions,
    is_new: bool,
) -> Result<(), Failure> {
    if let Some(target) = &stat.link_target {
        return links::mirror(disk, &to, target).await;
    }
    let (path, old) = if is_new { (to, None) } else { disk.follow(&to, Some(Algorithm::Sha1)).await? };
    match old {
        Some(old) if may_stay(disk, &old, from, stat).await? => disk.enforce(&path, &old, owners).await,
        _ if stat.kind == FileKind::Directory => {
            // Its owner must be able to fill it.
            disk.create_directory(&path, &owners.with_mode(stat.mode | 0o700)).await
        }
        old => disk
            .replace(&path, old.as_ref(), &Body::from_host(from, stat)?, &owners.with_mode(stat.mode))
            .await
            .map(drop),
    }
}

/// Whether `old` may stand for the source, which is read only if nothing else tells.
async fn may_stay(disk: &Disk<'_>, old: &Stat, source: &Path, stat: &Stat) -> Result<bool, Failure> {
    if old.kind != stat.kind || stat.kind != FileKind::File || !disk.call.args.flag("force") {
        return Ok(old.kind == stat.kind);
    }
    let read = || disk.host.inspect(source, true, Some(Algorithm::Sha1));
    Ok(old.size == stat.size && old.checksum.is_some() && read().await?.and_then(|read| read.checksum) == old.checksum)
}

fn root_of(src: &Path, contents_only: bool, dest: &Path) -> PathBuf {
    src.file_name().filter(|_| !contents_only).map_or_else(|| dest.to_owned(), |name| dest.join(name))
}

/// The positions of the folders, level by level, so that parents are made before their children.
fn folders_by_depth(entries: &[Entry]) -> Vec<Vec<usize>> {
    let mut levels = std::collections::BTreeMap::<usize, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.stat.kind == FileKind::Directory) {
        levels.entry(entry.path.components().count()).or_default().push(index);
    }
    levels.into_values().collect()
}

async fn ensure_folder(disk: &Disk<'_>, path: &Path, permissions: &Permissions, enforce: bool) -> Result<(), Failure> {
    match disk.follow(path, None).await? {
        (path, None) => disk.create_directory(&path, permissions).await,
        (path, Some(stat)) if stat.kind != FileKind::Directory => {
            Err(Failure::new(format!("{} already exists and is not a directory", path.display())))
        }
        (path, Some(stat)) if enforce => disk.enforce(&path, &stat, permissions).await,
        _ => Ok(()),
    }
}
