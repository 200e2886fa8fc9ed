//! Playbooks and their plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::keywords::{self, given, one_or_many};
use super::reader::Reader;
use super::role::Kind;
use super::{Action, LoadError, Loader, Scope, Stage, Step, Task, catalog};
use crate::source::{Diagnostic, Origin};
use crate::value::Value;
use crate::vars::{Level, VarsFile};
use crate::yaml::Node;
use crate::{collections, files};

pub struct Playbook {
    /// As the user gave it.
    pub name: PathBuf,
    /// Where it is, if that name is a collection's and no file's.
    pub in_collection: Option<PathBuf>,
    pub plays: Vec<Play>,
}

pub struct Play {
    pub name: Option<Value>,
    pub origin: Origin,
    pub hosts: Value,
    pub scope: Scope,
    pub stage: Stage,
    pub prompts: Vec<Prompt>,
    pub gather_facts: Arc<Task>,
    /// For `validate_argspec`. It is also the first task of the sections.
    pub validation: Option<Arc<Task>>,
    /// `pre_tasks`, `roles` with `tasks`, and `post_tasks`. Handlers run after each.
    pub sections: [Vec<Step>; 3],
    pub gates: Vec<Arc<Task>>,
}

/// An entry of `vars_prompt`.
pub struct Prompt {
    pub options: Value,
    pub origin: Origin,
}

impl Loader {
    /// `name` is a path, a built-in playbook or one inside a collection.
    pub fn playbook(&self, name: &Path) -> Result<Playbook, LoadError> {
        let here = std::env::current_dir().map_err(|error| LoadError::Unusable(error.into()))?;
        let qualified = name.to_str().filter(|_| !name.exists()).and_then(|name| self.find_playbook(name, &here));
        Ok(Playbook {
            name: name.to_owned(),
            in_collection: qualified.and_then(|(path, collection)| collection.map(|_| path)),
            plays: self.plays(&name.to_string_lossy(), &here, &Scope::default(), None)?,
        })
    }

    /// A play that was put together in memory, as that of `quorate exec` is. Only a folder that is given can make it
    /// a collection's.
    pub fn single_play(&self, node: &Node, folder: Option<&Path>) -> Result<Play, LoadError> {
        let here = std::env::current_dir().map_err(|error| LoadError::Unusable(error.into()))?;
        let mut scope = Scope::default();
        if let Some(collection) = folder.and_then(|folder| self.collection_around(&folder.join(""))) {
            scope.enter_collection(&collection);
        }
        self.play(node, folder.unwrap_or(&here), &scope)
    }

    fn plays(&self, name: &str, beside: &Path, outer: &Scope, origin: Option<&Origin>) -> Result<Vec<Play>, LoadError> {
        let Some((path, collection)) = self.find_playbook(name, beside) else {
            let error = Diagnostic {
                origin: origin.cloned(),
                ..Diagnostic::new(format!("the playbook '{name}' was not found"))
            };
            return Err(LoadError::Unusable(error.suggest_file(&beside.join(name))));
        };
        let root = self.document(&path)?;
        let entries = keywords::list(Some(&root), "a playbook")?;
        if entries.is_empty() {
            return Err(root.origin.error("a playbook must hold at least one play").into());
        }
        let home = path.parent().unwrap_or(&path);
        let folder = match files::is_built_in(&path) {
            true => std::env::current_dir().map_err(|error| LoadError::Unusable(error.into()))?,
            false => home.to_owned(),
        };
        self.add_plugins(&folder);
        let mut scope = outer.clone();
        if let Some(collection) = collection {
            scope.enter_collection(&collection);
        }
        let mut plays = Vec::new();
        for node in entries {
            match keywords::entries(node, "a play")?
                .into_iter()
                .find(|(key, ..)| catalog::short(key) == "import_playbook")
            {
                Some((key, _, target)) => {
                    keywords::check(node, "import_playbook", keywords::PLAYBOOK_IMPORT, &[key])?;
                    plays.extend(self.import_playbook(node, target, home, &scope)?);
                }
                None => plays.push(self.play(node, &folder, &scope)?),
            }
        }
        Ok(plays)
    }

