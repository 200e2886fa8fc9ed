//! The modules and action plugins that a project keeps for itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::style::Style;
use crate::settings::Settings;

const NOT_CODE: [&str; 13] =
    ["pyc", "pyo", "swp", "bak", "rpm", "md", "txt", "rst", "yml", "yaml", "ini", "orig", "cfg"];
/// Below a configured folder, Ansible also looks this far down.
const CONFIGURED_DEPTH: usize = 2;

#[derive(Clone, Default)]
pub struct Library {
    modules: Shelf,
    actions: Shelf,
}

/// Of files with one name the first wins, and those beside a playbook or in a role win over the configured ones.
#[derive(Clone, Default)]
struct Shelf {
    near: Arc<HashMap<String, PathBuf>>,
    configured: Arc<HashMap<String, PathBuf>>,
}

impl Library {
    pub fn new(settings: &Settings) -> Self {
        let shelf = |folders: &[PathBuf]| {
            let mut shelf = Shelf::default();
            folders.iter().for_each(|folder| list(folder, CONFIGURED_DEPTH, &mut shelf.configured));
            shelf
        };
        Self { modules: shelf(&settings.module_path), actions: shelf(&settings.modules.action_path) }
    }

    /// `folder` is that of a playbook or a role.
    pub fn add(&mut self, folder: &Path) {
        list(&folder.join("library"), 0, &mut self.modules.near);
        list(&folder.join("action_plugins"), 0, &mut self.actions.near);
    }

    pub fn module(&self, name: &str) -> Option<&Path> {
        self.modules.get(name)
    }

    pub fn has_action(&self, name: &str) -> bool {
        self.actions.get(name).is_some()
    }

    /// Whether it is a script or a binary, which runs without ansible-core.
    pub fn is_standalone(&self, name: &str) -> bool {
        let code = self.module(name).filter(|_| !self.has_action(name)).and_then(|path| std::fs::read(path).ok());
        code.is_some_and(|code| !matches!(Style::of(&code), Style::Python | Style::PowerShell))
    }

    /// Not a module's documentation, nor a backup of it.
    pub fn is_code(path: &Path) -> bool {
        path.extension().is_none_or(|ending| !NOT_CODE.iter().any(|other| ending == *other))
            && !path.to_string_lossy().ends_with('~')
    }

    pub fn holds(&self, name: &str) -> bool {
        self.module(name).is_some() || self.has_action(name)
    }
}

impl Shelf {
    fn get(&self, name: &str) -> Option<&Path> {
        if self.near.is_empty() && self.configured.is_empty() {
            return None;
        }
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let get = |name: &str| self.near.get(name).or(self.configured.get(name)).map(PathBuf::as_path);
        // A leading underscore marks a module as deprecated, and it still has its name unless Ansible has that too.
        get(name).or_else(|| get(&format!("_{name}")).filter(|_| !crate::playbook::catalog::is_known(name)))
    }
}

fn list(folder: &Path, depth: usize, into: &mut Arc<HashMap<String, PathBuf>>) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let (mut folders, mut files): (Vec<_>, Vec<_>) = entries.map(|entry| entry.path()).partition(|path| path.is_dir());
    let ending = |path: &PathBuf| path.extension().unwrap_or_default().to_string_lossy().into_owned();
    // A module for Windows may stand beside one for other hosts.
    files.sort_by_key(|path| (ending(path) == "ps1", path.clone()));
    for path in files {
        if let Some(name) = path.file_stem().filter(|_| Library::is_code(&path)) {
            Arc::make_mut(into).entry(name.to_string_lossy().into_owned()).or_insert(path);
        }
    }
    folders.sort();
    folders.iter().filter(|_| depth > 0).for_each(|inner| list(inner, depth - 1, into));
}
