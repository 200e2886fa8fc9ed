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

impl Object for Imported {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.names.as_object()?.get_value(key)
    }
}
