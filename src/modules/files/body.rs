//! The bytes that a file should hold, wherever they are now.

use std::path::{Path, PathBuf};

use futures_util::future::join;

use super::Disk;
use crate::host::{Content, FileKind, FileTime, Stat, Write};
use crate::modules::{Call, Failure};
use crate::{files, vault};

/// Larger files cross the link in pieces of this size.
pub const PIECE: u64 = 4 << 20;

pub struct Body {
    pub(super) source: Source,
    pub(super) size: u64,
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

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Self { size: bytes.len() as u64, source: Source::Memory(bytes) }
    }
}

impl Body {
    /// A file of the controller, decrypted if it is vaulted and the task does not say `decrypt: false`.
    pub async fn from_controller(call: &Call<'_>, path: &Path) -> Result<Self, Failure> {
        let decrypt = call.args.optional_flag("decrypt").unwrap_or(true);
        let controller = call.controller().await?;
        if let Some(stat) = controller.stat(path).await?.filter(|stat| stat.size > PIECE)
            && !(decrypt && vault::is_encrypted(&controller.read_part(path, 0, 64).await?))
        {
            return Ok(Self { source: Source::Controller(path.into(), Version::of(&stat)), size: stat.size });
        }
        Ok(if decrypt { call.templar().keyring().read(path)? } else { files::read(path)? }.into())
    }

    pub fn from_host(path: &Path, stat: &Stat) -> Result<Self, Failure> {
        if stat.kind != FileKind::File || !stat.readable {
            return Err(unreadable(path));
        }
        Ok(Self { source: Source::Host(path.into()), size: stat.size })
    }

    pub(super) fn path_on_host(&self) -> Option<&Path> {
        if let Source::Host(path) = &self.source { Some(path) } else { None }
    }

    /// As one write can carry it; `None` if it must be staged.
    pub(super) fn content(&self) -> Option<Content> {
        match &self.source {
            Source::Memory(bytes) if self.size <= PIECE => Some(Content::Bytes(bytes.clone())),
            Source::Host(path) => Some(Content::CopyOf(path.clone())),
            _ => None,
        }
    }

    /// At most `limit` bytes from `offset` on.
    pub(super) async fn part(&self, disk: &Disk<'_>, offset: u64, limit: u64) -> Result<Vec<u8>, Failure> {
        Ok(match &self.source {
            Source::Memory(bytes) => {
                bytes[offset.min(self.size) as usize..(offset + limit).min(self.size) as usize].into()
            }
            Source::Controller(path, _) => disk.call.controller().await?.read_part(path, offset, limit).await?,
            Source::Host(path) => disk.host.read_part(path, offset, limit).await?,
        })
    }

    /// Puts the bytes into a new file on the host, which is no change by itself.
    pub async fn stage(&self, disk: &Disk<'_>, path: &Path) -> Result<(), Failure> {
        if let Some(content) = self.content() {
            let write = Write::File { path: path.into(), content, attributes: Default::default() };
            return disk.call.prepare(write).await.map(drop);
        }
        let mut bytes = self.part(disk, 0, PIECE).await?;
        for offset in (0..self.size).step_by(PIECE as usize) {
            disk.call.note_transfer(offset, self.size);
            let sending = disk.call.prepare(Write::Append { path: path.into(), bytes });
            let (appended, next) = join(sending, self.part(disk, offset + PIECE, PIECE)).await;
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
}

pub(super) fn unreadable(path: &Path) -> Failure {
    Failure::new(format!("Source {} is not a readable file", path.display()))
}
