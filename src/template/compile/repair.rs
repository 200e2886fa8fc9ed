//! Respells what Jinja2 reads and minijinja's parser reads differently or not at all: backslashes in
//! strings, blanks such as the no-break space, tuples without parentheses, a unary `+`, a colon that ends a tag,
//! the newline after `raw`, `print`, `do` with more than a call, and variables named `loop` or `self`.

use std::ops::Range;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::quote;
use super::reserved::reserved_names;
use crate::template::fault::{Result, fail};
use crate::template::python::cursor::Cursor;
use crate::template::python::regex_syntax::control_character;
use crate::template::python::strings::is_space;

/// The parser recurses along a chain such as `not not ...`, and has no limit of its own for that.
const MAX_CHAIN: usize = 10_000;

/// `{% print a, b %}` becomes a call of this, which the printer turns into output.
pub const PRINT: &str = "__quorate_print";
/// minijinja's `do` takes only a call, so `{% do a, b %}` becomes one of this.
const DO: &str = "__quorate_do";

pub type Edit = (Range<usize>, String);
pub type Tokens<'a> = [(Token<'a>, Range<usize>)];

/// With `literal_backslashes`, strings inside `{{ }}` have no escapes. Mistakes are left for the parser.
pub fn repair(source: &str, config: &SyntaxConfig, literal_backslashes: bool) -> Result<String> {
    let masked = mask(source);
    let tokens = tokens(&masked, config);
    let mut edits = Vec::new();
    for tag in tags(&tokens) {
        if longest_chain(tag) > MAX_CHAIN {
            fail!("an expression chains more than {MAX_CHAIN} operators and operands");
        }
        let is_literal = literal_backslashes && matches!(tag.first(), Some((Token::VariableStart, _)));
        respell_tokens(source, tag, is_literal, &mut edits);
        edits.extend(bare_tuple(tag).into_iter().chain(as_call(tag)).chain(tuple_subscripts(tag)).flatten());
    }
    edits.extend(plain_blanks(source, &tokens));
    edits.extend(reserved_names(tags(&tokens)));
    edits.extend(tokens.iter().filter_map(|token| newline_after_raw(source, token, config)));
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut repaired, mut copied) = (String::with_capacity(source.len()), 0);
    for (range, replacement) in edits {
        repaired.extend([&source[copied..range.start], &replacement]);
        copied = range.end;
    }
    Ok(repaired + &source[copied..])
}

/// Up to the first mistake.
pub fn tokens<'a>(source: &'a str, config: &SyntaxConfig) -> Vec<(Token<'a>, Range<usize>)> {
    let tokens = tokenize(source, false, config.clone()).map_while(|token| token.ok());
    tokens.map(|(token, span)| (token, span.start_offset as usize..span.end_offset as usize)).collect()
}

/// Each with its delimiters.
pub fn tags<'a>(tokens: &'a Tokens<'a>) -> impl Iterator<Item = &'a Tokens<'a>> {
    tokens.split_inclusive(|(token, _)| matches!(token, Token::VariableEnd | Token::BlockEnd)).map(|tag| {
        let start = tag.iter().position(|(token, _)| matches!(token, Token::VariableStart | Token::BlockStart));
        &tag[start.unwrap_or(tag.len())..]
    })
}

/// A bound on the depth of a tag's tree. Items that a comma divides lie side by side.
fn longest_chain(tag: &Tokens) -> usize {
    let (mut length, mut longest, mut outer) = (0, 0, Vec::new());
    for (token, _) in tag {
        length += 1;
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => outer.push(length),
            Token::Comma => length = outer.last().copied().unwrap_or(0),
            Token::ParenClose | Token::BracketClose | Token::BraceClose => length = outer.pop().unwrap_or(length),
            _ => {}
        }
        longest = longest.max(length);
    }
    longest
}

/// Hides what the tokenizer would refuse: rare blanks, and escapes such as the one in `'C:\users'`. No offset moves.
fn mask(source: &str) -> String {
    let (mut masked, mut previous) = (String::with_capacity(source.len()), ' ');
    for character in source.chars() {
        match std::mem::replace(&mut previous, character) {
            '\\' if character.is_ascii_alphanumeric() => masked.push('_'),
            _ if is_rare_blank(character) => masked.extend(std::iter::repeat_n(' ', character.len_utf8())),
            _ => masked.push(character),
        }
    }
    masked
}

fn is_rare_blank(character: char) -> bool {
    is_space(character) && !character.is_ascii_whitespace()
}

/// Between tokens, and so neither in text nor in a string.
fn plain_blanks(source: &str, tokens: &Tokens) -> impl Iterator<Item = Edit> {
    let is_in_token = |at: usize| {
        let next = tokens.partition_point(|(_, range)| range.end <= at);
        tokens.get(next).is_some_and(|(_, range)| range.contains(&at))
    };
    let blanks = source.match_indices(is_rare_blank).filter(move |(at, _)| !is_in_token(*at));
    blanks.map(|(at, blank)| (at..at + blank.len(), " ".into()))
}

