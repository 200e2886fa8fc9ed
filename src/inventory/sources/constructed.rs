//! The `constructed` plugin: variables and groups computed from the earlier sources.

use std::sync::Arc;

use crate::inventory::Inventory;
use crate::inventory::graph::{HostId, safe_name};
use crate::source::Diagnostic;
use crate::template::{Templar, TemplateError};
use crate::value::{Authored, Map, Value};
use crate::yaml::Node;

const OPTIONS: [&str; 8] = [
    "plugin",
    "strict",
    "compose",
    "groups",
    "keyed_groups",
    "leading_separator",
    "use_extra_vars",
    "use_vars_plugins",
];
const KEYED_OPTIONS: [&str; 6] = ["key", "prefix", "separator", "parent_group", "default_value", "trailing_separator"];

struct Constructor<'a> {
    inventory: &'a mut Inventory,
    /// The cached facts of the host that is being worked on.
    facts: Map,
    strict: bool,
    leading_separator: bool,
    use_extra_vars: bool,
    use_vars_plugins: bool,
}

pub fn read(inventory: &mut Inventory, root: &Node) -> Result<(), Diagnostic> {
    inventory.graph.reading = Some(root.origin.clone());
    warn_of_unknown_keys(inventory, root, &OPTIONS);
    let keyed_groups = match root.get("keyed_groups").filter(|list| !list.is_null()) {
        Some(list) => list.as_sequence().ok_or_else(|| list.origin.error("expected a list"))?,
        None => &[],
    };
    keyed_groups.iter().for_each(|keyed| warn_of_unknown_keys(inventory, keyed, &KEYED_OPTIONS));
    let use_extra_vars = flag(root, "use_extra_vars", inventory.settings.inventory_rules.use_extra_vars)?;
    let mut constructor = Constructor {
        inventory,
        facts: Map::new(),
        strict: flag(root, "strict", false)?,
        leading_separator: flag(root, "leading_separator", true)?,
        use_extra_vars,
        use_vars_plugins: flag(root, "use_vars_plugins", false)?,
    };
    for host in constructor.inventory.graph.host_ids() {
        let Inventory { settings, graph, .. } = &*constructor.inventory;
        constructor.facts = crate::vars::cached_facts(settings, graph.host_name(host));
        constructor.compose(host, entries(root, "compose")?)?;
        let templar = constructor.templar(host)?;
        constructor.conditional_groups(host, &templar, entries(root, "groups")?)?;
        for keyed in keyed_groups {
            let templar = constructor.templar(host)?;
            constructor.keyed_groups(host, &templar, keyed).map_err(|error| error.at(&keyed.origin))?;
        }
    }
    Ok(())
}

