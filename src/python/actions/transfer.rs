//! A plugin's `put_file` and `fetch_file`.

use std::path::Path;

use crate::host::{Attributes, Content, Host, Observer, Write};
use crate::modules::Failure;
use crate::modules::files::PIECE;

/// A large file crosses in pieces, and the destination is replaced only when all have arrived.
pub async fn copy(from: &Observer, source: &Path, to: &Host, path: &Path, with_mode: bool) -> Result<(), Failure> {
    let (stat, mut bytes) = tokio::try_join!(from.stat(source), from.read_part(source, 0, PIECE))?;
    let content = if (bytes.len() as u64) < PIECE {
        Content::Bytes(bytes)
    } else {
        let (staged, mut offset) = (path.with_file_name(format!(".quorate-{:016x}", rand::random::<u64>())), 0);
        while !bytes.is_empty() {
            offset += bytes.len() as u64;
            to.write(Write::Append { path: staged.clone(), bytes }).await?;
            bytes = from.read_part(source, offset, PIECE).await?;
        }
        Content::Staged(staged)
    };
    // As with `sftp`, what was private stays so.
    let mode = stat.filter(|_| with_mode).map(|stat| stat.mode & 0o755 | 0o600);
    to.write(Write::File { path: path.into(), content, attributes: Attributes { mode, ..Attributes::default() } })
        .await?;
    Ok(())
}
