//! `%` and `str.format`. The fields are found here; minijinja lays out each number or string.

use minijinja::formatting::{FormatStyle, format};

use super::cursor::Cursor;
use super::format_options::Options;
use super::numbers::{parse_float, parse_int};
use super::time_text::strftime;
use super::{access, markup};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, bounded, fail};
use crate::template::object::{Clock, Python, Value, View, int};
use crate::value::as_escape;

/// Python's `ascii()`.
fn ascii(value: &Value) -> Result<String> {
    let escape = |letter: char| if letter.is_ascii() { letter.to_string() } else { as_escape(letter) };
    Ok(value.quoted()?.chars().map(escape).collect())
}

pub fn percent(format: &Value, operand: &Value) -> Result<Value> {
    let template = format.string()?;
    let is_tuple = operand.as_list().is_some_and(|list| list.is_tuple());
    let mut values = if is_tuple { operand.items()? } else { vec![operand.clone()] }.into_iter();
    let (mut input, mut out) = (Cursor::new(template), String::new());
    loop {
        out.push_str(input.take_while(|next| next != '%'));
        if input.eat("%%") {
            out.push('%');
        } else if input.eat("%") {
            out.push_str(&conversion(&mut input, operand, &mut values, format.is_safe())?);
        } else {
            break;
        }
    }
    if values.len() > 0 && (is_tuple || !matches!(operand.view(), View::Dict(_) | View::List(_))) {
        fail!("not all arguments are used by the format '{template}'");
    }
    Ok(markup::like(format, out.into()))
}

fn conversion(
    input: &mut Cursor,
    operand: &Value,
    values: &mut impl Iterator<Item = Value>,
    escapes: bool,
) -> Result<String> {
    let mut next = || values.next().ok_or_else(|| Fault::new("the format needs more arguments"));
    let key = input.eat("(").then(|| (input.take_while(|next| next != ')'), input.next()).0);
    let mut layout = String::new();
    for character in input.take_while(|next| "#0- +.*".contains(next) || next.is_ascii_digit()).chars() {
        layout.push_str(&if character == '*' { next()?.integer()?.to_string() } else { character.into() });
    }
    input.take_while(|next| "hlL".contains(next));
    let value = match key {
        Some(key) => operand.mapping()?.field(key)?.ok_or_else(|| Fault::new(format!("there is no key '{key}'")))?,
        None => next()?,
    };
    let shown = |text: String| Value::from(if escapes { markup::escape(&text) } else { text });
    let (kind, value) = match (input.next(), value.view()) {
        (Some('s'), _) if value.is_safe() => ('s', value),
        (Some('s'), _) => ('s', shown(value.text()?)),
        (Some('r'), _) => ('s', shown(value.quoted()?)),
        (Some('a'), _) => ('s', shown(ascii(&value)?)),
        // `Markup` converts its operands to what the field wants.
        (Some('d' | 'i' | 'u'), View::Str(text)) if escapes && let Some(number) = parse_int(text, 10) => {
            ('d', int(number))
        }
        (Some(kind @ ('e' | 'f' | 'g')), View::Str(text)) if escapes && let Some(number) = parse_float(text) => {
            (kind, number.into())
        }
        (Some(kind @ ('c' | 'o' | 'x' | 'X')), _) if escapes => fail!("escaped text has no format '%{kind}'"),
        (Some('c'), _) => ('c', value),
        (Some('d' | 'i' | 'u'), View::Float(number)) => ('d', int(number as i128)),
        (Some('d' | 'i' | 'u'), _) => ('d', int(value.integer()?)),
        (Some(kind @ ('o' | 'x' | 'X')), _) => (kind, int(value.integer()?)),
        (Some(kind @ ('e' | 'E' | 'f' | 'F' | 'g' | 'G')), _) => (kind, value.number()?.into()),
        (Some(other), _) => fail!("'%{other}' is not a format"),
        (None, _) => fail!("the format ends after '%'"),
    };
    if layout.contains('#') && "gG".contains(kind) {
        let (padding, digits) = layout.split_once('.').unwrap_or((&layout, "6"));
        let form = general_form(value.number()?, digits, &kind.to_string())?;
        return lay_out(FormatStyle::Printf, &format!("%{padding}{form}"), value);
    }
    match layout.split_once('.') {
        Some((padding, digits)) if "doxX".contains(kind) => with_digits(value, kind, padding, digits),
        _ => lay_out(FormatStyle::Printf, &format!("%{layout}{kind}"), value),
    }
}

