//! Everything that k3s starts from. Files count by being read or named, so no list of settings can fall behind.

use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use sha2::{Digest, Sha256};

use crate::host::{HostError, Observer};
use crate::k3s::decide::Assignment;
use crate::k3s::layout::JOIN_FILE;
use crate::k3s::node::{Fingerprint, Installation, checksum_of};
use crate::k3s::wanted::{Wanted, addons};

pub const FETCHED: &str = "the settings that it fetches from the servers";

pub struct Inputs {
    pub all: Fingerprint,
    /// The part that comes from [`Installation::indirect_inputs`].
    pub indirect: Fingerprint,
}

pub async fn of(node: &Installation, wanted: &Wanted, assignment: &Assignment) -> Result<Inputs, HostError> {
    let mut direct = node.direct_inputs();
    direct.extend(addons::files_of(&wanted.addons).map(|file| file.dest.clone()));
    direct.retain(|path| path != Path::new(JOIN_FILE));
    let (mut all, indirect) = tokio::try_join!(checksums(&node.host, direct), async {
        checksums(&node.host, node.indirect_inputs().await?).await
    })?;
    all.extend(indirect.clone());
    all.extend(assignment.fetched.clone().map(|digest| (FETCHED.into(), digest)));
    for (name, lines) in [("k3s_pre_commands", &wanted.pre_commands), ("k3s_post_commands", &wanted.post_commands)] {
        if !lines.is_empty() {
            all.insert(name.into(), hex::encode(Sha256::digest(lines.join("\0"))));
        }
    }
    Ok(Inputs { all, indirect })
}

/// Of those that are files.
async fn checksums(host: &Observer, paths: Vec<PathBuf>) -> Result<Fingerprint, HostError> {
    let checksums = try_join_all(paths.iter().map(|path| checksum_of(host, path))).await?;
    Ok(paths.iter().zip(checksums).filter_map(|(path, sum)| Some((path.display().to_string(), sum?))).collect())
}
