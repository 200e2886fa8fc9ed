//! Lookups into the settings, and into the collections that they lead to.

use super::{flag, for_each_term, settings};
use crate::python::runtime;
use crate::settings::Config;
use crate::source::Diagnostic;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Value, tuple};
use crate::template::scope::Scope;
use crate::template::table::short_name;
use crate::{foresight, yaml};

pub fn config(mut args: Args) -> Result<Vec<Value>> {
    let (scope, on_missing) = (args.scope, args.take("on_missing").choice(&["error", "warn", "skip"])?);
    let show_origin = flag(&mut args, "show_origin", false)?;
    let plugin = match (args.take("plugin_type").optional_string()?, args.take("plugin_name").optional_string()?) {
        (Some(kind), Some(name)) => format!("{kind}.{}.", short_name(&name)),
        (None, None) => String::new(),
        _ => fail!("'plugin_type' and 'plugin_name' go together"),
    };
    let (config, terms) = (Config::load()?, Args::new(scope, args.rest()?));
    for_each_term(terms, |name| {
        let missing = || {
            let known = settings::names().filter_map(|known| known.strip_prefix(&plugin));
            let error = Diagnostic::new(format!("'{name}' is not one of the settings that are known natively"));
            Fault::from(error.suggest(name, known)).left_to_python()
        };
        let full_name = format!("{plugin}{name}");
        match (settings::find_in_variables(scope, &full_name)?.or(settings::find(&config, &full_name)?), on_missing) {
            (Some((value, origin)), _) if show_origin => {
                return Ok(vec![tuple([scope.import(&value)?, origin.into()])]);
            }
            (Some((value, _)), _) => return Ok(vec![scope.import(&value)?]),
            (None, "warn" | "skip") if lacks_python(scope) => crate::warn_user!("{}", missing()),
            (None, _) => return Err(missing()),
        }
        Ok(Vec::new())
    })
}

fn lacks_python(scope: &Scope) -> bool {
    !foresight::is_rehearsal() && runtime::find(&scope.engine().settings).is_err()
}

pub fn collection_version(mut args: Args) -> Result<Vec<Value>> {
    let (scope, not_found, no_version) =
        (args.scope, args.take("result_not_found").or(()), args.take("result_no_version").or("*"));
    for_each_term(args, |name| {
        if !name.contains('.') {
            fail!("'{name}' is not a collection's full name");
        }
        let Some(folder) = crate::collections::folder(name, &scope.engine().settings) else {
            return Ok(vec![not_found.clone()]);
        };
        let Some(path) =
            ["MANIFEST.json", "galaxy.yml"].into_iter().map(|file| folder.join(file)).find(|path| path.is_file())
        else {
            return Ok(vec![no_version.clone()]);
        };
        let manifest = yaml::parse_data(&fs_err::read_to_string(path)?)?;
        let version =
            manifest.get("collection_info").unwrap_or(&manifest).get("version").filter(|version| version.is_truthy());
        Ok(vec![version.map_or(no_version.clone(), |version| version.to_string().into())])
    })
}
