use std::path::{Path, PathBuf};

use super::program::Program;
use crate::modules::facts::python;
use crate::modules::files::Disk;
use crate::modules::process::{streams, words};
use crate::modules::{Arguments, Call, Change, Failure, Module, Parameter, Report, Type};

#[rustfmt::skip]
const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::List, "Packages, with or without versions, or their addresses."),
    Parameter::new("version", Type::Text, "The version of the one package."),
    Parameter::new("requirements", Type::Text, "A requirements file on the host."),
    Parameter::new("state", Type::Text, "What should become of them.")
        .choices(&["absent", "forcereinstall", "latest", "present"]).default("present"),
    Parameter::new("virtualenv", Type::Text, "A virtual environment to use, created if it is missing."),
    Parameter::new("virtualenv_command", Type::Text, "What creates it, such as `python3 -m venv`.").default("virtualenv"),
    Parameter::new("virtualenv_python", Type::Text, "The Python for `virtualenv` to put in it."),
    Parameter::new("virtualenv_site_packages", Type::Bool, "A new one sees the system's packages.").default("false"),
    Parameter::new("executable", Type::Text, "The pip to run. By default, that of the host's Python."),
    Parameter::new("extra_args", Type::Text, "Further options for pip."),
    Parameter::new("editable", Type::Bool, "Install in editable mode.").default("false"),
    Parameter::new("chdir", Type::Text, "The folder to run in."),
    Parameter::new("umask", Type::Text, "The umask to run with, in octal."),
    Parameter::new("break_system_packages", Type::Bool, "Allow changes to a Python that the system manages.").default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.pip", "Installs and removes Python packages.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (args, disk) = (&call.args, Disk::of(call).await?);
    args.at_most_one_of(&["name", "requirements"])?;
    args.at_most_one_of(&["executable", "virtualenv"])?;
    if args.get("name").or(args.get("requirements")).is_none() {
        return Err(Failure::invalid("one of the following is required: name, requirements"));
    }
    let packages = packages(args)?;
    let folder = disk.optional_path("chdir").await?;
    let start = launcher(args, folder.clone())?;
    let environment = disk.optional_path("virtualenv").await?.map(|path| folder.unwrap_or_default().join(path));
    let mut said = [String::new(), String::new()];
    if let Some(path) = &environment
        && disk.host.stat(path.join("bin/activate")).await?.is_none()
    {
        let create = start.clone().words(creation(&disk, path).await?);
        let Some(output) = call.run(create.0.clone()).await? else { return Ok(Report::default()) };
        let output = create.checked(output)?;
        said = [output.stdout_text(), output.stderr_text()];
    }
    if packages.is_empty() && args.get("requirements").is_none() {
        call.warn("pip was given no package");
        return Ok(Report::default());
    }
    let command = command(&disk, environment.as_deref()).await?;
    let pip = start.words(&command);
    if call.check_mode() {
        return foresee(&disk, pip, &packages).await;
    }
    let action = action(args, &packages)?;
    // pip's own words do not tell what a requirements file or an address changed.
    let is_opaque = packages.is_empty() || packages.iter().any(|package| package.contains("://"));
    let before = if is_opaque { Some(installed(&disk, &pip).await?) } else { None };
    let program = pip.clone().words(&action);
    let output = program.checked(call.run_unrecorded(program.0.clone()).await?.unwrap_or_default())?;
    let is_changed = match before {
        Some(before) if args.text("state") != Some("forcereinstall") => before != installed(&disk, &pip).await?,
        _ => ["Successfully installed", "Successfully uninstalled"]
            .iter()
            .any(|sign| output.stdout_text().contains(sign)),
    };
    if is_changed {
        call.apply(Change::default()).await?;
    }
    let [stdout, stderr] = said;
    let report = Report::from(streams(&(stdout + &output.stdout_text()), &(stderr + &output.stderr_text())));
    let echoed = ["name", "version", "state", "requirements"];
    let report = echoed.iter().fold(report, |report, name| report.with(name, args.get(name).cloned()));
    Ok(report.with("virtualenv", environment).with("cmd", [command, action].concat()))
}

/// What every command of the task starts with.
fn launcher(args: &Arguments, folder: Option<PathBuf>) -> Result<Program, Failure> {
    let mut program = Program::under_umask(args)?;
    // Away from the login folder, where a folder with a package's name would be taken for the package.
    program.0.directory = Some(folder.unwrap_or_else(|| "/".into()));
    Ok(if args.flag("break_system_packages") { program.variable("PIP_BREAK_SYSTEM_PACKAGES", "1") } else { program })
}

async fn creation(disk: &Disk<'_>, path: &Path) -> Result<Vec<String>, Failure> {
    let args = &disk.call.args;
    let mut command = words::split(&disk.host.expand(args.required_text("virtualenv_command")?).await?)?;
    let is_venv = command.iter().any(|word| word == "venv" || word.ends_with("pyvenv"));
    match args.text("virtualenv_python") {
        Some(_) if is_venv => return Err(Failure::invalid("venv takes no virtualenv_python; name it in the command")),
        python => command.extend(python.map(|python| format!("-p{python}"))),
    }
    command.extend(args.flag("virtualenv_site_packages").then(|| "--system-site-packages".into()));
    command.push(path.display().to_string());
    Ok(command)
}

