//! Names the cause of a syntax error. The parser tells only where it gave up, which may be the end of the file.

use minijinja::machinery::Token;
use minijinja::syntax::SyntaxConfig;

use super::repair::{Tokens, tags, tokens};
use crate::source::Diagnostic;
use crate::template::fault::Fault;

const BLOCKS: [&str; 9] = ["autoescape", "block", "call", "filter", "for", "if", "macro", "set", "with"];
const OTHER_STATEMENTS: [&str; 8] = ["do", "elif", "else", "extends", "from", "import", "include", "raw"];
const AS_TEXT: &str = "to keep it as text, put it between {% raw %} and {% endraw %}";

/// With the line that it is in.
pub fn explain(body: &str, config: &SyntaxConfig, error: minijinja::Error) -> (Fault, usize) {
    let (tokens, line) = (tokens(body, config), error.line().unwrap_or(1));
    let line_at = |offset: usize| body[..offset].matches('\n').count() + 1;
    let unread = body.len() - body[tokens.last().map_or(0, |(_, range)| range.end)..].trim_start().len();
    let stop = error.range().map_or(body.len(), |range| range.start);
    let reason = Fault::from(error).diagnostic.message;
    let mistake = |message: &str| Diagnostic::new(format!("syntax error in template: {message}"));
    let read = || tags(&tokens).take_while(|tag| tag.first().is_none_or(|(_, at)| at.start <= stop));
    let (open, last_tag) = (open_block(read()), read().filter_map(|tag| Some(tag.first()?.1.start)).last());
    let (diagnostic, line) = match (reason.as_str(), open) {
        ("unexpected end of comment", _) => (
            mistake("this comment is never closed").help(format!("as for bash's ${{#name}}: {AS_TEXT}")),
            line_at(unread),
        ),
        ("unexpected end of raw block", _) => (mistake("this 'raw' has no 'endraw'"), line_at(unread)),
        ("unexpected end of string", _) => (mistake("a quote in this line is never closed"), line_at(unread)),
        ("unexpected `.`", _) => (mistake(&reason).help(format!("as for another tool's template: {AS_TEXT}")), line),
        ("unexpected end of input, expected end of block", Some((block, start))) if ends_outside_tag(&tokens) => {
            (mistake(&format!("this '{block}' has no 'end{block}'")), line_at(start))
        }
        _ if let Some(name) = reason.strip_prefix("unknown statement ") => {
            let end = open.map(|(block, _)| format!("end{block}"));
            let is_misplaced = BLOCKS.contains(&name.trim_start_matches("end")) || OTHER_STATEMENTS.contains(&name);
            let diagnostic = match &end {
                Some(end) if is_misplaced => mistake(&format!("'{end}' is missing before this '{name}'")),
                None if is_misplaced => mistake(&format!("this '{name}' belongs to no block")),
                _ => mistake(&format!("there is no statement '{name}'"))
                    .suggest(name, BLOCKS.into_iter().chain(OTHER_STATEMENTS).chain(end.as_deref())),
            };
            (diagnostic, line)
        }
        _ if reason.contains("expected end of") && last_tag.is_some_and(|start| line_at(start) < line) => {
            (mistake(&reason).help("the tag starts in an earlier line, and may lack its end there"), line)
        }
        _ => (mistake(&reason), line),
    };
    (diagnostic.into(), line)
}

/// The innermost one at the first end that does not fit, or else after the last tag; and its offset.
fn open_block<'a>(tags: impl Iterator<Item = &'a Tokens<'a>>) -> Option<(&'a str, usize)> {
    let mut open: Vec<(&str, usize)> = Vec::new();
    for tag in tags {
        let [(Token::BlockStart, range), (Token::Ident(keyword), _), rest @ ..] = tag else { continue };
        let is_assignment = *keyword == "set" && rest.iter().any(|(token, _)| matches!(token, Token::Assign));
        match keyword.strip_prefix("end") {
            Some(block) if open.pop_if(|(innermost, _)| *innermost == block).is_none() => break,
            None if BLOCKS.contains(keyword) && !is_assignment => open.push((keyword, range.start)),
            _ => {}
        }
    }
    open.pop()
}

fn ends_outside_tag(tokens: &Tokens) -> bool {
    matches!(tokens.last(), Some((Token::TemplateData(_) | Token::BlockEnd | Token::VariableEnd, _)))
}
