//! Every task that a play can reach, through its includes too.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::names::Guesser;
use super::{Judge, Need, Needs, Place, Role, Support};
use crate::inventory::HostName;
use crate::modules;
use crate::modules::FREE_FORM;
use crate::playbook::{Action, Include, Inclusion, LoadError, ModuleName, Play, Scope, Source, Stage, Step, Task};
use crate::python::plugins::Kind;
use crate::template::Templar;
use crate::value::{Authored, Map, Value};
use crate::vars::Store;
use crate::{files, foresight};

/// The keyword and the variable that choose each of the means of reaching a host.
pub const MEANS: [(Role, &str, &str); 4] = [
    (Role::Strategy, "strategy", ""),
    (Role::Connection, "connection", "ansible_connection"),
    (Role::Become, "become_method", "ansible_become_method"),
    (Role::Shell, "", "ansible_shell_type"),
];

pub struct Walk<'a> {
    pub(super) store: &'a Arc<Store>,
    pub(super) judge: Judge<'a>,
    pub(super) needs: Needs,
    /// They are judged at the end, when the plugin folders of all roles are known.
    pub(super) plugins: HashSet<(Kind, String, Place)>,
    pub(super) read_files: HashSet<PathBuf>,
    /// By address. Holding them keeps that from being given to another.
    pub(super) read_texts: HashMap<*const Authored, Arc<Authored>>,
    folders: Vec<PathBuf>,
    /// Each task and each included file is looked at once, however many ways lead to it.
    tasks: HashSet<(Place, u32)>,
    included: HashSet<(Source, String)>,
}

impl<'a> Walk<'a> {
    pub fn new(store: &'a Arc<Store>, judge: Judge<'a>) -> Self {
        let (needs, plugins, read_files, read_texts, folders, tasks, included) = Default::default();
        Self { store, judge, needs, plugins, read_files, read_texts, folders, tasks, included }
    }

    /// `host` lends its variables to the names of included files.
    pub fn play(&mut self, play: &Play, mut stage: Stage, host: Option<&str>) {
        if !self.folders.contains(&stage.folder) {
            self.folders.push(stage.folder.clone());
        }
        self.keywords(&play.scope);
        if let Some(templar) = self.templar(&stage, &play.gather_facts, host) {
            for file in stage.frame.vars_files.iter() {
                let guesser = Guesser { task: &play.gather_facts, templar: templar.clone() };
                let paths: Vec<_> =
                    file.names.one_or_many().iter().flat_map(|name| guesser.files(name, "vars")).collect();
                paths.iter().for_each(|path| self.variables_file(path, true));
            }
        }
        let mut pending: Vec<Arc<Task>> = play.gates.clone();
        play.sections.iter().for_each(|steps| all_tasks(steps, &mut pending));
        let (mut done, mut handlers) = (0, 0);
        loop {
            pending.extend(stage.handlers[handlers..].iter().map(|handler| handler.task.clone()));
            handlers = stage.handlers.len();
            let Some(task) = pending.get(done).cloned() else { return };
            done += 1;
            self.task(&task, &mut stage, host, &mut pending);
        }
    }

    /// What the hosts' own variables name.
    pub fn hosts(&mut self, hosts: &[HostName]) {
        for host in hosts {
            let (variables, place) =
                (self.store.inventory.read().variables_of(host), Place::Named(format!("host {host}")));
            match variables {
                Ok(variables) => {
                    variables.values().for_each(|value| self.value(value));
                    for (role, _, name) in MEANS {
                        variables.get(name).into_iter().for_each(|value| self.means(role, value, place.clone()));
                    }
                }
                Err(error) => self.gap(Place::Named("the inventory".into()), &error.message),
            }
        }
    }

    pub fn finish(mut self, loaded: &crate::playbook::Loader) -> Needs {
        self.settings();
        self.documents(loaded);
        for folder in self.variable_folders() {
            let found = files::walk(&folder, &|_, name| !name.starts_with('.') && !name.ends_with('~'));
            found.into_iter().flatten().for_each(|path| self.variables_file(&path, false));
        }
        let mut verdicts = HashMap::new();
        for (kind, name, place) in std::mem::take(&mut self.plugins) {
            let support = verdicts.entry((kind, name.clone())).or_insert_with(|| self.judge.plugin(kind, &name));
            let name = if *support == Support::Native { name.trim_start_matches("ansible.builtin.") } else { &name };
            self.note(Role::Plugin(kind), name, support.clone(), place);
        }
        self.needs
    }

