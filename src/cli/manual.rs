//! `quorate completions` and `quorate man`, both from the definition of the command line.

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;

use super::{Failure, definition, print};
use crate::executor::Status;

#[derive(Args)]
pub struct Completions {
    /// The shell to write them for
    shell: Shell,
}

#[derive(Args)]
pub struct Man {
    /// Where to write a page for each command
    folder: PathBuf,
}

pub fn completions(arguments: Completions) -> Result<Status, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut definition(), "quorate", &mut script);
    print(script)?;
    Ok(Status::Success)
}

pub fn man(arguments: Man) -> Result<Status, Failure> {
    fs_err::create_dir_all(&arguments.folder)?;
    clap_mangen::generate_to(definition(), &arguments.folder)?;
    Ok(Status::Success)
}
