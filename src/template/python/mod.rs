//! What templates inherit from Python: operators, methods, formatting, `re` and `random`.

pub mod cursor;
pub mod regex;
pub mod regex_syntax;
