//! Lists of tasks and blocks.

use std::sync::Arc;

use super::action::{Written, expressions_in};
use super::keywords::{self, Entry, given};
use super::scope::Section;
use super::{Action, Block, LoadError, Loader, Meta, ModuleName, Scope, Stage, Step, Task};
use crate::modules::{FREE_FORM, Form, Module};
use crate::python::modules::result::is_reserved;
use crate::source::{Diagnostic, Origin};
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::yaml::Node;

const BLOCK_PARTS: [&str; 3] = ["block", "rescue", "always"];

/// Reads the parts of one play.
pub(super) struct Reader<'a> {
    pub loader: &'a Loader,
    pub stage: &'a mut Stage,
}

impl Reader<'_> {
    pub fn steps(&mut self, list: Option<&Node>, scope: &Scope) -> Result<Vec<Step>, LoadError> {
        let mut steps = Vec::new();
        for node in keywords::list(list, "a list of tasks")?.iter().filter(|node| !node.is_null()) {
            self.check_module_defaults(node)?;
            match is_block(node) {
                true => steps.push(self.block(node, scope)?),
                false => steps.extend(self.task(node, scope)?),
            }
        }
        Ok(steps)
    }

    /// A block is a group of its own, and so is each run of handlers between blocks.
    pub fn handlers(&mut self, list: Option<&Node>, scope: &Scope) -> Result<(), LoadError> {
        let steps = self.steps(list, &scope.for_handlers())?;
        let groups = steps.chunk_by(|a, b| matches!((a, b), (Step::Task(_), Step::Task(_))));
        self.stage.add_handlers(groups.map(flattened).collect());
        Ok(())
    }

    pub fn gates(&mut self, list: Option<&Node>, scope: &Scope) -> Result<Vec<Arc<Task>>, LoadError> {
        let mut scope = scope.clone();
        scope.section = Section::Gates;
        scope.unset(&["ignore_errors", "ignore_unreachable", "run_once"]);
        let gates = flattened(&self.steps(list, &scope)?);
        for gate in &gates {
            let mut refused =
                keywords::NOT_ON_GATES.iter().filter_map(|name| Some((name, gate.scope.written(name).next()?)));
            if let Some((name, (_, origin))) = refused.next() {
                let error = origin.error(format!("a gate cannot have '{name}'"));
                return Err(error
                    .help("a gate is tried until it passes or its 'deadline' ends, and then stops the run")
                    .into());
            }
            if !matches!(gate.action, Action::Module { .. }) {
                let error = gate.origin.error(format!("'{}' cannot be a gate", gate.action_name));
                return Err(error
                    .help("a gate calls a module; import_tasks and import_role can bring in several")
                    .into());
            }
        }
        Ok(gates)
    }

    /// For what is rendered while loading, when no host is known.
    pub fn templar(&self, scope: &Scope, origin: &Origin) -> Result<Templar, Diagnostic> {
        let mut scope = scope.clone();
        if let Some(own) = scope.own_part.take() {
            (scope.role, scope.vars, scope.include_parameters) = (Some(own.role), own.vars, Map::new());
        }
        Ok(self.loader.store.view(&self.stage.frame_at(&scope, origin), None)?.templar())
    }

    fn block(&mut self, node: &Node, outer: &Scope) -> Result<Step, LoadError> {
        let also: &[&str] = if outer.section == Section::Gates { &["deadline"] } else { &[] };
        keywords::check(node, "a block", keywords::BLOCK, also)?;
        if let Some((name, part)) =
            BLOCK_PARTS.iter().find_map(|name| Some((name, node.get(name).filter(|part| part.is_null())?)))
        {
            return Err(keywords::wrong_shape(part, &format!("'{name}'"), "a list").into());
        }
        for inner in BLOCK_PARTS.iter().flat_map(|name| node.get(name).and_then(Node::as_sequence).unwrap_or_default())
        {
            if inner.is_null() {
                return Err(inner.origin.error("a block cannot have an empty entry").help("remove its dash").into());
            } else if outer.section == Section::Handlers && is_block(inner) {
                let error = inner.origin.error("among handlers, a block cannot hold another");
                return Err(error.help("move its tasks into the outer one").into());
            }
        }
        let filled = |name| node.get(name).filter(|part| part.as_sequence().is_none_or(|tasks| !tasks.is_empty()));
        if let Some(section) = filled("rescue").or(filled("always")) {
            match outer.section {
                _ if filled("block").is_none() => {
                    return Err(section.origin.error("'rescue' and 'always' need a 'block' with tasks").into());
                }
                Section::Gates => return Err(section.origin.error("a gate cannot have 'rescue' or 'always'").into()),
                Section::Handlers => {
                    crate::warn_user!("'rescue' and 'always' have no effect among handlers (at {})", section.origin)
                }
                Section::Tasks => {}
            }
        }
        let mut scope = outer.inside_task(node)?;
        scope.is_right_in_block = true;
        let mut section = |name| self.steps(node.get(name), &scope);
        let (body, mut rescue, mut always) = (section("block")?, section("rescue")?, section("always")?);
        if outer.section == Section::Handlers {
            (rescue, always) = Default::default();
        }
        Ok(Step::Block(Arc::new(Block { body, rescue, always, ..Block::default() })))
    }

    fn task(&mut self, node: &Node, outer: &Scope) -> Result<Vec<Step>, LoadError> {
        let entries = keywords::entries(node, "a task")?;
        super::task::check_lookups(&entries, self.loader.store.engine().plugins())?;
        let written = Written::find(node, &entries, outer.section)?;
        let mut scope = outer.inside_task(node)?;
        if written.key == "local_action" {
            scope.set("delegate_to", "localhost".into(), &written.origin);
        }
        let action = match written.short_name() {
            "import_tasks" | "import_role" => return self.import(node, &entries, &written, scope),
            "include_tasks" | "include_role" => self.include(node, &entries, &written, outer)?,
            "include" => {
                let error = written.origin.error("Ansible has removed 'include'");
                return Err(LoadError::Unusable(error.help("use include_tasks or import_tasks")));
            }
            "import_playbook" => {
                let error = written.origin.error("import_playbook cannot be a task");
                Action::mistake(error.help("put it beside the plays, or use import_tasks"))
            }
            "meta" => meta(&written, &entries, &scope)?,
            _ => self.module(node, &written, &scope)?,
        };
        let mut task = Task::plain(&written.name, action, scope, &node.origin);
        task.written_arguments = written.into_parts(node);
        Ok(vec![Step::Task(task.with_keywords(node, &entries)?)])
    }

    fn module(&self, node: &Node, written: &Written, scope: &Scope) -> Result<Action, LoadError> {
        let module = match Value::authored(&written.name, &written.origin) {
            template @ Value::Template(_) => ModuleName::Templated(template),
            _ => self
                .loader
                .modules()
                .find(&written.name, &scope.collections)
                .map_err(|error| error.at(&written.origin))?,
        };
        let (form, expressions) = match module {
            ModuleName::Native(module) => (module.form, module.unrendered),
            ModuleName::Foreign => (Module::foreign(&written.name).form, &[][..]),
            ModuleName::Templated(_) => (Form::Named, &[][..]),
        };
        let mut arguments = written.arguments(form, expressions)?;
        let reserved = arguments.keys().find(|name| form != Form::Command && is_reserved(name));
        if let Some(name) = reserved.and_then(Value::as_str) {
            let error = written.origin_of(name).error(format!("'{name}' cannot be an argument"));
            return Err(LoadError::Unusable(error.help("names that start with '_ansible_' are reserved")));
        }
        let args = given(node, "args");
        for name in expressions {
            if let Some(expression) = args.and_then(|args| given(args, name)).filter(|_| !arguments.contains(name)) {
                arguments.insert(*name, expressions_in(expression));
            }
        }
        let mut args = args.map(Node::to_value);
        if let Some(Value::Map(args)) = &mut args {
            expressions.iter().for_each(|name| drop(args.remove(name)));
        }
        Ok(Action::Module { module, arguments, args })
    }
}

