//! Finds out what kind each inventory source is, and reads it.

mod constructed;
mod ini;
mod literal;
mod plugin;
mod script;
mod toml;
mod yaml;

use std::path::Path;
use std::sync::Arc;

use fancy_regex::Regex;

use self::plugin::Turn;
use super::graph::{Graph, GroupId, UNGROUPED};
use super::variables::Beside;
use super::{Inventory, address};
use crate::files;
use crate::settings::{DEFAULT_INVENTORY, InventoryRules};
use crate::source::{Diagnostic, Origin, Source};
use crate::value::Map;
use crate::yaml::Node;

const VARIABLE_FOLDERS: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

pub fn read_all(inventory: &mut Inventory) -> Result<(), Diagnostic> {
    let settings = inventory.settings.clone();
    if settings.inventory.is_empty() && settings.inventory_rules.required {
        return Err(Diagnostic::new("no inventory was given, and unparsed_is_failed is set").help("name one with -i"));
    }
    // As in Ansible, the variables beside the default source count even where that is missing.
    if let (Some(folder), []) = (Path::new(DEFAULT_INVENTORY).parent(), &settings.inventory[..]) {
        inventory.source_folders.push(Beside::open(folder)?);
    }
    for source in &settings.inventory {
        let path = Path::new(source);
        if source.contains(',') && !path.exists() {
            let is_enabled = plugin::check_enabled(inventory, &["host_list"], path).is_ok();
            if !plugin::offer(inventory, path, Turn::First)?
                && (is_enabled || !plugin::offer(inventory, path, Turn::Last)?)
            {
                // Ansible goes on without the list, and `-i localhost,` then still works.
                if !is_enabled {
                    inventory.graph.warnings.push(format!("'{source}' is read, though enable_plugins lacks host_list"));
                }
                read_host_list(&mut inventory.graph, source);
            }
            continue;
        }
        let path = files::normalize(&std::path::absolute(path)?);
        if !path.exists() {
            let help = "check the path; a list of hosts needs a comma, as in -i 'web1,'";
            return Err(Diagnostic::new(format!("the inventory {} does not exist", path.display())).help(help));
        }
        let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
        inventory.source_folders.push(Beside::open(folder)?);
        if path.is_dir() {
            read_folder(inventory, &path)
        } else {
            read_file(inventory, &path).map_err(|failure| failure.diagnostic)
        }?;
    }
    let graph = &mut inventory.graph;
    graph.group_ids().try_for_each(|group| graph.settle_group(group))?;
    graph.host_ids().for_each(|host| graph.settle_host(host));
    for name in graph.group_ids().map(|group| graph.group_name(group).clone()).collect::<Vec<_>>() {
        if graph.find_listed_host(&name).is_some() {
            graph.warnings.push(format!("'{name}' is the name of both a host and a group"));
        }
    }
    inventory.run_early_vars_plugins()
}

/// `inventory_file` and `inventory_dir`.
pub fn source_variables(file: Option<&Path>) -> Map {
    crate::map! { "inventory_file" => file, "inventory_dir" => file.filter(|file| file.exists()).and_then(Path::parent) }
}

fn read_host_list(graph: &mut Graph, list: &str) {
    let mut reader = Reader::new(graph, Path::new(list));
    for (name, port) in list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(address::split_port) {
        reader.add_host(name, port, UNGROUPED, &Map::new());
    }
}

fn read_folder(inventory: &mut Inventory, folder: &Path) -> Result<(), Diagnostic> {
    let settings = inventory.settings.clone();
    let rules = &settings.inventory_rules;
    let patterns: Vec<Regex> = rules
        .ignore_patterns
        .iter()
        .map(|pattern| Regex::new(pattern))
        .collect::<Result<_, _>>()
        .map_err(|error| Diagnostic::new(format!("inventory_ignore_patterns holds an invalid pattern: {error}")))?;
    let is_wanted = |_: &Path, name: &str| {
        !(name.starts_with('.')
            || VARIABLE_FOLDERS.contains(&name)
            || rules.ignore_extensions.iter().any(|extension| name.ends_with(extension))
            || patterns.iter().any(|pattern| pattern.is_match(name).unwrap_or(false)))
    };
    let mut any_read = VARIABLE_FOLDERS.iter().any(|name| folder.join(name).is_dir());
    for file in files::walk(folder, &is_wanted)? {
        match read_file(inventory, &file) {
            Ok(()) => any_read = true,
            Err(Failure { is_foreign: true, .. }) if !rules.any_unparsed_is_failed => {
                let enabled = if settings.plugins.inventory.is_empty() { "" } else { " that enable_plugins allows" };
                inventory
                    .graph
                    .warnings
                    .push(format!("{} is not an inventory{enabled}, and was skipped", file.display()));
            }
            Err(failure) => return Err(failure.diagnostic),
        }
    }
    any_read.then_some(()).ok_or_else(|| Diagnostic::new("this folder holds no inventory").about(folder))
}

struct Failure {
    diagnostic: Diagnostic,
    /// Nothing suggests that the file was meant as an inventory, or its format is off. Nothing was taken from it.
    is_foreign: bool,
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, is_foreign: false }
    }
}

fn read_file(inventory: &mut Inventory, path: &Path) -> Result<(), Failure> {
    if plugin::offer(inventory, path, Turn::First)? {
        return Ok(());
    }
    read_natively(inventory, path).or_else(|failure| match plugin::offer(inventory, path, Turn::Last)? {
        true => Ok(()),
        false => Err(failure),
    })
}

