//! The system's own tools, run so that what they print can be read.

use crate::host::{Observer, Output, Process};
use crate::modules::process::streams;
use crate::modules::{Arguments, Call, Change, Diff, Failure};

/// A command line that is put together from a task's arguments.
#[derive(Clone)]
pub struct Program(pub Process);

impl Program {
    pub fn new(words: &[&str]) -> Self {
        Self(Process::new(words.iter().copied())).variable("LC_ALL", "C.UTF-8").variable("LANGUAGE", "C")
    }

    /// The start of a command line that runs with the task's `umask`, if it has one.
    pub fn under_umask(args: &Arguments) -> Result<Self, Failure> {
        match args.get("umask").map(|umask| umask.as_str().filter(|text| u16::from_str_radix(text, 8).is_ok())) {
            Some(Some(umask)) => Ok(Self::new(&["sh", "-c", r#"umask "$0" && exec "$@""#, umask])),
            Some(None) => Err(Failure::invalid("umask must be octal, and in quotes")),
            None => Ok(Self::new(&[])),
        }
    }

    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.0.environment.push((name.into(), value.into()));
        self
    }

    pub fn words(mut self, words: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.argv.extend(words.into_iter().map(Into::into));
        self
    }

    /// Adds the option and its value, if there is a value.
    pub fn option(self, option: &str, value: Option<impl ToString>) -> Self {
        self.words(value.into_iter().flat_map(|value| [option.to_owned(), value.to_string()]))
    }

    /// Adds each option whose boolean argument is true.
    pub fn switches(self, args: &Arguments, table: &[(&str, &str)]) -> Self {
        self.words(table.iter().filter(|(name, _)| args.flag(name)).map(|(_, option)| *option))
    }

    /// Passes arguments on as settings of `login.defs`, which has the same names in capitals.
    pub fn overrides(self, args: &Arguments, names: &[&str]) -> Self {
        let setting = |name: &str| args.get(name).map(|value| format!("{}={value}", name.to_uppercase()));
        names.iter().fold(self, |program, name| program.option("-K", setting(name)))
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.0.stdin = bytes.into();
        self
    }

    /// Ends the options, so that no name can be taken for one.
    pub fn operands(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.words(["--"]).words(names)
    }

    /// Hands the command line to a script, as its last arguments.
    pub fn inside(&self, script: &str, first: Option<String>) -> Self {
        let mut outer = self.clone();
        outer.0.argv.splice(0..0, ["/bin/sh", "-c", script, "sh"].map(String::from).into_iter().chain(first));
        outer
    }

    /// For a package manager, which leaves its database broken if it is killed: it runs to its end in any case.
    pub fn as_transaction(&self) -> Process {
        self.inside(include_str!("transaction.sh"), None).0
    }

    /// What a read-only run prints. It must succeed.
    pub async fn read(&self, host: &Observer) -> Result<String, Failure> {
        Ok(self.checked(host.probe(self.0.clone()).await?)?.stdout_text())
    }

    /// Runs it as a change. It must succeed.
    pub async fn apply(&self, call: &Call<'_>) -> Result<(), Failure> {
        self.prepare(call).await?;
        call.apply(Change::default()).await.map(drop)
    }

    /// As [`Self::apply`], for a change of one setting that `--diff` shows.
    pub async fn apply_showing(&self, call: &Call<'_>, name: &str, before: &str, after: &str) -> Result<(), Failure> {
        self.prepare(call).await?;
        let diff = Diff::of_text(name, format!("{before}\n"), format!("{after}\n"));
        call.apply(Change::default().showing(diff)).await.map(drop)
    }

    /// Runs it for the sake of a change, except in check mode. It must succeed.
    pub async fn prepare(&self, call: &Call<'_>) -> Result<(), Failure> {
        call.run_unrecorded(self.0.clone()).await?.map(|output| self.checked(output)).transpose().map(drop)
    }

    pub fn checked(&self, output: Output) -> Result<Output, Failure> {
        if output.succeeded() { Ok(output) } else { Err(self.failure(&output)) }
    }

    pub fn failure(&self, output: &Output) -> Failure {
        let (stdout, stderr) = (output.stdout_text(), output.stderr_text());
        let said = if stderr.trim().is_empty() { &stdout } else { &stderr };
        let failure = Failure::new(format!("`{}` failed: {}", self.0.argv.join(" "), said.trim()));
        Failure { values: streams(&stdout, &stderr), ..failure }.with("rc", output.status)
    }
}

/// A list argument, each of whose entries may itself be a list with commas.
pub fn comma_separated(args: &Arguments, name: &str) -> Vec<String> {
    let entries = args.texts(name);
    entries
        .iter()
        .flat_map(|entry| entry.split(','))
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}

/// A text argument that goes into one line of a file, where a line break would start an entry of its own.
pub fn one_line<'a>(args: &'a Arguments, name: &str) -> Result<&'a str, Failure> {
    let text = args.required_text(name)?.trim();
    if text.is_empty() || text.contains(['\n', '\r']) {
        return Err(Failure::invalid(format!("{name} must be one line, and not blank")));
    }
    Ok(text)
}
