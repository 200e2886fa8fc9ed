//! Filters on one list.

use super::Filters;
use crate::template::arguments::{Arg, Args};
use crate::template::fault::{Fault, Result, bounded, fail, joined, nested};
use crate::template::object::{Flavor, List, Python, Record, Value, View, list, tuple};
use crate::template::predicates::loose_version;
use crate::template::python::compare::{self, Set};
use crate::template::python::{access, arithmetic, markup};

pub const FILTERS: Filters = &[
    ("length count", length),
    ("list", to_list),
    ("first", |value, args| args.none(end(value, false)?)),
    ("last", |value, args| args.none(end(value, true)?)),
    ("reverse", reverse),
    ("join", join),
    ("sum", sum),
    ("min", |value, args| extreme(value, args, "<")),
    ("max", |value, args| extreme(value, args, ">")),
    ("sort", sort),
    ("unique", unique),
    ("groupby", groupby),
    ("flatten", flatten),
    ("batch", batch),
    ("slice", slice),
];

pub const COMMUNITY_FILTERS: Filters = &[("version_sort", version_sort)];

fn length(value: &Value, args: Args) -> Result<Value> {
    match value.view() {
        // Jinja's `loop`.
        View::Other if !value.get_attr("revindex0")?.is_undefined() => args.none(value.get_attr("length")?),
        _ => args.none(value.length()?),
    }
}

fn to_list(value: &Value, args: Args) -> Result<Value> {
    let items = value.members()?.into_iter().map(|item| args.scope.key_as_value(item));
    args.none(list(items.collect::<Result<Vec<_>>>()?))
}

fn empty() -> Fault {
    Fault::undefined("the sequence is empty")
}

fn end(value: &Value, is_last: bool) -> Result<Value> {
    let found = match value.as_list() {
        Some(list) => list.get(if is_last { list.len().saturating_sub(1) } else { 0 })?,
        None if is_last && value.is_safe() => value.lazy_items()?.pop().map(markup::mark),
        None if is_last => value.lazy_items()?.pop(),
        None => value.lazy_items()?.into_iter().next(),
    };
    found.ok_or_else(empty)
}

fn reverse(value: &Value, args: Args) -> Result<Value> {
    args.none(match value.view() {
        View::Str(text) => text.chars().rev().collect::<String>().into(),
        _ => list(value.items()?.into_iter().rev()),
    })
}

/// Each item, or that attribute of each.
fn picked(value: &Value, attribute: &Arg) -> Result<Vec<Value>> {
    let pick = |item: Value| attribute.given().map_or(Ok(item.clone()), |path| access::follow(&item, path));
    value.lazy_items()?.into_iter().map(pick).collect()
}

pub fn fold_case(value: Value, case_sensitive: &Arg) -> Value {
    value.as_str().filter(|_| !case_sensitive.flag()).map(str::to_lowercase).map_or(value, Value::from)
}

/// Each item after the key by which it is compared.
fn keyed(value: &Value, attribute: &Arg, case_sensitive: &Arg) -> Result<Vec<(Value, Value)>> {
    let keys = picked(value, attribute)?.into_iter().map(|key| fold_case(key, case_sensitive));
    Ok(keys.zip(value.lazy_items()?).collect())
}

fn join(value: &Value, args: Args) -> Result<Value> {
    let [separator, attribute] = args.bind(["d", "attribute"])?;
    let texts = picked(value, &attribute)?.iter().map(Python::text).collect::<Result<Vec<_>>>()?;
    Ok(joined(&texts, &separator.or("").text()?)?.into())
}

fn sum(value: &Value, args: Args) -> Result<Value> {
    let [attribute, start] = args.bind(["attribute", "start"])?;
    let (items, start) = (picked(value, &attribute)?, start.or(0));
    match start.view() {
        View::Str(_) => Err(Fault::new("it cannot add strings").help("use 'join'")),
        View::List(_) if items.iter().chain([&start]).all(|item| item.type_name() == "list") => {
            Ok(list([&start].into_iter().chain(&items).map(Python::lazy_items).collect::<Result<Vec<_>>>()?.concat()))
        }
        _ if items.iter().any(|item| matches!(item.view(), View::Float(_))) => {
            // Python carries the rounding error along, so that ten times 0.1 is 1.0.
            let (mut total, mut lost) = (start.number()?, 0.0);
            for item in &items {
                let (number, before) = (item.number()?, total);
                total += number;
                lost += if before.abs() >= number.abs() { before - total + number } else { number - total + before };
            }
            Ok(if total.is_finite() { total + lost } else { total }.into())
        }
        _ => items.iter().try_fold(start.clone(), |total, item| arithmetic::apply(&total, "+", item)),
    }
}

fn extreme(value: &Value, args: Args, beats: &str) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let mut pairs = keyed(value, &attribute, &case_sensitive)?.into_iter();
    let first = pairs.next().ok_or_else(empty)?;
    let better = |best: (Value, Value), next: (Value, Value)| {
        compare::holds(&next.0, beats, &best.0).map(|wins| if wins { next } else { best })
    };
    Ok(pairs.try_fold(first, better)?.1)
}

