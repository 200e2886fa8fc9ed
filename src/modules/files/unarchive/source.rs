//! Where an archive comes from, and how it gets to the host.

use std::path::{Path, PathBuf};

use crate::modules::Failure;
use crate::modules::files::payload::find_source;
use crate::modules::files::{Body, Disk, Scratch};

pub enum Source {
    File(Body),
    Web(String),
}

impl Source {
    pub async fn find(disk: &Disk<'_>) -> Result<Self, Failure> {
        let (call, args) = (disk.call, &disk.call.args);
        let src = args.required_text("src")?;
        if !args.optional_flag("copy").map_or(args.flag("remote_src"), |copy| !copy) {
            return Ok(Self::File(Body::from_controller(call, &find_source(call, "files")?).await?));
        }
        if src.contains("://") {
            return Ok(Self::Web(src.into()));
        }
        Ok(Self::File(of_host(disk, &disk.host.resolve(disk.path("src").await?).await?).await?))
    }

    /// Gives `work` the archive. Check mode may store no download, so it reads only one that is named as a zip file.
    pub async fn lend<T, Work: Future<Output = Result<T, Failure>>>(
        self,
        disk: &Disk<'_>,
        work: impl FnOnce(Body) -> Work,
    ) -> Result<Option<T>, Failure> {
        let names_zip = |url: &str| url.split(['?', '#']).next().is_some_and(|place| place.ends_with(".zip"));
        match self {
            Self::File(body) => work(body).await.map(Some),
            Self::Web(url) if disk.call.check_mode() && names_zip(&url) => match disk.read_url(&url).await {
                Ok(bytes) => work(bytes.into()).await.map(Some),
                // It may only be too large to hold, which would not stop a real run.
                Err(failure) => {
                    disk.call.warn(format!("the archive is not judged: {}", failure.message));
                    Ok(None)
                }
            },
            Self::Web(url) => {
                let download = |path: PathBuf| async move {
                    disk.download(&url, &path).await?;
                    work(of_host(disk, &path).await?).await
                };
                with_room(disk, download).await
            }
        }
    }
}

async fn of_host(disk: &Disk<'_>, path: &Path) -> Result<Body, Failure> {
    let stat = disk.host.stat(path).await?;
    Body::from_host(path, &stat.ok_or_else(|| Failure::new(format!("Source '{}' does not exist", path.display())))?)
}

/// Gives `work` the archive's path on the host. Nothing runs in check mode.
pub async fn on_host<T, Work: Future<Output = Result<T, Failure>>>(
    disk: &Disk<'_>,
    archive: &Body,
    work: impl FnOnce(PathBuf) -> Work,
) -> Result<Option<T>, Failure> {
    if disk.call.check_mode() {
        return Ok(None);
    }
    if let Some(path) = archive.path_on_host() {
        return work(path.into()).await.map(Some);
    }
    let upload = |path: PathBuf| async move {
        archive.stage(disk, &path).await?;
        work(path).await
    };
    with_room(disk, upload).await
}

/// Lends `work` a private path. `/tmp` is often small, and held in memory.
async fn with_room<T, Work: Future<Output = Result<T, Failure>>>(
    disk: &Disk<'_>,
    work: impl FnOnce(PathBuf) -> Work,
) -> Result<Option<T>, Failure> {
    let usual = Path::new("/var/tmp");
    let is_chosen = disk.identity().await?.environment.iter().any(|(name, _)| name == "TMPDIR");
    let is_usable = !is_chosen && disk.host.stat(usual).await?.is_some_and(|stat| stat.writable);
    let place = if is_usable { Scratch::FolderIn(usual) } else { Scratch::Folder };
    disk.with_scratch(place, |folder| work(folder.join("archive"))).await
}
