//! YAML with the bytes that Ansible writes. Both stand on libyaml's emitter.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use indexmap::IndexSet;
use libyaml_safer::{Break, Emitter, Encoding, Error, Event, MappingStyle, ScalarStyle, SequenceStyle};

use super::scalar::resolve;
use crate::source::Diagnostic;
use crate::value::{PythonType, Value, bytes_from_text};

const BASE64_LINE: usize = 76;

/// Ansible's libyaml escapes characters beyond U+FFFF, and this one does not. Such a character is
/// written as a stand-in that takes the same ten columns, and put back afterwards.
const WIDE: &str = "\u{FFFE}____";
const WIDE_AS_WRITTEN: &str = r"\uFFFE____";

#[derive(Debug, Clone)]
pub struct YamlStyle {
    /// Whether collections are written in brackets; `None` does so for those that hold only scalars.
    pub flow: Option<bool>,
    pub indent: i32,
    pub width: i32,
    pub sort_keys: bool,
    pub allow_unicode: bool,
    pub canonical: bool,
    pub explicit_start: bool,
    pub explicit_end: bool,
    pub scalars: ScalarStyle,
    /// Whether text of several lines is written as a `|` block.
    pub literal_lines: bool,
    pub line_break: Break,
    /// Whether data that looks like Jinja is tagged `!unsafe`, for a file that will be loaded again.
    pub tag_unsafe: bool,
    /// Whether collections that share their contents are written once, with an anchor.
    pub aliases: bool,
}

impl YamlStyle {
    /// As `to_yaml`.
    pub fn compact() -> Self {
        Self {
            flow: None,
            indent: 2,
            width: 80,
            sort_keys: true,
            allow_unicode: true,
            canonical: false,
            explicit_start: false,
            explicit_end: false,
            scalars: ScalarStyle::Plain,
            literal_lines: false,
            line_break: Break::Ln,
            tag_unsafe: false,
            aliases: false,
        }
    }

    /// As `to_nice_yaml`.
    pub fn nice() -> Self {
        Self { flow: Some(false), indent: 4, ..Self::compact() }
    }

    pub fn write(&self, value: &Value) -> Result<String, Diagnostic> {
        let (mut bytes, mut wide) = (Vec::new(), Vec::new());
        let failure = |error| Diagnostic::new(format!("cannot write YAML: {error}"));
        self.document(value, &mut bytes, &mut wide).map_err(failure)?;
        let text = String::from_utf8_lossy(&bytes);
        let escapes = wide.iter().map(|character| format!("\\U{:08X}", u32::from(*character))).chain([String::new()]);
        let parts = text.splitn(wide.len() + 1, WIDE_AS_WRITTEN);
        Ok(parts.zip(escapes).map(|(part, escape)| part.to_owned() + &escape).collect())
    }

    fn document(&self, value: &Value, bytes: &mut Vec<u8>, wide: &mut Vec<char>) -> Result<(), Error> {
        let mut emitter = Emitter::new();
        emitter.set_output_string(bytes);
        emitter.set_indent(self.indent);
        emitter.set_width(self.width);
        emitter.set_unicode(self.allow_unicode);
        emitter.set_canonical(self.canonical);
        emitter.set_break(self.line_break);
        emitter.emit(Event::stream_start(Encoding::Utf8))?;
        emitter.emit(Event::document_start(None, &[], !self.explicit_start))?;
        let mut anchors = Anchors::default();
        if self.aliases {
            anchors.survey(value, self.sort_keys);
        }
        self.node(value, &mut emitter, wide, &mut anchors)?;
        emitter.emit(Event::document_end(!self.explicit_end))?;
        emitter.emit(Event::stream_end())
    }

