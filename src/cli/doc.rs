//! `quorate doc`.

use clap::Args;

use super::{Failure, print};
use crate::executor::Status;
use crate::modules::{self, reference};
use crate::source::Diagnostic;

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// The modules to describe, by short or qualified name [default: list them all]
    #[arg(value_name = "MODULE")]
    modules: Vec<String>,
    /// List the modules, one line each
    #[arg(short, long, conflicts_with = "modules")]
    list: bool,
}

pub fn run(arguments: Arguments) -> Result<Status, Failure> {
    if arguments.modules.is_empty() {
        print(reference::list())?;
    } else {
        let pages = arguments.modules.iter().map(|name| find(name).map(reference::manual));
        print(pages.collect::<Result<Vec<_>, _>>()?.join("\n"))?;
    }
    Ok(Status::Success)
}

fn find(name: &str) -> Result<&'static modules::Module, Diagnostic> {
    modules::find(name).or_else(|| modules::all().find(|module| module.short_name() == name)).ok_or_else(|| {
        Diagnostic::new(format!("no module named '{name}' is built in"))
            .help("`quorate doc` lists those that are")
            .suggest(name, modules::all().flat_map(|module| [module.short_name(), module.name]))
    })
}
