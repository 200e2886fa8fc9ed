//! The step that makes a file hold given bytes: compare, validate, back up, replace.

use std::path::{Path, PathBuf};

use futures_util::future::{OptionFuture, join};

use super::disk::Scratch;
use super::paths::folder_of;
use super::{Body, Disk, PIECE, Payload, Permissions, encoding, labels};
use crate::host::{Attributes, Content, Edit, FileKind, Process, Reply, Stat, Write};
use crate::modules::change::MAX_DIFF_BYTES;
use crate::modules::process::{streams, words};
use crate::modules::{Change, Diff, Failure, FailureKind, Parameter, Report, Type};
use crate::value::bytes_from_text;

pub const BACKUP: Parameter =
    Parameter::new("backup", Type::Bool, "Keep the old file beside the new one, with the time in its name.")
        .default("false");
pub const VALIDATE: Parameter =
    Parameter::new("validate", Type::Text, "A command that must accept the new content, whose path replaces `%s`.");

/// What putting a file in place left.
#[derive(Default)]
pub struct Placed {
    pub backup: Option<PathBuf>,
    /// The new file, if the host has described it unasked.
    pub written: Option<Stat>,
}

impl Disk<'_> {
    /// Makes `path` hold `payload`, with `permissions`. `old` is what is there, with its SHA-1.
    /// Honours the task's `backup`, `validate` and `unsafe_writes`.
    pub async fn put(
        &self,
        path: &Path,
        old: Option<&Stat>,
        payload: &Payload,
        permissions: &Permissions,
    ) -> Result<Placed, Failure> {
        match old {
            Some(old) if old.checksum.as_ref() == Some(&payload.checksum) => {
                self.enforce(path, old, permissions).await.map(|()| Placed::default())
            }
            _ => self.replace(path, old, &payload.body, permissions).await,
        }
    }

    /// As [`Self::put`], for a `dest` that may be a link to `path`. A write replaces the link, and not `path`.
    pub async fn put_over_link(
        &self,
        dest: &Path,
        (path, old): (&Path, Option<&Stat>),
        payload: &Payload,
        permissions: &Permissions,
    ) -> Result<Placed, Failure> {
        match old {
            Some(old) if old.checksum.as_ref() == Some(&payload.checksum) => {
                self.put(path, Some(old), payload, permissions).await
            }
            // The new file must be as private as the one that the link led to.
            Some(old) if path != dest => {
                self.replace(dest, Some(old), &payload.body, &permissions.or_those_of(old)).await
            }
            _ => self.replace(dest, old, &payload.body, permissions).await,
        }
    }

    /// As [`Self::put`], where the content is known to differ.
    pub async fn replace(
        &self,
        path: &Path,
        old: Option<&Stat>,
        body: &Body,
        permissions: &Permissions,
    ) -> Result<Placed, Failure> {
        self.replace_named(path, path, old, body, permissions).await
    }

    /// A backup goes beside `name`, which is `path` or a link to it.
    pub(super) async fn replace_named(
        &self,
        name: &Path,
        path: &Path,
        old: Option<&Stat>,
        body: &Body,
        permissions: &Permissions,
    ) -> Result<Placed, Failure> {
        if old.is_some_and(|old| old.kind == FileKind::Directory) {
            return Err(Failure::new(format!("{} is a directory", path.display())));
        }
        let diff = self.content_diff(path, old, body).await?;
        let attributes = &permissions.for_file(old);
        let validator = self.call.args.text("validate").filter(|command| !command.is_empty());
        let install = &async |content| {
            let backup = self.back_up(name, old).await?;
            Ok(Placed { backup, written: self.install(path, old, content, body.size, attributes).await? })
        };
        let placed = match body.content().filter(|_| validator.is_none()) {
            Some(content) => install(content).await?,
            None => {
                // Staging beside the file saves a copy, but a validator must not meet strays in its own folders.
                let scratch = validator.map_or(Scratch::FileIn(folder_of(path)), |_| Scratch::Folder);
                let work = |mut staged: PathBuf| async move {
                    staged.extend(validator.map(|_| staged_name(path)));
                    body.stage(self, &staged).await?;
                    if let Some(command) = validator {
                        self.validate(command, &staged, attributes).await?;
                    }
                    install(Content::Staged(staged)).await
                };
                self.with_scratch(scratch, work).await?.unwrap_or_default()
            }
        };
        self.call.apply(Change { writes: Vec::new(), diff }).await?;
        if old.is_none_or(|old| old.kind == FileKind::Link) {
            labels::follow_policy(self, path).await?;
        }
        labels::enforce(self, path).await?;
        Ok(placed)
    }

    async fn install(
        &self,
        path: &Path,
        old: Option<&Stat>,
        content: Content,
        size: u64,
        attributes: &Attributes,
    ) -> Result<Option<Stat>, Failure> {
        // What is staged is gone before a batch is written.
        if self.batch.takes(size) && !matches!(content, Content::Staged(_)) {
            let edit = Edit { path: path.into(), content: Some(content), attributes: attributes.clone() };
            return self.batch.add(self.call, edit, size).await.map(|()| None);
        }
        let in_place = self.call.args.flag("unsafe_writes").then(|| content.clone());
        let write = Write::File { path: path.into(), content, attributes: attributes.clone() };
        // What a new file's label needs to know costs no round trip of its own here.
        let (written, _) =
            join(self.call.apply(write), OptionFuture::from(old.is_none().then(|| self.has_selinux()))).await;
        let reply = match (written, in_place) {
            (Err(failure), Some(content)) if failure.kind == FailureKind::Failed && old.is_some() => {
                let bytes = match content {
                    Content::Bytes(bytes) => bytes,
                    Content::CopyOf(from) | Content::Staged(from) => self.host.read(from).await?.ok_or(failure)?,
                    Content::Download { .. } => return Err(failure),
                };
                let set = Write::Attributes { path: path.into(), follow: false, attributes: attributes.clone() };
                let writes = vec![Write::Overwrite { path: path.into(), bytes }, set];
                self.call.apply(Change { writes, diff: None }).await?
            }
            (result, _) => result?,
        };
        Ok(if let Some(Reply::Stat(stat)) = reply { stat } else { None })
    }

    /// Copies the file aside if the task says `backup`. The name has Ansible's shape, which clean-up tasks match.
    async fn back_up(&self, path: &Path, old: Option<&Stat>) -> Result<Option<PathBuf>, Failure> {
        if !self.call.args.flag("backup") || old.is_none() {
            return Ok(None);
        }
        let Some(old) = self.host.stat(path).await? else { return Ok(None) };
        let time = self.local_time().await?.strftime("%Y-%m-%d@%H:%M:%S").to_string();
        let backup = PathBuf::from(format!("{}.{}.{time}~", path.display(), rand::random_range(1000..4_194_304)));
        let is_root = self.identity().await?.uid == 0;
        let attributes = Attributes {
            mode: Some(old.mode),
            uid: is_root.then_some(old.uid),
            gid: is_root.then_some(old.gid),
            accessed: Some(old.accessed),
            modified: Some(old.modified),
        };
        let write = Write::File { path: backup.clone(), content: Content::CopyOf(path.into()), attributes };
        Ok(self.call.prepare(write).await?.map(|_| backup))
    }

    async fn validate(&self, command: &str, staged: &Path, attributes: &Attributes) -> Result<(), Failure> {
        let mut argv = validator_words(command, staged)?;
        for word in &mut argv {
            *word = self.host.expand(word).await?;
        }
        self.call
            .prepare(Write::Attributes { path: staged.into(), follow: false, attributes: attributes.clone() })
            .await?;
        let output = self.call.run_unrecorded(Process::new(argv)).await?.unwrap_or_default();
        if output.succeeded() {
            return Ok(());
        }
        let values = streams(&output.stdout_text(), &output.stderr_text());
        Err(Failure { values, ..Failure::new("failed to validate") }.with("exit_status", output.status))
    }

    async fn content_diff(&self, path: &Path, old: Option<&Stat>, body: &Body) -> Result<Option<Diff>, Failure> {
        if !self.call.diff_mode() {
            return Ok(None);
        }
        let before = match old.filter(|old| old.kind == FileKind::File && old.readable) {
            Some(_) => self.host.read_part(path, 0, MAX_DIFF_BYTES as u64 + 1).await?,
            None => Vec::new(),
        };
        let encoding = encoding::chosen(&self.call.args, "encoding");
        let readable = |bytes: Vec<u8>| encoding.decode(&bytes).map_or(bytes, |text| bytes_from_text(&text));
        Ok(Some(Diff::of_file(path, &readable(before), &readable(body.part(self, 0, PIECE).await?))))
    }
}

