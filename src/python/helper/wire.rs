//! Values as they cross to Python and back. `quorate_helper/wire.py` is the other half.
//!
//! What JSON can hold is plain JSON. Anything else is `{"\0": [kind, payload]}`, and so is a mapping that has this key
//! itself, so that no data can pose as another kind.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::json;

use super::Error;
use crate::source::{Origin, Source};
use crate::value::{Authored, Date, Map, Value};

pub type Wire = serde_json::Value;

const TAG: &str = "\0";

pub fn tagged(kind: &str, payload: impl Into<Wire>) -> Wire {
    Wire::Object([(TAG.to_owned(), Wire::Array(vec![kind.into(), payload.into()]))].into_iter().collect())
}

/// The kind and the payload, if it is not plain JSON.
pub fn tag_of(wire: &Wire) -> Option<(&str, &Wire)> {
    match wire.get(TAG)?.as_array()?.as_slice() {
        [kind, payload] => Some((kind.as_str()?, payload)),
        _ => None,
    }
}

pub fn typed<T: DeserializeOwned>(wire: &Wire) -> Result<T, Error> {
    Ok(T::deserialize(wire)?)
}

/// A template arrives as text that Ansible's API counts as one, and vaulted text as what it decrypts when read.
pub fn encode(value: &Value) -> Wire {
    match value {
        Value::Null => Wire::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::BigInt(number) => tagged("int", number.to_string()),
        Value::Float(number) if number.is_finite() => (*number).into(),
        Value::Float(number) => tagged("float", number.to_string()),
        Value::Date(date) => tagged(date.time.map_or("date", |_| "datetime"), date.iso("T")),
        Value::Str(text) => (**text).into(),
        Value::Template(authored) => tagged("template", authored.text.as_str()),
        Value::Vaulted(authored) => tagged("vaulted", authored.text.as_str()),
        Value::Typed(_, plain) => tagged(value.type_name(), encode(plain)),
        Value::List(items) => items.iter().map(encode).collect(),
        Value::Map(map) => encode_map(map),
    }
}

pub fn encode_map(map: &Map) -> Wire {
    mapping(map.iter().map(|(key, value)| (encode(key), encode(value))).collect())
}

pub fn mapping(entries: Vec<(Wire, Wire)>) -> Wire {
    if entries.iter().all(|(key, _)| key.as_str().is_some_and(|key| key != TAG)) {
        entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value))).collect()
    } else {
        tagged("pairs", entries.into_iter().map(|(key, value)| json!([key, value])).collect::<Wire>())
    }
}

/// As data: no text in it is ever rendered.
pub fn decode(wire: &Wire) -> Result<Value, Error> {
    decode_from(wire, None)
}

/// As what the user wrote at `origin`: the text that Python marks as a template is one.
pub fn decode_authored(wire: &Wire, origin: &Origin) -> Result<Value, Error> {
    decode_from(wire, Some(origin))
}

/// Stands for the place of what a plugin has read or made. It is never quoted.
pub fn origin_in(name: impl Into<std::path::PathBuf>) -> Origin {
    Origin::start_of(Arc::new(Source { path: name.into(), text: String::new(), secret: true }))
}

fn decode_from(wire: &Wire, origin: Option<&Origin>) -> Result<Value, Error> {
    let inner = |wire| decode_from(wire, origin);
    let Some((kind, payload)) = tag_of(wire) else {
        return match wire {
            Wire::Array(items) => items.iter().map(inner).collect(),
            Wire::Object(entries) => {
                entries.iter().map(|(key, value)| Ok((key, inner(value)?))).collect::<Result<_, _>>().map(Value::Map)
            }
            scalar => Ok(scalar.clone().into()),
        };
    };
    let text = payload.as_str().unwrap_or_default();
    Ok(match kind {
        "int" => {
            text.parse::<i128>().map_err(|_| Error::new("an integer is too large: integers have 128 bits"))?.into()
        }
        "float" => text.parse::<f64>().map_err(Error::new)?.into(),
        "date" | "datetime" => date(text).map_err(Error::new)?.into(),
        "template" => origin.map_or_else(|| text.into(), |origin| Value::authored(text, origin)),
        "vaulted" => {
            let origin = origin.cloned().unwrap_or_else(|| origin_in("a plugin's result"));
            Value::Vaulted(Arc::new(Authored { text: text.to_owned(), origin }))
        }
        "bytes" => text.into(),
        "tuple" | "set" => inner(payload)?,
        "pairs" => {
            let pairs = payload.as_array().into_iter().flatten();
            Value::Map(pairs.map(|pair| Ok((inner(&pair[0])?, inner(&pair[1])?))).collect::<Result<_, Error>>()?)
        }
        "undefined" => return Err(Error { undefined: true, ..Error::new(text) }),
        "unreadable" => return Err(Error::new(text)),
        _ => return Err(Error::new(format!("a value of type '{kind}' cannot be stored"))),
    })
}

fn date(text: &str) -> Result<Date, jiff::Error> {
    let pieces = jiff::fmt::temporal::Pieces::parse(text)?;
    Ok(Date { day: pieces.date(), time: pieces.time(), zone: pieces.to_numeric_offset().map(Into::into), fold: false })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn values_come_back_as_they_went() {
        let text = "{1: [2001-02-03, 2001-02-03 04:05:06.7 -02:30, 2001-02-03 04:05:06], a: [.inf, 1.0, 99999999999999999999]}";
        let value = crate::yaml::parse(&Source::new("test", text)).unwrap().to_value();
        assert_eq!(decode(&encode(&value)).unwrap(), value);
    }

    #[test]
    fn data_cannot_pose_as_a_template() {
        let forged = Value::from(map! { TAG => vec!["template", "{{ secret }}"] });
        assert_eq!(decode_authored(&encode(&forged), &origin_in("test")).unwrap(), forged);
    }

    #[test]
    fn a_template_comes_back_as_data_unless_it_is_asked_for() {
        let template = Value::authored("{{ a }}", &origin_in("test"));
        assert_eq!(decode(&encode(&template)).unwrap(), Value::from("{{ a }}"));
        assert_eq!(decode_authored(&encode(&template), &origin_in("test")).unwrap(), template);
    }
}
