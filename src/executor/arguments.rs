//! A task's module and arguments, rendered for one host.

use indexmap::IndexMap;

use super::result::TaskResult;
use super::task::Assignment;
use crate::map;
use crate::modules::{Arguments, FREE_FORM, Form, Module, no_free_form};
use crate::playbook::{Action, ModuleName, catalog};
use crate::source::{Diagnostic, Origin};
use crate::template::Templar;
use crate::value::{Map, Value, written_as_expressions};

pub fn resolve(assignment: &Assignment, module: &ModuleName, templar: &Templar) -> Result<&'static Module, Diagnostic> {
    let task = &assignment.task;
    let search = |name: &str| match assignment.context.loader.modules().find(name, &task.scope.collections) {
        Ok(ModuleName::Native(module)) => module,
        _ => Module::foreign(name),
    };
    Ok(match module {
        // A role that was loaded after the task may have brought a module of this name.
        ModuleName::Native(_) if assignment.library.holds(&task.action_name) => search(&task.action_name),
        ModuleName::Native(module) => module,
        ModuleName::Foreign => Module::foreign(&task.action_name),
        ModuleName::Templated(name) => {
            search(templar.render(name).map_err(|error| error.diagnostic)?.to_string().trim())
        }
    })
}

/// From weak to strong: `module_defaults`, a template for all of `args`, one for all of the module's arguments, a
/// mapping under `args`, and the module's own.
pub fn render(assignment: &Assignment, templar: &Templar) -> Result<(&'static Module, Map), Diagnostic> {
    let task = &assignment.task;
    let (module, arguments, args) = match &task.action {
        Action::Module { module, arguments, args } => (module, arguments, args),
        Action::Mistake(error) => return Err((**error).clone()),
        _ => return Err(task.origin.error(format!("'{}' is no module", task.action_name))),
    };
    let module = resolve(assignment, module, templar)?;
    let mut all = defaults(assignment, module, templar)?;
    let mut own = arguments.clone();
    let lay = |layer: &Value, all: &mut Map, own: &Map| {
        templar.lay_over(layer, all, own).map_err(|error| error.diagnostic.at(&task.origin))
    };
    match args {
        Some(Value::Map(args)) => own = args.iter().chain(arguments.iter()).collect(),
        Some(args) if lay(args, &mut all, &own)?.is_some() => {
            return Err(task.origin.error("'args' must be a mapping"));
        }
        _ => {}
    }
    if matches!(module.form, Form::Named | Form::Open)
        && let Some(whole) = own.remove(FREE_FORM)
    {
        // An action plugin may take text, and `set_fact` takes stray words.
        let takes_text = module.is_foreign() || module.short_name() == "set_fact";
        match lay(&whole, &mut all, &own)? {
            Some(text) if takes_text => all.insert(FREE_FORM, text),
            // Ansible refuses a template that ends in a newline, as a folded one does.
            None if takes_text || !whole.to_string().ends_with('\n') => {}
            _ => return Err(no_free_form(module.short_name()).at(&task.origin)),
        }
    }
    let expressions: Map = module.unrendered.iter().filter_map(|name| Some((*name, own.remove(name)?))).collect();
    // An argument that is `omit` takes its default away too.
    if !all.is_empty() {
        all.entries_mut().retain(|name, _| !own.contains_key(name));
    }
    for (name, value) in mapping(&own.into(), templar)?.unwrap_or_default().iter() {
        all.insert(templar.render(name).map_err(|error| error.diagnostic)?, value);
    }
    all.update(&expressions);
    for name in module.unrendered {
        all.entries_mut().get_mut(*name).into_iter().for_each(|it| *it = written_as_expressions(it, &task.origin));
    }
    // Here, since a job's module may run in another process.
    module.conceal_arguments(&all);
    Ok((module, all))
}

/// The argument for which the module refuses them all, if one alone is the cause.
pub fn refused(module: &Module, arguments: &Map) -> Option<String> {
    let objection = |given: &Map| Arguments::validate(module, given).err().map(|error| error.message);
    let whole = objection(arguments).filter(|whole| objection(&Map::new()).as_ref() != Some(whole))?;
    let is_cause = |(name, value): &(&Value, &Value)| objection(&map! { *name => *value }).as_ref() == Some(&whole);
    arguments.iter().find(is_cause).map(|(name, _)| name.to_string())
}

/// The argument whose value the failure's message quotes, such as the name of a missing file.
pub fn quoted(arguments: &Map, result: &TaskResult) -> Option<String> {
    let message = result.values.get("msg")?.as_str()?;
    let is_quoted = |value: &Value| value.as_str().is_some_and(|text| message.contains(&format!("'{text}'")));
    arguments.iter().find(|(_, value)| is_quoted(value)).map(|(name, _)| name.to_string())
}

/// `None` if the value is no mapping.
pub fn mapping(value: &Value, templar: &Templar) -> Result<Option<Map>, Diagnostic> {
    Ok(match templar.render_optional(value).map_err(|error| error.diagnostic)? {
        Some(Value::Map(map)) => Some(map),
        None | Some(Value::Null) => Some(Map::new()),
        Some(_) => None,
    })
}

pub fn defaults(assignment: &Assignment, module: &Module, templar: &Templar) -> Result<Map, Diagnostic> {
    if assignment.task.scope.written("module_defaults").next().is_none() {
        return Ok(Map::new());
    }
    let mut all = Map::new();
    for (arguments, origin) in written_defaults(assignment, module)? {
        let arguments = mapping(arguments, templar)?;
        all.update(&arguments.ok_or_else(|| origin.error("a module's defaults must be a mapping"))?);
    }
    Ok(all)
}

/// An inner entry of one name replaces an outer one whole. A module's own entry lies over those of its groups.
fn written_defaults<'a>(
    assignment: &'a Assignment,
    module: &Module,
) -> Result<Vec<(&'a Value, &'a Origin)>, Diagnostic> {
    let scope = &assignment.task.scope;
    let callee = assignment.context.loader.modules().callee(module, &scope.collections);
    let (mut of_groups, mut own) = (IndexMap::new(), None);
    for (written, origin) in scope.written("module_defaults") {
        for (name, arguments) in
            written.one_or_many().iter().filter_map(Value::as_map).flat_map(|entries| entries.iter())
        {
            let name = name.as_str().unwrap_or_default();
            match name.strip_prefix("group/") {
                Some(group) if callee.is_in_group(group)? => {
                    of_groups.insert(catalog::short(group), (arguments, origin));
                }
                None if callee.answers_to(name) => own = Some((arguments, origin)),
                _ => {}
            }
        }
    }
    Ok(of_groups.into_values().chain(own).collect())
}

pub fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| value.as_map().is_none().then(|| value.to_string());
    value.one_or_many().iter().map(text).collect()
}