    fn find_playbook(&self, name: &str, beside: &Path) -> Option<(PathBuf, Option<String>)> {
        let path = files::normalize(&beside.join(files::expand_home(name)));
        // A pipe, as in `quorate run <(generate)`, is no regular file.
        if files::is_file(&path) || path.exists() && !path.is_dir() {
            let collection = self.collection_around(&path);
            return Some((path, collection));
        }
        files::built_in_playbook(name).map(|path| (path, None)).or_else(|| {
            let (collection, rest) = collections::split(name)?;
            let stem = rest.strip_suffix(".yml").or(rest.strip_suffix(".yaml")).unwrap_or(rest).replace('.', "/");
            let folder = self.collection(collection)?.join("playbooks");
            let path = ["yml", "yaml"]
                .iter()
                .map(|ending| folder.join(format!("{stem}.{ending}")))
                .find(|path| files::is_file(path))?;
            Some((path, Some(collection.to_owned())))
        })
    }

    fn collection_around(&self, path: &Path) -> Option<String> {
        collections::around(path).filter(|name| self.collection(name).is_some())
    }

    fn import_playbook(&self, node: &Node, target: &Node, home: &Path, outer: &Scope) -> Result<Vec<Play>, LoadError> {
        let mut scope = outer.inside(node)?;
        scope.unset(keywords::INHERITED);
        for name in keywords::INHERITED.iter().filter(|name| given(node, name).is_some()) {
            crate::warn_user!("'{name}' has no effect on import_playbook (at {})", node.origin);
        }
        // The name does not see the variables of the imports that led here.
        let frame = Stage::new(&self.store, home).frame_at(&Scope::default().inside(node)?, &node.origin);
        let templar = self.store.view(&frame, None)?.templar();
        let name = templar.render(&target.to_value()).map_err(|error| error.diagnostic)?;
        let name = name.as_str().ok_or_else(|| keywords::wrong_shape(target, "import_playbook", "a file name"))?;
        self.plays(name.trim(), home, &scope, Some(&target.origin))
    }

    fn play(&self, node: &Node, folder: &Path, outer: &Scope) -> Result<Play, LoadError> {
        keywords::check(node, "a play", keywords::PLAY, &[])?;
        let hosts = given(node, "hosts").map(Node::to_value).filter(Value::is_truthy);
        let hosts = hosts
            .ok_or_else(|| node.origin.error("a play needs 'hosts'").help("add a pattern, such as `hosts: all`"))?;
        if let Some(user) = node.get("user").filter(|_| node.get("remote_user").is_some()) {
            return Err(user.origin.error("'user' is the old name of 'remote_user'").help("keep only one").into());
        }
        let mut scope = outer.inside(node)?;
        let mut stage = Stage::new(&self.store, folder);
        stage.add(Level::Play, &std::mem::take(&mut scope.vars));
        stage.add(Level::Play, &outer.vars);
        let vars_file = |entry: &Node| VarsFile {
            names: entry.to_value(),
            folder: folder.to_owned(),
            origin: entry.origin.clone(),
        };
        stage.frame.vars_files = one_or_many(node.get("vars_files")).iter().map(vars_file).collect();

        let mut reader = Reader { loader: self, stage: &mut stage };
        let (mut main, mut listed, settings) = (Vec::new(), Vec::new(), &self.store.settings);
        for entry in keywords::list(node.get("roles"), "'roles'")? {
            let (steps, role) = reader.role_entry(entry, Kind::Listed, &scope)?;
            main.extend(steps);
            listed.push(role);
        }
        reader.stage.list_roles(listed, settings.private_role_vars != Some(true), settings.merge_hashes);
        reader.check_module_defaults(node)?;
        reader.handlers(node.get("handlers"), &scope)?;
        // Those of the roles that `roles` import come after the play's own.
        reader.stage.put_handlers_last(0, |role| role.include_depth() > 0);
        let validation = reader.play_validation(node, &scope)?;
        let mut before = Vec::from_iter(validation.clone().map(Step::Task));
        before.extend(reader.steps(node.get("pre_tasks"), &scope)?);
        // Ansible reads them in this order, which ranks the variables and handlers of the roles that they import.
        let after = reader.steps(node.get("post_tasks"), &scope)?;
        main.extend(reader.steps(node.get("tasks"), &scope)?);
        Ok(Play {
            name: given(node, "name").map(Node::to_value),
            origin: node.origin.clone(),
            hosts,
            prompts: one_or_many(node.get("vars_prompt")).iter().map(Prompt::read).collect::<Result<_, _>>()?,
            gather_facts: reader.gathering(node, &scope)?,
            validation,
            sections: [before, main, after],
            gates: reader.gates(node.get("gates"), &scope)?,
            scope,
            stage,
        })
    }
}

