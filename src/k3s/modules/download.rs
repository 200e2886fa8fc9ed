use std::path::Path;

use super::{ASSIGNMENT, typed};
use crate::host::{Algorithm, Attributes, Content, Write};
use crate::k3s::decide::Assignment;
use crate::k3s::layout::Layout;
use crate::k3s::node::{checksum_of, installed_version};
use crate::k3s::wanted::Links;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.download",
    "Puts the wanted release beside the installed binary, checked against the release's checksum, and links \
     `kubectl`, `crictl` and `ctr`.",
    &[ASSIGNMENT],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (assignment, layout): (Assignment, _) = (typed(call, "assignment")?, Layout::read(call).await?);
    if let Some(checksum) = assignment.checksum {
        stage(call, &layout, checksum).await?;
    }
    link_tools(call, &layout).await?;
    Ok(Report::default())
}

async fn stage(call: &Call<'_>, layout: &Layout, checksum: String) -> Result<(), Failure> {
    let (host, installer, version) = (&layout.found.host, &layout.wanted.installer, &layout.wanted.version);
    let (binary, staged) = (installer.binary(), installer.staged_binary());
    let (installed, waiting) = tokio::try_join!(checksum_of(host, &binary), checksum_of(host, &staged))?;
    if installed.as_ref() == Some(&checksum) {
        return Ok(());
    }
    if waiting.as_ref() != Some(&checksum) {
        let content = Content::Download {
            request: Box::new(layout.binary_request()?),
            checksum: Some((Algorithm::Sha256, checksum)),
        };
        call.apply(Write::Directory { path: installer.bin_dir.clone(), attributes: Attributes::mode(0o755) }).await?;
        call.apply(Write::File { path: staged.clone(), content, attributes: Attributes::mode(0o755) }).await?;
    }
    if !call.check_mode() && installed_version(host, &staged).await?.as_ref() != Some(version) {
        return Err(Failure::new(format!(
            "the download at {} does not run as k3s {version} on this host",
            staged.display()
        )));
    }
    Ok(())
}

async fn link_tools(call: &Call<'_>, layout: &Layout) -> Result<(), Failure> {
    let (host, installer) = (&layout.found.host, &layout.wanted.installer);
    for tool in ["kubectl", "crictl", "ctr"] {
        let path = installer.bin_dir.join(tool);
        let (own, packaged) =
            tokio::try_join!(host.inspect(&path, false, None), host.stat(Path::new("/usr/bin").join(tool)))?;
        let is_needed = match installer.links {
            Links::Never => false,
            Links::IfAbsent => own.is_none() && packaged.is_none(),
            Links::Always => own.and_then(|stat| stat.link_target).is_none_or(|target| target != Path::new("k3s")),
        };
        if is_needed {
            call.apply(Write::Link { path, target: "k3s".into(), hard: false }).await?;
        }
    }
    Ok(())
}
