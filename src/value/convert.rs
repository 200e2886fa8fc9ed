//! Values to and from Rust's own types, and through serde.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Date, Map, Value};

macro_rules! from {
    ($($input:ident: $kind:ty => $value:expr;)+) => {
        $(impl From<$kind> for Value {
            fn from($input: $kind) -> Self {
                $value
            }
        })+
    };
}

from! {
    flag: bool => Value::Bool(flag);
    number: i64 => Value::Int(number);
    number: i32 => Value::Int(number.into());
    number: u16 => Value::Int(number.into());
    number: u32 => Value::Int(number.into());
    number: u64 => Value::from(i128::from(number));
    number: i128 => i64::try_from(number).map_or_else(|_| Value::BigInt(number.into()), Value::Int);
    date: Date => Value::Date(date.into());
    number: usize => Value::from(number as u64);
    number: f64 => Value::Float(number);
    text: &str => Value::Str(text.into());
    text: String => Value::Str(text.into());
    text: &String => Value::Str(text.as_str().into());
    text: Arc<str> => Value::Str(text);
    path: &Path => Value::Str(path.to_string_lossy().into());
    path: PathBuf => Value::from(path.as_path());
    map: Map => Value::Map(map);
    value: &Value => value.clone();
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(option: Option<T>) -> Self {
        option.map_or(Value::Null, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Value::List(Arc::new(items.into_iter().map(Into::into).collect()))
    }
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => flag.into(),
            Json::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Value::from),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into(),
            Json::Object(entries) => Value::Map(entries.into_iter().collect()),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => out.serialize_i64(*number),
            Value::BigInt(number) => out.serialize_i128(**number),
            Value::Date(date) => out.serialize_str(&date.iso("T")),
            Value::Float(number) => out.serialize_f64(*number),
            Value::Str(text) => out.serialize_str(text),
            Value::Template(authored) => out.serialize_str(&authored.text),
            Value::Vaulted(authored) => out.collect_map([("__ansible_vault", &authored.text)]),
            Value::Typed(_, plain) => plain.serialize(out),
            Value::List(items) => out.collect_seq(items.iter()),
            Value::Map(map) => out.collect_map(map.iter()),
        }
    }
}

/// What is deserialized is data: it holds no templates.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        serde_json::Value::deserialize(input).map(Value::from)
    }
}

pub fn to_value(typed: &impl Serialize) -> Result<Value, serde_json::Error> {
    serde_json::to_value(typed).map(Value::from)
}

impl Value {
    pub fn to_typed<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_value(serde_json::to_value(self)?)
    }
}