/// The precision and the kind, `e` or `f`, that a general form stands for. In its own, minijinja can lose the
/// point that `#` asks for.
fn general_form(number: f64, digits: &str, kind: &str) -> Result<String> {
    let digits = bounded(if digits.is_empty() { 0 } else { digits.parse().unwrap_or(i128::MAX) })?.max(1) as i64;
    let rounded = format!("{number:.*e}", digits.min(20) as usize - 1);
    let exponent = rounded.split_once('e').and_then(|(_, exponent)| exponent.parse().ok()).unwrap_or(0);
    let form = match (-4..digits - i64::from(kind.is_empty())).contains(&exponent) {
        true => format!(".{}f", digits - 1 - exponent),
        false => format!(".{}e", digits - 1),
    };
    Ok(if kind == "G" { form.to_uppercase() } else { form })
}

/// An integer's precision, as in `%.2d`, is its least number of digits. minijinja passes over it.
fn with_digits(value: Value, kind: char, padding: &str, digits: &str) -> Result<String> {
    let (flags, width) = padding.split_at(padding.find(|it| ('1'..='9').contains(&it)).unwrap_or(padding.len()));
    let sign = usize::from(value.integer()? < 0 || flags.contains(['+', ' ']));
    let length = digits.parse().unwrap_or(0_usize).saturating_add(sign).max(1);
    let number = lay_out(FormatStyle::Printf, &format!("%{}0{length}{kind}", flags.replace(['-', '0'], "")), value)?;
    lay_out(FormatStyle::Printf, &format!("%{}{width}s", if flags.contains('-') { "-" } else { "" }), number.into())
}

fn lay_out(style: FormatStyle, field: &str, value: Value) -> Result<String> {
    for width in field.split(|character: char| !character.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        bounded(width.parse().unwrap_or(i128::MAX))?;
    }
    Ok(format(style, field, &[value])?)
}

/// With `escapes`, as `Markup` does it.
pub fn braces(template: &str, args: &Args, escapes: bool) -> Result<String> {
    Fields { args, escapes, next_position: 0, has_numbers: false, in_layout: false }.fill(template)
}

struct Fields<'a> {
    args: &'a Args<'a>,
    escapes: bool,
    next_position: usize,
    has_numbers: bool,
    in_layout: bool,
}

impl Fields<'_> {
    fn fill(&mut self, template: &str) -> Result<String> {
        let (mut input, mut out) = (Cursor::new(template), String::new());
        while let Some(character) = input.next() {
            match character {
                '{' if input.eat("{") => out.push('{'),
                '}' if input.eat("}") => out.push('}'),
                '{' => out.push_str(&self.field(&mut input)?),
                '}' => fail!("a single '}}' in the format '{template}'"),
                _ => out.push(character),
            }
        }
        Ok(out)
    }

    fn field(&mut self, input: &mut Cursor) -> Result<String> {
        let mut value = self.argument(input.take_while(|next| !".[!:}".contains(next)))?;
        loop {
            if input.eat(".") {
                value = access::attribute(&value, &input.take_while(|next| !".[!:}".contains(next)).into())?;
            } else if input.eat("[") {
                let (key, _) = (input.take_while(|next| next != ']'), input.next());
                value = access::item(&value, &key.parse::<u64>().map_or_else(|_| key.into(), Value::from))?;
            } else {
                break;
            }
        }
        if input.eat("!a") {
            value = ascii(&value)?.into();
        } else if input.eat("!r") {
            value = value.quoted()?.into();
        } else if input.eat("!s") {
            value = value.text()?.into();
        }
        let layout = if input.eat(":") { self.layout(input)? } else { String::new() };
        if !input.eat("}") {
            fail!("a '{{' in the format is never closed");
        }
        if value.is_safe() && self.escapes && !layout.is_empty() {
            fail!("escaped text cannot be formatted with ':{layout}'");
        }
        let text = format_field(&value, &layout)?;
        Ok(if self.escapes && !value.is_safe() && !self.in_layout { markup::escape(&text) } else { text })
    }

    fn argument(&mut self, name: &str) -> Result<Value> {
        let position = if name.is_empty() { Some(self.next_position) } else { name.parse().ok() };
        self.has_numbers |= position.is_some() && !name.is_empty();
        self.next_position += usize::from(name.is_empty());
        if self.has_numbers && self.next_position > 0 {
            fail!("the format mixes '{{}}' with numbered fields");
        }
        let found = match position {
            Some(position) => self.args.positional.get(position),
            None => self.args.named.iter().find(|(given, _)| given == name).map(|(_, value)| value),
        };
        found.cloned().ok_or_else(|| Fault::new(format!("no argument is given for the field '{{{name}}}'")))
    }

    /// What follows the colon, which may hold fields itself, one level deep.
    fn layout(&mut self, input: &mut Cursor) -> Result<String> {
        let mut layout = input.take_while(|next| !"{}".contains(next)).to_owned();
        while !self.in_layout && input.eat("{") {
            self.in_layout = true;
            layout.push_str(&self.field(input)?);
            self.in_layout = false;
            layout.push_str(input.take_while(|next| !"{}".contains(next)));
        }
        Ok(layout)
    }
}

