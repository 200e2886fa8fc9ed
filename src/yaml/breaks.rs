//! The line breaks that YAML 1.1 has and the parser lacks.

use std::borrow::Cow;

use libyaml_safer::{ScalarStyle, Token, TokenData};

use super::spacing::{scannable, tokens};

const NEXT_LINE: &str = "\u{85}";
/// Of lines and of paragraphs. Inside a scalar they stay themselves.
const SEPARATORS: [char; 2] = ['\u{2028}', '\u{2029}'];

/// The same documents with only the parser's breaks.
pub fn ordinary(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let text = text.replace(NEXT_LINE, "\n");
    text.contains(SEPARATORS).then(|| without_separators(&text)).flatten().unwrap_or(text).into()
}

/// A scalar that holds one is written again, in double quotes.
fn without_separators(text: &str) -> Option<String> {
    let affected = |token: Token| {
        let span = token.start_mark.index as usize..text.len().min(token.end_mark.index as usize);
        let TokenData::Scalar { value, style } = token.data else { return None };
        text.get(span.clone())?.contains(SEPARATORS).then_some((span, value, style))
    };
    // The first scan tells which `!` are text, and the second reads them.
    let mut scanned = scannable(text);
    for (span, ..) in tokens(&scanned)?.into_iter().filter_map(affected) {
        scanned.replace_range(span.clone(), &text[span]);
    }
    let (mut out, mut copied) = (String::new(), 0);
    for (span, mut value, style) in tokens(&scanned)?.into_iter().filter_map(affected) {
        let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
        if is_block && span.end == text.len() && scanned.len() > text.len() && value.ends_with('\n') {
            value.pop();
        }
        out.extend([&text.get(copied..span.start)?.replace(SEPARATORS, "\n"), "\""]);
        out.extend(value.chars().map(|character| format!("\\U{:08x}", u32::from(character))));
        out.push('"');
        if is_block || text[span.end..].starts_with(['\r', '\n']) {
            // What follows keeps its line.
            out.push_str(&"\n".repeat(text[span.clone()].matches('\n').count().max(is_block.into())));
        }
        copied = span.end;
    }
    Some(out + &text[copied..].replace(SEPARATORS, "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn no_separator_is_left(text in "[-\\[\\]{}:,#'\"|>!&*%?\\\\ \t\naé1\u{2028}\u{2029}]{0,24}") {
            assert!(!ordinary(&text).contains(SEPARATORS));
        }
    }
}
