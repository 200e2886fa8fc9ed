//! Lookups, for `lookup()`, `query()` and `with_*`. They run on the controller.
//! To add one, write its function and name it in the table.

mod config;
mod files;
mod lists;
mod outside;
mod password;
mod sequence;
mod settings;
mod tables;
mod variables;

use std::sync::LazyLock;

use super::arguments::Args;
use super::fault::{Cause, Fault, Result, fail};
use super::foreign;
use super::object::{Data, Python, Sentinel, Value, View, list};
use super::python::hand_over::hand_over;
use super::scope::Scope;
use super::table::{Table, short_name};

use crate::foresight;
use crate::python::plugins::Kind;
use crate::yaml::key_value;

/// The terms are the positional arguments and the options the named ones.
type Lookup = fn(Args) -> Result<Vec<Value>>;

const BUILTIN: &[(&str, Lookup)] = &[
    ("list", |args| args.rest()),
    ("items", lists::items),
    ("indexed_items", lists::indexed_items),
    ("dict", lists::entries),
    ("nested", lists::nested),
    ("together", lists::together),
    ("subelements", lists::subelements),
    ("random_choice", lists::random_choice),
    ("sequence", sequence::sequence),
    ("vars", variables::values),
    ("varnames", variables::names),
    ("inventory_hostnames", variables::host_names),
    ("config", config::config),
    ("file", files::contents),
    ("unvault", files::unvault),
    ("template", files::template),
    ("fileglob", files::fileglob),
    ("first_found", |args| files::first_found(args, false)),
    ("ini", tables::ini),
    ("csvfile", tables::csv),
    ("password", password::password),
    ("env", outside::environment),
    ("pipe", outside::pipe),
    ("lines", outside::lines),
    ("url", outside::url),
];

const COMMUNITY: &[(&str, Lookup)] = &[
    ("flattened", lists::flattened),
    ("cartesian", lists::nested),
    ("filetree", files::filetree),
    ("collection_version", config::collection_version),
];

const WITH_SIDE_EFFECTS: &[&str] = &["lines", "password", "pipe", "url"];

static LOOKUPS: LazyLock<Table<Lookup>> =
    LazyLock::new(|| Table::new("lookup", &[("ansible.builtin", BUILTIN), ("community.general", COMMUNITY)]));

/// Whether `with_NAME` names a lookup.
pub fn is_lookup(name: &str) -> bool {
    LOOKUPS.has(name)
}

/// `lookup(name, ...)`, or `query(name, ...)` if the result is always a list.
pub fn call(mut args: Args, always_list: bool) -> Result<Value> {
    let Some(name) = args.shift() else { fail!("it needs a lookup's name") };
    let (name, as_list) = (name.string()?, args.take("wantlist").flag() || always_list);
    // No result is ever a template, with or without it.
    args.take("allow_unsafe");
    let on_error = args.take("errors").choice(&["strict", "warn", "ignore"])?;
    let lookup = foreign::native(Kind::Lookup, &LOOKUPS, name, args.scope)?;
    let items = match run(name, lookup, args) {
        Err(fault) if fault.cause == Cause::Failure && on_error != "strict" => {
            if on_error == "warn" {
                crate::warn_user!("{fault}");
            }
            return Ok(if as_list { list(None::<Value>) } else { ().into() });
        }
        items => items?,
    };
    Ok(match (&items[..], items.iter().map(Value::as_str).collect::<Option<Vec<_>>>()) {
        _ if as_list || items.is_empty() => list(items),
        ([only], _) => only.clone(),
        (_, Some(texts)) => texts.join(",").into(),
        _ => list(items),
    })
}

/// The items of `with_NAME`.
pub fn for_loop(scope: &Scope, name: &str, terms: Vec<Value>) -> Result<Vec<Value>> {
    let is_kept = |term: &Value| !matches!(term.view(), View::Sentinel(Sentinel::Omit));
    let args = Args::new(scope, terms.into_iter().filter(is_kept).collect());
    let in_loop: Lookup = |args| files::first_found(args, true);
    let lookup = foreign::native(Kind::Lookup, &LOOKUPS, name, scope)?;
    run(name, lookup.map(|lookup| if short_name(name) == "first_found" { in_loop } else { lookup }), args)
}

fn run(name: &str, native: Option<Lookup>, args: Args) -> Result<Vec<Value>> {
    let Some(lookup) = native else { return foreign::look_up(name, args) };
    let _disturbance = match WITH_SIDE_EFFECTS.contains(&short_name(name)) {
        true => Some(foresight::disturb().map_err(|refusal| Fault::new(refusal.to_string()))?),
        false => None,
    };
    let takes_undefined = matches!(short_name(name), "first_found" | "vars" | "env");
    let args = if takes_undefined { Ok(args) } else { args.usable() };
    let found = args.and_then(|args| match lookup(args.clone()) {
        Err(lack) if lack.cause == Cause::Lacking => {
            hand_over(lack, args.scope, || foreign::look_up(&format!("ansible.builtin.{}", short_name(name)), args))
        }
        found => found,
    });
    found.map_err(|fault| fault.inside("lookup", name))
}

/// Runs `each` on every term, which must be text. Ansible passes over options that are left.
fn for_each_term(args: Args, each: impl FnMut(&str) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    for (name, _) in &args.named {
        crate::warn_user!("the lookup has no option '{name}', so it has no effect");
    }
    let terms = args.positional;
    Ok(terms
        .iter()
        .map(Python::string)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .map(each)
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// Runs `each` on every term such as `name option=value`, with the name and all of its options.
fn with_inline_options(args: Args, each: impl Fn(&str, Args) -> Result<Vec<Value>>) -> Result<Vec<Value>> {
    let split = |term: &str| {
        let parsed = key_value::parse(term, false)?;
        Ok((parsed.free_form.unwrap_or_default(), Vec::from_iter(parsed.pairs)))
    };
    with_options_from(split, args, each)
}

fn with_options_from(
    split: impl Fn(&str) -> Result<(String, Vec<(String, String)>)>,
    args: Args,
    each: impl Fn(&str, Args) -> Result<Vec<Value>>,
) -> Result<Vec<Value>> {
    let mut found = Vec::new();
    for term in &args.positional {
        let (subject, pairs) = split(&term.text()?)?;
        let mut options = Args { positional: Vec::new(), ..args.clone() };
        for (name, value) in pairs {
            options.named.retain(|(given, _)| *given != name);
            options.named.push((name, value.into()));
        }
        found.extend(each(&subject, options)?);
    }
    Ok(found)
}

/// An option's value, which may be spelled as text.
fn option<T>(args: &mut Args, name: &'static str, read: fn(&Data) -> Option<T>) -> Result<Option<T>> {
    let Some(value) = args.take(name).given().map(Python::text).transpose()? else { return Ok(None) };
    let invalid = || Fault::new(format!("'{value}' is not a valid value for '{name}'"));
    read(&value.as_str().into()).map(Some).ok_or_else(invalid)
}

fn flag(args: &mut Args, name: &'static str, default: bool) -> Result<bool> {
    Ok(option(args, name, Data::to_bool)?.unwrap_or(default))
}
