//! Hosts, groups and their variables.

mod address;
mod export;
mod graph;
mod pattern;
mod sources;
#[cfg(test)]
mod tests;
mod variables;
mod vars_folder;
mod vars_plugins;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use address::split_port;
pub use export::Export;
use graph::{ALL, Graph, HostId};
use indexmap::IndexMap;
use parking_lot::Mutex;
pub use pattern::join as join_patterns;
use variables::{Beside, Cache};

use crate::python::runtime::likely_interpreter;
use crate::settings::{Mismatch, Settings};
use crate::source::Diagnostic;
use crate::template::Engine;
use crate::value::{Map, Value};
use crate::vars::Pile;
use crate::vault::Keyring;

pub type HostName = Arc<str>;

pub struct Inventory {
    graph: Graph,
    source_folders: Vec<Beside>,
    playbook_folders: IndexMap<PathBuf, Beside>,
    /// The one of `playbook_folders` that counts now.
    playbook_folder: Option<usize>,
    /// What the run has added, to be added again after a refresh.
    additions: Vec<Addition>,
    /// The plugins that were not run, with their sources.
    pub dormant_sources: Vec<(String, PathBuf)>,
    /// Plugins then pass over their caches.
    is_refreshed: bool,
    edition: u64,
    cache: Mutex<Cache>,
    settings: Arc<Settings>,
    keyring: Arc<Keyring>,
    engine: Arc<Engine>,
}

#[derive(Clone)]
enum Addition {
    Host { name: String, groups: Vec<String>, variables: Map },
    Membership { host: String, group: String, parents: Vec<String> },
}

#[derive(Debug, Default)]
pub struct Selection {
    pub hosts: Vec<HostName>,
    pub unmatched: Vec<String>,
}

impl Inventory {
    /// Reads `settings.inventory`, with the `group_vars` and `host_vars` beside each source.
    pub fn load(settings: &Settings, keyring: &Arc<Keyring>, engine: &Arc<Engine>) -> Result<Self, Diagnostic> {
        Self::read(settings, keyring, engine, false)
    }

    fn read(
        settings: &Settings,
        keyring: &Arc<Keyring>,
        engine: &Arc<Engine>,
        is_refreshed: bool,
    ) -> Result<Self, Diagnostic> {
        let mut inventory = Self {
            graph: Graph::new(
                settings.merge_hashes,
                settings.inventory_rules.group_names,
                likely_interpreter(settings),
            ),
            source_folders: Vec::new(),
            playbook_folders: IndexMap::new(),
            playbook_folder: None,
            additions: Vec::new(),
            dormant_sources: Vec::new(),
            is_refreshed,
            edition: 0,
            cache: Mutex::default(),
            settings: Arc::new(settings.clone()),
            keyring: keyring.clone(),
            engine: engine.clone(),
        };
        sources::read_all(&mut inventory)?;
        Ok(inventory)
    }

    /// Uses the `group_vars` and `host_vars` beside this playbook, in place of the last one's.
    pub fn add_playbook_folder(&mut self, folder: &Path) -> Result<(), Diagnostic> {
        let index = match self.playbook_folders.get_index_of(folder) {
            Some(index) => index,
            None => self.playbook_folders.insert_full(folder.to_owned(), Beside::open(folder)?).0,
        };
        if self.playbook_folder.replace(index) != Some(index) {
            self.forget_variables();
        }
        Ok(())
    }

    /// For when another folder or vars plugin supplies them.
    pub fn forget_variables(&mut self) {
        self.edition += 1;
        *self.cache.get_mut() = Cache::default();
    }

    /// Grows with each change to the hosts, the groups or their variables.
    pub fn edition(&self) -> u64 {
        self.edition
    }

