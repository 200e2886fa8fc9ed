//! YAML as Ansible reads it (version 1.1, with `!unsafe` and `!vault`), keeping positions.

mod breaks;
mod compose;
mod emit;
pub mod key_value;
mod mistakes;
mod node;
mod repeats;
mod scalar;
mod spacing;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use compose::Dialect;
pub use emit::YamlStyle;
pub use node::{Kind, Node};
pub use repeats::RepeatedKeys;

use crate::source::{Diagnostic, Origin, Source};
use crate::value::Value;
use crate::vault::Keyring;

const DATA: Dialect = Dialect { authored: false, json: false };

/// Reads a file that the user wrote, decrypting it if it is vaulted.
pub fn load(path: &Path, keyring: &Keyring) -> Result<Node, Diagnostic> {
    parse(&keyring.read_source(path)?)
}

/// Parses YAML or JSON that the user wrote: its Jinja becomes templates.
pub fn parse(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    let document = parse_unmasked(source)?;
    if source.secret {
        crate::secrets::conceal_all(&document.to_value());
    }
    Ok(document)
}

/// As [`parse`], for text that no message quotes, but whose values the output may show.
pub fn parse_unmasked(source: &Arc<Source>) -> Result<Node, Diagnostic> {
    let json = serde_json::from_str::<serde::de::IgnoredAny>(&source.text).is_ok()
        || ["NaN", "Infinity"].iter().any(|word| source.text.contains(word)) && Value::from_json(&source.text).is_ok();
    single_document(source, Dialect { authored: true, json })
}

/// Parses data: nothing in it is ever templated.
pub fn parse_data(text: &str) -> Result<Value, Diagnostic> {
    Ok(single_document(&data_source(text), DATA)?.to_value())
}

/// As [`parse_data`], for any number of documents.
pub fn parse_data_documents(text: &str) -> Result<Vec<Value>, Diagnostic> {
    Ok(compose::documents(&data_source(text), DATA)?.iter().map(Node::to_value).collect())
}

/// Nobody knows where data came from, so it is never quoted.
fn data_source(text: &str) -> Arc<Source> {
    Arc::new(Source { path: "<data>".into(), text: text.to_owned(), secret: true })
}

fn single_document(source: &Arc<Source>, dialect: Dialect) -> Result<Node, Diagnostic> {
    let mut documents = compose::documents(source, dialect)?.into_iter();
    match (documents.next(), documents.next()) {
        (None, _) => Ok(Node { kind: Kind::Scalar(Value::Null), origin: Origin::start_of(source.clone()) }),
        (Some(document), None) => Ok(document),
        (_, Some(second)) => {
            Err(second.origin.error("invalid YAML: a second document starts here").help("remove the '---' before it"))
        }
    }
}
