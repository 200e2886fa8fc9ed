//! `k3s_addons`: what each add-on needs in the cluster and on its nodes.

use std::path::{Path, PathBuf};

use super::variables::{Variables, invalid, shell_lines};
use crate::k3s::flags::{self, Flags};
use crate::k3s::name::NodeName;
use crate::k3s::node::{CONFIG_FILE, RECORD_FILE};
use crate::k3s::role::Role;
use crate::modules::{Failure, Type};
use crate::value::{Map, Value};

const VARIABLE: &str = "k3s_addons";
const KEYS: &[&str] = &["name", "hosts", "manifests", "files", "config", "on_join", "on_remove"];
const FILE_KEYS: &[&str] = &["dest", "content", "src", "mode"];
/// These say which node of which cluster a machine is.
const RESERVED: &[&str] = &[
    "token",
    "token-file",
    "server",
    "cluster-init",
    "node-name",
    "with-node-id",
    "config",
    "data-dir",
    "datastore-endpoint",
];

pub struct Addon {
    pub name: String,
    /// Its `hosts` take in this node. Its manifests go to the servers in any case.
    pub is_for_node: bool,
    pub is_for_nobody: bool,
    pub manifests: Vec<Source>,
    pub files: Vec<AddonFile>,
    /// As in a drop-in, where a key that ends in `+` adds to a list.
    config: Flags,
    pub on_join: Vec<String>,
    pub on_remove: Vec<String>,
}

pub struct AddonFile {
    pub dest: PathBuf,
    pub source: Source,
    pub mode: u32,
}

pub enum Source {
    Text(String),
    /// A file of the controller.
    File(String),
}

pub fn are_defined(variables: &Variables) -> Result<bool, Failure> {
    Ok(variables.optional(VARIABLE, Type::Any)?.is_some())
}

pub fn read(variables: &Variables) -> Result<Vec<Addon>, Failure> {
    let Some(listed) = variables.optional(VARIABLE, Type::Any)? else { return Ok(Vec::new()) };
    let host = variables.text("inventory_hostname")?;
    let matching = |pattern: &str| {
        let hosts = variables.0.variables().hosts_matching(pattern).map_err(|error| error.to_string())?;
        Ok((hosts.iter().any(|other| **other == *host), hosts.is_empty()))
    };
    parse(&listed, matching).map_err(|problem| invalid(VARIABLE, problem))
}

/// `matching` says whether a pattern takes in this node, and whether it takes in none at all.
fn parse(listed: &Value, matching: impl Fn(&str) -> Result<(bool, bool), String>) -> Result<Vec<Addon>, String> {
    let mut addons: Vec<Addon> = Vec::new();
    for (index, entry) in listed.as_list().ok_or("must be a list")?.iter().enumerate() {
        let label = entry.get("name").map(|name| format!(" ({name})")).unwrap_or_default();
        let addon =
            Addon::parse(entry, &matching).map_err(|problem| format!("item {}{label}: {problem}", index + 1))?;
        if addons.iter().any(|other| other.name == addon.name) {
            return Err(format!("has two add-ons named {}", addon.name));
        }
        addons.push(addon);
    }
    let mut paths: Vec<&Path> = files_of(&addons).map(|file| file.dest.as_path()).collect();
    paths.sort();
    match paths.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(format!("writes {} twice", pair[0].display())),
        None => Ok(addons),
    }
}

pub fn files_of(addons: &[Addon]) -> impl Iterator<Item = &AddonFile> {
    addons.iter().filter(|addon| addon.is_for_node).flat_map(|addon| &addon.files)
}

