//! Python's `re`, on top of fancy-regex.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, OnceLock};

use fancy_regex::{Regex, RegexBuilder, RegexInput, RuntimeError};
use parking_lot::RwLock;

use super::regex_syntax::{Piece, parse_replacement, translate};
use crate::source::Diagnostic;
use crate::template::arguments::Arg;

const BACKTRACK_LIMIT: usize = 50_000_000;
const BEFORE_FINAL_NEWLINE: &str = r"(?=\n?\z)";

pub type Captures<'t> = fancy_regex::Captures<'t, str>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegexFlags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

#[derive(Debug)]
pub struct PythonRegex {
    pattern: String,
    flags: RegexFlags,
    plain: Regex,
    /// Python's `$` also matches before a final newline. That takes a look-ahead, and with it the
    /// slower engine, so this form serves only text that ends in one.
    before_final_newline: OnceLock<Option<Regex>>,
    not_empty: OnceLock<Option<Regex>>,
}

/// Compiles a pattern in Python's syntax, once per run.
pub fn python_regex(pattern: &str, flags: RegexFlags) -> Result<Arc<PythonRegex>, Diagnostic> {
    type Cache = HashMap<RegexFlags, HashMap<String, Arc<PythonRegex>>>;
    static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);
    if let Some(regex) = CACHE.read().get(&flags).and_then(|known| known.get(pattern)) {
        return Ok(regex.clone());
    }
    let plain = build(pattern, flags, r"\z", false)
        .map_err(|reason| Diagnostic::new(format!("'{pattern}' is not a valid regular expression: {reason}")))?;
    let regex = Arc::new(PythonRegex {
        pattern: pattern.into(),
        flags,
        plain,
        before_final_newline: OnceLock::new(),
        not_empty: OnceLock::new(),
    });
    CACHE.write().entry(flags).or_default().insert(pattern.into(), regex.clone());
    Ok(regex)
}

/// From the arguments that filters and tests take.
pub(in crate::template) fn regex_from(
    pattern: &str,
    ignore_case: &Arg,
    multiline: &Arg,
) -> Result<Arc<PythonRegex>, Diagnostic> {
    python_regex(pattern, RegexFlags { ignore_case: ignore_case.flag(), multiline: multiline.flag(), dot_all: false })
}

fn build(pattern: &str, flags: RegexFlags, dollar: &str, not_empty: bool) -> Result<Regex, String> {
    RegexBuilder::new(&translate(pattern, if flags.multiline { "$" } else { dollar })?)
        .case_insensitive(flags.ignore_case)
        .multi_line(flags.multiline)
        .dot_matches_new_line(flags.dot_all)
        .find_not_empty(not_empty)
        .backtrack_limit(BACKTRACK_LIMIT)
        .delegate_size_limit(256 << 20)
        .build()
        .map_err(|error| error.to_string())
}

impl PythonRegex {
    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, Diagnostic> {
        self.search_from(text, 0)
    }

    /// Whether `re.search` finds anything.
    pub fn is_found(&self, text: &str) -> Result<bool, Diagnostic> {
        self.engine_for(text).is_match(text).map_err(|error| self.gave_up(error))
    }

    /// Whether `re.match` succeeds.
    pub fn matches_start(&self, text: &str) -> Result<bool, Diagnostic> {
        let found = self.engine_for(text).find(text).map_err(|error| self.gave_up(error))?;
        Ok(found.is_some_and(|found| found.start() == 0))
    }

