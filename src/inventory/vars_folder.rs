//! One `group_vars` or `host_vars` folder. A file is read only when its host or group is asked for,
//! so a vault for other hosts needs no password.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::files;
use crate::foresight::{self, TooEarly};
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::vars::Pile;
use crate::vault::Keyring;

type Cached = OnceLock<Result<Pile, Diagnostic>>;

#[derive(Debug, Clone)]
pub struct VarsFolder {
    path: PathBuf,
    entries: HashMap<String, Cached>,
}

impl VarsFolder {
    /// A folder that does not exist is an empty one.
    pub fn open(path: PathBuf) -> Result<Self, Diagnostic> {
        let names = if path.is_dir() { files::sorted_names(&path)? } else { Vec::new() };
        Ok(Self { path, entries: names.into_iter().map(|name| (name, OnceLock::new())).collect() })
    }

    pub fn variables(&self, name: &str, settings: &Settings, keyring: &Keyring) -> Result<Pile, Diagnostic> {
        let Some((_, cached)) = self.entry(name, settings) else { return Ok(Pile::default()) };
        // What is read is kept, and a task before the rehearsed one may yet write the file.
        if foresight::is_rehearsal() && cached.get().is_none() {
            return Err(Diagnostic::new(TooEarly.to_string()));
        }
        let read = || {
            let mut variables = Pile::default();
            for file in self.files(name, settings)? {
                variables.lay(&crate::yaml::load(&file, keyring)?.to_variables()?, settings.merge_hashes);
            }
            Ok(variables)
        };
        cached.get_or_init(read).clone()
    }

    /// In the order in which they are laid over each other.
    pub fn files(&self, name: &str, settings: &Settings) -> Result<Vec<PathBuf>, Diagnostic> {
        let Some((entry, _)) = self.entry(name, settings) else { return Ok(Vec::new()) };
        let extensions = &settings.inventory_rules.yaml_extensions;
        let is_wanted = |path: &Path, name: &str| {
            let is_yaml = || path.is_file() && extensions.iter().any(|extension| name.ends_with(extension));
            !name.starts_with('.') && !name.ends_with('~') && path.exists() && (!name.contains('.') || is_yaml())
        };
        Ok(files::walk(&self.path.join(entry), &is_wanted)?)
    }

    /// Of `NAME`, `NAME.yml`, `NAME.yaml` and `NAME.json`, the first that exists counts.
    fn entry(&self, name: &str, settings: &Settings) -> Option<(&String, &Cached)> {
        if self.entries.is_empty() {
            return None;
        }
        let mut spellings = [""].into_iter().chain(settings.inventory_rules.yaml_extensions.iter().map(String::as_str));
        spellings.find_map(|extension| {
            self.entries
                .get_key_value(&format!("{name}{extension}"))
                .filter(|(entry, _)| self.path.join(entry).exists())
        })
    }
}
