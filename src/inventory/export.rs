//! The inventory as `ansible-inventory` shows it.

use std::collections::HashSet;

use super::graph::{ALL, GroupId, HostId, Ids};
use super::vars_plugins::Provider;
use super::{HostName, Inventory};
use crate::source::Diagnostic;
use crate::value::{Map, Value, is_written_by_user};
use crate::vars::Pile;

/// Each level of groups is a level of recursion, and of indentation.
const MAX_DEPTH: usize = 100;

const UNLISTED: [&str; 5] =
    ["group_names", "inventory_hostname_short", "inventory_hostname", "inventory_dir", "inventory_file"];

pub struct Export<'a> {
    inventory: &'a Inventory,
    providers: Vec<Provider>,
    shown: Ids,
    /// `--export`: variables stay on their groups, instead of being merged into each host.
    by_group: bool,
}

impl<'a> Export<'a> {
    pub fn new(inventory: &'a Inventory, hosts: &[HostName], by_group: bool) -> Result<Self, Diagnostic> {
        let shown = hosts.iter().filter_map(|name| inventory.graph.find_listed_host(name)).collect();
        Ok(Self { inventory, providers: inventory.listed_providers()?, shown, by_group })
    }

    /// `--host`.
    pub fn host(&self, name: &str) -> Result<Map, Diagnostic> {
        self.host_variables(self.inventory.host_id(name)?)
    }

    fn host_variables(&self, host: HostId) -> Result<Map, Diagnostic> {
        let inventory = self.inventory;
        let mut variables = match self.by_group {
            true => inventory.host_levels(Pile::default(), host, &self.providers)?.whole,
            false => {
                let mut variables = inventory.listed_variables(host, &self.providers)?;
                if inventory.settings.facts.namespaced_only {
                    // The one fact that Ansible keeps as a variable of its own even then.
                    variables.insert("ansible_local", Map::new());
                }
                if inventory.settings.facts.cache.is_some() {
                    variables.update(&crate::vars::cached_facts(&inventory.settings, inventory.graph.host_name(host)));
                }
                variables.remove("ansible_facts");
                variables.combine(&inventory.settings.extra_vars, inventory.settings.merge_hashes);
                variables
            }
        };
        variables.entries_mut().retain(|name, _| !name.as_str().is_some_and(|name| UNLISTED.contains(&name)));
        Ok(variables)
    }

    fn group_variables(&self, group: GroupId) -> Result<Map, Diagnostic> {
        let mut variables = self.inventory.usual_group_levels(&[group], &self.providers)?.whole;
        let priority = self.inventory.graph.group(group).priority;
        if priority != 1 {
            variables.insert("ansible_group_priority", priority);
        }
        Ok(variables)
    }

    fn exported_variables(&self, group: GroupId) -> Result<Map, Diagnostic> {
        if self.by_group { self.group_variables(group) } else { Ok(Map::new()) }
    }

    fn hosts(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        self.inventory.graph.own_hosts(group).filter(move |host| group != ALL && self.shown.contains(host))
    }

    /// `--list`: what an inventory script would print.
    pub fn flat(&self) -> Result<Value, Diagnostic> {
        let graph = &self.inventory.graph;
        let mut listing = Map::new();
        for group in graph.group_ids() {
            let entry = without_empty([
                ("hosts", self.hosts(group).map(|host| graph.host_name(host).clone()).collect()),
                ("children", graph.group(group).children.iter().map(|id| graph.group_name(*id).clone()).collect()),
                ("vars", mark_unsafe(&self.exported_variables(group)?.into())),
            ]);
            if !entry.is_empty() {
                listing.insert(graph.group_name(group).clone(), entry);
            }
        }
        let hosts =
            self.shown.iter().map(|host| Ok((graph.host_name(*host).clone(), self.host_variables(*host)?.into())));
        let hostvars = mark_unsafe(&without_empty(hosts.collect::<Result<Vec<_>, Diagnostic>>()?).into());
        listing.insert("_meta", crate::map! { "hostvars" => hostvars, "profile" => "inventory_legacy" });
        Ok(listing.into())
    }

    /// `--list --yaml`: a YAML inventory, with each host and group in full at its first mention.
    pub fn nested(&self) -> Result<Value, Diagnostic> {
        Ok(without_empty([("all", self.nested_group(ALL, 0, &mut Seen::default())?.into())]).into())
    }

