//! The keywords under `apply`. An include without a loop renders them for its host, before the tasks that get them.

use crate::template::Templar;
use crate::value::Value;
use crate::yaml::{Kind, Node};

/// What each template gave, in their order. `None` leaves one to the included tasks.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Applied(Vec<Option<Value>>);

impl Applied {
    pub(super) fn render(apply: &Node, templar: &Templar) -> Self {
        let mut values = Vec::new();
        for (keyword, node) in apply.as_mapping().unwrap_or_default() {
            // Text would be read as an expression, though a host may have supplied it.
            let fits = |value: &Value| keyword.as_text() != Some("when") || matches!(value, Value::Bool(_));
            with_values(node, &mut |template| {
                values.push(templar.render_optional(template).ok().flatten().filter(fits));
                None
            });
        }
        Self(values)
    }

    pub(super) fn fill_in(&self, apply: &Node) -> Node {
        let mut values = self.0.iter();
        with_values(apply, &mut |_| values.next()?.clone())
    }
}

fn with_values(node: &Node, value_of: &mut impl FnMut(&Value) -> Option<Value>) -> Node {
    let kind = match &node.kind {
        Kind::Scalar(value) if value.is_literal() => node.kind.clone(),
        Kind::Scalar(template) => Kind::Scalar(value_of(template).unwrap_or_else(|| template.clone())),
        Kind::Sequence(items) => Kind::Sequence(items.iter().map(|item| with_values(item, value_of)).collect()),
        Kind::Mapping(entries) => {
            Kind::Mapping(entries.iter().map(|(key, value)| (key.clone(), with_values(value, value_of))).collect())
        }
    };
    Node { kind, origin: node.origin.clone() }
}
