//! Lazy variables: data becomes a template's value when it is read, and is rendered only then.

use std::sync::Arc;

use super::compile::Mode;
use super::fault::{Fault, Result, expanding};
use super::object::{
    Data, Dict, Entries, List, Python, Value, export, export_with_bytes, int, key_from_template, template_in_key, tuple,
};
use super::position::Spot;
use super::python::sets;
use super::{Engine, Templar, Variables, machine};
use crate::secrets;
use crate::value::{Authored, Map, PythonType, bytes_from_text};

/// As in Ansible, these are equal to no list.
const TUPLES: [&str; 3] = ["ansible_inventory_sources", "ansible_run_tags", "ansible_skip_tags"];

/// The variables to render against, and the variables that are being rendered.
#[derive(Clone)]
pub struct Scope {
    pub templar: Templar,
    trail: Option<Arc<Step>>,
}

struct Step {
    variable: Arc<str>,
    outer: Option<Arc<Step>>,
}

impl Scope {
    pub fn new(templar: Templar) -> Self {
        Self { templar, trail: None }
    }

    pub fn engine(&self) -> &Engine {
        &self.templar.engine
    }

    pub fn variables(&self) -> &dyn Variables {
        self.templar.variables.as_ref()
    }

    pub fn with(&self, extra: Map) -> Self {
        Self { templar: self.templar.with(extra), trail: self.trail.clone() }
    }

    pub fn reading(&self, variables: Arc<dyn Variables>) -> Self {
        Self { templar: Templar { variables, ..self.templar.clone() }, trail: self.trail.clone() }
    }

    pub fn of_host(&self, host: &str) -> Option<Self> {
        let mut templar = Templar::new(self.templar.engine.clone(), self.variables().of_host(host)?);
        templar.include_path.clone_from(&self.templar.include_path);
        Some(Self { templar, trail: self.trail.clone() })
    }

    /// A variable, `hostvars` or `vars`.
    pub fn variable(&self, name: &str) -> Result<Option<Value>> {
        self.variable_from(self.variables().get(name), name)
    }

    /// As [`Self::variable`], given what is stored under the name.
    pub fn variable_from(&self, stored: Option<Data>, name: &str) -> Result<Option<Value>> {
        let value = match stored {
            Some(Data::List(items)) if TUPLES.contains(&name) => tuple(items.iter().map(|item| self.import_key(item))),
            Some(data @ (Data::Template(_) | Data::Typed(..) | Data::List(_) | Data::Map(_))) => {
                self.entering(name).import(&data)?
            }
            Some(scalar) => self.import(&scalar)?,
            None if name == "hostvars" => Dict::hostvars(self.clone()),
            None if name == "vars" => Dict::vars(self.clone()),
            None => return Ok(None),
        };
        value.as_str().filter(|_| secrets::is_password_variable(name)).into_iter().for_each(secrets::conceal);
        Ok(Some(value))
    }

    /// Those that the `varnames` lookup lists.
    pub fn names(&self) -> Vec<Arc<str>> {
        let mut names = self.variables().names();
        names.extend(
            ["hostvars", "vars"].into_iter().filter(|name| self.variables().get(name).is_none()).map(Arc::from),
        );
        let computed = ["ansible_host", "ansible_ssh_host", "ansible_connection_user", "ansible_search_path", "_task"]
            .map(Arc::from);
        let missing = Vec::from_iter(
            computed.into_iter().filter(|name| !names.contains(name) && self.variables().get(name).is_some()),
        );
        [names, missing].concat()
    }

    pub fn entering(&self, variable: &str) -> Self {
        let step = Step { variable: variable.into(), outer: self.trail.clone() };
        Self { templar: self.templar.clone(), trail: Some(Arc::new(step)) }
    }

    /// Data as a template sees it. If rendering it fails, the value stands for that fault.
    pub fn import(&self, data: &Data) -> Result<Value> {
        Ok(match data {
            Data::Template(authored) => self.run(authored, Mode::Template).or_else(Fault::defer)?,
            Data::Vaulted(authored) => self.engine().decrypt(authored).map(Value::from).or_else(|mut fault| {
                fault.envelope = Some(authored.clone());
                fault.defer()
            })?,
            Data::Typed(PythonType::Tuple, items) => tuple(self.import_key(items).lazy_items()?),
            other => self.import_key(other),
        })
    }

