//! Values while a template runs. They are minijinja's, with Python's types and behaviour.
//! [`Data`] is what comes in and goes out.

mod copy;
mod dict;
mod export;
mod for_yaml;
mod imported;
mod keys;
mod list;
mod snapshot;
mod text;
mod time;

use std::sync::Arc;

pub use copy::handed_over;
pub use dict::{Dict, Entries, dict};
pub use export::{export, export_for_display, export_strictly, export_with_bytes};
pub use for_yaml::export_for_yaml;
pub use imported::Imported;
pub use keys::{key_from_template, template_in_key};
pub use list::{Flavor, List, Record, list, tuple};
pub use minijinja::Value;
use minijinja::value::{Object, ObjectRepr, ValueKind};
pub use text::as_output;
pub use time::Clock;

use super::fault::{Fault, Result, fail};
pub use crate::value::Value as Data;
use crate::value::{Date, Interval, Zone};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sentinel {
    Omit,
    /// What an inline `if` without `else` gives: empty as text and as a list. `default` leaves it.
    Blank,
}

impl Object for Sentinel {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        **self == Self::Omit
    }
}

#[derive(Clone, Copy)]
pub enum View<'a> {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Str(&'a str),
    Bytes(&'a [u8]),
    List(&'a List),
    Dict(&'a Dict),
    Date(&'a Date),
    Clock(&'a Clock),
    Zone(&'a Zone),
    Interval(Interval),
    Sentinel(Sentinel),
    Fault(&'a Fault),
    /// A macro, a function, a namespace or `loop`.
    Other,
}

/// Python's view of a value.
pub trait Python {
    fn view(&self) -> View<'_>;

    /// The value, unless it stands for a fault.
    fn usable(&self) -> Result<&Self> {
        match self.view() {
            View::Fault(fault) => Err(fault.clone()),
            _ => Ok(self),
        }
    }

    /// The encrypted text of a `!vault` value that could not be opened.
    fn envelope(&self) -> Option<&str> {
        if let View::Fault(fault) = self.view() { Some(&fault.envelope.as_ref()?.text) } else { None }
    }

    fn lacks_value(&self) -> bool {
        matches!(self.view(), View::Fault(fault) if fault.is_undefined())
    }

    /// `bool()`.
    fn truth(&self) -> Result<bool>;

    /// `str()`.
    fn text(&self) -> Result<String>;

    /// `repr()`.
    fn quoted(&self) -> Result<String>;

    fn type_name(&self) -> &'static str;

    /// The fault of getting this value where `wanted` is needed.
    fn mismatch(&self, wanted: &str) -> Fault {
        self.usable().err().unwrap_or_else(|| Fault::new(format!("expected {wanted}, got {}", self.type_name())))
    }

    fn string(&self) -> Result<&str> {
        match self.view() {
            View::Str(text) => Ok(text),
            _ => Err(self.mismatch("a string")),
        }
    }

    fn integer(&self) -> Result<i128> {
        match self.view() {
            View::Int(number) => Ok(number),
            View::Bool(flag) => Ok(flag.into()),
            _ => Err(self.mismatch("an integer")),
        }
    }

    fn number(&self) -> Result<f64> {
        match self.view() {
            View::Float(number) => Ok(number),
            View::Int(_) | View::Bool(_) => Ok(self.integer()? as f64),
            _ => Err(self.mismatch("a number")),
        }
    }

    fn as_list(&self) -> Option<&List> {
        if let View::List(list) = self.view() { Some(list) } else { None }
    }

    fn as_dict(&self) -> Option<&Dict> {
        if let View::Dict(dict) = self.view() { Some(dict) } else { None }
    }

    fn mapping(&self) -> Result<&Dict> {
        self.as_dict().ok_or_else(|| self.mismatch("a dictionary"))
    }

    /// `len()`.
    fn length(&self) -> Result<usize> {
        Ok(match self.usable()?.view() {
            View::Str(text) => text.chars().count(),
            View::Bytes(bytes) => bytes.len(),
            View::List(list) => list.len(),
            View::Dict(dict) => dict.len(),
            View::Sentinel(Sentinel::Blank) => 0,
            _ => fail!("object of type '{}' has no len()", self.type_name()),
        })
    }

    /// What iterating gives. An item may stand for a fault.
    fn lazy_items(&self) -> Result<Vec<Value>> {
        Ok(match self.usable()?.view() {
            View::Str(text) => text.chars().map(Value::from).collect(),
            View::Bytes(bytes) => bytes.iter().map(|byte| Value::from(*byte)).collect(),
            View::List(list) => list.lazy_items()?,
            View::Dict(dict) => dict.keys(),
            View::Sentinel(Sentinel::Blank) => Vec::new(),
            _ => fail!("'{}' object is not iterable", self.type_name()),
        })
    }

    /// For a filter that only passes the items on. As in Ansible, those of a tuple may be undefined.
    fn members(&self) -> Result<Vec<Value>> {
        if self.as_list().is_some_and(List::is_tuple) { self.lazy_items() } else { self.items() }
    }

    /// What iterating gives, all of it usable.
    fn items(&self) -> Result<Vec<Value>> {
        let items = self.lazy_items()?;
        items.iter().try_for_each(|item| item.usable().map(drop))?;
        Ok(items)
    }
}

impl Python for Value {
    fn view(&self) -> View<'_> {
        match self.kind() {
            ValueKind::None | ValueKind::Undefined => View::None,
            ValueKind::Bool => View::Bool(self.is_true()),
            ValueKind::Number if self.is_integer() => i128::try_from(self.clone()).map_or(View::Other, View::Int),
            ValueKind::Number => f64::try_from(self.clone()).map_or(View::Other, View::Float),
            ValueKind::String => self.as_str().map_or(View::Other, View::Str),
            ValueKind::Bytes => self.as_bytes().map_or(View::Other, View::Bytes),
            ValueKind::Seq => self.downcast_object_ref().map_or(View::Other, View::List),
            ValueKind::Map => self.downcast_object_ref().map_or(View::Other, View::Dict),
            _ => (self.downcast_object_ref().map(View::Fault))
                .or_else(|| self.downcast_object_ref().copied().map(View::Sentinel))
                .or_else(|| self.downcast_object_ref().map(View::Date))
                .or_else(|| self.downcast_object_ref().copied().map(View::Interval))
                .or_else(|| self.downcast_object_ref().map(View::Clock))
                .or_else(|| self.downcast_object_ref().map(View::Zone))
                .unwrap_or(View::Other),
        }
    }

    fn truth(&self) -> Result<bool> {
        Ok(self.usable()?.is_true())
    }

    fn text(&self) -> Result<String> {
        text::plain(self)
    }

    fn quoted(&self) -> Result<String> {
        text::quoted(self)
    }

    fn type_name(&self) -> &'static str {
        text::type_name(self)
    }
}

pub fn int(number: i128) -> Value {
    i64::try_from(number).map_or_else(|_| Value::from(number), Value::from)
}
