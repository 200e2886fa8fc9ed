//! Filters that lay text out in lines and columns.

use super::Filters;
use crate::template::arguments::{Arg, Args};
use crate::template::fault::{Result, bounded, fail};
use crate::template::object::{Data, Python, Value};
use crate::template::python::regex::{RegexFlags, python_regex};
use crate::template::python::{arithmetic, markup, strings};

pub const FILTERS: Filters = &[
    ("indent", indent),
    ("center", center),
    ("truncate", truncate),
    ("wordwrap", wordwrap),
    ("comment", comment),
    ("pprint", pprint),
];

/// A number of spaces, or the text itself.
pub fn indentation(width: &Arg, default: i128) -> Result<String> {
    match width.given().and_then(Value::as_str) {
        Some(text) => Ok(text.to_owned()),
        None => Ok(" ".repeat(bounded(width.integer_or(default)?)?)),
    }
}

/// Long text becomes a column of strings in parentheses. Ansible leaves lists and mappings on one line.
fn pprint(value: &Value, args: Args) -> Result<Value> {
    const WIDTH: usize = 80;
    let whole = value.quoted()?;
    let Some(text) = value.as_str().filter(|_| !value.is_safe() && whole.chars().count() > WIDTH) else {
        return args.none(whole);
    };
    let (word, quoted) =
        (python_regex(r"\S*\s+|\S+", RegexFlags::default())?, |row: &str| Data::from(row).repr().to_string());
    let (mut rows, mut left) = (Vec::new(), text.len());
    for line in strings::lines(text, true) {
        let mut row = String::new();
        for found in word.find_all(line) {
            let word = found?.get(0).map_or("", |it| it.as_str());
            left -= word.len();
            let parentheses = if left == 0 { 2 } else { 1 };
            if !row.is_empty() && quoted(&[&row, word].concat()).chars().count() + parentheses > WIDTH {
                rows.push(quoted(&std::mem::take(&mut row)));
            }
            row.push_str(word);
        }
        rows.push(quoted(&row));
    }
    args.none(if rows.len() == 1 { whole } else { format!("({})", rows.join("\n ")) })
}

fn indent(value: &Value, args: Args) -> Result<Value> {
    let [width, first, blank] = args.bind(["width", "first", "blank"])?;
    let (margin, text) = (indentation(&width, 4)?, format!("{}\n", value.string()?));
    let lines = strings::lines(&text, false).into_iter().enumerate().map(|(index, line)| {
        let is_indented = if index == 0 { first.flag() } else { blank.flag() || !line.is_empty() };
        [if is_indented { &margin } else { "" }, line].concat()
    });
    Ok(lines.collect::<Vec<_>>().join("\n").into())
}

fn center(value: &Value, mut args: Args) -> Result<Value> {
    if args.positional.is_empty() && args.named.is_empty() {
        args.positional.push(80.into());
    }
    strings::center(&value.text()?, args)
}

fn truncate(value: &Value, args: Args) -> Result<Value> {
    let [length, cut_words, end, leeway] = args.bind(["length", "killwords", "end", "leeway"])?;
    let (length, end) = (bounded(length.integer_or(255)?)?, end.or("..."));
    let Some(room) = length.checked_sub(end.length()?) else { fail!("the length is too short for '{end}'") };
    if value.length()? <= length + bounded(leeway.integer_or(5)?)? {
        return Ok(value.clone());
    }
    let kept: String = value.string()?.chars().take(room).collect();
    let kept = kept.rsplit_once(' ').filter(|_| !cut_words.flag()).map_or(kept.as_str(), |(words, _)| words);
    arithmetic::apply(&markup::like(value, kept.into()), "+", &end)
}

