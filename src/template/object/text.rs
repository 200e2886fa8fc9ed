//! Python's `str()`, `repr()` and type names.

use super::{Data, Flavor, Python, Sentinel, Value, View};
use crate::template::fault::{Result, nested};

pub fn plain(value: &Value) -> Result<String> {
    Ok(match value.view() {
        View::Str(text) => text.to_owned(),
        View::Date(date) => date.to_string(),
        View::Interval(interval) => interval.to_string(),
        View::Sentinel(Sentinel::Blank) => String::new(),
        _ => quoted(value)?,
    })
}

pub fn quoted(value: &Value) -> Result<String> {
    Ok(match value.view() {
        View::None => "None".into(),
        View::Bool(flag) => Data::Bool(flag).to_string(),
        View::Int(number) => number.to_string(),
        View::Float(number) => Data::Float(number).to_string(),
        View::Str(text) => Data::from(text).repr().to_string(),
        View::Bytes(bytes) => format!("b'{}'", bytes.escape_ascii()).replace("\\\"", "\""),
        View::List(list) => {
            let items = || nested(|| list.lazy_items()?.iter().map(quoted).collect::<Result<Vec<_>>>());
            match list.flavor {
                Flavor::List => format!("[{}]", items()?.join(", ")),
                Flavor::Tuple | Flavor::Group => {
                    format!("({}{})", items()?.join(", "), if list.len() == 1 { "," } else { "" })
                }
                Flavor::Range { start, stop, step: 1 } => format!("range({start}, {stop})"),
                Flavor::Range { start, stop, step } => format!("range({start}, {stop}, {step})"),
            }
        }
        View::Dict(dict) => {
            let entry = |(key, value): (&Value, &Value)| Ok(format!("{}: {}", quoted(key)?, quoted(value)?));
            let entries = nested(|| dict.lazy_entries()?.iter().map(entry).collect::<Result<Vec<_>>>())?;
            format!("{{{}}}", entries.join(", "))
        }
        View::Date(date) => date.repr(),
        View::Interval(interval) => format!("datetime.timedelta(seconds={})", interval.seconds()),
        View::Sentinel(Sentinel::Omit) => "<<Omit>>".into(),
        View::Sentinel(Sentinel::Blank) => "Undefined".into(),
        View::Fault(fault) => return Err(fault.clone()),
        View::Other => value.to_string(),
    })
}

pub fn type_name(view: View) -> &'static str {
    match view {
        View::None => "NoneType",
        View::Bool(_) => "bool",
        View::Int(_) => "int",
        View::Float(_) => "float",
        View::Str(_) => "str",
        View::Bytes(_) => "bytes",
        View::List(list) => match list.flavor {
            Flavor::List => "list",
            Flavor::Tuple | Flavor::Group => "tuple",
            Flavor::Range { .. } => "range",
        },
        View::Dict(dict) => dict.type_name(),
        View::Date(date) => date.time.map_or("date", |_| "datetime"),
        View::Interval(_) => "timedelta",
        View::Sentinel(Sentinel::Omit) => "_OmitType",
        View::Sentinel(Sentinel::Blank) => "Undefined",
        View::Fault(_) => "UndefinedMarker",
        View::Other => "object",
    }
}
