//! Filters, tests and lookups by their short and qualified names.

use std::collections::HashMap;

use super::fault::{Fault, Result};
use super::scope::Scope;
use crate::collections;
use crate::source::Diagnostic;

/// Collections that also answer to these older names.
const FORMER_NAMES: [(&str, &str); 2] = [("ansible.builtin", "ansible.legacy"), ("ansible.utils", "ansible.netcommon")];

/// A collection's name and its entries. An entry's aliases are separated by spaces.
pub type Collection<T> = (&'static str, &'static [(&'static str, T)]);

pub struct Table<T> {
    kind: &'static str,
    entries: HashMap<String, T>,
}

impl<T: Copy> Table<T> {
    pub fn new(kind: &'static str, collections: &[Collection<T>]) -> Self {
        let mut entries = HashMap::new();
        for (collection, rows) in collections {
            let former = FORMER_NAMES.iter().filter(|(current, _)| current == collection).map(|(_, former)| former);
            let prefixes = former.chain([collection]).map(|prefix| format!("{prefix}.")).chain([String::new()]);
            for prefix in prefixes {
                for (names, entry) in *rows {
                    entries.extend(names.split(' ').map(|name| (format!("{prefix}{name}"), *entry)));
                }
            }
        }
        Self { kind, entries }
    }

    pub fn has(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    /// As [`Self::get`], following the redirects of installed collections.
    pub fn find(&self, name: &str, scope: &Scope) -> Result<T> {
        let redirect = |name: &String| {
            let (collection, short) = collections::split(name)?;
            let engine = scope.engine();
            let folder = collections::folder(collection, &engine.settings)?;
            let runtime = crate::yaml::load(&folder.join(collections::RUNTIME), &engine.keyring).ok()?;
            collections::redirect(&runtime, self.kind, short).map(String::from)
        };
        self.get(name).or_else(|unknown| {
            let mut names = std::iter::successors(Some(name.to_owned()), redirect).take(collections::MAX_REDIRECTS);
            names.find_map(|name| self.entries.get(&name).copied()).ok_or(unknown)
        })
    }

    pub fn get(&self, name: &str) -> Result<T> {
        self.entries.get(name).copied().ok_or_else(|| {
            let unknown = Diagnostic::new(format!("there is no {} named '{name}'", self.kind));
            Fault::from(if crate::foresight::is_rehearsal() { unknown } else { unknown.suggest(name, self.names()) })
        })
    }
}

pub fn short_name(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
