//! Finds and parses `ansible.cfg`. Its dialect is that of Python's `configparser`, where an indented
//! line continues a value only if it is deeper than its key, and only `;` starts a comment after a value.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::files;
use crate::source::{Diagnostic, Origin, Source};

const NAME: &str = "ansible.cfg";

/// Values by `section.key`. Each section inherits those of `[DEFAULT]`, as `DEFAULT.section.key`.
pub type Entries = IndexMap<String, (String, Origin)>;

/// The first of `ANSIBLE_CONFIG`, the current folder's, the user's and the system's.
pub fn find(named: Option<PathBuf>, current: &Path) -> Option<PathBuf> {
    let named = named.map(|path| if path.is_dir() { path.join(NAME) } else { path });
    match named {
        Some(path) if path.exists() => return Some(path),
        Some(path) => crate::warn_user!("ANSIBLE_CONFIG names {}, which does not exist", path.display()),
        None => {}
    }
    let mut local = Some(current.join(NAME)).filter(|path| path.exists());
    let is_shared = current.metadata().is_ok_and(|folder| folder.permissions().mode() & 0o002 != 0);
    if let Some(path) = local.take_if(|_| is_shared) {
        crate::warn_user!(
            "{} is ignored, as anybody can write to its folder; name it in ANSIBLE_CONFIG",
            path.display()
        );
    }
    let usual = [files::expand_home("~/.ansible.cfg"), Path::new("/etc/ansible").join(NAME)];
    local.into_iter().chain(usual).find(|path| path.exists())
}

pub fn parse(source: &Arc<Source>) -> Result<Entries, Diagnostic> {
    let mut entries = Entries::new();
    let (mut section, mut headings) = (None, IndexMap::new());
    let mut key_indentation = None;
    for (number, whole) in (1..).zip(source.text.lines()) {
        let line = without_comment(whole);
        let indentation = whole.chars().take_while(|character| character.is_whitespace()).count();
        let origin = Origin { source: source.clone(), line: number, column: indentation as u32 + 1 };
        if line.is_empty() {
            continue;
        }
        if let Some((_, (value, _))) =
            entries.last_mut().filter(|_| key_indentation.is_some_and(|key| indentation > key))
        {
            value.extend([if value.is_empty() { "" } else { "\n" }, line]);
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|header| header.rsplit_once(']')) {
            (section, key_indentation) = (Some(name), None);
            if let Some(first) = headings.insert(name, number).filter(|_| name != "DEFAULT") {
                let error = origin.error(format!("the section [{name}] already starts on line {first}"));
                return Err(error.help("move these settings there, and remove this heading"));
            }
        } else {
            let section =
                section.ok_or_else(|| origin.error("a setting needs a section above it, such as [defaults]"))?;
            let (key, value) = line.split_once(['=', ':']).ok_or_else(|| origin.error("expected 'name = value'"))?;
            let name = format!("{section}.{}", key.trim().to_lowercase());
            if let Some((_, first)) = entries.insert(name, (value.trim().to_owned(), origin.clone())) {
                return Err(origin.error(format!("this is already set on line {}", first.line)).help("remove one"));
            }
            key_indentation = Some(indentation);
        }
    }
    for (name, entry) in entries.clone() {
        let Some(key) = name.strip_prefix("DEFAULT.") else { continue };
        entries.extend(headings.keys().map(|section| (format!("DEFAULT.{section}.{key}"), entry.clone())));
    }
    Ok(entries)
}

fn without_comment(line: &str) -> &str {
    let line = line.trim();
    let comment = line.match_indices(';').find(|(at, _)| line[..*at].ends_with(char::is_whitespace));
    if line.starts_with(['#', ';']) { "" } else { comment.map_or(line, |(at, _)| line[..at].trim_end()) }
}
