//! JMESPath. The `jmespath` crate parses it; its own evaluator would sort every mapping's keys and
//! need all of `hostvars` rendered, so queries are evaluated here, on the template's values.

use jmespath::ast::{Ast, Comparator};

use crate::template::arguments::Args;
use crate::template::fault::{Result, fail, fault, nested, with_stack};
use crate::template::object::{Data, Entries, Python, Value, View, dict, export_strictly, int, list};
use crate::template::python::numbers::{parse_float, parse_int};
use crate::template::python::{access, arithmetic, compare};
use crate::template::scope::Scope;
use crate::value::{JsonStyle, to_value};

/// The crate's parser recurses without a limit of its own.
const MAX_LENGTH: usize = 10_000;
const STACK_PER_BYTE: usize = 8 << 10;

pub fn json_query(value: &Value, args: Args) -> Result<Value> {
    let (scope, text) = (args.scope, args.one("expr")?);
    let text = quote_bare_literals(text.string()?);
    if text.len() > MAX_LENGTH {
        fail!("the query is longer than {MAX_LENGTH} characters");
    }
    with_stack(text.len() * STACK_PER_BYTE, || Query { scope }.evaluate(&jmespath::parse(&text).map_err(fault)?, value))
}

/// Python's JMESPath still reads `` `name` `` as a string.
fn quote_bare_literals(query: &str) -> String {
    let parts: Vec<&str> = query.split('`').collect();
    let respell = |(index, part): (usize, &&str)| {
        let is_bare = index % 2 == 1 && index + 1 < parts.len() && serde_json::from_str::<Data>(part).is_err();
        if is_bare { format!("\"{}\"", part.trim_start()) } else { part.to_string() }
    };
    parts.iter().enumerate().map(respell).collect::<Vec<_>>().join("`")
}

struct Query<'a> {
    scope: &'a Scope,
}

/// Unlike in Python, 0 is true.
fn is_true(value: &Value) -> bool {
    value.is_number() || value.is_true()
}

fn type_of(value: &Value) -> &'static str {
    match value.view() {
        View::None => "null",
        View::Bool(_) => "boolean",
        View::Int(_) | View::Float(_) => "number",
        View::List(_) => "array",
        View::Dict(_) => "object",
        _ => "string",
    }
}

fn array(value: &Value) -> Result<Vec<Value>> {
    value.as_list().ok_or_else(|| value.mismatch("a list")).and_then(|_| value.items())
}

impl Query<'_> {
    fn evaluate(&self, node: &Ast, current: &Value) -> Result<Value> {
        nested(|| self.step(node, current)?.unwrap_or(().into()).usable().cloned())
    }

    /// `None` where the node does not apply to the value.
    fn step(&self, node: &Ast, current: &Value) -> Result<Option<Value>> {
        let here = |node: &Ast| self.evaluate(node, current);
        let items_of = |node: &Ast| here(node).and_then(|found| found.as_list().map(|_| found.items()).transpose());
        Ok(match node {
            Ast::Identity { .. } => Some(current.clone()),
            Ast::Literal { value, .. } => Some(self.scope.import(&to_value(value).map_err(fault)?)?),
            Ast::Field { name, .. } => current.as_dict().map(|dict| dict.field(name)).transpose()?.flatten(),
            Ast::Index { idx, .. } => match current.as_list() {
                Some(items) if (-(items.len() as i64)..items.len() as i64).contains(&(*idx).into()) => {
                    Some(access::item(current, &(*idx).into())?)
                }
                _ => None,
            },
            Ast::Slice { start, stop, step, .. } => {
                let bounds = [&(*start).into(), &(*stop).into(), &(*step).into()];
                current.as_list().map(|_| access::slice(current, bounds)).transpose()?
            }
            Ast::Subexpr { lhs, rhs, .. } => Some(self.evaluate(rhs, &here(lhs)?)?),
            Ast::Projection { lhs, rhs, .. } => {
                let projected = items_of(lhs)?.map(|items| self.each(rhs, &items)).transpose()?;
                projected.map(|items| list(items.into_iter().filter(|item| !item.is_none())))
            }
            Ast::Flatten { node, .. } => {
                let spread = |item: Value| if item.as_list().is_some() { item.items() } else { Ok(vec![item]) };
                let parts = items_of(node)?.map(|items| items.into_iter().map(spread).collect::<Result<Vec<_>>>());
                parts.transpose()?.map(|parts| list(parts.concat()))
            }
            Ast::ObjectValues { node, .. } => {
                here(node)?.as_dict().map(|dict| dict.entries()).transpose()?.map(|entries| list(entries.into_values()))
            }
            Ast::Condition { predicate, then, .. } => is_true(&here(predicate)?).then(|| here(then)).transpose()?,
            Ast::Not { node, .. } => Some((!is_true(&here(node)?)).into()),
            Ast::And { lhs, rhs, .. } | Ast::Or { lhs, rhs, .. } => {
                let left = here(lhs)?;
                Some(if is_true(&left) == matches!(node, Ast::Or { .. }) { left } else { here(rhs)? })
            }
            Ast::Comparison { comparator, lhs, rhs, .. } => comparison(&here(lhs)?, comparator, &here(rhs)?)?,
            Ast::MultiList { .. } | Ast::MultiHash { .. } if current.is_none() => None,
            Ast::MultiList { elements, .. } => Some(list(elements.iter().map(here).collect::<Result<Vec<_>>>()?)),
            Ast::MultiHash { elements, .. } => {
                let entries = elements.iter().map(|pair| Ok((&pair.key, here(&pair.value)?)));
                Some(dict(entries.collect::<Result<Vec<_>>>()?))
            }
            Ast::Function { name, args, .. } => Some(match (name.as_str(), &args[..]) {
                ("map", [Ast::Expref { ast, .. }, items]) => list(self.each(ast, &array(&here(items)?)?)?),
                ("sort_by" | "min_by" | "max_by", [items, Ast::Expref { ast, .. }]) => {
                    let items = array(&here(items)?)?;
                    ranked(name, self.each(ast, &items)?, items)?
                }
                _ => function(name, &args.iter().map(here).collect::<Result<Vec<_>>>()?)?,
            }),
            Ast::Expref { .. } => fail!("'&' goes only in map, sort_by, min_by and max_by"),
        })
    }

    fn each(&self, node: &Ast, items: &[Value]) -> Result<Vec<Value>> {
        items.iter().map(|item| self.evaluate(node, item)).collect()
    }
}

