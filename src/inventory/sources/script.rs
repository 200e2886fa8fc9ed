//! Inventory scripts: programs that answer `--list` and `--host NAME` with JSON.

use std::path::Path;

use indexmap::IndexSet;

use super::Reader;
use crate::source::{Diagnostic, Source};
use crate::value::{Map, Value};

pub fn read(reader: &mut Reader, script: &Path) -> Result<(), Diagnostic> {
    let listing = ask(script, &["--list"])?;
    let mut hosts = IndexSet::new();
    for (name, body) in listing.iter().filter(|(name, _)| name.as_str() != Some("_meta")) {
        let listed = group(reader, &name.to_string(), body);
        hosts.extend(listed.map_err(|error| Diagnostic::new(format!("group '{name}': {error}")).about(script))?);
    }
    let hostvars = listing.get("_meta").and_then(|meta| meta.get("hostvars")).filter(|known| !known.is_null());
    for name in hosts {
        let variables = match hostvars {
            Some(known) => mapping(Some(known)).and_then(|known| mapping(known.get(&name))),
            None => Ok(ask(script, &["--host", &name])?),
        };
        let host = reader.graph.add_host(&name, &reader.source_variables);
        reader.graph.set_host_variables(host, &variables.map_err(|error| error.about(script))?);
    }
    Ok(())
}

/// Returns the group's own hosts.
fn group(reader: &mut Reader, name: &str, body: &Value) -> Result<Vec<String>, Diagnostic> {
    let id = reader.graph.add_group(name)?;
    let (hosts, variables) = match body {
        Value::Map(_) if ["hosts", "vars", "children"].iter().any(|key| body.get(key).is_some()) => {
            (names(body.get("hosts"))?, mapping(body.get("vars"))?)
        }
        // The short form for one host with its variables.
        Value::Map(variables) => (vec![name.to_owned()], variables.clone()),
        _ => (names(Some(body))?, Map::new()),
    };
    hosts.iter().for_each(|host| reader.add_host(host, None, id, &Map::new()));
    reader.graph.set_group_variables(id, variables);
    for child in names(body.get("children"))? {
        let child = reader.graph.add_group(&child)?;
        reader.graph.nest(id, child)?;
    }
    Ok(hosts)
}

fn names(list: Option<&Value>) -> Result<Vec<String>, Diagnostic> {
    let name = |item: &Value| (item.type_name() == "str" && item.is_truthy()).then(|| item.to_string());
    let names = list.map_or(Some(Vec::new()), |list| list.as_list()?.iter().map(name).collect());
    names.ok_or_else(|| Diagnostic::new("'hosts' and 'children' must be lists of names"))
}

fn mapping(variables: Option<&Value>) -> Result<Map, Diagnostic> {
    let variables = variables.map_or(Some(Map::new()), |variables| variables.as_map().cloned());
    variables.ok_or_else(|| Diagnostic::new("variables must be a JSON object"))
}

fn ask(script: &Path, arguments: &[&str]) -> Result<Map, Diagnostic> {
    let call = format!("{} {}", script.display(), arguments.join(" "));
    // What a script prints often holds passwords, and is in no file: it is never quoted.
    let output = Source::decode(Path::new(&call), &crate::files::output_of(script, arguments)?, true)?;
    if output.text.trim().is_empty() && arguments != ["--list"] {
        return Ok(Map::new());
    }
    serde_json::from_str::<serde::de::IgnoredAny>(&output.text)
        .map_err(|error| Diagnostic::new(format!("'{call}' did not print JSON: {error}")))?;
    crate::yaml::parse_unmasked(&output)?.to_variables()
}
