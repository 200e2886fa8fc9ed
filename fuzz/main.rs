//! Feeds one parser, named in `PARSER`, with libFuzzer's input. Start it with `fuzz/run`.
#![no_main]

#[path = "../tests/engine/parsers/properties.rs"]
mod properties;

use std::sync::LazyLock;

use properties::{PARSERS, Parser};

static CHOSEN: LazyLock<&Parser> = LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    let names: Vec<_> = PARSERS.iter().map(|parser| parser.name).collect();
    PARSERS.iter().find(|parser| parser.name == name).unwrap_or_else(|| panic!("name one of {names:?}"))
});

/// libFuzzer reads its dictionary after this.
fn write_dictionary() {
    let escaped = |word: &str| word.bytes().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
    let lines: String = CHOSEN.words.split('¦').map(|word| format!("\"{}\"\n", escaped(word))).collect();
    std::fs::write("dictionary", lines).expect("the folder should be writable");
}

libfuzzer_sys::fuzz_target!(init: write_dictionary(), |bytes: &[u8]| (CHOSEN.check)(bytes));
