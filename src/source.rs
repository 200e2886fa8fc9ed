//! Where text came from, and errors that point there.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::value::text_from_bytes;

/// A file, or a stand-in for one such as `--extra-vars`.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
    /// Decrypted text is never quoted in a message.
    pub secret: bool,
}

impl Source {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { path: path.into(), text: text.into(), secret: false })
    }

    /// The bytes of a file that is to be parsed, as UTF-8 text in which every line ends in `\n`.
    pub fn decode(path: &Path, bytes: &[u8], secret: bool) -> Result<Arc<Self>, Diagnostic> {
        let bytes = without_byte_order_mark(bytes);
        let source = |text: &str, secret| Arc::new(Self { path: path.into(), text: text.into(), secret });
        str::from_utf8(bytes).map(|text| source(&text.replace("\r\n", "\n").replace('\r', "\n"), secret)).map_err(
            |error| {
                let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count() as u32;
                let origin = Origin { source: source("", true), line, column: 1 };
                origin.error("this line is not UTF-8 text").help("save the file with the encoding UTF-8")
            },
        )
    }

    /// As in Ansible, an INI file keeps the bytes that are not UTF-8. One with NULs, as in UTF-16, is refused.
    pub fn decode_ini(path: &Path, bytes: &[u8], secret: bool) -> Result<Arc<Self>, Diagnostic> {
        let text = text_from_bytes(bytes);
        Self::decode(path, if bytes.contains(&0) { bytes } else { text.as_bytes() }, secret)
    }
}

/// The offset of a line, counted from 1. One past the last starts at the text's end.
pub fn line_start(text: &str, line: usize) -> usize {
    text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum()
}

pub fn without_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The tracing target of [`warn_user`](crate::warn_user).
pub const USER_WARNINGS: &str = "quorate::warning";

/// Warns of something in the user's input that does not stop the run. The command prints each warning once.
#[macro_export]
macro_rules! warn_user {
    ($($message:tt)+) => {
        if !$crate::foresight::is_rehearsal() {
            tracing::warn!(target: $crate::source::USER_WARNINGS, $($message)+)
        }
    };
}

/// A position in a source. Lines and columns count characters from 1.
#[derive(Clone)]
pub struct Origin {
    pub source: Arc<Source>,
    pub line: u32,
    pub column: u32,
}

impl Origin {
    /// As Ansible gives a task's path.
    pub fn file_and_line(&self) -> String {
        format!("{}:{}", self.source.path.display(), self.line)
    }

    pub fn start_of(source: Arc<Source>) -> Self {
        Self { source, line: 1, column: 1 }
    }

    pub fn at_offset(source: Arc<Source>, offset: usize) -> Self {
        let before = &source.text[..offset];
        let (line, column) =
            (before.split('\n').count(), before.chars().rev().take_while(|it| *it != '\n').count() + 1);
        Self { line: line as u32, column: column as u32, source }
    }

    /// In the bytes of its source.
    pub fn offset(&self) -> usize {
        let text = &self.source.text;
        let line = line_start(text, self.line as usize);
        line + text[line..].chars().take((self.column as usize).saturating_sub(1)).map(char::len_utf8).sum::<usize>()
    }

    pub fn line_text(&self) -> Option<&str> {
        self.source.text.lines().nth((self.line as usize).saturating_sub(1))
    }

    /// The position and its line, as they stand under a message.
    pub fn excerpt(&self) -> String {
        self.error("").render().lines().skip(1).collect::<Vec<_>>().join("\n")
    }

    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(self)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.source.path.display(), self.line, self.column)
    }
}

