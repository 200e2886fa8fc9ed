//! Ansible's `key=value` arguments, in which quotes and Jinja hold words together.

use unicode_charname::CharName;

use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};

/// The argument that holds the text which is no `name=value`.
pub const FREE_FORM: &str = "_raw_params";

/// The only keys that a command line gives up to its module.
const COMMAND_OPTIONS: [&str; 8] =
    ["chdir", "creates", "executable", "removes", "stdin", "stdin_add_newline", "strip_empty_ends", "warn"];

#[derive(Debug, Default)]
pub struct KeyValues {
    pub pairs: Vec<(String, String)>,
    /// The words that are no pairs, with their spacing.
    pub free_form: Option<String>,
}

impl KeyValues {
    /// As text that the user wrote at `origin`, with the free form under `_raw_params`.
    pub fn authored(&self, origin: &Origin) -> Map {
        let pairs = self.pairs.iter().map(|(key, value)| (key.as_str(), value));
        let entries = pairs.chain(self.free_form.iter().map(|text| (FREE_FORM, text)));
        entries.map(|(key, value)| (Value::authored(key, origin), Value::authored(value, origin))).collect()
    }
}

/// With `is_command`, as for `command`, `shell`, `raw` and `script`, most pairs stay in the free form.
pub fn parse(text: &str, is_command: bool) -> Result<KeyValues, Diagnostic> {
    let mut parsed = KeyValues::default();
    for word in split(text)? {
        let decoded = decode(&word, escape);
        let equals = decoded.match_indices('=').map(|(at, _)| at).find(|at| *at > 0 && !decoded[..*at].ends_with('\\'));
        let free = match equals.map(|at| (&decoded[..at], &decoded[at + 1..])) {
            Some((key, value)) if !is_command || COMMAND_OPTIONS.contains(&key) => {
                parsed.pairs.push((key.trim().to_owned(), unquote(value.trim()).to_owned()));
                continue;
            }
            None if decoded.contains('=') => decoded.replace("\\=", "="),
            _ => word,
        };
        match &mut parsed.free_form {
            Some(line) => line.extend([if line.ends_with('\n') { "" } else { " " }, &free]),
            None => parsed.free_form = Some(free),
        }
    }
    Ok(parsed)
}

/// Removes one pair of matching quotes from around the text.
pub fn unquote(text: &str) -> &str {
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.ends_with('\\'));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

/// What is still open at some point of the text.
#[derive(Default)]
struct Nesting {
    quote: Option<char>,
    jinja: [usize; 3],
}

impl Nesting {
    fn is_open(&self) -> bool {
        self.quote.is_some() || self.jinja != [0; 3]
    }

    fn read(&mut self, piece: &str) {
        for (at, quote) in piece.char_indices().filter(|(_, character)| matches!(character, '"' | '\'')) {
            if !piece[..at].ends_with('\\') && self.quote.is_none_or(|open| open == quote) {
                self.quote = self.quote.xor(Some(quote));
            }
        }
        for (depth, (open, close)) in self.jinja.iter_mut().zip([("{{", "}}"), ("{%", "%}"), ("{#", "#}")]) {
            *depth = (*depth + piece.matches(open).count()).saturating_sub(piece.matches(close).count());
        }
    }
}

/// Each word keeps the line breaks and the extra spaces after it, so that a script can be joined again.
fn split(text: &str) -> Result<Vec<String>, Diagnostic> {
    fn extend_last(words: &mut Vec<String>, text: &str) {
        match words.last_mut() {
            Some(last) => last.push_str(text),
            None => words.push(text.to_owned()),
        }
    }

    let mut words = Vec::new();
    let mut nesting = Nesting::default();
    for line in text.split_inclusive('\n') {
        let mut continues = false;
        for (index, piece) in line.trim_end_matches('\n').split(' ').enumerate() {
            if piece == "\\" && nesting.quote.is_none() {
                continues = true;
            } else if nesting.is_open() || piece.is_empty() {
                if index > 0 {
                    extend_last(&mut words, " ");
                }
                if !piece.is_empty() {
                    extend_last(&mut words, piece);
                }
            } else {
                words.push(piece.to_owned());
            }
            nesting.read(piece);
        }
        if line.ends_with('\n') && !continues {
            extend_last(&mut words, "\n");
        }
    }
    if nesting.is_open() {
        let error = Diagnostic::new("these arguments have an unbalanced quote or Jinja block");
        return Err(error.help("close it, or give the arguments as a YAML mapping"));
    }
    Ok(words)
}

/// Python's string escapes. `key=value` text has no octal ones, which leaves `\1` to regular expressions.
pub fn decode_escapes(text: &str) -> String {
    decode(text, |after| octal(after).or_else(|| escape(after)))
}

fn octal(text: &str) -> Option<(char, usize)> {
    let digits = text.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    Some((char::from_u32(u32::from_str_radix(&text[..digits], 8).ok()?)?, digits))
}

/// Unknown escapes stay as they are.
fn decode(text: &str, escape: impl Fn(&str) -> Option<(char, usize)>) -> String {
    let mut decoded = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).unwrap_or(('\\', 0));
        decoded.push_str(before);
        decoded.push(character);
        rest = &after[length..];
    }
    decoded + rest
}

/// The `{BULLET}` after `\N`: its character, and its length.
pub fn named_character(text: &str) -> Option<(char, usize)> {
    let name = text.strip_prefix('{')?.split_once('}')?.0;
    let is_it = |character: &char| character.char_name().is_some_and(|own| own.to_string().eq_ignore_ascii_case(name));
    Some(((' '..='\u{1FFFF}').find(is_it)?, name.len() + 2))
}

/// The character that follows a backslash, and how many bytes spell it.
fn escape(text: &str) -> Option<(char, usize)> {
    let hex = |digits: usize| {
        let code = text.get(1..=digits).filter(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, digits + 1))
    };
    match text.chars().next()? {
        'x' => hex(2),
        'u' => hex(4),
        'U' => hex(8),
        'N' => named_character(&text[1..]).map(|(character, length)| (character, length + 1)),
        letter => Some(("\\'\"\x07\x08\x0c\n\r\t\x0b".chars().nth("\\'\"abfnrtv".find(letter)?)?, 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_jinja_hold_words_together() {
        let parsed = parse("a=1  b='x y' c={{ d | e('f g') }}/h i=\"j\\n\\\"k\\\" l\" m= n o\\=p", false).unwrap();
        let pairs: Vec<_> = parsed.pairs.iter().map(|(key, value)| format!("{key}:{value}")).collect();
        assert_eq!(pairs, ["a:1", "b:x y", "c:{{ d | e('f g') }}/h", "i:j\n\"k\" l", "m:"]);
        assert_eq!(parsed.free_form.unwrap(), "n o=p");
        assert!(parse("a='b", false).is_err() && parse("a={{ b", false).is_err());
    }

    #[test]
    fn a_command_keeps_its_own_pairs_and_spacing() {
        let table = [
            ("A=1 make  all chdir=/src", "A=1 make  all"),
            ("if x; then\n  echo 'a\n b\\n'\nfi\n", "if x; then\n  echo 'a\n b\\n'\nfi\n"),
            ("one \\\ntwo creates=x\nthree", "one two three"),
        ];
        for (text, expected) in table {
            assert_eq!(parse(text, true).unwrap().free_form.unwrap(), expected);
        }
    }
}
