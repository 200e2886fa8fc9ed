//! `quorate galaxy`: this process becomes the runtime's own `ansible-galaxy`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Args;

use super::Failure;
use crate::executor::Status;
use crate::python::runtime;
use crate::source::Diagnostic;

/// Not the program of that name, which may be a link to Quorate.
const START: &str = "import sys; sys.argv[0] = 'ansible-galaxy'; from ansible.cli.galaxy import main; main()";

#[derive(Args)]
#[command(disable_help_flag = true, disable_version_flag = true)]
pub struct Arguments {
    /// As for ansible-galaxy, such as `install -r requirements.yml`
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let python = &runtime::find(&super::runtime::settings()?)?.python;
    let error = Command::new(python).args(["-P", "-c", START]).args(arguments.words).exec();
    Err(Diagnostic::new(format!("cannot run {}: {error}", python.display())).into())
}
