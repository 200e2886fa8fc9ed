//! The inventory's levels of variable precedence.

mod definitions;

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::Inventory;
use super::graph::{ALL, GroupId, HostId};
use super::vars_folder::VarsFolder;
use super::vars_plugins::{Provider, Subject};
use crate::settings::{GroupLevel, VarsPlace};
use crate::source::Diagnostic;
use crate::value::{Map, Value};
use crate::vars::Pile;

const HOST_FOLDERS: [VarsPlace; 2] = [VarsPlace::BesideSources, VarsPlace::BesidePlaybook];

/// The variable folders beside an inventory source or a playbook.
#[derive(Debug, Clone)]
pub struct Beside {
    pub path: PathBuf,
    groups: VarsFolder,
    hosts: VarsFolder,
}

impl Beside {
    pub fn open(folder: &Path) -> Result<Self, Diagnostic> {
        let open = |name| VarsFolder::open(folder.join(name));
        Ok(Self { path: folder.to_owned(), groups: open("group_vars")?, hosts: open("host_vars")? })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Cache {
    pub hosts: HashMap<HostId, Pile>,
    /// Hosts of the same groups share the work of merging those groups' variables.
    pub lineages: HashMap<Vec<GroupId>, Pile>,
    pub groups: Option<Map>,
}

/// From low to high, each level with those of the groups that it holds.
fn levels_of<'a>(order: &[GroupLevel], lineage: &'a [GroupId]) -> impl Iterator<Item = (&'a [GroupId], VarsPlace)> {
    let (all, others) = lineage.split_at(usize::from(lineage.first() == Some(&ALL)));
    order.iter().map(move |level| (if level.is_of_all { all } else { others }, level.place))
}

impl Inventory {
    fn folders_at(&self, place: VarsPlace) -> &[Beside] {
        match place {
            VarsPlace::Sources => &[],
            VarsPlace::BesideSources => &self.source_folders,
            VarsPlace::BesidePlaybook => self.beside_playbook().map_or(&[], std::slice::from_ref),
        }
    }

    fn beside_playbook(&self) -> Option<&Beside> {
        Some(self.playbook_folders.get_index(self.playbook_folder?)?.1)
    }

    pub(super) fn group_levels(&self, lineage: &[GroupId], providers: &[Provider]) -> Result<Pile, Diagnostic> {
        self.laid_in(&self.settings.inventory_rules.group_levels, lineage, providers)
    }

    /// As in Ansible, `constructed` and the listing of a group's own variables pay no heed to `precedence`.
    pub(super) fn usual_group_levels(&self, lineage: &[GroupId], providers: &[Provider]) -> Result<Pile, Diagnostic> {
        self.laid_in(&GroupLevel::usual(), lineage, providers)
    }

    fn laid_in(&self, order: &[GroupLevel], lineage: &[GroupId], providers: &[Provider]) -> Result<Pile, Diagnostic> {
        let (mut variables, merge) = (Pile::default(), self.settings.merge_hashes);
        for (groups, place) in levels_of(order, lineage) {
            let mut level = self.in_folders(place, Subject::Groups(groups), providers)?;
            if let VarsPlace::Sources = place {
                groups.iter().for_each(|group| level.combine(&self.graph.group(*group).variables, merge));
            }
            variables.lay(&level, merge);
        }
        Ok(variables)
    }

    /// Lays the host's variables in the sources, then its `host_vars`, over `variables`.
    pub(super) fn host_levels(
        &self,
        mut variables: Pile,
        host: HostId,
        providers: &[Provider],
    ) -> Result<Pile, Diagnostic> {
        variables.lay(&self.graph.host(host).variables, self.settings.merge_hashes);
        for place in HOST_FOLDERS {
            variables.lay(&self.in_folders(place, Subject::Host(host), providers)?, self.settings.merge_hashes);
        }
        Ok(variables)
    }

    /// The folders of all the sources are one level.
    fn in_folders(&self, place: VarsPlace, subject: Subject, providers: &[Provider]) -> Result<Map, Diagnostic> {
        let mut level = Map::new();
        for folder in self.folders_at(place) {
            for provider in providers {
                level.combine(&self.in_folder(folder, provider, subject)?, self.settings.merge_hashes);
            }
        }
        Ok(level)
    }

    /// What a folder's files, or a vars plugin, have for the subject.
    pub(super) fn in_folder(&self, folder: &Beside, provider: &Provider, subject: Subject) -> Result<Map, Diagnostic> {
        let read = |files: &VarsFolder, name| files.variables(name, &self.settings, &self.keyring);
        match (provider, subject) {
            (Provider::Python(name), _) => self.provided_by(name, &folder.path, subject),
            (Provider::Files, Subject::Host(host)) => Ok(read(&folder.hosts, self.graph.host_name(host))?.whole),
            (Provider::Files, Subject::Groups(groups)) => groups.iter().try_fold(Map::new(), |mut found, group| {
                read(&folder.groups, self.graph.group_name(*group))?.lay_over(&mut found, self.settings.merge_hashes);
                Ok(found)
            }),
        }
    }

    /// The variables that name a host and its groups.
    pub(super) fn identity(&self, host: HostId, lineage: &[GroupId]) -> Map {
        let name = self.graph.host_name(host);
        let short = name.split('.').next().filter(|_| name.parse::<IpAddr>().is_err()).unwrap_or(name);
        let mut groups: Vec<_> = lineage.iter().filter(|id| **id != ALL).map(|id| self.graph.group_name(*id)).collect();
        groups.sort();
        crate::map! {
            "inventory_hostname" => name.clone(),
            "inventory_hostname_short" => short,
            "group_names" => groups.into_iter().cloned().collect::<Value>(),
        }
    }

    pub(super) fn cached_variables(&self, host: HostId) -> Result<Pile, Diagnostic> {
        let mut cache = self.cache.lock();
        if let Some(variables) = cache.hosts.get(&host) {
            return Ok(variables.clone());
        }
        let lineage = self.graph.lineage(host);
        let mut variables = self.all_levels(host, &lineage, &self.providers()?, &mut cache)?;
        variables.lay(&self.identity(host, &lineage), self.settings.merge_hashes);
        cache.hosts.insert(host, variables.clone());
        Ok(variables)
    }

    /// Without the host's identity, and not kept: a listing reads each host once.
    pub(super) fn listed_variables(&self, host: HostId, providers: &[Provider]) -> Result<Map, Diagnostic> {
        Ok(self.all_levels(host, &self.graph.lineage(host), providers, &mut self.cache.lock())?.whole)
    }

    fn all_levels(
        &self,
        host: HostId,
        lineage: &[GroupId],
        providers: &[Provider],
        cache: &mut Cache,
    ) -> Result<Pile, Diagnostic> {
        let shared = match cache.lineages.get(lineage) {
            Some(shared) => shared,
            None => cache.lineages.entry(lineage.to_vec()).or_insert(self.group_levels(lineage, providers)?),
        };
        self.host_levels(shared.clone(), host, providers)
    }
}
