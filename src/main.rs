use std::process::ExitCode;

fn main() -> color_eyre::Result<ExitCode> {
    if std::env::args_os().next().is_some_and(|name| name == quorate::executor::KEEPER) {
        return Ok(quorate::executor::keep_jobs().map(|()| ExitCode::SUCCESS)?);
    }
    color_eyre::install()?;
    Ok(quorate::cli::main(std::env::args_os().collect())?)
}
