//! `encrypt_string`: values to paste into YAML.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Vault;
use super::storage::{self, Access, STANDARD_STREAM};
use crate::cli::Failure;
use crate::prompt;
use crate::source::Diagnostic;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The values; without any, standard input is one
    #[arg(value_name = "VALUE")]
    values: Vec<String>,
    /// The name of the variable, once for each value
    #[arg(short, long = "name", value_name = "NAME")]
    names: Vec<String>,
    /// The name of the variable that is read from standard input
    #[arg(long, value_name = "NAME", conflicts_with = "prompt")]
    stdin_name: Option<String>,
    /// Ask for the value
    #[arg(short, long)]
    prompt: bool,
    /// Show the value while it is typed
    #[arg(long, requires = "prompt")]
    show_input: bool,
    /// Write to this file
    #[arg(long, value_name = "FILE", default_value = STANDARD_STREAM, hide_default_value = true)]
    output: PathBuf,
}

pub fn run(vault: &Vault, arguments: Arguments) -> Result<(), Failure> {
    let identity = vault.encrypting_identity()?;
    let (dashes, given): (Vec<_>, Vec<_>) = arguments.values.into_iter().partition(|value| value == STANDARD_STREAM);
    let mut names = arguments.names.into_iter();
    let mut entries = Vec::new();
    if arguments.prompt {
        let name = names.next().map_or_else(|| prompt::ask("Variable name (enter for no name): "), Ok)?;
        let ask = if arguments.show_input { prompt::ask } else { prompt::ask_secret };
        entries.push((Some(name).filter(|name| !name.is_empty()), ask("String to encrypt: ")?.into_bytes()));
    } else if given.is_empty() || !dashes.is_empty() || arguments.stdin_name.is_some() {
        let name = arguments.stdin_name.or_else(|| given.is_empty().then(|| names.next())?);
        entries.push((name, storage::read(Path::new(STANDARD_STREAM))?));
    }
    entries.extend(given.into_iter().map(|value| (names.next(), value.into_bytes())));
    if names.next().is_some() {
        return Err(Failure::options(Diagnostic::new("there are more names than values")));
    }

    let mut yaml = Vec::new();
    for (name, value) in entries {
        if value.is_empty() {
            return Err(Failure::options(Diagnostic::new("the value is empty, so it was not encrypted")));
        }
        yaml.extend(name.map_or("!vault |\n".into(), |name| format!("{name}: !vault |\n")).bytes());
        for line in vault.seal(&identity, &value).split_inclusive(|byte| *byte == b'\n') {
            yaml.extend([b' '; 10].iter().chain(line));
        }
    }
    Ok(storage::write(&arguments.output, &yaml, Access::Private)?)
}
