//! The values of variables, arguments and results. Clones share their contents.

mod binary;
mod convert;
mod date;
mod encoding;
mod json;
mod map;
mod python;
mod size;
mod trust;
mod waiting;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

pub use binary::{bytes_from_text, escaped_byte, text_from_bytes, uuid};
pub use convert::to_value;
pub use date::{Date, Interval, Zone};
pub use encoding::{Encoding, EncodingError};
pub use json::JsonStyle;
pub use map::Map;
pub use python::{as_escape, is_printable};
pub use size::{SIZE_PREFIXES, parse_size};
pub use trust::{is_tagged_unsafe, is_written_by_user, written_as_expressions, written_by_user};
pub use waiting::{expect_waiting, templates_may_wait};

use crate::source::Origin;

#[derive(Debug, Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// An integer that does not fit `Int`. `Value::from(i128)` chooses between the two.
    BigInt(Arc<i128>),
    Float(f64),
    Date(Arc<Date>),
    /// Data. It is never templated, whatever braces it holds.
    Str(Arc<str>),
    /// Text with Jinja in it that the user wrote. Only loaders make these, and rendering removes them.
    Template(Arc<Authored>),
    /// An inline `!vault` value, still encrypted. Rendering decrypts it.
    Vaulted(Arc<Authored>),
    /// Text or a list of a type that only templates tell apart. Rendering leaves the plain form.
    Typed(PythonType, Arc<Value>),
    List(Arc<Vec<Value>>),
    Map(Map),
}

/// What YAML's `!!binary` and `!!set` make, and the items of `!!pairs` and `!!omap`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PythonType {
    Bytes,
    Set,
    Tuple,
}

/// Text from the user's own files or command line.
#[derive(Debug, Clone)]
pub struct Authored {
    pub text: String,
    pub origin: Origin,
}

pub fn has_jinja(text: &str) -> bool {
    text.match_indices('{').any(|(at, _)| text[at + 1..].starts_with(['{', '%', '#'])) || text.starts_with("#jinja2:")
}

impl Value {
    /// Text that the user wrote: a template if it holds Jinja, and plain data otherwise.
    pub fn authored(text: &str, origin: &Origin) -> Self {
        waiting::notice(text);
        if has_jinja(text) {
            Self::Template(Arc::new(Authored { text: text.to_owned(), origin: origin.clone() }))
        } else {
            Self::Str(written_by_user(text))
        }
    }

    pub fn bytes(bytes: &[u8]) -> Self {
        Self::Typed(PythonType::Bytes, Arc::new(text_from_bytes(bytes).into()))
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether rendering would leave it as it is.
    pub fn is_literal(&self) -> bool {
        match self {
            Self::Template(_) | Self::Vaulted(_) | Self::Typed(..) => false,
            Self::List(items) => items.iter().all(Self::is_literal),
            Self::Map(map) => map.values().all(Self::is_literal),
            _ => true,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// A list's items, or else the value alone.
    pub fn one_or_many(&self) -> &[Value] {
        self.as_list().unwrap_or(std::slice::from_ref(self))
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// A mapping's entry.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    /// Python's truth.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(flag) => *flag,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Str(text) => !text.is_empty(),
            Self::BigInt(_) | Self::Date(_) | Self::Template(_) | Self::Vaulted(_) => true,
            Self::Typed(_, plain) => plain.is_truthy(),
            Self::List(items) => !items.is_empty(),
            Self::Map(map) => !map.is_empty(),
        }
    }

    /// The spellings of a boolean that Ansible's keywords and arguments take.
    pub fn to_bool(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Int(_) | Self::Float(_) => self.to_int().filter(|number| matches!(number, 0 | 1)).map(|n| n == 1),
            Self::Str(text) => match text.trim().to_ascii_lowercase().as_str() {
                "y" | "yes" | "on" | "1" | "true" | "t" => Some(true),
                "n" | "no" | "off" | "0" | "false" | "f" => Some(false),
                _ => None,
            },
            _ => None,
        }
    }

    /// A whole number, also when it is written as text or as `3.0`.
    pub fn to_int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::BigInt(_) => None,
            Self::Str(text) if let Ok(number) = text.trim().parse() => Some(number),
            _ => self.to_float().filter(|number| number.fract() == 0.0).map(|number| number as i64),
        }
    }

    pub fn to_float(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::BigInt(number) => Some(**number as f64),
            Self::Float(number) => Some(*number),
            Self::Str(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    /// A number of seconds. Less than none is none, and a century is as good as for ever.
    pub fn to_duration(&self) -> Option<std::time::Duration> {
        std::time::Duration::try_from_secs_f64(self.to_float()?.clamp(0.0, 3.2e9)).ok()
    }

    /// Python's name for the type, as Ansible's messages and `type_debug` give it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) | Self::BigInt(_) => "int",
            Self::Date(date) => date.time.map_or("date", |_| "datetime"),
            Self::Float(_) => "float",
            Self::Str(_) | Self::Template(_) | Self::Vaulted(_) => "str",
            Self::Typed(PythonType::Bytes, _) => "bytes",
            Self::Typed(PythonType::Set, _) => "set",
            Self::Typed(PythonType::Tuple, _) => "tuple",
            Self::List(_) => "list",
            Self::Map(_) => "dict",
        }
    }
}

/// Equality is exact in type, so that values can be keys. Jinja's looser `==` is the template layer's.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::BigInt(a), Self::BigInt(b)) => a == b,
            (Self::Date(a), Self::Date(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a.to_bits() == b.to_bits(),
            (Self::Str(a), Self::Str(b)) => a == b,
            (Self::Template(a), Self::Template(b)) | (Self::Vaulted(a), Self::Vaulted(b)) => a.text == b.text,
            (Self::Typed(kind, a), Self::Typed(other_kind, b)) => kind == other_kind && a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            _ => false,
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.hash(state),
            Self::BigInt(number) => number.hash(state),
            Self::Date(date) => date.hash(state),
            Self::Float(number) => number.to_bits().hash(state),
            // As a bare `str` hashes, so that maps can be searched with one.
            Self::Str(text) => text.hash(state),
            Self::Template(authored) | Self::Vaulted(authored) => authored.text.hash(state),
            Self::Typed(_, plain) => plain.hash(state),
            Self::List(items) => items.hash(state),
            Self::Map(map) => map.len().hash(state),
        }
    }
}
