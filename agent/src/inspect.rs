//! Reads of the file system.

use std::fs::{self, File, Metadata};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use rustix::fs::Access;
use rustix::io::Errno;

use crate::protocol::{Algorithm, Entry, FileKind, FileTime, Refusal, RefusalKind, Space, Stat};
use crate::refusal::{Context, if_present};
use crate::{Cancel, wire};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

pub fn stat(path: &Path, follow: bool, checksum: Option<Algorithm>) -> Result<Option<Stat>, Refusal> {
    let found = if_present(if follow { fs::metadata(path) } else { fs::symlink_metadata(path) });
    let Some(metadata) = found.at("examine", path)? else { return Ok(None) };
    let may = |access| rustix::fs::access(path, access).is_ok();
    let time = |seconds, nanoseconds: i64| FileTime { seconds, nanoseconds: nanoseconds as u32 };
    // Mostly one question answers for all three. Not even root may run a file that has no such bit.
    let may_both = may(Access::READ_OK | Access::WRITE_OK);
    let readable = may_both || may(Access::READ_OK);
    let has_run_bit = !metadata.is_file() || metadata.mode() & 0o111 != 0;
    let checksum = checksum.filter(|_| metadata.is_file() && readable);
    Ok(Some(Stat {
        kind: kind(&metadata),
        mode: metadata.mode() & 0o7777,
        uid: metadata.uid(),
        gid: metadata.gid(),
        size: metadata.size(),
        blocks: metadata.blocks(),
        block_size: metadata.blksize(),
        device: metadata.dev(),
        device_type: metadata.rdev(),
        inode: metadata.ino(),
        links: metadata.nlink(),
        accessed: time(metadata.atime(), metadata.atime_nsec()),
        modified: time(metadata.mtime(), metadata.mtime_nsec()),
        status_changed: time(metadata.ctime(), metadata.ctime_nsec()),
        link_target: metadata.is_symlink().then(|| fs::read_link(path)).transpose().at("read the link", path)?,
        checksum: checksum.map(|algorithm| algorithm.digest(File::open(path)?)).transpose().at("read", path)?,
        readable,
        writable: may_both || !readable && may(Access::WRITE_OK),
        executable: has_run_bit && may(Access::EXEC_OK),
    }))
}

/// One of many. A link that leads nowhere is still an entry.
pub fn entry(path: &Path, follow: bool, checksum: Option<Algorithm>, cancel: &Cancel) -> Result<Option<Stat>, Refusal> {
    cancel.check().at("examine", path)?;
    stat(path, follow && path.exists(), checksum)
}

fn kind(metadata: &Metadata) -> FileKind {
    match metadata.file_type() {
        kind if kind.is_dir() => FileKind::Directory,
        kind if kind.is_symlink() => FileKind::Link,
        kind if kind.is_block_device() => FileKind::BlockDevice,
        kind if kind.is_char_device() => FileKind::CharacterDevice,
        kind if kind.is_fifo() => FileKind::Fifo,
        kind if kind.is_socket() => FileKind::Socket,
        _ => FileKind::File,
    }
}

pub fn read(path: &Path, offset: u64, limit: u64) -> Result<Vec<u8>, Refusal> {
    let mut file = File::open(path).at("read", path)?;
    // Some files of the kernel cannot seek at all.
    if offset > 0 {
        file.seek(SeekFrom::Start(offset)).at("read", path)?;
    }
    wire::read_payload(file.take(limit)).at("read", path)
}

/// A folder that may not be listed appears without its content; its `readable` says so.
pub fn walk(
    root: &Path,
    depth: Option<u32>,
    follow: bool,
    checksum: Option<Algorithm>,
    cancel: &Cancel,
) -> Result<Vec<Entry>, Refusal> {
    let top = fs::metadata(root).at("list", root)?;
    let mut above = vec![(top.dev(), top.ino())];
    let mut waiting = children(root, Path::new(""))?;
    let mut entries = Vec::new();
    while let Some(path) = waiting.pop() {
        let full = root.join(&path);
        let Some(mut stat) = entry(&full, follow, checksum, cancel)? else { continue };
        let level = path.components().count();
        above.truncate(level);
        let may_descend = stat.kind == FileKind::Directory && stat.readable && stat.executable;
        let is_loop = above.contains(&(stat.device, stat.inode));
        if is_loop {
            stat = entry(&full, false, None, cancel)?.unwrap_or(stat);
        } else if may_descend && depth.is_none_or(|depth| level < depth as usize) {
            above.push((stat.device, stat.inode));
            match children(&full, &path) {
                Err(refusal) if refusal.kind == RefusalKind::NotFound => {}
                listed => waiting.extend(listed?),
            }
        }
        entries.push(Entry { path, stat });
    }
    Ok(entries)
}

/// The last name first, as a stack wants them.
fn children(folder: &Path, prefix: &Path) -> Result<Vec<PathBuf>, Refusal> {
    let listing = fs::read_dir(folder).at("list", folder)?;
    let paths = listing.map(|entry| entry.map(|entry| prefix.join(entry.file_name())));
    let mut paths = paths.collect::<Result<Vec<_>, _>>().at("list", folder)?;
    paths.sort_unstable_by(|a, b| b.as_os_str().cmp(a.as_os_str()));
    Ok(paths)
}

pub fn space(path: &Path) -> Result<Space, Refusal> {
    let found = rustix::fs::statvfs(path).at("examine", path)?;
    Ok(Space {
        block_size: found.f_frsize,
        blocks: found.f_blocks,
        blocks_available: found.f_bavail,
        inodes: found.f_files,
        inodes_available: found.f_favail,
    })
}

pub fn resolve(path: &Path) -> Result<PathBuf, Refusal> {
    let (mut resolved, mut rest) = (PathBuf::new(), path.to_owned());
    let mut links = 0;
    loop {
        let mut components = rest.components();
        match components.next() {
            None => return Ok(resolved),
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => drop(resolved.pop()),
            Some(component) => resolved.push(component),
        }
        rest = components.as_path().to_owned();
        match if_present(fs::read_link(&resolved)) {
            Ok(Some(_)) if links == MAX_LINKS => return Err(Errno::LOOP).at("resolve", path),
            Ok(Some(target)) => {
                links += 1;
                resolved.pop();
                rest = target.join(rest);
            }
            Err(error) if error.kind() != ErrorKind::InvalidInput => return Err(error).at("resolve", path),
            _ => {}
        }
    }
}
