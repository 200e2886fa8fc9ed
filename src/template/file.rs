//! Template files: the variables that they are given, and where their includes are looked for.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::arguments::Args;
use super::compile::{Mode, Program, Syntax};
use super::fault::{Result, fault, nested};
use super::object::{Data, Value};
use super::python::dates::time_at;
use super::python::format::braces;
use super::python::time_text::strftime;
use super::scope::Scope;
use super::{FileOptions, machine};
use crate::accounts::name_of;
use crate::source::{Origin, Source};
use crate::value::{Map, text_from_bytes};
use crate::{files, map};

pub fn render(scope: &Scope, path: &Path, include_path: Vec<PathBuf>, options: &FileOptions) -> Result<Value> {
    let text = read(scope, path)?;
    let mut syntax = Syntax::default();
    for (name, value) in options.syntax.iter().filter(|(_, value)| !value.is_null()) {
        syntax.set(&name.to_string(), value)?;
    }
    if !syntax.occurs_in(&text) {
        return Ok(text.into());
    }
    let program = scope.engine().programs.file(path, text, syntax)?;
    let mut variables = describe(path)?;
    if scope.variables().get("ansible_managed").is_none() {
        variables.insert("ansible_managed", managed_notice(scope, &variables)?);
    }
    variables.update(&options.variables);
    let mut scope = scope.with(variables);
    scope.templar.include_path = Some(include_path.into());
    nested(|| machine::run(&program, &scope))
}

/// A controller file as text, decrypted if it is vaulted.
pub fn read(scope: &Scope, path: &Path) -> Result<String> {
    Ok(text_from_bytes(&scope.templar.keyring().read(path)?))
}

/// The folder of the playbook, where lookups run commands and resolve paths.
pub fn playbook_dir(scope: &Scope) -> PathBuf {
    scope.variables().get("playbook_dir").as_ref().and_then(Data::as_str).unwrap_or(".").into()
}

/// The task's search path, the playbook's folder, and the folder of the template if there is one.
pub fn search_path(scope: &Scope, beside: Option<&Path>) -> Vec<PathBuf> {
    let folders = scope.variables().search_path().into_iter().chain([playbook_dir(scope)]);
    folders.chain(beside.map(Path::to_owned)).collect::<IndexSet<_>>().into_iter().collect()
}

/// Finds what `include`, `import` or `extends` names, and compiles it as its includer was.
pub fn included(scope: &Scope, name: &str, syntax: &Syntax, mode: Mode) -> Result<Found> {
    // As in Jinja, a name cannot lead out of the search path.
    if name.split('/').any(|part| part == "..") {
        return Ok(Err(Vec::new()));
    }
    let folders = scope.templar.include_path.clone().unwrap_or_else(|| [playbook_dir(scope)].into());
    let candidates = folders.iter().map(|folder| folder.join(name.trim_start_matches('/')));
    Ok(match files::first_existing(candidates.collect()) {
        Ok(path) => Ok(scope.engine().programs.included(&path, read(scope, &path)?, syntax.clone(), mode)?),
        Err(tried) => Err(tried),
    })
}

/// A template, or the places where it is not.
pub type Found = Result<Arc<Program>, Vec<PathBuf>>;

/// The setting may hold `{file}`, `{host}`, `{uid}`, the template's date as `%Y` and so on, and Jinja.
fn managed_notice(scope: &Scope, facts: &Map) -> Result<Data> {
    let Some(setting) = &scope.engine().settings.ansible_managed else { return Ok("Ansible managed".into()) };
    let field = |(name, variable): (&str, &str)| (name.to_owned(), format!("{{{{ template_{variable} }}}}").into());
    let named = [("file", "path"), ("host", "host"), ("uid", "uid")].map(field).into();
    let mut notice = braces(setting, &Args { scope, positional: Vec::new(), named }, false)
        .map_err(|fault| fault.inside("setting", "ansible_managed"))?;
    if let Some(Data::Date(modified)) = facts.get("template_mtime") {
        notice = strftime(&notice, modified)?;
    }
    Ok(Data::authored(&notice, &Origin::start_of(Source::new("ansible_managed", &notice))))
}

fn describe(path: &Path) -> Result<Map> {
    let now = Timestamp::now();
    let (owner, modified) = match files::is_built_in(path) {
        true => (rustix::process::getuid().as_raw(), now),
        false => {
            let metadata = fs_err::metadata(path)?;
            (metadata.uid(), Timestamp::try_from(metadata.modified()?).map_err(fault)?)
        }
    };
    Ok(map! {
        "template_host" => rustix::system::uname().nodename().to_string_lossy().into_owned(),
        "template_path" => path,
        "template_fullpath" => files::normalize(&std::path::absolute(path)?),
        "template_destpath" => Data::Null,
        "template_mtime" => time_at(modified, None),
        "template_run_date" => time_at(now, None),
        "template_uid" => name_of("/etc/passwd", owner).map_or(owner.into(), Data::from),
    })
}
