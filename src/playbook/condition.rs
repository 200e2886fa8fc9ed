//! The expressions of `when`, `until`, `changed_when`, `failed_when` and `break_when`.

use std::sync::Arc;

use super::keywords::one_or_many;
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Authored, Value, is_tagged_unsafe};
use crate::yaml::{Kind, Node};

#[derive(Debug, Clone)]
pub enum Condition {
    Constant(bool),
    Expression(Arc<Authored>),
    /// Tagged `!unsafe` or computed under `apply`, and so never evaluated.
    Data(Arc<Authored>),
}

impl Condition {
    pub(super) fn list(node: Option<&Node>) -> Vec<Self> {
        one_or_many(node).iter().map(Self::of).collect()
    }

    pub(super) fn of(node: &Node) -> Self {
        let text = || Arc::new(Authored { text: node.to_value().to_string(), origin: node.origin.clone() });
        match &node.kind {
            Kind::Scalar(Value::Bool(flag)) => Self::Constant(*flag),
            Kind::Scalar(Value::Str(own)) if is_tagged_unsafe(own) => Self::Data(text()),
            _ => Self::Expression(text()),
        }
    }

    /// As the user wrote it.
    pub fn written(&self) -> Value {
        match self {
            Self::Constant(flag) => (*flag).into(),
            Self::Expression(expression) | Self::Data(expression) => expression.text.as_str().into(),
        }
    }
}

/// Conditions after a false one are not evaluated.
pub fn first_false<'a>(conditions: &'a [Condition], templar: &Templar) -> Result<Option<&'a Condition>, Diagnostic> {
    for condition in conditions {
        let holds = match condition {
            Condition::Constant(flag) => *flag,
            Condition::Data(text) => {
                return Err(text.origin.error("this condition is !unsafe, or was computed, and is not run"));
            }
            Condition::Expression(text) => templar.holds(text).map_err(|error| error.diagnostic.at(&text.origin))?,
        };
        if !holds {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}
