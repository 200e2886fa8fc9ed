//! A copy on the host into a folder that has just been made. One `cp` fills a private folder, which then takes its
//! place, so no file is seen half written although none is written and flushed by itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;

use super::disk::{Scratch, command_on, whole_tree};
use super::paths::folder_of;
use super::{Disk, Permissions};
use crate::host::{Attributes, Entry, FileKind, Stat, Write};
use crate::modules::Failure;

/// Without a mask most modes come out right by themselves, and with GNU's `cp` the times too.
const COPY: &str = r#"umask 0; exec cp -RP $(cp --version >/dev/null 2>&1 && echo --preserve=timestamps) "$0" "$1""#;

/// Whether the task and the source need nothing done for each file that `cp` does not do.
pub async fn suits(disk: &Disk<'_>, src: &Path, root: &Path, entries: &[Entry]) -> Result<bool, Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let is_plain = |Entry { stat, .. }: &Entry| match stat.kind {
        FileKind::File => stat.readable,
        FileKind::Directory => stat.mode & 0o700 == 0o700,
        kind => kind == FileKind::Link,
    };
    Ok(!call.check_mode()
        && !call.diff_mode()
        && !args.flag("local_follow")
        && ["validate", "attributes"].iter().all(|name| args.get(name).is_none())
        && entries.iter().all(is_plain)
        && !disk.has_selinux().await?
        && !disk.host.resolve(root).await?.starts_with(disk.host.resolve(src).await?))
}

/// `entries` are those of `src`.
pub async fn fill(
    disk: &Disk<'_>,
    src: &Path,
    root: &Path,
    entries: &[Entry],
    owners: &Permissions,
) -> Result<(), Failure> {
    let sources: &HashMap<_, _> = &entries.iter().map(|entry| (&entry.path, &entry.stat)).collect();
    let copier = disk.identity().await?;
    let work = |scratch: PathBuf| async move {
        let (staged, source) = (&scratch.join("tree"), Path::new(".").join(src).join("."));
        let copy = ["/bin/sh", "-c", COPY, &source.to_string_lossy()];
        disk.call.run_checked(command_on(&copy, staged)).await?;
        let copies = whole_tree(&disk.host, staged, false, None).await?;
        let jobs = copies.iter().map(|Entry { path, stat }| {
            let source = sources.get(path).copied().unwrap_or(stat);
            let mut wanted = owners.for_copy_of(source, copier);
            wanted.modified = Some(source.modified);
            async move { disk.enforce(&staged.join(path), stat, &wanted).await }.boxed()
        });
        disk.write_many(jobs.collect()).await?;
        take_the_place_of(disk, root, staged).await
    };
    disk.with_scratch(Scratch::FolderIn(folder_of(root)), work).await.map(drop)
}

async fn take_the_place_of(disk: &Disk<'_>, empty: &Path, full: &Path) -> Result<(), Failure> {
    let gone = || Failure::new(format!("{} has gone", empty.display()));
    let Stat { mode, uid, gid, .. } = disk.host.stat(empty).await?.ok_or_else(gone)?;
    let attributes = Attributes { mode: Some(mode), uid: Some(uid), gid: Some(gid), ..Default::default() };
    disk.call.apply(Write::Attributes { path: full.into(), follow: false, attributes }).await?;
    disk.call.apply(Write::Rename { from: full.into(), to: empty.into() }).await.map(drop)
}
