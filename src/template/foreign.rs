//! Filters, tests and lookups that are written in Python.

use serde_json::json;

use super::arguments::Args;
use super::bridge::Bridge;
use super::fault::{Fault, Result, fault};
use super::file::playbook_dir;
use super::filters::FILTERS;
use super::lookups::is_lookup;
use super::machine::reuse;
use super::object::{Python, Value};
use super::predicates::TESTS;
use super::scope::Scope;
use super::table::Table;
use crate::python::helper::wire::{self, Wire};
use crate::python::plugins::{Kind, Plugins};
use crate::{collections, foresight};

/// Quorate's own plugin of this name, or `None` if the name is Python's.
pub fn native<T: Copy>(kind: Kind, table: &Table<T>, name: &str, scope: &Scope) -> Result<Option<T>> {
    let plugins = scope.engine().plugins();
    if plugins.takes_over(kind, name)? || !table.has(name) && plugins.is_known(kind, name) {
        return Ok(None);
    }
    reuse::note_call(name);
    table
        .find(name, scope)
        .map(Some)
        .or_else(|unknown| Ok(plugins.require(kind, name, unknown.diagnostic).map(|()| None)?))
}

pub fn has_plugin(kind: Kind, name: &str) -> bool {
    match kind {
        Kind::Filter => FILTERS.has(name),
        Kind::Test => TESTS.has(name),
        Kind::Lookup => is_lookup(name),
        _ => false,
    }
}

/// Fails if neither Quorate nor Python has this filter or test. A collection's name is looked up only when it is
/// used, since a redirect may lead to a native one.
pub fn require(plugins: &Plugins, kind: Kind, name: &str) -> Result<()> {
    let known = if kind == Kind::Filter { FILTERS.get(name).map(drop) } else { TESTS.get(name).map(drop) };
    match known {
        Err(unknown) if collections::split(name).is_none() => Ok(plugins.require(kind, name, unknown.diagnostic)?),
        _ => Ok(()),
    }
}

/// A filter or a test.
pub fn apply(kind: Kind, name: &str, input: &Value, mut args: Args) -> Result<Value> {
    args.positional.insert(0, input.clone());
    let request = json!({ "kind": kind, "name": name });
    call("plugins.apply", request, args).or_else(|fault| fault.leave(kind.name(), name))
}

pub fn look_up(name: &str, args: Args) -> Result<Vec<Value>> {
    let found = call("plugins.look_up", json!({ "name": name }), args).and_then(|found| found.lazy_items());
    found.map_err(|fault| fault.inside("lookup", name))
}

fn call(function: &str, mut request: Wire, args: Args) -> Result<Value> {
    reuse::note_unsteady();
    let _disturbance = foresight::disturb().map_err(fault)?;
    let mut bridge = Bridge::new(args.scope.clone());
    request["arguments"] = args.positional.iter().map(|value| bridge.encode(value)).collect::<Result<_>>()?;
    let options = args.named.iter().map(|(name, value)| Ok((name.as_str().into(), bridge.encode(value)?)));
    request["options"] = wire::mapping(options.collect::<Result<_>>()?);
    request["folder"] = playbook_dir(args.scope).to_string_lossy().into();

    let engine = args.scope.engine();
    let serve = |question: &str, arguments| bridge.serve(question, arguments);
    let answer = engine.wait_for(|| engine.helper().ask(function, request, serve)).map_err(Fault::from)?;
    bridge.decode(&answer)
}