async fn command(disk: &Disk<'_>, environment: Option<&Path>) -> Result<Vec<String>, Failure> {
    let mut program = disk.optional_path("executable").await?;
    if let Some(folder) = environment.map(|path| path.join("bin")) {
        let name = if disk.host.stat(folder.join("pip3")).await?.is_some() { "pip3" } else { "pip" };
        program = Some(folder.join(name));
    }
    if let Some(program) = program {
        return Ok(vec![program.display().to_string()]);
    }
    Ok([python::command(disk.call).await?, vec!["-m".into(), "pip".into()]].concat())
}

fn action(args: &Arguments, packages: &[String]) -> Result<Vec<String>, Failure> {
    let verb: &[&str] = match args.text("state") {
        Some("absent") => &["uninstall", "-y"],
        Some("latest") => &["install", "-U"],
        Some("forcereinstall") => &["install", "-U", "--force-reinstall"],
        _ => &["install"],
    };
    let mut action: Vec<String> = verb.iter().map(|word| word.to_string()).collect();
    let is_editable = args.flag("editable") && args.text("state") != Some("absent");
    action.extend(words::split(args.text("extra_args").unwrap_or_default())?);
    for package in packages {
        action.extend(is_editable.then(|| "-e".into()).into_iter().chain([package.clone()]));
    }
    action.extend(args.text("requirements").into_iter().flat_map(|file| ["-r".into(), file.into()]));
    Ok(action)
}

fn packages(args: &Arguments) -> Result<Vec<String>, Failure> {
    let mut packages = regrouped(&args.texts("name"));
    if let Some(version) = args.text("version").filter(|version| !version.is_empty()) {
        match &mut packages[..] {
            _ if args.text("state") == Some("latest") => return Err(Failure::invalid("version cannot go with latest")),
            [package] if !package.contains(OPERATORS) => {
                package.extend([if version.starts_with(OPERATORS) { "" } else { "==" }, version]);
            }
            _ => return Err(Failure::invalid("version needs exactly one name, with no version of its own")),
        }
    }
    Ok(packages)
}

const OPERATORS: [char; 5] = ['<', '>', '=', '!', '~'];

/// Commas part packages, but also a package's extras and the bounds of its version.
fn regrouped(names: &[String]) -> Vec<String> {
    let mut packages: Vec<String> = Vec::new();
    for piece in names.iter().flat_map(|name| name.split(',')).map(str::trim).filter(|piece| !piece.is_empty()) {
        let is_bound = piece.starts_with(OPERATORS) && !piece.starts_with("~/");
        match packages.last_mut() {
            Some(last) if is_bound || last.matches('[').count() > last.matches(']').count() => {
                last.extend([",", piece])
            }
            _ => packages.push(piece.into()),
        }
    }
    packages
}

async fn installed(disk: &Disk<'_>, pip: &Program) -> Result<String, Failure> {
    pip.clone().words(["list", "--format=freeze", "--disable-pip-version-check"]).read(&disk.host).await
}

/// Check mode asks no index, so whatever depends on one counts as a change.
async fn foresee(disk: &Disk<'_>, pip: Program, packages: &[String]) -> Result<Report, Failure> {
    let (args, state) = (&disk.call.args, disk.call.args.required_text("state")?);
    let mut is_changed =
        packages.is_empty() || args.get("extra_args").is_some() || !matches!(state, "present" | "absent");
    let mut report = Report::default();
    if !is_changed {
        let listing = installed(disk, &pip).await?;
        report = streams(&listing, "").into();
        for package in packages {
            let is_listed = listing.lines().any(|line| project(line) == project(package));
            is_changed |= is_listed != (state == "present") || package.contains("://");
        }
    }
    let pinned: Vec<&String> = packages.iter().filter(|package| package.contains(OPERATORS)).collect();
    if !is_changed && state == "present" && !pinned.is_empty() {
        // pip knows best whether a version will do. One that is too old for `--dry-run` fails, which counts as a change.
        let trial = pip.words(["install", "--dry-run", "--no-index", "--no-deps", "--no-cache-dir"]).words(pinned);
        let output = disk.host.probe(trial.variable("PIP_BREAK_SYSTEM_PACKAGES", "1").0).await?;
        is_changed = !output.succeeded() || output.stdout_text().contains("Would install");
    }
    if is_changed {
        disk.call.apply(Change::default()).await?;
    }
    Ok(report)
}

/// The name at the start of a requirement, in the one spelling that pip compares.
fn project(requirement: &str) -> String {
    let name = requirement.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)).next();
    name.unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_a_requirement_do_not_part_it() {
        let names = ["a>1", "<2", "b[x", "y]==1, c"].map(String::from);
        assert_eq!(regrouped(&names), ["a>1,<2", "b[x,y]==1", "c"]);
        assert_eq!(project("Demo_One.x[a]>=1"), "demo-one-x");
    }
}
