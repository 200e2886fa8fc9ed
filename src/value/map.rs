use std::sync::{Arc, LazyLock};

use indexmap::{Equivalent, IndexMap};

use super::Value;

/// A mapping in insertion order. It is copied only when a shared one is changed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Map(Arc<Entries>);

/// Finding a variable hashes its name once for each layer, so the hash must be quick.
type Entries = IndexMap<Value, Value, foldhash::fast::RandomState>;

impl Equivalent<Value> for str {
    fn equivalent(&self, key: &Value) -> bool {
        key.as_str() == Some(self)
    }
}

impl Default for Map {
    /// Most new maps stay empty or are replaced whole, so they share one allocation.
    fn default() -> Self {
        static EMPTY: LazyLock<Arc<Entries>> = LazyLock::new(Arc::default);
        Self(EMPTY.clone())
    }
}

impl Map {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn insert(&mut self, key: impl Into<Value>, value: impl Into<Value>) {
        self.entries_mut().insert(key.into(), value.into());
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.contains(key).then(|| self.entries_mut().shift_remove(key))?
    }

    /// Lays `other` over this map, key by key.
    pub fn update(&mut self, other: &Map) {
        if self.is_empty() {
            *self = other.clone();
        } else if !other.is_empty() {
            self.entries_mut().extend(other.iter().map(|(key, value)| (key.clone(), value.clone())));
        }
    }

    /// As [`Self::update`]. With `merge_hashes`, mappings under the same key are merged at every depth.
    pub fn combine(&mut self, other: &Map, merge_hashes: bool) {
        if !merge_hashes {
            return self.update(other);
        }
        // Of two equal mappings, Ansible keeps the order of the second.
        if self == other {
            return self.clone_from(other);
        }
        for (key, value) in other.iter() {
            match (self.entries_mut().entry(key.clone()).or_default(), value) {
                (Value::Map(lower), Value::Map(higher)) => lower.combine(higher, true),
                (entry, _) => *entry = value.clone(),
            }
        }
    }

    /// The entries as they stand, or sorted by key if the keys are all text or all numbers.
    pub fn ordered(&self, sorted: bool) -> Vec<(&Value, &Value)> {
        let mut entries: Vec<_> = self.iter().collect();
        let number = |key: &Value| key.to_float().filter(|_| key.as_str().is_none());
        if sorted && self.keys().all(|key| key.as_str().is_some()) {
            entries.sort_by_key(|(key, _)| key.as_str());
        } else if sorted && self.keys().all(|key| number(key).is_some()) {
            entries.sort_by(|(a, _), (b, _)| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
        }
        entries
    }

    pub fn entries_mut(&mut self) -> &mut Entries {
        Arc::make_mut(&mut self.0)
    }
}

impl std::ops::Deref for Map {
    type Target = Entries;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<K: Into<Value>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(Arc::new(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()))
    }
}

/// Builds a [`Map`]: `map! { "rc" => 0, "stdout" => text }`.
#[macro_export]
macro_rules! map {
    ($($key:expr => $value:expr),+ $(,)?) => {
        $crate::value::Map::from_iter([$(($crate::value::Value::from($key), $crate::value::Value::from($value))),+])
    };
}
