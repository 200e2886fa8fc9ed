//! Replaces a file atomically. The new content is made privately in the final folder, which gives
//! it that folder's SELinux label, and takes its owner and mode only when it is complete.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, Permissions, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{OFlags, XattrFlags};
use tempfile::{NamedTempFile, TempPath};

use crate::protocol::{Algorithm, Attributes, Content, Edit, HttpRequest, Refusal};
use crate::refusal::{Context, if_present};
use crate::{Cancel, Machine, change, http, workers};

const ACCESS_LIST: &[u8] = b"system.posix_acl_access";
/// These vouch for the old content, and the kernel itself drops them when a file is written.
const BOUND_TO_CONTENT: [&[u8]; 3] = [b"security.capability", b"security.evm", b"security.ima"];
/// Linux's limit, both for the list of names and for one value.
const MAX_EXTENDED: usize = 1 << 16;

pub fn file(
    machine: &Machine,
    path: &Path,
    content: Content,
    wanted: &Attributes,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    // One entry for each write under way, so that the last one into a folder can flush it for all.
    static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    let folder = change::parent(path);
    FOLDERS.lock().push(folder.to_owned());
    let written = prepare(machine, path, content, wanted, cancel).and_then(|new| {
        change::sync(new.as_file()).and_then(|()| cancel.check()).at("write", path)?;
        close_everywhere(new).persist(path).at("replace", path)
    });
    let is_last = {
        let mut folders = FOLDERS.lock();
        if let Some(own) = folders.iter().position(|other| other == folder) {
            folders.swap_remove(own);
        }
        !folders.iter().any(|other| other == folder)
    };
    let flushed = if is_last { change::sync_parent(path).at("write", path) } else { Ok(()) };
    written.and(flushed)
}

/// No new file takes its place before all are complete and on disk.
pub fn many(machine: &Machine, edits: Vec<Edit>, cancel: &Cancel) -> Result<(), Refusal> {
    let file_systems = Mutex::new(HashMap::new());
    let ready = workers::share(edits, |Edit { path, content, attributes }| {
        let path = machine.locate(&path);
        cancel.check().at("write", &path)?;
        let Some(content) = content else { return change::attributes(&path, false, &attributes).map(|()| None) };
        let (file, name) = prepare(machine, &path, content, &attributes, cancel)?.into_parts();
        let device = file.metadata().at("write", &path)?.dev();
        file_systems.lock().entry(device).or_insert_with(|| (file, path.clone()));
        Ok(Some((name, path)))
    })?;
    let file_systems = file_systems.into_inner();
    let flush = || file_systems.values().try_for_each(|(file, path)| change::sync_file_system(file).at("write", path));
    flush()?;
    workers::share(ready.into_iter().flatten().collect(), |(name, path)| name.persist(&path).at("replace", &path))?;
    flush()
}

/// A program that another thread is starting holds our open files for a moment, and a file that is open for writing
/// cannot be run. A lock lasts as long as any of those copies. Where there are no locks, nothing is waited for.
fn close_everywhere(new: NamedTempFile) -> TempPath {
    let (writer, name) = new.into_parts();
    if let (Ok(()), Ok(reader)) = (writer.try_lock_shared(), open_for_reading(&name)) {
        drop(writer);
        let end = Instant::now() + Duration::from_secs(1);
        while matches!(reader.try_lock(), Err(TryLockError::WouldBlock)) && Instant::now() < end {
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = reader.unlock();
    }
    name
}

fn open_for_reading(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)
}

/// The new file, complete, under a temporary name.
fn prepare(
    machine: &Machine,
    path: &Path,
    content: Content,
    wanted: &Attributes,
    cancel: &Cancel,
) -> Result<NamedTempFile, Refusal> {
    let old = if_present(fs::symlink_metadata(path)).at("examine", path)?.filter(Metadata::is_file);
    // Where nothing is asked, creation alone decides the mode, by the umask or the folder's default ACL.
    let is_plain = old.is_none() && *wanted == Attributes::default() && !matches!(content, Content::Staged(_));
    let create = || {
        machine.note_litter(&change::parent(path).join(change::temporary_prefix()));
        let mode = Permissions::from_mode(if is_plain { 0o666 } else { 0o600 });
        let made = tempfile::Builder::new()
            .prefix(change::temporary_prefix())
            .permissions(mode)
            .tempfile_in(change::parent(path));
        made.map_err(|error| io::Error::from(error.kind())).at("write", path)
    };
    let copy = |source: &Path| {
        let (mut input, mut new) = (File::open(source).at("read", source)?, create()?);
        io::copy(&mut input, new.as_file_mut()).at("write", path).map(|_| new)
    };
    let new = match content {
        Content::Bytes(bytes) => {
            let mut new = create()?;
            new.as_file_mut().write_all(&bytes).at("write", path)?;
            new
        }
        Content::CopyOf(source) => copy(&machine.locate(&source))?,
        Content::Staged(source) => {
            let staged = adopt(&machine.locate(&source))?;
            if staged.path().parent() == path.parent() { staged } else { copy(staged.path())? }
        }
        Content::Download { request, checksum } => {
            let mut new = create()?;
            download(machine, &request, checksum, new.as_file_mut(), cancel)?;
            new
        }
    };
    if !is_plain {
        dress(new.as_file(), path, old.as_ref(), wanted)?;
    }
    Ok(new)
}

