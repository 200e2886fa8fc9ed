//! The variables of one host at one place in a playbook.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{CurrentTask, Layers, Learned, Lesson, Level, Pile, Store, VarsFile};
use crate::source::Diagnostic;
use crate::template::{Engine, Templar, Variables};
use crate::value::{Map, Value};

/// The inventory sets these, and a host's facts must not override them.
const IDENTITY: [&str; 3] = ["inventory_hostname", "inventory_hostname_short", "group_names"];

/// In a task, each name of a pair reads as the other if only that one is set.
pub const SPELLINGS: [[&str; 2]; 5] = [
    ["ansible_user", "ansible_ssh_user"],
    ["ansible_port", "ansible_ssh_port"],
    ["ansible_timeout", "ansible_ssh_timeout"],
    ["ansible_pipelining", "ansible_ssh_pipelining"],
    ["ansible_private_key_file", "ansible_ssh_private_key_file"],
];

/// The part of a view that is the same for every host.
#[derive(Clone, Default)]
pub struct Frame {
    pub layers: Layers,
    pub vars_files: Arc<[VarsFile]>,
    pub search_path: Arc<[PathBuf]>,
}

#[derive(Clone)]
pub struct View {
    store: Arc<Store>,
    layers: Layers,
    search_path: Arc<[PathBuf]>,
    host: Option<(Arc<str>, Learned)>,
    /// What the host had learned before this task, once the task has added to it.
    learned_earlier: Option<Learned>,
    /// Whether it lacks what only a running task has.
    is_at_start: bool,
    /// Whether each of [`SPELLINGS`] stands only for itself.
    spells_strictly: bool,
    delegate: Option<Arc<str>>,
    /// In a delegate's view: the loop's variables, and the task's host as `inventory_hostname`.
    served: Option<Map>,
    pub task: CurrentTask,
}

impl Store {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    pub fn extra_vars(&self) -> Templar {
        Templar::new(self.engine.clone(), Arc::new(self.settings.extra_vars.clone()))
    }

    /// The variables of the run itself, for a playbook in `folder`.
    pub fn frame(&self, folder: &std::path::Path) -> Frame {
        let mut magic = self.magic.clone();
        magic.insert("playbook_dir", folder);
        let mut frame = Frame { search_path: Arc::new([folder.to_owned()]), ..Frame::default() };
        frame.layers.set(Level::Extra, &self.settings.extra_vars);
        frame.layers.set(Level::RunMagic, &magic);
        frame
    }

    /// Without a host, the view is the one that play keywords and imports have.
    pub fn view(self: &Arc<Self>, frame: &Frame, host: Option<&str>) -> Result<View, Diagnostic> {
        let (layers, search_path) = (frame.layers.clone(), frame.search_path.clone());
        let mut view = View {
            store: self.clone(),
            layers,
            search_path,
            host: None,
            learned_earlier: None,
            is_at_start: false,
            spells_strictly: false,
            delegate: None,
            served: None,
            task: CurrentTask::default(),
        };
        if let Some(host) = host {
            let inventory = self.inventory.read();

            let listed = if inventory.has_host(host) { inventory.pile_of(host)? } else { inventory.pile_of_all()? };
            drop(inventory);
            view.layers.set_pile(Level::Inventory, &listed);
            view.know(host.into(), self.with_learned(host, |learned| learned.clone()));
        }
        let mut from_files = Pile::default();
        for file in frame.vars_files.iter() {
            if let Some(variables) = file.read(self, &view, host.is_some())? {
                from_files.lay(&variables, self.settings.merge_hashes);
                view.layers.set_pile(Level::VarsFiles, &from_files);
            }
        }
        Ok(view)
    }
}

impl View {
    pub fn templar(&self) -> Templar {
        Templar::new(self.store.engine.clone(), Arc::new(self.clone()))
    }

    /// For the names of `vars_files`. Of what ranks above those files, they see only `-e` and the magic variables.
    pub fn templar_of_file_names(&self) -> Templar {
        let mut view = self.clone();
        view.layers.clear_between(Level::VarsFiles, Level::Extra);
        Templar::new(self.store.engine.clone(), Arc::new(view))
    }