impl Constructor<'_> {
    fn templar(&self, host: HostId) -> Result<Templar, Diagnostic> {
        let inventory = &self.inventory;
        let lineage = inventory.graph.lineage(host);
        let providers = if self.use_vars_plugins { inventory.listed_providers()? } else { Vec::new() };
        let inherited = inventory.usual_group_levels(&lineage, &providers)?;
        let mut variables = inventory.host_levels(inherited, host, &providers)?.whole;
        variables.update(&inventory.identity(host, &lineage));
        variables.update(&self.facts);
        if self.use_extra_vars {
            variables.update(&inventory.settings.extra_vars);
        }
        Ok(Templar::new(inventory.engine.clone(), Arc::new(variables)))
    }

    /// Unless `strict` is set, an entry that fails for a host is skipped for that host.
    fn tolerate<T>(&self, host: HostId, result: Result<T, TemplateError>) -> Result<Option<T>, Diagnostic> {
        match result {
            Err(TemplateError { diagnostic, .. }) if self.strict => {
                let message = format!("for host '{}': {}", self.inventory.graph.host_name(host), diagnostic.message);
                Err(Diagnostic { message, ..diagnostic })
            }
            _ => Ok(result.ok()),
        }
    }

    fn compose(&mut self, host: HostId, entries: &[(Node, Node)]) -> Result<(), Diagnostic> {
        let templar = self.templar(host)?;
        for (name, node) in entries {
            if let Some(value) = self.tolerate(host, templar.evaluate(&expression(node)))? {
                self.inventory.graph.set_host_variables(host, &Map::from_iter([(name.to_value(), value)]));
            }
        }
        Ok(())
    }

    fn conditional_groups(
        &mut self,
        host: HostId,
        templar: &Templar,
        groups: &[(Node, Node)],
    ) -> Result<(), Diagnostic> {
        for (name, condition) in groups {
            if self.tolerate(host, templar.holds(&expression(condition)))? == Some(true) {
                let group = self.inventory.graph.add_group(&safe_name(&name.to_value().to_string()))?;
                self.inventory.graph.join(group, host);
            }
        }
        Ok(())
    }

    fn keyed_groups(&mut self, host: HostId, templar: &Templar, keyed: &Node) -> Result<(), Diagnostic> {
        let text = |name| keyed.get(name).filter(|node| !node.is_null()).map(|node| node.to_value().to_string());
        let key = keyed.get("key").ok_or_else(|| Diagnostic::new("a keyed group is a mapping with a 'key'"))?;
        if text("default_value").is_some() && text("trailing_separator").is_some() {
            return Err(Diagnostic::new("'default_value' and 'trailing_separator' exclude each other"));
        }
        let naming = Naming {
            prefix: text("prefix").unwrap_or_default(),
            separator: text("separator").unwrap_or("_".into()),
            default_value: text("default_value"),
            leading_separator: self.leading_separator,
            trailing_separator: flag(keyed, "trailing_separator", true)?,
        };
        let Some(key) = self.tolerate(host, templar.evaluate(&expression(key)))? else { return Ok(()) };
        let parent = keyed.get("parent_group").map_or(Ok(None), |parent| templar.render_optional(&parent.to_value()));
        let Some(parent) = self.tolerate(host, parent)? else { return Ok(()) };
        let graph = &mut self.inventory.graph;
        let names = naming.names(&key)?;
        if self.strict && names.is_empty() && !matches!(key, Value::List(_) | Value::Map(_)) {
            return Err(Diagnostic::new(format!("for host '{}': this key is empty", graph.host_name(host))));
        }
        for name in names {
            let group = graph.add_group(&name)?;
            graph.join(group, host);
            if let Some(parent) = parent.as_ref().filter(|parent| parent.is_truthy()) {
                let parent = graph.add_group(&safe_name(&parent.to_string()))?;
                graph.nest(parent, group)?;
            }
        }
        Ok(())
    }
}

struct Naming {
    prefix: String,
    separator: String,
    default_value: Option<String>,
    leading_separator: bool,
    trailing_separator: bool,
}

impl Naming {
    fn names(&self, key: &Value) -> Result<Vec<String>, Diagnostic> {
        let is_blank = |value: &Value| value.is_null() || value.as_str() == Some("");
        let text = |value: &Value| self.default_value.clone().filter(|_| is_blank(value)).unwrap_or(value.to_string());
        let pair = |(name, value): (&Value, &Value)| match is_blank(value) && !self.trailing_separator {
            true => name.to_string(),
            false => format!("{name}{}{}", self.separator, text(value)),
        };
        let bare: Vec<String> = match key {
            _ if is_blank(key) => self.default_value.iter().cloned().collect(),
            _ if !key.is_truthy() => Vec::new(),
            Value::Str(_) => vec![text(key)],
            Value::List(items) => items.iter().map(text).collect(),
            Value::Map(entries) => entries.iter().map(pair).collect(),
            _ => {
                let error = format!("this key must give text, a list or a mapping, not {}", key.type_name());
                return Err(Diagnostic::new(error).help("add '| string' to it"));
            }
        };
        let separator = if self.prefix.is_empty() && !self.leading_separator { "" } else { &self.separator };
        Ok(bare.iter().map(|name| safe_name(&format!("{}{separator}{name}", self.prefix))).collect())
    }
}

fn expression(node: &Node) -> Authored {
    Authored { text: node.to_value().to_string(), origin: node.origin.clone() }
}

fn flag(mapping: &Node, name: &str, default: bool) -> Result<bool, Diagnostic> {
    let Some(node) = mapping.get(name).filter(|node| !node.is_null()) else { return Ok(default) };
    node.to_value().to_bool().ok_or_else(|| node.origin.error(format!("'{name}' must be true or false")))
}

fn entries<'a>(root: &'a Node, name: &str) -> Result<&'a [(Node, Node)], Diagnostic> {
    let Some(node) = root.get(name).filter(|node| !node.is_null()) else { return Ok(&[]) };
    node.as_mapping().ok_or_else(|| node.origin.error(format!("'{name}' must be a mapping")))
}

fn warn_of_unknown_keys(inventory: &mut Inventory, mapping: &Node, known: &[&str]) {
    for (key, _) in mapping.as_mapping().unwrap_or_default() {
        let name = key.as_text().unwrap_or("");
        if !known.contains(&name) {
            let warning = key.origin.error("this is not an option of 'constructed', and was skipped");
            inventory.graph.warnings.push(warning.suggest(name, known.iter().copied()).to_string());
        }
    }
}
