//! Spacing that Ansible takes and the parser does not: a comment right after a quote or a bracket, and tabs that
//! indent the lines between brackets.

use granit_parser::ErrorKind;
use libyaml_safer::{Scanner, TokenData};

use super::compose::MAX_DEPTH;

/// The text with spaces there, if that may cure the error. No token moves.
pub fn mended(text: &str, error: &ErrorKind) -> Option<String> {
    if !matches!(error, ErrorKind::CommentNotSeparated | ErrorKind::TabInBlockIndentation) {
        return None;
    }
    // The scanner panics on a line without its end, and on some tags. Anchors of the same length stand in for those.
    let ended = text.replace("!!", "&a").replace('!', "&") + "\n";
    let (mut input, mut scanner) = (ended.as_bytes(), Scanner::new());
    scanner.set_input_string(&mut input);
    let (mut out, mut copied, mut depth) = (String::new(), 0, 0_usize);
    for token in scanner.map_while(Result::ok) {
        let [start, end] =
            [token.start_mark, token.end_mark].map(|mark| (mark.index as usize).clamp(copied, text.len()));
        let gap = text.get(copied..start)?;
        if gap.starts_with('#') && out.ends_with(|last: char| !last.is_whitespace()) {
            out.push(' ');
        }
        out.extend([&gap.replace('\t', if depth > 0 { " " } else { "\t" }), text.get(start..end)?]);
        copied = end;
        match token.data {
            TokenData::FlowSequenceStart | TokenData::FlowMappingStart if depth == MAX_DEPTH => return None,
            TokenData::FlowSequenceStart | TokenData::FlowMappingStart => depth += 1,
            TokenData::FlowSequenceEnd | TokenData::FlowMappingEnd => depth = depth.saturating_sub(1),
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
            let mended = mended(&text, &ErrorKind::CommentNotSeparated).unwrap_or_else(|| text.clone());
            assert_eq!(mended.replace([' ', '\t'], ""), text.replace([' ', '\t'], ""));
        }
    }
}