    /// Takes in a lesson that the store does not have yet, as a loop's next item needs.
    pub fn learn(&mut self, lesson: &Lesson) {
        if let Some((host, mut learned)) = self.host.take() {
            self.learned_earlier.get_or_insert_with(|| learned.clone());
            learned.take_in(lesson, self.store.settings.merge_hashes);
            self.know(host, learned);
        }
    }

    /// The delegate's variables stand in for those that this host does not set.
    pub fn delegate(&mut self, delegate: &str, variables: &Map) {
        (self.spells_strictly, self.delegate) = (true, Some(delegate.into()));
        let mut implied = self.layers.at(Level::Implied).cloned().unwrap_or_default();
        implied.update(variables);
        self.layers.set(Level::Implied, &implied);
    }

    /// For a delegate. As in Ansible, `inventory_hostname` is the task's host in the connection variables that the task
    /// itself sets. In all others it is the delegate, or the task could reach its own host in the delegate's place.
    pub fn serve(&mut self, host: &str, item: &Map) {
        self.served.insert(item.clone()).insert("inventory_hostname", host);
    }

    /// What renders the variable, if it is one of those that [`Self::serve`] is about.
    pub fn templar_of_served(&self, name: &str) -> Option<Templar> {
        let locals = self.served.as_ref().filter(|_| name.starts_with("ansible_"))?;
        let levels = [Level::Task, Level::RoleParameters, Level::IncludeParameters];
        let is_the_tasks = levels.into_iter().any(|level| self.layers.is_set_at(level, name));
        is_the_tasks.then(|| Self { served: None, ..self.clone() }.templar().with(locals.clone()))
    }

    fn know(&mut self, host: Arc<str>, learned: Learned) {
        match self.store.settings.facts.namespaced_only {
            true => self.layers.set(Level::Facts, &learned.facts.local()),
            false => self.layers.set(Level::Facts, &learned.facts.injected),
        }
        self.layers.set(Level::IncludeVars, &learned.included);
        self.layers.set(Level::Set, &learned.set);
        self.host = Some((host, learned));
    }

    pub fn layers(&self) -> &Layers {
        &self.layers
    }

    fn is_in_task(&self) -> bool {
        !self.is_at_start && self.layers.at(Level::Implied).is_some()
    }

    fn in_other_spelling(&self, name: &str) -> Option<Value> {
        let pair = SPELLINGS.iter().find(|pair| pair.contains(&name))?;
        if self.spells_strictly || !self.is_in_task() || self.layers.declared(name).is_some() {
            return None;
        }
        // A template there may itself read this name, and must then find it unset.
        let written = pair.iter().find_map(|name| self.layers.declared(name))?;
        let value = match written {
            Value::Template(template) => {
                match (Self { spells_strictly: true, ..self.clone() }).templar().render_optional(written) {
                    Ok(rendered) => rendered?,
                    Err(_) if template.text.contains(name) => return None,
                    // It may need a loop's item, which only the reader has.
                    Err(_) => return Some(written.clone()),
                }
            }
            _ => written.clone(),
        };
        if name.ends_with("pipelining") {
            value.to_bool().map(Value::from)
        } else {
            Some(value).filter(|value| !value.is_null())
        }
    }

    /// As in Ansible, their templates are left for the task's own host to render.
    fn of_delegate(&self, host: &Arc<str>) -> Option<Value> {
        let (delegate, frame) = (self.delegate.as_ref()?, Frame { layers: self.layers.clone(), ..Frame::default() });
        let theirs = self.store.view(&frame, Some(delegate)).ok()?;
        let mut variables: Map =
            theirs.names().into_iter().filter_map(|name| Some((name.clone(), theirs.get(&name)?))).collect();
        variables.insert("inventory_hostname", host.clone());
        Some(crate::map! { delegate.clone() => variables }.into())
    }

    /// With `hash_behaviour = merge`, a variable that is named like the facts adds to them.
    fn merged_with_facts(&self, name: &str) -> Option<Value> {
        let (_, learned) = self.host.as_ref().filter(|_| self.store.settings.merge_hashes)?;
        let mut merged = learned.facts.namespaced.clone();
        merged.combine(self.layers.get(name, true)?.as_map()?, true);
        Some(merged.into())
    }

