//! Text encodings, under Python's names for them.

use super::{bytes_from_text, text_from_bytes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// Bytes that are not UTF-8 come through whole.
    Utf8,
    MarkedUtf8,
    Ascii,
    Latin1,
    Windows1252,
    MarkedUtf16,
    Utf16Le,
    Utf16Be,
}

#[derive(Debug, thiserror::Error)]
pub enum EncodingError {
    #[error("the encoding has no {0:?}")]
    Character(char),
    #[error("the bytes are not UTF-16")]
    NotUtf16,
}

const MARK: char = '\u{feff}';
/// What Windows-1252 has in place of Latin-1's control characters, from 0x80 on. Its five gaps keep them.
const WINDOWS: [char; 32] = [
    '€', '\u{81}', '‚', 'ƒ', '„', '…', '†', '‡', 'ˆ', '‰', 'Š', '‹', 'Œ', '\u{8d}', 'Ž', '\u{8f}', '\u{90}', '‘', '’',
    '“', '”', '•', '–', '—', '˜', '™', 'š', '›', 'œ', '\u{9d}', 'ž', 'Ÿ',
];

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Self::Utf8,
            "utf8sig" => Self::MarkedUtf8,
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "iso88591" => Self::Latin1,
            "cp1252" | "windows1252" => Self::Windows1252,
            "utf16" => Self::MarkedUtf16,
            "utf16le" => Self::Utf16Le,
            "utf16be" => Self::Utf16Be,
            _ => return None,
        })
    }

    pub fn encode(self, text: &str) -> Result<Vec<u8>, EncodingError> {
        let narrow = |byte_of: fn(char) -> Option<u8>| {
            text.chars().map(|character| byte_of(character).ok_or(EncodingError::Character(character))).collect()
        };
        match self {
            Self::Utf8 => Ok(bytes_from_text(text)),
            Self::MarkedUtf8 => Self::Utf8.encode(&format!("{MARK}{text}")),
            Self::Ascii => narrow(|character| u8::try_from(character).ok().filter(u8::is_ascii)),
            Self::Latin1 => narrow(|character| u8::try_from(character).ok()),
            Self::Windows1252 => narrow(|character| {
                let own = u8::try_from(character).ok().filter(|byte| from_windows(*byte) == character);
                own.or_else(|| (0x80..0xA0).find(|byte| from_windows(*byte) == character))
            }),
            Self::MarkedUtf16 => Self::Utf16Le.encode(&format!("{MARK}{text}")),
            Self::Utf16Le => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String, EncodingError> {
        let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (units, []) => char::decode_utf16(units.iter().copied().map(unit))
                .collect::<Result<_, _>>()
                .map_err(|_| EncodingError::NotUtf16),
            _ => Err(EncodingError::NotUtf16),
        };
        match (self, bytes) {
            (Self::MarkedUtf8, [0xEF, 0xBB, 0xBF, rest @ ..]) | (Self::Utf8 | Self::MarkedUtf8 | Self::Ascii, rest) => {
                Ok(text_from_bytes(rest))
            }
            (Self::Latin1, _) => Ok(bytes.iter().copied().map(char::from).collect()),
            (Self::Windows1252, _) => Ok(bytes.iter().copied().map(from_windows).collect()),
            (Self::MarkedUtf16, [0xFE, 0xFF, rest @ ..]) | (Self::Utf16Be, rest) => wide(rest, u16::from_be_bytes),
            (Self::MarkedUtf16, [0xFF, 0xFE, rest @ ..]) | (Self::MarkedUtf16 | Self::Utf16Le, rest) => {
                wide(rest, u16::from_le_bytes)
            }
        }
    }
}

fn from_windows(byte: u8) -> char {
    WINDOWS.get(usize::from(byte).wrapping_sub(0x80)).copied().unwrap_or(byte.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_comes_through_a_narrow_encoding() {
        let bytes: Vec<u8> = (0..=255).collect();
        for encoding in [Encoding::Utf8, Encoding::Latin1, Encoding::Windows1252] {
            assert_eq!(encoding.encode(&encoding.decode(&bytes).unwrap()).unwrap(), bytes, "{encoding:?}");
        }
    }

    #[test]
    fn what_would_be_lost_is_an_error() {
        assert!(Encoding::Windows1252.encode("\u{80}").is_err());
        assert!(Encoding::Ascii.encode("é").is_err());
        assert!(Encoding::MarkedUtf16.decode(b"\xff\xfea\0b").is_err());
    }
}
