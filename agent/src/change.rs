//! Changes to the file system, other than replacing a file's content.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{self as unix, DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::{AtFlags, CWD, Mode, Timespec, Timestamps, UTIME_OMIT};

use crate::protocol::{Attributes, FileTime, Refusal, SCRATCH_PREFIX};
use crate::refusal::{Context, if_present};

/// The start of the name of everything that this process writes beside its final place.
pub fn temporary_prefix() -> &'static str {
    static PREFIX: OnceLock<String> = OnceLock::new();
    PREFIX.get_or_init(|| format!("{SCRATCH_PREFIX}{:08x}", RandomState::new().hash_one(()) as u32))
}

pub fn umask() -> u32 {
    static UMASK: OnceLock<u32> = OnceLock::new();
    // It can only be read by setting it. A file made meanwhile comes out too private, never too open.
    *UMASK.get_or_init(|| {
        let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
        rustix::process::umask(mask);
        mask.bits() as _
    })
}

pub fn overwrite(path: &Path, bytes: &[u8]) -> Result<(), Refusal> {
    let mut file = File::options().write(true).truncate(true).open(path).at("write", path)?;
    file.write_all(bytes).and_then(|()| sync(&file)).at("write", path)
}

pub fn directory(path: &Path, wanted: &Attributes) -> Result<(), Refusal> {
    let path: PathBuf = path.components().collect();
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match DirBuilder::new().mode(wanted.mode.unwrap_or(0o777)).create(folder) {
            // Another request made it first.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && folder.is_dir() => continue,
            made => made.at("create the folder", folder)?,
        }
        attributes(folder, false, wanted)?;
    }
    Ok(())
}

pub fn temporary(parent: &Path, prefix: &str, suffix: &str, directory: bool) -> Result<PathBuf, Refusal> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(prefix).suffix(suffix).rand_bytes(8).disable_cleanup(true);
    let made = if directory {
        builder.permissions(Permissions::from_mode(0o700)).tempdir_in(parent).map(|made| made.path().to_owned())
    } else {
        builder.tempfile_in(parent).map(|made| made.path().to_owned())
    };
    made.at("write in", parent)
}

/// A link that is not followed has no mode, so none is set on it.
pub fn attributes(path: &Path, follow: bool, wanted: &Attributes) -> Result<(), Refusal> {
    // The owner comes first, because changing it clears the set-user-ID bit.
    if wanted.uid.is_some() || wanted.gid.is_some() {
        let chown = if follow { unix::chown::<&Path> } else { unix::lchown::<&Path> };
        chown(path, wanted.uid, wanted.gid).at("change the owner of", path)?;
    }
    if let Some(mode) = wanted.mode.filter(|_| follow || !path.is_symlink()) {
        fs::set_permissions(path, Permissions::from_mode(mode)).at("change the mode of", path)?;
    }
    if let Some(times) = timestamps(wanted) {
        let flags = if follow { AtFlags::empty() } else { AtFlags::SYMLINK_NOFOLLOW };
        rustix::fs::utimensat(CWD, path, &times, flags).at("change the times of", path)?;
    }
    Ok(())
}

pub fn timestamps(wanted: &Attributes) -> Option<Timestamps> {
    let convert = |time: Option<FileTime>| match time {
        Some(time) => Timespec { tv_sec: time.seconds, tv_nsec: time.nanoseconds as _ },
        None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    let times = Timestamps { last_access: convert(wanted.accessed), last_modification: convert(wanted.modified) };
    wanted.accessed.or(wanted.modified).map(|_| times)
}

pub fn link(path: &Path, target: &Path, hard: bool) -> Result<(), Refusal> {
    let identity = |path| fs::symlink_metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    // Renaming one name of a file onto another does nothing, and would leave the temporary one.
    if hard && identity(path).is_some_and(|own| Some(own) == identity(target)) {
        return Ok(());
    }
    let make = |name: &Path| if hard { fs::hard_link(target, name) } else { unix::symlink(target, name) };
    let made = tempfile::Builder::new().prefix(temporary_prefix()).make_in(parent(path), make);
    made.and_then(|made| Ok(made.persist(path)?)).and_then(|()| sync_parent(path)).at("create the link", path)
}

pub fn rename(from: &Path, to: &Path) -> Result<(), Refusal> {
    let moved = fs::rename(from, to).and_then(|()| sync_parent(to));
    moved.doing("move", format_args!("{} to {}", from.display(), to.display()))
}

pub fn remove(path: &Path) -> Result<(), Refusal> {
    // With a trailing slash, a link to a folder would be followed and the folder emptied.
    let path: PathBuf = path.components().collect();
    let removed = fs::symlink_metadata(&path)
        .and_then(|found| if found.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) });
    if_present(removed).map(drop).at("remove", &path)
}

pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes a new name survive a loss of power.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    match File::open(parent(path)) {
        // A folder may be open for writing and not for reading.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
        folder => sync(&folder?),
    }
}

pub fn sync(file: &File) -> io::Result<()> {
    match file.sync_all() {
        // The kernel's own file systems, and some network ones, have nothing to flush.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Flushes all that has been written to the file system of `file`.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    cfg_select! {
        target_os = "linux" => Ok(rustix::fs::syncfs(file)?),
        _ => {
            rustix::fs::sync();
            sync(file)
        }
    }
}
