//! Lists, tuples, sets and ranges. A variable's list is converted and rendered only where it is read.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Enumerator, Object, ObjectRepr};
use parking_lot::Mutex;

use super::{Data, Value};
use crate::template::fault::{Result, bounded, with_stack};
use crate::template::scope::Scope;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    List,
    Tuple,
    Set,
    Record(&'static Record),
    Range { start: i64, stop: i64, step: i64 },
}

/// A tuple whose items also have names.
#[derive(Debug, PartialEq, Eq)]
pub struct Record {
    pub name: &'static str,
    /// Without one, it is shown as a plain tuple.
    pub module: Option<&'static str>,
    pub fields: &'static [&'static str],
    /// Further attributes, which are `None`.
    pub unset: &'static [&'static str],
}

pub struct List {
    pub flavor: Flavor,
    /// It was written out in the template.
    pub is_literal: bool,
    /// It stands for a variable.
    pub is_stored: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// While this is set, `read` holds what was taken from it. Afterwards `items` holds everything.
    stored: Option<(Arc<Vec<Data>>, Scope)>,
    read: HashMap<usize, Value>,
    items: Vec<Value>,
}

pub fn list(items: impl IntoIterator<Item: Into<Value>>) -> Value {
    List::of(Flavor::List, items.into_iter().map(Into::into).collect())
}

pub fn tuple(items: impl IntoIterator<Item: Into<Value>>) -> Value {
    List::of(Flavor::Tuple, items.into_iter().map(Into::into).collect())
}

impl List {
    pub fn of(flavor: Flavor, items: Vec<Value>) -> Value {
        Value::from_object(Self {
            flavor,
            is_literal: false,
            is_stored: false,
            state: Mutex::new(State { items, ..State::default() }),
        })
    }

    pub fn literal(items: Vec<Value>) -> Value {
        let state = Mutex::new(State { items, ..State::default() });
        Value::from_object(Self { flavor: Flavor::List, is_literal: true, is_stored: false, state })
    }

    pub fn stored(items: Arc<Vec<Data>>, scope: Scope) -> Value {
        let state = State { stored: Some((items, scope)), ..State::default() };
        Value::from_object(Self { flavor: Flavor::List, is_literal: false, is_stored: true, state: Mutex::new(state) })
    }

    pub fn len(&self) -> usize {
        if let Flavor::Range { start, stop, step } = self.flavor {
            let (span, step) = (i128::from(stop) - i128::from(start), i128::from(step));
            return usize::try_from((span + step - step.signum()) / step).unwrap_or(0);
        }
        let state = self.state.lock();
        state.stored.as_ref().map_or(state.items.len(), |(items, _)| items.len())
    }

    pub fn get(&self, index: usize) -> Result<Option<Value>> {
        if let Flavor::Range { start, step, .. } = self.flavor {
            return Ok((index < self.len()).then(|| super::int(i128::from(start) + i128::from(step) * index as i128)));
        }
        let state = self.state.lock();
        let Some((items, scope)) = &state.stored else { return Ok(state.items.get(index).cloned()) };
        let (None, Some(item)) = (state.read.get(&index), items.get(index)) else {
            return Ok(state.read.get(&index).cloned());
        };
        let (item, scope) = (item.clone(), scope.clone());
        drop(state);
        let value = scope.import(&item)?;
        self.state.lock().read.insert(index, value.clone());
        Ok(Some(value))
    }

    pub fn lazy_items(&self) -> Result<Vec<Value>> {
        if let Flavor::Range { .. } = self.flavor {
            return (0..bounded(self.len() as i128)?).filter_map(|index| self.get(index).transpose()).collect();
        }
        self.change(|items| items.clone())
    }

    /// `change` runs under the list's lock, so it must not look into any value.
    pub fn change<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> Result<T> {
        let pending = {
            let state = self.state.lock();
            state.stored.clone().map(|stored| (stored, state.read.clone()))
        };
        if let Some(((stored, scope), mut read)) = pending {
            let import = |(index, item)| read.remove(&index).map_or_else(|| scope.import(item), Ok);
            let items = stored.iter().enumerate().map(import).collect::<Result<_>>()?;
            *self.state.lock() = State { items, ..State::default() };
        }
        Ok(change(&mut self.state.lock().items))
    }

    /// Another list over the same variable, if this one stands for a variable.
    pub(super) fn lazy_twin(&self) -> Option<Value> {
        let state = self.state.lock();
        let twin = State { stored: Some(state.stored.clone()?), read: state.read.clone(), items: Vec::new() };
        Some(Value::from_object(Self {
            flavor: Flavor::List,
            is_literal: false,
            is_stored: true,
            state: Mutex::new(twin),
        }))
    }

    /// The variable's own list, if nothing has been taken from it that could have been changed.
    pub fn untouched(&self) -> Option<(Data, Scope)> {
        let state = self.state.lock();
        state.stored.clone().filter(|_| state.read.is_empty()).map(|(items, scope)| (Data::List(items), scope))
    }

    /// Without those that a variable holds.
    pub fn own_items(&self) -> Vec<Value> {
        self.state.lock().items.clone()
    }

    /// The items of an ordinary list that a template has made.
    pub fn plain_items(&self) -> Option<Vec<Value>> {
        let state = self.state.lock();
        (self.flavor == Flavor::List && !self.is_literal && state.stored.is_none()).then(|| state.items.clone())
    }

    pub fn is_tuple(&self) -> bool {
        matches!(self.flavor, Flavor::Tuple | Flavor::Record(_))
    }

    pub fn is_set(&self) -> bool {
        self.flavor == Flavor::Set
    }

    /// Whether Python compares and adds the two.
    pub fn is_like(&self, other: &Self) -> bool {
        self.is_tuple() && other.is_tuple()
            || std::mem::discriminant(&self.flavor) == std::mem::discriminant(&other.flavor)
    }

    pub fn field(&self, name: &str) -> Result<Option<Value>> {
        let Flavor::Record(record) = self.flavor else { return Ok(None) };
        let position = record.fields.iter().position(|field| *field == name);
        position.map_or(Ok(record.unset.contains(&name).then(|| ().into())), |index| self.get(index))
    }
}

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key.as_usize()?).unwrap_or_else(|fault| Some(Value::from_object(fault)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.len())
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// Not the items: a list may hold itself.
impl fmt::Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("[...]")
    }
}

/// A loop can nest lists deeper than the stack could unwind them.
impl Drop for List {
    fn drop(&mut self) {
        with_stack(0, || self.state.get_mut().items.clear());
    }
}
