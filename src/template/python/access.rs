//! `a.b`, `a[b]` and `a[b:c]`. What is not there is undefined, and so is anything inside it.

use super::methods::{Bound, method};
use super::{dates, markup};
use crate::template::compile::RENAMED;
use crate::template::fault::{Fault, Missing, Result, bounded, fail, fault};
use crate::template::machine::Lent;
use crate::template::object::{Flavor, List, Python, Sentinel, Value, View, tuple};

/// `value.name`: a method wins over a key of the same name.
pub fn attribute(value: &Value, name: &Value) -> Result<Value> {
    match own_attribute(value, name.string()?)? {
        Some(found) => Ok(found),
        None => entry(value, name)?.map_or_else(|| absent(value, name), Ok),
    }
}

/// `value[key]`: a key wins over a method of the same name.
pub fn item(value: &Value, key: &Value) -> Result<Value> {
    match (entry(value, key)?, key.as_str()) {
        (Some(found), _) => Ok(found),
        (None, Some(name)) => own_attribute(value, name)?.map_or_else(|| absent(value, key), Ok),
        (None, None) => absent(value, key),
    }
}

/// Follows a filter's `attribute='a.b.0'`.
pub fn follow(value: &Value, path: &Value) -> Result<Value> {
    let Some(path) = path.as_str() else { return item(value, path) };
    path.split('.').try_fold(value.clone(), |value, part| {
        item(&value, &part.parse::<u64>().map_or_else(|_| part.into(), Value::from))
    })
}

pub fn own_attribute(value: &Value, name: &str) -> Result<Option<Value>> {
    Ok(match value.view() {
        View::List(record) if let Some(found) = record.field(name)? => Some(found),
        View::Int(_) | View::Float(_) if name == "real" => Some(value.clone()),
        View::Int(_) if name == "numerator" => Some(value.clone()),
        View::Int(_) if ["imag", "denominator"].contains(&name) => Some(i64::from(name != "imag").into()),
        View::Float(_) if name == "imag" => Some(0.0.into()),
        time if let Some(found) = dates::attribute(time, name) => Some(found),
        View::Other
            if is_macro(value)
                && let Some(found) = signature(value, name)? =>
        {
            Some(found)
        }
        View::Other => match value.get_attr(name)? {
            found if !found.is_undefined() => Some(found),
            _ if ["cycle", "changed"].contains(&name) && is_loop(value) => {
                Some(Value::from_object(Bound { receiver: value.clone(), name: name.to_owned() }))
            }
            _ => method(value, name),
        },
        _ => method(value, name),
    })
}

/// A compiled macro has `varargs` and `kwargs` among its parameters.
fn signature(callee: &Value, attribute: &str) -> Result<Option<Value>> {
    let parameters: Vec<String> = callee.get_attr("arguments")?.try_iter()?.map(String::from).collect();
    let declared = parameters.iter().filter(|name| !["varargs", "kwargs"].contains(&name.as_str()));
    Ok(match attribute {
        "arguments" => Some(tuple(declared.map(|name| name.trim_start_matches(RENAMED)))),
        "catch_varargs" | "catch_kwargs" => {
            Some(parameters.iter().any(|name| attribute.strip_prefix("catch_") == Some(name)).into())
        }
        _ => None,
    })
}

/// The methods and attributes that are offered for a misspelt one.
pub fn attribute_names(value: &Value) -> impl Iterator<Item = &str> {
    const COMMON: &str = "append capitalize center clear copy count cycle decode depth encode endswith extend find \
        first format get index index0 insert isalnum isalpha isdigit islower isnumeric isoformat isspace isupper items \
        join keys last length ljust lower lstrip nextitem partition pop previtem remove removeprefix removesuffix \
        replace reverse revindex revindex0 rfind rindex rjust rpartition rsplit rstrip setdefault sort split splitlines \
        startswith strftime strip timestamp timetuple title total_seconds tzinfo update upper values weekday zfill";
    COMMON.split(' ').filter(|name| matches!(own_attribute(value, name), Ok(Some(_))))
}

pub fn is_macro(value: &Value) -> bool {
    is_of_type(value, "::Macro") || value.downcast_object_ref::<Lent>().is_some()
}

pub fn is_loop(value: &Value) -> bool {
    is_of_type(value, "::Loop")
}

/// minijinja's own types are private, and so go by their names.
fn is_of_type(value: &Value, name: &str) -> bool {
    value.as_object().is_some_and(|object| object.type_name().ends_with(name))
}

