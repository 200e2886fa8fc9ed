//! `quorate runtime install`: a private ansible-core, for those who have none.

use std::path::Path;
use std::process::Command;

use super::runtime::{Runtime, on_path};
use crate::source::Diagnostic;

/// The series whose behaviour Quorate follows, or the newest that the interpreter can have.
pub const CORE: &str = "ansible-core>=2.18,<2.22";

/// An environment that is there is added to, so that nothing which the user put into it is lost.
pub fn install(folder: &Path, packages: &[String], python: Option<&Path>) -> Result<Runtime, Diagnostic> {
    let (uv, own) = (on_path("uv").next(), folder.join("bin/python"));
    let is_there = own.is_file() && (uv.is_some() || folder.join("bin/pip").is_file());
    if is_there && python.is_some() {
        let error = Diagnostic::new(format!("there already is a runtime in {}", folder.display()));
        return Err(error.help("remove that folder to make one with another Python"));
    }
    let mut installer = Command::new(uv.as_deref().unwrap_or(&own));
    if let Some(uv) = &uv {
        if !is_there {
            let python = python.unwrap_or(Path::new(">=3.11"));
            run(Command::new(uv).args(["venv", "--allow-existing", "--python"]).args([python, folder]))?;
        }
        installer.args(["pip", "install", "--upgrade", "--python"]).arg(&own);
    } else {
        if !is_there {
            run(Command::new(python.unwrap_or(Path::new("python3"))).args(["-I", "-m", "venv"]).arg(folder))
                .map_err(|error| error.help("install uv, or Python 3.11 or later with its venv package"))?;
        }
        installer.args(["-I", "-m", "pip", "install", "--upgrade", "--disable-pip-version-check"]);
    }
    run(installer.args(["--", CORE]).args(packages))
        .map_err(|error| error.help("ansible-core needs Python 3.11 or later; --python names one"))?;
    Runtime::of(&own).map_err(|problem| Diagnostic::new(format!("{} {problem}", own.display())))
}

fn run(command: &mut Command) -> Result<(), Diagnostic> {
    let program = command.get_program().display().to_string();
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(Diagnostic::new(format!("{program} failed ({status})"))),
        Err(error) => Err(Diagnostic::new(format!("cannot run {program}: {error}"))),
    }
}
