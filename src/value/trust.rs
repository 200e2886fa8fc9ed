//! Tells the plain strings that the user wrote from equal ones that came from elsewhere.
//!
//! `when: "{{ item.condition }}"` evaluates a string, which must never be one that a host returned.
//! Strings are shared, not copied, so one that a loader made is known by its address.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Authored, Value};
use crate::source::Origin;

/// A weak reference keeps an address from being given to another string.
struct Register {
    /// Loading only appends, since most runs never ask.
    recent: Vec<Weak<str>>,
    by_address: BTreeMap<usize, Weak<str>>,
    /// The size at which strings that are gone are forgotten.
    sweep_at: usize,
}

static WRITTEN: Mutex<Register> = Mutex::new(Register { recent: Vec::new(), by_address: BTreeMap::new(), sweep_at: 0 });

pub fn written_by_user(text: &str) -> Arc<str> {
    let text = Arc::from(text);
    let Register { recent, by_address, sweep_at } = &mut *WRITTEN.lock();
    if recent.len() + by_address.len() >= *sweep_at {
        recent.retain(|known| known.strong_count() > 0);
        by_address.retain(|_, known| known.strong_count() > 0);
        *sweep_at = 2 * (recent.len() + by_address.len());
    }
    recent.push(Arc::downgrade(&text));
    text
}

/// For a string from a loader, without the cost of [`is_written_by_user`].
pub fn is_tagged_unsafe(loaded: &Arc<str>) -> bool {
    Arc::weak_count(loaded) == 0
}

pub fn is_written_by_user(text: &Arc<str>) -> bool {
    let Register { recent, by_address, .. } = &mut *WRITTEN.lock();
    by_address.extend(recent.drain(..).map(|known| (known.as_ptr().addr(), known)));
    by_address.contains_key(&Arc::as_ptr(text).addr())
}

/// The text in a value, or in a list, that the user wrote becomes something that may be evaluated.
pub fn written_as_expressions(value: &Value, origin: &Origin) -> Value {
    match value {
        Value::Str(text) if is_written_by_user(text) => {
            Value::Template(Authored { text: text.to_string(), origin: origin.clone() }.into())
        }
        Value::List(items) => items.iter().map(|item| written_as_expressions(item, origin)).collect(),
        other => other.clone(),
    }
}
