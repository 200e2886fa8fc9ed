//! A task's module and arguments, rendered for one host.

use indexmap::IndexMap;

use super::task::Assignment;
use crate::map;
use crate::modules::{self, Arguments, Form, Module};
use crate::playbook::{Action, ModuleName};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};

const FREE_FORM: &str = "_raw_params";

/// From weak to strong: `module_defaults`, a template that stands for all arguments, `args`, and the module's own.
pub fn render(assignment: &Assignment, templar: &Templar) -> Result<(&'static Module, Map), Diagnostic> {
    let task = &assignment.task;
    let Action::Module { module, arguments, args } = &task.action else {
        return Err(task.origin.error(format!("'{}' is no module", task.action_name)));
    };
    let module = match module {
        ModuleName::Native(module) => *module,
        ModuleName::Foreign => Module::foreign(&task.action_name),
        ModuleName::Templated(name) => {
            let name = templar.render(name).map_err(|error| error.diagnostic)?.to_string();
            let name = name.trim();
            modules::find(name).filter(|_| !assignment.library.holds(name)).unwrap_or_else(|| Module::foreign(name))
        }
    };
    let mut all = defaults(assignment, module, templar)?;
    let mut own = arguments.clone();
    if matches!(module.form, Form::Named | Form::Open)
        && let Some(whole) = own.remove(FREE_FORM)
    {
        let help = "give the arguments as `name: value` or `name=value`";
        let wrong = || task.origin.error(format!("{} takes no free-form text", module.short_name())).help(help);
        all.update(&mapping(&whole, templar)?.ok_or_else(wrong)?);
    }
    if let Some(args) = args {
        all.update(&mapping(args, templar)?.ok_or_else(|| task.origin.error("'args' must be a mapping"))?);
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

/// `None` if the value is no mapping.
pub fn mapping(value: &Value, templar: &Templar) -> Result<Option<Map>, Diagnostic> {
    Ok(match templar.render_optional(value).map_err(|error| error.diagnostic)? {
        Some(Value::Map(map)) => Some(map),
        None | Some(Value::Null) => Some(Map::new()),
        Some(_) => None,
    })
}

/// An inner entry of one name replaces an outer one whole. A module's own entry lies over those of its groups.
pub fn defaults(assignment: &Assignment, module: &Module, templar: &Templar) -> Result<Map, Diagnostic> {
    let is_gathering =
        |named: &Module| named.short_name() == "gather_facts" && assignment.task.action_name == "gather_facts";
    let (mut of_groups, mut own) = (IndexMap::new(), None);
    for (written, origin) in assignment.task.scope.written("module_defaults") {
        for (name, arguments) in
            written.one_or_many().iter().filter_map(Value::as_map).flat_map(|entries| entries.iter())
        {
            let name = name.as_str().unwrap_or_default();
            match name.strip_prefix("group/") {
                Some(group) if is_in_group(assignment, module, group)? => {
                    of_groups.insert(group, (arguments, origin));
                }
                None if module.is_foreign() && is_same(assignment, module.name, name)? => {
                    own = Some((arguments, origin))
                }
                None if modules::find(name).is_some_and(|named| named.name == module.name || is_gathering(named)) => {
                    own = Some((arguments, origin));
                }
                _ => {}
            }
        }
    }
    let mut all = Map::new();
    for (arguments, origin) in of_groups.into_values().chain(own) {
        all.update(&mapping(arguments, templar)?.ok_or_else(|| origin.error("a module's defaults must be a mapping"))?);
    }
    Ok(all)
}

fn is_in_group(assignment: &Assignment, module: &Module, group: &str) -> Result<bool, Diagnostic> {
    let is_aliased = module.is_foreign() && !assignment.library.holds(module.name);
    let module = if is_aliased { Module::foreign(&true_name(assignment, module.name)?) } else { module };
    assignment.context.loader.is_in_group(module, group, &assignment.folder)
}

/// Whether `other` leads to the foreign module `name`. Python is asked only where the names cannot tell.
fn is_same(assignment: &Assignment, name: &str, other: &str) -> Result<bool, Diagnostic> {
    let short = |name| str::trim_start_matches(name, "ansible.legacy.");
    if assignment.library.holds(name) || assignment.library.holds(other) || modules::find(other).is_some() {
        return Ok(short(name) == short(other));
    }
    Ok(name == other || true_name(assignment, name)? == true_name(assignment, other)?)
}

fn true_name(assignment: &Assignment, name: &str) -> Result<String, Diagnostic> {
    let context = &assignment.context;
    Ok(context.catalog.find_now(context.store.engine().helper(), name, &assignment.task.scope.collections)?.name)
}

pub fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| value.as_map().is_none().then(|| value.to_string());
    value.one_or_many().iter().map(text).collect()
}
