//! Tests of a value's type and contents.

use super::{Tests, plain};
use crate::python::plugins::Kind;
use crate::template::arguments::{Arg, Args};
use crate::template::fault::Result;
use crate::template::filters::{FILTERS, split_url};
use crate::template::foreign;
use crate::template::machine::reuse;
use crate::template::object::{Data, Python, Sentinel, Value, View};
use crate::template::python::compare;
use crate::template::python::methods::Function;
use crate::template::python::regex::regex_from;
use crate::template::python::regex_syntax;
use crate::template::python::sets::is_subset;
use crate::template::python::{access, arithmetic, strings};
use crate::template::table::Table;

pub const TESTS: Tests = &[
    ("defined", |value, args| plain(args, !is_undefined(value))),
    ("undefined", |value, args| plain(args, is_undefined(value))),
    ("none", |value, args| plain(args, value.is_none())),
    ("boolean", |value, args| plain(args, matches!(value.view(), View::Bool(_)))),
    ("true", |value, args| plain(args, matches!(value.view(), View::Bool(true)))),
    ("false", |value, args| plain(args, matches!(value.view(), View::Bool(false)))),
    ("integer", |value, args| plain(args, matches!(value.view(), View::Int(_)))),
    ("float", |value, args| plain(args, matches!(value.view(), View::Float(_)))),
    ("number", |value, args| plain(args, value.number().is_ok())),
    ("nan isnan", |value, args| plain(args, value.number().is_ok_and(f64::is_nan))),
    ("string", |value, args| plain(args, matches!(value.view(), View::Str(_)))),
    ("mapping", |value, args| plain(args, value.as_dict().is_some())),
    ("iterable", |value, args| plain(args, value.length().is_ok())),
    ("sequence", |value, args| plain(args, value.length().is_ok() && value.type_name() != "set")),
    ("callable", |value, args| {
        plain(
            args,
            value.downcast_object_ref::<Function>().is_some() || access::is_macro(value) || access::is_loop(value),
        )
    }),
    ("escaped", |value, args| plain(args, value.is_safe())),
    ("lower", |value, args| plain(args, strings::is_lower(&value.text()?))),
    ("upper", |value, args| plain(args, strings::is_upper(&value.text()?))),
    ("odd", |value, args| plain(args, leaves(value, &2.into(), 1)?)),
    ("even", |value, args| plain(args, leaves(value, &2.into(), 0)?)),
    ("divisibleby", |value, args| leaves(value, &args.one("num")?, 0)),
    ("== eq equalto", |value, args| compare::holds(value, "==", &args.one("other")?)),
    ("!= ne", |value, args| compare::holds(value, "!=", &args.one("other")?)),
    ("< lt lessthan", |value, args| compare::holds(value, "<", &args.one("other")?)),
    ("<= le", |value, args| compare::holds(value, "<=", &args.one("other")?)),
    ("> gt greaterthan", |value, args| compare::holds(value, ">", &args.one("other")?)),
    (">= ge", |value, args| compare::holds(value, ">=", &args.one("other")?)),
    ("sameas", same_as),
    ("in", |value, args| compare::contains(&args.one("seq")?, value)),
    ("contains", |value, args| {
        value.as_list().map(|_| value.members()).transpose()?;
        compare::contains(value, &args.one("value")?)
    }),
    ("subset issubset", |value, args| is_subset(&value.items()?, &args.one("b")?.items()?)),
    ("superset issuperset", |value, args| is_subset(&args.one("b")?.items()?, &value.items()?)),
    ("any", |value, args| plain(args, holds_one_that_is(value, true)?)),
    ("all", |value, args| plain(args, !holds_one_that_is(value, false)?)),
    ("truthy", truthy),
    ("falsy", |value, args| truthy(value, args).map(|verdict| !verdict)),
    ("match", |value, args| matches(value, args.bind(REGEX_ARGUMENTS)?, "match")),
    ("search", |value, args| matches(value, args.bind(REGEX_ARGUMENTS)?, "search")),
    ("regex", regex),
    ("uri", has_scheme),
    ("url", |value, args| Ok(has_scheme(value, args)? && is_locator(value.string()?))),
    ("urn", |value, args| {
        plain(args, value.as_str().is_some_and(|text| split_url(text)[0].eq_ignore_ascii_case("urn")))
    }),
    ("filter", |value, args| exists(Kind::Filter, &FILTERS, value, args)),
    ("test", |value, args| exists(Kind::Test, &super::TESTS, value, args)),
    ("vault_encrypted", |value, args| {
        Ok(value.as_str().is_some_and(|text| args.scope.engine().vaulted_form(text).is_some()))
    }),
];

/// The items after it are not looked at.
fn holds_one_that_is(items: &Value, wanted: bool) -> Result<bool> {
    items.lazy_items()?.iter().try_fold(false, |found, item| Ok(found || item.truth()? == wanted))
}

fn exists<T: Copy>(kind: Kind, table: &Table<T>, name: &Value, args: Args) -> Result<bool> {
    let found = foreign::native(kind, table, name.string()?, args.scope).is_ok();
    // A role may yet bring it.
    reuse::note_unsteady();
    plain(args, found)
}

const REGEX_ARGUMENTS: [&str; 3] = ["pattern", "ignorecase", "multiline"];

fn is_undefined(value: &Value) -> bool {
    value.lacks_value() || matches!(value.view(), View::Sentinel(Sentinel::Blank))
}

fn leaves(value: &Value, divisor: &Value, remainder: i64) -> Result<bool> {
    compare::equal(&arithmetic::apply(value, "%", divisor)?, &remainder.into())
}

fn same_as(value: &Value, args: Args) -> Result<bool> {
    let other = args.one("other")?;
    Ok(match (value.view(), other.view()) {
        (View::List(a), View::List(b)) => std::ptr::eq(a, b),
        (View::Dict(a), View::Dict(b)) => std::ptr::eq(a, b),
        _ => value.type_name() == other.type_name() && compare::equal(value, &other)?,
    })
}

fn truthy(value: &Value, args: Args) -> Result<bool> {
    let [convert] = args.bind(["convert_bool"])?;
    let spelled = value.as_str().filter(|_| convert.flag()).and_then(|text| Data::from(text).to_bool());
    Ok(spelled.unwrap_or(value.is_true()))
}

fn regex(value: &Value, args: Args) -> Result<bool> {
    let [pattern, ignore_case, multiline, kind] = args.bind(["pattern", "ignorecase", "multiline", "match_type"])?;
    matches(value, [pattern, ignore_case, multiline], kind.choice(&["search", "match", "fullmatch"])?)
}

fn matches(value: &Value, [pattern, ignore_case, multiline]: [Arg; 3], kind: &str) -> Result<bool> {
    let pattern = pattern.or("").string()?.to_owned();
    let pattern = if kind == "fullmatch" { regex_syntax::to_the_end(&pattern) } else { pattern };
    let (regex, text) = (regex_from(&pattern, &ignore_case, &multiline)?, value.text()?);
    Ok(if kind == "search" { regex.is_found(&text) } else { regex.matches_start(&text) }?)
}

fn has_scheme(value: &Value, args: Args) -> Result<bool> {
    let [schemes] = args.bind(["schemes"])?;
    let Some([scheme, ..]) = value.as_str().map(split_url) else { return Ok(false) };
    schemes.given().map_or(Ok(true), |schemes| compare::contains(schemes, &scheme.to_lowercase().into()))
}

fn is_locator(url: &str) -> bool {
    let [scheme, authority, ..] = split_url(url);
    !authority.is_empty() || scheme == "file"
}
