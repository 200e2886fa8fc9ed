//! `str.encode` and `bytes.decode`.

use super::hand_over::call_method;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fault};
use crate::template::object::{Python, Value};
use crate::template::scope::Scope;
use crate::value::{Encoding, text_from_bytes};

pub const STRICT: &str = "strict";
/// Stray bytes come through whole.
pub const KEEP: &str = "surrogateescape";

pub fn encode(scope: &Scope, text: &str, encoding: &str) -> Result<Vec<u8>> {
    encode_with(scope, text, encoding, STRICT)
}

pub fn encode_method(text: &str, args: Args) -> Result<Value> {
    let (scope, [encoding, errors]) = (args.scope, args.bind(["encoding", "errors"])?);
    encode_with(scope, text, &encoding.string_or("utf-8")?, &errors.string_or(STRICT)?).map(Value::from_bytes)
}

pub fn decode_method(bytes: &[u8], args: Args) -> Result<Value> {
    let (scope, [encoding, errors]) = (args.scope, args.bind(["encoding", "errors"])?);
    decode(scope, bytes, &encoding.string_or("utf-8")?, &errors.string_or(STRICT)?).map(Value::from)
}

fn encode_with(scope: &Scope, text: &str, encoding: &str, errors: &str) -> Result<Vec<u8>> {
    match (Encoding::named(encoding).map(|known| (known, known.encode(text))), errors) {
        (Some((_, Ok(bytes))), _) => Ok(bytes),
        (Some((_, Err(error))), STRICT) => Err(fault(error)),
        (Some((known, Err(_))), "ignore" | "replace") => {
            let stand_in = (errors == "replace").then_some('?');
            let fit = |next: char| known.encode(&next.to_string()).map_or(stand_in, |_| Some(next));
            known.encode(&text.chars().filter_map(fit).collect::<String>()).map_err(fault)
        }
        _ => Ok(in_python(scope, &text.into(), "encode", [encoding, errors])?.as_bytes().unwrap_or_default().to_vec()),
    }
}

pub fn decode(scope: &Scope, bytes: &[u8], encoding: &str, errors: &str) -> Result<String> {
    let stand_in = if errors == "replace" { "\u{fffd}" } else { "" };
    match (Encoding::named(encoding), errors) {
        (Some(Encoding::Utf8 | Encoding::MarkedUtf8), STRICT) if let Err(error) = str::from_utf8(bytes) => {
            let cause = Fault::new(format!("the bytes are not UTF-8 from position {}", error.valid_up_to()));
            Err(cause.help("give their real encoding, such as latin-1"))
        }
        (Some(Encoding::Ascii), KEEP) => Ok(bytes.chunks(1).map(text_from_bytes).collect()),
        (Some(known), STRICT | KEEP) => known.decode(bytes).map_err(fault),
        (Some(Encoding::Utf8), "ignore" | "replace") => {
            let pieces =
                bytes.utf8_chunks().map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { stand_in }]);
            Ok(pieces.flatten().collect())
        }
        (Some(Encoding::Ascii), "ignore" | "replace") => {
            Ok(bytes.chunks(1).map(|byte| str::from_utf8(byte).unwrap_or(stand_in)).collect())
        }
        _ => in_python(scope, &Value::from_bytes(bytes.to_vec()), "decode", [encoding, errors])?.text(),
    }
}

fn in_python(scope: &Scope, value: &Value, method: &str, arguments: [&str; 2]) -> Result<Value> {
    call_method(value, method, Args::new(scope, arguments.map(Value::from).into()))
}