    fn nested_group(&self, group: GroupId, depth: usize, seen: &mut Seen) -> Result<Map, Diagnostic> {
        let graph = &self.inventory.graph;
        let mut children = Map::new();
        for &child in &graph.group(group).children {
            let is_first = seen.groups.insert(child);
            let body = if is_first { self.nested_group(child, deeper(depth)?, seen)? } else { Map::new() };
            if !is_first || !body.is_empty() {
                children.insert(graph.group_name(child).clone(), body);
            }
        }
        let (hosts, variables) = (self.unseen_hosts(group, seen)?, self.exported_variables(group)?);
        Ok(without_empty([("children", children.into()), ("hosts", hosts.into()), ("vars", variables.into())]))
    }

    /// `--list --toml`: a TOML inventory, with each host in full at its first mention.
    pub fn tables(&self) -> Result<Value, Diagnostic> {
        let (graph, mut seen) = (&self.inventory.graph, Seen::default());
        let (mut tables, mut pending) = (Map::new(), vec![ALL]);
        while let Some(group) = pending.pop() {
            let children = &graph.group(group).children;
            pending.extend(children.iter().rev().filter(|child| seen.groups.insert(**child)));
            let children = children.iter().filter(|_| group != ALL).map(|id| graph.group_name(*id).clone()).collect();
            let (hosts, variables) = (self.unseen_hosts(group, &mut seen)?, self.exported_variables(group)?);
            let table = without_empty([("children", children), ("hosts", hosts.into()), ("vars", variables.into())]);
            if !table.is_empty() {
                tables.insert(graph.group_name(group).clone(), table);
            }
        }
        Ok(tables.into())
    }

    /// A group's hosts, with the variables of those that have not been shown.
    fn unseen_hosts(&self, group: GroupId, seen: &mut Seen) -> Result<Map, Diagnostic> {
        let entry = |host| {
            let variables = if seen.hosts.insert(host) { self.host_variables(host)? } else { Map::new() };
            Ok((self.inventory.graph.host_name(host).clone(), variables))
        };
        self.hosts(group).map(entry).collect()
    }

    /// `--graph`.
    pub fn tree(&self, root: &str, with_variables: bool) -> Result<String, Diagnostic> {
        let root = self.inventory.graph.find_group(root).ok_or_else(|| self.inventory.unknown_name(root))?;
        let mut lines = Vec::new();
        self.branch(root, 0, with_variables, &mut lines)?;
        Ok(lines.join("\n"))
    }

    fn branch(&self, group: GroupId, depth: usize, verbose: bool, lines: &mut Vec<String>) -> Result<(), Diagnostic> {
        let graph = &self.inventory.graph;
        let line = |depth, text: &str| format!("{}{}{text}", "  |".repeat(depth), if depth > 0 { "--" } else { "" });
        let show = |depth, variables: Map| -> Vec<String> {
            variables.ordered(true).iter().map(|(name, value)| line(depth, &format!("{{{name} = {value}}}"))).collect()
        };
        lines.push(line(depth, &format!("@{}:", graph.group_name(group))));
        let depth = deeper(depth)?;
        for child in &graph.group(group).children {
            self.branch(*child, depth, verbose, lines)?;
        }
        for host in self.hosts(group) {
            lines.push(line(depth, graph.host_name(host)));
            if verbose {
                lines.extend(show(depth + 1, self.host_variables(host)?));
            }
        }
        if verbose {
            lines.extend(show(depth, self.group_variables(group)?));
        }
        Ok(())
    }
}

#[derive(Default)]
struct Seen {
    groups: HashSet<GroupId>,
    hosts: HashSet<HostId>,
}

/// Whoever reads the listing as an inventory must not trust text that is `!unsafe` or that the user did not write.
fn mark_unsafe(value: &Value) -> Value {
    match value {
        Value::Str(_) if holds_data(value) => crate::map! { "__ansible_unsafe" => value }.into(),
        Value::List(items) if holds_data(value) => items.iter().map(mark_unsafe).collect(),
        Value::Map(entries) if holds_data(value) => {
            Value::Map(entries.iter().map(|(key, value)| (key, mark_unsafe(value))).collect())
        }
        other => other.clone(),
    }
}

fn holds_data(value: &Value) -> bool {
    match value {
        Value::Str(text) => !is_written_by_user(text),
        Value::List(items) => items.iter().any(holds_data),
        Value::Map(entries) => entries.values().any(holds_data),
        _ => false,
    }
}

fn deeper(depth: usize) -> Result<usize, Diagnostic> {
    let error = || Diagnostic::new(format!("groups are nested more than {MAX_DEPTH} deep")).help("use --list");
    (depth < MAX_DEPTH).then_some(depth + 1).ok_or_else(error)
}

fn without_empty(entries: impl IntoIterator<Item = (impl Into<Value>, Value)>) -> Map {
    entries.into_iter().filter(|(_, value)| value.is_truthy()).collect()
}
