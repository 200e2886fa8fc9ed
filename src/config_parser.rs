//! INI text as Python's `configparser` reads it. An indented line continues a value only if it is deeper than its key.

use std::sync::Arc;

use indexmap::IndexMap;

use crate::source::{Diagnostic, Origin, Source};

/// The section whose entries all others inherit.
pub const DEFAULT: &str = "DEFAULT";

/// How deep `%(name)s` may lead. It ends a ring too.
const MAX_REFERENCES: usize = 10;

#[derive(Default)]
pub struct Dialect {
    /// A `;` after a space starts a comment.
    pub trailing_comments: bool,
    pub keeps_case: bool,
    /// A key needs no value.
    pub bare_keys: bool,
    /// That of the lines above the first heading.
    pub first_section: Option<&'static str>,
}

pub struct Section {
    line: u32,
    pub entries: IndexMap<String, (Option<String>, Origin)>,
}

/// A bare key has no value.
pub type Values<'a> = IndexMap<&'a str, Option<&'a str>>;

/// The values of the sections `names`, with the keys in that order. A section's own value beats that of `[DEFAULT]`.
pub fn values<'a>(sections: &'a IndexMap<String, Section>, names: [&str; 2]) -> Values<'a> {
    let mut all = Values::new();
    for (name, section) in names.into_iter().filter_map(|name| Some((name, sections.get(name)?))) {
        for (key, (value, _)) in &section.entries {
            if name != DEFAULT || !all.contains_key(key.as_str()) {
                all.insert(key, value.as_deref());
            }
        }
    }
    all
}

impl Dialect {
    pub fn fold(&self, key: &str) -> String {
        if self.keeps_case { key.to_owned() } else { key.to_lowercase() }
    }

    pub fn parse(&self, source: &Arc<Source>) -> Result<IndexMap<String, Section>, Diagnostic> {
        let section_at = |line| Section { line, entries: IndexMap::new() };
        let mut sections = IndexMap::from_iter(self.first_section.map(|name| (name.to_owned(), section_at(1))));
        let (mut current, mut key_indentation, mut blank_lines) = (self.first_section, None, 0);
        for (number, whole) in (1..).zip(source.text.lines()) {
            let line = self.without_comment(whole.trim());
            if line.is_empty() {
                blank_lines += usize::from(whole.trim().is_empty());
                continue;
            }
            let breaks = "\n".repeat(1 + std::mem::take(&mut blank_lines));
            let indentation = whole.chars().take_while(|character| character.is_whitespace()).count();
            let origin = Origin { source: source.clone(), line: number, column: indentation as u32 + 1 };
            let entries = current.and_then(|name| sections.get_mut(name)).map(|section| &mut section.entries);
            if key_indentation.is_some_and(|key| indentation > key) {
                let value = entries.and_then(|entries| entries.last_mut()?.1.0.as_mut());
                value.ok_or_else(|| origin.error("this continues a key that has no value"))?.extend([&breaks, line]);
            } else if let Some((name, _)) = line.strip_prefix('[').and_then(|heading| heading.rsplit_once(']')) {
                (current, key_indentation) = (Some(name), None);
                let first = sections.entry(name.to_owned()).or_insert(section_at(number)).line;
                if first != number && name != DEFAULT {
                    let error = origin.error(format!("the section [{name}] already starts on line {first}"));
                    return Err(error.help("move these settings there, and remove this heading"));
                }
            } else {
                let entries = entries.ok_or_else(|| origin.error("a setting needs a [section] above it"))?;
                let (key, value) = match line.split_once(['=', ':']) {
                    Some((key, value)) => (key.trim(), Some(value.trim().to_owned())),
                    None if self.bare_keys => (line, None),
                    None => return Err(origin.error("expected 'name = value'")),
                };
                if let Some((_, first)) = entries.insert(self.fold(key), (value, origin.clone())) {
                    return Err(origin.error(format!("this is already set on line {}", first.line)).help("remove one"));
                }
                key_indentation = Some(indentation);
            }
        }
        Ok(sections)
    }

    /// With `%%` and `%(name)s` replaced. `None` if a `%` leads to no value.
    pub fn interpolate(&self, value: &str, others: &Values<'_>) -> Option<String> {
        self.follow_references(value, others, MAX_REFERENCES)
    }

    fn follow_references(&self, mut rest: &str, others: &Values<'_>, depth: usize) -> Option<String> {
        let mut value = String::new();
        while let Some((before, after)) = rest.split_once('%') {
            let (inserted, tail) = match after.strip_prefix('%') {
                Some(tail) => ("%".into(), tail),
                None => {
                    let (name, tail) = after.strip_prefix('(')?.split_once(")s")?;
                    let other = (*others.get(self.fold(name).as_str())?)?;
                    (self.follow_references(other, others, depth.checked_sub(1)?)?, tail)
                }
            };
            value.extend([before, &inserted]);
            rest = tail;
        }
        Some(value + rest)
    }

    fn without_comment<'a>(&self, line: &'a str) -> &'a str {
        let is_comment = |(at, _): &(usize, &str)| self.trailing_comments && line[..*at].ends_with(char::is_whitespace);
        match line.match_indices(';').find(is_comment) {
            _ if line.starts_with(['#', ';']) => "",
            Some((at, _)) => line[..at].trim_end(),
            None => line,
        }
    }
}
