//! Filters. To add one, write its function and name it in its file's table.

mod basics;
mod combinations;
mod digests;
mod documents;
mod html;
mod json_query;
mod layout;
mod mappings;
mod network;
mod numbers;
mod paths;
mod patterns;
mod selection;
mod sequences;
mod text;

use std::sync::LazyLock;

pub use combinations::{items_under, product, zip_longest};
pub use digests::Crypt;
pub use network::{ADDRESS_TESTS, split_url};
pub use paths::glob;
pub use sequences::flatten_into;

use super::arguments::Args;
use super::fault::{Cause, Result};
use super::foreign;
use super::object::{Python, Value};
use super::python::hand_over::hand_over;
use super::python::markup;
use super::table::{Table, short_name};
use crate::python::plugins::Kind;

pub type Filter = fn(&Value, Args) -> Result<Value>;
type Filters = &'static [(&'static str, Filter)];

pub static FILTERS: LazyLock<Table<Filter>> = LazyLock::new(|| {
    let builtin = |filters| ("ansible.builtin", filters);
    Table::new(
        "filter",
        &[
            builtin(basics::FILTERS),
            builtin(combinations::FILTERS),
            builtin(digests::FILTERS),
            builtin(documents::FILTERS),
            builtin(html::FILTERS),
            builtin(layout::FILTERS),
            builtin(mappings::FILTERS),
            builtin(network::URL_FILTERS),
            builtin(numbers::FILTERS),
            builtin(paths::FILTERS),
            builtin(patterns::FILTERS),
            builtin(selection::FILTERS),
            builtin(sequences::FILTERS),
            builtin(text::FILTERS),
            ("ansible.utils", network::ADDRESS_FILTERS),
            ("community.general", &[("json_query", json_query::json_query)]),
            ("community.general", sequences::COMMUNITY_FILTERS),
            ("community.general", mappings::COMMUNITY_FILTERS),
        ],
    )
});

/// These are called with undefined values. Any other filter of an undefined value is undefined.
const TAKE_UNDEFINED: [&str; 6] = ["default", "d", "mandatory", "ternary", "type_debug", "map"];

/// Of `Markup`, these make `Markup`.
const KEEP_MARKUP: &str = "basename capitalize center dirname expanduser indent lower quote regex_escape reverse \
    splitext trim truncate upper";

/// These take bytes for the text that they spell.
const DECODE_BYTES: &str = "basename dirname expanduser expandvars fileglob normpath password_hash quote realpath \
    regex_escape regex_replace splitext unvault vault win_basename win_dirname";

pub fn apply(name: &str, input: &Value, args: Args) -> Result<Value> {
    let Some(filter) = foreign::native(Kind::Filter, &FILTERS, name, args.scope)? else {
        return foreign::apply(Kind::Filter, name, input, args);
    };
    let (input, args) = args.decoded_for(name, DECODE_BYTES, input);
    let result = match TAKE_UNDEFINED.contains(&short_name(name)) {
        true => filter(&input, args),
        false if let Some(envelope) = input.envelope().filter(|_| short_name(name) == "unvault") => {
            args.usable().and_then(|args| filter(&envelope.into(), args))
        }
        false => input.usable().and_then(|input| filter(input, args.usable()?)),
    };
    let keeps_markup = input.is_safe() && KEEP_MARKUP.split(' ').any(|keeper| keeper == short_name(name));
    let result = if keeps_markup { result.map(markup::mark) } else { result };
    result.or_else(|fault| fault.leave("filter", name))
}

/// Ansible's filter takes the calls that the native one lacks.
fn or_in_python(name: &str, native: Filter, value: &Value, args: Args) -> Result<Value> {
    match native(value, args.clone()) {
        Err(lack) if lack.cause == Cause::Lacking => hand_over(lack, args.scope, || {
            foreign::apply(Kind::Filter, &format!("ansible.builtin.{name}"), value, args)
        }),
        result => result,
    }
}