impl serde::Serialize for Origin {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let file = self.source.path.to_string_lossy();
        serde_json::json!({"file": file, "line": self.line, "column": self.column}).serialize(out)
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// A mistake in the user's input: what is wrong, where, and what to do next.
#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub message: String,
    pub origin: Option<Origin>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), origin: None, help: None }
    }

    /// Sets the position, unless a more exact one is known already.
    pub fn at(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }

    /// Names the file, for a mistake that has no position inside it.
    pub fn about(self, path: &Path) -> Self {
        Self { message: format!("{}: {}", path.display(), self.message), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds "did you mean" if one of the candidates is a near miss of `word`.
    pub fn suggest<'a>(self, word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match near_miss(word, candidates) {
            Some(candidate) => self.help(format!("did you mean '{candidate}'?")),
            None => self,
        }
    }

    /// As [`Self::suggest`], among the files beside one that is missing.
    pub fn suggest_file(self, missing: &Path) -> Self {
        let entries = missing.parent().into_iter().flat_map(|folder| folder.join(".").read_dir()).flatten().flatten();
        let nearby: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let name = missing.file_name().unwrap_or_default().to_string_lossy();
        let extends = |long: &str, short: &str| long.rsplit_once('.').is_some_and(|(stem, _)| stem == short);
        match nearby.iter().filter(|other| extends(other, &name) || extends(&name, other)).min() {
            Some(other) => self.help(format!("did you mean '{other}'?")),
            None => self.suggest(&name, nearby.iter().map(String::as_str)),
        }
    }

    /// A near miss in an earlier place wins.
    pub fn suggest_files(self, tried: &[PathBuf]) -> Self {
        tried.iter().rev().fold(self, |error, path| error.suggest_file(path))
    }

    /// For a file that is in none of these places.
    pub fn not_found(message: &str, tried: &[PathBuf]) -> Self {
        let places = Vec::from_iter(tried.iter().map(|path| path.to_string_lossy()));
        Self::new(format!("{message}; looked for: {}", places.join(", ")))
    }

    /// The message above the line that it is about.
    pub fn render(&self) -> String {
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if let Some(origin) = &self.origin {
            let path = origin.source.path.display().to_string();
            group = match origin.line_text().filter(|_| !origin.source.secret) {
                Some(line) => {
                    let column = line.char_indices().nth((origin.column as usize).saturating_sub(1));
                    let (line, start) = masked(line, column.map_or(line.len(), |(offset, _)| offset));
                    let snippet = Snippet::source(line).line_start(origin.line as usize).path(path);
                    group.element(snippet.annotation(AnnotationKind::Primary.span(start..start)))
                }
                None => group.element(
                    annotate_snippets::Origin::path(path)
                        .line(origin.line as usize)
                        .char_column(origin.column as usize),
                ),
            };
        }
        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }
        crate::secrets::mask(&Renderer::plain().render(&[group])).into_owned()
    }
}

/// The line without its secrets, and the place that `offset` has in it. This comes before a long line is cut.
fn masked(line: &str, offset: usize) -> (String, usize) {
    use crate::secrets::{MASK, before_written_secret, mask};
    let (shown, ending) = before_written_secret(line).map_or((line, ""), |start| (start, MASK));
    let text = format!("{}{ending}", mask(shown));
    let offset = text.floor_char_boundary(mask(&shown[..offset.min(shown.len())]).len());
    (text, offset)
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)?;
        if let Some(origin) = &self.origin {
            write!(out, " (at {origin})")?;
        }
        self.help.iter().try_for_each(|help| write!(out, "; {help}"))
    }
}

impl std::error::Error for Diagnostic {}

impl From<std::io::Error> for Diagnostic {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

pub fn near_miss<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let length = word.chars().count();
    let allowed = (length / 3).clamp(1, 3);
    candidates
        .into_iter()
        // The distance is slow to work out, and is at least each of these.
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed)
        .filter(|candidate| candidate.chars().filter(|letter| !word.contains(*letter)).count() <= allowed)
        .filter(|candidate| word.chars().filter(|letter| !candidate.contains(*letter)).count() <= allowed)
        .map(|candidate| (strsim::damerau_levenshtein(word, candidate), candidate))
        .filter(|(distance, _)| (1..=allowed).contains(distance))
        .min()
        .map(|(_, candidate)| candidate)
}
