//! The names in `module_defaults`: which modules and groups they stand for. They must all be known at load.

use std::collections::HashSet;
use std::sync::Arc;

use super::keywords::{self, one_or_many};
use super::module_search::{ModuleSearch, Target};
use super::reader::Reader;
use super::{LoadError, catalog};
use crate::collections::{self, BUILTIN, LEGACY, MAX_REDIRECTS, split};
use crate::modules::Module;
use crate::source::Diagnostic;
use crate::yaml::Node;

/// They only lead to the groups of collections, and hold no native module.
const BUILT_IN_GROUPS: [&str; 10] = ["acme", "aws", "azure", "cpm", "docker", "gcp", "k8s", "os", "ovirt", "vmware"];

impl Reader<'_> {
    /// Of a play, a role's entry, a block or a task.
    pub(super) fn check_module_defaults(&self, node: &Node) -> Result<(), LoadError> {
        for entries in one_or_many(node.get("module_defaults")) {
            for (name, key, _) in keywords::entries(entries, "'module_defaults'")? {
                match name.strip_prefix("group/") {
                    Some(group) => self.loader.modules().check_group(catalog::short(group)).map_err(LoadError::from),
                    None => self.loader.modules().find(name, &[]).map(drop),
                }
                .map_err(|error| error.at(&key.origin))?;
            }
        }
        Ok(())
    }
}

/// The module that a task calls.
pub struct Callee<'a> {
    search: ModuleSearch<'a>,
    /// Qualified, and the same for all the names that lead to it.
    name: String,
    is_native: bool,
}

impl Callee<'_> {
    /// For a key of `module_defaults`, to which the `collections` keyword does not apply.
    pub fn answers_to(&self, key: &str) -> bool {
        if let Some(own) = self.name.strip_prefix("ansible.legacy.") {
            return key == own || key == self.name;
        }
        match self.search.follow(key) {
            // Following it further would need ansible-core.
            Ok(Target::Core(_)) if self.is_native => false,
            target => self.search.true_name(key, target) == self.name,
        }
    }

    pub fn is_in_group(&self, group: &str) -> Result<bool, Diagnostic> {
        let group = catalog::short(group);
        Ok(!(self.is_native && BUILT_IN_GROUPS.contains(&group)) && self.search.members(group)?.contains(&self.name))
    }
}

impl<'a> ModuleSearch<'a> {
    pub fn callee(self, module: &Module, listed: &[String]) -> Callee<'a> {
        let name = match module.is_foreign() {
            true => {
                let qualified = listed.iter().map(|collection| format!("{collection}.{}", module.name));
                let found = |name: &String| !matches!(self.follow(name), Ok(Target::Absent(_)));
                let written = qualified.filter(|_| split(module.name).is_none()).find(found);
                self.true_name(written.as_deref().unwrap_or(module.name), self.target(module.name, listed))
            }
            false => module.name.to_owned(),
        };
        Callee { search: self, name, is_native: !module.is_foreign() }
    }

    fn true_name(&self, written: &str, target: Result<Target, LoadError>) -> String {
        match target {
            Ok(Target::Native(module)) => module.name.to_owned(),
            Ok(Target::Own) => format!("{LEGACY}.{}", catalog::short(written)),
            Ok(Target::Installed(name)) => self.redirected_action(written, &name).unwrap_or(name),
            Ok(Target::Core(name) | Target::Absent(name)) => match catalog::short(&name) {
                short if split(short).is_some() => name,
                short => match self.beyond_core(short) {
                    Ok(Some(Target::Core(_)) | None) | Err(_) => format!("{BUILTIN}.{short}"),
                    Ok(Some(target)) => self.true_name(short, Ok(target)),
                },
            },
            // A group may still list a module that has been removed.
            Err(_) => written.to_owned(),
        }
    }

    /// Modules that are redirected to one action share its defaults, unless they name theirs by `action_plugin`.
    fn redirected_action(&self, written: &str, module: &str) -> Option<String> {
        let route = |kind, name: &str, key| {
            let (collection, short) = split(name)?;
            Some(collections::route(&self.routes(collection).ok()??, kind, short)?.get(key)?.as_text()?.to_owned())
        };
        let first =
            route("action", written, "redirect").filter(|_| route("modules", module, "action_plugin").is_none());
        std::iter::successors(first, |name| route("action", name, "redirect")).take(MAX_REDIRECTS).last()
    }

    /// The true names of the modules in a group, and in those that it extends.
    fn members(&self, group: &str) -> Result<Arc<HashSet<String>>, Diagnostic> {
        if let Some(known) = self.loader.groups.lock().get(group) {
            return Ok(known.clone());
        }
        let (mut pending, mut seen, mut members) = (vec![group.to_owned()], HashSet::new(), HashSet::new());
        while let Some(group) = pending.pop() {
            let (collection, name) = split(&group).unwrap_or((BUILTIN, &group));
            let routes = if seen.insert(group.clone()) { self.routes(collection)? } else { None };
            let groups = routes.as_ref().and_then(|routes| routes.get("action_groups"));
            // A short name there is one of the collection's own.
            let qualified =
                |name: &str| if split(name).is_some() { name.to_owned() } else { format!("{collection}.{name}") };
            for entry in one_or_many(groups.and_then(|groups| groups.get(name).or(groups.get(&qualified(name))))) {
                if let Some(member) = entry.as_text().map(qualified) {
                    members.insert(self.true_name(&member, self.follow(&member)));
                    members.extend(member.starts_with("ansible.legacy.").then_some(member));
                }
                let extended = one_or_many(entry.get("metadata").and_then(|metadata| metadata.get("extend_group")));
                pending.extend(extended.iter().filter_map(Node::as_text).map(qualified));
            }
        }
        let members = Arc::new(members);
        // A task may yet install the collection.
        if !members.is_empty() {
            self.loader.groups.lock().insert(group.to_owned(), members.clone());
        }
        Ok(members)
    }

    fn check_group(&self, group: &str) -> Result<(), Diagnostic> {
        let unknown = Diagnostic::new(format!("there is no group of modules '{group}'"));
        let (collection, name) = split(group).unwrap_or((BUILTIN, group));
        if BUILT_IN_GROUPS.contains(&group) {
            return Ok(());
        }
        if collection != BUILTIN && self.loader.collection(collection).is_none() {
            let help = format!("the collection {collection} is not installed");
            return catalog::is_bundled(collection).then_some(()).ok_or_else(|| unknown.help(help));
        }
        let routes = self.routes(collection)?;
        let groups = routes.as_ref().and_then(|routes| routes.get("action_groups")?.as_mapping());
        let mut known = Vec::from_iter(groups.unwrap_or_default().iter().filter_map(|(name, _)| name.as_text()));
        known.extend(BUILT_IN_GROUPS.iter().filter(|_| collection == BUILTIN));
        (known.contains(&name) || known.contains(&group)).then_some(()).ok_or_else(|| unknown.suggest(name, known))
    }
}
