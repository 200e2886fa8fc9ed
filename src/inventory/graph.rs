//! Hosts, groups and who belongs to whom. The order of everything is the order of first mention.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::HostName;
use crate::settings::GroupNames;
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};

pub type HostId = usize;
pub type GroupId = usize;
pub type Ids = indexmap::IndexSet<usize, foldhash::fast::RandomState>;

pub const ALL: GroupId = 0;
pub const UNGROUPED: GroupId = 1;
/// Exists in every inventory, outside `all`, and is found only by name.
pub const IMPLICIT_LOCALHOST: HostId = 0;
const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
const PRIORITY: &str = "ansible_group_priority";

#[derive(Debug, Clone, Default)]
pub struct Host {
    name: HostName,
    pub variables: Map,
    groups: Vec<GroupId>,
}

#[derive(Debug, Clone, Default)]
pub struct Group {
    name: Arc<str>,
    pub variables: Map,
    pub priority: i64,
    pub children: Ids,
    parents: Vec<GroupId>,
    /// Every host that ever joined. Leaving changes only the host's side, which keeps it cheap.
    joined: Vec<HostId>,
    depth: usize,
}

impl Group {
    fn new(name: &str) -> Self {
        Self { name: name.into(), priority: 1, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Group(GroupId),
    Host(HostId),
}

/// Variables as one source gave them, before they were merged.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub owner: Owner,
    pub variables: Map,
    pub at: Option<Origin>,
}

#[derive(Debug, Clone)]
pub struct Graph {
    hosts: Vec<Host>,
    host_ids: HashMap<HostName, HostId>,
    groups: IndexMap<Arc<str>, Group>,
    /// The implicit localhost keeps the first name that selects it.
    implicit_name: OnceLock<HostName>,
    merge_hashes: bool,
    group_names: GroupNames,
    pub warnings: Vec<String>,
    /// For `quorate explain`.
    pub assignments: Vec<Assignment>,
    /// Where the source that is being read has got to.
    pub reading: Option<Origin>,
}

impl Graph {
    pub fn new(merge_hashes: bool, group_names: GroupNames, own_python: PathBuf) -> Self {
        let all = Group { children: Ids::from_iter([UNGROUPED]), ..Group::new("all") };
        let ungrouped = Group { depth: 1, parents: vec![ALL], ..Group::new("ungrouped") };
        let variables = crate::map! { "ansible_connection" => "local", "ansible_python_interpreter" => own_python };
        Self {
            hosts: vec![Host { name: "localhost".into(), variables, groups: Vec::new() }],
            host_ids: HashMap::default(),
            groups: [all, ungrouped].map(|group| (group.name.clone(), group)).into(),
            implicit_name: OnceLock::new(),
            merge_hashes,
            group_names,
            warnings: Vec::new(),
            assignments: Vec::new(),
            reading: None,
        }
    }

    /// Without the implicit localhost.
    pub fn host_ids(&self) -> std::ops::Range<HostId> {
        1..self.hosts.len()
    }

    pub fn group_ids(&self) -> std::ops::Range<GroupId> {
        0..self.groups.len()
    }

