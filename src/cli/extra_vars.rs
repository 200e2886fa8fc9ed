//! `--extra-vars`.

use std::sync::Arc;

use super::Failure;
use crate::settings::Config;
use crate::source::{Diagnostic, Origin, Source};
use crate::template::{Engine, Templar};
use crate::value::{Map, Value};
use crate::vault::Keyring;
use crate::yaml::{self, key_value};

pub fn parse(argument: &str, config: &Config, keyring: &Keyring) -> Result<Map, Failure> {
    // Tokens are often passed this way, so a message gives the position and does not quote the text.
    let given = || Source { path: "--extra-vars".into(), text: argument.to_owned(), secret: true }.into();
    let parsed = match argument.chars().next() {
        Some('@') => {
            let path = config.expand(&argument[1..]);
            let (bytes, secret) = keyring.read_to_parse(&path)?;
            Source::decode(&path, &bytes, secret).and_then(|source| yaml::parse(&source))
        }
        Some('{' | '[') => yaml::parse_unmasked(&given()),
        Some('/' | '.') => {
            let error = Diagnostic::new("--extra-vars needs '@' before the name of a file");
            return Err(Failure::options(error.help(format!("write -e @{argument}"))));
        }
        _ => return pairs(argument, &Origin::start_of(given())),
    };
    let document = parsed.map_err(Failure::unparsable)?;
    match document.to_value() {
        Value::Map(variables) => Ok(variables),
        _ => Err(Failure::options(document.origin.error("extra variables must be a mapping of names to values"))),
    }
}

fn pairs(argument: &str, origin: &Origin) -> Result<Map, Failure> {
    let parsed = key_value::parse(argument, false).map_err(|error| Failure::unparsable(error.at(origin)))?;
    if parsed.free_form.as_ref().is_some_and(|words| !words.trim().is_empty()) {
        crate::warn_user!(
            "--extra-vars holds a word that is not name=value, and sets nothing; \
             write -e \"name='two words'\" for a value with spaces, or -e @FILE for a file"
        );
    }
    Ok(parsed.authored(origin))
}

/// One that stands for a setting of the output. It can use only the others.
pub fn flag(name: &str, all: &Map, keyring: &Arc<Keyring>) -> Result<Option<bool>, Diagnostic> {
    if !all.contains(name) {
        return Ok(None);
    }
    let templar = Templar::new(Engine::new(keyring.clone()), Arc::new(all.clone()));
    let value = templar.variable(name).map_err(|error| error.diagnostic)?;
    value.map(|value| value.to_bool().ok_or_else(|| Diagnostic::new(format!("{name} must be a boolean")))).transpose()
}