/// The drop-in for a node whose own settings are `own`. An agent would die of a server's setting.
pub fn config_of(addons: &[Addon], role: Role, own: &Flags) -> Result<Flags, Failure> {
    let mut config = Flags::default();
    for addon in addons.iter().filter(|addon| addon.is_for_node) {
        for (key, values) in addon.config.iter().filter(|(key, _)| role == Role::Server || !flags::is_for_servers(key))
        {
            let value = values.last().map(String::as_str);
            if key.ends_with('+') {
                values.iter().for_each(|value| config.add(key, value));
            } else if own.text(key).or(config.text(key)).is_some_and(|other| Some(other) != value) {
                let problem = format!("({}) sets {key}, which the node or another add-on sets differently", addon.name);
                return Err(invalid(VARIABLE, problem));
            } else {
                config.set(key, value.unwrap_or_default());
            }
        }
    }
    Ok(config)
}

impl Addon {
    fn parse(entry: &Value, matching: impl Fn(&str) -> Result<(bool, bool), String>) -> Result<Self, String> {
        let entry = with_keys(entry, KEYS)?;
        let given = |key| entry.get(key).filter(|value| !value.is_null());
        let items = |key| given(key).map_or(&[][..], Value::one_or_many);
        let lines = |key| shell_lines(items(key)).map_err(|problem| format!("{key} {problem}"));

        let name = given("name").ok_or("it needs a name")?.to_string();
        // k3s names an object after the manifest's file, up to its first dot.
        if !NodeName::new(&name).is_valid() || name.contains('.') || name != name.trim().to_lowercase() {
            return Err("a name is made of lower-case letters, digits and inner hyphens".into());
        }
        let pattern = items("hosts").iter().map(Value::to_string).collect::<Vec<_>>().join(",");
        let (is_for_node, is_for_nobody) = if given("hosts").is_some() { matching(&pattern)? } else { (true, false) };
        Ok(Self {
            name,
            is_for_node,
            is_for_nobody,
            manifests: items("manifests").iter().map(manifest).collect::<Result<_, _>>()?,
            files: items("files").iter().map(AddonFile::parse).collect::<Result<_, _>>()?,
            config: given("config").map(config).transpose()?.unwrap_or_default(),
            on_join: lines("on_join")?,
            on_remove: lines("on_remove")?,
        })
    }

    /// Whether this node has to take it on or give it up.
    pub fn has_commands_here(&self) -> bool {
        self.is_for_node && !(self.on_join.is_empty() && self.on_remove.is_empty())
    }
}

impl AddonFile {
    fn parse(entry: &Value) -> Result<Self, String> {
        let entry = with_keys(entry, FILE_KEYS).map_err(|problem| format!("in files, {problem}"))?;
        let dest = entry.get("dest").and_then(Value::as_str).ok_or("each of its files needs a dest")?;
        let path = crate::files::normalize(Path::new(dest));
        if path.is_relative() || dest.ends_with('/') {
            return Err(format!("the dest {dest} is not the absolute path of a file"));
        }
        if [CONFIG_FILE, RECORD_FILE].iter().any(|own| path.to_string_lossy().starts_with(own)) {
            return Err(format!("{dest} is Quorate's to write; put k3s's settings under config"));
        }
        let source = match (entry.get("content"), entry.get("src")) {
            (Some(Value::Str(text)), None) => Source::Text(text.to_string()),
            (None, Some(Value::Str(path))) => Source::File(path.to_string()),
            _ => return Err(format!("{dest} needs either content or src, as text")),
        };
        let mode = match entry.get("mode") {
            None => Some(0o600),
            // YAML reads a bare 0644 as octal but a bare 644 as decimal, and the number does not say which.
            Some(mode) => mode.as_str().and_then(|text| u32::from_str_radix(text, 8).ok()),
        };
        let mode = mode.filter(|mode| *mode <= 0o7777);
        let mode = mode.ok_or_else(|| format!("the mode of {dest} must be octal and in quotes, such as \"0644\""))?;
        Ok(Self { dest: path, source, mode })
    }
}

