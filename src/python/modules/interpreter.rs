//! Which program on the host runs a module.

use super::Task;
use crate::host::Process;
use crate::modules::Failure;
use crate::modules::facts::python::{CANDIDATES, DISCOVERED};
use crate::value::{Map, Value};

const FALLBACK: &str = "/usr/bin/python3";
const SEARCH: &str = r#"for name; do command -v -- "$name" && break; done"#;

impl Task<'_> {
    /// The words of a module's `#!` line, with the host's `ansible_NAME_interpreter` in place of the first.
    pub(super) async fn interpreter(&self, written: &[String]) -> Result<Vec<String>, Failure> {
        let (program, arguments) = written.split_first().ok_or_else(|| Failure::invalid("the #! line is empty"))?;
        let name = program.rsplit('/').next().unwrap_or(program);
        let chosen = self.variables.variable(&format!("ansible_{name}_interpreter"))?.filter(Value::is_truthy);
        let chosen = chosen.map(|chosen| chosen.to_string().trim().to_owned());
        let program = match chosen {
            _ if name != "python" => chosen.unwrap_or_else(|| program.clone()),
            _ => match chosen.or_else(|| self.settings.modules.interpreter.clone()) {
                Some(python) if !python.starts_with("auto") => python,
                _ => self.discover().await?,
            },
        };
        // A path may have spaces in it, so only this well-known form is split.
        let words = match program.starts_with("/usr/bin/env ") {
            true => program.split_whitespace().map(String::from).collect(),
            false => vec![program],
        };
        Ok([&words[..], arguments].concat())
    }

    /// Whether the host has a Python on which the modules of every supported ansible-core run.
    pub async fn has_recent_python(&self) -> Result<bool, Failure> {
        let mut check = Process::new(self.interpreter(&["python".into()]).await?);
        check.argv.extend(["-c", "import sys; print(sys.version_info >= (3, 9))"].map(String::from));
        Ok(self.pool.host(&self.target).await?.observer().probe(check).await?.stdout_text().trim() == "True")
    }

    fn known_python(&self) -> Result<Option<String>, Failure> {
        Ok(self.variables.variable("ansible_facts")?.and_then(|facts| Some(facts.get(DISCOVERED)?.to_string())))
    }

    /// What was discovered becomes a fact of the host.
    pub(super) fn add_discovery(&self, result: &mut Map) -> Result<(), Failure> {
        if let Some(python) = self.interpreters.discovered(&self.target).filter(|_| !self.delegated)
            && self.known_python()?.is_none()
            && let Value::Map(facts) = result.entries_mut().entry("ansible_facts".into()).or_insert(Map::new().into())
        {
            facts.insert(DISCOVERED, python);
        }
        Ok(())
    }

    async fn discover(&self) -> Result<String, Failure> {
        if let Some(python) = self.known_python()?.or(self.interpreters.discovered(&self.target)) {
            return Ok(python);
        }
        let own = self.variables.variable("ansible_interpreter_python_fallback")?;
        let mut search = Process::new(["/bin/sh", "-c", SEARCH, "sh"]);
        match own {
            Some(names) => search.argv.extend(names.one_or_many().iter().map(Value::to_string)),
            None => search.argv.extend(CANDIDATES.map(String::from)),
        }
        let found = self.pool.host(&self.target).await?.observer().probe(search).await?.stdout_text();
        // A later task may yet install one, so finding none is not remembered.
        let Some(python) = found.lines().find(|line| line.starts_with('/')) else { return Ok(FALLBACK.into()) };
        self.interpreters.remember(&self.target, python);
        Ok(python.to_owned())
    }
}

pub fn not_found(python: &str, said: &str) -> Failure {
    let advice = "This task needs it on the host: install it there, or set ansible_python_interpreter.";
    Failure::new(format!("The module interpreter '{python}' was not found. {advice}"))
        .with("module_stdout", "")
        .with("module_stderr", said)
        .with("rc", 127)
}
