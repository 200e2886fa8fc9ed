//! The one way out to the terminal.

use std::fmt::Write as _;
use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::OnceLock;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use super::log::Log;
use super::text::inert;
use crate::prompt;
use crate::settings::DisplaySettings;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const MAGENTA: Style = AnsiColor::BrightMagenta.on_default();

const USUAL_WIDTH: usize = 79;

static LOSS: OnceLock<Errno> = OnceLock::new();

/// The lines of one event, which are written together.
pub struct Page {
    text: String,
    error: Option<Range<usize>>,
    colored: bool,
    errors_colored: bool,
    /// If not, standard output carries JSON, and the text goes only to the log.
    has_output: bool,
    is_watched: bool,
    log: Option<Log>,
}

impl Page {
    pub fn new(display: &DisplaySettings, has_output: bool) -> Self {
        let colored = |choice| display.color.unwrap_or(choice != ColorChoice::Never);
        let can_redraw = std::env::var_os("TERM").is_some_and(|name| name != "dumb");
        Self {
            text: String::new(),
            error: None,
            colored: colored(AutoStream::choice(&io::stdout())),
            errors_colored: colored(AutoStream::choice(&io::stderr())),
            has_output,
            is_watched: has_output && can_redraw && prompt::is_attended(&io::stdout()),
            log: display.log_path.as_deref().and_then(|path| Log::open(path).inspect_err(warn_of_log).ok()),
        }
    }

    /// Whether a person sees it as it is written.
    pub fn is_watched(&self) -> bool {
        self.is_watched
    }

    pub fn is_colored(&self) -> bool {
        self.colored
    }

    pub fn is_read(&self) -> bool {
        self.has_output || self.log.is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Asked each time, since a window may be resized.
    pub fn width(&self) -> usize {
        window().map_or(USUAL_WIDTH, |(columns, _)| columns - 1)
    }

    pub fn span(&mut self, style: Style, text: &str) {
        let style = if self.colored { style } else { PLAIN };
        let _ = write!(self.text, "{style}{}{style:#}", inert(text));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.span(style, text);
        self.text.push('\n');
    }

    /// The one line among them that goes to standard error.
    pub fn error_line(&mut self, style: Style, text: &str) {
        let start = self.text.len();
        self.line(style, text);
        self.error = Some(start..self.text.len());
    }

    pub fn banner(&mut self, title: &str) {
        let room = self.width().saturating_sub(title.chars().count());
        match self.is_watched {
            true => self.span(BOLD, &format!("\n{title}")),
            false => return self.line(PLAIN, &format!("\n{title} {}", "*".repeat(room.max(3)))),
        }
        self.line(DIM, &" ".chars().chain(std::iter::repeat('*')).take(room).collect::<String>());
    }

    pub fn flush(&mut self) {
        let error = self.error.take().unwrap_or_default();
        if self.has_output {
            send(io::stdout(), &self.text[..error.start]);
            self.send_as_error(&self.text[error.clone()]);
            send(io::stdout(), &self.text[error.end..]);
        }
        self.keep_in_log();
    }

    pub fn flush_to_errors(&mut self) {
        self.send_as_error(&self.text);
        self.keep_in_log();
    }

    fn send_as_error(&self, text: &str) {
        match self.errors_colored {
            true => send(io::stderr(), text),
            false => send(io::stderr(), &anstream::adapter::strip_str(text).to_string()),
        }
    }

    fn keep_in_log(&mut self) {
        if let Some(Err(error)) = self.log.as_mut().map(|log| log.append(&self.text)) {
            warn_of_log(&error);
            self.log = None;
        }
        self.text.clear();
    }
}

/// The terminal's columns and rows.
pub fn window() -> Option<(usize, usize)> {
    let size = rustix::termios::tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_col > 0)?;
    Some((size.ws_col.into(), size.ws_row.into()))
}

/// A reader that has gone away, or a full disk, must not stop a roll half-way.
pub fn send(out: impl AsFd, text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        match rustix::io::write(&out, rest) {
            Ok(count) => rest = &rest[count..],
            // Any process that shares the stream can make it non-blocking, as Node.js does.
            Err(Errno::AGAIN | Errno::INTR) => drop(poll(&mut [PollFd::new(&out, PollFlags::OUT)], None)),
            Err(error) if error != Errno::PIPE && out.as_fd().as_raw_fd() == io::stdout().as_raw_fd() => {
                LOSS.get_or_init(|| error);
                return;
            }
            Err(_) => return,
        }
    }
}

/// Why standard output is incomplete, unless it is its reader that wanted no more.
pub fn lost_output() -> Option<io::Error> {
    LOSS.get().map(|error| (*error).into())
}

/// Not as other warnings, which are themselves logged.
fn warn_of_log(error: &io::Error) {
    send(io::stderr(), &format!("[WARNING]: the output is not logged: {error}\n"));
}
