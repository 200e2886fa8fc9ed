//! YAML as Ansible reads it (version 1.1, with `!unsafe` and `!vault`), keeping positions.

mod node;

use std::path::Path;
use std::sync::Arc;

pub use node::{Kind, Node};

use crate::source::{Diagnostic, Source};
use crate::value::Value;
use crate::vault::Keyring;

/// Reads a file that the user wrote, decrypting it if it is vaulted.
pub fn load(path: &Path, keyring: &Keyring) -> Result<Node, Diagnostic> {
    todo!("{path:?} {keyring:p}")
}

/// Parses text that the user wrote: its Jinja becomes templates.
pub fn parse(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    todo!("{source:p}")
}

/// Parses data: nothing in it is ever templated.
pub fn parse_data(text: &str) -> Result<Value, Diagnostic> {
    todo!("{text}")
}
