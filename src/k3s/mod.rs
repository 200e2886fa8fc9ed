//! The `quorate.k3s.*` modules.

use crate::modules::Module;

pub static MODULES: &[&Module] = &[];
