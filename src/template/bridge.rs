//! What a Python plugin may ask about a task's variables, and a template's values on their way to it and back.

use jiff::SignedDuration;
use serde_json::json;

use super::compile::Mode;
use super::fault::{Fault, Result, nested};
use super::object::{Data, Dict, Flavor, Python, Sentinel, Value, View, dict, export_strictly, list, tuple};
use super::python::sets;
use super::scope::Scope;
use super::{Templar, conditions};
use crate::python::helper::wire::{self, Wire, tagged};
use crate::python::helper::{Error, unknown_question};
use crate::secrets;
use crate::source::{Diagnostic, Origin};
use crate::value::{Authored, Interval, bytes_from_text, text_from_bytes};

/// Serves one request. `quorate_helper/variables.py` asks the questions.
pub struct Bridge {
    scope: Scope,
    /// The mappings that Python knows by their index, such as `hostvars`.
    remotes: Vec<Value>,
    /// The templates of the password variables that Python has read, and may have rendered later.
    passwords: Vec<String>,
    origin: Origin,
}

impl Templar {
    pub fn bridge(&self) -> Bridge {
        Bridge::new(Scope::new(self.clone()))
    }
}

impl Bridge {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope, remotes: Vec::new(), passwords: Vec::new(), origin: wire::origin_in("a Python plugin") }
    }

    pub fn serve(&mut self, question: &str, arguments: Wire) -> Result<Wire, Error> {
        Ok(match question {
            "variables" => self.variables(wire::typed(&arguments["names"])?),
            "keys" => self.keys(&arguments),
            "entry" => self.entry(&arguments),
            "render" => self.render(&arguments),
            "evaluate" => self.evaluate(&arguments),
            _ => return Err(unknown_question(question)),
        }?)
    }

    /// As they were written. Without names, all of them.
    fn variables(&mut self, names: Option<Vec<String>>) -> Result<Wire> {
        let all =
            || self.scope.variables().names().iter().map(|name| name.to_string()).chain(["hostvars".into()]).collect();
        let mut found = Vec::new();
        for name in names.unwrap_or_else(all) {
            let value = match self.scope.variables().get(&name) {
                Some(written) => {
                    match &written {
                        _ if !secrets::is_password_variable(&name) => {}
                        Data::Template(authored) => self.passwords.push(authored.text.clone()),
                        password => secrets::conceal_all(password),
                    }
                    Some(wire::encode(&written))
                }
                None => self.scope.variable(&name)?.map(|computed| self.encode(&computed)).transpose()?,
            };
            found.extend(value.map(|value| (name.into(), value)));
        }
        Ok(wire::mapping(found))
    }

    fn remote(&self, handle: &Wire) -> Result<Value> {
        let known = self.remotes.get(wire::typed::<usize>(handle)?).cloned();
        known.ok_or_else(|| Fault::new("the plugin has kept variables from an earlier call"))
    }

    fn keys(&mut self, arguments: &Wire) -> Result<Wire> {
        self.encode(&list(self.remote(&arguments["handle"])?.mapping()?.keys()))
    }

    /// A list of the one value, or an empty one.
    fn entry(&mut self, arguments: &Wire) -> Result<Wire> {
        let entry = self.remote(&arguments["handle"])?.mapping()?.get(&self.decode(&arguments["key"])?)?;
        self.encode(&list(entry))
    }

    fn scope_with(&self, extra: &Wire) -> Result<Scope> {
        let extra = wire::decode_authored(extra, &self.origin)?;
        Ok(self.scope.with(extra.as_map().cloned().unwrap_or_default()))
    }

    fn render(&self, arguments: &Wire) -> Result<Wire> {
        let scope = self.scope_with(&arguments["extra"])?;
        let value = wire::decode_authored(&arguments["value"], &self.origin)?;
        let is_password = matches!(&value, Data::Template(authored) if self.passwords.contains(&authored.text));
        let rendered = match value {
            Data::Template(authored) if arguments["as_file"] == true => Some(scope.evaluate(&authored, Mode::File)?),
            value => scope.finish(&value)?,
        };
        rendered.iter().filter(|_| is_password).for_each(secrets::conceal_all);
        Ok(rendered.as_ref().map_or_else(|| tagged("omit", ()), wire::encode))
    }

    fn evaluate(&self, arguments: &Wire) -> Result<Wire> {
        let scope = self.scope_with(&arguments["extra"])?;
        let text = wire::decode(&arguments["expression"])?.to_string();
        let expression = Authored { text, origin: self.origin.clone() };
        Ok(match arguments["as_condition"] == true {
            true => json!(conditions::holds(&scope, &expression)?),
            false => wire::encode(&scope.evaluate(&expression, Mode::Expression)?),
        })
    }

    pub(super) fn encode(&mut self, value: &Value) -> Result<Wire> {
        Ok(match value.view() {
            View::Bytes(bytes) => tagged("bytes", text_from_bytes(bytes)),
            View::Interval(Interval(length)) => tagged("timedelta", length.as_micros() as i64),
            View::Sentinel(Sentinel::Omit) => tagged("omit", ()),
            View::Sentinel(Sentinel::Blank) => "".into(),
            View::Fault(fault) if fault.is_undefined() => tagged("undefined", fault.diagnostic.message.as_str()),
            View::List(items) => {
                let all = items.lazy_items()?;
                let encoded = nested(|| all.iter().map(|item| self.encode_entry(item)).collect())?;
                match items.flavor {
                    Flavor::Set => tagged("set", encoded),
                    _ if items.is_tuple() => tagged("tuple", encoded),
                    _ => guarded(encoded, all.iter()),
                }
            }
            View::Dict(entries) if entries.holds_variables() => {
                self.remotes.push(value.clone());
                tagged("remote", self.remotes.len() - 1)
            }
            View::Dict(entries) => nested(|| {
                let entries = entries.lazy_entries()?;
                let encoded = entries.iter().map(|(key, value)| Ok((self.encode(key)?, self.encode_entry(value)?)));
                Ok(guarded(wire::mapping(encoded.collect::<Result<_>>()?), entries.values()))
            })?,
            _ => wire::encode(&export_strictly(value)?),
        })
    }

    /// One that cannot be rendered fails only the plugin that reads it.
    fn encode_entry(&mut self, value: &Value) -> Result<Wire> {
        failure_in(value)
            .map_or_else(|| self.encode(value), |fault| Ok(tagged("unreadable", fault.diagnostic.to_string())))
    }

    /// As data: no text in it is rendered.
    pub(super) fn decode(&self, wire: &Wire) -> Result<Value> {
        let each = |items: &Wire| -> Result<Vec<Value>> {
            items.as_array().into_iter().flatten().map(|item| self.decode(item)).collect()
        };
        Ok(match (wire::tag_of(wire), wire) {
            (Some(("bytes", text)), _) => Value::from_bytes(bytes_from_text(text.as_str().unwrap_or_default())),
            (Some(("tuple", items)), _) => tuple(each(items)?),
            (Some(("set", items)), _) => sets::of(each(items)?),
            (Some(("timedelta", micros)), _) => {
                Value::from_object(Interval(SignedDuration::from_micros(wire::typed(micros)?)))
            }
            (Some(("omit", _)), _) => Value::from_object(Sentinel::Omit),
            (Some(("undefined", reason)), _) => Fault::undefined(reason.as_str().unwrap_or_default()).defer()?,
            (Some(("unreadable", reason)), _) => Fault::new(reason.as_str().unwrap_or_default()).defer()?,
            (Some(("remote", handle)), _) => self.remote(handle)?,
            (Some(("object", parts)), _) => self.decode(&parts[1])?,
            (Some(("pairs", pairs)), _) => {
                let pair = |pair: &Wire| Ok((Dict::key(&self.decode(&pair[0])?)?, self.decode(&pair[1])?));
                dict(pairs.as_array().into_iter().flatten().map(pair).collect::<Result<Vec<_>>>()?)
            }
            (None, Wire::Array(_)) => list(each(wire)?),
            (None, Wire::Object(entries)) => {
                let entries = entries.iter().map(|(key, value)| Ok((key.as_str(), self.decode(value)?)));
                dict(entries.collect::<Result<Vec<_>>>()?)
            }
            _ => self.scope.import(&wire::decode(wire)?)?,
        })
    }
}

fn failure_in(value: &Value) -> Option<Fault> {
    value.usable().err().filter(|fault| !fault.is_undefined())
}

fn guarded<'a>(container: Wire, mut entries: impl Iterator<Item = &'a Value>) -> Wire {
    if entries.any(|entry| failure_in(entry).is_some()) { tagged("guarded", container) } else { container }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        if error.undefined { Self::undefined(error.message) } else { Diagnostic::from(error).into() }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self { undefined: fault.is_undefined(), ..Self::new(fault) }
    }
}
