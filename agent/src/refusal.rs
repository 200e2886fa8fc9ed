use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::io::Errno;

use crate::protocol::{Refusal, RefusalKind};

impl Refusal {
    pub fn other(message: impl Into<String>) -> Self {
        Self { kind: RefusalKind::Other, message: message.into() }
    }
}

/// Turns an error of the system into a refusal that says what was tried.
pub trait Context<T>: Sized {
    fn doing(self, verb: &str, object: impl Display) -> Result<T, Refusal>;

    fn at(self, verb: &str, path: &Path) -> Result<T, Refusal> {
        self.doing(verb, path.display())
    }
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn doing(self, verb: &str, object: impl Display) -> Result<T, Refusal> {
        self.map_err(Into::into).map_err(|error| {
            let kind = match error.kind() {
                _ if is_absence(&error) => RefusalKind::NotFound,
                ErrorKind::PermissionDenied => RefusalKind::PermissionDenied,
                _ => RefusalKind::Other,
            };
            Refusal { kind, message: format!("cannot {verb} {object}: {error}") }
        })
    }
}

/// A ring of links leads nowhere, as a link to a missing file does.
fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}

/// `None` where the error only says that nothing is there.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absence(&error) => Ok(None),
        other => other.map(Some),
    }
}