fn format_field(value: &Value, layout: &str) -> Result<String> {
    if layout.is_empty() || !matches!(value.view(), View::Str(_) | View::Int(_) | View::Float(_) | View::Bool(_)) {
        return format_value(value, layout);
    }
    let mut options = Options::read(layout);
    options.check(value)?;
    if let Some((padding, digits)) = options.alternate_general(value) {
        return format_field(value, &(padding.to_owned() + &general_form(value.number()?, digits, options.kind)?));
    }
    if matches!(value.view(), View::Float(number) if !number.is_finite()) {
        options.grouping = "";
    }
    let (alignment, width) = options.padding(value.as_str().is_some());
    let (alignment, kind) = (alignment.as_str(), options.kind);
    let (number, kind) = match kind {
        "%" => ((value.number()? * 100.0).into(), "f"),
        _ => (value.clone(), kind),
    };
    let unpadded = |number: &Value| format_value(number, &options.with("", "", kind));
    let is_zero = options.drops_minus_of_zero && parse_float(&unpadded(&number)?) == Some(0.0);
    let number = if is_zero { &0.0.into() } else { &number };
    match options.kind {
        "%" if alignment.ends_with(['<', '^']) => {
            format_value(&(unpadded(number)? + "%").into(), &[alignment, width].concat())
        }
        "%" => {
            let narrower = bounded(width.parse::<i128>().unwrap_or(0) - 1)?;
            let zero = if width.starts_with('0') { "0" } else { "" };
            let width = if narrower == 0 { String::new() } else { format!("{zero}{narrower}") };
            Ok(format_value(number, &options.with(alignment, &width, kind))? + "%")
        }
        _ => format_value(number, &options.with(alignment, width, kind)),
    }
}

fn format_value(value: &Value, layout: &str) -> Result<String> {
    let plain = |layout: &str, value: &Value| lay_out(FormatStyle::StrFormat, &format!("{{:{layout}}}"), value.clone());
    match value.usable()?.view() {
        _ if layout.is_empty() => value.text(),
        View::Date(date) | View::Clock(Clock(date)) => strftime(layout, date),
        View::Bool(flag) => format_value(&int(flag.into()), layout),
        View::Int(_) if let Some(layout) = layout.strip_suffix('n') => format_value(value, &format!("{layout}d")),
        View::Float(_) if let Some(layout) = layout.strip_suffix('n') => format_value(value, &format!("{layout}g")),
        View::Int(_) | View::Float(_) if let Some((fill, rest)) = fill_after_sign(layout) => {
            let (flags, rest) = rest.split_at(rest.find(|it| !"+- #".contains(it)).unwrap_or(rest.len()));
            let (width, kind) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len()));
            let number = format_value(value, &format!("{flags}{kind}"))?;
            let has_base = flags.contains('#') && kind.ends_with(['b', 'o', 'x', 'X']);
            let prefix = usize::from(number.starts_with(['+', '-', ' '])) + if has_base { 2 } else { 0 };
            let missing = bounded(width.parse::<i128>().unwrap_or(0) - number.len() as i128)?;
            let fill = fill.unwrap_or(if width.starts_with('0') { '0' } else { ' ' });
            Ok([&number[..prefix], &fill.to_string().repeat(missing), &number[prefix..]].concat())
        }
        View::Int(_) | View::Float(_) | View::Str(_) => plain(layout, value),
        _ => fail!("a '{}' cannot be formatted with ':{layout}'", value.type_name()),
    }
}

/// The fill character and the rest of a layout with the `=` alignment, which minijinja lacks.
fn fill_after_sign(layout: &str) -> Option<(Option<char>, &str)> {
    let mut characters = layout.chars();
    match (characters.next()?, characters.next()) {
        (fill, Some('=')) => Some((Some(fill), characters.as_str())),
        ('=', second) if !matches!(second, Some('<' | '>' | '^')) => Some((None, &layout[1..])),
        _ => None,
    }
}
