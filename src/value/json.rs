//! JSON as Python reads it, and with the bytes that it writes.

use std::borrow::Cow;
use std::fmt::Write;

use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::binary::escaped_byte;
use super::{Map, Value};

#[derive(Debug, Clone)]
pub struct JsonStyle {
    /// One level of indentation; `None` keeps everything on one line.
    pub indent: Option<String>,
    pub item_separator: String,
    pub key_separator: String,
    pub sort_keys: bool,
    pub ensure_ascii: bool,
}

impl JsonStyle {
    /// As `to_json`.
    pub fn one_line() -> Self {
        Self {
            indent: None,
            item_separator: ", ".into(),
            key_separator: ": ".into(),
            sort_keys: false,
            ensure_ascii: true,
        }
    }

    /// As `to_nice_json`.
    pub fn nice() -> Self {
        Self { indent: Some("    ".into()), item_separator: ",".into(), sort_keys: true, ..Self::one_line() }
    }

    pub fn write(&self, value: &Value) -> String {
        let mut writer = Writer { style: self, out: String::new(), depth: 0 };
        writer.value(value);
        writer.out
    }
}

impl Value {
    /// Parses data. Integers beyond 64 bits stay exact, where serde_json alone would make floats of them.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        let value = match serde_json::from_str(text) {
            Err(error) => return with_non_finite_numbers(text).ok_or(error),
            Ok(value) => value,
        };
        let has_long_number = text.as_bytes().split(|byte| !byte.is_ascii_digit()).any(|digits| digits.len() > 18);
        if has_long_number { exactly(text.trim()) } else { Ok(value) }
    }
}

/// Python also reads `NaN`, `Infinity` and `-Infinity`. They pass through serde_json as strings with a mark.
fn with_non_finite_numbers(text: &str) -> Option<Value> {
    fn restore(value: &Value, mark: &str) -> Value {
        match value {
            Value::Str(text) if let Some(Ok(number)) = text.strip_prefix(mark).map(str::parse) => Value::Float(number),
            Value::List(items) => items.iter().map(|item| restore(item, mark)).collect(),
            Value::Map(map) => Value::Map(map.iter().map(|(key, value)| (key, restore(value, mark))).collect()),
            other => other.clone(),
        }
    }
    let (mark, mut marked, mut rest) = (rand::random::<u64>().to_string(), String::new(), text);
    let (mut in_string, mut is_escaped) = (false, false);
    while let Some(next) = rest.chars().next() {
        let word = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        match word {
            Some(word) => marked.extend(["\"", &mark, word, "\""]),
            None => marked.push(next),
        }
        in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        rest = &rest[word.map_or(next.len_utf8(), str::len)..];
    }
    (marked.len() > text.len()).then(|| Some(restore(&Value::from_json(&marked).ok()?, &mark)))?
}

/// The text has been parsed once, so its depth is within serde_json's limit.
fn exactly(text: &str) -> serde_json::Result<Value> {
    if text.starts_with('[') {
        serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(|item| exactly(item.get())).collect()
    } else if text.starts_with('{') {
        let entries = serde_json::from_str::<IndexMap<String, &RawValue>>(text)?.into_iter();
        entries.map(|(key, value)| Ok((key, exactly(value.get())?))).collect::<Result<_, _>>().map(Value::Map)
    } else {
        text.parse::<i128>().map(Value::from).or_else(|_| serde_json::from_str(text))
    }
}

struct Writer<'a> {
    style: &'a JsonStyle,
    out: String,
    depth: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Value) {
        match value {
            Value::Str(text) => self.string(text),
            Value::Template(authored) => self.string(&authored.text),
            Value::Vaulted(authored) => self.map(&crate::map! { "__ansible_vault" => &authored.text }),
            Value::Date(date) => self.string(&date.iso("T")),
            Value::Typed(_, plain) => self.value(plain),
            Value::List(items) => self.container('[', items.iter(), ']', Self::value),
            Value::Map(map) => self.map(map),
            scalar => self.out.push_str(&bare(scalar)),
        }
    }

    fn map<'m>(&mut self, map: &'m Map) {
        let name = |key: &'m Value| key.as_str().map_or_else(|| Cow::Owned(bare(key)), Cow::Borrowed);
        let mut entries: Vec<_> = map.iter().map(|(key, value)| (name(key), value)).collect();
        if self.style.sort_keys {
            entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        }
        self.container('{', entries.into_iter(), '}', |writer, (key, value)| {
            writer.string(&key);
            writer.out.push_str(&writer.style.key_separator);
            writer.value(value);
        });
    }

    fn container<T>(&mut self, open: char, items: impl Iterator<Item = T>, close: char, write: impl Fn(&mut Self, T)) {
        self.out.push(open);
        self.depth += 1;
        let mut any = false;
        for item in items {
            if std::mem::replace(&mut any, true) {
                self.out.push_str(&self.style.item_separator);
            }
            self.new_line();
            write(self, item);
        }
        self.depth -= 1;
        if any {
            self.new_line();
        }
        self.out.push(close);
    }

    fn new_line(&mut self) {
        if let Some(indent) = &self.style.indent {
            self.out.push('\n');
            self.out.extend(std::iter::repeat_n(indent.as_str(), self.depth));
        }
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        let plain = text.bytes().take_while(|byte| matches!(byte, b' '..=b'~') && !b"\"\\".contains(byte)).count();
        self.out.push_str(&text[..plain]);
        for character in text[plain..].chars() {
            match character {
                '"' | '\\' => self.out.extend(['\\', character]),
                '\n' => self.out.push_str("\\n"),
                '\r' => self.out.push_str("\\r"),
                '\t' => self.out.push_str("\\t"),
                '\x08' => self.out.push_str("\\b"),
                '\x0c' => self.out.push_str("\\f"),
                _ if let Some(byte) = escaped_byte(character).filter(|_| self.style.ensure_ascii) => {
                    let _ = write!(self.out, "\\udc{byte:02x}");
                }
                _ if character < ' ' || (self.style.ensure_ascii && character > '~') => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        let _ = write!(self.out, "\\u{unit:04x}");
                    }
                }
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
    }
}

/// A scalar as it stands without quotes.
fn bare(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(number) if number.is_nan() => "NaN".into(),
        Value::Float(number) if number.is_infinite() => if *number > 0.0 { "Infinity" } else { "-Infinity" }.into(),
        other => other.to_string(),
    }
}