fn wordwrap(value: &Value, args: Args) -> Result<Value> {
    let [width, cut_words, newline, at_hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let (width, newline) = (bounded(width.integer_or(79)?)?, newline.string_or("\n")?);
    if width == 0 {
        fail!("the width must be at least 1");
    }
    // A no-break space is part of a word. A word may end after a hyphen between letters, and around a `--`.
    const WORD: &str = r"[ \t]+|[^ \t]+";
    const PART: &str = concat!(
        r#"[ \t]+|(?<=[\w!"'&.,?])--+(?=\w)|[^ \t]+?(?:-(?:(?<=[^\d\W]{2}-)|(?<=[^\d\W]-[^\d\W]-))(?=[^\d\W]-?[^\d\W])"#,
        r#"|(?=[ \t]|\Z)|(?<=[\w!"'&.,?])(?=--+\w))"#
    );
    let (cut_words, at_hyphens) = (cut_words.flag_or(true), at_hyphens.flag_or(true));
    let word = python_regex(if at_hyphens { PART } else { WORD }, RegexFlags::default())?;
    let mut paragraphs = Vec::new();
    for line in strings::lines(value.string()?, false) {
        let chunks = word.find_all(line).map(|found| Ok(found?.get(0).map_or("", |chunk| chunk.as_str())));
        paragraphs.push(fill_lines(chunks.collect::<Result<_>>()?, width, cut_words, at_hyphens).join(&newline));
    }
    Ok(paragraphs.join(&newline).into())
}

/// Chunks are words and the spaces between them. Spaces vanish where a line breaks.
fn fill_lines(mut chunks: Vec<&str>, width: usize, cut_words: bool, at_hyphens: bool) -> Vec<String> {
    chunks.reverse();
    let mut lines = Vec::new();
    while !chunks.is_empty() {
        chunks.pop_if(|chunk| !lines.is_empty() && chunk.trim().is_empty());
        let (mut line, mut room) = (Vec::new(), width);
        while let Some(chunk) = chunks.pop_if(|chunk| chunk.chars().count() <= room) {
            room -= chunk.chars().count();
            line.push(chunk);
        }
        if let Some(long) = chunks.pop_if(|chunk| chunk.chars().count() > width && (cut_words || line.is_empty())) {
            let cut = long.char_indices().nth(room).filter(|_| cut_words).map_or(long.len(), |(offset, _)| offset);
            let hyphen =
                long[..cut].rfind('-').filter(|at| cut_words && at_hyphens && long[..*at].contains(|it| it != '-'));
            let cut = hyphen.map_or(cut, |at| at + 1);
            line.push(&long[..cut]);
            chunks.extend(Some(&long[cut..]).filter(|rest| !rest.is_empty()));
        }
        line.pop_if(|chunk| chunk.trim().is_empty());
        lines.extend(Some(line.concat()).filter(|line| !line.is_empty()));
    }
    lines
}

fn comment(value: &Value, mut args: Args) -> Result<Value> {
    let [newline, beginning, decoration, end, prefix, prefixes, postfix, postfixes] =
        ["newline", "beginning", "decoration", "end", "prefix", "prefix_count", "postfix", "postfix_count"]
            .map(|name| args.take(name));
    let [style] = args.bind(["style"])?;
    let (open, margin, close) = match style.choice(&["plain", "erlang", "c", "cblock", "xml"])? {
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*", " * ", " */"),
        "xml" => ("<!--", " - ", "-->"),
        _ => ("", "# ", ""),
    };
    let (newline, margin) = (newline.string_or("\n")?, decoration.string_or(margin)?);
    let (prefix, postfix) = (prefix.string_or(margin.trim_end())?, postfix.string_or(margin.trim_end())?);
    let prefixes = if prefix.is_empty() { 0 } else { bounded(prefixes.integer_or(1)?)? };
    let body = margin.clone() + &value.string()?.replace(&newline, &[newline.as_str(), &margin].concat());

    let mut lines = Vec::from_iter(Some(beginning.string_or(open)?).filter(|line| !line.is_empty()));
    lines.extend(std::iter::repeat_n(if prefix == newline { String::new() } else { prefix }, prefixes));
    lines.push(body.replace(&[margin.as_str(), &newline].concat(), &[margin.trim_end(), &newline].concat()));
    lines.extend(std::iter::repeat_n(postfix, bounded(postfixes.integer_or(1)?)?));
    lines.extend(Some(end.string_or(close)?).filter(|line| !line.is_empty()));
    Ok(lines.join(&newline).into())
}
