//! Jinja's tests, as in `x is defined`. To add one, write its function and name it in its file's table.

mod files;
mod results;
mod values;
mod versions;

use std::sync::LazyLock;

pub use versions::loose as loose_version;

use super::arguments::Args;
use super::fault::Result;
use super::filters::ADDRESS_TESTS;
use super::foreign;
use super::object::{Python, Value};
use super::table::{Table, short_name};
use crate::python::plugins::Kind;

pub type Test = fn(&Value, Args) -> Result<bool>;
pub type Tests = &'static [(&'static str, Test)];

pub static TESTS: LazyLock<Table<Test>> = LazyLock::new(|| {
    let builtin = |tests| ("ansible.builtin", tests);
    let collections = [files::TESTS, results::TESTS, values::TESTS, versions::TESTS].map(builtin);
    Table::new("test", &[&collections[..], &[("ansible.utils", ADDRESS_TESTS)]].concat())
});

/// These take bytes for the text that they spell.
const DECODE_BYTES: &str = "abs directory exists file is_abs is_dir is_file is_link is_mount is_same_file link \
    link_exists match mount regex same_file search uri url urn";

/// A boolean, or an undefined value if the test met one.
pub fn apply(name: &str, input: &Value, args: Args) -> Result<Value> {
    let Some(test) = foreign::native(Kind::Test, &TESTS, name, args.scope)? else {
        return foreign::apply(Kind::Test, name, input, args);
    };
    let (input, args) = args.decoded_for(name, DECODE_BYTES, input);
    let result = match short_name(name) {
        "defined" | "undefined" if input.lacks_value() => test(&input, args),
        "vault_encrypted" if input.envelope().is_some() => plain(args, true),
        _ => input.usable().and_then(|input| test(input, args.usable()?)),
    };
    result.map(Value::from).or_else(|fault| fault.leave("test", name))
}

/// The verdict of a test that takes no arguments.
fn plain(args: Args, verdict: bool) -> Result<bool> {
    args.bind([]).map(|[]| verdict)
}
