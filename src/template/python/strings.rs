//! The methods of Python's `str`.

use super::access::positions;
use super::methods::Method;
use super::regex::{RegexFlags, python_regex};
use super::{encodings, format, translation};
use crate::template::arguments::{Arg, Args};
use crate::template::fault::{Fault, Result, bounded, bounded_text, fail, joined};
use crate::template::object::{Python, Value, list, tuple};
use crate::value::is_printable;

pub fn method(name: &str) -> Option<Method<str>> {
    Some(match name {
        "upper" => |text, args| args.none(text.to_uppercase()),
        "lower" => |text, args| args.none(text.to_lowercase()),
        "casefold" => |text, args| args.none(text.to_uppercase().to_lowercase()),
        "capitalize" => |text, args| args.none(recase(text, |previous, _| previous.is_none())),
        "title" => |text, args| args.none(title(text)),
        "swapcase" => |text, args| args.none(recase(text, |_, character| character.is_lowercase())),
        "strip" => strip,
        "lstrip" => |text, args| Ok(text.trim_start_matches(stripped(args)?).into()),
        "rstrip" => |text, args| Ok(text.trim_end_matches(stripped(args)?).into()),
        "removeprefix" => |text, args| Ok(text.strip_prefix(args.one("prefix")?.string()?).unwrap_or(text).into()),
        "removesuffix" => |text, args| Ok(text.strip_suffix(args.one("suffix")?.string()?).unwrap_or(text).into()),
        "split" => |text, args| split(text, args, false),
        "rsplit" => |text, args| split(text, args, true),
        "splitlines" => |text, args| args.bind(["keepends"]).map(|[keep]| list(lines(text, keep.flag()))),
        "partition" => |text, args| partition(text, args, false),
        "rpartition" => |text, args| partition(text, args, true),
        "join" => |separator, args| join(separator, &args.one("iterable")?.items()?),
        "replace" => replace,
        "startswith" => |text, args| has_affix(text, args, |text, affix| text.starts_with(affix)),
        "endswith" => |text, args| has_affix(text, args, |text, affix| text.ends_with(affix)),
        "find" => |text, args| Ok(find(text, args, false)?.map_or((-1).into(), Value::from)),
        "rfind" => |text, args| Ok(find(text, args, true)?.map_or((-1).into(), Value::from)),
        "index" => |text, args| find(text, args, false)?.map(Value::from).ok_or_else(not_found),
        "rindex" => |text, args| find(text, args, true)?.map(Value::from).ok_or_else(not_found),
        "count" => |text, args| {
            let (wanted, _, part) = searched(text, args)?;
            Ok(part.matches(wanted.string()?).count().into())
        },
        "center" => center,
        "ljust" => |text, args| pad(text, args, |_, _| 0),
        "rjust" => |text, args| pad(text, args, |space, _| space),
        "zfill" => zero_fill,
        "expandtabs" => expand_tabs,
        "format" => |text, args| Ok(format::braces(text, &args, false)?.into()),
        "format_map" => |text, args| Ok(format::braces(text, &mapped_names(args)?, false)?.into()),
        "maketrans" => |_, args| translation::table(args),
        "translate" => translation::translate,
        "encode" => encodings::encode_method,
        "isnumeric" => |text, args| args.none(consists_of(text, char::is_numeric)),
        "isdecimal" => |text, args| args.none(is_number(text, r"\d")?),
        "isdigit" => |text, args| args.none(is_number(text, r"[\d²³¹⁰⁴-⁹₀-₉①-⑨]")?),
        "isalpha" => |text, args| args.none(consists_of(text, char::is_alphabetic)),
        "isalnum" => |text, args| args.none(consists_of(text, char::is_alphanumeric)),
        "isspace" => |text, args| args.none(consists_of(text, is_space)),
        "isascii" => |text, args| args.none(text.is_ascii()),
        "isprintable" => |text, args| args.none(text.chars().all(is_printable)),
        "islower" => |text, args| args.none(is_lower(text)),
        "isupper" => |text, args| args.none(is_upper(text)),
        "istitle" => |text, args| args.none(text.contains(is_cased) && title(text) == text),
        "isidentifier" => |text, args| {
            args.none(!text.starts_with(char::is_numeric) && consists_of(text, |c| c == '_' || c.is_alphanumeric()))
        },
        _ => return None,
    })
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

pub fn is_lower(text: &str) -> bool {
    text.contains(char::is_lowercase) && !text.contains(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.contains(char::is_uppercase) && !text.contains(char::is_lowercase)
}

fn consists_of(text: &str, class: fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(class)
}

/// Whether it consists of digits. `class` says which those are beyond ASCII.
pub fn is_number(text: &str, class: &str) -> Result<bool> {
    if text.is_ascii() {
        return Ok(consists_of(text, char::is_numeric));
    }
    Ok(python_regex(&format!(r"{class}+\Z"), RegexFlags::default())?.matches_start(text)?)
}

/// Upper case where `raises` says so, given the character before, and lower case elsewhere.
pub fn recase(text: &str, raises: fn(Option<char>, char) -> bool) -> String {
    let (mut out, mut previous) = (String::with_capacity(text.len()), None);
    for character in text.chars() {
        match raises(previous.replace(character), character) {
            true => out.extend(character.to_uppercase()),
            false => out.extend(character.to_lowercase()),
        }
    }
    out
}

fn title(text: &str) -> String {
    recase(text, |previous, _| !previous.is_some_and(is_cased))
}

fn stripped(args: Args) -> Result<impl Fn(char) -> bool> {
    let [characters] = args.bind(["chars"])?;
    let characters = characters.optional_string()?;
    Ok(move |character| characters.as_ref().map_or(is_space(character), |set| set.contains(character)))
}

pub fn strip(text: &str, args: Args) -> Result<Value> {
    Ok(text.trim_matches(stripped(args)?).into())
}

pub fn split(text: &str, args: Args, from_right: bool) -> Result<Value> {
    let [separator, limit] = args.bind(["sep", "maxsplit"])?;
    let pieces = usize::try_from(limit.integer_or(-1)?).map_or(usize::MAX, |limit| limit.saturating_add(1));
    let mut parts = match separator.optional_string()?.as_deref() {
        Some("") => fail!("the separator is empty"),
        Some(separator) if from_right => text.rsplitn(pieces, separator).collect(),
        Some(separator) => text.splitn(pieces, separator).collect(),
        None => words(text, pieces, from_right),
    };
    if from_right {
        parts.reverse();
    }
    Ok(list(parts))
}

fn words(mut rest: &str, pieces: usize, from_right: bool) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        rest = if from_right { rest.trim_end_matches(is_space) } else { rest.trim_start_matches(is_space) };
        let cut = if from_right { rest.rsplit_once(is_space).map(|(a, b)| (b, a)) } else { rest.split_once(is_space) };
        let Some((word, remainder)) = cut.filter(|_| words.len() + 1 < pieces) else { break };
        words.push(word);
        rest = remainder;
    }
    words.extend(Some(rest).filter(|rest| !rest.is_empty()));
    words
}

