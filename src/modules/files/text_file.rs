//! A text file that is read, edited in memory and written back.

use std::path::{Path, PathBuf};

use futures_util::future::join;
use similar::{ChangeTag, TextDiff};

use super::paths::folder_of;
use super::{BACKUP, Disk, Permissions, VALIDATE};
use crate::host::{FileKind, Stat};
use crate::modules::{Failure, Parameter, Type};
use crate::template::{PythonRegex, RegexFlags, python_regex};
use crate::value::{bytes_from_text, text_from_bytes};

/// What `lineinfile`, `blockinfile` and `replace` all take.
pub const EDITED_FILE: &[Parameter] = &[
    Parameter::new("path", Type::Text, "The file to edit.").aliases(&["dest", "destfile", "name"]).required(),
    BACKUP,
    VALIDATE,
    Parameter::unsupported("encoding", Type::Text).default("utf-8"),
];

pub struct TextFile {
    /// With links resolved.
    pub path: PathBuf,
    pub stat: Option<Stat>,
    /// With every line ending in a bare newline. Bytes that are not UTF-8 survive in it.
    pub text: String,
    /// The text as it is on disk, if any of its lines end in CRLF.
    with_returns: Option<String>,
}

pub struct Saved {
    pub backup: Option<PathBuf>,
    /// Ansible's message, given the edit's own.
    pub message: String,
}

impl TextFile {
    pub async fn open(disk: &Disk<'_>, path: &Path) -> Result<Self, Failure> {
        let (found, bytes) = join(disk.follow(path, None), disk.host.read(path)).await;
        let (path, stat) = found?;
        if stat.as_ref().is_some_and(|stat| stat.kind == FileKind::Directory) {
            return Err(Failure::new(format!("Path {} is a directory !", path.display())).with("rc", 256));
        }
        let text = text_from_bytes(&bytes?.unwrap_or_default());
        let (text, with_returns) =
            if text.contains("\r\n") { (text.replace("\r\n", "\n"), Some(text)) } else { (text, None) };
        Ok(Self { path, stat, text, with_returns })
    }

    pub fn missing(&self, noun: &str) -> Failure {
        Failure::new(format!("{noun} {} does not exist !", self.path.display())).with("rc", 257)
    }

    /// Writes `text` if it differs or the file is missing, and sees to the task's permissions.
    pub async fn save(&self, disk: &Disk<'_>, text: &str, message: &str) -> Result<Saved, Failure> {
        let permissions = disk.permissions().await?;
        if let Some(stat) = self.stat.as_ref().filter(|_| text == self.text) {
            disk.enforce(&self.path, stat, &permissions).await?;
            let message = if disk.call.has_changed() { "ownership, perms or SE linux context changed" } else { "" };
            return Ok(Saved { backup: None, message: message.into() });
        }
        Ok(Saved { backup: self.write(disk, text, &permissions).await?, message: message.into() })
    }

    /// Writes `text`, creating the file's folder if need be. Returns the backup's path.
    pub async fn write(
        &self,
        disk: &Disk<'_>,
        text: &str,
        permissions: &Permissions,
    ) -> Result<Option<PathBuf>, Failure> {
        if self.stat.is_none() && !disk.is_directory(folder_of(&self.path)).await? {
            let write =
                crate::host::Write::Directory { path: folder_of(&self.path).into(), attributes: Default::default() };
            disk.call.apply(write).await?;
        }
        let bytes = match &self.with_returns {
            Some(original) => bytes_from_text(&restore_line_ends(original, text)),
            None => bytes_from_text(text),
        };
        disk.replace(&self.path, self.stat.as_ref(), &bytes.into(), permissions).await
    }
}

/// Lines that were not edited keep their ends, and new ones end as most of the file's do.
fn restore_line_ends(original: &str, edited: &str) -> String {
    let (returns, newlines) = (original.matches("\r\n").count(), original.matches('\n').count());
    let usual_end = if returns * 2 >= newlines { "\r\n" } else { "\n" };
    let with_usual_end = |text: &str| text.replace("\r\n", "\n").replace('\n', usual_end);
    if returns == newlines {
        return with_usual_end(edited);
    }
    let plain = original.replace("\r\n", "\n");
    let (old_lines, plain_lines, new_lines) = (lines_of(original), lines_of(&plain), lines_of(edited));
    let diff = TextDiff::from_slices(&plain_lines, &new_lines);
    let kept = diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Delete);
    kept.map(|change| {
        change.old_index().map_or_else(|| with_usual_end(change.value()), |index| old_lines[index].into())
    })
    .collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_survive_an_edit() {
        for (original, edited, expected) in [
            ("a\r\nb\r\n", "a\nc\nd\n", "a\r\nc\r\nd\r\n"),
            ("a\r\nb\nc\n", "a\nb\nx\nc\n", "a\r\nb\nx\nc\n"),
            ("a\r\nb\nc\r\nd", "b\nx\nd", "b\nx\r\nd"),
            ("a\r\n", "a\nb\r\n", "a\r\nb\r\n"),
        ] {
            assert_eq!(restore_line_ends(original, edited), expected);
        }
    }
}
