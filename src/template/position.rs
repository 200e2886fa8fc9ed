//! Where in a template a fault is, and where that is in the YAML around it.

use std::ops::Range;
use std::sync::Arc;

use super::fault::Fault;
use crate::source::{Origin, Source};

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
                    Some(culprit) => Origin::at_offset(source.clone(), culprit.start),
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
    /// YAML indents and folds the text that starts at `start`, but keeps its words in their order.
    pub fn origin(&self, start: &Origin, message: &str) -> Option<Origin> {
        let culprit = culprit(&self.text, self.line, message)?;
        let word = &self.text[culprit.clone()];
        let earlier = self.text[..culprit.start].matches(word).count();
        let from = start.offset();
        let (offset, _) = start.source.text[from..].match_indices(word).nth(earlier)?;
        Some(Origin::at_offset(start.source.clone(), from + offset))
    }
}

/// In the tags that start in the line: a name that the message quotes, or else the first delimiter.
fn culprit(text: &str, line: Option<usize>, message: &str) -> Option<Range<usize>> {
    let window = line.map_or(0..text.len(), |line| tags_from(text, line));
    let is_in_name = |character: char| character.is_alphanumeric() || character == '_';
    let is_expression = !has_opener(text);
    let named = message.split('\'').skip(1).step_by(2).filter(|name| name.starts_with(is_in_name)).find_map(|name| {
        let mut places = text[window.clone()].match_indices(name).map(|(at, _)| window.start + at);
        let at = places.find(|at| {
            let (before, after) = (&text[..*at], &text[at + name.len()..]);
            !before.ends_with(is_in_name) && !after.starts_with(is_in_name) && (is_expression || ends_in_tag(before))
        })?;
        Some(at..at + name.len())
    });
    let opener = OPENERS.iter().filter_map(|opener| text[window.clone()].find(opener)).min();
    named.or(opener.map(|at| window.start + at..window.start + at + 2))
}

const OPENERS: [&str; 3] = ["{{", "{%", "{#"];
const CLOSERS: [&str; 3] = ["}}", "%}", "#}"];

/// The line, and the rest of a tag that it leaves open.
fn tags_from(text: &str, line: usize) -> Range<usize> {
    let end_of = |line: usize| text.split_inclusive('\n').take(line).map(str::len).sum::<usize>();
    let (start, end) = (end_of(line.saturating_sub(1)), end_of(line));
    let rest = || CLOSERS.iter().filter_map(|closer| text[end..].find(closer)).min().unwrap_or(text.len() - end);
    start..if ends_in_tag(&text[..end]) || !has_opener(text) { end + rest() } else { end }
}

fn has_opener(text: &str) -> bool {
    OPENERS.iter().any(|opener| text.contains(opener))
}

fn ends_in_tag(text: &str) -> bool {
    let last = |marks: [&str; 3]| marks.iter().filter_map(|mark| text.rfind(mark)).max();
    last(OPENERS) > last(CLOSERS)
}
