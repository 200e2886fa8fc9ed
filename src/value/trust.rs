//! Tells the plain strings that the user wrote from equal ones that came from elsewhere.
//!
//! `when: "{{ item.condition }}"` evaluates a string, which must never be one that a host returned.
//! Strings are shared, not copied, so one that a loader made is known by its address.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A weak reference keeps the address from being given to another string.
static WRITTEN: Mutex<Vec<Weak<str>>> = Mutex::new(Vec::new());

pub fn written_by_user(text: &str) -> Arc<str> {
    let text = Arc::from(text);
    let mut written = WRITTEN.lock();
    if written.len() == written.capacity() {
        written.retain(|known| known.strong_count() > 0);
        let survivors = written.len();
        written.reserve(survivors);
    }
    written.push(Arc::downgrade(&text));
    text
}

pub fn is_written_by_user(text: &Arc<str>) -> bool {
    WRITTEN.lock().iter().any(|known| std::ptr::addr_eq(known.as_ptr(), Arc::as_ptr(text)))
}
