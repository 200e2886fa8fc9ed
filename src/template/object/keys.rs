//! Keys with Jinja in them, as in `"php{{ version }}-cli": present`.
//!
//! Such a key stays as it was written, and is rendered only when it becomes a value, through
//! `dict2items` for instance. Until then it is an ordinary string that is known by its address.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use super::Value;
use crate::value::Authored;

static KEYS: LazyLock<Mutex<HashMap<Arc<str>, Arc<Authored>>>> = LazyLock::new(Mutex::default);

pub fn key_from_template(template: &Arc<Authored>) -> Value {
    let mut keys = KEYS.lock();
    let entry = keys.entry(template.text.as_str().into());
    let key = entry.key().clone();
    entry.or_insert_with(|| template.clone());
    key.into()
}

/// An equal string from anywhere else is data.
pub fn template_in_key(key: &Value) -> Option<Arc<Authored>> {
    let text = key.as_str().filter(|text| text.contains('{'))?;
    let keys = KEYS.lock();
    keys.get_key_value(text).filter(|(known, _)| std::ptr::eq(known.as_ref(), text)).map(|(_, found)| found.clone())
}
