//! A role at one place of a play: its tasks, its dependencies and the variables that it sees.

use std::path::PathBuf;
use std::sync::Arc;

use super::keywords::{self, given};
use super::reader::Reader;
use super::role_files::{Location, RoleFiles};
use super::scope::OwnPart;
use super::{Action, Block, LoadError, Meta, Scope, Step, Task};
use crate::map;
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value, uuid};
use crate::vars::Pile;
use crate::yaml::Node;

#[derive(Clone)]
pub struct Role {
    pub name: String,
    /// With its collection, if it has one.
    pub full_name: String,
    pub path: PathBuf,
    /// Uses with the same identity run once on a host, unless duplicates are allowed.
    pub identity: Value,
    pub allow_duplicates: bool,
    /// By `include_role` or `import_role`.
    pub(super) is_included: bool,
    pub(super) defaults: Map,
    pub(super) vars: Map,
    pub(super) magic: Map,
    pub(super) lineage: Lineage,
    pub(super) exports: Exports,
    pub(super) needed: Needed,
}

/// What a role and those that led to it hand down to the roles that it uses.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    defaults: Pile,
    vars: Map,
    pub parameters: Map,
    /// The nearest first, in each of these.
    pub paths: Vec<PathBuf>,
    includers: Vec<(String, PathBuf)>,
    /// The role itself, and those that led to it by `dependencies` alone.
    dependents: Vec<PathBuf>,
}

/// What a role and its dependencies hand up to whoever uses it.
#[derive(Clone, Default)]
pub(super) struct Exports {
    pub defaults: Map,
    pub vars: Map,
}

/// The exports of a role's dependencies at every depth, each after those of its own.
#[derive(Clone, Default)]
pub(super) struct Needed {
    defaults: Pile,
    vars: Pile,
    pub names: Vec<String>,
}

/// The options of `include_role` and `import_role`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Request {
    pub name: String,
    pub(super) tasks_from: Option<String>,
    pub(super) vars_from: Option<String>,
    pub(super) defaults_from: Option<String>,
    pub(super) handlers_from: Option<String>,
    allow_duplicates: Option<bool>,
    public: bool,
    skip_validation: bool,
    pub(super) rescuable: bool,
}

pub(super) struct Use {
    request: Request,
    kind: Kind,
    parameters: Map,
    vars: Map,
    /// The entry's `when` and `tags`, which also tell two uses apart.
    selectors: Value,
    origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Listed,
    Dependency,
    Included,
}

impl Request {
    pub(super) fn from_options(options: &Map, public: bool) -> Result<Self, Diagnostic> {
        let text = |name| options.get(name).filter(|value| !value.is_null()).map(Value::to_string);
        let flag = |name, default| match options.get(name).filter(|value| !value.is_null()) {
            Some(value) => value.to_bool().ok_or_else(|| Diagnostic::new(format!("'{name}' must be a boolean"))),
            None => Ok(default),
        };
        Ok(Self {
            name: text("name").or(text("role")).ok_or_else(|| Diagnostic::new("the role's name is empty"))?,
            tasks_from: text("tasks_from"),
            vars_from: text("vars_from"),
            defaults_from: text("defaults_from"),
            handlers_from: text("handlers_from"),
            allow_duplicates: Some(flag("allow_duplicates", true)?),
            public: flag("public", public)?,
            skip_validation: !flag("rolespec_validate", true)?,
            rescuable: flag("rescuable", true)?,
        })
    }
}

impl Use {
    pub fn included(request: &Request, vars: Map, origin: &Origin) -> Self {
        let (request, origin) = (request.clone(), origin.clone());
        Self { request, kind: Kind::Included, parameters: Map::new(), vars, selectors: Value::Null, origin }
    }

    fn identity(&self, location: &Location) -> Value {
        let Request { tasks_from, vars_from, defaults_from, handlers_from, .. } = self.request.clone();
        let entry_points = vec![tasks_from, vars_from, defaults_from, handlers_from].into();
        let (parameters, vars) = (self.parameters.clone().into(), self.vars.clone().into());
        let included = (self.kind == Kind::Included).into();
        let (path, name) = (location.path.as_path().into(), location.name.as_str().into());
        vec![path, name, entry_points, parameters, vars, self.selectors.clone(), included].into()
    }
}