impl Reader<'_> {
    fn gathering(&self, play: &Node, scope: &Scope) -> Result<Arc<Task>, LoadError> {
        let options = ["gather_subset", "gather_timeout", "fact_path"];
        let arguments = options.iter().filter_map(|name| Some((*name, given(play, name)?.to_value()))).collect();
        let action = Action::Module {
            module: self.loader.modules().find("ansible.builtin.gather_facts", &[])?,
            arguments,
            args: None,
        };
        let mut task = Task::plain("gather_facts", action, scope.clone(), &play.origin);
        task.scope.set("run_once", false.into(), &play.origin);
        Ok(implied(task, "Gathering Facts".into()))
    }

    /// `validate_argspec` names an entry of `PLAYBOOK.meta.yml`; `true` stands for the play's name.
    fn play_validation(&self, play: &Node, scope: &Scope) -> Result<Option<Arc<Task>>, LoadError> {
        let Some(node) = given(play, "validate_argspec") else { return Ok(None) };
        let templar = self.templar(scope, &play.origin)?;
        let render = |node: &Node| templar.render_optional(&node.to_value()).map_err(|error| error.diagnostic);
        let Some(chosen) = render(node)?.filter(|it| !it.is_null() && it.as_str() != Some("")) else { return Ok(None) };
        let entry = match chosen {
            Value::Bool(false) => return Ok(None),
            Value::Bool(true) => given(play, "name")
                .map(render)
                .transpose()?
                .flatten()
                .ok_or_else(|| node.origin.error("a play that is validated needs a name"))?,
            Value::Str(_) => chosen,
            _ => return Err(node.origin.error("'validate_argspec' must be a boolean or a name").into()),
        };
        let paths =
            ["meta.yml", "meta.yaml", "meta.json", "meta"].map(|ending| play.origin.source.path.with_extension(ending));
        let path = paths.iter().find(|path| files::is_file(path));
        let path = path.ok_or_else(|| node.origin.error(format!("{} was not found", paths[0].display())))?;
        let (entry, meta) = (entry.to_string(), self.loader.document(path)?.to_value());
        let spec = meta.get("argument_specs").and_then(|specs| specs.get(&entry));
        let spec =
            spec.ok_or_else(|| node.origin.error(format!("{} has no argument spec '{entry}'", path.display())))?;
        let context = crate::map! { "type" => "play", "name" => &entry, "path" => play.origin.source.path.as_path() };
        let task = self.validation(&entry, spec, None, context, scope, &node.origin)?;
        Ok(Some(implied(task, format!("Validating arguments against arg spec {entry}"))))
    }
}

/// A task that a play's keyword stands for runs under any tags, unless the play has some.
fn implied(mut task: Task, name: String) -> Arc<Task> {
    task.name = Some(name.into());
    if !task.scope.has_tags() {
        task.scope.add_tag("always");
    }
    Arc::new(task)
}

impl Prompt {
    fn read(node: &Node) -> Result<Self, Diagnostic> {
        let options = &["name", "prompt", "default", "private", "confirm", "encrypt", "salt_size", "salt", "unsafe"];
        keywords::check(node, "vars_prompt", &[], options)?;
        given(node, "name").ok_or_else(|| node.origin.error("this prompt needs a 'name'"))?;
        Ok(Self { options: node.to_value(), origin: node.origin.clone() })
    }
}
