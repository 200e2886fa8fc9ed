//! Python's sets. They have no order to rely on. Integers come out as its small hash tables hold them,
//! so that files made from them stay the same; anything else keeps the order it came in.

use std::cmp::Ordering;

use indexmap::IndexSet;

use super::compare::Set;
use super::methods::Method;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Dict, Flavor, List, Python, Value};

#[derive(Clone, Copy)]
pub enum Operation {
    Union,
    Intersection,
    Difference,
    SymmetricDifference,
}

impl Operation {
    /// The items may be lists and dictionaries too.
    pub fn apply(self, first: Vec<Value>, second: Vec<Value>) -> Result<Vec<Value>> {
        let (in_first, in_second) = (Set::of(&first)?, Set::of(&second)?);
        let (mut seen, mut kept) = (Set::default(), Vec::new());
        for item in first.into_iter().chain(second) {
            if self.keeps(in_first.contains(&item)?, in_second.contains(&item)?) && seen.insert(&item)? {
                kept.push(item);
            }
        }
        Ok(in_table_order(kept))
    }

    fn keeps(self, in_first: bool, in_second: bool) -> bool {
        match self {
            Self::Union => in_first || in_second,
            Self::Intersection => in_first && in_second,
            Self::Difference => in_first && !in_second,
            Self::SymmetricDifference => in_first != in_second,
        }
    }

    fn with_each(self, this: &List, others: Vec<Value>) -> Result<Vec<Value>> {
        let members = |other: &Value| other.items()?.iter().map(Dict::key).collect::<Result<_>>();
        others.iter().try_fold(this.lazy_items()?, |so_far, other| self.apply(so_far, members(other)?))
    }

    fn into_new(self, this: &List, args: Args) -> Result<Value> {
        self.with_each(this, args.rest()?).map(of)
    }

    fn in_place(self, this: &List, others: Vec<Value>) -> Result<Value> {
        let kept = self.with_each(this, others)?;
        this.change(|items| *items = kept).map(Value::from)
    }
}

/// A set of values that are known to be hashable.
pub fn of(items: impl IntoIterator<Item = Value>) -> Value {
    List::of(Flavor::Set, in_table_order(IndexSet::<Value>::from_iter(items).into_iter().collect()))
}

fn in_table_order(mut items: Vec<Value>) -> Vec<Value> {
    if items.iter().all(Value::is_integer) {
        let slots = std::iter::successors(Some(8_i64), |slots| slots.checked_mul(4));
        let slots = slots.into_iter().find(|slots| items.len() as i64 * 5 < (slots - 1) * 3).unwrap_or(i64::MAX);
        items.sort_by_key(|item| item.as_i64().map(|number| number.rem_euclid(slots)));
    }
    items
}

pub fn is_subset(part: &[Value], whole: &[Value]) -> Result<bool> {
    let whole = Set::of(whole)?;
    part.iter().try_fold(true, |so_far, item| Ok(so_far && whole.contains(item)?))
}

pub fn order(left: &List, right: &List) -> Result<Option<Ordering>> {
    let (left, right) = (left.lazy_items()?, right.lazy_items()?);
    let is_nested = is_subset(&left, &right)? || is_subset(&right, &left)?;
    Ok(is_nested.then(|| left.len().cmp(&right.len())))
}

pub fn method(name: &str) -> Option<Method<List>> {
    use Operation::*;
    Some(match name {
        "union" | "copy" => |this, args| Union.into_new(this, args),
        "intersection" => |this, args| Intersection.into_new(this, args),
        "difference" => |this, args| Difference.into_new(this, args),
        "symmetric_difference" => |this, args| SymmetricDifference.into_new(this, args),
        "update" => |this, args| Union.in_place(this, args.rest()?),
        "intersection_update" => |this, args| Intersection.in_place(this, args.rest()?),
        "difference_update" => |this, args| Difference.in_place(this, args.rest()?),
        "symmetric_difference_update" => |this, args| SymmetricDifference.in_place(this, args.rest()?),
        "add" => |this, args| Union.in_place(this, vec![of([Dict::key(&args.one("object")?)?])]),
        "discard" => |this, args| Difference.in_place(this, vec![of([Dict::key(&args.one("object")?)?])]),
        "remove" => |this, args| {
            let item = Dict::key(&args.one("object")?)?;
            if !this.lazy_items()?.contains(&item) {
                fail!("{} is not in the set", item.quoted()?);
            }
            Difference.in_place(this, vec![of([item])])
        },
        "pop" => |this, args| {
            let first = this.change(|items| (!items.is_empty()).then(|| items.remove(0)))?;
            args.none(first.ok_or_else(|| Fault::new("the set is empty"))?)
        },
        "clear" => |this, args| args.none(this.change(Vec::clear)?),
        "issubset" => |this, args| Ok(is_subset(&this.lazy_items()?, &args.one("other")?.items()?)?.into()),
        "issuperset" => |this, args| Ok(is_subset(&args.one("other")?.items()?, &this.lazy_items()?)?.into()),
        "isdisjoint" => |this, args| Ok(Intersection.with_each(this, vec![args.one("other")?])?.is_empty().into()),
        _ => return None,
    })
}
