//! A change that a module wants, with what `--diff` shows of it.

use std::path::{Path, PathBuf};

use crate::host::{Attributes, Content, Write};

#[derive(Debug, Default)]
pub struct Change {
    /// Made in order; the first that fails ends the task.
    pub writes: Vec<Write>,
    pub diff: Option<Diff>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Diff {
    pub before_header: String,
    pub after_header: String,
    pub before: String,
    pub after: String,
    /// Shown instead of the two sides, as for a binary file.
    pub note: Option<String>,
}

/// An interruption of a service, or of the whole machine, which a run's summary lists.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Restart {
    pub service: String,
    /// If not, it is only started.
    pub was_running: bool,
    /// Empty if the task itself is the reason.
    pub reasons: Vec<String>,
}

impl Restart {
    pub fn of(service: impl Into<String>) -> Self {
        Self { service: service.into(), was_running: true, reasons: Vec::new() }
    }
}

/// Ansible's `max_diff_size`.
pub const MAX_DIFF_BYTES: usize = 104_448;

impl Diff {
    pub fn of_text(header: impl Into<String>, before: impl Into<String>, after: impl Into<String>) -> Self {
        let header = header.into();
        Self {
            before_header: header.clone(),
            after_header: header,
            before: before.into(),
            after: after.into(),
            note: None,
        }
    }

    pub fn note(header: impl Into<String>, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..Self::of_text(header, "", "") }
    }

    pub fn of_file(path: &Path, before: &[u8], after: &[u8]) -> Self {
        let header = path.display().to_string();
        if before.len().max(after.len()) > MAX_DIFF_BYTES {
            Self::note(header, format!("diff skipped: the file is larger than {MAX_DIFF_BYTES} bytes"))
        } else if before.contains(&0) || after.contains(&0) {
            Self::note(header, "diff skipped: the file appears to be binary")
        } else {
            Self::of_text(header, String::from_utf8_lossy(before), String::from_utf8_lossy(after))
        }
    }
}

impl Change {
    pub fn file(path: impl Into<PathBuf>, bytes: impl Into<Vec<u8>>, attributes: Attributes) -> Self {
        Write::File { path: path.into(), content: Content::Bytes(bytes.into()), attributes }.into()
    }

    pub fn showing(self, diff: Diff) -> Self {
        Self { diff: Some(diff), ..self }
    }
}

impl From<Write> for Change {
    fn from(write: Write) -> Self {
        Self { writes: vec![write], diff: None }
    }
}