    /// `re.finditer`, which unlike Rust's iterators finds an empty match right after another match.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, Diagnostic>> {
        let mut next = Some((0, false));
        std::iter::from_fn(move || {
            let (start, after_empty) = next.take()?;
            let found = if after_empty { self.search_after_empty(text, start) } else { self.search_from(text, start) };
            let whole = found.as_ref().ok().and_then(|captures| captures.as_ref()?.get(0));
            next = whole.map(|whole| (whole.end(), whole.as_str().is_empty()));
            found.transpose()
        })
    }

    /// Python tries the same place once more, for a match that is not empty.
    fn search_after_empty<'t>(&self, text: &'t str, start: usize) -> Result<Option<Captures<'t>>, Diagnostic> {
        let Some(skipped) = text[start..].chars().next() else { return Ok(None) };
        let not_empty =
            self.not_empty.get_or_init(|| build(&self.pattern, self.flags, BEFORE_FINAL_NEWLINE, true).ok());
        let here = RegexInput::new(text).from_pos(start).anchored(true);
        match not_empty
            .as_ref()
            .map_or(Ok(None), |regex| regex.captures_input(here))
            .map_err(|error| self.gave_up(error))?
        {
            None => self.search_from(text, start + skipped.len_utf8()),
            found => Ok(found),
        }
    }

    /// `re.subn`: the new text and the number of replacements. A `count` of 0 replaces every match.
    pub fn replace(&self, text: &str, replacement: &str, count: usize) -> Result<(String, usize), Diagnostic> {
        let pieces = self.pieces(replacement)?;
        let (mut out, mut copied, mut replaced) = (String::with_capacity(text.len()), 0, 0);
        for captures in self.find_all(text).take(if count == 0 { usize::MAX } else { count }) {
            let captures = captures?;
            let Some(whole) = captures.get(0) else { continue };
            out.push_str(&text[copied..whole.start()]);
            fill(&pieces, &captures, &mut out);
            crate::template::fault::bounded_text(out.len())?;
            (copied, replaced) = (whole.end(), replaced + 1);
        }
        Ok((out + &text[copied..], replaced))
    }

    /// `Match.expand`.
    pub fn expand(&self, captures: &Captures, replacement: &str) -> Result<String, Diagnostic> {
        let mut out = String::new();
        fill(&self.pieces(replacement)?, captures, &mut out);
        Ok(out)
    }

    pub fn named_groups(&self) -> impl Iterator<Item = (&str, usize)> {
        self.plain.capture_names().enumerate().filter_map(|(number, name)| Some((name?, number)))
    }

    /// The number of a group that is given by its name or its number.
    pub fn group(&self, name: &str) -> Option<usize> {
        match name.parse() {
            Ok(number) => (number < self.plain.captures_len()).then_some(number),
            Err(_) => self.plain.capture_names().position(|known| known == Some(name)),
        }
    }

    fn pieces(&self, replacement: &str) -> Result<Vec<Piece>, Diagnostic> {
        parse_replacement(replacement, |name| self.group(name)).map_err(|reason| {
            Diagnostic::new(format!("'{replacement}' is not a valid replacement for '{}': {reason}", self.pattern))
        })
    }

    fn search_from<'t>(&self, text: &'t str, start: usize) -> Result<Option<Captures<'t>>, Diagnostic> {
        self.engine_for(text).captures_from_pos(text, start).map_err(|error| self.gave_up(error))
    }

    fn engine_for(&self, text: &str) -> &Regex {
        if self.flags.multiline || !text.ends_with('\n') || !self.pattern.contains('$') {
            return &self.plain;
        }
        let exact = self
            .before_final_newline
            .get_or_init(|| build(&self.pattern, self.flags, BEFORE_FINAL_NEWLINE, false).ok());
        exact.as_ref().unwrap_or(&self.plain)
    }

    fn gave_up(&self, error: fancy_regex::Error) -> Diagnostic {
        let reason = match error {
            fancy_regex::Error::RuntimeError(RuntimeError::BacktrackLimitExceeded) => {
                format!("it passed the limit of {BACKTRACK_LIMIT} backtracking steps")
            }
            other => other.to_string(),
        };
        Diagnostic::new(format!("gave up matching '{}': {reason}", self.pattern))
            .help("simplify its nested repetitions and look-arounds")
    }
}

fn fill(pieces: &[Piece], captures: &Captures, out: &mut String) {
    for piece in pieces {
        match piece {
            Piece::Literal(character) => out.push(*character),
            Piece::Group(number) => out.extend(captures.get(*number).map(|group| group.as_str())),
        }
    }
}
