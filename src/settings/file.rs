//! Finds `ansible.cfg`, and lists its settings.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::config_parser::{DEFAULT, Dialect};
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
    let sections = Dialect { trailing_comments: true, ..Dialect::default() }.parse(source)?;
    let own = sections.iter().map(|(name, section)| (name.clone(), section));
    let inherited = sections.keys().filter_map(|name| Some((format!("{DEFAULT}.{name}"), sections.get(DEFAULT)?)));
    let mut entries = Entries::new();
    for (name, section) in own.chain(inherited) {
        for (key, (value, origin)) in &section.entries {
            let value = value.as_deref().unwrap_or_default().trim_start();
            entries.insert(format!("{name}.{key}"), (value.to_owned(), origin.clone()));
        }
    }
    Ok(entries)
}
