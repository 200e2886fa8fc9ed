//! The command line. Through a link named as one of Ansible's commands, the binary is that command.

mod check;
mod doc;
mod examples;
mod exec;
mod explain;
mod extra_vars;
mod flags;
mod galaxy;
mod init;
mod inventory;
mod logging;
mod manual;
mod output;
mod passwords;
mod plan;
mod process;
mod run;
mod runtime;
mod session;
mod vault;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::executor::{Fatal, Status};
use crate::source::Diagnostic;

/// Each link, and the command that it stands for.
const LINKS: [(&str, &str); 5] = [
    ("ansible-playbook", "run"),
    ("ansible", "exec"),
    ("ansible-inventory", "inventory"),
    ("ansible-vault", "vault"),
    ("ansible-galaxy", "galaxy"),
];

/// Scripts and tools read Ansible's version from the first line.
const VERSION_OF_LINKS: &str = concat!("[core 2.21.6]\n  provided by quorate ", env!("CARGO_PKG_VERSION"));

/// Runs Ansible playbooks fast, and rolls k3s clusters without losing quorum
#[derive(Parser)]
#[command(name = "quorate", version, propagate_version = true, infer_long_args = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run playbooks, as ansible-playbook does
    Run(run::Arguments),
    /// Run one module on some hosts, as ansible does
    Exec(exec::Arguments),
    /// List the modules and plugins that playbooks need, as native, Python or unsupported
    Check(check::Arguments),
    /// Describe the built-in modules and their parameters
    Doc(doc::Arguments),
    /// Show a playbook's plays, batches, tasks and gates, without connecting
    Plan(plan::Arguments),
    /// Show a variable's value on a host, where it was set, and what it overrode
    Explain(explain::Arguments),
    /// Write a k3s project: an inventory, a vaulted token and a CI workflow
    Init(init::Arguments),
    /// Show the inventory, as ansible-inventory does
    Inventory(inventory::Arguments),
    /// Encrypt and decrypt files and values, as ansible-vault does
    Vault(vault::Arguments),
    /// Install roles and collections, with the runtime's ansible-galaxy
    Galaxy(galaxy::Arguments),
    /// Install or show the ansible-core that runs Python modules and plugins
    Runtime(runtime::Arguments),
    /// Print the completions for a shell
    Completions(manual::Completions),
    /// Write the man pages
    Man(manual::Man),
}

/// An error that ends a command, with Ansible's exit code for it.
struct Failure {
    diagnostic: Diagnostic,
    code: u8,
}

impl Failure {
    /// Flags or settings that cannot be used.
    fn options(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, code: 5 }
    }

    fn unparsable(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, code: 4 }
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, code: Status::Error as u8 }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Diagnostic::from(error).into()
    }
}

impl From<Fatal> for Failure {
    fn from(fatal: Fatal) -> Self {
        Self { diagnostic: fatal.diagnostic, code: fatal.status as u8 }
    }
}

/// Mistakes in the input are printed here; only a failure of the process itself is returned.
pub fn main(arguments: Vec<OsString>) -> io::Result<ExitCode> {
    logging::start();
    process::raise_open_file_limit();
    process::on_deep_stack(|| {
        let outcome = match parse(arguments).unwrap_or_else(|error| error.exit()).command {
            Command::Run(arguments) => return exit(run::run(arguments)),
            Command::Exec(arguments) => return exit(exec::run(arguments)),
            Command::Check(arguments) => check::run(arguments),
            Command::Doc(arguments) => doc::run(arguments),
            Command::Plan(arguments) => plan::run(arguments),
            Command::Explain(arguments) => explain::run(arguments),
            Command::Init(arguments) => init::run(arguments),
            Command::Completions(arguments) => manual::completions(arguments),
            Command::Man(arguments) => manual::man(arguments),
            Command::Inventory(arguments) => inventory::run(arguments),
            Command::Vault(arguments) => vault::run(arguments),
            Command::Galaxy(arguments) => galaxy::run(arguments),
            Command::Runtime(arguments) => runtime::run(arguments),
        };
        exit(outcome.map(|status| status as u8))
    })
}

fn exit(outcome: Result<u8, Failure>) -> ExitCode {
    ExitCode::from(outcome.unwrap_or_else(|Failure { diagnostic, code }| {
        note(&diagnostic.render());
        code
    }))
}

fn definition() -> clap::Command {
    examples::added_to(Cli::command())
}

fn parse(mut arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
    let program = arguments.first().and_then(|program| Path::new(program).file_name());
    let link = LINKS.into_iter().find(|(link, _)| program.is_some_and(|program| program == *link));
    let mut cli = definition().mut_subcommands(|command| command.display_name("quorate"));
    if let Some((link, name)) = link {
        arguments.splice(..1, ["quorate".into(), name.into()]);
        cli = cli.mut_subcommand(name, |command| command.display_name(link).bin_name(link).version(VERSION_OF_LINKS));
    }
    Cli::from_arg_matches(&cli.try_get_matches_from(arguments)?)
}

/// Writes a command's result. A reader that has seen enough, such as `head`, is no error.
fn print(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", crate::report::inert(&crate::secrets::mask(line)));
}
