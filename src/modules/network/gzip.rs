//! Unpacks an answer that came in gzip. The host does it, so a download never crosses the link.

use std::path::Path;

use crate::host::{HttpResponse, Process};
use crate::modules::Failure;
use crate::modules::files::Disk;

const IN_PLACE: &str =
    r#"umask 077; gzip -dc <"$0" >"$0.plain" && mv -f "$0.plain" "$0" || { rm -f "$0.plain"; exit 1; }"#;

/// The body is in `file` if there is one.
pub async fn unpack(disk: &Disk<'_>, response: &mut HttpResponse, file: Option<&Path>) -> Result<(), Failure> {
    let output = match file {
        Some(file) if disk.host.stat(file).await?.is_some_and(|stat| stat.size > 0) => {
            let process = Process::new(["/bin/sh", "-c", IN_PLACE, &file.to_string_lossy()]);
            disk.call.run_unrecorded(process).await?.unwrap_or_default()
        }
        None if !response.body.is_empty() => {
            disk.host
                .probe(Process { stdin: std::mem::take(&mut response.body), ..Process::new(["gzip", "-dc"]) })
                .await?
        }
        _ => return Ok(()),
    };
    if !output.succeeded() {
        return Err(Failure::new(format!("cannot unpack the answer: {}", output.stderr_text().trim())));
    }
    response.body = output.stdout;
    Ok(())
}
