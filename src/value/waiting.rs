//! Notices, as the user's text is loaded, that some template may wait for a command or a server.
//!
//! It must be known before the first such lookup runs, since one that has begun holds its thread.

use std::sync::atomic::{AtomicBool, Ordering};

/// The file of `template` is read only later, and may hold any of the others.
const SLOW_LOOKUPS: [&str; 4] = ["pipe", "lines", "url", "template"];

static MAY_WAIT: AtomicBool = AtomicBool::new(false);

pub fn templates_may_wait() -> bool {
    MAY_WAIT.load(Ordering::Relaxed)
}

pub fn expect_waiting() {
    MAY_WAIT.store(true, Ordering::Relaxed);
}

pub(super) fn notice(text: &str) {
    if names_slow_lookup(text) {
        expect_waiting();
    }
}

/// A lookup whose name is not written out may be any.
fn names_slow_lookup(text: &str) -> bool {
    let is_slow = |name: &str| name.rsplit('.').next().is_some_and(|short| SLOW_LOOKUPS.contains(&short));
    let is_call = |(offset, _): (usize, &str)| {
        let function = text[..offset].trim_end().rsplit(|next: char| !next.is_alphanumeric() && next != '_').next();
        let quoted = || text[offset + 1..].trim_start().strip_prefix(['\'', '"'])?.split(['\'', '"']).next();
        matches!(function, Some("lookup" | "query" | "q")) && quoted().is_none_or(is_slow)
    };
    text.strip_prefix("with_").is_some_and(is_slow) || text.match_indices('(').any(is_call)
}

#[cfg(test)]
mod tests {
    use super::names_slow_lookup;

    #[test]
    fn only_lookups_that_may_wait_are_noticed() {
        for text in ["with_lines", "{{ lookup('pipe', 'x') }}", "q ( \"ansible.builtin.url\", u)", "{{ query(name) }}"]
        {
            assert!(names_slow_lookup(text), "{text}");
        }
        for text in ["with_items", "{{ lookup('env', 'url') }}", "{{ x | json_query(pipe) }}", "pipe", "("] {
            assert!(!names_slow_lookup(text), "{text}");
        }
    }
}
