//! Values as Python prints them, which is how Ansible puts them into text.

use std::fmt::{self, Display, Formatter, Write};

use super::Value;
use super::binary::escaped_byte;

/// Python's `str()`.
impl Display for Value {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Value::Null => out.write_str("None"),
            Value::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(out, "{number}"),
            Value::BigInt(number) => write!(out, "{number}"),
            Value::Date(date) => date.fmt(out),
            Value::Float(number) => write_float(out, *number),
            Value::Str(text) => out.write_str(text),
            Value::Template(authored) | Value::Vaulted(authored) => out.write_str(&authored.text),
            Value::Typed(_, plain) => plain.fmt(out),
            Value::List(items) => write_joined(out, "[", items.iter().map(Value::repr), "]"),
            Value::Map(map) => {
                let entries =
                    map.iter().map(|(k, v)| fmt::from_fn(move |out| write!(out, "{}: {}", k.repr(), v.repr())));
                write_joined(out, "{", entries, "}")
            }
        }
    }
}

impl Value {
    /// Python's `repr()`.
    pub fn repr(&self) -> impl Display {
        fmt::from_fn(move |out| match self {
            Value::Str(text) => write_quoted(out, text),
            Value::Template(authored) | Value::Vaulted(authored) => write_quoted(out, &authored.text),
            Value::Typed(_, plain) if let Value::Str(text) = &**plain => write_quoted(out, text),
            Value::Date(date) => out.write_str(&date.repr()),
            other => other.fmt(out),
        })
    }
}

fn write_joined(out: &mut Formatter<'_>, open: &str, items: impl Iterator<Item: Display>, close: &str) -> fmt::Result {
    out.write_str(open)?;
    for (index, item) in items.enumerate() {
        write!(out, "{}{item}", if index == 0 { "" } else { ", " })?;
    }
    out.write_str(close)
}

fn write_float(out: &mut Formatter<'_>, number: f64) -> fmt::Result {
    // Rust switches to an exponent at the same sizes as Python, but spells it without sign or padding.
    let shortest = format!("{number:?}").to_lowercase();
    match shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => write!(out, "{digits}e{power:+03}"),
        None => out.write_str(&shortest),
    }
}

pub fn is_printable(character: char) -> bool {
    match character {
        ..='\x7f' => !character.is_control(),
        // After a first letter, Rust escapes the same characters as Python.
        _ => format!("a{character}").escape_debug().nth(1) == Some(character),
    }
}

pub fn as_escape(character: char) -> String {
    match escaped_byte(character).map_or(character.into(), |byte| 0xDC00 + u32::from(byte)) {
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ 0x100..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

fn write_quoted(out: &mut Formatter<'_>, text: &str) -> fmt::Result {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\n' => out.write_str("\\n")?,
            '\r' => out.write_str("\\r")?,
            '\t' => out.write_str("\\t")?,
            _ if character == '\\' || character == quote => write!(out, "\\{character}")?,
            _ if !is_printable(character) => out.write_str(&as_escape(character))?,
            _ => out.write_char(character)?,
        }
    }
    out.write_char(quote)
}
