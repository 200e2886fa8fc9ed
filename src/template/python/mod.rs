//! What templates inherit from Python: operators, methods, formatting, `os.path`, `re` and `random`.

pub mod access;
pub mod arithmetic;
pub mod compare;
pub mod cursor;
pub mod dates;
pub mod encodings;
pub mod format;
mod format_options;
pub mod hand_over;
pub mod markup;
pub mod methods;
pub mod numbers;
pub mod paths;
pub mod random;
pub mod regex;
pub mod regex_syntax;
pub mod sets;
pub mod strings;
pub mod time_text;
mod translation;
