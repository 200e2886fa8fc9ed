//! The vault format: AES-256 in counter mode with HMAC-SHA256, written in hex twice over.

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, Mac};
use sha2::Sha256;

use crate::source::Diagnostic;

pub const MAGIC: &str = "$ANSIBLE_VAULT";
const ROUNDS: u32 = 10_000;
const BLOCK: usize = 16;
const LINE_WIDTH: usize = 80;

pub struct Envelope {
    /// Format 1.2 names the vault id that encrypted it.
    pub label: Option<String>,
    salt: Vec<u8>,
    signature: Vec<u8>,
    ciphertext: Vec<u8>,
}

impl Envelope {
    pub fn parse(bytes: &[u8]) -> Result<Self, Diagnostic> {
        let text = String::from_utf8_lossy(bytes);
        let (header, body) = text.split_once(['\n', '\r']).unwrap_or((&text, ""));
        let label = match header.split(';').map(str::trim).collect::<Vec<_>>()[..] {
            [MAGIC, "1.1" | "1.2", "AES256"] => None,
            [MAGIC, "1.1" | "1.2", "AES256", label] => Some(label.to_owned()),
            [MAGIC, ..] => {
                let error = Diagnostic::new("the vault header is not that of format 1.1 or 1.2 with AES256");
                return Err(error.help("the header needs a line of its own: write '!vault |', not '!vault >'"));
            }
            _ => return Err(Diagnostic::new(format!("this is not vault data: it does not start with {MAGIC}"))),
        };
        let fields = hex::decode(body.split_whitespace().collect::<String>()).ok().and_then(|inner| {
            let fields = inner.split(|byte| *byte == b'\n').map(|field| hex::decode(field).ok());
            fields.collect::<Option<Vec<_>>>()?.try_into().ok()
        });
        let [salt, signature, ciphertext]: [Vec<u8>; 3] = fields.ok_or_else(|| {
            Diagnostic::new("the vault data is damaged").help("look for a line that was cut or changed, or restore it")
        })?;
        Ok(Self { label, salt, signature, ciphertext })
    }

    pub fn seal(plaintext: &[u8], password: &[u8], label: Option<&str>, salt: &[u8]) -> Self {
        let padding = BLOCK - plaintext.len() % BLOCK;
        let mut ciphertext = [plaintext, &vec![padding as u8; padding]].concat();
        let (mut cipher, signer) = derive(password, salt);
        cipher.apply_keystream(&mut ciphertext);
        let signature = signer.chain_update(&ciphertext).finalize().into_bytes().to_vec();
        Self { label: label.map(String::from), salt: salt.to_vec(), signature, ciphertext }
    }

    /// `None` if the password is wrong or the data was changed.
    pub fn open(&self, password: &[u8]) -> Option<Vec<u8>> {
        let (mut cipher, signer) = derive(password, &self.salt);
        signer.chain_update(&self.ciphertext).verify_slice(&self.signature).ok()?;
        let mut plaintext = self.ciphertext.clone();
        cipher.apply_keystream(&mut plaintext);
        plaintext.truncate(plaintext.len().checked_sub(usize::from(*plaintext.last()?))?);
        Some(plaintext)
    }

    pub fn to_text(&self) -> String {
        let mut text = match &self.label {
            Some(label) => format!("{MAGIC};1.2;AES256;{label}\n"),
            None => format!("{MAGIC};1.1;AES256\n"),
        };
        let fields = [&self.salt, &self.signature, &self.ciphertext].map(hex::encode).join("\n");
        for line in fields.as_bytes().chunks(LINE_WIDTH / 2) {
            text.extend([&hex::encode(line), "\n"]);
        }
        text
    }
}

fn derive(password: &[u8], salt: &[u8]) -> (ctr::Ctr128BE<aes::Aes256>, Hmac<Sha256>) {
    let keys = pbkdf2::pbkdf2_hmac_array::<Sha256, 80>(password, salt, ROUNDS);
    // HMAC pads a short key with zeros to its block size; doing so here needs no fallible constructor.
    let mut signing_key = [0; 64];
    signing_key[..32].copy_from_slice(&keys[32..64]);
    (ctr::Ctr128BE::new(keys[..32].into(), keys[64..].into()), Mac::new(&signing_key.into()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(8))]

        #[test]
        fn only_the_right_password_and_untouched_data_open(
            plaintext: Vec<u8>,
            password in ".{1,40}",
            label in prop::option::of("[a-z]{1,8}"),
            salt: [u8; 32],
            flipped: prop::sample::Index,
        ) {
            let text = Envelope::seal(&plaintext, password.as_bytes(), label.as_deref(), &salt).to_text();
            let mut envelope = Envelope::parse(text.replace('\n', " \r\n").as_bytes()).unwrap();
            assert_eq!(envelope.label, label);
            assert_eq!(envelope.open(password.as_bytes()), Some(plaintext));
            assert_eq!(envelope.open(format!("{password}x").as_bytes()), None);
            *flipped.get_mut(&mut envelope.ciphertext) ^= 1;
            assert_eq!(envelope.open(password.as_bytes()), None);
        }
    }
}
