//! Changes to the file system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use quorate_agent::protocol::SCRATCH_PREFIX;
use rand::distr::{Alphanumeric, SampleString};

use super::Shell;
use super::job::{Fault, Job, quote};
use crate::host::{Attributes, Content, Edit, FileTime, HostError};

/// Each file takes several processes.
const AT_ONCE: usize = 64;

impl Shell {
    pub(super) async fn replace(&self, path: &Path, content: Content, wanted: &Attributes) -> Result<(), HostError> {
        let (how, source, bytes) = match content {
            Content::Bytes(bytes) => ("bytes", PathBuf::new(), bytes),
            Content::CopyOf(source) => ("copy", self.locate(&source), Vec::new()),
            Content::Staged(source) => ("staged", self.locate(&source), Vec::new()),
            Content::Download { request, checksum } => {
                let staged = beside(path);
                if let Err(error) = self.download(*request, checksum, &staged).await {
                    return self.remove(&staged).await.and(Err(error));
                }
                ("staged", staged, Vec::new())
            }
        };
        let job = Job::errand("q_replace")
            .writing()
            .word(path)
            .word(beside(path))
            .word(how)
            .word(source)
            .words(words(wanted));
        if !self.call_at("write", path, job.given(&bytes)).await?.is_empty() {
            crate::warn_user!(
                "{} on {} has lost any ACL and extended attributes that it had: without the agent or GNU's cp, only \
                 the owner can keep them, on a file that has one name and is not in use",
                path.display(),
                self.account.nodename
            );
        }
        Ok(())
    }

    pub(super) async fn edit_all(&self, edits: Vec<Edit>) -> Result<(), HostError> {
        let edit = |Edit { path, content, attributes }| async move {
            match content {
                Some(content) => self.replace(&self.locate(&path), content, &attributes).await,
                None => self.attributes(&self.locate(&path), false, &attributes).await,
            }
        };
        let results: Vec<_> = stream::iter(edits).map(edit).buffered(AT_ONCE).collect().await;
        results.into_iter().collect()
    }

    fn discard_at_end(&self, path: &Path) -> Result<(), HostError> {
        let staging = quote(path.as_os_str())
            .and_then(|once| Ok([&b"q_stage "[..], &once[..], b" ", &quote(OsStr::from_bytes(&once))?].concat()));
        self.session.send(staging.map_err(|fault| fault.doing("write", path.display()))?);
        Ok(())
    }

    pub(super) async fn append(&self, path: &Path, bytes: &[u8]) -> Result<(), HostError> {
        self.discard_at_end(path)?;
        self.call_at("write", path, Job::errand("q_append").word(path).given(bytes)).await.map(drop)
    }

    pub(super) async fn overwrite(&self, path: &Path, bytes: &[u8]) -> Result<(), HostError> {
        self.call_at("write", path, Job::errand("q_overwrite").writing().word(path).given(bytes)).await.map(drop)
    }

    pub(super) async fn directory(&self, path: &Path, wanted: &Attributes) -> Result<(), HostError> {
        let path: PathBuf = path.components().collect();
        let folders: Vec<&Path> = path.ancestors().collect();
        let job = Job::errand("q_directory").words(words(wanted)).words(folders.iter().rev());
        self.call_at("create the folder", &path, job).await.map(drop)
    }

    pub(super) async fn temporary(
        &self,
        parent: Option<PathBuf>,
        prefix: &str,
        suffix: &str,
        directory: bool,
    ) -> Result<PathBuf, HostError> {
        let parent = self.locate(&parent.unwrap_or_else(|| self.variable(&[], "TMPDIR").unwrap_or("/tmp").into()));
        let path = self.locate(&parent.join(format!("{prefix}{}{suffix}", random_name())));
        if prefix == SCRATCH_PREFIX {
            self.discard_at_end(&path)?;
        }
        self.call_at("write in", &parent, Job::errand("q_temporary").word(&path).flag(directory)).await.map(|_| path)
    }

    pub(super) async fn attributes(&self, path: &Path, follow: bool, wanted: &Attributes) -> Result<(), HostError> {
        let job = Job::errand("q_attributes").word(path).flag(follow).words(words(wanted));
        self.call_at("change the attributes of", path, job).await.map(drop)
    }

    pub(super) async fn link(&self, path: &Path, target: PathBuf, hard: bool) -> Result<(), HostError> {
        let target = if hard { self.locate(&target) } else { target };
        let job = Job::errand("q_make_link").writing().word(path).word(beside(path)).word(target).flag(hard);
        self.call_at("create the link", path, job).await.map(drop)
    }

    pub(super) async fn rename(&self, from: &Path, to: &Path) -> Result<(), HostError> {
        let moved = self.call(Job::errand("q_rename").writing().words([from, to].map(tidy))).await;
        moved.map(drop).map_err(|fault| fault.doing("move", format_args!("{} to {}", from.display(), to.display())))
    }

    pub(super) async fn remove(&self, path: &Path) -> Result<(), HostError> {
        let failed = self.call(Job::errand("q_remove").writing().word(tidy(path))).await.err();
        failed
            .filter(|fault| !Fault::is_absence(fault))
            .map_or(Ok(()), |fault| Err(fault.doing("remove", path.display())))
    }
}

/// With a trailing slash, a link to a folder would be followed.
fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

fn random_name() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 8)
}

fn beside(path: &Path) -> PathBuf {
    path.parent().map(|parent| parent.join(format!("{SCRATCH_PREFIX}{}", random_name()))).unwrap_or_default()
}

/// The owner, the mode and the two times, as `chown`, `chmod` and `touch` take them.
fn words(wanted: &Attributes) -> [String; 4] {
    let time = |time: FileTime| match time.seconds {
        ..0 => time.seconds.to_string(),
        seconds => format!("{seconds}.{:09}", time.nanoseconds),
    };
    let owner = [wanted.uid.map(|uid| uid.to_string()), wanted.gid.map(|gid| format!(":{gid}"))];
    // With fewer than five digits, GNU's chmod keeps a folder's set-group-ID bit.
    let mode = wanted.mode.map(|mode| format!("{:05o}", mode & 0o7777));
    [Some(owner.into_iter().flatten().collect()), mode, wanted.accessed.map(time), wanted.modified.map(time)]
        .map(Option::unwrap_or_default)
}
