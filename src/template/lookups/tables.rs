//! Lookups of one value in an INI, properties or CSV file.

use ini::{Ini, ParseOption};

use super::{files, flag, option, with_inline_options};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault, nested};
use crate::template::object::{Data, Python, Value};
use crate::template::python::encodings;
use crate::template::python::regex::{RegexFlags, python_regex};
use crate::value::bytes_from_text;

fn read(options: &mut Args, default_name: &str, errors: &str) -> Result<String> {
    let text = files::read(options.scope, &options.take("file").string_or(default_name)?)?;
    encodings::decode(options.scope, &bytes_from_text(&text), &options.take("encoding").string_or("utf-8")?, errors)
}

pub fn ini(args: Args) -> Result<Vec<Value>> {
    with_inline_options(args, |key, mut options| {
        let text = read(&mut options, "ansible.ini", encodings::KEEP)?;
        let (is_pattern, interpolates) = (flag(&mut options, "re", false)?, flag(&mut options, "interpolation", true)?);
        let keeps_case = flag(&mut options, "case_sensitive", false)?;
        let bare_keys = flag(&mut options, "allow_no_value", false)? | flag(&mut options, "allow_none", false)?;
        let [kind, section, default] = options.bind(["type", "section", "default"])?;
        let section = (kind.choice(&["ini", "properties"])? == "ini").then_some(section.string_or("global")?);
        let fold = |key: &str| if keeps_case { key.to_owned() } else { key.to_lowercase() };

        let entries = section_of(&text, section.as_deref(), bare_keys)?;
        let entries: Vec<_> = entries.into_iter().map(|(key, value)| (fold(&key), value)).collect();
        let pattern = is_pattern.then(|| python_regex(key, RegexFlags::default())).transpose()?;
        let mut found = Vec::new();
        for (name, value) in &entries {
            if pattern.as_ref().map_or(Ok(*name == fold(key)), |pattern| pattern.matches_start(name))? {
                found.push(if interpolates { interpolate(value, &entries)? } else { value.clone() }.into());
            }
        }
        Ok(if found.is_empty() && !is_pattern { vec![default.or("")] } else { found })
    })
}

/// The section's entries, over those of `[DEFAULT]`.
fn section_of(text: &str, name: Option<&str>, bare_keys: bool) -> Result<indexmap::IndexMap<String, String>> {
    let is_bare = |line: &str| bare_keys && line.starts_with(char::is_alphanumeric) && !line.contains(['=', ':']);
    let text: String = text.lines().filter(|line| !is_bare(line)).flat_map(|line| [line, "\n"]).collect();
    let rules = ParseOption {
        enabled_quote: false,
        enabled_escape: false,
        enabled_indented_mutiline_value: true,
        ..ParseOption::default()
    };
    let document = Ini::load_from_str_opt(&text, rules).map_err(fault)?;
    let Some(section) = document.section(name) else { fail!("there is no section '{}'", name.unwrap_or_default()) };
    let entries = document.section(Some("DEFAULT")).into_iter().chain([section]).flat_map(|section| section.iter());
    Ok(entries.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

/// Python's `%(name)s` and `%%`.
fn interpolate(value: &str, entries: &[(String, String)]) -> Result<String> {
    let (mut out, mut rest) = (String::new(), value);
    while let Some((before, after)) = rest.split_once('%') {
        out.push_str(before);
        let reference = after.strip_prefix('(').and_then(|after| after.split_once(")s"));
        let entry = reference.and_then(|(name, _)| entries.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)));
        let (text, tail) = match (after.strip_prefix('%'), entry.zip(reference)) {
            (Some(tail), _) => ("%".to_owned(), tail),
            (_, Some(((_, inner), (_, tail)))) => (nested(|| interpolate(inner, entries))?, tail),
            _ => return Err(Fault::new("a '%' in the value names no other key").help("pass interpolation=false")),
        };
        out.push_str(&text);
        rest = tail;
    }
    Ok(out + rest)
}

pub fn csv(args: Args) -> Result<Vec<Value>> {
    with_inline_options(args, |key, mut options| {
        let text = read(&mut options, "ansible.csv", encodings::STRICT)?;
        let index = |data: &Data| usize::try_from(data.to_int()?).ok();
        let (column, key_column) = (option(&mut options, "col", index)?, option(&mut options, "keycol", index)?);
        let [delimiter, default] = options.bind(["delimiter", "default"])?;
        let delimiter = match delimiter.string_or("TAB")?.as_bytes() {
            b"TAB" => b'\t',
            [single] => *single,
            _ => fail!("the delimiter must be one character or TAB"),
        };
        let mut reader = csv::ReaderBuilder::new();
        for row in reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes()).records()
        {
            let (row, column) = (row.map_err(fault)?, column.unwrap_or(1));
            if row.get(key_column.unwrap_or(0)) == Some(key) {
                let Some(cell) = row.get(column) else { fail!("the row of '{key}' has no column {column}") };
                return Ok(vec![cell.into()]);
            }
        }
        default
            .given()
            .map_or(Ok(Vec::new()), |it| if it.as_list().is_some() { it.items() } else { Ok(vec![it.clone()]) })
    })
}
