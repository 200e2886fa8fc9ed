//! Python's equality, order, membership and sorting.

use std::cmp::Ordering;

use indexmap::IndexSet;
use jiff::SignedDuration;

use super::sets;
use crate::template::fault::{Result, fail, nested};
use crate::template::object::{Clock, Data, Dict, Python, Value, View};
use crate::value::Date;

pub fn holds(left: &Value, operator: &str, right: &Value) -> Result<bool> {
    Ok(match operator {
        "==" => equal(left, right)?,
        "!=" => !equal(left, right)?,
        "in" => contains(right, left)?,
        "not in" => !contains(right, left)?,
        "<" => order(left, right)?.is_some_and(Ordering::is_lt),
        "<=" => order(left, right)?.is_some_and(Ordering::is_le),
        ">" => order(left, right)?.is_some_and(Ordering::is_gt),
        _ => order(left, right)?.is_some_and(Ordering::is_ge),
    })
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    Ok(match (left.usable()?.view(), right.usable()?.view()) {
        (View::List(a), View::List(b)) if a.is_set() && b.is_set() => sets::order(a, b)? == Some(Ordering::Equal),
        (View::List(a), View::List(b)) => {
            a.is_like(b) && a.len() == b.len() && first_difference(left, right)?.is_none()
        }
        (View::Dict(a), View::Dict(b)) => a.len() == b.len() && nested(|| is_part_of(a, b))?,
        (View::List(_) | View::Dict(_), _) | (_, View::List(_) | View::Dict(_)) => false,
        (View::Date(a), View::Date(b)) | (View::Clock(Clock(a)), View::Clock(Clock(b))) => {
            between(a, b).is_ok_and(|gap| gap.is_zero())
        }
        (View::Zone(a), View::Zone(b)) => a.offset == b.offset,
        (View::Interval(a), View::Interval(b)) => a == b,
        _ => left == right,
    })
}

fn is_part_of(part: &Dict, whole: &Dict) -> Result<bool> {
    for (key, value) in &part.lazy_entries()? {
        if !whole.get(key)?.map_or(Ok(false), |other| equal(value, &other))? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn first_difference(left: &Value, right: &Value) -> Result<Option<(Value, Value)>> {
    nested(|| {
        for (a, b) in left.lazy_items()?.into_iter().zip(right.lazy_items()?) {
            if !equal(&a, &b)? {
                return Ok(Some((a, b)));
            }
        }
        Ok(None)
    })
}

/// `None` if one of them is not a number, or if neither set holds the other.
fn order(left: &Value, right: &Value) -> Result<Option<Ordering>> {
    use View::{Bool, Float, Int};
    Ok(Some(match (left.usable()?.view(), right.usable()?.view()) {
        (Int(a), Int(b)) => a.cmp(&b),
        (Int(_) | Bool(_) | Float(_), Int(_) | Bool(_) | Float(_)) => {
            return Ok(left.number()?.partial_cmp(&right.number()?));
        }
        (View::Str(a), View::Str(b)) => a.cmp(b),
        (View::Bytes(a), View::Bytes(b)) => a.cmp(b),
        (View::Date(a), View::Date(b)) | (View::Clock(Clock(a)), View::Clock(Clock(b))) => {
            between(a, b)?.cmp(&SignedDuration::ZERO)
        }
        (View::Interval(a), View::Interval(b)) => a.cmp(&b),
        (View::List(a), View::List(b)) if a.is_set() && b.is_set() => return sets::order(a, b),
        (View::List(a), View::List(b)) if a.is_tuple() == b.is_tuple() && !a.is_set() && !b.is_set() => {
            match first_difference(left, right)? {
                Some((a, b)) => return nested(|| order(&a, &b)),
                None => a.len().cmp(&b.len()),
            }
        }
        _ => fail!("cannot order a '{}' and a '{}'", left.type_name(), right.type_name()),
    }))
}

pub fn between(later: &Date, earlier: &Date) -> Result<SignedDuration> {
    if later.time.is_some() != earlier.time.is_some() || later.zone.is_some() != earlier.zone.is_some() {
        fail!("cannot compare {later} with {earlier}: only one has a time or a zone");
    }
    let zones = later.zone.zip(earlier.zone).map_or(SignedDuration::ZERO, |(a, b)| a.offset.duration_since(b.offset));
    Ok(later.civil().duration_since(earlier.civil()) - zones)
}

pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match container.view() {
        View::Str(text) => Ok(text.contains(item.string()?)),
        View::Bytes(bytes) if item.integer().is_err() => match item.view() {
            View::Bytes(part) => Ok(part.is_empty() || bytes.windows(part.len()).any(|window| window == part)),
            _ => Err(item.mismatch("bytes")),
        },
        View::Dict(dict) => dict.has(&Dict::key(item)?),
        // `inventory_hostname in groups.web` is asked for every host, and must not copy the group.
        View::List(list)
            if let Some(text) = item.as_str()
                && let Some((Data::List(items), _)) = list.untouched()
                && items.iter().all(|item| item.as_str().is_some()) =>
        {
            Ok(items.iter().any(|item| item.as_str() == Some(text)))
        }
        _ => Ok(position(&container.lazy_items()?, item)?.is_some()),
    }
}

pub fn position(items: &[Value], wanted: &Value) -> Result<Option<usize>> {
    for (index, item) in items.iter().enumerate() {
        if equal(item, wanted)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// A stable merge sort of `(key, item)` pairs. The standard one cannot stop when two keys have no order.
pub fn sort(mut pairs: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<(Value, Value)>> {
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    let mut right = sort(pairs.split_off(pairs.len() / 2), reverse)?.into_iter().peekable();
    let mut merged = Vec::with_capacity(pairs.len() + right.len());
    for pair in sort(pairs, reverse)? {
        while let Some((key, _)) = right.peek()
            && holds(key, if reverse { ">" } else { "<" }, &pair.0)?
        {
            merged.extend(right.next());
        }
        merged.push(pair);
    }
    merged.extend(right);
    Ok(merged)
}

/// A set that also takes lists and dictionaries. Only those are searched one by one.
#[derive(Default)]
pub struct Set {
    hashable: IndexSet<Value>,
    others: Vec<Value>,
}

impl Set {
    pub fn of(items: &[Value]) -> Result<Self> {
        let mut set = Self::default();
        items.iter().try_for_each(|item| set.insert(item).map(drop))?;
        Ok(set)
    }

    pub fn contains(&self, item: &Value) -> Result<bool> {
        match Dict::key(item.usable()?) {
            Ok(key) => Ok(self.hashable.contains(&key)),
            Err(_) => Ok(position(&self.others, item)?.is_some()),
        }
    }

    /// Whether the item is new.
    pub fn insert(&mut self, item: &Value) -> Result<bool> {
        if let Ok(key) = Dict::key(item) {
            return Ok(self.hashable.insert(key));
        }
        let is_new = !self.contains(item)?;
        self.others.extend(is_new.then(|| item.clone()));
        Ok(is_new)
    }
}
