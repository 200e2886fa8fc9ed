//! The plugins and the other templates that a template names, found without running it.

use minijinja::machinery::{Token, tokenize};

use super::{Syntax, repair};
use crate::python::plugins::Kind;

#[derive(Debug, PartialEq, Eq)]
pub enum Mention {
    Plugin(Kind, String),
    Template(String),
}

/// Each with its line. Those after a mistake in the syntax are not found.
pub fn mentions(text: &str) -> Vec<(Mention, usize)> {
    let mut syntax = Syntax::default();
    let body = syntax.read_header(text).unwrap_or(text);
    let header_lines = usize::from(body.len() < text.len());
    let Ok(config) = syntax.config() else { return Vec::new() };
    let Ok(body) = repair::repair(body, &config, false) else { return Vec::new() };
    let tokens = tokenize(&body, false, config).map_while(Result::ok);
    let (tokens, lines): (Vec<_>, Vec<_>) = tokens.map(|(token, span)| (token, usize::from(span.start_line))).unzip();
    let at = |index: usize| starting(&tokens[index..]).into_iter().map(move |mention| (mention, index));
    (0..tokens.len()).flat_map(at).map(|(mention, index)| (mention, lines[index] + header_lines)).collect()
}

fn starting(tokens: &[Token]) -> Vec<Mention> {
    use Token::{BlockStart, Comma, Ident, ParenOpen, Pipe};
    let plugin = |kind, token| text(token).map(|name| Mention::Plugin(kind, name));
    match tokens {
        [Pipe, rest @ ..] | [BlockStart, Ident("filter"), rest @ ..] => {
            let Some((name, arguments)) = dotted(rest) else { return Vec::new() };
            let applied = match (name.trim_start_matches("ansible.builtin."), arguments) {
                ("map", [ParenOpen, filter, ..]) => plugin(Kind::Filter, filter),
                ("select" | "reject", [ParenOpen, test, ..])
                | ("selectattr" | "rejectattr", [ParenOpen, _, Comma, test, ..]) => plugin(Kind::Test, test),
                _ => None,
            };
            std::iter::once(Mention::Plugin(Kind::Filter, name)).chain(applied).collect()
        }
        [Ident("is"), Ident("not"), rest @ ..] | [Ident("is"), rest @ ..] => {
            dotted(rest).map(|(name, _)| Mention::Plugin(Kind::Test, name)).into_iter().collect()
        }
        [Ident("lookup" | "query" | "q"), ParenOpen, name, rest @ ..] if !is_continued(rest) => {
            let template = match rest {
                [Comma, file, rest @ ..] if !is_continued(rest) => text(file),
                _ => None,
            };
            let is_rendered = text(name).is_some_and(|name| name.trim_start_matches("ansible.builtin.") == "template");
            plugin(Kind::Lookup, name)
                .into_iter()
                .chain(template.filter(|_| is_rendered).map(Mention::Template))
                .collect()
        }
        [BlockStart, Ident("include" | "import" | "from" | "extends"), file, ..] => {
            text(file).map(Mention::Template).into_iter().collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the argument goes on after its first token.
fn is_continued(rest: &[Token]) -> bool {
    !matches!(rest.first(), Some(Token::Comma | Token::ParenClose))
}

/// A name such as `a.b.c`, and what follows it.
fn dotted<'a, 't>(tokens: &'a [Token<'t>]) -> Option<(String, &'a [Token<'t>])> {
    let [Token::Ident(first), rest @ ..] = tokens else { return None };
    let (mut name, mut rest) = (first.to_string(), rest);
    while let [Token::Dot, Token::Ident(part), after @ ..] = rest {
        name.extend([".", part]);
        rest = after;
    }
    Some((name, rest))
}

fn text(token: &Token) -> Option<String> {
    match token {
        Token::Str(text) => Some(text.to_string()),
        Token::String(text) => Some(text.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_found_in_code_and_not_in_text() {
        let text = "a | b is c {# | d #}{{ 'x | y' | a.b.c | map('e') | selectattr('k', 'f') }}\n\
            {% if x is not g %}{{ lookup('template', 'h.j2') ~ q('i' ~ j) }}{% endif %}\n{% include 'k.j2' %}";
        let plugin = |kind, name: &str, line| (Mention::Plugin(kind, name.into()), line);
        let expected = [
            plugin(Kind::Filter, "a.b.c", 1),
            plugin(Kind::Filter, "map", 1),
            plugin(Kind::Filter, "e", 1),
            plugin(Kind::Filter, "selectattr", 1),
            plugin(Kind::Test, "f", 1),
            plugin(Kind::Test, "g", 2),
            plugin(Kind::Lookup, "template", 2),
            (Mention::Template("h.j2".into()), 2),
            (Mention::Template("k.j2".into()), 3),
        ];
        assert_eq!(mentions(text), expected);
    }
}
