//! A key that appears twice in one mapping.

use std::sync::OnceLock;

use crate::source::{Diagnostic, Origin};

/// The setting `duplicate_dict_key`.
#[derive(Clone, Copy, Default)]
pub enum RepeatedKeys {
    #[default]
    Warn,
    Error,
    Ignore,
}

static CHOSEN: OnceLock<RepeatedKeys> = OnceLock::new();

impl RepeatedKeys {
    pub const NAMES: [(&str, Self); 3] = [("warn", Self::Warn), ("error", Self::Error), ("ignore", Self::Ignore)];

    /// For all files that this process reads.
    pub fn choose(self) {
        CHOSEN.get_or_init(|| self);
    }
}

pub(super) fn report(key: &Origin) -> Result<(), Diagnostic> {
    const PROBLEM: &str = "this key appears twice in one mapping";
    match CHOSEN.get().copied().unwrap_or_default() {
        RepeatedKeys::Warn => crate::warn_user!("{key}: {PROBLEM}; only its last value is used"),
        RepeatedKeys::Error => return Err(key.error(PROBLEM).help("remove one; duplicate_dict_key forbids it")),
        RepeatedKeys::Ignore => {}
    }
    Ok(())
}
