//! Lookups that only rearrange their terms.

use crate::template::arguments::Args;
use crate::template::fault::{self, Result, fail};
use crate::template::filters::{self, flatten_into, product, zip_longest};
use crate::template::object::{Data, Python, Value, dict, export_strictly, list, tuple};
use crate::template::python::random::Random;

fn flatten(values: Vec<Value>, levels: i128) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    flatten_into(&mut flat, values, levels, false)?;
    Ok(flat)
}

pub fn items(args: Args) -> Result<Vec<Value>> {
    flatten(args.rest()?, 1)
}

pub fn flattened(args: Args) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    flatten_into(&mut flat, args.rest()?, i128::MAX, true)?;
    Ok(flat)
}

pub fn indexed_items(args: Args) -> Result<Vec<Value>> {
    Ok(items(args)?.into_iter().enumerate().map(|(index, item)| tuple([index.into(), item])).collect())
}

pub fn entries(args: Args) -> Result<Vec<Value>> {
    let (scope, mut items) = (args.scope, Vec::new());
    for term in args.rest()? {
        let entries = scope.keys_as_values(term.mapping()?.lazy_entries()?)?;
        items.extend(entries.into_iter().map(|(key, value)| dict([("key", key), ("value", value)])));
    }
    Ok(items)
}

fn columns(args: Args) -> Result<Vec<Vec<Value>>> {
    let terms = args.rest()?;
    if terms.is_empty() {
        fail!("it needs at least one list");
    }
    terms.iter().map(Python::items).collect()
}

fn flat_rows(rows: Vec<Vec<Value>>) -> Result<Vec<Value>> {
    rows.into_iter().map(|row| flatten(row, 1).map(list)).collect()
}

pub fn nested(args: Args) -> Result<Vec<Value>> {
    flat_rows(product(&columns(args)?)?)
}

pub fn together(args: Args) -> Result<Vec<Value>> {
    flat_rows(zip_longest(&columns(args)?, &().into()))
}

pub fn subelements(args: Args) -> Result<Vec<Value>> {
    let terms = args.rest()?;
    let (elements, path, flags) = match &terms[..] {
        [elements, path] => (elements, path, Data::Null),
        [elements, path, flags] if flags.as_dict().is_some() => (elements, path, export_strictly(flags)?),
        _ => fail!("it takes a list, a key and optionally {{skip_missing: true}}"),
    };
    // The items of a registered loop that were skipped have nothing to offer.
    let is_skipped =
        |item: &Value| item.as_dict().is_some_and(|it| it.field("skipped").is_ok_and(|flag| flag == Some(true.into())));
    let elements = match elements.as_dict() {
        Some(_) if is_skipped(elements) => Vec::new(),
        Some(dict) => dict.entries()?.into_values().collect(),
        None => elements.as_list().ok_or_else(|| elements.mismatch("a list or a dictionary"))?.lazy_items()?,
    };
    let skip_missing = flags.get("skip_missing").and_then(Data::to_bool).unwrap_or(false);
    let (keys, mut pairs) = (path.string()?.split('.').collect::<Vec<_>>(), Vec::new());
    for element in elements.into_iter().filter(|item| !is_skipped(item)) {
        if skip_missing && ends_early(&element, &keys)? {
            continue;
        }
        let items = filters::items_under(&element, path, skip_missing)?;
        if !items.is_empty() {
            let element = without(&element, &keys)?;
            pairs.extend(items.into_iter().map(|item| tuple([element.clone(), item])));
        }
    }
    Ok(pairs)
}

/// Whether something on the way is no dictionary. For the filter, that is an error even with `skip_missing`.
fn ends_early(element: &Value, path: &[&str]) -> Result<bool> {
    let [first, rest @ ..] = path else { return Ok(false) };
    match element.mapping()?.get(&Value::from(*first))? {
        Some(inner) if !rest.is_empty() => Ok(inner.usable()?.as_dict().is_none() || ends_early(&inner, rest)?),
        _ => Ok(false),
    }
}

/// The lookup, unlike the filter, takes the list out of its element.
fn without(element: &Value, path: &[&str]) -> Result<Value> {
    let mut entries = element.mapping()?.lazy_entries()?;
    match path {
        [last] => drop(entries.shift_remove(&Value::from(*last))),
        [first, rest @ ..] if let Some(inner) = entries.get_mut(&Value::from(*first)) => {
            *inner = fault::nested(|| without(inner, rest))?;
        }
        _ => {}
    }
    Ok(dict(entries))
}

pub fn random_choice(args: Args) -> Result<Vec<Value>> {
    let mut terms = args.rest()?;
    Ok(if terms.is_empty() { terms } else { vec![terms.swap_remove(Random::new(None)?.index(terms.len())?)] })
}
