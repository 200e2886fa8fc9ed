//! Spacing that Ansible takes and the parser does not: a comment right after a quote, a bracket or the `|` of a
//! block; and between brackets, tabs that indent lines and a key right after its `?`.

use granit_parser::ErrorKind;
use libyaml_safer::{ScalarStyle, Scanner, Token, TokenData};

use super::compose::MAX_DEPTH;

pub fn may_cure(error: &ErrorKind) -> bool {
    matches!(error, ErrorKind::CommentNotSeparated | ErrorKind::TabInBlockIndentation)
}

/// The scanner panics on a line without its end, and on some tags. Anchors of the same length stand in for those.
pub fn scannable(text: &str) -> String {
    text.replace("!!", "&a").replace('!', "&") + if text.ends_with('\n') { "" } else { "\n" }
}

/// Those before the first error. `None` if brackets nest too deeply.
pub fn tokens(scannable: &str) -> Option<Vec<Token>> {
    let (mut input, mut scanner, mut depth) = (scannable.as_bytes(), Scanner::new(), 0);
    scanner.set_input_string(&mut input);
    let within_bounds = |token: Token| {
        depth = depth_after(&token, depth);
        (depth <= MAX_DEPTH).then_some(token)
    };
    scanner.map_while(Result::ok).map(within_bounds).collect()
}

fn depth_after(token: &Token, depth: usize) -> usize {
    match token.data {
        TokenData::FlowSequenceStart | TokenData::FlowMappingStart => depth + 1,
        TokenData::FlowSequenceEnd | TokenData::FlowMappingEnd => depth.saturating_sub(1),
        _ => depth,
    }
}

/// The text with spaces there. Every token stays in its line.
pub fn mended(text: &str) -> Option<String> {
    let (mut out, mut copied, mut depth) = (String::new(), 0, 0_usize);
    for token in tokens(&scannable(text))? {
        let [start, end] =
            [token.start_mark, token.end_mark].map(|mark| (mark.index as usize).clamp(copied, text.len()));
        let gap = text.get(copied..start)?;
        if gap.starts_with('#') && out.ends_with(|last: char| !last.is_whitespace()) {
            out.push(' ');
        }
        out.extend([&gap.replace('\t', if depth > 0 { " " } else { "\t" }), text.get(start..end)?]);
        (copied, depth) = (end, depth_after(&token, depth));
        match token.data {
            TokenData::Key if end > start && text[end..].starts_with(|next: char| !next.is_whitespace()) => {
                out.push(' ')
            }
            TokenData::Scalar { style: ScalarStyle::Literal | ScalarStyle::Folded, .. } => {
                let body = text[start..end].trim_start_matches(|it: char| "|>+-".contains(it) || it.is_ascii_digit());
                if body.starts_with('#') {
                    out.insert(out.len() - body.len(), ' ');
                }
            }
            _ => {}
        }
    }
    Some(out + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn only_spacing_changes(text in r#"[-\[\]{}:,#'"|>!&*%?\\ \t\r\naé1]{0,24}"#) {
            let mended = mended(&text).unwrap_or_else(|| text.clone());
            assert_eq!(mended.replace([' ', '\t'], ""), text.replace([' ', '\t'], ""));
        }
    }
}
