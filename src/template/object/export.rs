//! A template's value as finished data.

use super::{Data, Flavor, Python, Sentinel, Value, View, template_in_key};
use crate::template::fault::{Fault, Result, expanding};
use crate::template::scope::Scope;
use crate::value::{Map, text_from_bytes};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Variable,
    Argument,
    Text,
}

/// Renders what is still lazy and drops entries that are `omit`. `None` if the value itself is.
pub fn export(value: &Value) -> Result<Option<Data>> {
    convert(value, Purpose::Argument)
}

/// As [`export`], for a value that only templates will read.
pub fn export_with_bytes(value: &Value) -> Result<Option<Data>> {
    convert(value, Purpose::Variable)
}

/// For filters that serialize, to which `omit` means nothing and a range is a list.
pub fn export_strictly(value: &Value) -> Result<Data> {
    convert(value, Purpose::Text)?.ok_or_else(|| unstorable(value))
}

/// Puts a numbered note in place of each undefined value.
pub fn export_for_display(value: &Value, faults: &mut usize) -> Result<Data> {
    let is_kept = |value: &Value| !matches!(value.view(), View::Sentinel(Sentinel::Omit));
    expanding(|| match value.view() {
        View::Fault(fault) if fault.is_undefined() => {
            *faults += 1;
            Ok(format!("<< error {faults} - {} >>", fault.diagnostic.message).into())
        }
        View::List(list) => {
            list.lazy_items()?.into_iter().filter(is_kept).map(|item| export_for_display(&item, faults)).collect()
        }
        View::Dict(dict) => {
            let entries = dict.lazy_entries()?.into_iter().filter(|(_, value)| is_kept(value));
            let entries = entries.map(|(key, value)| Ok((export_strictly(&key)?, export_for_display(&value, faults)?)));
            entries.collect::<Result<Map>>().map(Data::from)
        }
        View::Sentinel(Sentinel::Omit) => Ok(value.text()?.into()),
        _ => export_strictly(value),
    })
}

/// The variable's own list or dictionary, if that is what the value still is.
pub(super) fn untouched(value: &Value) -> Option<(Data, Scope)> {
    match value.view() {
        View::List(list) => list.untouched(),
        View::Dict(dict) => dict.untouched(),
        _ => None,
    }
}

fn convert(value: &Value, purpose: Purpose) -> Result<Option<Data>> {
    let for_storage = purpose != Purpose::Text;
    match untouched(value) {
        Some((data, scope)) if for_storage => return scope.finish(&data),
        Some((data, _)) if data.is_literal() => return Ok(Some(data)),
        _ => {}
    }
    Ok(Some(match value.view() {
        View::None => Data::Null,
        View::Bool(flag) => flag.into(),
        View::Int(number) => number.into(),
        View::Float(number) => number.into(),
        View::Str(_) => value.to_str().into(),
        View::Bytes(bytes) if purpose == Purpose::Variable => Data::bytes(bytes),
        View::Bytes(bytes) => text_from_bytes(bytes).into(),
        View::Date(date) => (*date).into(),
        View::Clock(_) => value.text()?.into(),
        View::List(list) if !for_storage || !matches!(list.flavor, Flavor::Range { .. }) => {
            expanding(|| list.lazy_items()?.iter().filter_map(|item| convert(item, purpose).transpose()).collect())?
        }
        View::Dict(dict) => expanding(|| {
            let mut map = Map::new();
            for (key, value) in &dict.lazy_entries()? {
                if let Some(value) = convert(value, purpose)? {
                    map.insert(
                        template_in_key(key).map_or_else(|| export_strictly(key), |it| Ok(Data::Template(it)))?,
                        value,
                    );
                }
            }
            Ok(map.into())
        })?,
        View::Sentinel(Sentinel::Omit) if for_storage => return Ok(None),
        View::Fault(fault) => return Err(fault.clone()),
        _ => return Err(unstorable(value)),
    }))
}

pub(super) fn unstorable(value: &Value) -> Fault {
    Fault::new(format!("a value of type '{}' cannot be stored", value.type_name())).help(match value.view() {
        View::List(_) => "add '| list'",
        View::Zone(_) => "add '| string'",
        View::Interval(_) => "use its '.total_seconds()' or '.days'",
        View::Sentinel(Sentinel::Omit) => "'omit' only removes a whole argument or entry",
        View::Sentinel(Sentinel::Blank) => "give the inline 'if' an 'else'",
        _ => "call it with (), or write ['name'] for a key that is also a method's name",
    })
}
