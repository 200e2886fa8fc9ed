//! Python's operators, and Jinja's `~`.

use jiff::SignedDuration;

use super::{compare, format, markup, sets};
use crate::template::fault::{Fault, Result, bounded, bounded_text, fail, fault, joined};
use crate::template::object::{Flavor, List, Python, Value, View, int};
use crate::value::{Date, Interval};

pub fn negative(value: &Value) -> Result<Value> {
    match value.view() {
        View::Float(number) => Ok((-number).into()),
        View::Int(_) | View::Bool(_) => value.integer()?.checked_neg().map(int).ok_or_else(overflow),
        View::Interval(interval) => Ok(Value::from_object(Interval(-interval.0))),
        _ => Err(value.mismatch("a number")),
    }
}

pub fn apply(left: &Value, operator: &str, right: &Value) -> Result<Value> {
    use View::{Bool, Float, Int};
    Ok(match (left.usable()?.view(), operator, right.usable()?.view()) {
        (_, "~", _) => joined(&[left.text()?, right.text()?], "")?.into(),
        (View::Str(_), "%", _) => format::percent(left, right)?,
        (Int(_) | Bool(_), _, Int(_) | Bool(_)) => integers(left.integer()?, operator, right.integer()?)?,
        (Int(_) | Bool(_) | Float(_), _, Int(_) | Bool(_) | Float(_)) => {
            floats(left.number()?, operator, right.number()?)?.into()
        }
        (View::Str(_), "+", View::Str(_)) if left.is_safe() || right.is_safe() => {
            markup::join(&[left.clone(), right.clone()], "")?
        }
        (View::Str(a), "+", View::Str(b)) => joined(&[a, b], "")?.into(),
        (View::Bytes(a), "+", View::Bytes(b)) => {
            bounded_text(a.len() + b.len())?;
            Value::from_bytes([a, b].concat())
        }
        (View::List(a), "-", View::List(b)) if a.is_set() && b.is_set() => {
            sets::of(sets::Operation::Difference.apply(a.lazy_items()?, b.lazy_items()?)?)
        }
        (View::List(set), ..) | (.., View::List(set)) if set.is_set() => fail!("a set has no operator {operator}"),
        (View::List(a), "+", View::List(b)) if a.is_like(b) && left.type_name() != "range" => {
            bounded((left.length()? + right.length()?) as i128)?;
            List::of(plain_flavor(a), [a.lazy_items()?, b.lazy_items()?].concat())
        }
        (View::Str(_) | View::Bytes(_) | View::List(_), "*", Int(_) | Bool(_)) => repeat(left, right.integer()?)?,
        (Int(_) | Bool(_), "*", View::Str(_) | View::Bytes(_) | View::List(_)) => repeat(right, left.integer()?)?,
        (View::Date(a), "-", View::Date(b)) => Value::from_object(Interval(compare::between(a, b)?)),
        (View::Date(date), "+", View::Interval(by)) | (View::Interval(by), "+", View::Date(date)) => shift(date, by.0)?,
        (View::Date(date), "-", View::Interval(by)) => shift(date, -by.0)?,
        (View::Interval(a), "+" | "-", View::Interval(b)) => {
            let sum = if operator == "+" { a.0.checked_add(b.0) } else { a.0.checked_sub(b.0) };
            Value::from_object(Interval(sum.ok_or_else(overflow)?))
        }
        (View::Interval(a), "/" | "//", View::Interval(b)) => integers(a.0.as_micros(), operator, b.0.as_micros())?,
        (View::Interval(a), "%", View::Interval(b)) => {
            let rest = integers(a.0.as_micros(), operator, b.0.as_micros())?.integer()?;
            Value::from_object(Interval(SignedDuration::from_micros(rest as i64)))
        }
        (Int(_) | Float(_), "*", View::Interval(_)) => apply(right, operator, left)?,
        (View::Interval(a), "*" | "/" | "//", Int(_) | Float(_)) => {
            let micros = floats(a.0.as_micros() as f64, operator, right.number()?)?.round_ties_even();
            let fits = micros.abs() < i64::MAX as f64;
            Value::from_object(Interval(fits.then(|| SignedDuration::from_micros(micros as i64)).ok_or_else(overflow)?))
        }
        _ => fail!("unsupported operand types for {operator}: '{}' and '{}'", left.type_name(), right.type_name()),
    })
}

pub fn overflow() -> Fault {
    Fault::new("the result is too large: integers have 128 bits")
}

fn plain_flavor(list: &List) -> Flavor {
    if list.is_tuple() { Flavor::Tuple } else { Flavor::List }
}

fn integers(a: i128, operator: &str, b: i128) -> Result<Value> {
    // Python rounds a quotient down, so a remainder has the divisor's sign.
    let remainder = || a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest });
    let result = match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "//" if b != 0 => remainder().and_then(|rest| a.checked_sub(rest)?.checked_div(b)),
        "%" if b != 0 => remainder(),
        "**" if b >= 0 => u32::try_from(b).ok().and_then(|power| a.checked_pow(power)),
        _ => return floats(a as f64, operator, b as f64).map(Value::from),
    };
    result.map(int).ok_or_else(overflow)
}

fn floats(a: f64, operator: &str, b: f64) -> Result<f64> {
    let remainder = match a % b {
        0.0 => 0.0_f64.copysign(b),
        rest if (rest < 0.0) != (b < 0.0) => rest + b,
        rest => rest,
    };
    Ok(match operator {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "**" if a.powf(b).is_finite() || !a.is_finite() || !b.is_finite() => a.powf(b),
        "**" => fail!("{a} ** {b} has no result that is a finite real number"),
        _ if b == 0.0 => fail!("division by zero"),
        "/" => a / b,
        "//" => ((a - remainder) / b).round(),
        _ => remainder,
    })
}

fn repeat(sequence: &Value, times: i128) -> Result<Value> {
    let length = bounded(times.saturating_mul(sequence.length()? as i128))?;
    Ok(match sequence.view() {
        View::List(list) => List::of(plain_flavor(list), list.lazy_items()?.into_iter().cycle().take(length).collect()),
        View::Bytes(bytes) => Value::from_bytes(bytes.iter().copied().cycle().take(length).collect()),
        _ => markup::like(sequence, sequence.string()?.chars().cycle().take(length).collect::<String>().into()),
    })
}

fn shift(date: &Date, by: SignedDuration) -> Result<Value> {
    let moved = date.civil().checked_add(by).map_err(fault)?;
    Ok(Value::from_object(Date { day: moved.date(), time: date.time.map(|_| moved.time()), fold: false, ..*date }))
}
