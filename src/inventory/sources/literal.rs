//! An INI inventory's values: a Python literal where the text is one, and a string otherwise.

use crate::source::Origin;
use crate::value::{Map, Value};
use crate::yaml::key_value::decode_escapes;

const MAX_DEPTH: usize = 100;

pub fn parse(text: &str, origin: &Origin) -> Value {
    let value = Parser { rest: text, origin }.whole().unwrap_or_else(|| Value::authored(text, origin));
    if origin.source.secret {
        crate::secrets::conceal_all(&value);
    }
    value
}

struct Parser<'a> {
    rest: &'a str,
    origin: &'a Origin,
}

impl Parser<'_> {
    fn whole(&mut self) -> Option<Value> {
        self.tuple(0).filter(|_| self.rest.is_empty() || self.rest.starts_with('#'))?
    }

    fn take(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    /// Items up to a closing bracket or the end, and whether there was a comma.
    fn items<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<(Vec<T>, bool)> {
        let (mut items, mut has_comma) = (Vec::new(), false);
        loop {
            self.rest = self.rest.trim_start();
            if self.rest.is_empty() || self.rest.starts_with([')', ']', '}', '#']) {
                return Some((items, has_comma));
            }
            items.push(item(self)?);
            if !self.take(',') {
                return Some((items, has_comma));
            }
            has_comma = true;
        }
    }

    /// A comma makes a list. The inner `None` is for no items at all.
    fn tuple(&mut self, depth: usize) -> Option<Option<Value>> {
        let (mut items, has_comma) = self.items(|parser| parser.value(depth))?;
        Some(if has_comma { Some(items.into()) } else { items.pop() })
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        let depth = (depth < MAX_DEPTH).then_some(depth + 1)?;
        let (value, close) = if self.take('[') {
            (self.items(|parser| parser.value(depth))?.0.into(), ']')
        } else if self.take('(') {
            (self.tuple(depth)?.unwrap_or(Value::List(Default::default())), ')')
        } else if self.take('{') {
            (self.dictionary_or_set(depth)?, '}')
        } else if let Some(rest) = self.rest.strip_prefix("set(") {
            self.rest = rest;
            (Value::List(Default::default()), ')')
        } else {
            return self.scalar();
        };
        self.take(close).then_some(value)
    }

    fn dictionary_or_set(&mut self, depth: usize) -> Option<Value> {
        let (entries, _) = self.items(|parser| {
            // A collection cannot be a key, which is what keeps `{{ 1 }}` a template.
            let key = parser.value(depth).filter(|key| !matches!(key, Value::List(_) | Value::Map(_)))?;
            Some((key, if parser.take(':') { Some(parser.value(depth)?) } else { None }))
        })?;
        if !entries.is_empty() && entries.iter().all(|(_, value)| value.is_none()) {
            return Some(entries.into_iter().map(|(key, _)| key).collect());
        }
        entries.into_iter().map(|(key, value)| Some((key, value?))).collect::<Option<Map>>().map(Value::Map)
    }

    fn scalar(&mut self) -> Option<Value> {
        let adjacent: Vec<String> = std::iter::from_fn(|| self.string()).collect();
        if !adjacent.is_empty() {
            return Some(Value::authored(&adjacent.concat(), self.origin));
        }
        let end = self.rest.find([' ', '\t', ',', ':', ')', ']', '}', '#']).unwrap_or(self.rest.len());
        let (word, rest) = self.rest.split_at(end);
        self.rest = rest;
        match word {
            "True" | "False" => Some(Value::Bool(word == "True")),
            "None" => Some(Value::Null),
            // What JSON has no place for stays as it was written.
            _ if word == "..." || word.strip_suffix('j').and_then(number).is_some() => {
                Some(Value::authored(word, self.origin))
            }
            _ => number(&word.to_lowercase()),
        }
    }

    fn string(&mut self) -> Option<String> {
        let text = self.rest.trim_start();
        let quoted = text.strip_prefix(['r', 'R', 'u', 'U', 'b', 'B']).unwrap_or(text);
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| quoted.starts_with(quote))?;
        let body = &quoted[quote.len()..];
        let mut escaped = false;
        let (end, _) = body.char_indices().find(|(offset, character)| {
            let closes = !escaped && body[*offset..].starts_with(quote);
            escaped = !escaped && *character == '\\';
            closes
        })?;
        self.rest = &body[end + quote.len()..];
        Some(if text.starts_with(['r', 'R']) { body[..end].to_owned() } else { decode_escapes(&body[..end]) })
    }
}

fn number(word: &str) -> Option<Value> {
    let unsigned = word.strip_prefix(['-', '+']).unwrap_or(word);
    let between_digits = unsigned.split('_').all(|part| {
        !unsigned.contains('_') || (part.starts_with(char::is_alphanumeric) && part.ends_with(char::is_alphanumeric))
    });
    if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') || !between_digits {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0o", rest)) => (8, rest),
        Some(("0b", rest)) => (2, rest),
        _ if digits.contains(['.', 'e']) => return word.replace('_', "").parse().ok().map(Value::Float),
        // Python refuses `0644`, so it stays a string.
        _ if digits.starts_with('0') && digits.contains(|digit| digit != '0') => return None,
        _ => (10, digits.as_str()),
    };
    let size = i128::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']))?;
    Some(Value::from(if word.starts_with('-') { -size } else { size }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::Source;

    #[test]
    fn literals_are_pythons() {
        let read = |text| parse(text, &Origin::start_of(Source::new("hosts", "")));
        let table = [
            ("5 # five", "5"),
            ("-0x1_0", "-16"),
            ("1.10", "1.1"),
            ("1e3", "1000.0"),
            ("True", "True"),
            ("'5'", "'5'"),
            (r#""a\"" 'b\n'"#, r#"'a"b\n'"#),
            ("1,2", "[1, 2]"),
            ("(1)", "1"),
            ("[set(), ..., 1j]", "[[], '...', '1j']"),
            ("[1, 'a', {'k': (None,)},]", "[1, 'a', {'k': [None]}]"),
        ];
        for (text, expected) in table {
            assert_eq!(read(text).repr().to_string(), expected);
        }
        for text in ["", "true", "0644", "1.2.3", "1_", "[a]", "a # b", "#b", "'a' b", "{{ 1 }}", "{{}}", "1:2", "1-2"]
        {
            assert_eq!((read(text).type_name(), read(text).to_string()), ("str", text.to_owned()));
        }
    }
}
