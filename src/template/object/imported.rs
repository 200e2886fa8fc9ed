//! What `{% import ... as name %}` binds.

use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr};

use super::Value;

/// It has the template's macros and variables, and as text it is the template's output.
#[derive(Debug)]
pub struct Imported {
    pub names: Value,
    pub output: Value,
}

impl Imported {
    /// A template lists here what it has itself imported, and so does not pass on.
    /// With a leading `_`, the list would itself be withheld.
    pub const WITHHELD: &str = "quorate__withheld";
}

impl Object for Imported {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let withheld = self.names.get_attr(Self::WITHHELD).ok()?;
        let is_withheld = withheld.try_iter().is_ok_and(|mut names| names.any(|name| name == *key));
        self.names.as_object()?.get_value(key).filter(|_| !is_withheld)
    }
}
