//! The names in `module_defaults`, which must all be known at load.

use super::keywords::{self, one_or_many};
use super::reader::Reader;
use super::{Scope, catalog};
use crate::collections::{RUNTIME, split};
use crate::files;
use crate::source::Diagnostic;
use crate::yaml::Node;

const BUILT_IN_GROUPS: [&str; 10] = ["acme", "aws", "azure", "cpm", "docker", "gcp", "k8s", "os", "ovirt", "vmware"];

impl Reader<'_> {
    /// Of a play, a role's entry, a block or a task.
    pub(super) fn check_module_defaults(&self, node: &Node) -> Result<(), Diagnostic> {
        for entries in one_or_many(node.get("module_defaults")) {
            for (name, key, _) in keywords::entries(entries, "'module_defaults'")? {
                match name.strip_prefix("group/") {
                    Some(group) => self.check_group(catalog::short(group)),
                    None => self.find_module(name, &Scope::default()).map(drop),
                }
                .map_err(|error| error.at(&key.origin))?;
            }
        }
        Ok(())
    }

    fn check_group(&self, group: &str) -> Result<(), Diagnostic> {
        let unknown = Diagnostic::new(format!("there is no group of modules '{group}'"));
        let Some((collection, name)) = split(group) else {
            return BUILT_IN_GROUPS
                .contains(&group)
                .then_some(())
                .ok_or_else(|| unknown.suggest(group, BUILT_IN_GROUPS));
        };
        let Some(folder) = self.loader.collection(collection, &self.stage.folder) else {
            let help = format!("the collection {collection} is not installed");
            return catalog::is_bundled(collection).then_some(()).ok_or_else(|| unknown.help(help));
        };
        let runtime = Some(folder.join(RUNTIME)).filter(|path| files::is_file(path));
        let runtime = runtime.map(|path| self.loader.document(&path)).transpose()?;
        let groups = runtime.as_ref().and_then(|runtime| runtime.get("action_groups")?.as_mapping());
        let known = Vec::from_iter(groups.unwrap_or_default().iter().filter_map(|(name, _)| name.as_text()));
        (known.contains(&name) || known.contains(&group)).then_some(()).ok_or_else(|| unknown.suggest(name, known))
    }
}