fn respell_tokens(source: &str, tag: &Tokens, literal_backslashes: bool, edits: &mut Vec<Edit>) {
    for window in tag.windows(3) {
        let [(before, _), (token, range), (after, _)] = window else { continue };
        let replacement = match (token, after) {
            (Token::String(_), _) => {
                let inner = &source[range.start + 1..range.end - 1];
                if literal_backslashes { quote(inner) } else { quote(&unescape(inner)) }
            }
            (Token::Colon, Token::BlockEnd) => " ".into(),
            (Token::Plus, _) if !ends_operand(before) => " --".into(),
            _ => continue,
        };
        edits.push((range.clone(), replacement));
    }
}

fn ends_operand(token: &Token) -> bool {
    use Token::*;
    match token {
        Ident(word) => !["if", "else", "in", "and", "or", "not"].contains(word),
        Str(_) | String(_) | Int(_) | Int128(_) | Float(_) | ParenClose | BracketClose | BraceClose => true,
        _ => false,
    }
}

/// Parentheses for `{{ a, b }}`, `{% if a, %}` and `{% for x in a, b %}`.
fn bare_tuple(tag: &Tokens) -> Option<[Edit; 2]> {
    let start = match tag {
        [(Token::VariableStart, _), ..] => 1,
        [_, (Token::Ident("if" | "elif"), _), ..] => 2,
        [_, (Token::Ident("for"), _), ..] => {
            1 + tag.iter().position(|(token, _)| matches!(token, Token::Ident("in")))?
        }
        _ => return None,
    };
    let (mut depth, mut has_comma) = (0, false);
    for (index, (token, _)) in tag.iter().enumerate().skip(start) {
        let is_clause = start > 1 && depth == 0 && matches!(token, Token::Ident("if" | "recursive") | Token::Colon);
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => depth -= 1,
            Token::Comma => has_comma |= depth == 0,
            _ if is_clause || index + 1 == tag.len() => {
                let (first, last) = (tag[start].1.start, tag[index - 1].1.end);
                return has_comma.then(|| [(first..first, "(".into()), (last..last, ")".into())]);
            }
            _ => {}
        }
    }
    None
}

fn as_call(tag: &Tokens) -> Option<[Edit; 2]> {
    let (function, word) = match tag {
        [(Token::BlockStart, _), (Token::Ident("print"), word), _, ..] => (PRINT, word),
        [(Token::BlockStart, _), (Token::Ident("do"), word), _, _, ..] => (DO, word),
        _ => return None,
    };
    let end = tag[tag.len() - 2].1.end;
    Some([(word.clone(), format!("do {function}(")), (end..end, ")".into())])
}

/// Parentheses for `a[1, 2]`.
fn tuple_subscripts(tag: &Tokens) -> Vec<[Edit; 2]> {
    let (mut open, mut edits) = (Vec::new(), Vec::new());
    for (index, (token, range)) in tag.iter().enumerate() {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => open.push((index, false)),
            Token::Comma => open.last_mut().into_iter().for_each(|(_, has_comma)| *has_comma = true),
            Token::ParenClose | Token::BraceClose => drop(open.pop()),
            Token::BracketClose => {
                if let Some((start, true)) = open.pop()
                    && can_be_subscripted(&tag[..start])
                {
                    let (first, last) = (tag[start].1.end, range.start);
                    edits.push([(first..first, "(".into()), (last..last, ")".into())]);
                }
            }
            _ => {}
        }
    }
    edits
}

/// A bracket after the name of a statement or a test opens a list.
fn can_be_subscripted(before: &Tokens) -> bool {
    match before {
        [.., (Token::BlockStart | Token::Ident("is"), _), (Token::Ident(_), _)]
        | [.., (Token::Ident("is"), _), (Token::Ident("not"), _), (Token::Ident(_), _)] => false,
        [.., (Token::Dot, _), (Token::Ident(_), _)] => can_be_subscripted(&before[..before.len() - 2]),
        _ => before.last().is_some_and(|(token, _)| ends_operand(token)),
    }
}

/// In Jinja2, `trim_blocks` does not apply to `{% raw %}`.
fn newline_after_raw(source: &str, (token, range): &(Token, Range<usize>), config: &SyntaxConfig) -> Option<Edit> {
    let (open, close) = config.block_delimiters();
    let tag = source[..range.start].strip_suffix('\n')?.strip_suffix(close)?;
    let opening = tag.trim_end().strip_suffix("raw")?.trim_end().trim_end_matches(['-', '+']);
    (matches!(token, Token::TemplateData(_)) && opening.ends_with(open)).then(|| (tag.len()..tag.len(), "+".into()))
}

/// Python's string escapes. An unknown one keeps its backslash.
fn unescape(text: &str) -> String {
    let (mut input, mut out) = (Cursor::new(text), String::new());
    while let Some(character) = input.next() {
        let mut ahead = input;
        let decoded = match (character, ahead.peek()) {
            ('\\', Some('\n')) => {
                input.next();
                continue;
            }
            ('\\', Some('0'..='7')) => {
                u32::from_str_radix(ahead.take_at_most(3, |next| next.is_digit(8)), 8).ok().and_then(char::from_u32)
            }
            ('\\', _) => ahead.next().and_then(|kind| match kind {
                '\\' | '\'' | '"' => Some(kind),
                'x' | 'u' | 'U' | 'N' => ahead.code_point(kind),
                _ => control_character(kind),
            }),
            _ => None,
        };
        if decoded.is_some() {
            input = ahead;
        }
        out.push(decoded.unwrap_or(character));
    }
    out
}
