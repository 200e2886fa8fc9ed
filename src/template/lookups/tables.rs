//! Lookups of one value in an INI, properties or CSV file.

use indexmap::IndexMap;

use super::{files, flag, option, with_inline_options, with_options_from};
use crate::config_parser::{self, DEFAULT, Dialect, Section};
use crate::source::Source;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::object::{Data, Python, Value};
use crate::template::python::encodings;
use crate::template::python::regex::{RegexFlags, python_regex};
use crate::value::bytes_from_text;

const INI_OPTIONS: [&str; 10] = [
    "allow_no_value",
    "allow_none",
    "case_sensitive",
    "default",
    "encoding",
    "file",
    "interpolation",
    "re",
    "section",
    "type",
];
const PROPERTIES: &str = "java_properties";

fn read(options: &mut Args, default_name: &str, errors: &str) -> Result<String> {
    let text = files::read(options.scope, &options.take("file").string_or(default_name)?)?;
    encodings::decode(options.scope, &bytes_from_text(&text), &options.take("encoding").string_or("utf-8")?, errors)
}

pub fn ini(args: Args) -> Result<Vec<Value>> {
    with_options_from(split_ini_term, args, |key, mut options| {
        let text = read(&mut options, "ansible.ini", encodings::KEEP)?;
        let (is_pattern, interpolates) = (flag(&mut options, "re", false)?, flag(&mut options, "interpolation", true)?);
        let keeps_case = flag(&mut options, "case_sensitive", false)?;
        let bare_keys = flag(&mut options, "allow_no_value", false)? | flag(&mut options, "allow_none", false)?;
        let [kind, section, default] = options.bind(["type", "section", "default"])?;
        let first_section = (kind.choice(&["ini", "properties"])? == "properties").then_some(PROPERTIES);
        let dialect = Dialect { keeps_case, bare_keys, first_section, trailing_comments: false };
        let (sections, section) = (sections_of(&text, &dialect)?, section.string_or("global")?);
        let section = first_section.unwrap_or(&section);
        if section != DEFAULT && !sections.contains_key(section) {
            fail!("there is no section '{section}'");
        }
        let entries = config_parser::values(&sections, [DEFAULT, section]);

        let stray = || Fault::new("a '%' in the value names no other key").help("pass interpolation=false");
        let finish = |value: &str| match interpolates {
            true => dialect.interpolate(value, &entries).map(Value::from).ok_or_else(stray),
            false => Ok(value.into()),
        };
        if !is_pattern {
            let found = entries.get(dialect.fold(key).as_str());
            return found.map_or(Ok(vec![default.or("")]), |value| value.map(finish).into_iter().collect());
        }
        let (pattern, mut found) = (python_regex(key, RegexFlags::default())?, Vec::new());
        for (name, value) in &entries {
            if pattern.matches_start(name)? {
                found.push(finish(value.unwrap_or_default())?);
            }
        }
        Ok(found)
    })
}

/// Unlike those of other lookups, it knows no quotes: the key and each value run up to the next option.
fn split_ini_term(term: &str) -> Result<(String, Vec<(String, String)>)> {
    let (mut key, mut options) = (String::new(), Vec::<(String, String)>::new());
    for word in term.split_whitespace() {
        match word.split_once('=').filter(|(name, _)| INI_OPTIONS.contains(name)) {
            Some((name, value)) => options.push((name.into(), value.into())),
            None => options.last_mut().map_or(&mut key, |(_, value)| value).extend([" ", word]),
        }
    }
    match key.trim_start() {
        "" => fail!("the term must start with a key"),
        key if let Some((name, _)) = key.split_once('=') => fail!("'{name}' is neither a key nor an option"),
        key => Ok((key.into(), options)),
    }
}

fn sections_of(text: &str, dialect: &Dialect) -> Result<IndexMap<String, Section>> {
    // The line is not quoted, since such files hold passwords.
    dialect.parse(&Source::new("", text)).map_err(|error| {
        Fault::new(format!("line {} of the file: {}", error.origin.map_or(0, |origin| origin.line), error.message))
    })
}

pub fn csv(args: Args) -> Result<Vec<Value>> {
    let no_key = || Fault::new("it needs a key to look for");
    if args.positional.is_empty() {
        return Err(no_key());
    }
    with_inline_options(args, |key, mut options| {
        let key = Some(key).filter(|key| !key.is_empty()).ok_or_else(no_key)?;
        let text = read(&mut options, "ansible.csv", encodings::STRICT)?;
        let column = option(&mut options, "col", Data::to_int)?.unwrap_or(1);
        let key_column = option(&mut options, "keycol", Data::to_int)?.unwrap_or(0);
        let [delimiter, default] = options.bind(["delimiter", "default"])?;
        let delimiter = match delimiter.string_or("TAB")?.as_bytes() {
            b"TAB" => b'\t',
            [single] => *single,
            _ => fail!("the delimiter must be one character or TAB"),
        };
        let mut reader = csv::ReaderBuilder::new();
        for row in reader.has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes()).records()
        {
            let row = row.map_err(fault)?;
            let cell =
                |index: i64| row.get(usize::try_from(if index < 0 { index + row.len() as i64 } else { index }).ok()?);
            if cell(key_column) == Some(key) {
                let Some(cell) = cell(column) else { fail!("the row of '{key}' has no column {column}") };
                return Ok(vec![cell.into()]);
            }
        }
        default
            .given()
            .map_or(Ok(Vec::new()), |it| if it.as_list().is_some() { it.items() } else { Ok(vec![it.clone()]) })
    })
}
