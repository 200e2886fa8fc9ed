//! Ansible Vault, formats 1.1 and 1.2.

use std::path::Path;

use crate::source::Diagnostic;

/// The vault passwords of a run.
#[derive(Default)]
pub struct Keyring {}

impl Keyring {
    pub fn decrypt(&self, envelope: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        todo!("{envelope:?}")
    }

    /// A controller file's bytes, decrypted if the file is vaulted.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, Diagnostic> {
        let bytes = crate::files::read(path)?;
        if is_encrypted(&bytes) { self.decrypt(&bytes) } else { Ok(bytes) }
    }
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    bytes.starts_with(b"$ANSIBLE_VAULT")
}
