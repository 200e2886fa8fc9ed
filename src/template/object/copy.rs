//! `copy()` of a list or a dictionary. In Ansible, the copy shares only those inner ones that a template has
//! already taken out of the original.

use super::{Dict, List, Python, Value, View, dict, list};
use crate::template::fault::{Result, nested};

impl Dict {
    pub fn copy(&self) -> Result<Value> {
        self.lazy_twin().map(Ok).unwrap_or_else(|| {
            let entries = self.lazy_entries()?.into_iter().map(|(key, item)| Ok((key, inner(item)?)));
            entries.collect::<Result<Vec<_>>>().map(dict)
        })
    }
}

impl List {
    pub fn copy(&self) -> Result<Value> {
        let each = || self.lazy_items()?.into_iter().map(inner).collect::<Result<Vec<_>>>().map(list);
        self.lazy_twin().map_or_else(each, Ok)
    }
}

fn inner(item: Value) -> Result<Value> {
    match item.view() {
        View::List(list) if list.is_literal => nested(|| list.copy()),
        View::Dict(dict) if dict.is_literal => nested(|| dict.copy()),
        _ => Ok(item),
    }
}

/// Where a list or dictionary that the template has written out enters or leaves a call, Ansible copies it.
pub fn handed_over(value: &Value) -> Result<Value> {
    Ok(match value.view() {
        View::List(own) if own.is_literal => list(own.lazy_items()?),
        View::Dict(own) if own.is_literal => dict(own.lazy_entries()?),
        _ => value.clone(),
    })
}