impl Reader<'_> {
    /// An entry of a play's `roles` or of a role's `dependencies`.
    pub(super) fn role_entry(
        &mut self,
        node: &Node,
        kind: Kind,
        outer: &Scope,
    ) -> Result<(Vec<Step>, Arc<Role>), LoadError> {
        let name = match node.as_mapping() {
            Some(_) => {
                given(node, "role").or(given(node, "name")).or(given(node, "src").filter(|_| kind == Kind::Dependency))
            }
            None if node.as_text().is_some() => Some(node),
            None => return Err(keywords::wrong_shape(node, "a role's entry", "a name or a mapping").into()),
        };
        let unnamed = || LoadError::Unusable(node.origin.error("this entry names no role").help("add `role: NAME`"));
        let mut name = name.filter(|name| name.to_value().type_name() == "str").ok_or_else(unnamed)?.to_value();
        if !name.is_literal() {
            // Not even the name of a dependency sees the role that has it.
            name = self
                .templar(&Scope::default(), &node.origin)?
                .render(&name)
                .map_err(|error| LoadError::Unusable(error.diagnostic))?;
        }
        if node.as_mapping().is_some() && given(node, "role").or(given(node, "name")).is_none() {
            name = name_in_source(&name.to_string()).into();
        }
        let (own, parameters): (Vec<_>, Vec<_>) = node
            .as_mapping()
            .unwrap_or_default()
            .iter()
            .cloned()
            .partition(|(key, _)| key.as_text().is_some_and(|name| keywords::find(keywords::ROLE, name).is_some()));
        let own = own.into_iter().filter(|(key, _)| key.as_text() != Some("vars"));
        let scope =
            outer.inside(&Node { kind: crate::yaml::Kind::Mapping(own.collect()), origin: node.origin.clone() })?;
        let used = Use {
            request: Request { name: name.to_string(), ..Request::default() },
            kind,
            parameters: parameters.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect(),
            vars: keywords::variables(node)?,
            selectors: ["when", "tags"]
                .iter()
                .map(|name| keywords::one_or_many(node.get(name)).iter().map(Node::to_value).collect::<Value>())
                .collect(),
            origin: node.origin.clone(),
        };
        let loaded = self.role(&used, scope)?;
        self.check_module_defaults(node)?;
        Ok(loaded)
    }

    /// The steps of the role's dependencies, and then its own.
    pub(super) fn role(&mut self, used: &Use, mut scope: Scope) -> Result<(Vec<Step>, Arc<Role>), LoadError> {
        let merge = self.loader.store.settings.merge_hashes;
        let location = self.find_role(&used.request.name, used.kind, &scope, &used.origin)?;
        if used.kind == Kind::Dependency
            && scope.role.as_ref().is_some_and(|parent| parent.lineage.dependents.contains(&location.path))
        {
            let error = used.origin.error(format!("the role '{}' depends on itself", location.name));
            return Err(LoadError::Unusable(error.help("remove one of the dependencies that form the circle")));
        }
        let first_handler = self.stage.handlers.len();
        let files = RoleFiles::read(self.loader, &location.path, &used.request, &used.origin)?;
        scope.search_in(files.collections.clone());
        match &location.collection {
            Some(own) => scope.collections = crate::collections::search_list_of_role(own, scope.collections),
            // Only a role outside a collection has plugins of its own.
            None => self.loader.add_plugins(&location.path),
        }
        scope.files.clear();
        scope.is_right_in_block = false;
        // As in Ansible, the parameters of the including role win over the include's own `vars`.
        if let Some(includer) = scope.role.as_ref().filter(|_| used.kind == Kind::Included) {
            scope.include_parameters.update(&includer.lineage.parameters);
        }
        let mut role = Role::new(used, location, &files, scope.role.as_deref(), merge);

        // A dependency sees this role's own variables, and not those of the other dependencies.
        scope.role = Some(Arc::new(role.clone()));
        let (mut steps, mut needed) = (Vec::new(), Needed::default());
        for entry in &files.dependencies {
            let (own, dependency) = self.role_entry(entry, Kind::Dependency, &scope)?;
            steps.extend(own);
            needed.add(&dependency, merge);
        }
        role.depend_on(needed, &files, &used.vars, merge);
        let role = Arc::new(role);
        scope.role = Some(role.clone());
        scope.own_part = Some(OwnPart { role: Arc::new(role.by_itself(used, merge)), vars: Map::new() });

        let entry_point = used.request.tasks_from.as_deref().unwrap_or("main");
        let specification =
            files.argument_specs.get(entry_point).filter(|spec| spec.is_truthy() && !used.request.skip_validation);
        let validation = specification.map(|spec| {
            let context = map! { "type" => "role", "name" => &role.name, "path" => role.path.as_path() };
            let mut task = self.validation(entry_point, spec, Some(&used.parameters), context, &scope, &used.origin)?;
            let summary = spec.get("short_description").map(|text| format!(" - {text}")).unwrap_or_default();
            task.name = Some(format!("Validating arguments against arg spec '{entry_point}'{summary}").into());
            task.scope.add_tag("always");
            Ok::<_, LoadError>(Step::Task(Arc::new(task)))
        });
        let inside = scope.for_role_tasks();
        let body = validation.transpose()?.into_iter().chain(self.steps(files.tasks.as_ref(), &inside)?).collect();
        // After the tasks, since the variables and handlers of the roles that they import come first.
        if used.kind == Kind::Included {
            self.stage.bring_in(&role, used.request.public, merge);
        }
        self.handlers(files.handlers.as_ref(), &scope)?;
        if used.kind == Kind::Included {
            self.stage.put_handlers_last(first_handler, |owner| owner.include_depth() == role.include_depth());
        }
        scope.add_tag("always");
        let role_end = Some(Task::plain("meta", Action::Meta(Meta::Noop), scope, &used.origin));
        steps.push(Step::Block(Arc::new(Block { body, role: Some(role.clone()), role_end, ..Block::default() })));
        Ok((steps, role))
    }

    /// The task that checks the arguments of a role or a play before it runs.
    pub(super) fn validation(
        &self,
        entry_point: &str,
        spec: &Value,
        provided: Option<&Map>,
        mut context: Map,
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Task, LoadError> {
        const MODULE: &str = "ansible.builtin.validate_argument_spec";
        let options = spec.get("options").filter(|options| !options.is_null()).cloned().unwrap_or(Map::new().into());
        context.insert("argument_spec_name", entry_point);
        let mut arguments = map! { "argument_spec" => options, "validate_args_context" => context };
        provided.into_iter().for_each(|provided| arguments.insert("provided_arguments", provided.clone()));
        let action =
            Action::Module { module: self.loader.modules().find(MODULE, &scope.collections)?, arguments, args: None };
        Ok(Task::plain(MODULE, action, scope.clone(), origin))
    }
}

