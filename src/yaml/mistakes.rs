//! Advice for the usual ways in which YAML goes wrong.

use std::sync::LazyLock;

use fancy_regex::Regex;
use granit_parser::{ErrorKind, ScanError, Tag};

use crate::source::{Diagnostic, Origin};

pub const NO_BREAK_SPACES: &str =
    "replace the no-break spaces (U+00A0) in this file, which YAML does not take for spaces";
const QUOTE_JINJA: &str = "a value that starts with '{{' must be in quotes, as in \"{{ name }}\"";

pub fn explain(error: &ScanError, origin: &Origin) -> Diagnostic {
    let reason = match error.kind() {
        ErrorKind::UnexpectedCharacter { .. } if origin.source.secret => "unexpected character".to_owned(),
        _ => error.info(),
    };
    if matches!(error.kind(), ErrorKind::UnknownQuotedScalarEscape | ErrorKind::InvalidQuotedScalarHexEscape) {
        let error = wrong_escape(origin).error(format!("invalid YAML: {reason}"));
        return error.help("between double quotes, write a backslash twice; or use single quotes or '>-'");
    }
    let line = origin.line_text().unwrap_or("");
    let value = line.split_once(": ").map_or(line, |(_, value)| value).trim_start_matches([' ', '-']);
    let help = match error.kind() {
        _ if line.trim_start_matches(' ').starts_with('\t') => Some("indent with spaces, not tabs"),
        _ if origin.source.text.contains(":\u{a0}") || line.contains('\u{a0}') => Some(NO_BREAK_SPACES),
        _ if line.starts_with("```") => Some("remove the Markdown fence"),
        _ if value.starts_with("{{") => Some(QUOTE_JINJA),
        _ if line.starts_with("<<<<<<<") || line.starts_with("=======") => Some("resolve the merge conflict here"),
        _ if line.starts_with("$ANSIBLE_VAULT") => Some("an encrypted value needs '!vault |' and indentation"),
        ErrorKind::UnknownAnchor => Some("a value that starts with '*' must be in quotes"),
        ErrorKind::UnclosedQuotedScalar => Some("close the quote"),
        _ if value.starts_with(['"', '\'']) => Some("a value that starts with a quote must end with the same quote"),
        _ if value.contains(": ") => Some("a value with ': ' in it must be in quotes"),
        ErrorKind::MappingValueNotAllowed
        | ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::InvalidIndentation => Some("check the indentation of this line and of the one above"),
        _ => None,
    };
    Diagnostic { help: help.map(String::from), ..origin.error(format!("invalid YAML: {reason}")) }
}

/// The parser points at the opening quote.
fn wrong_escape(quote: &Origin) -> Origin {
    static SOUND: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"^(?:[^\\]|\\(?:[0abtnvfre "/\\N_LP\t\n]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}))*"#)
            .ok()
    });
    let start = quote.offset();
    let sound = SOUND.as_ref().and_then(|sound| sound.find(&quote.source.text[start..]).ok()?);
    Origin::at_offset(quote.source.clone(), start + sound.map_or(0, |sound| sound.end()))
}

pub fn collection_as_key(origin: &Origin) -> Diagnostic {
    let error = origin.error("invalid YAML: a list or a mapping cannot be a key");
    if origin.line_text().is_some_and(|line| line.contains("{{")) { error.help(QUOTE_JINJA) } else { error }
}

/// An unquoted password that starts with `!` reads as a tag, so a vaulted file's tags are not named.
pub fn unknown_tag(tag: &Tag, origin: &Origin) -> Diagnostic {
    let error = |name: &str| {
        let error = origin.error(format!("invalid YAML: {name} has no meaning here"));
        error.help("a value that starts with '!' must be in quotes")
    };
    if origin.source.secret {
        return error("this tag");
    }
    error(&format!("the tag '{}'", tag.original())).suggest(&tag.original(), ["!unsafe", "!vault"])
}
