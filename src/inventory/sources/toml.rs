//! TOML inventories. They are read as YAML ones, once each group's list of `children` is a mapping.

use std::ops::Range;
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Reader, yaml};
use crate::source::{Diagnostic, Origin, Source};
use crate::value::Value;
use crate::yaml::{Kind, Node};

pub fn read(reader: &mut Reader, source: &Arc<Source>) -> Result<(), Diagnostic> {
    let line_starts = source.text.match_indices('\n').map(|(offset, _)| offset + 1);
    let document = Document { source, line_starts: std::iter::once(0).chain(line_starts).collect() };
    let root = DeTable::parse(&source.text).map_err(|error| {
        document.origin(error.span().unwrap_or_default()).error(format!("this is not TOML: {}", error.message()))
    })?;
    let root = Node { origin: document.origin(root.span()), kind: document.table(root.get_ref(), 0)? };
    match root.get("plugin").filter(|plugin| plugin.as_mapping().is_none()) {
        Some(plugin) => Err(plugin.origin.error("a plugin's settings must be a YAML file")),
        None => yaml::read(reader, &root),
    }
}

struct Document<'a> {
    source: &'a Arc<Source>,
    line_starts: Vec<usize>,
}

impl Document<'_> {
    fn origin(&self, span: Range<usize>) -> Origin {
        let line = self.line_starts.partition_point(|start| *start <= span.start);
        let before = self.source.text.get(self.line_starts[line - 1]..span.start).unwrap_or_default();
        Origin { source: self.source.clone(), line: line as u32, column: before.chars().count() as u32 + 1 }
    }

    fn table(&self, table: &DeTable, depth: usize) -> Result<Kind, Diagnostic> {
        let mut entries = Vec::new();
        for (key, value) in table {
            let mut value = self.node(value, depth + 1)?;
            if let Some(names) = value.as_sequence().filter(|_| depth == 1 && key.get_ref() == "children") {
                let empty = |name: &Node| Node { kind: Kind::Scalar(Value::Null), origin: name.origin.clone() };
                value.kind = Kind::Mapping(names.iter().map(|name| (name.clone(), empty(name))).collect());
            }
            let origin = self.origin(key.span());
            entries.push((Node { kind: Kind::Scalar(Value::authored(key.get_ref(), &origin)), origin }, value));
        }
        Ok(Kind::Mapping(entries.into()))
    }

    fn node(&self, value: &Spanned<DeValue>, depth: usize) -> Result<Node, Diagnostic> {
        let origin = self.origin(value.span());
        let unreadable = |error: &dyn std::error::Error| origin.error(format!("this number cannot be read: {error}"));
        let kind = match value.get_ref() {
            DeValue::Table(table) => self.table(table, depth)?,
            DeValue::Array(items) => {
                Kind::Sequence(items.iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            DeValue::String(text) => Kind::Scalar(Value::authored(text, &origin)),
            DeValue::Boolean(flag) => Kind::Scalar((*flag).into()),
            DeValue::Integer(number) => {
                let number = i128::from_str_radix(number.as_str(), number.radix());
                Kind::Scalar(number.map_err(|error| unreadable(&error))?.into())
            }
            DeValue::Float(number) => {
                Kind::Scalar(Value::Float(number.as_str().parse().map_err(|error| unreadable(&error))?))
            }
            // YAML spells dates alike, but would take a time of day for a number.
            DeValue::Datetime(time) if time.date.is_some() => Kind::Scalar(crate::yaml::parse_data(&time.to_string())?),
            DeValue::Datetime(time) => Kind::Scalar(time.to_string().into()),
        };
        Ok(Node { kind, origin })
    }
}
