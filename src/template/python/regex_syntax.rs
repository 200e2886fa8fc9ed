//! Python's syntax of patterns and replacements, where it differs from Rust's.

use fancy_regex::{Expr, LookAround};

use super::cursor::Cursor;

const FLAGS: &str = "aimsux";

/// The pattern, bound to reach the end of the text. Its flags stay at the start.
pub fn to_the_end(pattern: &str) -> String {
    let (mut input, mut body) = (Cursor::new(pattern), pattern);
    while input.eat("(?") && !input.take_while(|next| FLAGS.contains(next)).is_empty() && input.eat(")") {
        body = input.rest();
    }
    format!(r"{}(?:{body})\Z", &pattern[..pattern.len() - body.len()])
}

/// Rewrites a pattern for fancy-regex. `dollar` stands for `$` unless the pattern turns on `(?m)`.
pub fn translate(pattern: &str, mut dollar: &str) -> Result<String, String> {
    let (mut input, mut out, mut verbose) = (Cursor::new(pattern), String::new(), false);
    let (mut can_repeat, mut is_at_start) = (false, true);
    let (mut names, mut quantifiers) = (Vec::new(), 0);
    while let Some(character) = input.next() {
        let bounds = if character == '{' { repetition(&mut input) } else { None };
        quantifiers = if bounds.is_some() || "*+?".contains(character) { quantifiers + 1 } else { 0 };
        // A second sign makes the first lazy or possessive.
        if quantifiers > 1 + usize::from("+?".contains(character)) {
            return Err("a repetition is repeated; put the first in (?:...)".into());
        }
        let is_comment = character == '(' && input.rest().starts_with("?#");
        let mut is_flags = false;
        match character {
            '\\' => out.push_str(&escape(&mut input, false)?),
            '[' => class(&mut input, &mut out)?,
            '$' => out.push_str(dollar),
            '{' => out.push_str(bounds.as_deref().unwrap_or(r"\{")),
            '}' | ']' => out.push_str(&literal(character)),
            '*' | '+' | '?' if !can_repeat => return Err(format!("'{character}' has nothing to repeat")),
            '#' if verbose => drop(input.take_while(|next| next != '\n')),
            '(' if input.eat("?#") => drop((input.take_while(|next| next != ')'), input.next())),
            '(' if input.eat("?") => {
                let flags = input.take_while(|next| FLAGS.contains(next));
                check_group(flags, input, is_at_start)?;
                if let Some((name, _)) = input.rest().strip_prefix("P<").and_then(|rest| rest.split_once('>')) {
                    if names.contains(&name) {
                        return Err(format!("two groups are named '{name}'; rename one"));
                    }
                    names.push(name);
                }
                is_flags = input.eat(")");
                verbose |= flags.contains('x');
                if flags.contains('m') {
                    dollar = "$";
                }
                let kept = flags.replace(['a', 'u'], "");
                if !kept.is_empty() || !is_flags {
                    out.extend(["(?", &kept, if is_flags { ")" } else { "" }]);
                }
            }
            _ => out.push(character),
        }
        can_repeat = !matches!(character, '(' | '|' | '^');
        is_at_start &= is_flags || is_comment || verbose && (character == '#' || character.is_whitespace());
    }
    if out.contains("(?<") && Expr::parse_tree(&out).is_ok_and(|tree| tree.expr.has_descendant_or_self(varies_behind)) {
        return Err("a look-behind must have one width; write one for each, as in (?:(?<=a)|(?<=bc))".into());
    }
    Ok(out)
}

fn varies_behind(part: &Expr) -> bool {
    matches!(part, Expr::LookAround(inner, LookAround::LookBehind | LookAround::LookBehindNeg)
        if widths(inner).is_some_and(|(least, most)| least != most))
}

/// The fewest and the most characters that it matches. `None` if that depends on another group.
fn widths(part: &Expr) -> Option<(usize, usize)> {
    let children = || part.children_iter().map(widths).collect::<Option<Vec<_>>>().map(Vec::into_iter);
    match part {
        Expr::Empty | Expr::Assertion(_) | Expr::LookAround(..) => Some((0, 0)),
        Expr::Any { .. } | Expr::Delegate { .. } => Some((1, 1)),
        Expr::Literal { val, .. } => Some((val.chars().count(), val.chars().count())),
        Expr::Concat(_) | Expr::Group(_) | Expr::AtomicGroup(_) => {
            children()?.reduce(|sum, next| (sum.0.saturating_add(next.0), sum.1.saturating_add(next.1)))
        }
        Expr::Alt(_) => children()?.reduce(|all, next| (all.0.min(next.0), all.1.max(next.1))),
        Expr::Repeat { child, lo, hi, .. } => {
            widths(child).map(|(least, most)| (least.saturating_mul(*lo), most.saturating_mul(*hi)))
        }
        _ => None,
    }
}

