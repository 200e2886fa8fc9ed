//! Installed Ansible collections: where they are, and where their names lead.

use std::path::{Path, PathBuf};

use crate::files;
use crate::python::runtime;
use crate::settings::Settings;
use crate::yaml::Node;

/// Redirects may form a ring.
pub const MAX_REDIRECTS: usize = 16;
/// The file of a collection that holds its redirects.
pub const RUNTIME: &str = "meta/runtime.yml";
/// The same for ansible-core, in its package.
pub const CORE_RUNTIME: &str = "config/ansible_builtin_runtime.yml";
/// The collection of ansible-core's own plugins.
pub const BUILTIN: &str = "ansible.builtin";
/// The project's plugins, and then those of [`BUILTIN`].
pub const LEGACY: &str = "ansible.legacy";

/// `namespace.collection` and the rest of a qualified name.
pub fn split(name: &str) -> Option<(&str, &str)> {
    let (end, _) = name.match_indices('.').nth(1)?;
    let is_word = |word: &str| !word.is_empty() && !word.contains('/');
    name.split('.').all(is_word).then(|| (&name[..end], &name[end + 1..]))
}

/// The collection in whose folder a file lies, going by its path alone.
pub fn around(path: &Path) -> Option<String> {
    let mut parts = path.to_str()?.rsplit_once("/ansible_collections/")?.1.split('/');
    let (namespace, name, _inside) = (parts.next()?, parts.next()?, parts.next()?);
    Some(format!("{namespace}.{name}"))
}

/// Where short names are looked for, given a `collections` keyword and the collection that holds the playbook.
pub fn search_list(mut listed: Vec<String>, home: Option<&str>) -> Vec<String> {
    if let Some(home) = home.filter(|home| !listed.iter().any(|name| name == home)) {
        listed.insert(0, home.to_owned());
    }
    if !listed.is_empty() && !listed.iter().any(|name| name == BUILTIN || name == LEGACY) {
        listed.push(LEGACY.to_owned());
    }
    listed
}

/// The same for a role of a collection. Unless something else is listed, it does not see the project's modules.
pub fn search_list_of_role(own: &str, mut others: Vec<String>) -> Vec<String> {
    if others.is_empty() {
        others.push(BUILTIN.to_owned());
    }
    std::iter::once(own.to_owned()).chain(others.into_iter().filter(|name| name != own)).collect()
}

/// Only the playbooks that the command names bring the collections beside them, and not those that they import.
pub fn folder(collection: &str, settings: &Settings) -> Option<PathBuf> {
    if collection == "quorate.k3s" {
        return Some(files::BUILT_IN.into());
    }
    let (namespace, name) = collection.split_once('.').filter(|_| ![BUILTIN, LEGACY].contains(&collection))?;
    let inside = |root: PathBuf| match root.ends_with("ansible_collections") {
        true => root.join(namespace).join(name),
        false => root.join("ansible_collections").join(namespace).join(name),
    };
    let beside = settings.plugins.playbook_folders.iter().map(|folder| folder.join("collections"));
    let packages = if settings.skips_package_collections { &[] } else { runtime::package_folders(settings) };
    let roots = beside.chain(settings.collections_path.iter().chain(packages).cloned());
    roots.map(inside).find(|folder| files::is_dir(folder))
}

/// `kind` is that of the plugin, such as `modules` or `filter`.
pub fn route<'a>(runtime: &'a Node, kind: &str, name: &str) -> Option<&'a Node> {
    runtime.get("plugin_routing")?.get(kind)?.get(name)
}

pub fn redirect<'a>(runtime: &'a Node, kind: &str, name: &str) -> Option<&'a str> {
    route(runtime, kind, name)?.get("redirect")?.as_text()
}
