use std::process::ExitCode;

fn main() -> color_eyre::Result<ExitCode> {
    color_eyre::install()?;
    Ok(quorate::cli::main(std::env::args_os().collect())?)
}
