//! What a template puts out. It is collected here, not by minijinja, so that a lone value keeps its type.

use std::borrow::Cow;

use crate::template::fault::{Result, bounded_text};
use crate::template::object::{Flavor, Python, Sentinel, Value, View, export};
use crate::value::text_from_bytes;

#[derive(Default)]
enum Collected {
    #[default]
    Nothing,
    One(Value),
    Text(String),
}

#[derive(Default)]
pub struct Output {
    current: Collected,
    /// What enclosing macros and blocks have collected, and whether `extends` interrupted them.
    suspended: Vec<(Collected, bool)>,
}

impl Output {
    pub fn push(&mut self, value: &Value) -> Result<()> {
        if matches!(value.usable()?.view(), View::None) {
            return Ok(());
        }
        let mut text = match std::mem::take(&mut self.current) {
            Collected::Nothing => {
                self.current = Collected::One(value.clone());
                return Ok(());
            }
            Collected::One(first) => as_text(&first)?,
            Collected::Text(text) => text,
        };
        let piece = value.as_str().map_or_else(|| as_text(value).map(Cow::Owned), |piece| Ok(piece.into()))?;
        bounded_text(text.len() + piece.len())?;
        text.push_str(&piece);
        self.current = Collected::Text(text);
        Ok(())
    }

    pub fn begin_capture(&mut self, for_extension: bool) {
        self.suspended.push((std::mem::take(&mut self.current), for_extension));
    }

    pub fn end_capture(&mut self) -> Value {
        let outer = self.suspended.pop().unwrap_or_default().0;
        match std::mem::replace(&mut self.current, outer) {
            Collected::Nothing => ().into(),
            Collected::One(value) => value,
            Collected::Text(text) => text.into(),
        }
    }

    /// Drops what a template put out after its `extends`, if it came to that.
    pub fn end_extension(&mut self) {
        if let Some((_, true)) = self.suspended.last() {
            self.end_capture();
        }
    }
}

/// A value as it appears among other text: `None` and `omit` leave no trace, and tuples are lists.
pub fn as_text(value: &Value) -> Result<String> {
    match value.view() {
        View::None | View::Sentinel(Sentinel::Omit) => Ok(String::new()),
        View::Bytes(bytes) => Ok(text_from_bytes(bytes)),
        View::List(list) if matches!(list.flavor, Flavor::Range { .. }) => value.text(),
        View::List(_) | View::Dict(_) => Ok(export(value)?.unwrap_or_default().to_string()),
        _ => value.text(),
    }
}
