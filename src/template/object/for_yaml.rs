//! A template's value as `to_yaml` sees it.

use std::collections::HashMap;

use super::{Data, Flavor, List, Python, Value, View, export_strictly};
use crate::template::Engine;
use crate::template::fault::{Fault, Result, fail, nested};
use crate::template::python::markup;
use crate::value::Map;

/// In what this returns, two collections share their contents only if YAML is to show the second as an alias.
/// `vault_behavior` is the filter's option.
pub fn export_for_yaml(value: &Value, engine: &Engine, vault_behavior: &str) -> Result<Data> {
    Exporter { engine, vault_behavior, seen: HashMap::new() }.convert(value)
}

struct Exporter<'a> {
    engine: &'a Engine,
    vault_behavior: &'a str,
    /// By address. Each value is kept, so that no other gets its address.
    seen: HashMap<usize, (Value, Data)>,
}

impl Exporter<'_> {
    fn convert(&mut self, value: &Value) -> Result<Data> {
        if let View::Clock(_) | View::List(List { flavor: Flavor::Record(_) | Flavor::Range { .. }, .. }) = value.view()
        {
            let cure = if value.as_list().is_some() { "list" } else { "string" };
            let cause = Fault::new(format!("YAML has no form for a value of type '{}'", value.type_name()));
            return Err(cause.help(format!("pass that value through '{cure}' first")));
        }
        // Ansible copies a literal each time that it hands one to a filter.
        let address = match value.view() {
            View::List(list) => (!list.is_literal).then_some(std::ptr::from_ref(list).addr()),
            View::Dict(dict) => (!dict.is_literal).then_some(std::ptr::from_ref(dict).addr()),
            View::Bytes(bytes) => return Ok(Data::bytes(bytes)),
            _ => return self.scalar(value),
        };
        if let Some((_, known)) = address.and_then(|address| self.seen.get(&address)) {
            return Ok(known.clone());
        }
        let data = nested(|| match value.as_dict() {
            Some(dict) => {
                let entries = dict.lazy_entries()?;
                let entries = entries.iter().map(|(key, value)| Ok((export_strictly(key)?, self.convert(value)?)));
                entries.collect::<Result<Map>>().map(Data::from)
            }
            None => value.lazy_items()?.iter().map(|item| self.convert(item)).collect(),
        })?;
        self.seen.extend(address.map(|address| (address, (value.clone(), data.clone()))));
        Ok(data)
    }

    fn scalar(&self, value: &Value) -> Result<Data> {
        markup::refuse_for_yaml(value)?;
        let text = value.as_str().filter(|_| self.vault_behavior != "decrypt");
        match (text.and_then(|text| self.engine.vaulted_form(text)), self.vault_behavior) {
            (None, _) => export_strictly(value),
            (Some(vaulted), "keep_encrypted") => Ok(Data::Vaulted(vaulted.into())),
            (Some(_), "redact") => Ok("<redacted>".into()),
            (Some(_), _) => fail!("a value is vaulted, and vault_behavior is 'fail'"),
        }
    }
}
