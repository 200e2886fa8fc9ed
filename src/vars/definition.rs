//! One place that gives a variable a value, for `quorate explain`.
//!
//! Values carry no positions, which every run would pay for. The line is found afterwards, in the file.

use crate::source::Origin;
use crate::value::Value;
use crate::yaml::{self, Kind, Node};

#[derive(Clone)]
pub struct Definition {
    /// Such as `the group web`.
    pub owner: String,
    pub at: Option<Origin>,
    /// As it was written.
    pub value: Value,
}

impl Definition {
    pub fn in_mapping(owner: impl Into<String>, mapping: &Node, name: &str) -> Option<Self> {
        let (key, value) = mapping.as_mapping()?.iter().find(|(key, _)| key.as_text() == Some(name))?;
        Some(Self { owner: owner.into(), at: Some(key.origin.clone()), value: value.to_value() })
    }

    /// Whether its file, or any part of its value, is encrypted.
    pub fn is_secret(&self) -> bool {
        fn is_vaulted(value: &Value) -> bool {
            match value {
                Value::Vaulted(_) => true,
                Value::Typed(_, plain) => is_vaulted(plain),
                Value::List(items) => items.iter().any(is_vaulted),
                Value::Map(map) => map.values().any(is_vaulted),
                _ => false,
            }
        }
        self.at.as_ref().is_some_and(|at| at.source.secret) || is_vaulted(&self.value)
    }
}

/// The mapping that starts at a position, if that is in a YAML file.
pub fn mapping_at(origin: &Origin) -> Option<Node> {
    fn search(node: &Node, origin: &Origin) -> Option<Node> {
        match &node.kind {
            Kind::Mapping(_) if (node.origin.line, node.origin.column) == (origin.line, origin.column) => {
                Some(node.clone())
            }
            Kind::Mapping(entries) => entries.iter().find_map(|(_, value)| search(value, origin)),
            Kind::Sequence(items) => items.iter().find_map(|item| search(item, origin)),
            Kind::Scalar(_) => None,
        }
    }
    search(&yaml::parse_unmasked(&origin.source).ok()?, origin)
}
