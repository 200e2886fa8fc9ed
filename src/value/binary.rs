//! Bytes that are not UTF-8, carried through text without loss.
//!
//! `content: "{{ key | b64decode }}"` must write the key's own bytes. Python hides each stray byte
//! in a surrogate, which Rust's strings cannot hold; the last private-use characters serve here.

const ESCAPES: u32 = 0x10_FF00;

pub fn text_from_bytes(bytes: &[u8]) -> String {
    // Most files are so, and some are large.
    if bytes.is_ascii() {
        return String::from_utf8_lossy(bytes).into_owned();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(escapes(character.encode_utf8(&mut [0; 4]).as_bytes())),
                None => text.push(character),
            }
        }
        text.extend(escapes(chunk.invalid()));
    }
    text
}

pub fn bytes_from_text(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

fn escapes(bytes: &[u8]) -> impl Iterator<Item = char> {
    bytes.iter().filter_map(|byte| char::from_u32(ESCAPES + u32::from(*byte)))
}

pub fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok().filter(|byte| !byte.is_ascii())
}

/// The first 16 bytes as a UUID of this version.
pub fn uuid(version: u8, bytes: &[u8]) -> String {
    let mut bytes = bytes.to_vec();
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | version << 4, bytes[8] & 0x3f | 0x80);
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part])).join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn any_bytes_come_back(head: Vec<u8>, tail in "[a\u{10FF80}-\u{10FFFD}é]*") {
            let bytes = [&head, tail.as_bytes()].concat();
            assert_eq!(bytes_from_text(&text_from_bytes(&bytes)), bytes);
        }
    }
}