fn entry(value: &Value, key: &Value) -> Result<Option<Value>> {
    let position = |length: usize| match key.view() {
        View::Int(_) | View::Bool(_) => key
            .integer()
            .ok()
            .and_then(|index| usize::try_from(index + if index < 0 { length as i128 } else { 0 }).ok()),
        _ => None,
    };
    Ok(match (value.view(), key.view()) {
        (View::Fault(_), _) => Some(value.clone()),
        (_, View::Fault(fault)) => return Err(fault.clone()),
        (View::Dict(_), View::Dict(_)) => None,
        (View::Dict(_), View::List(key)) if !key.is_tuple() => None,
        (View::Dict(dict), _) => dict.get(key)?,
        (View::List(list), _) if list.is_set() => None,
        (View::List(list), _) => position(list.len()).map_or(Ok(None), |index| list.get(index))?,
        (View::Str(text), _) => {
            position(value.length()?).and_then(|index| text.chars().nth(index)).map(|it| markup::like(value, it.into()))
        }
        (View::Bytes(bytes), _) => position(bytes.len()).and_then(|index| bytes.get(index)).map(|byte| (*byte).into()),
        _ => unless_blank(value).map(|_| None)?,
    })
}

pub fn unless_blank(value: &Value) -> Result<&Value> {
    match value.view() {
        View::Sentinel(Sentinel::Blank) => fail!("the inline 'if' is false and has no 'else'"),
        _ => Ok(value),
    }
}

pub fn no_host(name: &Value) -> Result<Fault> {
    Ok(Fault::undefined(format!("hostvars[{}] is undefined: there is no such host", name.quoted()?)))
}

pub fn absent(value: &Value, key: &Value) -> Result<Value> {
    let mut fault = match value.type_name() {
        "HostVars" => no_host(key)?,
        kind => Fault::undefined(format!("object of type '{kind}' has no attribute {}", key.quoted()?)),
    };
    fault.missing = Some(Missing::Key { owner: value.clone(), key: key.clone() }.into());
    fault.defer()
}

pub fn slice(value: &Value, bounds: [&Value; 3]) -> Result<Value> {
    let numbers = || -> Result<_> {
        let [start, stop, step] = bounds.map(|bound| (!bound.is_none()).then(|| bound.integer()).transpose());
        Ok((start?, stop?, step?.unwrap_or(1)))
    };
    let positions = |length| numbers().and_then(|(start, stop, step)| positions(length, start, stop, step));
    Ok(match value.view() {
        View::Fault(_) => value.clone(),
        View::Str(text) => {
            let characters: Vec<char> = text.chars().collect();
            markup::like(value, positions(characters.len())?.map(|index| characters[index]).collect::<String>().into())
        }
        View::Bytes(bytes) => Value::from_bytes(positions(bytes.len())?.map(|index| bytes[index]).collect()),
        View::List(list) if let Flavor::Range { start: first, step: stride, .. } = list.flavor => {
            let (start, stop, step) = numbers()?;
            let (start, stop) = ends(list.len(), start, stop, step)?;
            let scaled = |count: i128, from: i64| {
                i64::try_from(count.saturating_mul(stride.into()).saturating_add(from.into())).map_err(fault)
            };
            let range =
                Flavor::Range { start: scaled(start, first)?, stop: scaled(stop, first)?, step: scaled(step, 0)? };
            List::of(range, Vec::new())
        }
        View::List(list) if !list.is_set() => {
            bounded(list.len() as i128)?;
            let items = positions(list.len())?.filter_map(|index| list.get(index).transpose());
            List::of(if list.is_tuple() { Flavor::Tuple } else { Flavor::List }, items.collect::<Result<_>>()?)
        }
        _ => fail!("'{}' object cannot be sliced", value.type_name()),
    })
}

/// The indexes that `[start:stop:step]` selects.
pub fn positions(
    length: usize,
    start: Option<i128>,
    stop: Option<i128>,
    step: i128,
) -> Result<impl Iterator<Item = usize>> {
    let (start, stop) = ends(length, start, stop, step)?;
    let indexes = std::iter::successors(Some(start), move |index| index.checked_add(step));
    Ok(indexes
        .take_while(move |index| if step > 0 { *index < stop } else { *index > stop })
        .map(|index| index as usize))
}

fn ends(length: usize, start: Option<i128>, stop: Option<i128>, step: i128) -> Result<(i128, i128)> {
    if step == 0 {
        fail!("a slice's step must not be 0");
    }
    let length = length as i128;
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp = |bound: i128| if bound < 0 { bound + length } else { bound }.clamp(lowest, highest);
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    Ok((start.map_or(first, clamp), stop.map_or(last, clamp)))
}
