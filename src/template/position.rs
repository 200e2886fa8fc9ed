//! Where in a template a fault is, and where that is in the YAML around it.

use std::ops::Range;
use std::sync::Arc;

use super::fault::Fault;
use crate::source::{Origin, Source, line_start};

const DELIMITERS: [(&str, &str); 3] = [("{{", "}}"), ("{%", "%}"), ("{#", "#}")];
/// A tag with one of these is the less likely cause.
const GUARDS: [&str; 2] = ["default", "defined"];
/// The characters that may stand before a value in a scalar of `name=value` words.
const OTHER_ARGUMENTS: usize = 1_000;

/// Where a template is written.
pub enum Place {
    File(Arc<Source>),
    /// It has its position from the YAML around it.
    Inline(Arc<str>),
}

impl Place {
    pub fn locate(&self, mut fault: Fault, line: usize) -> Fault {
        match self {
            _ if fault.diagnostic.origin.is_some() => fault,
            Self::Inline(text) => {
                fault.spot = fault.spot.filter(|spot| spot.text == *text);
                fault.spot.get_or_insert_with(|| Spot { text: text.clone(), line: Some(line) }.into());
                fault
            }
            Self::File(source) => {
                let origin = match culprit(&source.text, Some(line), &fault.diagnostic.message) {
                    Some(culprit) => Origin::at_offset(source.clone(), culprit),
                    None => Origin { source: source.clone(), line: line as u32, column: 1 },
                };
                fault.spot = None;
                fault.at(&origin)
            }
        }
    }
}

/// A fault's line in a template that has no file of its own. Its origin is worked out only if the fault is shown.
#[derive(Debug, Clone)]
pub struct Spot {
    pub text: Arc<str>,
    pub line: Option<usize>,
}

impl Spot {
    /// `start` is that of the YAML scalar, of which the text may be a part.
    pub fn origin(&self, start: &Origin, message: &str) -> Option<Origin> {
        let culprit = culprit(&self.text, self.line, message)?;
        let (from, text) = (start.offset(), String::from_iter(significant(&self.text).map(|(_, it)| it)));
        let written = || significant(&start.source.text[from..]).take(text.len() + OTHER_ARGUMENTS);
        let scalar = String::from_iter(written().map(|(_, it)| it));
        let before = scalar[..scalar.find(&text)?].chars().count() + significant(&self.text[..culprit]).count();
        Some(Origin::at_offset(start.source.clone(), from + written().nth(before)?.0))
    }
}

/// The characters that YAML leaves as they are when it indents, folds and quotes; with their offsets.
fn significant(text: &str) -> impl Iterator<Item = (usize, char)> {
    text.char_indices().filter(|(_, it)| !it.is_whitespace() && !"\\\"'".contains(*it))
}

/// In the tags that touch the line: a name that the message quotes, or else the first delimiter.
fn culprit(text: &str, line: Option<usize>, message: &str) -> Option<usize> {
    let line = line.map_or(0..text.len(), |line| line_start(text, line)..line_start(text, line + 1));
    let near = tags(text).skip_while(|tag| tag.end <= line.start).take_while(|tag| tag.start < line.end);
    let mut near = Vec::from_iter(near);
    let opener = near.iter().map(|tag| tag.start).find(|start| line.contains(start));
    // A bare expression, or other delimiters.
    if tags(text).next().is_none() {
        near.push(line.start..text.len());
    }
    near.sort_by_key(|tag| GUARDS.iter().any(|guard| text[tag.clone()].contains(guard)));
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    let mention = |name: &str, tag: &Range<usize>| {
        let mut places = text[tag.clone()].match_indices(name).map(|(at, _)| tag.start + at);
        places.find(|at| !text[..*at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name))
    };
    let mut quoted = message.split('\'').skip(1).step_by(2).filter(|name| name.starts_with(is_in_name));
    quoted.find_map(|name| near.iter().find_map(|tag| mention(name, tag))).or(opener)
}

/// A rough reading, which must do for text that Jinja refuses too.
fn tags(text: &str) -> impl Iterator<Item = Range<usize>> {
    let tag_after = |from: usize| {
        let (start, closer) = text[from..].match_indices('{').find_map(|(at, _)| {
            let (_, closer) = DELIMITERS.iter().find(|(opener, _)| text[from + at..].starts_with(opener))?;
            Some((from + at, closer))
        })?;
        Some(start..text[start..].find(closer).map_or(text.len(), |at| start + at + closer.len()))
    };
    std::iter::successors(tag_after(0), move |tag| tag_after(tag.end))
}