/// `str.splitlines`.
pub fn lines(mut text: &str, keep_ends: bool) -> Vec<&str> {
    let is_break = |character| matches!(character, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut lines = Vec::new();
    while let Some((start, found)) = text.match_indices(is_break).next() {
        let end = start + if text[start..].starts_with("\r\n") { 2 } else { found.len() };
        lines.push(&text[..if keep_ends { end } else { start }]);
        text = &text[end..];
    }
    lines.extend(Some(text).filter(|rest| !rest.is_empty()));
    lines
}

fn partition(text: &str, args: Args, from_right: bool) -> Result<Value> {
    let separator = args.one("sep")?;
    let separator = separator.string()?;
    Ok(tuple(match if from_right { text.rsplit_once(separator) } else { text.split_once(separator) } {
        _ if separator.is_empty() => fail!("the separator is empty"),
        Some((before, after)) => [before, separator, after],
        None if from_right => ["", "", text],
        None => [text, "", ""],
    }))
}

/// The argument of `format_map` as those of `format`.
pub fn mapped_names(args: Args) -> Result<Args> {
    let (scope, entries) = (args.scope, args.one("mapping")?.mapping()?.lazy_entries()?);
    let named = entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.to_owned(), value)));
    Ok(Args { scope, positional: Vec::new(), named: named.collect() })
}

