//! Each parser on text that is made of the pieces of its language, the same in every run.

mod properties;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

#[test]
fn every_parser_keeps_its_properties() {
    for parser in properties::PARSERS {
        let words: Vec<Vec<u8>> = parser.words.split('¦').map(Into::into).collect();
        let piece = prop_oneof![40 => select(words), 1 => any::<u8>().prop_map(|byte| vec![byte])];
        let config =
            Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
        let text = prop::collection::vec(piece, 0..14).prop_map(|pieces| pieces.concat());
        let outcome = TestRunner::new(config).run(&text, |bytes| {
            (parser.check)(&bytes);
            Ok(())
        });
        outcome.unwrap_or_else(|error| panic!("{}: {error}", parser.name));
    }
}
