//! What an unquoted scalar means in YAML 1.1: `yes`, `0644`, `1:30` and `2024-02-29` are not strings.

use std::sync::{Arc, LazyLock};

use fancy_regex::Regex;
use jiff::civil;
use jiff::tz::Offset;

use crate::value::{Date, Value};

/// `None` for a string. The error never repeats the text, which may be a secret.
pub fn resolve(text: &str) -> Result<Option<Value>, &'static str> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(Value::Bool(true)),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(Value::Bool(false)),
        ".nan" | ".NaN" | ".NAN" => Some(Value::Float(f64::NAN)),
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => None,
        _ if let Some(number) = integer(text)? => Some(number),
        _ if let Some(number) = float(text) => Some(Value::Float(number)),
        _ => timestamp(text)?,
    })
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|character| character == '_' || character.is_digit(radix))
}

/// The parts of `1:30:05`, or of a number with no colon.
fn base_sixty(text: &str) -> Option<Vec<&str>> {
    let parts: Vec<&str> = text.split(':').collect();
    let is_place = |part: &&str| matches!(part.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9']);
    let leads = text.starts_with(|first: char| first.is_ascii_digit()) && is_digits(parts[0], 10);
    (leads && parts[1..].iter().all(is_place)).then_some(parts)
}

fn integer(text: &str) -> Result<Option<Value>, &'static str> {
    let (negative, digits) = split_sign(text);
    let (radix, parts) = match digits.split_at_checked(2) {
        Some(("0b", rest)) => (2, vec![rest]),
        Some(("0x", rest)) => (16, vec![rest]),
        _ if digits.starts_with('0') => (8, vec![digits]),
        _ if let Some(parts) = base_sixty(digits) => (10, parts),
        _ => return Ok(None),
    };
    if parts[0].is_empty() || !is_digits(parts[0], radix) {
        return Ok(None);
    }
    let number = parts.iter().try_fold(0_i128, |sum, part| {
        sum.checked_mul(60)?.checked_add(i128::from_str_radix(&part.replace('_', ""), radix).ok()?)
    });
    let number = number.ok_or("this does not fit an integer of 128 bits")?;
    Ok(Some(Value::from(if negative { -number } else { number })))
}

fn float(text: &str) -> Option<f64> {
    let (negative, digits) = split_sign(text);
    let (whole, rest) = digits.split_once('.')?;
    let (fraction, exponent) = rest.split_at(rest.find(['e', 'E']).unwrap_or(rest.len()));
    let size = match whole {
        "" if matches!(rest, "inf" | "Inf" | "INF") => f64::INFINITY,
        _ if !is_digits(fraction, 10) => return None,
        _ if !exponent.is_empty() && (!exponent[1..].starts_with(['-', '+']) || exponent.contains('_')) => return None,
        "" if digits == text && !fraction.starts_with('_') => digits.replace('_', "").parse().ok()?,
        _ => match base_sixty(whole)?.as_slice() {
            [_] => digits.replace('_', "").parse().ok()?,
            _ if !exponent.is_empty() => return None,
            _ => digits
                .split(':')
                .try_fold(0.0, |sum, part| Some(sum * 60.0 + part.replace('_', "").parse::<f64>().ok()?))?,
        },
    };
    Some(if negative { -size } else { size })
}

static TIMESTAMP: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let clock = r"([0-9][0-9]?):([0-9]{2}):([0-9]{2})(?:\.([0-9]*))?";
    let zone = r"(Z|[-+])([0-9][0-9]?)?(?::([0-9]{2}))?";
    Regex::new(&format!(r"^([0-9]{{4}})-([0-9][0-9]?)-([0-9][0-9]?)(?:(?:[Tt]|[ \t]+){clock}(?:[ \t]*{zone})?)?$")).ok()
});

fn timestamp(text: &str) -> Result<Option<Value>, &'static str> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return Ok(None);
    }
    let Some(found) = TIMESTAMP.as_ref().and_then(|pattern| pattern.captures(text).ok()?) else { return Ok(None) };
    let part = |index| found.get(index).map(|part| part.as_str());
    let number = |index| part(index).and_then(|digits| digits.parse::<i8>().ok()).unwrap_or(0);
    let has_clock = part(4).is_some();
    if (!has_clock && text.len() != 10) || part(8).is_some_and(|sign| (sign == "Z") == part(9).is_some()) {
        return Ok(None);
    }
    let build = || {
        let day = civil::Date::new(part(1)?.parse().ok().filter(|year| *year > 0)?, number(2), number(3)).ok()?;
        let micros: i32 = format!("{:0<6.6}", part(7).unwrap_or("")).parse().ok()?;
        let time = civil::Time::new(number(4), number(5), number(6), micros * 1000).ok()?;
        let seconds = (i32::from(number(9)) * 60 + i32::from(number(10))) * 60;
        let offset = Offset::from_seconds(if part(8) == Some("-") { -seconds } else { seconds }).ok()?;
        Some(Date { day, time: has_clock.then_some(time), zone: part(8).map(|_| offset.into()), fold: false })
    };
    build().map(|date| Some(Value::Date(Arc::new(date)))).ok_or("this looks like a date, but there is no such date")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_mean_what_they_mean_to_pyyaml() {
        let table = [
            ("yes", "True"),
            ("Off", "False"),
            ("~", "None"),
            ("0", "0"),
            ("0644", "420"),
            ("-0x1F", "-31"),
            ("0b1_01", "5"),
            ("1_000", "1000"),
            ("1:30", "90"),
            ("18446744073709551615", "18446744073709551615"),
            ("1.10", "1.1"),
            ("08.5", "8.5"),
            ("1.", "1.0"),
            (".5", "0.5"),
            ("1.0e+3", "1000.0"),
            ("1:30.5", "90.5"),
            ("-.inf", "-inf"),
            ("2024-02-29", "2024-02-29"),
            ("2001-12-14t21:59:43.10-05:00", "2001-12-14 21:59:43.100000-05:00"),
        ];
        for (text, expected) in table {
            assert_eq!(resolve(text).unwrap().unwrap().to_string(), expected, "{text}");
        }
        for text in "y nO 089 0o7 0x 1e3 1.0e3 -.5 . - 1.2.3 80:80 0:30 2024-2-9 10.0.0.1 1é".split(' ') {
            assert_eq!(resolve(text), Ok(None), "{text}");
        }
        assert!(resolve("2023-02-29").is_err());
    }

    proptest::proptest! {
        #[test]
        fn integers_come_back(number: i64) {
            assert_eq!(resolve(&number.to_string()), Ok(Some(Value::Int(number))));
        }
    }
}
