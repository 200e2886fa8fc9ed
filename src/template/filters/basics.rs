//! Defaults, choices, types and time.

use jiff::Timestamp;
use jiff::tz::Offset;

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Missing, Result, fail};
use crate::template::object::{Python, Value, View};
use crate::template::python::dates::{from_seconds, time_at};
use crate::template::python::numbers::parse_float;
use crate::template::python::time_text::{parse_time, strftime};

pub const FILTERS: Filters = &[
    ("default d", default),
    ("mandatory", mandatory),
    ("ternary", ternary),
    ("bool", boolean),
    ("type_debug", |value, args| args.none(if value.is_safe() { "Markup" } else { value.type_name() })),
    ("strftime", format_time),
    ("to_datetime", to_datetime),
];

fn default(value: &Value, args: Args) -> Result<Value> {
    let [fallback, also_if_false] = args.bind(["default_value", "boolean"])?;
    let falls_back = value.lacks_value() || (also_if_false.flag() && !value.truth()?);
    Ok(if falls_back { fallback.or("") } else { value.clone() })
}

fn mandatory(value: &Value, args: Args) -> Result<Value> {
    let [message] = args.bind(["msg"])?;
    match (value.view(), message.given()) {
        (View::Fault(fault), Some(message)) if fault.is_undefined() => Err(Fault::new(message.text()?)),
        (View::Fault(fault), None) if let Some(Missing::Variable(name)) = fault.missing.as_deref() => {
            fail!("Mandatory variable '{name}' not defined.")
        }
        (View::Fault(fault), None) if fault.is_undefined() => fail!("{}", fault.diagnostic.message),
        _ => Ok(value.clone()),
    }
}

fn ternary(value: &Value, args: Args) -> Result<Value> {
    let [if_true, if_false, if_none] = args.bind(["true_val", "false_val", "none_val"])?;
    let (if_true, if_false) = (if_true.required()?, if_false.required()?);
    Ok(match if_none.given() {
        Some(if_none) if value.is_none() => if_none.clone(),
        _ if value.truth()? => if_true,
        _ => if_false,
    })
}

fn boolean(value: &Value, args: Args) -> Result<Value> {
    args.none(match value.view() {
        View::Str(text) => ["yes", "on", "1", "true"].iter().any(|word| text.eq_ignore_ascii_case(word)),
        _ => value.number().is_ok_and(|number| number == 1.0),
    })
}

fn format_time(format: &Value, args: Args) -> Result<Value> {
    let [second, utc] = args.bind(["second", "utc"])?;
    let time = match second.given() {
        None => Timestamp::now(),
        Some(second) => from_seconds(second.as_str().and_then(parse_float).map_or_else(|| second.number(), Ok)?)?,
    };
    Ok(strftime(format.string()?, &time_at(time, utc.flag().then(|| Offset::UTC.into())))?.into())
}

fn to_datetime(text: &Value, args: Args) -> Result<Value> {
    let [format] = args.bind(["format"])?;
    parse_time(text.string()?, &format.string_or("%Y-%m-%d %H:%M:%S")?)
}
