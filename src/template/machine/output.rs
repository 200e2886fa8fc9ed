//! What a template puts out. It is collected here, not by minijinja, so that a lone value keeps its type.

use std::borrow::Cow;
use std::ops::Range;

use crate::template::fault::{Result, bounded_text};
use crate::template::object::{Dict, Imported, List, Python, Sentinel, Value, View, as_output};
use crate::value::text_from_bytes;

#[derive(Default)]
enum Collected {
    #[default]
    Nothing,
    One(Value),
    Text(Text),
}

#[derive(Default)]
struct Text {
    all: String,
    /// The lists and dictionaries in it. As in Ansible, it shows them as they are at the end.
    live: Vec<(Range<usize>, Value)>,
}

impl Text {
    fn push(&mut self, value: &Value) -> Result<()> {
        let piece = value.as_str().map_or_else(|| as_text(value).map(Cow::Owned), |piece| Ok(piece.into()))?;
        let place = self.all.len()..self.all.len() + piece.len();
        bounded_text(place.end)?;
        self.all.push_str(&piece);
        if matches!(value.view(), View::List(_) | View::Dict(_)) {
            self.live.push((place, value.clone()));
        }
        Ok(())
    }

    fn finish(self) -> Result<String> {
        if self.live.is_empty() {
            return Ok(self.all);
        }
        let (mut text, mut copied) = (String::new(), 0);
        for (place, value) in self.live {
            text.extend([&self.all[copied..place.start], &as_text(&value)?]);
            bounded_text(text.len())?;
            copied = place.end;
        }
        Ok(text + &self.all[copied..])
    }
}

/// Why output is collected apart. Only a value is used afterwards.
#[derive(Default)]
pub enum Capture {
    #[default]
    Value,
    /// Of an import, or a `set` or `filter` block. A fault in it counts only if it is used.
    Deferred,
    Extension,
}

#[derive(Default)]
pub struct Output {
    current: Collected,
    /// What enclosing macros and blocks have collected, and what interrupted them.
    suspended: Vec<(Collected, Capture)>,
}

impl Output {
    pub fn push(&mut self, value: &Value) -> Result<()> {
        match self.suspended.last() {
            // What is dropped anyway may be undefined.
            Some((_, Capture::Extension)) => {}
            Some((_, Capture::Deferred)) if matches!(&self.current, Collected::One(first) if first.usable().is_err()) =>
                {}
            Some((_, Capture::Deferred)) => {
                if let Err(fault) = self.collect(value) {
                    self.current = Collected::One(Value::from_object(fault));
                }
            }
            _ => self.collect(value)?,
        }
        Ok(())
    }

    fn collect(&mut self, value: &Value) -> Result<()> {
        let value = match value.usable()?.view() {
            View::None => return Ok(()),
            // Ansible copies those that the template has made itself.
            View::List(list) if list.is_literal => &List::literal(list.lazy_items()?),
            View::Dict(dict) if dict.is_literal => &Dict::literal(dict.lazy_entries()?),
            View::Other if let Some(Imported { output, .. }) = value.downcast_object_ref() => output.usable()?,
            _ => value,
        };
        let mut text = Text::default();
        match std::mem::take(&mut self.current) {
            Collected::Nothing => {
                self.current = Collected::One(value.clone());
                return Ok(());
            }
            Collected::One(first) => text.push(&first)?,
            Collected::Text(earlier) => text = earlier,
        }
        text.push(value)?;
        self.current = Collected::Text(text);
        Ok(())
    }

    pub fn begin_capture(&mut self, capture: Capture) {
        self.suspended.push((std::mem::take(&mut self.current), capture));
    }

    pub fn end_capture(&mut self) -> Value {
        let outer = self.suspended.pop().unwrap_or_default().0;
        match std::mem::replace(&mut self.current, outer) {
            Collected::Nothing => ().into(),
            Collected::One(value) => value,
            Collected::Text(text) => text.finish().map_or_else(Value::from_object, Value::from),
        }
    }

    pub fn depth(&self) -> usize {
        self.suspended.len()
    }

    /// Drops what has been collected since the output was that deep.
    pub fn unwind(&mut self, depth: usize) {
        while self.depth() > depth {
            self.end_capture();
        }
    }

    /// Drops what a template put out after its `extends`, if it came to that.
    pub fn end_extension(&mut self) {
        if let Some((_, Capture::Extension)) = self.suspended.last() {
            self.end_capture();
        }
    }
}

/// A value as it appears among other text: `None` and `omit` leave no trace, and tuples are lists.
pub fn as_text(value: &Value) -> Result<String> {
    match value.view() {
        View::None | View::Sentinel(Sentinel::Omit) => Ok(String::new()),
        View::Bytes(bytes) => Ok(text_from_bytes(bytes)),
        View::List(_) | View::Dict(_) => as_output(value),
        _ => value.text(),
    }
}
