//! A text file that is read, edited in memory and written back.

use std::path::{Path, PathBuf};

use futures_util::future::join;

use super::paths::folder_of;
use super::{BACKUP, Disk, Permissions, VALIDATE, encoding};
use crate::host::{FileKind, Stat, Write};
use crate::modules::{Change, Diff, Failure, Parameter, Type};
use crate::template::{PythonRegex, RegexFlags, python_regex};

/// What `lineinfile`, `blockinfile` and `replace` all take.
pub const EDITED_FILE: &[Parameter] = &[
    Parameter::new("path", Type::Text, "The file to edit.").aliases(&["dest", "destfile", "name"]).required(),
    BACKUP,
    VALIDATE,
    encoding::parameter("encoding"),
];

const OTHER_PERMISSIONS: &str = "ownership, perms or SE linux context changed";

pub struct TextFile {
    /// As the task has it.
    pub name: PathBuf,
    /// With links resolved.
    pub path: PathBuf,
    pub stat: Option<Stat>,
    /// Bytes that are not UTF-8 survive in it.
    pub text: String,
}

pub struct Saved {
    pub backup: Option<PathBuf>,
    /// Ansible's message, given the edit's own.
    pub message: String,
}

impl TextFile {
    pub async fn open(disk: &Disk<'_>, path: &Path) -> Result<Self, Failure> {
        let (found, bytes) = join(disk.follow(path, None), disk.host.read(path)).await;
        let (name, (path, stat)) = (path.into(), found?);
        if stat.as_ref().is_some_and(|stat| stat.kind == FileKind::Directory) {
            return Err(Failure::new(format!("Path {} is a directory !", path.display())).with("rc", 256));
        }
        Ok(Self {
            name,
            path,
            stat,
            text: encoding::chosen(&disk.call.args, "encoding").decode(&bytes?.unwrap_or_default())?,
        })
    }

    /// Reads CRLF and a lone CR as LF, as most of Ansible's editors do. The file keeps them until an edit changes it.
    pub fn with_plain_line_ends(self) -> Self {
        if !self.text.contains('\r') {
            return self;
        }
        Self { text: self.text.replace("\r\n", "\n").replace('\r', "\n"), ..self }
    }

    pub fn missing(&self, noun: &str) -> Failure {
        Failure::new(format!("{noun} {} does not exist !", self.path.display())).with("rc", 257)
    }

    /// Writes `text` if it differs or the file is missing, and sees to the task's permissions.
    pub async fn save(&self, disk: &Disk<'_>, text: &str, message: &str) -> Result<Saved, Failure> {
        let permissions = disk.permissions().await?;
        if let Some(stat) = self.stat.as_ref().filter(|_| text == self.text) {
            disk.enforce(&self.path, stat, &permissions).await?;
            let message = if disk.call.has_changed() { OTHER_PERMISSIONS } else { "" };
            return Ok(Saved { backup: None, message: message.into() });
        }
        let backup = self.write(disk, text, &permissions).await?;
        let has_other_permissions = match &self.stat {
            Some(old) => disk.show_permissions(&self.path, old, &permissions).await?,
            None => !disk.call.check_mode() && disk.are_unusual(&permissions).await?,
        };
        let message = if has_other_permissions { format!("{message} and {OTHER_PERMISSIONS}") } else { message.into() };
        Ok(Saved { backup, message })
    }

    pub async fn remove(&self, disk: &Disk<'_>) -> Result<(), Failure> {
        let removal = Change::from(Write::Remove { path: self.path.clone() });
        disk.call.apply(removal.showing(Diff::of_file(&self.path, self.text.as_bytes(), b""))).await.map(drop)
    }

    /// Writes `text`, creating the file's folder if need be. Returns the backup's path.
    pub async fn write(
        &self,
        disk: &Disk<'_>,
        text: &str,
        permissions: &Permissions,
    ) -> Result<Option<PathBuf>, Failure> {
        let body = encoding::chosen(&disk.call.args, "encoding").encode(text)?.into();
        if self.stat.is_none() && !disk.is_directory(folder_of(&self.path)).await? {
            let write = Write::Directory { path: folder_of(&self.path).into(), attributes: Default::default() };
            disk.call.apply(write).await?;
        }
        disk.replace_named(&self.name, &self.path, self.stat.as_ref(), &body, permissions)
            .await
            .map(|placed| placed.backup)
    }
}

/// With their newlines.
pub fn lines_of(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

/// Joins lines, ending each but the last with a newline if it lacks one.
pub fn join_lines(lines: &[&str]) -> String {
    let mut text = String::new();
    for line in lines {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.push_str(line);
    }
    text
}

pub fn terminated(line: &str) -> String {
    format!("{}\n", line.strip_suffix('\n').unwrap_or(line))
}

pub fn regex(pattern: &str) -> Result<std::sync::Arc<PythonRegex>, Failure> {
    Ok(python_regex(pattern, RegexFlags::default())?)
}

/// The position of the first or the last line that `is_wanted` accepts.
pub fn find_line(
    lines: &[&str],
    first: bool,
    is_wanted: impl Fn(&str) -> Result<bool, Failure>,
) -> Result<Option<usize>, Failure> {
    for step in 0..lines.len() {
        let index = if first { step } else { lines.len() - 1 - step };
        if is_wanted(lines[index])? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
