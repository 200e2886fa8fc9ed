//! Symbolic and hard links.

use std::path::Path;

use super::Disk;
use super::disk::state_of;
use super::paths::folder_of;
use crate::host::{FileKind, Stat, Write};
use crate::map;
use crate::modules::Failure;

/// Asks at once what a link that is right already would be asked step by step. The answers are remembered.
pub async fn read_ahead(disk: &Disk<'_>, path: &Path, target: Option<&Path>) {
    if let Some(target) = target {
        let host = &disk.host;
        let _ = tokio::join!(host.stat(folder_of(path).join(target)), host.resolve(path), host.stat(path));
    }
}

/// `state: link`. `old` is what is at `path`.
pub async fn symbolic(disk: &Disk<'_>, path: &Path, old: Option<&Stat>, target: &Path) -> Result<(), Failure> {
    if !disk.call.args.flag("force") {
        if old.is_some_and(|old| old.kind != FileKind::Link) {
            return Err(Failure::new(format!(
                "refusing to convert from {} to symlink for {}",
                state_of(old),
                path.display()
            )));
        }
        let full = folder_of(path).join(target);
        if disk.host.stat(&full).await?.is_none() {
            let advice = "use 'force=yes' if you really want to create the link";
            return Err(Failure::new(format!("src file does not exist, {advice}: {}", full.display())));
        }
    }
    point(disk, path, old, target).await
}

/// Recreates a link of a tree that is being copied.
pub async fn mirror(disk: &Disk<'_>, path: &Path, target: &Path) -> Result<(), Failure> {
    point(disk, path, disk.inspect(path, false, None).await?.as_ref(), target).await?;
    match disk.host.inspect(path, false, None).await? {
        Some(link) => disk.enforce(path, &link, &disk.permissions_with(None).await?).await,
        None => Ok(()),
    }
}

async fn point(disk: &Disk<'_>, path: &Path, old: Option<&Stat>, target: &Path) -> Result<(), Failure> {
    let mut writes = vec![Write::Link { path: path.into(), target: target.into(), hard: false }];
    match old.and_then(|old| old.link_target.as_deref()) {
        // Paths compare equal with or without a final slash; a link's text must match exactly.
        Some(current) if current.as_os_str() == target.as_os_str() => Ok(()),
        Some(current) => disk.change_properties(writes, path, [current, target].map(|src| map! { "src" => src })).await,
        None => {
            if old.is_some_and(|old| old.kind == FileKind::Directory) {
                if !disk.host.list(path).await?.is_empty() {
                    return Err(Failure::new(format!(
                        "the directory {} is not empty, refusing to convert it",
                        path.display()
                    )));
                }
                writes.insert(0, Write::Remove { path: path.into() });
            }
            disk.change_state(writes, path, state_of(old), "link").await
        }
    }
}

/// `state: hard`.
pub async fn hard(disk: &Disk<'_>, path: &Path, old: Option<&Stat>, target: &Path) -> Result<(), Failure> {
    let original = disk.host.stat(target).await?;
    let original = original.ok_or_else(|| Failure::new(format!("src does not exist: {}", target.display())))?;
    match old {
        Some(old) if (old.device, old.inode) == (original.device, original.inode) => Ok(()),
        Some(old) if old.kind != FileKind::Link && !disk.call.args.flag("force") => {
            let what = if state_of(Some(old)) == "hard" { "different hard link" } else { state_of(Some(old)) };
            Err(Failure::new(format!("Cannot link, {what} exists at destination")))
        }
        _ => {
            let write = Write::Link { path: path.into(), target: target.into(), hard: true };
            disk.change_state(vec![write], path, state_of(old), "hard").await
        }
    }
}