fn comparison(left: &Value, comparator: &Comparator, right: &Value) -> Result<Option<Value>> {
    let is_alike = type_of(left) == type_of(right);
    let operator = match comparator {
        Comparator::Equal => return Ok(Some((is_alike && compare::equal(left, right)?).into())),
        Comparator::NotEqual => return Ok(Some((!is_alike || !compare::equal(left, right)?).into())),
        Comparator::LessThan => "<",
        Comparator::LessThanEqual => "<=",
        Comparator::GreaterThan => ">",
        Comparator::GreaterThanEqual => ">=",
    };
    let have_order = [left, right].iter().all(|value| matches!(type_of(value), "number" | "string"));
    have_order.then(|| compare::holds(left, operator, right).map(Value::from)).transpose()
}

/// `sort`, `min` and `max`, with or without `_by`.
fn ranked(name: &str, keys: Vec<Value>, items: Vec<Value>) -> Result<Value> {
    let sorted = compare::sort(keys.into_iter().zip(items).collect(), name.starts_with("max"))?;
    let mut items = sorted.into_iter().map(|(_, item)| item);
    Ok(if name.starts_with("sort") { list(items) } else { items.next().into() })
}

fn function(name: &str, arguments: &[Value]) -> Result<Value> {
    let sum = |items: &Value| array(items)?.iter().try_fold(0.into(), |sum, item| arithmetic::apply(&sum, "+", item));
    Ok(match (name, arguments) {
        ("type", [value]) => type_of(value).into(),
        ("length", [value]) => value.length()?.into(),
        ("contains", [whole, part]) => compare::contains(whole, part)?.into(),
        ("starts_with", [text, prefix]) => text.string()?.starts_with(prefix.string()?).into(),
        ("ends_with", [text, suffix]) => text.string()?.ends_with(suffix.string()?).into(),
        ("join", [glue, items]) => {
            array(items)?.iter().map(Python::string).collect::<Result<Vec<_>>>()?.join(glue.string()?).into()
        }
        ("keys", [value]) => list(value.mapping()?.keys()),
        ("values", [value]) => list(value.mapping()?.entries()?.into_values()),
        ("merge", [_, ..]) => {
            let layers = arguments.iter().map(|layer| layer.mapping()?.entries());
            dict(layers.collect::<Result<Vec<Entries>>>()?.into_iter().flatten())
        }
        ("sort" | "min" | "max", [items]) => ranked(name, array(items)?, array(items)?)?,
        ("reverse", [value]) => access::slice(value, [&().into(), &().into(), &(-1).into()])?,
        ("sum", [items]) => sum(items)?,
        ("avg", [items]) if items.length()? == 0 => ().into(),
        ("avg", [items]) => arithmetic::apply(&sum(items)?, "/", &items.length()?.into())?,
        ("abs", [number]) if number.number()? < 0.0 => arithmetic::negative(number)?,
        ("abs", [number]) => number.clone(),
        ("ceil", [number]) => int(number.number()?.ceil() as i128),
        ("floor", [number]) => int(number.number()?.floor() as i128),
        ("not_null", [_, ..]) => arguments.iter().find(|value| !value.is_none()).cloned().into(),
        ("to_array" | "to_string" | "to_number", [value]) if name.ends_with(type_of(value)) => value.clone(),
        ("to_array", [value]) => list([value]),
        ("to_string", [value]) => {
            let style = JsonStyle { item_separator: ",".into(), key_separator: ":".into(), ..JsonStyle::one_line() };
            style.write(&export_strictly(value)?).into()
        }
        ("to_number", [value]) => {
            value.as_str().and_then(|text| parse_int(text, 10).map(int).or(parse_float(text).map(Value::from))).into()
        }
        _ => fail!("JMESPath has no function '{name}' of {} arguments", arguments.len()),
    })
}
