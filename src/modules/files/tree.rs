//! `copy` of a whole folder from the controller.
//!
//! The destination is asked about the source's entries only, many at once. Walking it instead
//! would hash all of `/etc` for the sake of three files.

use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use tokio::sync::Semaphore;

use super::copy::{Delivery, Original, checksum_to_compare, folder_permissions, look_at, write_one};
use super::disk::whole_tree;
use super::paths::ends_with_slash;
use super::together::{IN_FLIGHT, together};
use super::{Disk, PIECE, Payload, Permissions, links};
use crate::host::{Entry, FileKind, Stat};
use crate::modules::{Failure, Report};

/// For one host. A large file counts with the two pieces of it that are in memory.
const BYTES_IN_FLIGHT: usize = 20 << 20;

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
    let places = files.iter().map(|entry| root.join(&entry.path)).collect();
    let found = disk.host.inspect_all(places, false, checksum_to_compare(disk)).await?;
    let room = &Semaphore::new(BYTES_IN_FLIGHT);
    let upload = async |entry: &Entry, old| {
        let _room = room.acquire_many(entry.stat.size.min(2 * PIECE) as u32).await;
        upload_entry(disk, src, root, entry, old).await
    };
    let jobs = files.iter().zip(found).map(|(entry, old)| upload(entry, old).boxed());
    let report = match <[_; 1]>::try_from(disk.write_many(jobs.collect()).await?) {
        Ok([Some(only)]) => only.report(disk).await?,
        _ => Report::default().with("dest", dest.join("")),
    };
    Ok(report.with("src", src))
}

async fn upload_entry(
    disk: &Disk<'_>,
    src: &Path,
    root: &Path,
    entry: &Entry,
    old: Option<Stat>,
) -> Result<Option<Delivery>, Failure> {
    let (from, to) = (src.join(&entry.path), root.join(&entry.path));
    if let Some(target) = &entry.stat.link_target {
        return links::mirror(disk, &to, target).await.map(|()| None);
    }
    if entry.stat.kind != FileKind::File {
        return Err(Failure::new(format!("{} is not a file, a folder or a link", from.display())));
    }
    let is_link = old.as_ref().is_some_and(|old| old.kind == FileKind::Link);
    let (path, old) = if is_link { look_at(disk, &to).await? } else { (to, old) };
    let payload = Payload::from_controller(disk.call, &from).await?;
    let original = Original { payload, name: None, mode: Some(entry.stat.mode), on_host: None };
    write_one(disk, &path, old, &original).await.map(Some)
}

pub(super) fn root_of(src: &Path, contents_only: bool, dest: &Path) -> PathBuf {
    src.file_name().filter(|_| !contents_only).map_or_else(|| dest.to_owned(), |name| dest.join(name))
}

/// The positions of the folders, level by level, so that parents are made before their children.
pub(super) fn folders_by_depth(entries: &[Entry]) -> Vec<Vec<usize>> {
    let mut levels = std::collections::BTreeMap::<usize, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.stat.kind == FileKind::Directory) {
        levels.entry(entry.path.components().count()).or_default().push(index);
    }
    levels.into_values().collect()
}

pub(super) async fn ensure_folder(
    disk: &Disk<'_>,
    path: &Path,
    permissions: &Permissions,
    enforce: bool,
) -> Result<(), Failure> {
    match disk.follow(path, None).await? {
        (target, None) if target != path => {
            Err(Failure::new(format!("{} is a link to {}, which does not exist", path.display(), target.display())))
        }
        (path, None) => disk.create_directory(&path, permissions).await,
        (path, Some(stat)) if stat.kind != FileKind::Directory => {
            Err(Failure::new(format!("{} already exists and is not a directory", path.display())))
        }
        (path, Some(stat)) if enforce => disk.enforce(&path, &stat, permissions).await,
        _ => Ok(()),
    }
}
