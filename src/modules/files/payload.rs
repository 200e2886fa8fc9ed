//! The bytes that a file should hold, wherever they are now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use futures_util::future::join;
use parking_lot::Mutex;
use sha1::{Digest, Sha1};
use tokio::sync::OnceCell;

use super::Disk;
use crate::host::{Algorithm, Content, FileKind, FileTime, Observer, Stat, Write};
use crate::modules::{Call, Failure};
use crate::{files, vault};

/// Larger files cross the link in pieces of this size.
pub const PIECE: u64 = 4 << 20;

pub struct Payload {
    pub(super) source: Source,
    pub(super) size: u64,
    /// SHA-1, which results show.
    pub checksum: String,
}

pub(super) enum Source {
    Memory(Vec<u8>),
    Controller(PathBuf, Version),
    Host(PathBuf),
}

/// Differs once a file has been written to or replaced.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Version([u64; 3], i64, u32);

impl Version {
    fn of(stat: &Stat) -> Self {
        let FileTime { seconds, nanoseconds } = stat.status_changed;
        Self([stat.device, stat.inode, stat.size], seconds, nanoseconds)
    }
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self { checksum: hex::encode(Sha1::digest(&bytes)), size: bytes.len() as u64, source: Source::Memory(bytes) }
    }
}

impl Payload {
    /// A file of the controller, decrypted if it is vaulted and the task does not say `decrypt: false`.
    pub async fn from_controller(call: &Call<'_>, path: &Path) -> Result<Self, Failure> {
        let decrypt = call.args.optional_flag("decrypt").unwrap_or(true);
        let controller = call.controller().await?;
        if let Some(stat) = controller.stat(path).await?.filter(|stat| stat.size > PIECE)
            && !(decrypt && vault::is_encrypted(&controller.read_part(path, 0, 64).await?))
        {
            let version = Version::of(&stat);
            let checksum = shared_checksum(&controller, path, version, Algorithm::Sha1).await?;
            return Ok(Self { source: Source::Controller(path.into(), version), size: stat.size, checksum });
        }
        Ok(if decrypt { call.templar().keyring().read(path)? } else { files::read(path)? }.into())
    }

    /// A file of the host, whose `stat` has its SHA-1.
    pub fn from_host(path: &Path, stat: &Stat) -> Result<Self, Failure> {
        Ok(Self { source: Source::Host(path.into()), size: stat.size, checksum: checksum_of(path, Some(stat))? })
    }

    /// As [`Self::from_host`], for [`Disk::replace`] alone, which needs no checksum.
    pub(super) fn unread_on_host(path: &Path, stat: &Stat) -> Result<Self, Failure> {
        let checksum = (stat.kind == FileKind::File && stat.readable).then(String::new);
        Self::from_host(path, &Stat { checksum, ..stat.clone() })
    }

    /// As one write can carry it; `None` if it must be staged.
    pub(super) fn content(&self) -> Option<Content> {
        match &self.source {
            Source::Memory(bytes) if self.size <= PIECE => Some(Content::Bytes(bytes.clone())),
            Source::Host(path) => Some(Content::CopyOf(path.clone())),
            _ => None,
        }
    }

    pub(super) async fn piece(&self, disk: &Disk<'_>, offset: u64) -> Result<Vec<u8>, Failure> {
        Ok(match &self.source {
            Source::Memory(bytes) => {
                bytes.chunks(PIECE as usize).nth((offset / PIECE) as usize).unwrap_or_default().into()
            }
            Source::Controller(path, _) => disk.call.controller().await?.read_part(path, offset, PIECE).await?,
            Source::Host(path) => disk.host.read_part(path, offset, PIECE).await?,
        })
    }

    /// Puts the bytes into a new file on the host, which is no change by itself.
    pub async fn stage(&self, disk: &Disk<'_>, path: &Path) -> Result<(), Failure> {
        if let Some(content) = self.content() {
            let write = Write::File { path: path.into(), content, attributes: Default::default() };
            return disk.call.prepare(write).await.map(drop);
        }
        let mut bytes = self.piece(disk, 0).await?;
        for offset in (0..self.size).step_by(PIECE as usize) {
            disk.call.note_transfer(offset, self.size);
            let sending = disk.call.prepare(Write::Append { path: path.into(), bytes });
            let (appended, next) = join(sending, self.piece(disk, offset + PIECE)).await;
            bytes = appended.and(next)?;
        }
        if let Source::Controller(source, version) = &self.source
            && disk.call.controller().await?.stat(source).await?.as_ref().map(Version::of) != Some(*version)
        {
            return Err(Failure::new("the source changed while it was being copied; run the task again"));
        }
        if disk.host.stat(path).await?.is_none_or(|staged| staged.size != self.size) {
            return Err(Failure::new(format!("{} was changed while it was being uploaded", path.display())));
        }
        Ok(())
    }

    /// Where the controller can tell at little cost, so that no host has to read its copy again.
    pub(super) async fn md5(&self, call: &Call<'_>) -> Option<String> {
        match &self.source {
            Source::Memory(bytes) if self.size <= PIECE => Algorithm::Md5.digest(&bytes[..]).ok(),
            Source::Controller(path, version) => {
                shared_checksum(&call.controller().await.ok()?, path, *version, Algorithm::Md5).await.ok()
            }
            Source::Memory(_) | Source::Host(_) => None,
        }
    }
}

pub(super) fn checksum_of(path: &Path, stat: Option<&Stat>) -> Result<String, Failure> {
    let checksum = stat.and_then(|stat| stat.checksum.clone());
    checksum.ok_or_else(|| Failure::new(format!("Source {} is not a readable file", path.display())))
}

/// A large file is hashed once for all hosts, and again only when it has changed.
async fn shared_checksum(
    controller: &Observer,
    path: &Path,
    version: Version,
    algorithm: Algorithm,
) -> Result<String, Failure> {
    type Checksums = HashMap<(Version, Algorithm), Arc<OnceCell<String>>>;
    static CHECKSUMS: LazyLock<Mutex<Checksums>> = LazyLock::new(Mutex::default);
    let cell = CHECKSUMS.lock().entry((version, algorithm)).or_default().clone();
    let compute = || async { checksum_of(path, controller.inspect(path, true, Some(algorithm)).await?.as_ref()) };
    cell.get_or_try_init(compute).await.cloned()
}

/// Finds the task's `src` on the controller, under `subfolder` of its role or playbook first.
pub fn find_source(call: &Call<'_>, subfolder: &str) -> Result<PathBuf, Failure> {
    let name = call.args.required_text("src")?;
    if name.is_empty() {
        return Err(Failure::invalid("src is empty"));
    }
    find_file(call, subfolder, name)
}

pub fn find_file(call: &Call<'_>, subfolder: &str, name: &str) -> Result<PathBuf, Failure> {
    files::find(&call.templar().variables().search_path(), subfolder, name).map_err(|tried| {
        let places: String = tried.iter().map(|path| format!("\n\t{}", path.display())).collect();
        Failure::new(format!("Could not find or access '{name}' on the controller. Searched in:{places}")).aborting()
    })
}