    /// Warnings that arose since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.graph.warnings)
    }

    /// The hosts that a pattern selects, in Ansible's order, with the implicit localhost where
    /// it is named. Terms that match nothing come back too, for a warning.
    pub fn select(&self, pattern: &str) -> Result<Selection, Diagnostic> {
        self.select_terms(&pattern::split(pattern))
    }

    /// As [`Self::select`], for a lookup. Where a term that matches nothing is an error, it finds no host at all.
    pub fn hosts_matching(&self, pattern: &str) -> Result<Vec<HostName>, Diagnostic> {
        let (hosts, unmatched) = pattern::select(&self.graph, &pattern::split(pattern))?;
        let is_void =
            !unmatched.is_empty() && matches!(self.settings.inventory_rules.pattern_mismatch, Mismatch::Error);
        Ok(hosts.into_iter().filter(|_| !is_void).map(|id| self.graph.host_name(id).clone()).collect())
    }

    /// As [`Self::select`], for `--limit`, which also takes `@FILE`.
    pub fn select_limit(&self, limit: &str) -> Result<Selection, Diagnostic> {
        self.select_terms(&pattern::split_limit(limit)?.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The hosts that match both the pattern and `--limit`.
    pub fn select_within(&self, pattern: &str, limit: Option<&str>) -> Result<Selection, Diagnostic> {
        let mut selection = self.select(pattern)?;
        if let Some(limit) = limit {
            let limit = self.select_limit(limit)?;
            let allowed: std::collections::HashSet<_> = limit.hosts.into_iter().collect();
            selection.hosts.retain(|host| allowed.contains(host));
            selection.unmatched.extend(limit.unmatched);
        }
        Ok(selection)
    }

    fn select_terms(&self, terms: &[&str]) -> Result<Selection, Diagnostic> {
        let (hosts, unmatched) = pattern::select(&self.graph, terms)?;
        let unmatched = match (self.settings.inventory_rules.pattern_mismatch, unmatched.first()) {
            (Mismatch::Error, Some(term)) => return Err(self.unknown_name(term)),
            (Mismatch::Ignore, _) => Vec::new(),
            _ => unmatched.into_iter().map(String::from).collect(),
        };
        Ok(Selection { hosts: hosts.into_iter().map(|id| self.graph.host_name(id).clone()).collect(), unmatched })
    }

    pub fn unknown_name(&self, name: &str) -> Diagnostic {
        let groups = self.graph.group_ids().map(|id| &**self.graph.group_name(id));
        let names = groups.chain(self.graph.host_ids().map(|id| &**self.graph.host_name(id)));
        Diagnostic::new(format!("the inventory has nothing that matches '{name}'")).suggest(name, names)
    }

    fn host_id(&self, name: &str) -> Result<HostId, Diagnostic> {
        self.graph.find_host(name).ok_or_else(|| self.unknown_name(name))
    }

    pub fn host_names(&self) -> Vec<HostName> {
        self.graph.host_ids().map(|id| self.graph.host_name(id).clone()).collect()
    }

    /// The name under which a host is kept: localhost has several.
    pub fn own_name(&self, host: &str) -> Option<HostName> {
        self.graph.find_host(host).map(|id| self.graph.host_name(id).clone())
    }

    /// Also true of the implicit localhost's names.
    pub fn has_host(&self, host: &str) -> bool {
        self.graph.find_host(host).is_some()
    }

    /// All inventory levels of precedence, merged and cached, with `inventory_hostname`,
    /// `inventory_hostname_short`, `group_names`, `inventory_file` and `inventory_dir`.
    pub fn variables_of(&self, host: &str) -> Result<Map, Diagnostic> {
        Ok(self.pile_of(host)?.whole)
    }

    /// Those that the sources themselves give to the host, and not to its groups.
    pub fn own_variables(&self, host: &str) -> Map {
        self.graph.find_host(host).map(|id| self.graph.host(id).variables.clone()).unwrap_or_default()
    }

    /// As [`Self::variables_of`], to lay over the defaults of roles.
    pub fn pile_of(&self, host: &str) -> Result<Pile, Diagnostic> {
        self.cached_variables(self.host_id(host)?)
    }

    /// What a delegate that is not in the inventory gets: the variables of `all`.
    pub fn pile_of_all(&self) -> Result<Pile, Diagnostic> {
        self.group_levels(&[ALL], &self.providers()?)
    }

    /// The `groups` variable, cached.
    pub fn groups(&self) -> Map {
        let graph = &self.graph;
        let members = |id| graph.members(id).into_iter().map(|host| graph.host_name(host).clone()).collect::<Value>();
        let build = || graph.group_ids().map(|id| (graph.group_name(id).clone(), members(id))).collect();
        self.cache.lock().groups.get_or_insert_with(build).clone()
    }

    /// `add_host`: `name` may carry a port. Returns whether anything changed.
    pub fn add_host(&mut self, name: &str, groups: &[String], variables: &Map) -> Result<bool, Diagnostic> {
        self.add(Addition::Host { name: name.to_owned(), groups: groups.to_vec(), variables: variables.clone() })
    }

    /// `group_by`. Returns whether anything changed.
    pub fn add_to_group(&mut self, host: &str, group: &str, parents: &[String]) -> Result<bool, Diagnostic> {
        self.add(Addition::Membership { host: host.to_owned(), group: group.to_owned(), parents: parents.to_vec() })
    }

    fn add(&mut self, addition: Addition) -> Result<bool, Diagnostic> {
        self.edition += 1;
        let known_groups = self.graph.group_ids().end;
        let (host, changed) = match &addition {
            Addition::Host { name, groups, variables } => self.put_host(name, groups, variables)?,
            Addition::Membership { host, group, parents } => self.put_membership(host, group, parents)?,
        };
        (known_groups..self.graph.group_ids().end).try_for_each(|group| self.graph.settle_group(group))?;
        self.graph.settle_host(host);
        if changed {
            let cache = self.cache.get_mut();
            cache.hosts.remove(&host);
            cache.groups = None;
        }
        self.additions.push(addition);
        Ok(changed)
    }

    fn put_host(&mut self, name: &str, groups: &[String], variables: &Map) -> Result<(HostId, bool), Diagnostic> {
        let (name, port) = address::split_port(name);
        if name.is_empty() {
            return Err(Diagnostic::new("a host needs a name"));
        }
        let before = self.graph.find_listed_host(name).map(|host| self.graph.host(host).variables.clone());
        let host = self.graph.add_host(name, &sources::source_variables(None));
        if before.is_none() {
            self.graph.join(ALL, host);
        }
        self.graph.set_host_variables(host, variables);
        if let Some(port) = port {
            self.graph.set_host_variables(host, &crate::map! { "ansible_ssh_port" => port });
        }
        let mut changed = before.as_ref() != Some(&self.graph.host(host).variables);
        for group in groups {
            let group = self.graph.add_group(group)?;
            changed |= self.graph.join(group, host);
        }
        Ok((host, changed))
    }

    fn put_membership(&mut self, host: &str, group: &str, parents: &[String]) -> Result<(HostId, bool), Diagnostic> {
        let host = self.host_id(host)?;
        let group = self.graph.add_group(group)?;
        let mut changed = false;
        for parent in parents {
            let parent = self.graph.add_group(parent)?;
            if self.graph.nest(parent, group)? {
                *self.cache.get_mut() = Cache::default();
                changed = true;
            }
        }
        Ok((host, self.graph.join(group, host) || changed))
    }

    /// `meta: refresh_inventory`: reads the sources again, keeping what the run has added.
    pub fn refresh(&mut self) -> Result<(), Diagnostic> {
        let mut fresh = Self::read(&self.settings, &self.keyring, &self.engine, true)?;
        if let Some((folder, _)) = self.playbook_folder.and_then(|index| self.playbook_folders.get_index(index)) {
            fresh.add_playbook_folder(folder)?;
        }
        for addition in &self.additions {
            if !matches!(addition, Addition::Membership { host, .. } if !fresh.has_host(host)) {
                fresh.add(addition.clone())?;
            }
        }
        *self = Self { edition: self.edition + 1, ..fresh };
        Ok(())
    }
}
