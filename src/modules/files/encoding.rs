//! The parameters that name the encoding of a text file.

use crate::modules::{Arguments, Failure, Parameter, Type};
use crate::value::{Encoding, EncodingError};

pub const fn parameter(name: &'static str) -> Parameter {
    const SUMMARY: &str = "The file's encoding. Built in: the UTF encodings, `ascii`, `latin-1`, and the usual code \
                           pages and encodings of East Asia.";
    Parameter::new(name, Type::Text, SUMMARY)
        .default("utf-8")
        .unsupported_when(|name| name.as_str().and_then(Encoding::named).is_none())
}

/// UTF-8 for a module that has no such parameter.
pub fn chosen(args: &Arguments, parameter: &str) -> Encoding {
    args.text(parameter).and_then(Encoding::named).unwrap_or(Encoding::Utf8)
}

impl From<EncodingError> for Failure {
    fn from(error: EncodingError) -> Self {
        Self::new(error.to_string())
    }
}
