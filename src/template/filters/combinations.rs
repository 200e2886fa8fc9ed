//! Filters that put several lists together: sets, zips and products.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Result, bounded, fail};
use crate::template::object::{Python, Value, list, tuple};
use crate::template::python::sets::Operation;

pub const FILTERS: Filters = &[
    ("union", |value, args| set_operation(value, args, Operation::Union)),
    ("intersect", |value, args| set_operation(value, args, Operation::Intersection)),
    ("difference", |value, args| set_operation(value, args, Operation::Difference)),
    ("symmetric_difference", |value, args| set_operation(value, args, Operation::SymmetricDifference)),
    ("zip", zip),
    ("zip_longest", |value, mut args| {
        let fill = args.take("fillvalue").or(());
        Ok(tuples(zip_longest(&operands(value, args)?, &fill)))
    }),
    ("product", repeated_product),
    ("permutations", |value, args| arrangements(value, args, true)),
    ("combinations", |value, args| arrangements(value, args, false)),
    ("subelements", subelements),
];

type Rows = Vec<Vec<Value>>;

fn tuples(rows: Rows) -> Value {
    list(rows.into_iter().map(tuple))
}

fn operands(first: &Value, args: Args) -> Result<Rows> {
    [first].into_iter().chain(&args.rest()?).map(Python::items).collect()
}

fn set_operation(first: &Value, args: Args, operation: Operation) -> Result<Value> {
    operation.apply(first.items()?, args.one("b")?.items()?).map(list)
}

fn zip(value: &Value, mut args: Args) -> Result<Value> {
    let strict = args.take("strict").flag();
    let lists = operands(value, args)?;
    let shortest = lists.iter().map(Vec::len).min().unwrap_or(0);
    if strict && lists.iter().any(|list| list.len() != shortest) {
        fail!("the lists differ in length");
    }
    Ok(list((0..shortest).map(|index| tuple(lists.iter().map(|list| &list[index])))))
}

pub fn zip_longest(lists: &[Vec<Value>], fill: &Value) -> Rows {
    let longest = lists.iter().map(Vec::len).max().unwrap_or(0);
    (0..longest).map(|index| lists.iter().map(|list| list.get(index).unwrap_or(fill).clone()).collect()).collect()
}

fn repeated_product(value: &Value, mut args: Args) -> Result<Value> {
    let repeat = args.take("repeat").integer_or(1)?;
    let lists = operands(value, args)?;
    let count = bounded(repeat.saturating_mul(lists.len() as i128))?;
    Ok(tuples(product(lists.iter().cycle().take(count))?))
}

pub fn product<'a>(lists: impl IntoIterator<Item = &'a Vec<Value>>) -> Result<Rows> {
    lists.into_iter().try_fold(vec![Vec::new()], |rows: Rows, list| {
        bounded(rows.len() as i128 * list.len() as i128 * (rows.first().map_or(0, Vec::len) as i128 + 1))?;
        Ok(rows.iter().flat_map(|row| list.iter().map(|item| row.iter().chain([item]).cloned().collect())).collect())
    })
}

fn arrangements(value: &Value, args: Args, order_matters: bool) -> Result<Value> {
    let [size] = args.bind(["r"])?;
    let items = value.items()?;
    let size = if order_matters { size.integer_or(items.len() as i128)? } else { size.integer()? };
    let mut rows: Vec<Vec<usize>> = vec![Vec::new()];
    for filled in 0..bounded(size)?.min(items.len() + 1) {
        bounded(rows.len() as i128 * (items.len() - filled) as i128)?;
        let extended = |row: &Vec<usize>, next: usize| {
            let is_free = if order_matters { !row.contains(&next) } else { row.last().is_none_or(|last| *last < next) };
            is_free.then(|| [row, &[next][..]].concat())
        };
        rows = rows.iter().flat_map(|row| (0..items.len()).filter_map(|next| extended(row, next))).collect();
    }
    Ok(list(rows.into_iter().map(|row| tuple(row.into_iter().map(|index| &items[index])))))
}

fn subelements(value: &Value, args: Args) -> Result<Value> {
    let [path, skip_missing] = args.bind(["subelements", "skip_missing"])?;
    let elements = match value.as_dict() {
        Some(dict) => dict.entries()?.into_values().collect(),
        None => value.as_list().ok_or_else(|| value.mismatch("a list of dictionaries"))?.lazy_items()?,
    };
    let (path, mut pairs) = (path.required()?, Vec::new());
    if path.as_list().is_none() && path.as_str().is_none() {
        return Err(path.mismatch("a dotted path or a list of keys"));
    }
    for element in elements {
        let items = items_under(&element, &path, skip_missing.flag())?;
        pairs.extend(items.into_iter().map(|item| tuple([element.clone(), item])));
    }
    Ok(list(pairs))
}

/// The list that a dotted path, or a list of keys, names inside an element.
pub fn items_under(element: &Value, path: &Value, skip_missing: bool) -> Result<Vec<Value>> {
    let keys = path.as_str().map_or_else(|| path.items(), |path| Ok(path.split('.').map(Value::from).collect()))?;
    let mut inner = element.clone();
    for key in &keys {
        inner = match inner.mapping()?.get(key)? {
            Some(found) => found,
            None if skip_missing => return Ok(Vec::new()),
            None => fail!("an item has no key {}; 'skip_missing' passes over such items", key.quoted()?),
        };
    }
    inner.as_list().ok_or_else(|| inner.mismatch(&format!("a list under '{path}'")))?.lazy_items()
}
