//! Renames `self` and `loop` where a template binds them, since minijinja keeps those names for itself.

use minijinja::machinery::Token;

use super::repair::{Edit, Tokens};

/// Goes before such a name.
pub const RENAMED: &str = "__quorate_own_";

const RESERVED: [&str; 2] = ["loop", "self"];

/// A block whose end has not been reached.
enum Open<'a> {
    For,
    /// An `if`, or the `else` of a `for`.
    Branch,
    /// With the reserved names among its parameters.
    Macro(Vec<&'a str>),
}

#[derive(PartialEq)]
enum Role {
    Read,
    Target,
    Parameter,
}

pub fn reserved_names<'a>(tags: impl Iterator<Item = &'a Tokens<'a>>) -> Vec<Edit> {
    let (mut open, mut assigned, mut renamed, mut undecided) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for tag in tags {
        let keyword = match tag {
            [(Token::BlockStart, _), (Token::Ident(keyword), _), ..] => *keyword,
            _ => "",
        };
        let mut parameters = Vec::new();
        for (name, role, at) in mentions(tag, keyword) {
            let binder = open.iter().rev().find(|block| match block {
                Open::For => name == "loop",
                Open::Branch => false,
                Open::Macro(parameters) => parameters.contains(&name),
            });
            match binder {
                _ if role == Role::Parameter => {
                    parameters.push(name);
                    renamed.push(at);
                }
                Some(Open::For | Open::Branch) => {}
                Some(Open::Macro(_)) => renamed.push(at),
                None => {
                    assigned.extend((role == Role::Target).then_some(name));
                    undecided.push((name, at));
                }
            }
        }
        match keyword {
            "for" => open.push(Open::For),
            "if" => open.push(Open::Branch),
            "else" if let Some(block) = open.last_mut() => *block = Open::Branch,
            "macro" | "call" => open.push(Open::Macro(parameters)),
            "endfor" | "endif" | "endmacro" | "endcall" => drop(open.pop()),
            _ => {}
        }
    }
    renamed.extend(undecided.into_iter().filter(|(name, _)| assigned.contains(name)).map(|(_, at)| at));
    renamed.into_iter().map(|at| (at..at, RENAMED.into())).collect()
}

/// The reserved names in a tag, with their offsets. Those of attributes and of a call's arguments are left out.
fn mentions<'a>(tag: &Tokens<'a>, keyword: &str) -> Vec<(&'a str, Role, usize)> {
    let mut in_parameters =
        keyword == "macro" || keyword == "call" && matches!(tag.get(2), Some((Token::ParenOpen, _)));
    let (mut in_targets, mut depth, mut found) = (matches!(keyword, "set" | "for"), 0_usize, Vec::new());
    for [(before, _), (token, range), (after, _)] in tag.array_windows() {
        match token {
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => depth += 1,
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                depth = depth.saturating_sub(1);
                in_parameters &= depth > 0;
            }
            Token::Assign | Token::Pipe | Token::Ident("in") => in_targets = false,
            Token::Ident(name) if RESERVED.contains(name) => {
                let role = match (before, after) {
                    (Token::Dot, _) => continue,
                    (Token::ParenOpen | Token::Comma, _) if in_parameters && depth == 1 => Role::Parameter,
                    (_, Token::Assign) if depth > 0 => continue,
                    (Token::Ident("as"), _) | (_, Token::Assign) => Role::Target,
                    // Jinja too refuses `loop` as a loop's own variable.
                    _ if in_targets && (keyword, *name) != ("for", "loop") => Role::Target,
                    _ => Role::Read,
                };
                found.push((*name, role, range.start));
            }
            _ => {}
        }
    }
    found
}
