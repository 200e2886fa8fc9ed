use std::sync::Arc;

use super::mistakes::NO_BREAK_SPACES;
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};

/// A value with the position of each of its parts. Aliases and merge keys are already resolved.
#[derive(Debug, Clone)]
pub struct Node {
    pub kind: Kind,
    pub origin: Origin,
}

#[derive(Debug, Clone)]
pub enum Kind {
    Scalar(Value),
    Sequence(Arc<[Node]>),
    /// Keys are unique: of duplicates, the last value is kept.
    Mapping(Arc<[(Node, Node)]>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar(value) => value.clone(),
            Kind::Sequence(items) => items.iter().map(Node::to_value).collect(),
            Kind::Mapping(entries) => Value::Map(entries.iter().map(|(k, v)| (k.to_value(), v.to_value())).collect()),
        }
    }

    /// A file or a section of variables, which may be empty.
    pub fn to_variables(&self) -> Result<Map, Diagnostic> {
        match self.to_value() {
            Value::Map(variables) => Ok(variables),
            empty if !empty.is_truthy() => Ok(Map::new()),
            other => {
                let error = self.origin.error(format!("expected a mapping of variables, not a {}", other.type_name()));
                Err(error.help(match self.as_text() {
                    Some(text) if text.contains(":\u{a0}") => NO_BREAK_SPACES,
                    Some(text) if crate::vault::is_encrypted(text.as_bytes()) => {
                        "a vaulted file must start with this header: remove all that is before it"
                    }
                    _ => "write 'name: value' on each line",
                }))
            }
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Scalar(Value::Null))
    }

    /// A string as it was written, whether or not it holds Jinja.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar(Value::Str(text)) => Some(text),
            Kind::Scalar(Value::Template(template)) => Some(&template.text),
            _ => None,
        }
    }

    pub fn as_sequence(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::Sequence(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_mapping(&self) -> Option<&[(Node, Node)]> {
        match &self.kind {
            Kind::Mapping(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_mapping()?.iter().find(|(name, _)| name.as_text() == Some(key)).map(|(_, value)| value)
    }
}