fn meta(written: &Written, entries: &[Entry], scope: &Scope) -> Result<Action, LoadError> {
    let name = written.arguments(Form::Words, &[])?.get(FREE_FORM).map(Value::to_string).unwrap_or_default();
    let meta = match Meta::named(name.trim()) {
        Ok(meta) => meta,
        Err(error) => return Ok(Action::mistake(error.at(&written.origin))),
    };
    if let Some((name, key, _)) = entries.iter().find(|(name, ..)| *name == "loop" || name.starts_with("with_")) {
        crate::warn_user!("'{name}' has no effect on a meta task (at {})", key.origin);
    }
    if let Some((_, key, _)) = entries.iter().find(|(name, ..)| *name == "when" && !meta.heeds_conditions()) {
        crate::warn_user!("'when' has no effect on 'meta: {name}' (at {})", key.origin);
    }
    let refuse = |message| Err(written.origin.error(message).into());
    match (meta, scope.section) {
        (Meta::EndRole, Section::Handlers) => refuse("a handler cannot be 'meta: end_role'"),
        (Meta::EndRole, _) if scope.role.is_none() => refuse("'meta: end_role' must be inside a role"),
        _ => Ok(Action::Meta(meta)),
    }
}

fn is_block(node: &Node) -> bool {
    BLOCK_PARTS.iter().any(|section| node.get(section).is_some())
}

fn flattened(steps: &[Step]) -> Vec<Arc<Task>> {
    let mut tasks = Vec::new();
    Step::tasks(steps, &mut tasks);
    tasks.into_iter().cloned().collect()
}