pub fn join(separator: &str, parts: &[Value]) -> Result<Value> {
    Ok(joined(&parts.iter().map(Python::string).collect::<Result<Vec<_>>>()?, separator)?.into())
}

fn replace(text: &str, args: Args) -> Result<Value> {
    let [old, new, count] = args.bind(["old", "new", "count"])?;
    replace_some(text, &old.string()?, &new.string()?, &count)
}

pub fn replace_some(text: &str, old: &str, new: &str, count: &Arg) -> Result<Value> {
    let count = usize::try_from(count.integer_or(-1)?).unwrap_or(usize::MAX);
    if new.len() > old.len() {
        bounded_text(text.len() + text.matches(old).take(count).count() * (new.len() - old.len()))?;
    }
    Ok(text.replacen(old, new, count).into())
}

/// What is looked for, and the offset and text of the part that `start` and `end` select.
fn searched(text: &str, args: Args) -> Result<(Value, usize, String)> {
    let [wanted, start, end] = args.bind(["sub", "start", "end"])?;
    let characters: Vec<char> = text.chars().collect();
    let mut selected = positions(characters.len(), start.optional_integer()?, end.optional_integer()?, 1)?.peekable();
    let offset = selected.peek().copied().unwrap_or(characters.len());
    Ok((wanted.required()?, offset, selected.map(|index| characters[index]).collect()))
}

fn has_affix(text: &str, args: Args, has: fn(&str, &str) -> bool) -> Result<Value> {
    let (wanted, _, part) = searched(text, args)?;
    let affixes = if wanted.as_list().is_some_and(|list| list.is_tuple()) { wanted.items()? } else { vec![wanted] };
    Ok(affixes.iter().map(Python::string).collect::<Result<Vec<_>>>()?.iter().any(|affix| has(&part, affix)).into())
}

fn find(text: &str, args: Args, from_right: bool) -> Result<Option<usize>> {
    let (wanted, offset, part) = searched(text, args)?;
    let found = if from_right { part.rfind(wanted.string()?) } else { part.find(wanted.string()?) };
    Ok(found.map(|byte| offset + part[..byte].chars().count()))
}

fn not_found() -> Fault {
    Fault::new("substring not found")
}

pub fn center(text: &str, args: Args) -> Result<Value> {
    pad(text, args, |space, width| space / 2 + (space & width & 1))
}

/// `on_left` says how much of the free space goes before the text.
fn pad(text: &str, args: Args, on_left: fn(usize, usize) -> usize) -> Result<Value> {
    let [width, fill] = args.bind(["width", "fillchar"])?;
    let (width, fill) = (bounded(width.integer()?)?, fill.string_or(" ")?);
    if fill.chars().count() != 1 {
        fail!("the fill must be exactly one character");
    }
    let space = width.saturating_sub(text.chars().count());
    let left = on_left(space, width);
    Ok([&fill.repeat(left), text, &fill.repeat(space - left)].concat().into())
}

fn zero_fill(text: &str, args: Args) -> Result<Value> {
    let zeros = bounded(args.one("width")?.integer()?)?.saturating_sub(text.chars().count());
    let (sign, digits) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    Ok([sign, &"0".repeat(zeros), digits].concat().into())
}

fn expand_tabs(text: &str, args: Args) -> Result<Value> {
    let [size] = args.bind(["tabsize"])?;
    let (size, mut out, mut column) = (bounded(size.integer_or(8)?)?, String::new(), 0_usize);
    for character in text.chars() {
        let width = if character == '\t' { column.checked_rem(size).map_or(0, |used| size - used) } else { 1 };
        out.extend(std::iter::repeat_n(if character == '\t' { ' ' } else { character }, width));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + width };
    }
    Ok(out.into())
}
