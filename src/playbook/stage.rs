//! What all the tasks of a play share. Loading a role adds to it, also while the play runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Role, Scope, Task};
use crate::map;
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};
use crate::vars::{Frame, Level, Pile, Store};

#[derive(Clone)]
pub struct Stage {
    /// `playbook_dir`.
    pub folder: PathBuf,
    /// In the order in which they run.
    pub handlers: Vec<Handler>,
    pub frame: Frame,
    /// The play's `roles`, then those that tasks have brought in. Each with whether the play sees its variables.
    roles: Vec<(Arc<Role>, bool)>,
    role_defaults: Pile,
    role_vars: Pile,
    role_names: RoleNames,
}

/// Kept as the roles come, since a loop can include thousands.
#[derive(Clone, Default)]
struct RoleNames {
    in_order: Vec<Value>,
    distinct: IndexSet<String>,
    needed: IndexSet<String>,
}

impl RoleNames {
    fn add(&mut self, role: &Role) {
        self.in_order.push(role.full_name.as_str().into());
        self.distinct.insert(role.full_name.clone());
        self.needed.extend(role.needed.names.iter().cloned());
    }

    fn variables(&self) -> Map {
        let in_order = Value::from(self.in_order.clone());
        map! {
            "role_names" => &in_order,
            "ansible_play_role_names" => in_order,
            "ansible_dependent_role_names" => self.needed.iter().collect::<Value>(),
            "ansible_role_names" => self.needed.union(&self.distinct).collect::<Value>(),
        }
    }
}

#[derive(Clone)]
pub struct Handler {
    pub task: Arc<Task>,
    /// Of handlers with one name, the first of the last group is the one that is notified.
    pub group: usize,
}

impl Stage {
    pub(super) fn new(store: &Store, folder: &Path) -> Self {
        let mut stage = Self {
            folder: folder.to_owned(),
            handlers: Vec::new(),
            frame: store.frame(folder),
            roles: Vec::new(),
            role_defaults: Pile::default(),
            role_vars: Pile::default(),
            role_names: RoleNames::default(),
        };
        stage.add(Level::PlayMagic, &stage.role_names.variables());
        stage
    }

    pub fn add(&mut self, level: Level, variables: &Map) {
        let mut all = self.frame.layers.at(level).cloned().unwrap_or_default();
        all.update(variables);
        self.frame.layers.set(level, &all);
    }

    /// The whole play sees the name of an imported or included role, and the variables of a public one.
    pub(super) fn bring_in(&mut self, role: &Arc<Role>, is_public: bool, merge_hashes: bool) {
        self.roles.push((role.clone(), is_public));
        self.show_roles(self.roles.len() - 1, merge_hashes);
    }

    /// All the entries of `roles`, since none is seen while the others are read. They rank below what they import.
    pub(super) fn list_roles(&mut self, listed: Vec<Arc<Role>>, are_public: bool, merge_hashes: bool) {
        self.roles.splice(..0, listed.into_iter().map(|role| (role, are_public)));
        self.show_roles(0, merge_hashes);
    }

    /// The roles before `first` are shown already.
    fn show_roles(&mut self, first: usize, merge_hashes: bool) {
        if first == 0 {
            (self.role_defaults, self.role_vars, self.role_names) = Default::default();
        }
        self.roles[first..].iter().for_each(|(role, _)| self.role_names.add(role));
        for (role, _) in self.roles[first..].iter().filter(|(_, is_public)| *is_public) {
            self.role_defaults.lay(&role.exports.defaults, merge_hashes);
            self.role_vars.lay(&role.exports.vars, merge_hashes);
        }
        self.frame.layers.set_pile(Level::PublicRoleDefaults, &self.role_defaults);
        self.frame.layers.set_pile(Level::PublicRoleVars, &self.role_vars);
        self.add(Level::PlayMagic, &self.role_names.variables());
    }

    pub(super) fn add_handlers(&mut self, groups: Vec<Vec<Arc<Task>>>) {
        for tasks in groups {
            let group = self.handlers.len();
            self.handlers.extend(tasks.into_iter().map(|task| Handler { task, group }));
        }
    }

    /// From `first` on, the handlers of the chosen roles come after the others, and so win over them.
    pub(super) fn put_handlers_last(&mut self, first: usize, is_chosen: impl Fn(&Role) -> bool) {
        let mut handlers = self.handlers.split_off(first);
        handlers.sort_by_key(|handler| handler.task.scope.role.as_deref().is_some_and(&is_chosen));
        let groups = handlers.chunk_by(|a, b| a.group == b.group);
        self.add_handlers(groups.map(|group| group.iter().map(|handler| handler.task.clone()).collect()).collect());
    }

    /// Tags are chosen before any host is known, so their templates see only the play's variables.
    pub fn tags(&self, store: &Arc<Store>, scope: &Scope, origin: &Origin) -> Result<Vec<String>, Diagnostic> {
        match scope.has_literal_tags() {
            true => scope.tags(None),
            false => scope.tags(Some(&store.view(&self.frame_at(scope, origin), None)?.templar())),
        }
    }

    /// The variables at one place of the play, whichever host gets there.
    pub fn frame_at(&self, scope: &Scope, origin: &Origin) -> Frame {
        let mut frame = self.frame.clone();
        frame.layers.set(Level::Task, &scope.vars);
        frame.layers.set(Level::IncludeParameters, &scope.include_parameters);
        let mut search_path = IndexSet::new();
        if let Some(role) = &scope.role {
            frame.layers.set(Level::RoleDefaults, &role.defaults);
            frame.layers.set(Level::RoleVars, &role.vars);
            frame.layers.set(Level::RoleParameters, &role.lineage.parameters);
            frame.layers.set(Level::RoleMagic, &role.magic);
            search_path.extend(role.lineage.paths.iter().map(PathBuf::as_path));
        }
        let is_searched = |folder: &&Path| folder.is_absolute() && !crate::files::is_built_in(folder);
        search_path.extend(origin.source.path.parent().filter(is_searched));
        search_path.insert(&self.folder);
        frame.search_path = search_path.into_iter().map(Path::to_owned).collect();
        frame
    }
}
