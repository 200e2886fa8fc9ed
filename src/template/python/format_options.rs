//! What follows the colon in a field of `str.format`: which options go with which value.

use super::cursor::Cursor;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, View};

pub struct Options<'a> {
    written: &'a str,
    /// With its fill character.
    alignment: &'a str,
    sign: &'a str,
    /// `z`: what rounds to zero has no minus.
    pub drops_minus_of_zero: bool,
    alternate: &'a str,
    /// With the 0 that asks for zeros.
    width: &'a str,
    pub grouping: &'a str,
    precision: &'a str,
    pub kind: &'a str,
}

impl<'a> Options<'a> {
    pub fn read(written: &'a str) -> Self {
        let (mut input, is_alignment) = (Cursor::new(written), |it| "<>^=".contains(it));
        let alignment = match written.chars().nth(1).is_some_and(is_alignment) {
            true => input.take_at_most(2, |_| true),
            false => input.take_at_most(1, is_alignment),
        };
        Self {
            written,
            alignment,
            sign: input.take_at_most(1, |it| "+- ".contains(it)),
            drops_minus_of_zero: input.eat("z"),
            alternate: input.take_at_most(1, |it| it == '#'),
            width: input.take_while(|it| it.is_ascii_digit()),
            grouping: input.take_at_most(1, |it| ",_".contains(it)),
            precision: input.take_while(|it| it == '.' || it.is_ascii_digit()),
            kind: input.rest(),
        }
    }

    pub fn check(&self, value: &Value) -> Result<()> {
        let Self { kind, grouping, precision, .. } = *self;
        let is_unsigned = self.sign.is_empty() && self.alternate.is_empty() && grouping.is_empty();
        let can_group =
            grouping.is_empty() || kind != "n" && (grouping == "_" || !["b", "o", "x", "X"].contains(&kind));
        let is_fit = match (value.view(), kind) {
            (View::Str(_), "" | "s") => is_unsigned && !self.alignment.ends_with('=') && !self.drops_minus_of_zero,
            (View::Int(_) | View::Bool(_), "" | "b" | "c" | "d" | "n" | "o" | "x" | "X") => {
                precision.is_empty() && !self.drops_minus_of_zero && (kind != "c" || is_unsigned)
            }
            (View::Str(_), _) => false,
            (_, "" | "e" | "E" | "f" | "F" | "g" | "G" | "n" | "%") => true,
            _ => false,
        };
        if !(is_fit && can_group && precision.strip_prefix('.').is_none_or(|it| it.parse::<usize>().is_ok())) {
            fail!("a '{}' cannot be formatted with ':{}'", value.type_name(), self.written);
        }
        Ok(())
    }

    /// If this is a float's general form with `#`: what precedes the precision, and its digits.
    pub fn alternate_general(&self, value: &Value) -> Option<(&'a str, &'a str)> {
        let (digits, is_float) = (self.precision.strip_prefix('.'), matches!(value.view(), View::Float(_)));
        let digits = match self.kind {
            _ if self.alternate.is_empty() => return None,
            "" if is_float => digits?,
            "n" if is_float => digits.unwrap_or("6"),
            "g" | "G" => digits.unwrap_or("6"),
            _ => return None,
        };
        Some((&self.written[..self.written.len() - self.precision.len() - self.kind.len()], digits))
    }

    /// The alignment and the width as minijinja takes them. For it, a 0 before the width overrides the alignment.
    pub fn padding(&self, is_text: bool) -> (String, &'a str) {
        let digits = self.width.trim_start_matches('0');
        match self.alignment {
            alignment if digits == self.width => (alignment.into(), digits),
            "" if is_text => ("0<".into(), digits),
            "" | "=" | "0=" => (String::new(), self.width),
            "<" | ">" | "^" => (format!("0{}", self.alignment), digits),
            filled => (filled.into(), digits),
        }
    }

    /// The same options but `z`, with these in place of its own.
    pub fn with(&self, alignment: &str, width: &str, kind: &str) -> String {
        [alignment, self.sign, self.alternate, width, self.grouping, self.precision, kind].concat()
    }
}
