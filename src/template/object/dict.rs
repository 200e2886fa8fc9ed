//! Dictionaries. Those that stand for a variable, `vars` or `hostvars` fetch only the keys that are read.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object};
use parking_lot::Mutex;

use super::snapshot::Snapshot;
use super::{Data, Python, Value, View, export, handed_over};
use crate::template::fault::{Result, fail, nested, with_stack};
use crate::template::scope::Scope;
use crate::value::Map;

pub type Entries = IndexMap<Value, Value>;

pub struct Dict {
    /// It was written out in the template.
    pub is_literal: bool,
    state: Mutex<State>,
}

struct State {
    /// While this is set, `entries` holds only what was read from it.
    backing: Option<(Backing, Scope)>,
    entries: Entries,
}

#[derive(Clone)]
enum Backing {
    Stored(Map),
    Hosts,
    OneHost,
    Variables(Snapshot),
}

/// A dictionary whose keys are known to be hashable.
pub fn dict<K: Into<Value>, V: Into<Value>>(entries: impl IntoIterator<Item = (K, V)>) -> Value {
    let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    Dict::of(State { backing: None, entries }, false)
}

impl Dict {
    fn of(state: State, is_literal: bool) -> Value {
        Value::from_object(Self { is_literal, state: Mutex::new(state) })
    }

    pub fn literal(entries: Entries) -> Value {
        Self::of(State { backing: None, entries }, true)
    }

    fn backed(backing: Backing, scope: Scope) -> Value {
        Self::of(State { backing: Some((backing, scope)), entries: Entries::new() }, false)
    }

    pub fn stored(map: Map, scope: Scope) -> Value {
        Self::backed(Backing::Stored(map), scope)
    }

    pub fn hostvars(scope: Scope) -> Value {
        Self::backed(Backing::Hosts, scope)
    }

    pub fn vars(scope: Scope) -> Value {
        Self::backed(Backing::Variables(Snapshot::of(&scope)), scope)
    }

    /// The value, if it can be a key.
    pub fn key(value: &Value) -> Result<Value> {
        match value.usable()?.view() {
            View::List(list) if list.is_tuple() => {
                nested(|| value.lazy_items()?.iter().try_for_each(|item| Self::key(item).map(drop)))?;
            }
            View::List(_) | View::Dict(_) | View::Other => fail!("unhashable type: '{}'", value.type_name()),
            _ => {}
        }
        Ok(value.clone())
    }

    fn backing(&self) -> Option<(Backing, Scope)> {
        self.state.lock().backing.clone()
    }