    pub fn host(&self, id: HostId) -> &Host {
        &self.hosts[id]
    }

    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id]
    }

    pub fn host_name(&self, id: HostId) -> &HostName {
        self.implicit_name.get().filter(|_| id == IMPLICIT_LOCALHOST).unwrap_or(&self.hosts[id].name)
    }

    pub fn group_name(&self, id: GroupId) -> &Arc<str> {
        &self.groups[id].name
    }

    pub fn find_group(&self, name: &str) -> Option<GroupId> {
        self.groups.get_index_of(name)
    }

    pub fn find_listed_host(&self, name: &str) -> Option<HostId> {
        self.host_ids.get(name).copied()
    }

    /// Any name of localhost stands for the first one listed, or else for the implicit one.
    pub fn find_host(&self, name: &str) -> Option<HostId> {
        let localhost = || LOCAL_NAMES.iter().filter_map(|name| self.find_listed_host(name)).min();
        self.find_listed_host(name)
            .or_else(|| LOCAL_NAMES.contains(&name).then(|| localhost().unwrap_or(IMPLICIT_LOCALHOST)))
    }

    pub fn name_implicit_localhost(&self, name: &str) {
        self.implicit_name.get_or_init(|| name.into());
    }

    /// `initial` is given to a new host only.
    pub fn add_host(&mut self, name: &str, initial: &Map) -> HostId {
        self.find_listed_host(name).unwrap_or_else(|| {
            let name = HostName::from(name);
            self.host_ids.insert(name.clone(), self.hosts.len());
            self.hosts.push(Host { name, variables: initial.clone(), groups: Vec::new() });
            self.hosts.len() - 1
        })
    }

    pub fn add_group(&mut self, written: &str) -> Result<GroupId, Diagnostic> {
        if written.is_empty() {
            return Err(Diagnostic::new("a group needs a name"));
        }
        let name = self.stored_name(written);
        Ok(self.find_group(&name).unwrap_or_else(|| {
            if self.group_names.warn && safe_name(written) != written {
                let effect = if name == written { "was kept as it is" } else { &format!("became '{name}'") };
                self.warnings.push(format!("the group name '{written}' is not a valid variable name, and {effect}"));
            }
            self.groups.insert_full(name.as_str().into(), Group::new(&name)).0
        }))
    }

    pub fn stored_name(&self, written: &str) -> String {
        if self.group_names.replace { safe_name(written) } else { written.to_owned() }
    }

    /// Returns whether the host is new to the group.
    pub fn join(&mut self, group: GroupId, host: HostId) -> bool {
        let is_new = !self.hosts[host].groups.contains(&group);
        if is_new {
            self.hosts[host].groups.push(group);
            self.groups[group].joined.push(host);
        }
        is_new
    }

    /// Returns whether the child is new to the parent.
    pub fn nest(&mut self, parent: GroupId, child: GroupId) -> Result<bool, Diagnostic> {
        if self.groups[parent].children.contains(&child) {
            return Ok(false);
        }
        if child == ALL || self.with_ancestors([parent]).contains(&child) {
            let (parent, child) = (self.group_name(parent), self.group_name(child));
            return Err(Diagnostic::new(format!("'{child}' cannot be a child of '{parent}': it would contain itself")));
        }
        self.groups[parent].children.insert(child);
        self.groups[child].parents.push(parent);
        let mut deepened = vec![(child, self.groups[parent].depth + 1)];
        while let Some((id, depth)) = deepened.pop() {
            let group = &mut self.groups[id];
            if depth > group.depth {
                group.depth = depth;
                deepened.extend(group.children.iter().map(|child| (*child, depth + 1)));
            }
        }
        Ok(true)
    }

    pub fn set_host_variables(&mut self, host: HostId, variables: &Map) {
        self.hosts[host].variables.combine(variables, self.merge_hashes);
        self.note_assignment(Owner::Host(host), variables);
    }

    fn note_assignment(&mut self, owner: Owner, variables: &Map) {
        if !variables.is_empty() {
            self.assignments.push(Assignment { owner, variables: variables.clone(), at: self.reading.clone() });
        }
    }

    pub fn set_group_variables(&mut self, group: GroupId, mut variables: Map) {
        let whole =
            |priority: Value| if let Value::Float(number) = priority { Some(number as i64) } else { priority.to_int() };
        match variables.remove(PRIORITY).map(whole) {
            Some(Some(priority)) => self.groups[group].priority = priority,
            Some(None) => self
                .warnings
                .push(format!("{PRIORITY} of '{}' is no number, and has no effect", self.group_name(group))),
            None => {}
        }
        self.add_group_variables(group, &variables);
    }

    /// From a vars plugin, to which a priority is a variable like any other.
    pub fn add_group_variables(&mut self, group: GroupId, variables: &Map) {
        self.groups[group].variables.combine(variables, self.merge_hashes);
        self.note_assignment(Owner::Group(group), variables);
    }

    /// Puts a group that has no parent under `all`.
    pub fn settle_group(&mut self, group: GroupId) -> Result<(), Diagnostic> {
        if group != ALL && self.groups[group].parents.is_empty() {
            self.nest(ALL, group)?;
        }
        Ok(())
    }

    /// Keeps a host in `ungrouped` exactly while it has no other group.
    pub fn settle_host(&mut self, host: HostId) {
        if self.hosts[host].groups.iter().any(|group| ![ALL, UNGROUPED].contains(group)) {
            self.hosts[host].groups.retain(|group| *group != UNGROUPED);
        } else if host != IMPLICIT_LOCALHOST {
            self.join(UNGROUPED, host);
        }
    }

    pub fn own_hosts(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        self.groups[group].joined.iter().copied().filter(move |host| self.hosts[*host].groups.contains(&group))
    }

    /// A group's own hosts, then those of its children, then those of its grandchildren.
    pub fn members(&self, group: GroupId) -> Ids {
        let family = closure([group], |id| self.groups[id].children.iter().copied());
        let hosts = family.into_iter().flat_map(|id| self.own_hosts(id));
        hosts.filter(|host| group != ALL || *host != IMPLICIT_LOCALHOST).collect()
    }

    /// The groups of a host, from the one whose variables lose to the one whose variables win.
    pub fn lineage(&self, host: HostId) -> Vec<GroupId> {
        let own = self.hosts[host].groups.iter().copied().chain((host == IMPLICIT_LOCALHOST).then_some(ALL));
        let mut groups = Vec::from_iter(self.with_ancestors(own));
        groups.sort_by_key(|id| (*id != ALL, self.groups[*id].depth, self.groups[*id].priority, self.group_name(*id)));
        groups
    }

    fn with_ancestors(&self, groups: impl IntoIterator<Item = GroupId>) -> Ids {
        closure(groups, |id| self.groups[id].parents.iter().copied())
    }
}

/// Everything reachable from `start`, breadth first.
fn closure<I: Iterator<Item = GroupId>>(start: impl IntoIterator<Item = GroupId>, next: impl Fn(GroupId) -> I) -> Ids {
    let mut found = Ids::from_iter(start);
    let mut visited = 0;
    while let Some(&id) = found.get_index(visited) {
        found.extend(next(id));
        visited += 1;
    }
    found
}

/// The name with `_` for each character that a variable's name cannot have.
pub fn safe_name(name: &str) -> String {
    let is_valid = |index, character: char| character.is_alphanumeric() && !(index == 0 && character.is_numeric());
    name.char_indices().map(|(index, character)| if is_valid(index, character) { character } else { '_' }).collect()
}
