//! `str.encode` and `bytes.decode`.

use crate::template::fault::{Fault, Result, fault};
use crate::value::Encoding;

pub fn encode(text: &str, encoding: &str) -> Result<Vec<u8>> {
    named(encoding)?.encode(text).map_err(fault)
}

pub fn decode(bytes: &[u8], encoding: &str) -> Result<String> {
    named(encoding)?.decode(bytes).map_err(fault)
}

fn named(encoding: &str) -> Result<Encoding> {
    Encoding::named(encoding).ok_or_else(|| Fault::new(format!("Quorate has no encoding '{encoding}'")))
}
