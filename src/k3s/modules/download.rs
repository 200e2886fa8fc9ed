use std::path::Path;

use futures_util::future::try_join_all;

use super::upload::upload;
use super::{ASSIGNMENT, typed};
use crate::host::{Algorithm, Attributes, Content, Observer, Write};
use crate::k3s::airgap::{Airgap, IMAGES_PREFIX};
use crate::k3s::decide::Assignment;
use crate::k3s::node::{checksum_of, installed_version};
use crate::k3s::release::Cpu;
use crate::k3s::wanted::{Installer, Links, Wanted};
use crate::modules::files::Payload;
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.download",
    "Puts the wanted release beside the installed binary, checked against the release's checksum, and links \
     `kubectl`, `crictl` and `ctr`. With `airgap_dir`, the binary and the images come from the controller.",
    &[ASSIGNMENT],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (assignment, wanted): (Assignment, _) = (typed(call, "assignment")?, Wanted::read(call.templar())?);
    let host = call.host().await?;
    if let Some(checksum) = assignment.checksum {
        let cpu = Cpu::of(&host.identity().await?.machine)?;
        let airgap = wanted.airgap_dir.as_ref().map(|folder| Airgap::open(call, folder, cpu)).transpose()?;
        stage(call, &wanted, cpu, airgap.as_ref(), checksum).await?;
        if let Some(airgap) = &airgap {
            place_images(call, airgap, &assignment.data_dir.join("agent")).await?;
        }
    }
    link_tools(call, &host, &wanted.installer).await?;
    Ok(Report::default())
}

async fn stage(
    call: &Call<'_>,
    wanted: &Wanted,
    cpu: Cpu,
    airgap: Option<&Airgap>,
    checksum: String,
) -> Result<(), Failure> {
    let (host, installer, version) = (&call.host().await?, &wanted.installer, &wanted.version);
    let (binary, staged) = (installer.binary(), installer.staged_binary());
    let (installed, waiting) = tokio::try_join!(checksum_of(host, &binary), checksum_of(host, &staged))?;
    if installed.as_ref() == Some(&checksum) {
        return Ok(());
    }
    match airgap {
        _ if waiting.as_ref() == Some(&checksum) => {}
        Some(airgap) => {
            let payload = Payload::from_controller(call, &airgap.binary()?).await?;
            upload(call, &payload, &installer.bin_dir, &staged, 0o755).await?;
        }
        None => {
            let request = Box::new(wanted.release_request(cpu.binary));
            let content = Content::Download { request, checksum: Some((Algorithm::Sha256, checksum)) };
            call.apply(Write::Directory { path: installer.bin_dir.clone(), attributes: Attributes::mode(0o755) })
                .await?;
            call.apply(Write::File { path: staged.clone(), content, attributes: Attributes::mode(0o755) }).await?;
        }
    }
    if !call.check_mode() && installed_version(host, &staged).await?.as_ref() != Some(version) {
        let origin = if airgap.is_some() { "the binary from airgap_dir" } else { "the download" };
        return Err(Failure::new(format!(
            "{origin} at {} does not run as k3s {version} on this host",
            staged.display()
        )));
    }
    Ok(())
}

/// k3s imports an archive as soon as it appears, so each gathers outside its folder.
async fn place_images(call: &Call<'_>, airgap: &Airgap, agent_dir: &Path) -> Result<(), Failure> {
    let (host, folder, images) = (call.host().await?, agent_dir.join("images"), airgap.images().collect::<Vec<_>>());
    for (name, source) in &images {
        let (payload, path) = (Payload::from_controller(call, source).await?, folder.join(name));
        let found = host.inspect(&path, true, Some(Algorithm::Sha1)).await?.and_then(|stat| stat.checksum);
        if found.as_ref() != Some(&payload.checksum) {
            upload(call, &payload, agent_dir, &path, 0o644).await?;
        }
    }
    let is_k3s = |name: &str| name.starts_with(IMAGES_PREFIX);
    let Some((own, _)) = images.iter().find(|(name, _)| is_k3s(name)) else {
        call.warn(format!(
            "airgap_dir has no {IMAGES_PREFIX}* for this CPU, so k3s's images must come from a registry"
        ));
        return Ok(());
    };
    for entry in host.list(&folder).await? {
        if entry.path.to_str().is_some_and(|name| is_k3s(name) && name != *own) {
            call.apply(Write::Remove { path: folder.join(entry.path) }).await?;
        }
    }
    Ok(())
}

async fn link_tools(call: &Call<'_>, host: &Observer, installer: &Installer) -> Result<(), Failure> {
    let missing_link = |tool: &'static str| async move {
        let path = installer.bin_dir.join(tool);
        let (own, packaged) =
            tokio::try_join!(host.inspect(&path, false, None), host.stat(Path::new("/usr/bin").join(tool)))?;
        let is_needed = match installer.links {
            Links::Never => false,
            Links::IfAbsent => own.is_none() && packaged.is_none(),
            Links::Always => own.and_then(|stat| stat.link_target).is_none_or(|target| target != Path::new("k3s")),
        };
        Ok::<_, Failure>(is_needed.then_some(path))
    };
    let paths: Vec<_> =
        try_join_all(["kubectl", "crictl", "ctr"].map(missing_link)).await?.into_iter().flatten().collect();
    for path in paths {
        call.apply(Write::Link { path, target: "k3s".into(), hard: false }).await?;
    }
    Ok(())
}
