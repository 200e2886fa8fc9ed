//! Python's `str()`, `repr()` and type names.

use minijinja::value::ValueKind;

use super::export::{unstorable, untouched};
use super::{Clock, Data, Flavor, Imported, Python, Record, Sentinel, Value, View};
use crate::template::fault::{Result, expanding};
use crate::template::globals::Cycler;
use crate::template::python::access;
use crate::template::python::methods::{Bound, Function};

pub fn plain(value: &Value) -> Result<String> {
    Ok(match value.view() {
        View::Str(text) => text.to_owned(),
        View::Date(date) => date.to_string(),
        View::Clock(Clock(time)) => time.iso_clock(None),
        View::Zone(zone) => zone.name(),
        View::Interval(interval) => interval.to_string(),
        View::Sentinel(Sentinel::Blank) => String::new(),
        View::Other if let Some(Imported { output, .. }) = value.downcast_object_ref() => plain(output)?,
        _ => quoted(value)?,
    })
}

pub fn quoted(value: &Value) -> Result<String> {
    show(value, false)
}

/// A list or a dictionary among other text, where tuples are lists and `omit` leaves no trace.
pub fn as_output(value: &Value) -> Result<String> {
    show(value, true)
}

fn show(value: &Value, is_output: bool) -> Result<String> {
    let is_kept = |value: &Value| !is_output || !matches!(value.view(), View::Sentinel(Sentinel::Omit));
    Ok(match value.view() {
        View::List(_) | View::Dict(_)
            if let Some((data, _)) = untouched(value).filter(|(data, _)| data.is_literal()) =>
        {
            data.to_string()
        }
        View::None => "None".into(),
        View::Bool(flag) => Data::Bool(flag).to_string(),
        View::Int(number) => number.to_string(),
        View::Float(number) => Data::Float(number).to_string(),
        View::Str(text) if value.is_safe() => format!("Markup({})", Data::from(text).repr()),
        View::Str(text) => Data::from(text).repr().to_string(),
        View::Bytes(bytes) => format!("b'{}'", bytes.escape_ascii()).replace("\\\"", "\""),
        View::List(list) => {
            let items = || -> Result<Vec<_>> {
                expanding(|| list.lazy_items()?.into_iter().filter(is_kept).map(|it| show(&it, is_output)).collect())
            };
            match list.flavor {
                Flavor::Record(Record { name, module: Some(module), fields, .. }) => {
                    let fields = fields.iter().zip(items()?).map(|(field, item)| format!("{field}={item}"));
                    format!("{module}.{name}({})", Vec::from_iter(fields).join(", "))
                }
                Flavor::Set if list.len() == 0 => "set()".into(),
                Flavor::Set => format!("{{{}}}", items()?.join(", ")),
                Flavor::Range { start, stop, step: 1 } => format!("range({start}, {stop})"),
                Flavor::Range { start, stop, step } => format!("range({start}, {stop}, {step})"),
                flavor if flavor == Flavor::List || flavor == Flavor::Tuple && is_output => {
                    format!("[{}]", items()?.join(", "))
                }
                _ => format!("({}{})", items()?.join(", "), if list.len() == 1 { "," } else { "" }),
            }
        }
        View::Dict(dict) => {
            let entry = |(key, value)| Ok(format!("{}: {}", quoted(&key)?, show(&value, is_output)?));
            let entries = expanding(|| {
                dict.lazy_entries()?
                    .into_iter()
                    .filter(|(_, value)| is_kept(value))
                    .map(entry)
                    .collect::<Result<Vec<_>>>()
            })?;
            format!("{{{}}}", entries.join(", "))
        }
        View::Date(date) => date.repr(),
        View::Clock(Clock(time)) => {
            let [clock, fold, zone] = time.clock_arguments();
            format!("datetime.time({clock}{zone}{fold})")
        }
        View::Zone(zone) => zone.repr(),
        View::Interval(interval) => interval.repr(),
        View::Sentinel(Sentinel::Omit) => "<<Omit>>".into(),
        View::Sentinel(Sentinel::Blank) => "Undefined".into(),
        View::Fault(fault) => return Err(fault.clone()),
        View::Other if is_output => return Err(unstorable(value)),
        View::Other => value.to_string(),
    })
}

pub fn type_name(value: &Value) -> &'static str {
    match value.view() {
        View::None => "NoneType",
        View::Bool(_) => "bool",
        View::Int(_) => "int",
        View::Float(_) => "float",
        View::Str(_) => "str",
        View::Bytes(_) => "bytes",
        View::List(list) => match list.flavor {
            Flavor::List => "list",
            Flavor::Tuple => "tuple",
            Flavor::Set => "set",
            Flavor::Record(record) => record.name,
            Flavor::Range { .. } => "range",
        },
        View::Dict(dict) => dict.type_name(),
        View::Date(date) => date.time.map_or("date", |_| "datetime"),
        View::Clock(_) => "time",
        View::Zone(_) => "timezone",
        View::Interval(_) => "timedelta",
        View::Sentinel(Sentinel::Omit) => "_OmitType",
        View::Sentinel(Sentinel::Blank) => "Undefined",
        View::Fault(_) => "UndefinedMarker",
        View::Other if let Some(function) = value.downcast_object_ref::<Function>() => function.type_name,
        View::Other if value.downcast_object_ref::<Bound>().is_some() => "method",
        View::Other if value.downcast_object_ref::<Cycler>().is_some() => "Cycler",
        View::Other if value.downcast_object_ref::<Imported>().is_some() => "TemplateModule",
        View::Other if access::is_macro(value) => "Macro",
        View::Other if access::is_loop(value) => "LoopContext",
        View::Other if value.kind() == ValueKind::Map => "Namespace",
        View::Other => "object",
    }
}
