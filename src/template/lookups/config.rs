//! Lookups into the settings that Quorate has, and into the collections that they lead to.

use super::for_each_term;
use crate::settings::Settings;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::file::playbook_dir;
use crate::template::object::{Data, Value};
use crate::yaml;

pub fn config(mut args: Args) -> Result<Vec<Value>> {
    let (scope, on_missing) = (args.scope, args.take("on_missing").choice(&["error", "warn", "skip"])?);
    let terms = Args::new(scope, args.rest()?);
    for_each_term(terms, |name| {
        let missing = || Fault::new(format!("Quorate has no setting '{name}'"));
        match (setting(&scope.engine().settings, name), on_missing) {
            (Some(value), _) => return Ok(vec![scope.import(&value)?]),
            (None, "error") => return Err(missing()),
            (None, "warn") => crate::warn_user!("{}", missing()),
            (None, _) => {}
        }
        Ok(Vec::new())
    })
}

pub fn collection_version(mut args: Args) -> Result<Vec<Value>> {
    let (scope, not_found, no_version) =
        (args.scope, args.take("result_not_found").or(()), args.take("result_no_version").or("*"));
    for_each_term(args, |name| {
        let Some((namespace, name)) = name.split_once('.') else { fail!("'{name}' is not a collection's full name") };
        let roots = [playbook_dir(scope).join("collections")]
            .into_iter()
            .chain(scope.engine().settings.collections_path.clone());
        let mut folders = roots.map(|root| root.join("ansible_collections").join(namespace).join(name));
        let Some(folder) = folders.find(|folder| folder.is_dir()) else { return Ok(vec![not_found.clone()]) };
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

/// With Ansible's defaults where the user set nothing.
fn setting(settings: &Settings, name: &str) -> Option<Data> {
    let connection = &settings.connection;
    let or = |text: &Option<String>, default| Data::from(text.as_deref().unwrap_or(default));
    Some(match name {
        "CONFIG_FILE" => settings.config_file.clone().into(),
        "DEFAULT_HOST_LIST" => settings.inventory.clone().into(),
        "DEFAULT_ROLES_PATH" => settings.roles_path.clone().into(),
        "COLLECTIONS_PATHS" => settings.collections_path.clone().into(),
        "DEFAULT_FORKS" => settings.forks.unwrap_or(5).into(),
        "DEFAULT_STRATEGY" => or(&settings.strategy, "linear"),
        "DEFAULT_HASH_BEHAVIOUR" => if settings.merge_hashes { "merge" } else { "replace" }.into(),
        "DEFAULT_FORCE_HANDLERS" => settings.force_handlers.into(),
        "DEFAULT_NO_LOG" => settings.no_log.into(),
        "DEFAULT_PRIVATE_ROLE_VARS" => settings.private_role_vars.into(),
        "DEFAULT_MANAGED_STR" => settings.ansible_managed.clone().into(),
        "ALLOW_BROKEN_CONDITIONALS" => settings.allow_broken_conditionals.into(),
        "ANY_ERRORS_FATAL" => settings.any_errors_fatal.into(),
        "INJECT_FACTS_AS_VARS" => (!settings.facts.namespaced_only).into(),
        "DEFAULT_TRANSPORT" => or(&connection.transport, "ssh"),
        "DEFAULT_REMOTE_USER" => connection.user.clone().into(),
        "DEFAULT_REMOTE_PORT" => connection.port.into(),
        "DEFAULT_PRIVATE_KEY_FILE" => connection.private_key.clone().into(),
        "DEFAULT_TIMEOUT" => connection.timeout.map_or(10, |timeout| timeout.as_secs()).into(),
        "HOST_KEY_CHECKING" => connection.host_key_checking.unwrap_or(true).into(),
        "DEFAULT_BECOME" => connection.escalate.into(),
        "DEFAULT_BECOME_METHOD" => or(&connection.become_method, "sudo"),
        "DEFAULT_BECOME_USER" => or(&connection.become_user.clone().or(connection.sudo.user.clone()), "root"),
        _ => return None,
    })
}
