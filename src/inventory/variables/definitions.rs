//! Where the inventory sets a variable for a host.

use std::collections::HashSet;

use super::{HOST_FOLDERS, levels_of};
use crate::inventory::Inventory;
use crate::inventory::graph::Owner;
use crate::inventory::vars_folder::VarsFolder;
use crate::inventory::vars_plugins::Provider;
use crate::settings::VarsPlace;
use crate::source::Diagnostic;
use crate::vars::{Definition, mapping_at};

impl Inventory {
    /// From the weakest to the strongest, as [`Self::variables_of`] lays them.
    pub fn definitions(&self, host: &str, name: &str) -> Result<Vec<Definition>, Diagnostic> {
        let host = self.host_id(host)?;
        let lineage = self.graph.lineage(host);
        let reads_files = self.providers()?.iter().any(|provider| matches!(provider, Provider::Files));
        let folders = |place| self.folders_at(place).iter().filter(|_| reads_files);
        let mut found = Vec::new();
        for (groups, place) in levels_of(&self.settings.inventory_rules.group_levels, &lineage) {
            if let VarsPlace::Sources = place {
                groups.iter().for_each(|group| found.extend(self.in_sources(Owner::Group(*group), name)));
            }
            for (folder, group) in folders(place).flat_map(|folder| groups.iter().map(move |group| (folder, *group))) {
                found.extend(self.in_files(&folder.groups, Owner::Group(group), name)?);
            }
        }
        found.extend(self.in_sources(Owner::Host(host), name));
        for folder in HOST_FOLDERS.into_iter().flat_map(folders) {
            found.extend(self.in_files(&folder.hosts, Owner::Host(host), name)?);
        }
        // A folder that is beside several sources is laid once for each, and the last time counts.
        let mut seen = HashSet::new();
        found.reverse();
        found.retain(|own| seen.insert((own.owner.clone(), own.at.as_ref().map(ToString::to_string))));
        found.reverse();
        Ok(found)
    }

    fn in_sources(&self, owner: Owner, name: &str) -> impl Iterator<Item = Definition> {
        self.graph.assignments.iter().filter(move |own| own.owner == owner).filter_map(move |own| {
            let (value, owner) = (own.variables.get(name)?.clone(), self.describe(owner).1);
            let exact =
                own.at.as_ref().and_then(mapping_at).and_then(|node| Definition::in_mapping(&owner, &node, name));
            Some(Definition { at: exact.map_or(own.at.clone(), |exact| exact.at), owner, value })
        })
    }

    fn in_files(&self, folder: &VarsFolder, owner: Owner, name: &str) -> Result<Vec<Definition>, Diagnostic> {
        let (entry, owner) = self.describe(owner);
        let read = |file| Ok(Definition::in_mapping(&owner, &crate::yaml::load(file, &self.keyring)?, name));
        folder.files(entry, &self.settings)?.iter().filter_map(|file| read(file).transpose()).collect()
    }

    fn describe(&self, owner: Owner) -> (&str, String) {
        let (kind, name) = match owner {
            Owner::Group(group) => ("group", self.graph.group_name(group)),
            Owner::Host(host) => ("host", self.graph.host_name(host)),
        };
        (name, format!("the {kind} {name}"))
    }
}
