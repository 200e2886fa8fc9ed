//! Why an evaluation failed, and the limits that stop a runaway one.

use std::borrow::Borrow;
use std::cell::Cell;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, Value};

use super::position::Spot;
use crate::source::{Diagnostic, Origin};
use crate::value::Authored;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

const MAX_DEPTH: usize = 200;
const MAX_ITEMS: usize = 10_000_000;
const MAX_TEXT: usize = quorate_agent::wire::MAX_PAYLOAD;
/// Sixty values that each hold the next one twice stand for more than any memory.
const MAX_EXPANSIONS: usize = 5_000_000;
const STACK_RESERVE: usize = 512 << 10;
const STACK_SEGMENT: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Undefined,
    Failure,
    /// Only Ansible's own filter or lookup can do what is asked.
    Lacking,
    /// Never kept for later: carrying on after a cycle would take exponential time.
    Recursion,
}

/// What does not exist. A near miss is looked for only if the fault is shown.
#[derive(Debug)]
pub enum Missing {
    Variable(String),
    Key {
        owner: Value,
        key: Value,
    },
    /// The places that were tried.
    File(Vec<PathBuf>),
}

/// A fault is also a value. An undefined variable travels as one until something needs its
/// contents, which is how `a.b.c | upper | default(1)` works.
#[derive(Debug, Clone)]
pub struct Fault {
    pub diagnostic: Diagnostic,
    pub cause: Cause,
    pub missing: Option<Arc<Missing>>,
    /// The variables that led here, outermost first.
    pub trail: Box<[Arc<str>]>,
    /// The `!vault` value that none of the run's passwords opens.
    pub envelope: Option<Arc<Authored>>,
    /// For one in an inline template, whose origin is only the template's start.
    pub spot: Option<Box<Spot>>,
    is_attributed: bool,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::new(message).into()
    }

    pub fn undefined(message: impl Into<String>) -> Self {
        Self { cause: Cause::Undefined, ..Self::new(message) }
    }

    pub fn lacking(reason: impl Into<String>) -> Self {
        Self::new(reason).left_to_python()
    }

    pub fn left_to_python(self) -> Self {
        Self { cause: Cause::Lacking, ..self }
    }

    pub fn no_variable(name: &str) -> Self {
        Self {
            missing: Some(Missing::Variable(name.into()).into()),
            ..Self::undefined(format!("'{name}' is undefined"))
        }
    }

    pub fn no_file(message: &str, tried: Vec<PathBuf>) -> Self {
        let fault = Self::from(Diagnostic::not_found(message, &tried));
        Self { missing: Some(Missing::File(tried).into()), ..fault }
    }

    pub fn misplaced_omit() -> Self {
        Self::new("'omit' has no meaning here").help("it only removes a module's argument, a keyword or an entry")
    }

    pub fn is_undefined(&self) -> bool {
        self.cause == Cause::Undefined
    }

    pub fn at(self, origin: &Origin) -> Self {
        Self { diagnostic: self.diagnostic.at(origin), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { diagnostic: self.diagnostic.help(help), ..self }
    }

    /// Keeps the fault for whoever uses the value.
    pub fn defer(self) -> Result<Value> {
        if self.cause == Cause::Recursion { Err(self) } else { Ok(Value::from_object(self)) }
    }

    /// How a filter, test or function ends on a fault. It counts only if its result is used.
    pub fn leave(self, kind: &str, name: &str) -> Result<Value> {
        Self { envelope: None, ..self }.inside(kind, name).defer()
    }

    /// Names the innermost filter, test, lookup or function that a failure arose in.
    pub fn inside(mut self, kind: &str, name: &str) -> Self {
        if self.cause == Cause::Failure && self.diagnostic.origin.is_none() && !self.is_attributed {
            self.diagnostic.message = format!("the {kind} '{name}' failed: {}", self.diagnostic.message);
            self.is_attributed = true;
        }
        self
    }
}

/// Returns a [`Fault`] with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::template::fault::Fault::new(format!($($message)+)))
    };
}
pub(crate) use fail;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static EXPANSIONS: Cell<usize> = const { Cell::new(0) };
}

/// As [`nested`], for a level that makes a new value. One evaluation may make only so many.
pub fn expanding<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    nested(|| {
        if EXPANSIONS.replace(EXPANSIONS.get() + 1) < MAX_EXPANSIONS {
            return work();
        }
        let fault = Fault::new(format!(
            "this expands to more than the limit of {MAX_EXPANSIONS} lists, mappings and templates"
        ));
        Err(Fault { cause: Cause::Recursion, ..fault })
    })
}

/// Runs one level of a recursion: a variable inside a variable, or a list inside a list.
pub fn nested<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let depth = DEPTH.get();
    if depth >= MAX_DEPTH {
        let fault = Fault::new(format!("recursive loop detected: more than {MAX_DEPTH} levels of nesting"));
        return Err(Fault { cause: Cause::Recursion, ..fault.help("look for a value that is defined through itself") });
    }
    if depth == 0 {
        EXPANSIONS.set(0);
    }
    DEPTH.set(depth + 1);
    let result = with_stack(0, work);
    DEPTH.set(depth);
    result
}

/// Makes sure of `extra` bytes of stack beyond the usual reserve.
pub fn with_stack<T>(extra: usize, work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_RESERVE + extra, STACK_SEGMENT + extra, work)
}

/// The bytes of a text that is about to be made.
pub fn bounded_text(bytes: usize) -> Result<(), Diagnostic> {
    if bytes > MAX_TEXT {
        return Err(Diagnostic::new(format!("the text would have more than the limit of {} MiB", MAX_TEXT >> 20)));
    }
    Ok(())
}

pub fn joined<T: Borrow<str>>(pieces: &[T], separator: &str) -> Result<String> {
    bounded_text(pieces.iter().map(|piece| piece.borrow().len() + separator.len()).sum())?;
    Ok(pieces.join(separator))
}

/// A count of items or characters that is about to be allocated. A negative one is 0.
pub fn bounded(count: i128) -> Result<usize> {
    match usize::try_from(count.max(0)) {
        Ok(count) if count <= MAX_ITEMS => Ok(count),
        _ => fail!("the result would have {count} items; the limit is {MAX_ITEMS}"),
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(out)
    }
}

impl std::error::Error for Fault {}

impl Object for Fault {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self {
            diagnostic,
            cause: Cause::Failure,
            missing: None,
            trail: Box::default(),
            envelope: None,
            spot: None,
            is_attributed: false,
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Diagnostic::from(error).into()
    }
}

impl From<Fault> for minijinja::Error {
    fn from(fault: Fault) -> Self {
        Self::from(minijinja::ErrorKind::InvalidOperation).with_source(fault)
    }
}

impl From<minijinja::Error> for Fault {
    fn from(error: minijinja::Error) -> Self {
        let innermost = innermost(&error);
        match std::error::Error::source(innermost).and_then(|source| source.downcast_ref::<Self>()) {
            Some(fault) => fault.clone(),
            None => Self::new(innermost.detail().map_or_else(|| innermost.kind().to_string(), str::to_owned)),
        }
    }
}

/// The error from inside every `include` and `super()` that wraps it.
pub fn innermost(mut error: &minijinja::Error) -> &minijinja::Error {
    while let Some(inner) = std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
        error = inner;
    }
    error
}

/// Turns a library's error into a fault.
pub fn fault(error: impl fmt::Display) -> Fault {
    Fault::new(error.to_string())
}
