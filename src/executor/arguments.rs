//! A task's module and arguments, rendered for one host.

use crate::modules::{self, Form, Module};
use crate::playbook::{Action, ModuleName, Task};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};

const FREE_FORM: &str = "_raw_params";

/// From weak to strong: `module_defaults`, a template that stands for all arguments, `args`, and the module's own.
pub fn render(task: &Task, templar: &Templar) -> Result<(&'static Module, Map), Diagnostic> {
    let missing = |name: &str| {
        let error = task.origin.error(format!("Quorate cannot run the module '{name}'"));
        error.help("docs/compatibility.md lists the modules that it has")
    };
    let Action::Module { module, arguments, args } = &task.action else { return Err(missing(&task.action_name)) };
    let module = match module {
        ModuleName::Native(module) => *module,
        ModuleName::Foreign => return Err(missing(&task.action_name)),
        ModuleName::Templated(name) => {
            let name = templar.render(name).map_err(|error| error.diagnostic)?.to_string();
            modules::find(name.trim()).ok_or_else(|| missing(&name))?
        }
    };
    let mut all = defaults(task, module, templar)?;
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
    Ok((module, all))
}

/// `None` if the value is no mapping.
pub fn mapping(value: &Value, templar: &Templar) -> Result<Option<Map>, Diagnostic> {
    Ok(match templar.render_optional(value).map_err(|error| error.diagnostic)? {
        Some(Value::Map(map)) => Some(map),
        None | Some(Value::Null) => Some(Map::new()),
        Some(_) => None,
    })
}

/// An inner entry for a module replaces an outer one whole.
fn defaults(task: &Task, module: &Module, templar: &Templar) -> Result<Map, Diagnostic> {
    let is_for_module = |name: &Value| match name.as_str().and_then(modules::find) {
        Some(named) => {
            named.name == module.name || named.short_name() == "gather_facts" && task.action_name == "gather_facts"
        }
        None => false,
    };
    for (written, origin) in task.scope.written("module_defaults").rev() {
        let wrong = || origin.error("'module_defaults' must map modules to their arguments");
        for entries in written.as_list().unwrap_or(std::slice::from_ref(written)).iter().rev() {
            if let Some((_, arguments)) =
                entries.as_map().ok_or_else(wrong)?.iter().rfind(|(name, _)| is_for_module(name))
            {
                return mapping(arguments, templar)?.ok_or_else(wrong);
            }
        }
    }
    Ok(Map::new())
}

pub fn texts(value: &Value) -> Option<Vec<String>> {
    let text = |value: &Value| value.as_map().is_none().then(|| value.to_string());
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(text).collect()
}
