//! Finds the user's ansible-core. Quorate ships none of it.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde::Deserialize;

use crate::files;
use crate::settings::Settings;
use crate::source::Diagnostic;

const OLDEST: (u32, u32) = (2, 18);

/// The current folder leaves `sys.path` first, since projects have folders named `ansible`.
const PROBE: &str = "import sys
sys.path = [folder for folder in sys.path if folder]
import json, ansible.release
print(json.dumps(dict(
    python=sys.executable, version=ansible.release.__version__, package=ansible.__path__[0], search_path=sys.path)))";

#[derive(Debug, Deserialize)]
pub struct Runtime {
    pub python: PathBuf,
    /// That of ansible-core.
    pub version: String,
    /// The folder of the `ansible` package.
    pub package: PathBuf,
    /// `sys.path`, where pip puts the collections of the `ansible` distribution.
    pub search_path: Vec<PathBuf>,
}

static FOUND: OnceLock<Result<Runtime, Diagnostic>> = OnceLock::new();

/// Starts Python on the first call, so ask only when Python may be needed.
pub fn find(settings: &Settings) -> Result<&'static Runtime, Diagnostic> {
    FOUND.get_or_init(|| search(settings)).as_ref().map_err(Clone::clone)
}

/// The interpreter that [`find`] tries first, told without starting it.
pub fn likely_interpreter(settings: &Settings) -> PathBuf {
    candidates(settings).into_iter().next().unwrap_or_else(|| "python3".into())
}

/// Where pip has put collections for the runtime. Until something has needed [`find`], these are the usual places.
pub fn package_folders(settings: &Settings) -> &'static [PathBuf] {
    static USUAL: OnceLock<Vec<PathBuf>> = OnceLock::new();
    if let Some(Ok(runtime)) = FOUND.get() {
        return &runtime.search_path;
    }
    USUAL.get_or_init(|| {
        let prefix = likely_interpreter(settings).ancestors().nth(2).map(Path::to_owned).unwrap_or_default();
        let is_virtual = prefix.join("pyvenv.cfg").is_file();
        let user = Some(files::expand_home("~/.local")).filter(|_| !is_virtual);
        let prefixes = user.into_iter().chain([prefix.join("local"), prefix]).filter(|prefix| prefix.is_absolute());
        let versions =
            prefixes.flat_map(|prefix| std::fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten());
        let versions = versions.filter(|entry| entry.file_name().to_string_lossy().starts_with("python3"));
        let folders = versions.flat_map(|entry| ["site-packages", "dist-packages"].map(|name| entry.path().join(name)));
        folders.filter(|folder| folder.join("ansible_collections").is_dir()).collect()
    })
}

/// The folder of the `ansible` package. Python starts only if it is not in a usual place.
pub fn package(settings: &Settings) -> Option<PathBuf> {
    let mut usual = package_folders(settings).iter().map(|folder| folder.join("ansible"));
    usual.find(|package| package.join("release.py").is_file()).or_else(|| Some(find(settings).ok()?.package.clone()))
}

/// Where `quorate runtime install` puts its virtual environment.
pub fn private_folder() -> PathBuf {
    let data = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    data.unwrap_or_else(|| files::expand_home("~/.local/share")).join("quorate/runtime")
}

fn search(settings: &Settings) -> Result<Runtime, Diagnostic> {
    let mut problems = Vec::new();
    for python in candidates(settings) {
        match Runtime::of(&python) {
            Ok(runtime) => return Ok(runtime),
            Err(problem) => problems.push(format!("{} {problem}", python.display())),
        }
    }
    let reason = if problems.is_empty() { "there is no python3 on PATH".to_owned() } else { problems.join("; ") };
    let (major, minor) = OLDEST;
    Err(Diagnostic::new(format!("ansible-core {major}.{minor} or later was not found: {reason}")).help(match settings
        .python
    {
        Some(_) => "set QUORATE_PYTHON, or 'python' under [quorate], to an interpreter that has it, or remove it",
        None => "install it with: quorate runtime install",
    }))
}

fn candidates(settings: &Settings) -> Vec<PathBuf> {
    if let Some(python) = &settings.python {
        return vec![python.clone()];
    }
    let of_ansible = on_path("ansible-playbook").filter_map(|script| interpreter_of(&script)).take(1);
    let private = Some(private_folder().join("bin/python")).filter(|python| python.is_file());
    let mut all: Vec<PathBuf> = of_ansible.chain(private).chain(on_path("python3").take(1)).collect();
    all.dedup();
    all
}

pub(crate) fn on_path(program: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let places: Vec<PathBuf> = std::env::split_paths(&path).map(|folder| folder.join(program)).collect();
    places.into_iter().filter(|place| place.is_file())
}

/// A link to Quorate is no script, and so has none.
fn interpreter_of(script: &Path) -> Option<PathBuf> {
    let mut start = Vec::new();
    std::fs::File::open(script).ok()?.take(4096).read_to_end(&mut start).ok()?;
    let python = named_python(&String::from_utf8_lossy(&start))?;
    if python.contains('/') { Some(python.into()) } else { on_path(&python).next() }
}

/// Where the path is too long for `#!`, or has a space, pip and uv name it on the second line.
fn named_python(script: &str) -> Option<String> {
    let mut lines = script.strip_prefix("#!")?.lines();
    let first = lines.next()?;
    let line = lines.next().and_then(|second| second.strip_prefix("'''exec'")).unwrap_or(first);
    let is_python = |word: &String| word.rsplit('/').next().is_some_and(|name| name.starts_with("python"));
    shlex::split(line)?.into_iter().find(is_python)
}

impl Runtime {
    /// The error completes a sentence that starts with the interpreter's path.
    pub fn of(python: &Path) -> Result<Self, String> {
        let output = Command::new(python).args(["-c", PROBE]).stdin(Stdio::null()).output();
        let output = output.map_err(|error| format!("does not start ({error})"))?;
        let last_line = |bytes| String::from_utf8_lossy(bytes).lines().last().unwrap_or_default().to_owned();
        let runtime: Self = serde_json::from_str(&last_line(&output.stdout))
            .map_err(|_| format!("does not have it ({})", last_line(&output.stderr)))?;
        if runtime.series() < OLDEST { Err(format!("has {}", runtime.version)) } else { Ok(runtime) }
    }

    /// Such as `(2, 18)`.
    pub fn series(&self) -> (u32, u32) {
        let mut numbers = self.version.split('.').map(|number| number.parse().unwrap_or(0));
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::named_python;

    #[test]
    fn a_script_names_its_python() {
        for (script, python) in [
            ("#!/opt/env/bin/python3.12\nimport sys", Some("/opt/env/bin/python3.12")),
            ("#! /usr/bin/python3 -sP\n", Some("/usr/bin/python3")),
            ("#!/usr/bin/env python3\n", Some("python3")),
            ("#!/bin/sh\n'''exec' \"/my env/bin/python\" \"$0\" \"$@\"\n' '''", Some("/my env/bin/python")),
            ("#!/usr/bin/env bash\nexec pyenv exec \"$@\"", None),
            ("\x7fELF python", None),
        ] {
            assert_eq!(named_python(script).as_deref(), python, "{script}");
        }
    }
}
