//! The arguments of a filter, test, lookup or method, bound as Python binds them.

use std::borrow::Cow;

use minijinja::value::{Kwargs, ValueKind};

use super::fault::{Fault, Result, fail};
use super::object::{Python, Value};
use super::scope::Scope;
use super::table::short_name;
use crate::source::Diagnostic;
use crate::value::text_from_bytes;

#[derive(Clone)]
pub struct Args<'a> {
    pub scope: &'a Scope,
    pub positional: Vec<Value>,
    pub named: Vec<(String, Value)>,
}

impl<'a> Args<'a> {
    pub fn new(scope: &'a Scope, positional: Vec<Value>) -> Self {
        Self { scope, positional, named: Vec::new() }
    }

    /// From minijinja's form, where the named arguments are the last value.
    pub fn unpack(scope: &'a Scope, mut positional: Vec<Value>) -> Result<Self> {
        let mut named = Vec::new();
        if let Some(last) = positional.pop_if(|last| last.is_kwargs()) {
            let keywords = Kwargs::try_from(last)?;
            for name in keywords.args() {
                named.push((name.to_owned(), keywords.peek::<&Value>(name)?.clone()));
            }
        }
        Ok(Self { scope, positional, named })
    }

    pub fn pack(mut self) -> Vec<Value> {
        if !self.named.is_empty() {
            self.positional.push(Kwargs::from_iter(self.named).into());
        }
        self.positional
    }

    /// Fails with the first argument that stands for a fault.
    pub fn usable(self) -> Result<Self> {
        let mut values = self.positional.iter().chain(self.named.iter().map(|(_, value)| value));
        values.try_for_each(|value| value.usable().map(drop))?;
        Ok(self)
    }

    /// The input and the arguments, with their bytes as text if `name` is one of `takers`.
    pub fn decoded_for<'v>(mut self, name: &str, takers: &str, input: &'v Value) -> (Cow<'v, Value>, Self) {
        let mut input = Cow::Borrowed(input);
        let as_text = |value: &Value| {
            let is_taken = value.kind() == ValueKind::Bytes && takers.split(' ').any(|it| it == short_name(name));
            value.as_bytes().filter(|_| is_taken).map(|bytes| Value::from(text_from_bytes(bytes)))
        };
        if let Some(text) = as_text(&input) {
            input = Cow::Owned(text);
        }
        for value in self.positional.iter_mut().chain(self.named.iter_mut().map(|(_, value)| value)) {
            if let Some(text) = as_text(value) {
                *value = text;
            }
        }
        (input, self)
    }

    /// Removes an argument that can only be given by name.
    pub fn take(&mut self, name: &'static str) -> Arg {
        let index = self.named.iter().position(|(given, _)| given == name);
        Arg { name, value: index.map(|index| self.named.remove(index).1) }
    }

    /// Removes the first positional argument.
    pub fn shift(&mut self) -> Option<Value> {
        (!self.positional.is_empty()).then(|| self.positional.remove(0))
    }

    /// Gives the first positional arguments these names, so that [`Self::take`] finds them.
    pub fn name_positional(&mut self, names: &[&str]) {
        let leading = self.positional.drain(..names.len().min(self.positional.len()));
        self.named.extend(names.iter().map(|name| name.to_string()).zip(leading));
    }

    /// One argument for each name, given by position or by that name. Any other is an error.
    pub fn bind<const N: usize>(mut self, names: [&'static str; N]) -> Result<[Arg; N]> {
        if self.positional.len() > N {
            fail!("it takes at most {N} arguments, but {} were given", self.positional.len());
        }
        let mut bound = names.map(|name| self.take(name));
        for (slot, value) in bound.iter_mut().zip(self.positional) {
            if slot.value.replace(value).is_some() {
                fail!("the argument '{}' is given twice", slot.name);
            }
        }
        match self.named.first() {
            Some((name, _)) => Err(unexpected(name).suggest(name, names).into()),
            None => Ok(bound),
        }
    }

    /// The positional arguments, however many. A named one that was not taken is an error.
    pub fn rest(self) -> Result<Vec<Value>> {
        match self.named.first() {
            Some((name, _)) => Err(unexpected(name).into()),
            None => Ok(self.positional),
        }
    }

    /// The only argument, which is required.
    pub fn one(self, name: &'static str) -> Result<Value> {
        let [only] = self.bind([name])?;
        only.required()
    }

    /// `result`, for something that takes no arguments.
    pub fn none(&self, result: impl Into<Value>) -> Result<Value> {
        self.clone().bind([]).map(|[]| result.into())
    }
}

fn unexpected(name: &str) -> Diagnostic {
    Diagnostic::new(format!("it has no argument '{name}'"))
}

pub struct Arg {
    name: &'static str,
    pub value: Option<Value>,
}

impl Arg {
    /// The value, unless it is absent or `None`.
    pub fn given(&self) -> Option<&Value> {
        self.value.as_ref().filter(|value| !value.is_none())
    }

    pub fn or(self, default: impl Into<Value>) -> Value {
        self.value.unwrap_or_else(|| default.into())
    }

    pub fn required(&self) -> Result<Value> {
        self.value.clone().ok_or_else(|| Fault::new(format!("the argument '{}' is missing", self.name)))
    }

    pub fn flag(&self) -> bool {
        self.flag_or(false)
    }

    pub fn flag_or(&self, default: bool) -> bool {
        self.value.as_ref().map_or(default, Value::is_true)
    }

    pub fn string(&self) -> Result<String> {
        self.required()?.string().map(str::to_owned).map_err(|fault| self.blame(fault))
    }

    pub fn optional_string(&self) -> Result<Option<String>> {
        self.given().map(|_| self.string()).transpose()
    }

    pub fn string_or(&self, default: &str) -> Result<String> {
        Ok(self.optional_string()?.unwrap_or_else(|| default.to_owned()))
    }

    pub fn integer(&self) -> Result<i128> {
        self.required()?.integer().map_err(|fault| self.blame(fault))
    }

    pub fn optional_integer(&self) -> Result<Option<i128>> {
        self.given().map(|_| self.integer()).transpose()
    }

    pub fn integer_or(&self, default: i128) -> Result<i128> {
        Ok(self.optional_integer()?.unwrap_or(default))
    }

    /// One of a fixed set of words. The first is the default.
    pub fn choice(&self, choices: &[&'static str]) -> Result<&'static str> {
        let word = self.optional_string()?;
        match choices.iter().find(|choice| word.as_ref().is_none_or(|word| word == **choice)) {
            Some(choice) => Ok(choice),
            None => {
                let word = word.unwrap_or_default();
                let error =
                    Diagnostic::new(format!("'{}' must be one of {}, not '{word}'", self.name, choices.join(", ")));
                Err(error.suggest(&word, choices.iter().copied()).into())
            }
        }
    }

    fn blame(&self, mut fault: Fault) -> Fault {
        if !fault.is_undefined() {
            fault.diagnostic.message.push_str(&format!(" for '{}'", self.name));
        }
        fault
    }
}
