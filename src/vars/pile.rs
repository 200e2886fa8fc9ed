//! Sets of variables that are laid over each other.
//!
//! Merging is not associative: what is no mapping cuts off every mapping below it, also those below the pile. So with
//! `hash_behaviour = merge` a pile keeps its parts.

use crate::value::Map;

#[derive(Debug, Clone, Default)]
pub struct Pile {
    pub whole: Map,
    /// From the bottom up. None unless mappings are merged.
    pub(super) parts: Vec<Map>,
}

impl Pile {
    pub fn lay(&mut self, part: &Map, merge_hashes: bool) {
        if !part.is_empty() {
            self.whole.combine(part, merge_hashes);
            self.parts.extend(merge_hashes.then(|| part.clone()));
        }
    }

    /// What to lay over other variables, one after the other.
    pub fn parts(&self) -> &[Map] {
        if self.parts.is_empty() { std::slice::from_ref(&self.whole) } else { &self.parts }
    }

    pub fn lay_over(&self, lower: &mut Map, merge_hashes: bool) {
        self.parts().iter().for_each(|part| lower.combine(part, merge_hashes));
    }
}
