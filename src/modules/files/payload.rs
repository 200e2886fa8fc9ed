//! A file's bytes with the checksums that results show.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use sha1::{Digest, Sha1};
use tokio::sync::OnceCell;

use super::body::{Body, PIECE, Source, Version, unreadable};
use crate::files;
use crate::host::{Algorithm, Observer, Stat};
use crate::modules::{Call, Failure};
use crate::source::Diagnostic;

pub struct Payload {
    pub body: Body,
    /// SHA-1.
    pub checksum: String,
}

impl From<Vec<u8>> for Payload {
    fn from(bytes: Vec<u8>) -> Self {
        Self { checksum: hex::encode(Sha1::digest(&bytes)), body: bytes.into() }
    }
}

impl Payload {
    /// See [`Body::from_controller`].
    pub async fn from_controller(call: &Call<'_>, path: &Path) -> Result<Self, Failure> {
        let body = Body::from_controller(call, path).await?;
        let checksum = match &body.source {
            Source::Memory(bytes) => hex::encode(Sha1::digest(bytes)),
            Source::Controller(path, version) => {
                shared_checksum(&call.controller().await?, path, *version, Algorithm::Sha1).await?
            }
            Source::Host(path) => return Err(unreadable(path)),
        };
        Ok(Self { body, checksum })
    }

    /// A file of the host, whose `stat` has its SHA-1.
    pub fn from_host(path: &Path, stat: &Stat) -> Result<Self, Failure> {
        Ok(Self { body: Body::from_host(path, stat)?, checksum: checksum_of(path, Some(stat))? })
    }

    /// Where the controller can tell at little cost, so that no host has to read its copy again.
    pub(super) async fn md5(&self, call: &Call<'_>) -> Option<String> {
        match &self.body.source {
            Source::Memory(bytes) if self.body.size <= PIECE => Algorithm::Md5.digest(&bytes[..]).ok(),
            Source::Controller(path, version) => {
                shared_checksum(&call.controller().await.ok()?, path, *version, Algorithm::Md5).await.ok()
            }
            Source::Memory(_) | Source::Host(_) => None,
        }
    }
}

pub(super) fn checksum_of(path: &Path, stat: Option<&Stat>) -> Result<String, Failure> {
    stat.and_then(|stat| stat.checksum.clone()).ok_or_else(|| unreadable(path))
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
        // It is not quoted, since it may hold a password.
        if name.contains("://") {
            return Failure::new("Could not find or access the source on the controller: it is a URL").aborting();
        }
        let message = format!("Could not find or access '{name}' on the controller");
        Failure::from(Diagnostic::not_found(&message, &tried).suggest_files(&tried)).aborting()
    })
}
