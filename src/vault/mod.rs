//! Ansible Vault, formats 1.1 and 1.2.

mod envelope;

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use envelope::{Envelope, MAGIC};
use parking_lot::Mutex;

use crate::source::{Diagnostic, Source, without_byte_order_mark};

/// The label of a password that was given none. It is not written into vaults.
pub const DEFAULT_LABEL: &str = "default";

/// A vault id: a password and its label.
#[derive(Clone)]
pub struct Identity {
    pub label: String,
    password: Vec<u8>,
}

impl Identity {
    pub fn new(label: impl Into<String>, password: impl Into<Vec<u8>>) -> Self {
        let password = password.into();
        conceal(&password);
        Self { label: label.into(), password }
    }

    pub fn password(&self) -> &[u8] {
        &self.password
    }

    /// The salt is random unless one is given.
    pub fn encrypt(&self, plaintext: &[u8], salt: Option<&[u8]>) -> String {
        let label = Some(self.label.as_str()).filter(|label| !["", DEFAULT_LABEL].contains(label));
        Envelope::seal(plaintext, &self.password, label, salt.unwrap_or(&rand::random::<[u8; 32]>())).to_text()
    }
}

/// The vault passwords of a run.
#[derive(Default)]
pub struct Keyring {
    identities: Vec<Identity>,
    /// `vault_id_match`: a labelled vault is tried with the password of that label only.
    match_labels: bool,
    /// Deriving a key is slow by design, and an inline value is read once for each host and task.
    opened: Mutex<HashMap<Vec<u8>, Vec<u8>>>,
}

impl fmt::Debug for Keyring {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list().entries(self.identities.iter().map(|identity| &identity.label)).finish()
    }
}

impl Keyring {
    pub fn new(identities: Vec<Identity>, match_labels: bool) -> Self {
        Self { identities, match_labels, opened: Mutex::default() }
    }

    pub fn identities(&self) -> &[Identity] {
        &self.identities
    }

    /// The plaintext is masked in all output from now on.
    pub fn decrypt(&self, envelope: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        self.plaintext(envelope).inspect(|plaintext| conceal(plaintext))
    }

    fn plaintext(&self, envelope: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        let mut opened = self.opened.lock();
        if let Some(plaintext) = opened.get(envelope) {
            return Ok(plaintext.clone());
        }
        let (plaintext, _) = self.open(envelope)?;
        opened.insert(envelope.to_vec(), plaintext.clone());
        Ok(plaintext)
    }

    /// The plaintext, and the identity that encrypts it again under the label that it had.
    pub fn open(&self, envelope: &[u8]) -> Result<(Vec<u8>, Identity), Diagnostic> {
        let envelope = Envelope::parse(without_byte_order_mark(envelope))?;
        let label = envelope.label.as_deref().unwrap_or(DEFAULT_LABEL);
        let (named, others): (Vec<_>, Vec<_>) = self.identities.iter().partition(|identity| identity.label == label);
        let mut candidates = named.into_iter().chain(others.into_iter().filter(|_| !self.match_labels));
        let opened = candidates.find_map(|identity| {
            Some((envelope.open(&identity.password)?, Identity::new(label, identity.password.clone())))
        });
        opened.ok_or_else(|| {
            let vault = envelope.label.as_ref().map_or("this vault".to_owned(), |label| format!("the vault '{label}'"));
            let reason = if self.identities.is_empty() { "no password was given" } else { "no given password fits" };
            Diagnostic::new(format!("cannot decrypt {vault}: {reason}")).help(GIVE_PASSWORD)
        })
    }

    /// A controller file's bytes, decrypted if the file is vaulted.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>, Diagnostic> {
        let bytes = crate::files::read(path)?;
        if is_encrypted(&bytes) { self.decrypt(&bytes).map_err(|error| error.about(path)) } else { Ok(bytes) }
    }

    /// A file that is to be parsed. If it was vaulted, no message will quote it, and its parser conceals its values.
    pub fn read_source(&self, path: &Path) -> Result<Arc<Source>, Diagnostic> {
        let (bytes, secret) = self.read_to_parse(path)?;
        Source::decode(path, &bytes, secret)
    }

    /// The plaintext, not yet concealed, and whether it was vaulted.
    pub fn read_to_parse(&self, path: &Path) -> Result<(Vec<u8>, bool), Diagnostic> {
        let bytes = crate::files::read(path)?;
        Ok(if is_encrypted(&bytes) {
            (self.plaintext(&bytes).map_err(|error| error.about(path))?, true)
        } else {
            (bytes, false)
        })
    }
}

fn conceal(bytes: &[u8]) {
    str::from_utf8(bytes).into_iter().for_each(crate::secrets::conceal);
}

const GIVE_PASSWORD: &str = "give its password with --vault-password-file, --vault-id or --ask-vault-pass";

/// Whether the error is that no password opened a vault.
pub fn lacks_password(error: &Diagnostic) -> bool {
    error.help.as_deref() == Some(GIVE_PASSWORD)
}

pub fn is_encrypted(bytes: &[u8]) -> bool {
    without_byte_order_mark(bytes).starts_with(MAGIC.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_hints_unless_they_must_match() {
        let vault = Identity::new("prod", "secret").encrypt(b"text", None);
        let keyring = |strict| Keyring::new(vec![Identity::new("dev", "secret")], strict);
        assert_eq!(keyring(false).decrypt(vault.as_bytes()).unwrap(), b"text");
        assert!(keyring(true).decrypt(vault.as_bytes()).unwrap_err().message.contains("'prod'"));
    }
}