    fn node(
        &self,
        value: &Value,
        emitter: &mut Emitter,
        wide: &mut Vec<char>,
        anchors: &mut Anchors,
    ) -> Result<(), Error> {
        let (anchor, is_repeat) = anchors.mention(value).unzip();
        let anchor = anchor.as_deref();
        match value {
            _ if let (Some(anchor), Some(true)) = (anchor, is_repeat) => emitter.emit(Event::alias(anchor)),
            Value::List(items) => {
                let style = if self.flows(items.iter()) { SequenceStyle::Flow } else { SequenceStyle::Block };
                emitter.emit(Event::sequence_start(anchor, Some(&tag("seq")), true, style))?;
                items.iter().try_for_each(|item| self.node(item, emitter, wide, anchors))?;
                emitter.emit(Event::sequence_end())
            }
            Value::Map(map) => {
                let style = if self.flows(map.values()) { MappingStyle::Flow } else { MappingStyle::Block };
                emitter.emit(Event::mapping_start(anchor, Some(&tag("map")), true, style))?;
                for (key, value) in map.ordered(self.sort_keys) {
                    self.node(key, emitter, wide, anchors)?;
                    self.node(value, emitter, wide, anchors)?;
                }
                emitter.emit(Event::mapping_end())
            }
            Value::Typed(PythonType::Bytes, text) => {
                let encoded = base64::prelude::BASE64_STANDARD.encode(bytes_from_text(&text.to_string()));
                let lines = encoded.as_bytes().chunks(BASE64_LINE).map(|line| String::from_utf8_lossy(line) + "\n");
                let text = String::from_iter(lines);
                emitter.emit(Event::scalar(None, Some(&tag("binary")), &text, false, false, ScalarStyle::Literal))
            }
            Value::Typed(_, items) => self.node(items, emitter, wide, anchors),
            Value::Vaulted(authored) => {
                emitter.emit(Event::scalar(None, Some("!vault"), &authored.text, false, false, ScalarStyle::Literal))
            }
            Value::Str(text) if self.tag_unsafe && crate::value::has_jinja(text) => {
                emitter.emit(Event::scalar(None, Some("!unsafe"), text, false, false, self.scalars))
            }
            scalar => {
                let (kind, text) = spell(scalar);
                let is_wide = |character: char| character > '\u{FFFF}';
                wide.extend(text.chars().filter(|character| is_wide(*character)));
                let (is_text, text) = (kind == "str", text.replace(is_wide, WIDE));
                let plain = !is_text || (resolve(&text) == Ok(None) && !["<<", "="].contains(&text.as_str()));
                let style = if self.literal_lines && text.contains('\n') { ScalarStyle::Literal } else { self.scalars };
                emitter.emit(Event::scalar(None, Some(&tag(kind)), &text, plain, is_text, style))
            }
        }
    }

    fn flows<'a>(&self, mut children: impl Iterator<Item = &'a Value>) -> bool {
        let is_plain =
            |child: &Value| !matches!(child, Value::List(_) | Value::Map(_) | Value::Vaulted(_) | Value::Typed(..));
        self.flow.unwrap_or_else(|| children.all(|child| self.scalars == ScalarStyle::Plain && is_plain(child)))
    }
}

/// The collections that occur more than once, by their addresses.
#[derive(Default)]
struct Anchors {
    surveyed: HashSet<usize>,
    /// In the order of their second occurrence, which is how PyYAML numbers them.
    repeated: IndexSet<usize>,
    written: HashSet<usize>,
}

impl Anchors {
    fn survey(&mut self, value: &Value, sort_keys: bool) {
        let Some(address) = address_of(value) else { return };
        match value {
            _ if !self.surveyed.insert(address) => drop(self.repeated.insert(address)),
            Value::Map(map) => map.ordered(sort_keys).iter().for_each(|(_, value)| self.survey(value, sort_keys)),
            list => list.one_or_many().iter().for_each(|item| self.survey(item, sort_keys)),
        }
    }

    /// The value's anchor, and whether it has been written already.
    fn mention(&mut self, value: &Value) -> Option<(String, bool)> {
        let (index, address) = self.repeated.get_full(&address_of(value)?)?;
        Some((format!("id{:03}", index + 1), !self.written.insert(*address)))
    }
}

fn address_of(value: &Value) -> Option<usize> {
    match value {
        Value::List(items) => Some(Arc::as_ptr(items).addr()),
        Value::Map(map) => Some(std::ptr::from_ref(&**map).addr()),
        _ => None,
    }
}

fn tag(kind: &str) -> String {
    format!("tag:yaml.org,2002:{kind}")
}

fn spell(scalar: &Value) -> (&'static str, String) {
    let text = scalar.to_string();
    match scalar {
        Value::Null => ("null", "null".into()),
        Value::Bool(flag) => ("bool", flag.to_string()),
        Value::Int(_) | Value::BigInt(_) => ("int", text),
        Value::Float(number) if !number.is_finite() => ("float", text.replace("inf", ".inf").replace("nan", ".nan")),
        Value::Float(_) if !text.contains('.') => ("float", text.replace('e', ".0e")),
        Value::Float(_) => ("float", text),
        Value::Date(_) => ("timestamp", text),
        _ => ("str", text),
    }
}
