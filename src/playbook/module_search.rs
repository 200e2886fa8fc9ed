//! The search for a module's name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::keywords::one_or_many;
use super::reader::Reader;
use super::{Loader, ModuleName, Scope, catalog};
use crate::collections::{self, MAX_REDIRECTS, RUNTIME, split};
use crate::modules::Module;
use crate::python::runtime;
use crate::source::{Diagnostic, near_miss};
use crate::yaml::Node;
use crate::{files, modules};

impl Loader {
    /// Whether a collection's `action_groups` lists the module under `group`, a qualified name, or under a
    /// group that it extends.
    pub fn is_in_group(&self, module: &Module, group: &str, playbook_folder: &Path) -> Result<bool, Diagnostic> {
        let (mut pending, mut seen) = (vec![group.to_owned()], HashSet::new());
        while let Some(group) = pending.pop() {
            let (collection, name) = split(&group).unwrap_or(("ansible.builtin", &group));
            let runtime = match collection {
                _ if !seen.insert(group.clone()) => None,
                // Its groups, such as `aws`, only lead to those of collections.
                "ansible.builtin" if module.is_foreign() => {
                    Some(runtime::find(&self.store.settings)?.package.join("config/ansible_builtin_runtime.yml"))
                }
                _ => self.collection(collection, playbook_folder).map(|folder| folder.join(RUNTIME)),
            };
            let Some(runtime) = runtime.filter(|path| files::is_file(path)) else { continue };
            let runtime = self.document(&runtime)?;
            let members = one_or_many(runtime.get("action_groups").and_then(|groups| groups.get(name)));
            // A short name there is one of the collection's own.
            let qualified =
                |name: &str| if split(name).is_some() { name.to_owned() } else { format!("{collection}.{name}") };
            let is_it = |member: String| {
                member == module.name || modules::find(&member).is_some_and(|found| found.name == module.name)
            };
            if members.iter().filter_map(Node::as_text).map(qualified).any(is_it) {
                return Ok(true);
            }
            let extended = members.iter().flat_map(|member| {
                one_or_many(member.get("metadata").and_then(|metadata| metadata.get("extend_group")))
            });
            pending.extend(extended.filter_map(Node::as_text).map(qualified));
        }
        Ok(false)
    }

    pub(super) fn collection(&self, name: &str, playbook_folder: &Path) -> Option<PathBuf> {
        collections::folder(name, playbook_folder, &self.store.settings)
    }
}

impl Reader<'_> {
    pub(super) fn find_module(&self, name: &str, scope: &Scope) -> Result<ModuleName, Diagnostic> {
        if split(name).is_none() {
            for collection in &scope.collections {
                if let Some(found) = self.find_installed(&format!("{collection}.{name}"), 0)? {
                    return Ok(found);
                }
            }
        }
        // The project's own module wins over Ansible's, so Quorate's must not stand in for it.
        if self.stage.library.holds(name) {
            return Ok(ModuleName::Foreign);
        }
        if let Some(found) = self.find_installed(name, 0)? {
            return Ok(found);
        }
        // The runtime may have collections in a place that only it knows.
        if !catalog::is_known(name)
            && split(name).is_some()
            && runtime::find(&self.loader.store.settings).is_ok()
            && let Some(found) = self.find_installed(name, 0)?
        {
            return Ok(found);
        }
        // A collection that is missing fails only the task that needs it.
        let is_missing = |collection: &str| {
            !matches!(collection, "ansible.builtin" | "ansible.legacy")
                && self.loader.collection(collection, &self.stage.folder).is_none()
        };
        let natives = || modules::all().map(|module| module.name);
        let may_exist = match split(catalog::short(name)) {
            Some((collection, _)) => {
                is_missing(collection) && (catalog::is_bundled(collection) || near_miss(name, natives()).is_none())
            }
            None => {
                let may_have_it = |collection: &String| catalog::is_bundled(collection) || is_missing(collection);
                catalog::is_known(name) || split(name).is_none() && scope.collections.iter().any(may_have_it)
            }
        };
        if may_exist {
            return Ok(ModuleName::Foreign);
        }
        let error = Diagnostic::new(format!("there is no module '{name}'"));
        Err(match split(name).filter(|_| catalog::short(name) == name) {
            Some(_) => error.suggest(name, natives()),
            None => error.suggest(catalog::short(name), catalog::suggestions()),
        })
    }

    /// Among the native modules and the installed collections.
    fn find_installed(&self, name: &str, redirects: usize) -> Result<Option<ModuleName>, Diagnostic> {
        if let Some(module) = modules::find(name) {
            return Ok(Some(ModuleName::Native(module)));
        }
        let Some((collection, short)) = split(name) else { return Ok(None) };
        let Some(folder) = self.loader.collection(collection, &self.stage.folder) else { return Ok(None) };
        let runtime = folder.join(RUNTIME);
        if files::is_file(&runtime) && redirects < MAX_REDIRECTS {
            let runtime = self.loader.document(&runtime)?;
            let redirect = |kind| collections::redirect(&runtime, kind, short);
            if let Some(target) = redirect("modules").or(redirect("action")) {
                return Ok(self.find_installed(target, redirects + 1)?.or(Some(ModuleName::Foreign)));
            }
        }
        let is_there = |kind| holds_plugin(&folder.join("plugins").join(kind), &short.replace('.', "/"));
        Ok((is_there("modules") || is_there("action")).then_some(ModuleName::Foreign))
    }
}

fn holds_plugin(folder: &Path, name: &str) -> bool {
    ["", ".py", ".sh", ".ps1"].iter().any(|ending| files::is_file(&folder.join(format!("{name}{ending}"))))
}
