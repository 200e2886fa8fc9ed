//! Brings a file of the controller to the task's host.

use std::path::Path;

use crate::host::{Attributes, Content, Write};
use crate::modules::files::{Disk, Payload, Scratch, folder_of};
use crate::modules::{Call, Change, Diff, Failure};

/// The bytes gather in `scratch`, and appear at `path` all at once. No diff shows them.
pub async fn upload(call: &Call<'_>, payload: &Payload, scratch: &Path, path: &Path, mode: u32) -> Result<(), Failure> {
    let disk = &Disk::of(call).await?;
    call.apply(Write::Directory { path: folder_of(path).into(), attributes: Attributes::mode(0o755) }).await?;
    let install = |staged: std::path::PathBuf| async move {
        payload.body.stage(disk, &staged).await?;
        let (content, attributes) = (Content::Staged(staged), Attributes::mode(mode));
        call.apply(Write::File { path: path.into(), content, attributes }).await
    };
    disk.with_scratch(Scratch::FileIn(scratch), install).await?;
    let name = path.display().to_string();
    call.apply(Change::default().showing(Diff::note(&name, format!("{name} is written")))).await.map(drop)
}
