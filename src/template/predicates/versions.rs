//! The `version` test. Each scheme turns a version into a tuple, and tuples compare as Python's do.

use super::Tests;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail};
use crate::template::object::{Python, Value, tuple};
use crate::template::python::compare;
use crate::template::python::cursor::Cursor;
use crate::template::python::regex::{RegexFlags, python_regex};

pub const TESTS: Tests = &[("version version_compare", version)];

fn version(value: &Value, args: Args) -> Result<bool> {
    let [other, operator, strict, scheme] = args.bind(["version", "operator", "strict", "version_type"])?;
    if strict.given().is_some() && scheme.given().is_some() {
        fail!("give 'strict' or 'version_type', not both");
    }
    let operator = match operator.string_or("eq")?.as_str() {
        "==" | "=" | "eq" => "==",
        "!=" | "<>" | "ne" => "!=",
        "<" | "lt" => "<",
        "<=" | "le" => "<=",
        ">" | "gt" => ">",
        ">=" | "ge" => ">=",
        other => fail!("'{other}' is not one of ==, !=, <, <=, >, >=, eq, ne, lt, le, gt, ge"),
    };
    let scheme =
        if strict.flag() { "strict" } else { scheme.choice(&["loose", "strict", "semver", "semantic", "pep440"])? };
    let (left, right) = (key(value, scheme)?, key(&other.required()?, scheme)?);
    // Ansible orders the two even to tell whether they are equal.
    compare::holds(&left, "<", &right).map_err(|_| Fault::new("one version has a number where the other has text"))?;
    compare::holds(&left, operator, &right)
}

fn key(version: &Value, scheme: &str) -> Result<Value> {
    if !version.truth()? {
        fail!("a version must not be empty");
    }
    let text = version.text()?;
    let key = match scheme {
        "loose" => Some(loose(&text)),
        "strict" => groups(r"^(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?$", &text)?.map(strict),
        "pep440" => groups(PEP_440, &text.trim().to_lowercase())?.map(pep440),
        _ => groups(SEMANTIC, &text)?.map(semantic),
    };
    key.ok_or_else(|| Fault::new(format!("'{text}' is not a {scheme} version")))
}

fn groups<const N: usize>(pattern: &str, text: &str) -> Result<Option<[String; N]>> {
    let found = python_regex(pattern, RegexFlags::default())?.search(text)?;
    Ok(found.map(|found| std::array::from_fn(|index| found.get(index + 1).map_or("", |it| it.as_str()).to_owned())))
}

fn number(digits: &str) -> Value {
    digits.parse::<i128>().unwrap_or(0).into()
}

/// Runs of digits, of lower-case letters and of anything else, without the dots.
pub fn loose(text: &str) -> Value {
    let class = |character: char| (character == '.', character.is_ascii_digit(), character.is_ascii_lowercase());
    let (mut input, mut parts) = (Cursor::new(text), Vec::new());
    while let Some(first) = input.peek() {
        let part = input.take_while(|next| class(next) == class(first));
        parts.extend((first != '.').then(|| if first.is_ascii_digit() { number(part) } else { part.into() }));
    }
    tuple(parts)
}

fn strict([major, minor, patch, stage, count]: [String; 5]) -> Value {
    tuple([number(&major), number(&minor), number(&patch), stage.is_empty().into(), stage.into(), number(&count)])
}

const SEMANTIC: &str = concat!(
    r"^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)",
    r"(?:-((?:(?!0\d+(?![0-9A-Za-z-]))[0-9A-Za-z-]+(?:\.(?=[0-9A-Za-z-])|(?=\+|$)))+))?",
    r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?$"
);

fn semantic([major, minor, patch, stage]: [String; 4]) -> Value {
    let identifier = |part: &str| tuple([part.parse::<u64>().is_err().into(), number(part), part.into()]);
    tuple([
        number(&major),
        number(&minor),
        number(&patch),
        stage.is_empty().into(),
        tuple(stage.split('.').map(identifier)),
    ])
}

const PEP_440: &str = concat!(
    r"^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?",
    r"(-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?$"
);

fn pep440([epoch, release, stage, count, post, development, local]: [String; 7]) -> Value {
    let mut release: Vec<Value> = release.split('.').map(number).collect();
    while release.pop_if(|part| !part.is_true()).is_some() {}
    let stage = match stage.chars().next() {
        None if post.is_empty() && !development.is_empty() => 0,
        Some('a') => 1,
        Some('b') => 2,
        Some(_) => 3,
        None => 4,
    };
    let counted = |part: &str| number(part.trim_start_matches(|character: char| !character.is_ascii_digit()));
    let local = local.split(['-', '_', '.']).filter(|part| !part.is_empty());
    tuple([
        number(&epoch),
        tuple(release),
        tuple([stage.into(), number(&count)]),
        tuple([(!post.is_empty()).into(), counted(&post)]),
        tuple([development.is_empty().into(), counted(&development)]),
        tuple(local.map(|part| tuple([part.parse::<u64>().is_ok().into(), number(part), part.into()]))),
    ])
}
