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

pub fn folder(collection: &str, playbook_folder: &Path, settings: &Settings) -> Option<PathBuf> {
    if collection == "quorate.k3s" {
        return Some(files::BUILT_IN.into());
    }
    let (namespace, name) = collection.split_once('.')?;
    let inside = |root: &PathBuf| match root.ends_with("ansible_collections") {
        true => root.join(namespace).join(name),
        false => root.join("ansible_collections").join(namespace).join(name),
    };
    let beside = playbook_folder.join("collections");
    let roots = std::iter::once(&beside).chain(&settings.collections_path).chain(runtime::package_folders(settings));
    roots.map(inside).find(|folder| files::is_dir(folder))
}

/// `kind` is that of the plugin, such as `modules` or `filter`.
pub fn redirect<'a>(runtime: &'a Node, kind: &str, name: &str) -> Option<&'a str> {
    runtime.get("plugin_routing")?.get(kind)?.get(name)?.get("redirect")?.as_text()
}
