//! The declaration of one module parameter.

use crate::value::{Map, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Text,
    Bool,
    Int,
    Float,
    /// Text is split at commas.
    List,
    Map,
    /// Taken as it is.
    Any,
}

#[derive(Debug, Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    pub kind: Type,
    pub summary: &'static str,
    pub aliases: &'static [&'static str],
    pub required: bool,
    /// Written as a user would write it.
    pub default: Option<&'static str>,
    pub choices: &'static [&'static str],
    /// Its value is masked in the module's results.
    pub secret: bool,
    /// Ansible has it and Quorate does not: any value but the default hands the call to Python.
    pub unsupported: bool,
    /// Picks out the values that only Ansible's module takes, where Quorate has the others.
    is_beyond: fn(&Value) -> bool,
}

impl Parameter {
    /// The usual `state`.
    pub const PRESENCE: Self = Self::new("state", Type::Text, "Whether it should be there.")
        .choices(&["absent", "present"])
        .default("present");

    pub const fn new(name: &'static str, kind: Type, summary: &'static str) -> Self {
        Self {
            name,
            kind,
            summary,
            aliases: &[],
            required: false,
            default: None,
            choices: &[],
            secret: false,
            unsupported: false,
            is_beyond: |_| false,
        }
    }

    pub const fn unsupported(name: &'static str, kind: Type) -> Self {
        Self { unsupported: true, ..Self::new(name, kind, "Not supported.") }
    }

    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    pub const fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub const fn default(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn choices(self, choices: &'static [&'static str]) -> Self {
        Self { choices, ..self }
    }

    pub const fn secret(self) -> Self {
        Self { secret: true, ..self }
    }

    pub const fn unsupported_when(self, is_beyond: fn(&Value) -> bool) -> Self {
        Self { is_beyond, ..self }
    }

    pub fn default_value(&self) -> Option<Value> {
        self.kind.convert(&self.default?.into())
    }

    /// Whether this value, already converted, has no native form.
    pub fn lacks(&self, value: &Value) -> bool {
        self.unsupported && self.default_value().as_ref() != Some(value) || (self.is_beyond)(value)
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.contains(&name)
    }
}

impl Type {
    /// Converts as Ansible does, where most things may be written as text.
    pub fn convert(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::Any, _)
            | (Self::Text, Value::Str(_))
            | (Self::List, Value::List(_))
            | (Self::Map, Value::Map(_)) => Some(value.clone()),
            (Self::Text, _) => Some(value.to_string().into()),
            (Self::Bool, _) => value.to_bool().map(Value::from),
            (Self::Int, _) => value.to_int().map(Value::from),
            (Self::Float, _) => value.to_float().map(Value::from),
            (Self::List, Value::Str(text)) => Some(text.split(',').filter(|_| !text.is_empty()).collect()),
            (Self::List, Value::Map(_)) => None,
            (Self::List, _) => Some(vec![value.to_string()].into()),
            (Self::Map, Value::Str(text)) if text.trim_start().starts_with('{') => crate::yaml::parse_data(text).ok(),
            (Self::Map, Value::Str(text)) => {
                let words = text.split([',', ' ']).filter(|word| !word.is_empty());
                words.map(|word| word.split_once('=')).collect::<Option<Map>>().map(Value::from)
            }
            (Self::Map, _) => None,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Bool => "a boolean",
            Self::Int => "a whole number",
            Self::Float => "a number",
            Self::List => "a list",
            Self::Map => "a mapping",
            Self::Any => "any value",
        }
    }
}
