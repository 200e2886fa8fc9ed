//! The names of OpenPGP keys (RFC 9580), read here because hosts often lack `gpg`. Nothing is verified.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha1::{Digest, Sha1};
use sha2::Sha256;

use crate::modules::Failure;

const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
const PRIMARY_KEY: u8 = 6;
const SUBKEY: u8 = 14;

/// A fingerprint or a part of one, in capitals.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyId(pub String);

impl KeyId {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let capitals = text.replace(' ', "").to_uppercase();
        let digits = capitals.strip_prefix("0X").unwrap_or(&capitals);
        if !(digits.len() == 8 || digits.len() >= 16) || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(Failure::invalid(format!("'{text}' is not a key's id: give 8, 16 or more hexadecimal digits")));
        }
        Ok(Self(digits.into()))
    }

    pub fn last(&self, digits: usize) -> &str {
        &self.0[self.0.len().saturating_sub(digits)..]
    }

    /// The id of a version 4 key ends its fingerprint, and that of a version 6 key starts it.
    pub fn names(&self, fingerprint: &Self) -> bool {
        if fingerprint.0.len() == 64 { fingerprint.0.starts_with(&self.0) } else { fingerprint.0.ends_with(&self.0) }
    }
}

pub struct Key {
    pub fingerprint: KeyId,
    pub is_primary: bool,
}

pub fn is_armored(data: &[u8]) -> bool {
    String::from_utf8_lossy(data).contains(ARMOR)
}

/// The keys and subkeys in armored or binary data, of which there is at least one.
pub fn keys(data: &[u8]) -> Result<Vec<Key>, Failure> {
    let packets = if is_armored(data) { without_armor(&String::from_utf8_lossy(data)) } else { Some(data.to_vec()) };
    let keys = packets.and_then(|packets| keys_in(&packets)).filter(|keys| !keys.is_empty());
    keys.ok_or_else(|| Failure::new("that is not an OpenPGP public key"))
}

fn without_armor(text: &str) -> Option<Vec<u8>> {
    let blocks = text.split(ARMOR).skip(1).map(|block| {
        let lines = block.lines().map(str::trim).take_while(|line| !line.starts_with(['=', '-']));
        STANDARD.decode(lines.filter(|line| !line.contains(':')).collect::<String>()).ok()
    });
    Some(blocks.collect::<Option<Vec<_>>>()?.concat())
}

fn keys_in(mut packets: &[u8]) -> Option<Vec<Key>> {
    let mut keys = Vec::new();
    while !packets.is_empty() {
        let (tag, body) = next_packet(&mut packets)?;
        let length = u32::try_from(body.len()).ok()?.to_be_bytes();
        let digest = match (tag, body.first()) {
            (PRIMARY_KEY | SUBKEY, Some(4)) => Sha1::digest([&[0x99], &length[2..], body].concat()).to_vec(),
            (PRIMARY_KEY | SUBKEY, Some(6)) => Sha256::digest([&[0x9b], &length[..], body].concat()).to_vec(),
            _ => continue,
        };
        keys.push(Key { fingerprint: KeyId(hex::encode_upper(digest)), is_primary: tag == PRIMARY_KEY });
    }
    Some(keys)
}

fn next_packet<'a>(data: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let mut number =
        |bytes: usize| Some(data.split_off(..bytes)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    let header = number(1)? as u8;
    let (tag, length) = match header >> 6 {
        0b10 if header & 3 < 3 => (header >> 2 & 15, number(1 << (header & 3))?),
        0b11 => match number(1)? {
            short @ 0..192 => (header & 63, short),
            high @ 192..224 => (header & 63, ((high - 192) << 8) + number(1)? + 192),
            255 => (header & 63, number(4)?),
            _ => return None,
        },
        _ => return None,
    };
    Some((tag, data.split_off(..length)?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fingerprints_are_those_that_gpg_shows() {
        let key = include_str!("../../../tests/hosts/signing-key.asc");
        let found = keys(format!("{key}\n{key}").as_bytes()).unwrap();
        assert_eq!(found.len(), 2);
        assert_eq!(found[1].fingerprint.0, "49D73DCAAC30D1C2162E67D7843B3BCF47740F15");
        assert!(KeyId::parse("0x4774 0f15").unwrap().names(&found[0].fingerprint));
        assert!(keys(b"<html>").is_err() && KeyId::parse("--help00").is_err());
    }

    proptest! {
        #[test]
        fn any_key_is_a_whole_fingerprint(data: Vec<u8>) {
            prop_assert!(keys(&data).unwrap_or_default().iter().all(|key| key.fingerprint.0.len() >= 40));
        }
    }
}
