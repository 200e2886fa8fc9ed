//! `quorate runtime`: the ansible-core that runs Python modules and plugins.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::{Failure, print};
use crate::executor::Status;
use crate::python::install::install;
use crate::python::runtime::{self, Runtime};
use crate::settings::{Config, Settings};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Install or update a private ansible-core, with uv or venv
    Install {
        /// Further Python packages, such as `ansible` for its collections, or `boto3`
        #[arg(value_name = "PACKAGE")]
        packages: Vec<String>,
        /// The interpreter to make it with
        #[arg(long, value_name = "PATH")]
        python: Option<PathBuf>,
    },
    /// Show which ansible-core a run would use
    Show,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    let settings = settings()?;
    match arguments.action {
        Action::Show => print(describe(runtime::find(&settings)?))?,
        Action::Install { packages, python } => {
            let installed = install(&runtime::private_folder(), &packages, python.as_deref())?;
            print(describe(&installed))?;
            if !runtime::find(&settings).is_ok_and(|used| used.package == installed.package) {
                let (first, own) = (runtime::likely_interpreter(&settings), installed.python.display());
                crate::warn_user!("runs use {} before this one, unless QUORATE_PYTHON is {own}", first.display());
            }
        }
    }
    Ok(Status::Success)
}

pub(super) fn settings() -> Result<Settings, Failure> {
    Config::load().and_then(|config| Settings::from_config(&config)).map_err(Failure::options)
}

fn describe(runtime: &Runtime) -> String {
    format!("ansible-core {}\n  python: {}\n", runtime.version, runtime.python.display())
}