    /// The variables that are worked out only when a template asks.
    fn computed(&self, name: &str) -> Option<Value> {
        match (name, &self.host) {
            ("groups", _) => Some(self.store.inventory.read().groups().into()),
            ("_task", Some(_)) if self.is_in_task() => Some(self.task.to_map().into()),
            ("ansible_search_path", _) if !self.is_at_start => {
                Some(self.search_path.iter().map(PathBuf::as_path).collect())
            }
            ("ansible_facts", _) if self.layers.is_set_above(Level::Facts, name) => self.merged_with_facts(name),
            ("ansible_facts", Some((_, learned))) => Some(learned.facts.namespaced.clone().into()),
            ("ansible_connection_user", _)
                if self.is_in_task() && self.get("ansible_connection") == Some("local".into()) =>
            {
                self.get("ansible_user")
            }
            ("ansible_delegated_vars", Some((host, _))) => self.of_delegate(host),
            _ if IDENTITY.contains(&name) => self.layers.declared(name).cloned(),
            _ => self.in_other_spelling(name),
        }
    }
}

impl Variables for View {
    fn get(&self, name: &str) -> Option<Value> {
        let stored = || {
            let written = self.layers.get(name, self.store.settings.merge_hashes)?;
            Some(self.templar_of_served(name).and_then(|templar| templar.render(&written).ok()).unwrap_or(written))
        };
        // Only a task has a connection, and so an address: `hostvars` shows none unless it was set.
        let is_address = || matches!(name, "ansible_host" | "ansible_ssh_host") && self.is_in_task();
        let address = || {
            let own_name = Value::from(self.host.as_ref().filter(|_| is_address())?.0.clone());
            Some(
                self.layers
                    .declared("ansible_host")
                    .or(self.layers.declared("ansible_ssh_host"))
                    .cloned()
                    .unwrap_or(own_name),
            )
        };
        self.computed(name).or_else(stored).or_else(address)
    }

    fn names(&self) -> Vec<Arc<str>> {
        let mut names = self.layers.names();
        names.insert("groups".into());
        names.extend(self.host.iter().map(|_| "ansible_facts".into()));
        names.into_iter().collect()
    }

    fn at_start(&self) -> Option<Arc<dyn Variables>> {
        let mut view = Self { is_at_start: true, ..self.clone() };
        if let (Some((host, _)), Some(learned)) = (&self.host, &self.learned_earlier) {
            view.know(host.clone(), learned.clone());
        }
        view.layers.keep(Level::Implied, |name| name == "environment");
        view.layers.keep(Level::Roster, |name| !["ansible_current_hosts", "ansible_failed_hosts"].contains(&name));
        Some(Arc::new(view))
    }

    fn host_names(&self) -> Vec<Arc<str>> {
        self.store.inventory.read().host_names()
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Variables>> {
        let host = &self.store.inventory.read().own_name(host)?;
        // A lookup in there starts from the playbook's folder, wherever it is read.
        let folder = self.layers.at(Level::RunMagic).and_then(|magic| magic.get("playbook_dir")?.as_str());
        let mut frame = Frame { search_path: folder.into_iter().map(PathBuf::from).collect(), ..Frame::default() };
        for level in [Level::Extra, Level::RunMagic] {
            self.layers.at(level).into_iter().for_each(|variables| frame.layers.set(level, variables));
        }
        let view = self.store.view(&frame, Some(host));
        Some(Arc::new(view.inspect_err(|error| crate::warn_user!("hostvars has no '{host}': {error}")).ok()?))
    }

    fn edition(&self) -> Option<u64> {
        Some(self.store.lessons.load(Ordering::Acquire) + self.store.inventory.read().edition())
    }

    fn hosts_matching(&self, pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        self.store.inventory.read().hosts_matching(pattern)
    }

    fn search_path(&self) -> Vec<PathBuf> {
        self.search_path.to_vec()
    }
}
