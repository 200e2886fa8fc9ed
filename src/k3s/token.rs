//! Join tokens, which are compared by their password and never shown.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::host::Secret;

#[derive(Debug, Clone)]
pub struct Token(Secret);

/// Stands for a password in task results. It is salted afresh in each run, so a log cannot be
/// used to guess the token.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TokenMark(String);

impl Token {
    pub fn new(text: &str) -> Option<Self> {
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| Self(Secret::new(text)))
    }

    pub fn generate() -> Self {
        Self(Secret::new(hex::encode(rand::random::<[u8; 32]>())))
    }

    pub fn whole(&self) -> &str {
        self.0.expose()
    }

    /// All of a short token, or the end of `K10<CA hash>::<user>:<password>`.
    pub fn password(&self) -> &str {
        let password = || Some(self.whole().strip_prefix("K10")?.split_once("::")?.1.split_once(':')?.1);
        password().unwrap_or(self.whole())
    }

    pub fn mark(&self) -> TokenMark {
        static SALT: LazyLock<[u8; 32]> = LazyLock::new(rand::random);
        TokenMark(hex::encode(Sha256::new().chain_update(*SALT).chain_update(self.password()).finalize()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_a_token_compare_by_password() {
        let mark = |text| Token::new(text).unwrap().mark();
        assert_eq!(mark("K10abc::server:pass:word\n"), mark("pass:word"));
        assert_ne!(mark("K10abc::server:pass:word"), mark("word"));
        assert!(Token::new(" \n").is_none());
    }
}