    fn variable_folders(&self) -> Vec<PathBuf> {
        let sources = self.store.settings.inventory.iter().map(Path::new).filter(|source| source.exists());
        let sources = sources.filter_map(|source| if source.is_dir() { Some(source) } else { source.parent() });
        let bases = sources.chain(self.folders.iter().map(PathBuf::as_path));
        bases
            .flat_map(|base| ["group_vars", "host_vars"].map(|name| base.join(name)))
            .filter(|it| it.is_dir())
            .collect()
    }

    fn settings(&mut self) {
        let (settings, inventory) = (&self.store.settings, self.store.inventory.read());
        let place = || Place::Named("the settings".into());
        let chosen = [
            (Role::Strategy, &settings.strategy),
            (Role::Connection, &Some(settings.connection.transport().to_owned())),
            (Role::Become, &settings.connection.become_method),
        ];
        chosen.iter().for_each(|(role, name)| self.means(*role, &(*name).clone().into(), place()));
        settings.extra_vars.values().for_each(|value| self.value(value));
        let plugins = self.store.engine().plugins();
        for kind in [Kind::Vars, Kind::Callback] {
            let file = |(name, path)| (kind, name, Place::Line(path, 1));
            self.plugins.extend(plugins.unbidden(kind).into_iter().map(file));
        }
        let vars = settings.plugins.vars.iter().flatten().filter(|name| inventory.is_python_vars_plugin(name));
        self.plugins.extend(vars.map(|name| (Kind::Vars, name.clone(), place())));
        self.plugins.extend(settings.plugins.callbacks.iter().map(|name| (Kind::Callback, name.clone(), place())));
        let source = |(name, path): &(String, PathBuf)| (Kind::Inventory, name.clone(), Place::Line(path.clone(), 1));
        self.plugins.extend(inventory.dormant_sources.iter().map(source));
    }

    fn task(&mut self, task: &Task, stage: &mut Stage, host: Option<&str>, pending: &mut Vec<Arc<Task>>) {
        self.keywords(&task.scope);
        self.conditions(task);
        let is_steered = self.judge.is_thorough && matches!(task.action, Action::Include(_));
        if !self.tasks.insert(((&task.origin).into(), task.origin.column)) && !is_steered {
            return;
        }
        if let Some((lookup, origin)) = task.looping.as_ref().and_then(|it| Some((it.lookup.as_ref()?, &it.origin))) {
            self.plugins.insert((Kind::Lookup, lookup.clone(), origin.into()));
        }
        match &task.action {
            Action::Meta(_) | Action::Mistake(_) => {}
            Action::Module { module, arguments, args } => {
                let mut given = args.as_ref().and_then(Value::as_map).cloned().unwrap_or_default();
                given.update(arguments);
                self.module(task, module, &given, stage, host);
            }
            Action::Include(include) => {
                let Some(templar) = self.templar(stage, task, host) else { return };
                self.include(&Guesser { task, templar }, include, stage, pending);
            }
        }
    }