fn sort(value: &Value, args: Args) -> Result<Value> {
    let [reverse, case_sensitive, attribute] = args.bind(["reverse", "case_sensitive", "attribute"])?;
    let paths: Vec<Value> = match attribute.given() {
        Some(paths) if let Some(paths) = paths.as_str() => paths.split(',').map(Value::from).collect(),
        other => other.into_iter().cloned().collect(),
    };
    let pair = |item: Value| {
        let keys = paths.iter().map(|path| access::follow(&item, path)).collect::<Result<Vec<_>>>()?;
        let keys = if paths.is_empty() { vec![item.clone()] } else { keys };
        Ok((tuple(keys.into_iter().map(|key| fold_case(key, &case_sensitive))), item))
    };
    let pairs = value.items()?.into_iter().map(pair).collect::<Result<_>>()?;
    Ok(list(compare::sort(pairs, reverse.flag())?.into_iter().map(|(_, item)| item)))
}

fn version_sort(value: &Value, args: Args) -> Result<Value> {
    let [reverse] = args.bind(["reverse"])?;
    let pairs = value.items()?.into_iter().map(|item| Ok((loose_version(item.string()?), item)));
    Ok(list(compare::sort(pairs.collect::<Result<_>>()?, reverse.flag())?.into_iter().map(|(_, item)| item)))
}

fn unique(value: &Value, args: Args) -> Result<Value> {
    let [case_sensitive, attribute] = args.bind(["case_sensitive", "attribute"])?;
    let (keyed, mut seen, mut kept) = (keyed(value, &attribute, &case_sensitive)?, Set::default(), Vec::new());
    // Jinja's filter cannot take lists and dictionaries, and the one that Ansible falls back on minds case.
    let is_exact = keyed.iter().any(|(key, _)| matches!(key.type_name(), "list" | "dict"));
    if is_exact && (attribute.given().is_some() || case_sensitive.given().is_some_and(|given| !given.is_true())) {
        fail!("lists and mappings cannot be compared with 'attribute' or 'case_sensitive=false'");
    }
    for (key, item) in keyed {
        kept.extend(seen.insert(if is_exact { &item } else { &key })?.then_some(item));
    }
    Ok(list(kept))
}

fn groupby(value: &Value, args: Args) -> Result<Value> {
    const GROUP: Record = Record { name: "GroupTuple", module: None, fields: &["grouper", "list"], unset: &[] };
    let [attribute, default, case_sensitive] = args.bind(["attribute", "default", "case_sensitive"])?;
    let attribute = attribute.required()?;
    let label = |item: &Value| {
        let found = access::follow(item, &attribute)?;
        default.given().filter(|_| found.lacks_value()).unwrap_or(&found).usable().cloned()
    };
    let pairs = value.items()?.into_iter().map(|item| Ok((fold_case(label(&item)?, &case_sensitive), item)));
    let mut groups: Vec<(Value, Vec<Value>)> = Vec::new();
    for (key, item) in compare::sort(pairs.collect::<Result<_>>()?, false)? {
        match groups.last_mut() {
            Some((current, members)) if compare::equal(current, &key)? => members.push(item),
            _ => groups.push((key, vec![item])),
        }
    }
    let group =
        |(_, members): (_, Vec<Value>)| Ok(List::of(Flavor::Record(&GROUP), vec![label(&members[0])?, list(members)]));
    Ok(list(groups.into_iter().map(group).collect::<Result<Vec<_>>>()?))
}

fn flatten(value: &Value, args: Args) -> Result<Value> {
    let [levels, skip_nulls] = args.bind(["levels", "skip_nulls"])?;
    let mut flat = Vec::new();
    flatten_into(&mut flat, value.items()?, levels.integer_or(i128::MAX)?, skip_nulls.flag_or(true))?;
    Ok(list(flat))
}

pub fn flatten_into(flat: &mut Vec<Value>, items: Vec<Value>, levels: i128, skip_nulls: bool) -> Result<()> {
    for item in items {
        match item.usable()?.view() {
            View::None | View::Str("None" | "null") if skip_nulls => {}
            View::List(inner) if levels > 0 && !inner.is_set() => {
                nested(|| flatten_into(flat, inner.lazy_items()?, levels - 1, skip_nulls))?
            }
            _ => flat.push(item),
        }
    }
    Ok(())
}

fn positive(count: &Arg) -> Result<usize> {
    match bounded(count.integer()?)? {
        0 => fail!("the count must be at least 1"),
        count => Ok(count),
    }
}

fn filled(items: &[Value], length: usize, fill: &Arg) -> Value {
    let padding = fill.given().into_iter().cycle().take(length.saturating_sub(items.len()));
    list(items.iter().chain(padding))
}

fn batch(value: &Value, args: Args) -> Result<Value> {
    let [size, fill] = args.bind(["linecount", "fill_with"])?;
    let size = positive(&size)?;
    Ok(list(value.members()?.chunks(size).map(|chunk| filled(chunk, size, &fill))))
}

fn slice(value: &Value, args: Args) -> Result<Value> {
    let [count, fill] = args.bind(["slices", "fill_with"])?;
    let (items, count) = (value.members()?, positive(&count)?);
    let (size, longer) = (items.len() / count, items.len() % count);
    let start = |index: usize| index * size + index.min(longer);
    Ok(list((0..count).map(|index| filled(&items[start(index)..start(index + 1)], size + 1, &fill))))
}