    pub fn type_name(&self) -> &'static str {
        match self.state.lock().backing {
            Some((Backing::Hosts, _)) => "HostVars",
            Some((Backing::OneHost, _)) => "HostVarsVars",
            _ => "dict",
        }
    }

    /// Whether it is `vars`, `hostvars` or one host's part of that.
    pub fn holds_variables(&self) -> bool {
        matches!(self.state.lock().backing, Some((Backing::Hosts | Backing::OneHost | Backing::Variables(_), _)))
    }

    pub fn len(&self) -> usize {
        match self.backing() {
            None => self.state.lock().entries.len(),
            Some((Backing::Stored(map), _)) => map.len(),
            Some(_) => self.keys().len(),
        }
    }

    pub fn keys(&self) -> Vec<Value> {
        match self.backing() {
            None => self.state.lock().entries.keys().cloned().collect(),
            Some((Backing::Stored(map), scope)) => map.keys().map(|key| scope.import_key(key)).collect(),
            Some((Backing::Hosts, scope)) => scope.variables().host_names().into_iter().map(Value::from).collect(),
            Some((Backing::Variables(snapshot), _)) => snapshot.names().into_iter().map(Value::from).collect(),
            Some((Backing::OneHost, scope)) => scope.variables().names().into_iter().map(Value::from).collect(),
        }
    }

    /// Whether the key is there, without rendering its value.
    pub fn has(&self, key: &Value) -> Result<bool> {
        Ok(match (self.backing(), key.as_str()) {
            (Some((Backing::Stored(map), _)), _) => stored_entry(&map, key)?.is_some(),
            (Some((Backing::Variables(snapshot), _)), Some(name)) => snapshot.has(name),
            (Some((Backing::OneHost, scope)), Some(name)) => scope.variables().get(name).is_some(),
            _ => self.get(key)?.is_some(),
        })
    }

    pub fn get(&self, key: &Value) -> Result<Option<Value>> {
        let key = Self::key(key)?;
        if let Some(known) = self.state.lock().entries.get(&key) {
            return Ok(Some(known.clone()));
        }
        let value = match (self.backing(), key.as_str()) {
            (Some((Backing::Stored(map), scope)), _) => {
                stored_entry(&map, &key)?.map(|data| scope.import(data)).transpose()?
            }
            (Some((Backing::Hosts, scope)), Some(host)) => {
                scope.of_host(host).map(|scope| Self::backed(Backing::OneHost, scope))
            }
            (Some((Backing::Variables(snapshot), scope)), Some(name)) => match snapshot.inner(name) {
                Some(inner) => Some(Self::backed(Backing::Variables(inner), scope)),
                None => snapshot.get(name, &scope)?,
            },
            (Some((_, scope)), Some(name)) => scope.variable(name)?,
            _ => None,
        };
        Ok(value.inspect(|value| drop(self.state.lock().entries.insert(key, value.clone()))))
    }

    /// None if it stands for a variable.
    pub fn own_values(&self) -> Vec<Value> {
        let state = self.state.lock();
        state.entries.values().filter(|_| state.backing.is_none()).cloned().collect()
    }

    /// A usable entry under a key that is text.
    pub fn field(&self, name: &str) -> Result<Option<Value>> {
        self.get(&name.into())?.map(|value| value.usable().cloned()).transpose()
    }

    /// A value may stand for a fault.
    pub fn lazy_entries(&self) -> Result<Entries> {
        if self.backing().is_none() {
            return Ok(self.state.lock().entries.clone());
        }
        let entry = |key: Value| self.get(&key).transpose().map(|value| Ok((key, value?)));
        self.keys().into_iter().filter_map(entry).collect()
    }

    pub fn entries(&self) -> Result<Entries> {
        let entries = self.lazy_entries()?;
        entries.values().try_for_each(|value| value.usable().map(drop))?;
        Ok(entries)
    }

    /// For a filter or a function. As in Ansible, one undefined value spoils all the entries, unless they are a host's.
    pub fn given_entries(&self) -> Result<Entries> {
        match self.backing() {
            Some((Backing::Hosts | Backing::OneHost, _)) => self.lazy_entries(),
            _ => self.entries(),
        }
    }

    /// For its own methods, which also spare a dictionary that the template has written out.
    pub fn own_entries(&self) -> Result<Entries> {
        if !self.is_literal {
            return self.given_entries();
        }
        self.lazy_entries()?.into_iter().map(|(key, value)| Ok((key, handed_over(&value)?))).collect()
    }

    /// `change` runs under the dictionary's lock, so it must not look into any value.
    pub fn change<T>(&self, change: impl FnOnce(&mut Entries) -> T) -> Result<T> {
        if self.backing().is_some() {
            let entries = self.lazy_entries()?;
            *self.state.lock() = State { backing: None, entries };
        }
        Ok(change(&mut self.state.lock().entries))
    }

    /// Another dictionary over the same variable, if this one stands for a variable.
    pub(super) fn lazy_twin(&self) -> Option<Value> {
        let state = self.state.lock();
        let backing = state.backing.clone().filter(|(backing, _)| matches!(backing, Backing::Stored(_)));
        backing.is_some().then(|| Self::of(State { backing, entries: state.entries.clone() }, false))
    }

    /// The variable's own mapping, if nothing has been taken from it that could have been changed.
    pub fn untouched(&self) -> Option<(Data, Scope)> {
        match self.backing()? {
            (Backing::Stored(map), scope) if self.state.lock().entries.is_empty() => Some((Data::Map(map), scope)),
            _ => None,
        }
    }
}

/// In Python `1`, `1.0` and `True` are the same key.
fn stored_entry<'a>(map: &'a Map, key: &Value) -> Result<Option<&'a Data>> {
    let exact = |key: Data| (**map).get(&key);
    Ok(match key.view() {
        View::Str(name) if name.contains('{') => map.get(name).or_else(|| {
            let is_it = |key: &Data| matches!(key, Data::Template(authored) if authored.text == name);
            map.iter().find(|(key, _)| is_it(key)).map(|(_, value)| value)
        }),
        View::Str(name) => map.get(name),
        View::Bool(_) | View::Int(_) | View::Float(_) => {
            let number = key.number()?;
            let whole = key.integer().ok().or((number.fract() == 0.0).then_some(number as i128));
            (whole.and_then(|whole| exact(whole.into())))
                .or_else(|| exact(number.into()))
                .or_else(|| whole.filter(|whole| matches!(whole, 0 | 1)).and_then(|whole| exact((whole == 1).into())))
        }
        _ => export(key)?.and_then(exact),
    })
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        self.get(key).unwrap_or_else(|fault| Some(Value::from_object(fault)))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.keys())
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        Some(self.len())
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, out)
    }
}

/// Not the entries: a dictionary may hold itself.
impl fmt::Debug for Dict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("{...}")
    }
}

/// A loop can nest dictionaries deeper than the stack could unwind them.
impl Drop for Dict {
    fn drop(&mut self) {
        with_stack(0, || self.state.get_mut().entries.clear());
    }
}