    fn module(&mut self, task: &Task, module: &ModuleName, given: &Map, stage: &Stage, host: Option<&str>) {
        let judge = self.judge;
        let foreign = |name: &str| (name.to_owned(), judge.module(name, &task.scope.collections));
        let (name, support) = match module {
            ModuleName::Native(module) => match module.lacking_parameter(given) {
                None => (module.name.to_owned(), Support::Native),
                Some(parameter) => {
                    let reason = Some(format!("'{parameter}' has no native form"));
                    (module.name.to_owned(), Support::Python { missing: None, reason })
                }
            },
            ModuleName::Foreign => foreign(&task.action_name),
            ModuleName::Templated(written) => {
                let name = self.templar(stage, task, host).and_then(|templar| Guesser::render(&templar, written));
                let Some(name) = name.map(|name| name.to_string()) else {
                    return self.gap((&task.origin).into(), "the module's name is known only during the run");
                };
                modules::find(&name).map_or_else(|| foreign(&name), |module| (module.name.to_owned(), Support::Native))
            }
        };
        self.note(Role::Module, &name, support, (&task.origin).into());
        let ModuleName::Native(module) = module else { return };
        module.unrendered.iter().filter_map(|name| given.get(name)).for_each(|value| self.expressions(value));
        let (subfolder, written) = match module.short_name() {
            "template" => ("templates", given.get("src")),
            "include_vars" => ("vars", given.get("file").or(given.get(FREE_FORM))),
            _ => return,
        };
        let (Some(written), Some(templar)) = (written, self.templar(stage, task, host)) else { return };
        let search_path = templar.variables().search_path();
        for path in (Guesser { task, templar }).files(written, subfolder) {
            match subfolder {
                "vars" => self.variables_file(&path, true),
                _ => self.template_file(&path, &search_path),
            }
        }
    }

    fn include(&mut self, guesser: &Guesser, include: &Include, stage: &mut Stage, pending: &mut Vec<Arc<Task>>) {
        let task = guesser.task;
        let render = |turn: &Templar| foresight::rehearse(|| include.source(turn, &stage.folder)).ok();
        let certain: Vec<Source> = guesser.turns().iter().filter_map(render).collect();
        let written = include.file_name().filter(|name| !name.is_literal());
        let possible: Vec<PathBuf> = written.into_iter().flat_map(|name| guesser.files(name, "tasks")).collect();
        if certain.is_empty() && possible.is_empty() {
            self.gap((&task.origin).into(), "what this includes is known only during the run");
        }
        let sources = certain.into_iter().map(|source| (source, possible.is_empty()));
        for (source, is_certain) in
            sources.chain(possible.iter().map(|path| (Source::File(path.clone().into()), false)))
        {
            // Other variables may lead a role to other files.
            let is_steered = self.judge.is_thorough && matches!(source, Source::Role(_));
            let variables = if is_steered { Value::from(task.own_vars.clone()).to_string() } else { String::new() };
            if !self.included.insert((source.clone(), variables)) {
                continue;
            }
            let inclusion = Inclusion { source, variables: Vec::new(), applied: Default::default() };
            match self.judge.loader.include(include, &inclusion, stage) {
                Ok(steps) => all_tasks(&steps, pending),
                Err(LoadError::Syntax(error) | LoadError::Unusable(error)) if is_certain => {
                    self.gap(error.origin.as_ref().unwrap_or(&task.origin).into(), &error.message);
                }
                // A file that only matches the name may be no task file.
                Err(_) => {}
            }
        }
    }

    fn keywords(&mut self, scope: &Scope) {
        for (role, keyword, _) in MEANS {
            scope.written(keyword).for_each(|(name, origin)| self.means(role, name, origin.into()));
        }
    }

    pub(super) fn means(&mut self, role: Role, name: &Value, place: Place) {
        if let Some(name) = name.as_str().filter(|name| !name.is_empty()) {
            self.note(role, name, Judge::means(role, name), place);
        }
    }

    fn templar(&mut self, stage: &Stage, task: &Task, host: Option<&str>) -> Option<Templar> {
        let frame = stage.frame_at(&task.scope, &task.origin);
        let view = foresight::rehearse(|| self.store.view(&frame, host).or_else(|_| self.store.view(&frame, None)));
        let view = view.inspect_err(|error| self.gap((&task.origin).into(), &error.message)).ok()?;
        Some(view.templar().for_action(&task.action_name))
    }

    fn note(&mut self, role: Role, name: &str, support: Support, place: Place) {
        self.needs.found.entry(Need { support, role, name: name.to_owned() }).or_default().insert(place);
    }

    pub(super) fn gap(&mut self, place: Place, reason: &str) {
        self.needs.gaps.insert((place, reason.to_owned()));
    }
}

fn all_tasks(steps: &[Step], into: &mut Vec<Arc<Task>>) {
    Step::visit(steps, &mut |step| {
        if let Step::Task(task) = step {
            into.push(task.clone());
        }
    });
}