fn with_keys<'a>(entry: &'a Value, known: &[&str]) -> Result<&'a Map, String> {
    let entry = entry.as_map().ok_or_else(|| format!("expected a mapping with the keys {}", known.join(", ")))?;
    match entry.iter().find(|(key, _)| !known.contains(&&*key.to_string())) {
        Some((key, _)) => Err(format!("'{key}' is none of {}", known.join(", "))),
        None => Ok(entry),
    }
}

fn manifest(entry: &Value) -> Result<Source, String> {
    match entry {
        Value::Str(path) => Ok(Source::File(path.to_string())),
        Value::Map(_) => serde_json::to_string(entry).map(Source::Text).map_err(|error| error.to_string()),
        _ => Err("a manifest is the path of a file, or the object itself".into()),
    }
}

fn config(given: &Value) -> Result<Flags, String> {
    let given = given.as_map().ok_or("config must be a mapping of k3s's settings")?;
    let text = serde_json::to_string(&Value::from(given.clone())).map_err(|error| error.to_string())?;
    let mut config = Flags::default();
    for (key, values) in Flags::from_config(&text).map_err(|problem| format!("in config, {problem}"))?.iter() {
        let name = key.trim_end_matches('+');
        if RESERVED.contains(&name) {
            return Err(format!("an add-on cannot set {name}"));
        }
        let adds = key != name || flags::is_repeatable(name) || matches!(given.get(key), Some(Value::List(_)));
        values.iter().for_each(|value| config.add(&format!("{name}{}", if adds { "+" } else { "" }), value));
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> Result<Vec<Addon>, String> {
        parse(&crate::yaml::parse_data(text).unwrap(), |pattern| Ok((pattern == "here", false)))
    }

    #[test]
    fn lists_add_and_an_agent_gets_no_servers_setting() {
        let addons = parsed(
            "- {name: a, config: {kubelet-arg: one=1, disable-cloud-controller: true, snapshotter: native}}\n\
             - {name: b, hosts: here, config: {kubelet-arg: [two=2], disable: [servicelb]}}\n\
             - {name: c, hosts: elsewhere, config: {debug: true}}",
        )
        .unwrap();
        let config = |role| config_of(&addons, role, &Flags::default()).unwrap().to_config();
        assert_eq!(config(Role::Agent), "kubelet-arg+: [\"one=1\",\"two=2\"]\nsnapshotter: \"native\"\n");
        assert!(config(Role::Server).contains("disable-cloud-controller: \"true\""));
        assert!(config(Role::Server).contains("disable+: [\"servicelb\"]"));

        let own = Flags::from_config("snapshotter: zfs").unwrap();
        assert!(config_of(&addons, Role::Agent, &own).err().unwrap().message.contains("(a) sets snapshotter"));
    }

    #[test]
    fn mistakes_are_named_with_their_item() {
        for (text, words) in [
            ("{name: a}", "must be a list"),
            ("[{name: a}, {name: b, manifest: x}]", "item 2 (b): 'manifest' is none of"),
            ("[{name: a}, {name: a}]", "two add-ons named a"),
            ("[{name: ../a}]", "a name is made of"),
            ("[{hosts: all}]", "item 1: it needs a name"),
            ("[{name: a, files: [{dest: etc/a, content: x}]}]", "not the absolute path"),
            ("[{name: a, files: [{dest: /a, content: x, src: y}]}]", "either content or src"),
            ("[{name: a, files: [{dest: /a, content: x, mode: 644}]}]", "in quotes"),
            ("[{name: a, files: [{dest: /etc/rancher/k3s/config.yaml.d/a.yaml, content: x}]}]", "under config"),
            ("[{name: a, files: [{dest: /a, content: x}]}, {name: b, files: [{dest: /./a, src: y}]}]", "/a twice"),
            ("[{name: a, config: {cluster-init: true}}]", "cannot set cluster-init"),
            ("[{name: a, on_join: [{echo a: b}]}]", "on_join takes shell lines; item 1"),
        ] {
            let problem = parsed(text).err().unwrap();
            assert!(problem.contains(words), "{text}: {problem}");
        }
    }
}