fn adopt(staged: &Path) -> Result<NamedTempFile, Refusal> {
    let file = open_for_reading(staged).at("read", staged)?;
    Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(staged).at("read", staged)?))
}

fn download(
    machine: &Machine,
    request: &HttpRequest,
    checksum: Option<(Algorithm, String)>,
    file: &mut File,
    cancel: &Cancel,
) -> Result<(), Refusal> {
    let url = http::shown(&request.url);
    let (response, body) = http::download(machine, request)?;
    if response.status != 200 {
        return Err(Refusal::other(format!("cannot download {url}: the server answered {}", response.status)));
    }
    io::copy(&mut cancel.guard(body), file).doing("download", &url)?;
    let Some((algorithm, expected)) = checksum else { return Ok(()) };
    let actual = file.rewind().and_then(|()| algorithm.digest(file)).doing("check", &url)?;
    if !actual.eq_ignore_ascii_case(&expected) {
        return Err(Refusal::other(format!("the checksum of {url} is {actual}, not {expected}")));
    }
    Ok(())
}

/// Gives the new file what was asked, and for the rest what the old one had.
fn dress(new: &File, path: &Path, old: Option<&Metadata>, wanted: &Attributes) -> Result<(), Refusal> {
    if let Some(old) = old {
        for (uid, gid) in [(None, Some(old.gid())), (Some(old.uid()), None)] {
            match fchown(new, uid, gid) {
                // Only root can give a file away. Anyone else who replaces one comes to own it.
                Err(error) if error.kind() == ErrorKind::PermissionDenied && !rustix::process::geteuid().is_root() => {}
                kept => kept.at("keep the owner of", path)?,
            }
        }
        keep_extended(path, new).at("keep the extended attributes of", path)?;
    }
    if wanted.uid.is_some() || wanted.gid.is_some() {
        fchown(new, wanted.uid, wanted.gid).at("change the owner of", path)?;
    }
    let mode = wanted.mode.or(old.map(MetadataExt::mode)).unwrap_or(0o666 & !change::umask());
    new.set_permissions(Permissions::from_mode(mode & 0o7777)).at("change the mode of", path)?;
    change::timestamps(wanted).map_or(Ok(()), |times| rustix::fs::futimens(new, &times)).at("change the times of", path)
}

fn keep_extended(old: &Path, new: &File) -> io::Result<()> {
    let (mut names, mut value) = (vec![0; MAX_EXTENDED], vec![0; MAX_EXTENDED]);
    let length = match rustix::fs::llistxattr(old, &mut names[..]) {
        Err(rustix::io::Errno::NOTSUP) => return Ok(()),
        listed => listed?,
    };
    // An ACL inherited from the folder would let in users whom the old file kept out. Mostly there is none.
    let _ = rustix::fs::fremovexattr(new, ACCESS_LIST);
    let names = names[..length].split(|byte| *byte == 0);
    for name in names.filter(|name| !name.is_empty() && !BOUND_TO_CONTENT.contains(name)) {
        let length = rustix::fs::lgetxattr(old, name, &mut value[..])?;
        if name == ACCESS_LIST {
            close_access_list(&mut value[..length]);
        }
        match rustix::fs::fsetxattr(new, name, &value[..length], XattrFlags::empty()) {
            // A mount with one fixed label shows it on every file, and lets none be set.
            Err(rustix::io::Errno::NOTSUP) => {}
            set => set?,
        }
    }
    Ok(())
}

/// Setting an ACL also sets the mode. With its mask and "other" entries empty the file stays
/// private, until the final mode fills both in.
fn close_access_list(list: &mut [u8]) {
    const HEADER: usize = 4;
    const MASK: u8 = 0x10;
    const OTHER: u8 = 0x20;
    for entry in list.get_mut(HEADER..).unwrap_or_default().chunks_exact_mut(8) {
        if let [MASK | OTHER, 0, permissions, ..] = entry {
            *permissions = 0;
        }
    }
}