/// Tries the formats in Ansible's order: script, YAML, INI. TOML is known by its extension.
fn read_natively(inventory: &mut Inventory, path: &Path) -> Result<(), Failure> {
    let needs = |inventory: &Inventory, formats: &[&str]| {
        plugin::check_enabled(inventory, formats, path).map_err(|diagnostic| Failure { diagnostic, is_foreign: true })
    };
    if files::is_program(path) {
        needs(inventory, &["script"])?;
        return Ok(script::read(&mut Reader::new(&mut inventory.graph, path), path)?);
    }
    let settings = inventory.settings.clone();
    let kind = FileKind::of(path, &settings.inventory_rules);
    let (bytes, secret) = inventory.keyring.read_to_parse(path)?;
    let decode = if matches!(kind, FileKind::Yaml | FileKind::Toml) { Source::decode } else { Source::decode_ini };
    let source = decode(path, &bytes, secret)?;
    if kind == FileKind::Toml {
        needs(inventory, &["toml"])?;
        return Ok(toml::read(&mut Reader::new(&mut inventory.graph, path), &source)?);
    }
    let document = matches!(kind, FileKind::Yaml | FileKind::Bare).then(|| crate::yaml::parse(&source));
    match &document {
        Some(Ok(root)) if let Some(name) = root.get("plugin") => {
            needs(inventory, &[name.as_text().unwrap_or("auto"), "auto"])?;
            return Ok(plugin::read_named(inventory, root, path)?);
        }
        Some(Ok(root)) if is_yaml_inventory(root, kind) => {
            needs(inventory, &["yaml"])?;
            return Ok(yaml::read(&mut Reader::new(&mut inventory.graph, path), root)?);
        }
        _ => {}
    }
    if let Err(disabled) = needs(inventory, &["ini"]) {
        return Err(document.and_then(Result::err).filter(|_| kind == FileKind::Yaml).map_or(disabled, Failure::from));
    }
    let size = |graph: &Graph| (graph.host_ids(), graph.group_ids());
    let before = size(&inventory.graph);
    let Err(ini_error) = ini::read(&mut Reader::new(&mut inventory.graph, path), &source) else { return Ok(()) };
    let untouched = size(&inventory.graph) == before;
    Err(match document.filter(|_| kind == FileKind::Yaml || looks_like_yaml(&source)) {
        _ if source.text.starts_with("#!") => {
            let error = Origin::start_of(source).error("this inventory script is not executable");
            Failure { diagnostic: error.help("run chmod +x on it"), is_foreign: untouched }
        }
        Some(Err(yaml_error)) => yaml_error.into(),
        Some(Ok(root)) => {
            let error = root.origin.error("a YAML inventory is a mapping of groups, such as 'all:'");
            Failure { diagnostic: error, is_foreign: untouched }
        }
        None => Failure { diagnostic: ini_error, is_foreign: untouched && kind != FileKind::Ini },
    })
}

#[derive(Clone, Copy, PartialEq)]
enum FileKind {
    Yaml,
    Ini,
    Toml,
    /// No extension.
    Bare,
    Other,
}

impl FileKind {
    fn of(path: &Path, rules: &InventoryRules) -> Self {
        match path.extension().map(|extension| format!(".{}", extension.display())) {
            None => Self::Bare,
            Some(extension)
                if rules.source_extensions.as_ref().unwrap_or(&rules.yaml_extensions).contains(&extension) =>
            {
                Self::Yaml
            }
            Some(extension) if extension == ".ini" => Self::Ini,
            Some(extension) if extension.eq_ignore_ascii_case(".toml") => Self::Toml,
            Some(_) => Self::Other,
        }
    }
}

/// An INI line such as `web motd="a: b"` is a YAML mapping too, but not one of groups.
fn is_yaml_inventory(root: &Node, kind: FileKind) -> bool {
    let is_group = |(_, body): &(Node, Node)| body.is_null() || body.as_mapping().is_some();
    root.as_mapping().is_some_and(|groups| kind == FileKind::Yaml || groups.iter().any(is_group))
}

fn looks_like_yaml(source: &Arc<Source>) -> bool {
    let first = source.text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with(['-', '{']) || line.ends_with(':'))
}

/// Adds what one source lists.
struct Reader<'a> {
    graph: &'a mut Graph,
    source_variables: Map,
}

impl<'a> Reader<'a> {
    fn new(graph: &'a mut Graph, file: &Path) -> Self {
        graph.reading = Some(Origin::start_of(Source::new(file, "")));
        Self { graph, source_variables: source_variables(Some(file)) }
    }

    fn add_host(&mut self, name: &str, port: Option<i64>, group: GroupId, variables: &Map) {
        let mut initial = self.source_variables.clone();
        if let Some(port) = port {
            initial.insert("ansible_port", port);
        }
        let host = self.graph.add_host(name, &initial);
        self.graph.join(group, host);
        self.graph.set_host_variables(host, variables);
    }

    /// `pattern` may hold ranges and a port.
    fn add_hosts(&mut self, pattern: &str, group: GroupId, variables: &Map, at: &Origin) -> Result<(), Diagnostic> {
        let (pattern, port) = address::split_port(pattern);
        if pattern.is_empty() {
            return Err(at.error("a host needs a name"));
        }
        let names = address::expand(pattern).map_err(|error| error.at(at))?;
        if names.is_empty() {
            self.graph.warnings.push(format!("{at}: this range ends before it starts, so it adds no hosts"));
        }
        names.iter().for_each(|name| self.add_host(name, port, group, variables));
        Ok(())
    }
}
