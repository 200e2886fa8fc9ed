//! Typed access to the inventory's variables, with errors that name them.

use std::sync::Arc;
use std::time::Duration;

use crate::modules::{Failure, Type};
use crate::template::Templar;
use crate::value::{Map, Value};

pub struct Variables<'a>(pub &'a Templar);

impl Variables<'_> {
    /// `None` if it is undefined, null or blank.
    pub fn optional(&self, name: &str, kind: Type) -> Result<Option<Value>, Failure> {
        let is_blank = |value: &Value| value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty());
        let Some(value) = self.0.variable(name)?.filter(|value| !is_blank(value)) else { return Ok(None) };
        let is_text_like = !matches!(value, Value::List(_) | Value::Map(_));
        let converted = kind.convert(&value).filter(|_| kind != Type::Text || is_text_like);
        converted
            .map(Some)
            .ok_or_else(|| invalid(name, format!("must be {}, not {}", kind.description(), value.type_name())))
    }

    pub fn required(&self, name: &str, kind: Type) -> Result<Value, Failure> {
        self.optional(name, kind)?.ok_or_else(|| invalid(name, "is not set; inventory.sample.yml shows how"))
    }

    pub fn optional_text(&self, name: &str) -> Result<Option<String>, Failure> {
        Ok(self.optional(name, Type::Text)?.map(|value| value.to_string().trim().to_owned()))
    }

    pub fn text(&self, name: &str) -> Result<String, Failure> {
        Ok(self.required(name, Type::Text)?.to_string().trim().to_owned())
    }

    pub fn flag(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.required(name, Type::Bool)?.is_truthy())
    }

    pub fn number<T: TryFrom<i64>>(&self, name: &str) -> Result<T, Failure> {
        let number = self.required(name, Type::Int)?.to_int().and_then(|number| number.try_into().ok());
        number.ok_or_else(|| invalid(name, "is out of range"))
    }

    /// A single text is one item, whatever commas it holds.
    pub fn texts(&self, name: &str) -> Result<Vec<String>, Failure> {
        Ok(match self.optional(name, Type::Any)? {
            Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            other => other.iter().map(Value::to_string).collect(),
        })
    }

    pub fn shell_lines(&self, name: &str) -> Result<Vec<String>, Failure> {
        let given = self.optional(name, Type::Any)?;
        shell_lines(given.as_ref().map_or(&[], Value::one_or_many)).map_err(|problem| invalid(name, problem))
    }

    /// A list, or one text with commas, as `-e` gives it.
    pub fn names(&self, name: &str) -> Result<Vec<String>, Failure> {
        let texts = self.texts(name)?;
        let names = texts.iter().flat_map(|text| text.split([',', ' ', '[', ']', '"', '\'']));
        Ok(names.filter(|name| !name.is_empty()).map(Into::into).collect())
    }

    pub fn timeout(&self) -> Result<Duration, Failure> {
        Ok(Duration::from_secs(self.number::<u32>("k3s_gate_timeout")?.into()))
    }

    pub fn map(&self, name: &str) -> Result<Map, Failure> {
        Ok(self.optional(name, Type::Map)?.and_then(|value| value.as_map().cloned()).unwrap_or_default())
    }

    /// The text of a YAML file, which may also be given as the mapping itself.
    pub fn document(&self, name: &str) -> Result<Option<String>, Failure> {
        let text = self.optional(name, Type::Any)?.map(|value| match value {
            Value::Str(text) => Ok(text.to_string()),
            other => serde_yaml::to_string(&other).map_err(|error| invalid(name, error)),
        });
        text.transpose()
    }

    pub fn group(&self, name: &str) -> Vec<Arc<str>> {
        let groups = self.0.variables().get("groups").unwrap_or_default();
        let hosts = groups.get(name).and_then(Value::as_list).unwrap_or_default();
        hosts.iter().filter_map(Value::as_str).map(Arc::from).collect()
    }
}

/// YAML reads a bare `true` as a boolean, and a line with `: ` in it as a mapping.
pub fn shell_lines(items: &[Value]) -> Result<Vec<String>, String> {
    let line = |(index, item): (usize, &Value)| match item {
        Value::Str(text) => Ok(text.to_string()),
        Value::Bool(flag) => Ok(flag.to_string()),
        _ => Err(format!("takes shell lines; item {} is not text, so put it in quotes", index + 1)),
    };
    items.iter().enumerate().map(line).collect()
}

pub fn invalid(variable: &str, problem: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("{variable} {problem}"))
}
