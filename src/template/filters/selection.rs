//! Filters that apply another filter or a test to each item.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, nested};
use crate::template::object::{Python, Value, list};
use crate::template::predicates;
use crate::template::python::access;

pub const FILTERS: Filters = &[
    ("map", map),
    ("select", |value, args| choose(value, args, None, true)),
    ("reject", |value, args| choose(value, args, None, false)),
    ("selectattr", |value, args| choose_by_attribute(value, args, true)),
    ("rejectattr", |value, args| choose_by_attribute(value, args, false)),
    ("attr", attr),
];

/// Anything false, such as `None`, counts as an empty list.
fn items_of(value: &Value) -> Result<Vec<Value>> {
    if value.truth()? { value.lazy_items() } else { Ok(Vec::new()) }
}

fn map(value: &Value, args: Args) -> Result<Value> {
    let (items, mut args) = (items_of(value)?.into_iter(), args.usable()?);
    let mapped: Result<Vec<_>> = match args.shift() {
        Some(name) => nested(|| items.map(|item| super::apply(name.string()?, &item, args.clone())).collect()),
        None => {
            let [attribute, default] = args.bind(["attribute", "default"])?;
            let Some(path) = attribute.value else { fail!("it needs a filter's name or 'attribute='") };
            let or_default = |found: Value| default.given().filter(|_| found.lacks_value()).cloned().unwrap_or(found);
            items.map(|item| access::follow(&item, &path).map(or_default)).collect()
        }
    };
    mapped.map(list)
}

fn choose_by_attribute(value: &Value, mut args: Args, wanted: bool) -> Result<Value> {
    let path = args.shift().ok_or_else(|| Fault::new("it needs an attribute's name"))?;
    choose(value, args, Some(path), wanted)
}

fn choose(value: &Value, mut args: Args, path: Option<Value>, wanted: bool) -> Result<Value> {
    let (test, mut kept) = (args.shift(), Vec::new());
    for item in items_of(value)? {
        let subject = path.as_ref().map_or(Ok(item.clone()), |path| access::follow(&item, path))?;
        let verdict = match &test {
            Some(name) => predicates::apply(name.string()?, &subject, args.clone())?,
            None => subject,
        };
        kept.extend((verdict.truth()? == wanted).then_some(item));
    }
    Ok(list(kept))
}

fn attr(value: &Value, args: Args) -> Result<Value> {
    let name = args.one("name")?;
    access::own_attribute(value, name.string()?)?.map_or_else(|| access::absent(value, &name), Ok)
}
