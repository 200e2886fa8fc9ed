//! Reads, writes and edits files without ever leaving half of one, or plain text that others can read.

use std::fs::Permissions;
use std::io::{self, IsTerminal, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::cli::{note, print};
use crate::source::Diagnostic;

pub const STANDARD_STREAM: &str = "-";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Mode 0600.
    Private,
    AsBefore,
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    if path != STANDARD_STREAM {
        return fs_err::read(path);
    }
    if io::stdin().is_terminal() {
        note("Reading from standard input; Ctrl-D ends it.");
    }
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn write(path: &Path, bytes: &[u8], access: Access) -> Result<(), Diagnostic> {
    if path == STANDARD_STREAM {
        return Ok(print(bytes)?);
    }
    replace(path, bytes, access).map_err(|error| Diagnostic::new(format!("cannot write it: {error}")).about(path))
}

/// Follows a link, so that the file behind it is not left in plain text.
fn replace(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let before = path.metadata().ok();
    let target = match &before {
        // A device or a pipe, such as /dev/stdout.
        Some(metadata) if !metadata.is_file() => return std::fs::write(path, bytes),
        Some(_) => path.canonicalize()?,
        None => std::path::absolute(path)?,
    };
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    file.write_all(bytes)?;
    if let Some(before) = before.filter(|_| access == Access::AsBefore) {
        // Only root may give a file away; anybody else becomes its owner.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(before.uid()), Some(before.gid()));
        file.as_file().set_permissions(before.permissions())?;
    }
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

/// Lets the user edit `text` under the name of `file`. The folder is private, for the editor's swap files too.
pub fn edit(editor: Option<&str>, file: &Path, text: &[u8]) -> Result<Vec<u8>, Diagnostic> {
    let words = shlex::split(editor.unwrap_or("vi")).unwrap_or_default();
    let (program, options) = words.split_first().ok_or_else(|| Diagnostic::new("EDITOR is not a valid command"))?;
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    // Its input closes when this process is gone, as when the terminal is closed under the editor.
    let mut janitor = Command::new("/bin/sh");
    janitor.args(["-c", r#"read -r _; rm -rf "$0""#]).arg(folder.path()).process_group(0);
    let _janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    let draft = folder.path().join(file.file_name().unwrap_or("vault".as_ref()));
    fs_err::write(&draft, text)?;
    let failure = match Command::new(program).args(options).arg(&draft).status() {
        Ok(status) if status.success() => return Ok(fs_err::read(&draft)?),
        Ok(status) => format!("the editor '{program}' failed with {status}"),
        Err(error) => format!("the editor '{program}' cannot start: {error}"),
    };
    Err(Diagnostic::new(format!("{failure}, so nothing was saved")).about(file))
}
