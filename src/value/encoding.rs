//! Text encodings, under Python's names for them.

use super::{bytes_from_text, text_from_bytes};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// Bytes that are not UTF-8 come through whole.
    Utf8,
    MarkedUtf8,
    Ascii,
    Latin1,
    MarkedUtf16,
    Utf16Le,
    Utf16Be,
    MarkedUtf32,
    Utf32Le,
    Utf32Be,
    /// A code page, or an encoding of East Asia.
    Legacy(&'static encoding_rs::Encoding),
}

#[derive(Debug, thiserror::Error)]
pub enum EncodingError {
    #[error("the encoding has no {0:?}")]
    Character(char),
    #[error("the bytes are not {0}")]
    Bytes(&'static str),
    #[error("the bytes are not ASCII; give their real encoding, such as utf-8")]
    NotAscii,
}

const MARK: char = '\u{feff}';

impl Encoding {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Self::Utf8,
            "utf8sig" => Self::MarkedUtf8,
            "ascii" | "usascii" => Self::Ascii,
            "latin1" | "iso88591" => Self::Latin1,
            "utf16" => Self::MarkedUtf16,
            "utf16le" => Self::Utf16Le,
            "utf16be" => Self::Utf16Be,
            "utf32" => Self::MarkedUtf32,
            "utf32le" => Self::Utf32Le,
            "utf32be" => Self::Utf32Be,
            // On the web these names mean a Windows code page, which Python keeps apart.
            "l1" | "cp819" | "latin5" | "l5" | "iso88599" | "iso885911" | "tis620" => return None,
            bare => {
                let labels = [name, &name.replace('_', "-"), bare];
                let found = labels.iter().find_map(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
                Self::Legacy(found.filter(|found| found.output_encoding() != encoding_rs::UTF_8)?)
            }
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
            Self::MarkedUtf16 => Self::Utf16Le.encode(&format!("{MARK}{text}")),
            Self::Utf16Le => Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Utf16Be => Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::MarkedUtf32 => Self::Utf32Le.encode(&format!("{MARK}{text}")),
            Self::Utf32Le => Ok(text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect()),
            Self::Utf32Be => Ok(text.chars().map(u32::from).flat_map(u32::to_be_bytes).collect()),
            Self::Legacy(encoding) => match encoding.encode(text) {
                (bytes, _, false) => Ok(bytes.into_owned()),
                _ => {
                    let lacking = text.chars().find(|character| encoding.encode(&character.to_string()).2);
                    Err(EncodingError::Character(lacking.unwrap_or_default()))
                }
            },
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<String, EncodingError> {
        let wide = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (units, []) => char::decode_utf16(units.iter().copied().map(unit))
                .collect::<Result<_, _>>()
                .map_err(|_| EncodingError::Bytes("UTF-16")),
            _ => Err(EncodingError::Bytes("UTF-16")),
        };
        let widest = |bytes: &[u8], unit: fn([u8; 4]) -> u32| {
            let (units, rest) = bytes.as_chunks();
            let text = units.iter().map(|bytes| char::from_u32(unit(*bytes))).collect::<Option<String>>();
            text.filter(|_| rest.is_empty()).ok_or(EncodingError::Bytes("UTF-32"))
        };
        match (self, bytes) {
            (Self::Ascii, _) if !bytes.is_ascii() => Err(EncodingError::NotAscii),
            (Self::MarkedUtf8, [0xEF, 0xBB, 0xBF, rest @ ..]) | (Self::Utf8 | Self::MarkedUtf8 | Self::Ascii, rest) => {
                Ok(text_from_bytes(rest))
            }
            (Self::Latin1, _) => Ok(bytes.iter().copied().map(char::from).collect()),
            (Self::Legacy(encoding), _) => {
                let text = encoding.decode_without_bom_handling_and_without_replacement(bytes);
                text.map(String::from).ok_or(EncodingError::Bytes(encoding.name()))
            }
            (Self::MarkedUtf32, [0, 0, 0xFE, 0xFF, rest @ ..]) | (Self::Utf32Be, rest) => {
                widest(rest, u32::from_be_bytes)
            }
            (Self::MarkedUtf32, [0xFF, 0xFE, 0, 0, rest @ ..]) | (Self::MarkedUtf32 | Self::Utf32Le, rest) => {
                widest(rest, u32::from_le_bytes)
            }
            (Self::MarkedUtf16, [0xFE, 0xFF, rest @ ..]) | (Self::Utf16Be, rest) => wide(rest, u16::from_be_bytes),
            (Self::MarkedUtf16, [0xFF, 0xFE, rest @ ..]) | (Self::MarkedUtf16 | Self::Utf16Le, rest) => {
                wide(rest, u16::from_le_bytes)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_comes_through_a_narrow_encoding() {
        let bytes: Vec<u8> = (0..=255).collect();
        for encoding in [Encoding::Utf8, Encoding::Latin1, Encoding::named("cp1252").unwrap()] {
            assert_eq!(encoding.encode(&encoding.decode(&bytes).unwrap()).unwrap(), bytes, "{encoding:?}");
        }
    }

    #[test]
    fn what_would_be_lost_is_an_error() {
        assert!(Encoding::named("cp1252").unwrap().encode("\u{80}").is_err());
        assert!(Encoding::Ascii.encode("é").is_err());
        assert!(Encoding::MarkedUtf16.decode(b"\xff\xfea\0b").is_err());
    }
}
