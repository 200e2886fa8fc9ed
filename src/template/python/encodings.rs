//! `str.encode` and `bytes.decode`, by Python's names for the encodings.

use encoding_rs::Encoding;

use crate::template::fault::{Fault, Result, fault};
use crate::value::{bytes_from_text, text_from_bytes};

const MARK: char = '\u{FEFF}';

fn codec(encoding: &str) -> String {
    encoding.to_lowercase().replace(['-', '_'], "")
}

pub fn encode(text: &str, encoding: &str) -> Result<Vec<u8>> {
    let unfit = || Fault::new(format!("the text has a character that {encoding} lacks"));
    let wide = |unit: fn(u32) -> [u8; 4]| text.chars().map(u32::from).flat_map(unit).collect();
    Ok(match codec(encoding).as_str() {
        "utf8" => bytes_from_text(text),
        "ascii" | "usascii" => text.is_ascii().then(|| text.into()).ok_or_else(unfit)?,
        "latin1" | "iso88591" => text.chars().map(u8::try_from).collect::<Result<_, _>>().map_err(|_| unfit())?,
        "utf16le" => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "utf16be" => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        "utf32le" => wide(u32::to_le_bytes),
        "utf32be" => wide(u32::to_be_bytes),
        "utf8sig" => encode(&format!("{MARK}{text}"), "utf8")?,
        name @ ("utf16" | "utf32") => encode(&format!("{MARK}{text}"), &format!("{name}le"))?,
        _ => match legacy(encoding)?.encode(text) {
            (bytes, _, false) => bytes.into_owned(),
            _ => return Err(unfit()),
        },
    })
}

pub fn decode(bytes: &[u8], encoding: &str) -> Result<String> {
    let invalid = || Fault::new(format!("the bytes are not valid {encoding}"));
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).collect::<Result<_, _>>().map_err(fault)
    };
    let utf32 = |bytes: &[u8], unit: fn([u8; 4]) -> u32| {
        bytes.as_chunks().0.iter().copied().map(unit).map(char::from_u32).collect::<Option<_>>().ok_or_else(invalid)
    };
    match (codec(encoding).as_str(), bytes) {
        ("utf8sig", [0xEF, 0xBB, 0xBF, rest @ ..]) | ("utf8" | "utf8sig" | "ascii" | "usascii", rest) => {
            Ok(text_from_bytes(rest))
        }
        ("latin1" | "iso88591", _) => Ok(bytes.iter().copied().map(char::from).collect()),
        ("utf16", [0xFE, 0xFF, rest @ ..]) | ("utf16be", rest) => utf16(rest, u16::from_be_bytes),
        ("utf16", [0xFF, 0xFE, rest @ ..]) | ("utf16" | "utf16le", rest) => utf16(rest, u16::from_le_bytes),
        ("utf32", [0, 0, 0xFE, 0xFF, rest @ ..]) | ("utf32be", rest) => utf32(rest, u32::from_be_bytes),
        ("utf32", [0xFF, 0xFE, 0, 0, rest @ ..]) | ("utf32" | "utf32le", rest) => utf32(rest, u32::from_le_bytes),
        _ => legacy(encoding)?
            .decode_without_bom_handling_and_without_replacement(bytes)
            .map(String::from)
            .ok_or_else(invalid),
    }
}

/// The code pages and the encodings of East Asia.
fn legacy(encoding: &str) -> Result<&'static Encoding> {
    [encoding.to_owned(), encoding.replace('_', "-"), codec(encoding)]
        .iter()
        .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
        .filter(|found| found.output_encoding() != encoding_rs::UTF_8)
        .ok_or_else(|| Fault::new(format!("Quorate has no encoding '{encoding}'")))
}
