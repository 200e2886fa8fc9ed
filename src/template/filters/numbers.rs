//! Numbers, sizes and chance.

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Python, Value, View, int, list};
use crate::template::python::access;
use crate::template::python::arithmetic::overflow;
use crate::template::python::numbers::{self, parse_float, parse_int};
use crate::template::python::random::Random;
use crate::value::{Interval, SIZE_PREFIXES, parse_size};

pub const FILTERS: Filters = &[
    ("int", to_int),
    ("float", to_float),
    ("abs", absolute),
    ("round", round),
    ("pow", |value, args| real(value.number()?.powf(args.one("y")?.number()?))),
    ("log", log),
    ("root", root),
    ("random", random),
    ("shuffle", shuffle),
    ("human_readable", human_readable),
    ("human_to_bytes", human_to_bytes),
    ("filesizeformat", filesizeformat),
];

/// Python's `float()`.
fn float(value: &Value) -> Result<f64> {
    value.as_str().and_then(parse_float).map_or_else(|| value.number(), Ok)
}

fn truncated(number: f64) -> Result<Value> {
    if number.abs() < i128::MAX as f64 { Ok(int(number as i128)) } else { Err(overflow()) }
}

fn real(number: f64) -> Result<Value> {
    if number.is_finite() { Ok(number.into()) } else { fail!("the result is not a finite real number") }
}

fn absolute(value: &Value, args: Args) -> Result<Value> {
    args.none(match value.view() {
        View::Interval(interval) => Value::from_object(Interval(interval.0.abs())),
        View::Float(number) => number.abs().into(),
        _ => int(value.number().and(value.integer())?.checked_abs().ok_or_else(overflow)?),
    })
}

fn to_float(value: &Value, args: Args) -> Result<Value> {
    let [default] = args.bind(["default"])?;
    Ok(float(access::unless_blank(value)?).map_or(default.or(0.0), Value::from))
}

fn to_int(value: &Value, args: Args) -> Result<Value> {
    access::unless_blank(value)?;
    let [default, base] = args.bind(["default", "base"])?;
    let base = u32::try_from(base.integer_or(10)?).unwrap_or(1);
    match value.as_str().map_or(value.integer().ok(), |text| parse_int(text, base)) {
        Some(number) => Ok(int(number)),
        None => float(value).ok().filter(|number| number.is_finite()).map_or_else(|| Ok(default.or(0)), truncated),
    }
}

fn round(value: &Value, args: Args) -> Result<Value> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let (digits, number) = (precision.integer_or(0)?.clamp(-400, 400) as i32, value.number()?);
    let scale = 10_f64.powi(digits);
    match (method.choice(&["common", "ceil", "floor"])?, value.view()) {
        ("ceil", _) => real((number * scale).ceil() / scale + 0.0),
        ("floor", _) => real((number * scale).floor() / scale),
        (_, View::Float(_)) => Ok(numbers::round(number, digits).into()),
        _ if digits >= 0 => Ok(int(value.integer()?)),
        _ => truncated(numbers::round(number, digits)),
    }
}

fn log(value: &Value, args: Args) -> Result<Value> {
    let [base] = args.bind(["base"])?;
    let (number, base) = (value.number()?, base.or(std::f64::consts::E).number()?);
    if base <= 0.0 {
        fail!("the base must be above 0");
    }
    real(if base == 10.0 { number.log10() } else { number.ln() / base.ln() })
}

fn root(value: &Value, args: Args) -> Result<Value> {
    let [base] = args.bind(["base"])?;
    let (number, base) = (value.number()?, float(&base.or(2))?);
    real(if base == 2.0 { number.sqrt() } else { number.powf(1.0 / base) })
}

fn random(value: &Value, args: Args) -> Result<Value> {
    let [start, step, seed] = args.bind(["start", "step", "seed"])?;
    let mut random = Random::new(seed.given())?;
    if let Ok(end) = value.integer() {
        let (start, step) = (start.integer_or(0)?, if step.flag() { step.integer()? } else { 1 });
        let span = end.checked_sub(start).and_then(|span| span.checked_add(step - step.signum()));
        let count = span.and_then(|span| span.checked_div(step)).ok_or_else(overflow)?;
        return Ok(int(start + step * random.below(count.max(0) as u128)? as i128));
    }
    if start.flag() || step.flag() {
        fail!("'start' and 'step' go only with a number");
    }
    let index = random.index(value.length()?)?;
    access::item(value, &index.into())
}

fn shuffle(value: &Value, args: Args) -> Result<Value> {
    let [seed] = args.bind(["seed"])?;
    let mut random = Random::new(seed.given().filter(|seed| seed.is_true()))?;
    let Ok(mut items) = value.lazy_items() else { return Ok(value.clone()) };
    for last in (1..items.len()).rev() {
        items.swap(last, random.index(last + 1)?);
    }
    Ok(list(items))
}

fn human_readable(value: &Value, args: Args) -> Result<Value> {
    let [in_bits, unit] = args.bind(["isbits", "unit"])?;
    let (size, unit) = (value.number()?, unit.optional_string()?.map(|unit| unit.to_uppercase()));
    let scale = |power: usize| 1024_f64.powi(power as i32);
    let fits = |power: &usize| match &unit {
        Some(unit) => unit == SIZE_PREFIXES[*power].0,
        None => size >= scale(*power),
    };
    let suffix = if in_bits.flag() { "bits" } else { "Bytes" };
    Ok(match (1..SIZE_PREFIXES.len()).rfind(fits) {
        Some(power) => format!("{:.2} {}{}", size / scale(power), SIZE_PREFIXES[power].0, &suffix[..1]),
        None => format!("{size:.2} {suffix}"),
    }
    .into())
}

fn human_to_bytes(value: &Value, args: Args) -> Result<Value> {
    let [default_unit, in_bits] = args.bind(["default_unit", "isbits"])?;
    let text = value.text()?;
    let unreadable = || Fault::new(format!("'{text}' is not a size")).help("write it like 512, 10M or 1.5 GB");
    truncated(parse_size(&text, &default_unit.string_or("B")?, in_bits.flag()).ok_or_else(unreadable)?)
}

fn filesizeformat(value: &Value, args: Args) -> Result<Value> {
    let [binary] = args.bind(["binary"])?;
    Ok(minijinja_contrib::filters::filesizeformat(float(value)?.trunc(), Some(binary.flag())).into())
}
