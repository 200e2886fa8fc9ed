//! The one way out to the terminal.

use std::fmt::Write as _;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};

use super::log::Log;
use crate::settings::DisplaySettings;

pub const PLAIN: Style = Style::new();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const MAGENTA: Style = AnsiColor::BrightMagenta.on_default();

const NARROWEST: usize = 79;

/// The lines of one event, which are written together.
pub struct Page {
    text: String,
    colored: bool,
    width: usize,
    log: Option<Log>,
}

impl Page {
    pub fn new(display: &DisplaySettings) -> Self {
        let log = display.log_path.as_deref().and_then(|path| Log::open(path).inspect_err(warn_of_log).ok());
        let colored = display.color.unwrap_or_else(|| AutoStream::choice(&io::stdout()) != ColorChoice::Never);
        let columns = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_col));
        Self { text: String::new(), colored, width: columns.saturating_sub(1).max(NARROWEST), log }
    }

    pub fn span(&mut self, style: Style, text: &str) {
        let style = if self.colored { style } else { PLAIN };
        let _ = write!(self.text, "{style}{}{style:#}", printable(text));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.span(style, text);
        self.text.push('\n');
    }

    pub fn banner(&mut self, title: &str) {
        let stars = "*".repeat(self.width.saturating_sub(title.chars().count()).max(3));
        self.line(PLAIN, &format!("\n{title} {stars}"));
    }

    /// A reader that has gone away must not stop a roll half-way, so errors are dropped.
    pub fn flush(&mut self, mut out: impl Write) {
        let _ = out.write_all(self.text.as_bytes()).and_then(|()| out.flush());
        if let Some(log) = self.log.as_mut().filter(|_| !self.text.is_empty()) {
            let _ = log.append(&self.text).inspect_err(warn_of_log);
        }
        self.text.clear();
    }
}

fn warn_of_log(error: &io::Error) {
    crate::warn_user!("the output is not logged: {error}");
}

/// A host's output must not be able to move the cursor, retitle the window or hide a line.
pub fn printable(text: &str) -> impl std::fmt::Display {
    std::fmt::from_fn(move |out| {
        text.chars().try_for_each(|character| match character {
            '\n' | '\t' => out.write_char(character),
            '\r' => out.write_str("\\r"),
            _ if character.is_control() => write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.write_char(character),
        })
    })
}