/// The name under which `ansible-galaxy` installs a dependency's `src`.
fn name_in_source(source: &str) -> &str {
    if !source.contains("://") && !source.contains('@') {
        return source;
    }
    let last = source.rsplit('/').next().unwrap_or(source);
    last.strip_suffix(".git").or(last.strip_suffix(".tar.gz")).unwrap_or(last)
}

impl Role {
    fn new(used: &Use, location: Location, files: &RoleFiles, parent: Option<&Role>, merge: bool) -> Self {
        let mut lineage = parent.map(|parent| parent.lineage.clone()).unwrap_or_default();
        lineage.defaults.lay(&files.defaults, merge);
        lineage.vars.combine(&used.vars, merge);
        lineage.vars.combine(&files.vars, merge);
        lineage.parameters.combine(&used.parameters, merge);
        lineage.paths.insert(0, location.path.clone());
        if used.kind != Kind::Dependency {
            lineage.dependents.clear();
        }
        lineage.dependents.push(location.path.clone());
        if let Some(parent) = parent.filter(|_| used.kind == Kind::Included) {
            lineage.includers.insert(0, (parent.full_name.clone(), parent.path.clone()));
        }
        let full_name =
            location.collection.iter().map(|collection| format!("{collection}.")).collect::<String>() + &location.name;
        let mut magic = map! {
            "role_name" => &location.name,
            "role_path" => location.path.as_path(),
            "role_uuid" => uuid(4, &rand::random::<[u8; 16]>()),
            "ansible_role_name" => &full_name,
            "ansible_collection_name" => location.collection.clone(),
        };
        if !lineage.includers.is_empty() {
            let (names, paths): (Vec<String>, Vec<PathBuf>) = lineage.includers.iter().cloned().unzip();
            magic.update(&map! { "ansible_parent_role_names" => names, "ansible_parent_role_paths" => paths });
        }
        let mut role = Self {
            identity: used.identity(&location),
            allow_duplicates: used.request.allow_duplicates.unwrap_or(files.allow_duplicates),
            is_included: used.kind == Kind::Included,
            name: location.name,
            full_name,
            path: location.path,
            defaults: Map::new(),
            vars: Map::new(),
            magic,
            lineage,
            exports: Exports::default(),
            needed: Needed::default(),
        };
        role.depend_on(Needed::default(), files, &used.vars, merge);
        role
    }

    /// Without what it has from the roles that led to it.
    fn by_itself(&self, used: &Use, merge: bool) -> Self {
        let Exports { defaults, mut vars } = self.exports.clone();
        vars.combine(&used.vars, merge);
        let lineage = Lineage { parameters: used.parameters.clone(), ..self.lineage.clone() };
        Self { defaults, vars, lineage, ..self.clone() }
    }

    /// How many roles' tasks led to this one.
    pub(super) fn include_depth(&self) -> usize {
        self.lineage.includers.len()
    }

    /// Settles what the role's tasks see, given what its dependencies export.
    fn depend_on(&mut self, needed: Needed, files: &RoleFiles, entry_vars: &Map, merge: bool) {
        self.defaults = needed.defaults.whole.clone();
        self.lineage.defaults.lay_over(&mut self.defaults, merge);
        self.vars = self.lineage.vars.clone();
        needed.vars.lay_over(&mut self.vars, merge);
        self.vars.combine(&files.vars, merge);
        self.vars.combine(entry_vars, merge);
        self.exports = Exports { defaults: needed.defaults.whole.clone(), vars: needed.vars.whole.clone() };
        self.exports.defaults.combine(&files.defaults, merge);
        self.exports.vars.combine(&files.vars, merge);
        self.needed = needed;
    }
}

impl Needed {
    fn add(&mut self, dependency: &Role, merge: bool) {
        // Its exports hold these already, but not where they cut a merge short.
        if merge {
            dependency.needed.defaults.parts().iter().for_each(|part| self.defaults.lay(part, merge));
            dependency.needed.vars.parts().iter().for_each(|part| self.vars.lay(part, merge));
        }
        self.defaults.lay(&dependency.exports.defaults, merge);
        self.vars.lay(&dependency.exports.vars, merge);
        self.names.extend(dependency.needed.names.iter().chain([&dependency.full_name]).cloned());
    }
}
