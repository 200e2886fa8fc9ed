//! The keywords under `apply`. An include renders them for its host, before the tasks that get them.

use crate::source::{Diagnostic, Origin};
use crate::template::Templar;
use crate::value::Value;
use crate::yaml::{Kind, Node};

/// What each template gave, in their order. `None` is `omit`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Applied(Vec<Option<Value>>);

impl Applied {
    pub(super) fn render(apply: &Node, templar: &Templar) -> Result<Self, Diagnostic> {
        let mut values = Vec::new();
        for (keyword, node) in apply.as_mapping().unwrap_or_default() {
            // A condition refuses text that the user did not write, but would read a collection as an expression.
            let is_plain = |item: &Value| matches!(item, Value::Null | Value::Bool(_) | Value::Str(_));
            let fits = |value: &Value| {
                keyword.as_text() != Some("when")
                    || node
                        .as_sequence()
                        .map_or(value.one_or_many(), |_| std::slice::from_ref(value))
                        .iter()
                        .all(is_plain)
            };
            with_values(node, &mut |template| {
                let rendered = templar.render_optional(template).map_err(|error| error.diagnostic);
                values.push(rendered.map(|value| value.map(|it| if fits(&it) { it } else { template.clone() })));
                None
            });
        }
        values.into_iter().collect::<Result<_, _>>().map(Self)
    }

    pub(super) fn fill_in(&self, apply: &Node) -> Option<Node> {
        let mut values = self.0.iter();
        with_values(apply, &mut |_| values.next()?.clone())
    }
}

/// Leaves out the entries and items for which there is no value.
fn with_values(node: &Node, value_of: &mut impl FnMut(&Value) -> Option<Value>) -> Option<Node> {
    let kind = match &node.kind {
        Kind::Scalar(value) if value.is_literal() => node.kind.clone(),
        Kind::Scalar(template) => return Some(node_of(value_of(template)?, &node.origin)),
        Kind::Sequence(items) => Kind::Sequence(items.iter().filter_map(|item| with_values(item, value_of)).collect()),
        Kind::Mapping(entries) => {
            let entry = |(key, value): &(Node, Node)| Some((key.clone(), with_values(value, value_of)?));
            Kind::Mapping(entries.iter().filter_map(entry).collect())
        }
    };
    Some(Node { kind, origin: node.origin.clone() })
}

fn node_of(value: Value, origin: &Origin) -> Node {
    let inner = |value: &Value| node_of(value.clone(), origin);
    let kind = match &value {
        Value::List(items) => Kind::Sequence(items.iter().map(inner).collect()),
        Value::Map(entries) => Kind::Mapping(entries.iter().map(|(key, value)| (inner(key), inner(value))).collect()),
        _ => Kind::Scalar(value),
    };
    Node { kind, origin: origin.clone() }
}
