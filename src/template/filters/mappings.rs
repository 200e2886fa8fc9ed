//! Filters on dictionaries.

use super::Filters;
use super::sequences::{flatten_into, fold_case};
use crate::template::arguments::Args;
use crate::template::fault::{Cause, Fault, Result, fail, nested};
use crate::template::object::{Dict, Entries, Python, Value, View, dict, export, list, tuple};
use crate::template::python::access;
use crate::template::python::compare::{self, Set};
use crate::template::python::methods::{entries_from, pairs};
use crate::template::scope::Scope;

pub const FILTERS: Filters = &[
    ("items", |value, args| args.none(pairs(entries_of(value, args.scope)?))),
    ("dictsort", dictsort),
    ("dict2items", dict2items),
    ("items2dict", items2dict),
    ("combine", combine),
    ("extract", extract),
    ("rekey_on_member", rekey_on_member),
];

pub const COMMUNITY_FILTERS: Filters = &[
    ("dict_kv", |value, args| Ok(dict([(Dict::key(&args.one("key")?)?, value)]))),
    ("dict", |value, args| args.none(dict(entries_from(Args::new(args.scope, vec![value.clone()]))?))),
];

fn entries_of(value: &Value, scope: &Scope) -> Result<Vec<(Value, Value)>> {
    scope.keys_as_values(value.mapping()?.given_entries()?)
}

fn dictsort(value: &Value, args: Args) -> Result<Value> {
    let entries = entries_of(value, args.scope)?;
    let [case_sensitive, by, reverse] = args.bind(["case_sensitive", "by", "reverse"])?;
    let by_key = by.choice(&["key", "value"])? == "key";
    let keyed = entries.into_iter().map(|(key, value)| {
        (fold_case(if by_key { &key } else { &value }.clone(), &case_sensitive), tuple([key, value]))
    });
    Ok(list(compare::sort(keyed.collect(), reverse.flag())?.into_iter().map(|(_, pair)| pair)))
}

fn entry_names(args: Args) -> Result<[Value; 2]> {
    let [key, value] = args.bind(["key_name", "value_name"])?;
    Ok([Dict::key(&key.or("key"))?, Dict::key(&value.or("value"))?])
}

fn dict2items(value: &Value, args: Args) -> Result<Value> {
    let (entries, names) = (entries_of(value, args.scope)?, entry_names(args)?);
    Ok(list(entries.into_iter().map(|(key, value)| dict(names.iter().zip([key, value])))))
}

fn member(item: &Value, name: &Value) -> Result<Value> {
    if item.as_list().is_some() && name.is_integer() {
        return access::item(item, name)?.usable().cloned();
    }
    match item.mapping()?.get(name)? {
        Some(found) => found.usable().cloned(),
        None => fail!("an item has no key {}", name.quoted()?),
    }
}

fn items2dict(value: &Value, args: Args) -> Result<Value> {
    let [key_name, value_name] = entry_names(args)?;
    let items = value.as_list().ok_or_else(|| value.mismatch("a list"))?.lazy_items()?;
    let entry = |item: &Value| Ok((Dict::key(&member(item, &key_name)?)?, member(item, &value_name)?));
    Ok(dict(items.iter().map(entry).collect::<Result<Vec<_>>>()?))
}

fn combine(value: &Value, mut args: Args) -> Result<Value> {
    let recursive = args.take("recursive").flag();
    let lists = args.take("list_merge").choice(&["replace", "keep", "append", "prepend", "append_rp", "prepend_rp"])?;
    let mut layers = Vec::new();
    flatten_into(&mut layers, [vec![value.clone()], args.rest()?].concat(), 1, true)?;
    if layers.len() > 1 && layers.iter().filter_map(Python::as_dict).any(|layer| layer.type_name() != "dict") {
        return Err(Fault::new("it cannot merge 'hostvars' or a host's part of it").help("put dict() around that"));
    }
    // Ansible refuses a layer with anything undefined in it, even where another layer replaces that.
    // A cycle ends it too: to go on would take exponential time.
    let is_fatal = |fault: &Fault| matches!(fault.cause, Cause::Undefined | Cause::Recursion);
    layers.iter().try_for_each(|layer| export(layer).err().filter(is_fatal).map_or(Ok(()), Err))?;
    let Some(top) = layers.pop() else { return Ok(dict(Entries::new())) };
    layers.iter().rev().try_fold(top, |upper, lower| merge(lower.mapping()?, upper.mapping()?, recursive, lists))
}

fn merge(lower: &Dict, upper: &Dict, recursive: bool, lists: &str) -> Result<Value> {
    let (mut merged, upper) = (lower.entries()?, upper.entries()?);
    if merged.len() == upper.len() && compare::equal(&dict(merged.clone()), &dict(upper.clone()))? {
        return Ok(dict(upper));
    }
    for (key, new) in upper {
        let value = match (merged.get(&key).map(Python::view), new.view()) {
            (Some(View::Dict(old)), View::Dict(new)) if recursive => nested(|| merge(old, new, recursive, lists))?,
            (Some(View::List(old)), View::List(new)) if lists != "replace" => {
                list(merge_lists(old.lazy_items()?, new.lazy_items()?, lists)?)
            }
            _ => new,
        };
        merged.insert(key, value);
    }
    Ok(dict(merged))
}

fn merge_lists(mut old: Vec<Value>, new: Vec<Value>, rule: &str) -> Result<Vec<Value>> {
    if rule.ends_with("_rp") {
        let repeated = Set::of(&new)?;
        let unless_repeated = |item| repeated.contains(&item).map(|found| (!found).then_some(item)).transpose();
        old = old.into_iter().filter_map(unless_repeated).collect::<Result<_>>()?;
    }
    Ok(match rule {
        "keep" => old,
        "append" | "append_rp" => [old, new].concat(),
        _ => [new, old].concat(),
    })
}

fn extract(key: &Value, args: Args) -> Result<Value> {
    let [container, more] = args.bind(["container", "morekeys"])?;
    let more = match more.given() {
        Some(keys) if keys.as_list().is_some() => keys.items()?,
        key => key.into_iter().cloned().collect(),
    };
    [key].into_iter().chain(&more).try_fold(container.required()?, |value, key| access::item(&value, key))
}

fn rekey_on_member(value: &Value, args: Args) -> Result<Value> {
    let [name, duplicates] = args.bind(["key", "duplicates"])?;
    let (name, refuses_duplicates) = (name.required()?, duplicates.choice(&["error", "overwrite"])? == "error");
    let items = value.as_dict().map_or_else(|| value.items(), |dict| Ok(dict.entries()?.into_values().collect()))?;
    let mut rekeyed = Entries::new();
    for item in items {
        let key = Dict::key(&member(&item, &name)?)?;
        if rekeyed.insert(key.clone(), item).is_some() && refuses_duplicates {
            fail!("two items have the key {}", key.quoted()?);
        }
    }
    Ok(dict(rekeyed))
}