/// Refuses the kinds of group that only Rust has. `rest` follows the `(?` and its flags.
fn check_group(flags: &str, mut rest: Cursor, is_at_start: bool) -> Result<(), String> {
    let is_known = match rest.peek() {
        Some(')') if !is_at_start => {
            return Err(format!("(?{flags}) is not at its start; move it there, or write (?{flags}:...)"));
        }
        Some('-') => rest.eat("-") && !rest.take_while(|next| "imsx".contains(next)).is_empty() && rest.eat(":"),
        next if !flags.is_empty() => matches!(next, Some(':' | ')')),
        _ if rest.eat("P<") => !rest.peek().is_some_and(char::is_numeric),
        _ => [":", "=", "!", ">", "(", "<=", "<!", "P="].iter().any(|kind| rest.eat(kind)),
    };
    let unknown =
        || "Python has no such '(?' group; write (?P<name>...) for a name, (?i:...) or (?-i:...) for flags".into();
    is_known.then_some(()).ok_or_else(unknown)
}

/// The rest of `{m,n}`. Any other brace is an ordinary character.
fn repetition(input: &mut Cursor) -> Option<String> {
    let mut ahead = *input;
    let bounds = ahead.take_while(|next| next.is_ascii_digit() || next == ',');
    (!bounds.is_empty() && bounds.matches(',').count() < 2 && ahead.eat("}")).then(|| {
        *input = ahead;
        format!("{{{}{bounds}}}", if bounds.starts_with(',') { "0" } else { "" })
    })
}

/// Python has no nested classes and no set operations, so every member is written as a literal.
fn class(input: &mut Cursor, out: &mut String) -> Result<(), String> {
    let member = |input: &mut Cursor| match input.next() {
        Some('\\') => escape(input, true),
        Some(character) => Ok(literal(character)),
        None => Err("a '[' is never closed".to_owned()),
    };
    out.push_str(if input.eat("^") { "[^" } else { "[" });
    loop {
        out.push_str(&member(input)?);
        if !input.rest().starts_with("-]") && input.eat("-") {
            out.push('-');
            out.push_str(&member(input)?);
        }
        if input.eat("]") {
            out.push(']');
            return Ok(());
        }
    }
}

fn escape(input: &mut Cursor, in_class: bool) -> Result<String, String> {
    if let Some(character) = octal(input, in_class) {
        return Ok(literal(character));
    }
    Ok(match input.next().ok_or("it ends in a backslash")? {
        'b' if in_class => literal('\x08'),
        'Z' if !in_class => r"\z".into(),
        known @ ('A' | 'b' | 'B' | 'd' | 'D' | 's' | 'S' | 'w' | 'W' | '1'..='9') => format!("\\{known}"),
        kind @ ('x' | 'u' | 'U' | 'N') => literal(input.code_point(kind).ok_or(format!("incomplete escape \\{kind}"))?),
        other if let Some(control) = control_character(other) => literal(control),
        other if other.is_ascii_alphanumeric() => return Err(format!("bad escape \\{other}")),
        other => literal(other),
    })
}

/// After a backslash, digits are a group's number unless there are three or the first is 0.
fn octal(input: &mut Cursor, always: bool) -> Option<char> {
    let mut ahead = *input;
    let digits = ahead.take_at_most(3, |next| next.is_digit(8));
    let code =
        u32::from_str_radix(digits, 8).ok().filter(|_| always || digits.len() == 3 || digits.starts_with('0'))?;
    *input = ahead;
    char::from_u32(code)
}

pub fn control_character(letter: char) -> Option<char> {
    "abfnrtv".chars().zip("\x07\x08\x0c\n\r\t\x0b".chars()).find(|(known, _)| *known == letter).map(|(_, code)| code)
}

fn literal(character: char) -> String {
    if character.is_alphanumeric() { character.into() } else { format!("\\x{{{:x}}}", u32::from(character)) }
}

pub enum Piece {
    Literal(char),
    Group(usize),
}

pub fn parse_replacement(text: &str, group: impl Fn(&str) -> Option<usize>) -> Result<Vec<Piece>, String> {
    let reference = |name: &str| group(name).map(Piece::Group).ok_or_else(|| format!("there is no group {name}"));
    let (mut input, mut pieces) = (Cursor::new(text), Vec::new());
    while let Some(character) = input.next() {
        if character != '\\' {
            pieces.push(Piece::Literal(character));
        } else if let Some(character) = octal(&mut input, false) {
            pieces.push(Piece::Literal(character));
        } else if input.eat("g<") {
            pieces.push(reference(input.take_while(|next| next != '>'))?);
            input.next().ok_or("a '\\g<' is never closed")?;
        } else if input.peek().is_some_and(|next| next.is_ascii_digit()) {
            pieces.push(reference(input.take_at_most(2, |next| next.is_ascii_digit()))?);
        } else {
            match input.next().ok_or("it ends in a backslash")? {
                '\\' => pieces.push(Piece::Literal('\\')),
                other if let Some(control) = control_character(other) => pieces.push(Piece::Literal(control)),
                other if other.is_ascii_alphabetic() => return Err(format!("bad escape \\{other}")),
                other => pieces.extend(['\\', other].map(Piece::Literal)),
            }
        }
    }
    Ok(pieces)
}
