//! Inventory plugins that are written in Python.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::Reader;
use crate::inventory::Inventory;
use crate::inventory::graph::Graph;
use crate::python::helper::wire::{self, Wire};
use crate::python::plugins::Kind;
use crate::source::Diagnostic;
use crate::value::Map;
use crate::yaml::Node;

const NATIVE: [&str; 7] = ["host_list", "script", "auto", "yaml", "ini", "toml", "constructed"];

#[derive(Deserialize)]
struct Listing {
    hosts: Vec<Entry>,
    groups: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    variables: Wire,
    #[serde(default)]
    hosts: Vec<String>,
    #[serde(default)]
    children: Vec<String>,
}

fn is_native(inventory: &Inventory, name: &str) -> bool {
    let short = name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.");
    NATIVE.contains(&short) && !inventory.engine.plugins().project_has(Kind::Inventory, name)
}

/// Whether `enable_plugins` lets a format be read. The `auto` plugin reads files that name another.
pub fn check_enabled(inventory: &Inventory, formats: &[&str], source: &Path) -> Result<(), Diagnostic> {
    let enabled = &inventory.settings.plugins.inventory;
    if enabled.is_empty()
        || enabled.iter().any(|name| formats.iter().any(|format| last_word(format) == last_word(name)))
    {
        return Ok(());
    }
    let error = Diagnostic::new(format!("this inventory needs the plugin '{}', which is not enabled", formats[0]));
    Err(error.about(source).help("add it to enable_plugins"))
}

/// A collection's plugin may be enabled by one name, and called by another.
fn last_word(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

/// A file whose `plugin` key names what reads it.
pub fn read_named(inventory: &mut Inventory, root: &Node, path: &Path) -> Result<(), Diagnostic> {
    let key = root.get("plugin").unwrap_or(root);
    let name = key.as_text().ok_or_else(|| key.origin.error("'plugin' must be the name of an inventory plugin"))?;
    if name.ends_with("constructed") && is_native(inventory, name) {
        return super::constructed::read(inventory, root);
    }
    if read(inventory, name, path).map_err(|error| error.at(&key.origin))? {
        return Ok(());
    }
    let error = key.origin.error(format!("the inventory plugin '{name}' does not take this file"));
    Err(error.help("most take only names with an ending of their own, such as .hcloud.yml or .aws_ec2.yml"))
}

/// When a plugin in `enable_plugins` is offered a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    /// It is listed before all of Quorate's formats.
    First,
    /// None of those could read the source.
    Last,
}

/// Returns whether one of the enabled plugins has read the source.
pub fn offer(inventory: &mut Inventory, source: &Path, turn: Turn) -> Result<bool, Diagnostic> {
    // Only a plugin that runs can tell whether a source is for it.
    let turn = match (inventory.settings.plugins.are_dormant, turn) {
        (true, Turn::First) => return Ok(false),
        (true, Turn::Last) => None,
        (false, turn) => Some(turn),
    };
    let enabled = inventory.settings.plugins.inventory.clone();
    let reads_files = |name: &String| is_native(inventory, name) && !name.ends_with("host_list");
    let (first, last) = enabled.split_at(enabled.iter().position(reads_files).unwrap_or(enabled.len()));
    for name in turn.map_or(&enabled[..], |turn| if turn == Turn::First { first } else { last }) {
        // Others are named in the files that they read, so listing them need not start Python.
        let takes_any_source = inventory.engine.plugins().project_has(Kind::Inventory, name)
            || name.ends_with("advanced_host_list") && !source.exists();
        if takes_any_source && read(inventory, name, source)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read(inventory: &mut Inventory, name: &str, source: &Path) -> Result<bool, Diagnostic> {
    if inventory.settings.plugins.are_dormant {
        inventory.dormant_sources.push((name.to_owned(), source.to_owned()));
        return Ok(true);
    }
    let plugins = inventory.engine.plugins().clone();
    plugins.require(Kind::Inventory, name, Diagnostic::new(format!("there is no inventory plugin named '{name}'")))?;
    let request = json!({
        "name": name,
        "source": source.to_string_lossy(),
        "known": describe(&inventory.graph),
        "extra_vars": wire::encode_map(&inventory.settings.extra_vars),
        "use_cache": !inventory.settings.facts.flush_cache && !inventory.is_refreshed,
    });
    let listing = plugins.helper.ask_plainly("inventory.read", request).and_then(|answer| wire::typed(&answer));
    let listing: Option<Listing> = listing.map_err(|error| {
        Diagnostic::new(format!("the inventory plugin '{name}' failed: {}", Diagnostic::from(error).message))
    })?;
    let Some(listing) = listing else { return Ok(false) };
    add(&mut Reader::new(&mut inventory.graph, source), listing, source).map(|()| true)
}

fn describe(graph: &Graph) -> Wire {
    let hosts = graph
        .host_ids()
        .map(|id| json!({ "name": graph.host_name(id), "variables": wire::encode_map(&graph.host(id).variables) }));
    let groups = graph.group_ids().map(|id| {
        json!({
            "name": graph.group_name(id),
            "variables": wire::encode_map(&graph.group(id).variables),
            "hosts": graph.own_hosts(id).map(|host| graph.host_name(host)).collect::<Vec<_>>(),
            "children": graph.group(id).children.iter().map(|child| graph.group_name(*child)).collect::<Vec<_>>(),
        })
    });
    json!({ "hosts": hosts.collect::<Wire>(), "groups": groups.collect::<Wire>() })
}

fn add(reader: &mut Reader, listing: Listing, source: &Path) -> Result<(), Diagnostic> {
    let origin = wire::origin_in(source);
    let variables = |entry: &Entry| -> Result<Map, Diagnostic> {
        Ok(wire::decode_authored(&entry.variables, &origin)?.as_map().cloned().unwrap_or_default())
    };
    for entry in &listing.hosts {
        let host = reader.graph.add_host(&entry.name, &reader.source_variables);
        reader.graph.set_host_variables(host, &variables(entry)?);
    }
    // All of them first, so that they keep the plugin's order.
    let groups =
        listing.groups.iter().map(|entry| reader.graph.add_group(&entry.name)).collect::<Result<Vec<_>, _>>()?;
    for (group, entry) in groups.into_iter().zip(&listing.groups) {
        reader.graph.set_group_variables(group, variables(entry)?);
        entry.hosts.iter().for_each(|host| reader.add_host(host, None, group, &Map::new()));
        for child in &entry.children {
            let child = reader.graph.add_group(child)?;
            reader.graph.nest(group, child)?;
        }
    }
    Ok(())
}