    /// Data that is not itself to be rendered, as a mapping's key is not.
    pub fn import_key(&self, data: &Data) -> Value {
        match data {
            Data::Null => ().into(),
            Data::Bool(flag) => (*flag).into(),
            Data::Int(number) => (*number).into(),
            Data::BigInt(number) => int(**number),
            Data::Float(number) => (*number).into(),
            Data::Date(date) => Value::from_dyn_object(date.clone()),
            Data::Str(text) => text.clone().into(),
            Data::Template(authored) => key_from_template(authored),
            Data::Vaulted(authored) => authored.text.as_str().into(),
            Data::Typed(PythonType::Bytes, text) => Value::from_bytes(bytes_from_text(&text.to_string())),
            Data::Typed(PythonType::Set, items) => {
                sets::of(items.one_or_many().iter().map(|item| self.import_key(item)))
            }
            Data::Typed(PythonType::Tuple, items) => {
                tuple(items.one_or_many().iter().map(|item| self.import_key(item)))
            }
            Data::List(items) => List::stored(items.clone(), self.clone()),
            Data::Map(map) => Dict::stored(map.clone(), self.clone()),
        }
    }

    pub fn key_as_value(&self, key: Value) -> Result<Value> {
        template_in_key(&key).map_or(Ok(key), |template| self.import(&Data::Template(template)))
    }

    /// A dictionary's entries, for something that makes values of the keys.
    pub fn keys_as_values(&self, entries: Entries) -> Result<Vec<(Value, Value)>> {
        entries.into_iter().map(|(key, value)| Ok((self.key_as_value(key)?, value))).collect()
    }

    pub fn run(&self, authored: &Authored, mode: Mode) -> Result<Value> {
        // A password that happens to hold `{%` must not be spelt out as an unknown statement.
        let discreet = |fault| match authored.origin.source.secret {
            true => Fault::new("this value is not a valid template, and is not quoted as it may be a secret")
                .help("tag it !unsafe if it is text"),
            false => fault,
        };
        expanding(|| machine::run(&self.engine().programs.inline(&authored.text, mode).map_err(discreet)?, self))
            .map_err(|fault| self.locate(fault, authored))
    }

    /// Renders everything in `data`. `None` if it is `omit`.
    pub fn finish(&self, data: &Data) -> Result<Option<Data>> {
        Ok(Some(match data {
            _ if data.is_literal() => data.clone(),
            Data::Template(authored) => return self.finish_as(authored, Mode::Template),
            Data::Vaulted(authored) => self.engine().decrypt(authored)?.into(),
            Data::Typed(..) => return self.export(&self.import(data)?),
            Data::List(items) => expanding(|| items.iter().filter_map(|item| self.finish(item).transpose()).collect())?,
            Data::Map(map) => expanding(|| {
                let mut finished = Map::new();
                for (key, value) in map.iter() {
                    if let Some(value) = self.finish(value)? {
                        finished.insert(key, value);
                    }
                }
                Ok(finished.into())
            })?,
            scalar => scalar.clone(),
        }))
    }

    pub fn evaluate(&self, authored: &Authored, mode: Mode) -> Result<Data> {
        self.finish_as(authored, mode)?.ok_or_else(|| Fault::misplaced_omit().at(&authored.origin))
    }

    fn finish_as(&self, authored: &Authored, mode: Mode) -> Result<Option<Data>> {
        self.export(&self.run(authored, mode)?).map_err(|fault| self.locate(fault, authored))
    }

    fn export(&self, value: &Value) -> Result<Option<Data>> {
        if self.templar.keeps_bytes { export_with_bytes(value) } else { export(value) }
    }

    /// Notes where a fault arose, unless a template further in has done so.
    fn locate(&self, mut fault: Fault, authored: &Authored) -> Fault {
        if fault.trail.is_empty() {
            let steps = std::iter::successors(self.trail.as_deref(), |step| step.outer.as_deref());
            fault.trail = steps.map(|step| step.variable.clone()).collect();
            fault.trail.reverse();
        }
        if fault.diagnostic.origin.is_none() && fault.spot.as_ref().is_none_or(|spot| *spot.text != authored.text) {
            fault.spot = Some(Spot { text: authored.text.as_str().into(), line: None }.into());
        }
        fault.at(&authored.origin)
    }
}