impl Report {
    pub fn with_backup(self, backup: Option<PathBuf>) -> Self {
        backup.into_iter().fold(self, |report, path| report.with("backup_file", path))
    }
}

/// Validators go by the extension, and may hand the name to a shell.
fn staged_name(path: &Path) -> String {
    let extension = path.extension().and_then(|extension| extension.to_str());
    match extension.filter(|extension| extension.chars().all(char::is_alphanumeric)) {
        Some(extension) => format!("source.{extension}"),
        None => "source".into(),
    }
}

/// The path goes in after the command is split, so that blanks and quotes in it stay text.
fn validator_words(command: &str, staged: &Path) -> Result<Vec<String>, Failure> {
    if !command.contains("%s") {
        return Err(Failure::invalid(format!("validate must contain %s: {command}")));
    }
    let words = words::split(command)?;
    let path = staged.to_string_lossy();
    let fill = |word: &String| word.split("%%").map(|part| part.replace("%s", &path)).collect::<Vec<_>>().join("%");
    Ok(words.iter().map(fill).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_validator_gets_the_path_as_one_word() {
        let words = validator_words("check -f %s --at '100%% %s'", Path::new("/a b")).unwrap();
        assert_eq!(words, ["check", "-f", "/a b", "--at", "100% /a b"]);
        assert!(validator_words("check", Path::new("/a")).is_err());
    }
}
