//! The host's Python, if it has one. Quorate needs none, but playbooks choose packages by its version.

use super::{Gathered, Survey, known};
use crate::host::HostError;
use crate::map;
use crate::modules::{Call, Failure};
use crate::value::{Map, Value};

pub const DISCOVERED: &str = "discovered_interpreter_python";

/// Ansible's order of preference.
pub const CANDIDATES: [&str; 8] =
    ["python3.14", "python3.13", "python3.12", "python3.11", "python3.10", "python3.9", "/usr/bin/python3", "python3"];
const SEARCH: &str = r#"for name; do command -v -- "$name" && exec "$name" -V; done"#;

pub struct Python {
    pub version: String,
    executable: String,
    is_discovered: bool,
}

impl Python {
    /// Two subsets describe it, and one look serves both.
    pub async fn of<'s>(survey: &'s Survey<'_>, call: &Call<'_>) -> Result<Option<&'s Self>, HostError> {
        // An interpreter that is set from facts cannot be rendered before they are gathered.
        let named = known::python(call).ok().flatten();
        Ok(survey.python.get_or_try_init(|| Self::find(survey, named)).await?.as_ref())
    }

    async fn find(survey: &Survey<'_>, named: Option<Vec<String>>) -> Result<Option<Self>, HostError> {
        let words: Vec<&str> = match &named {
            Some(command) => command.iter().map(String::as_str).chain(["-V"]).collect(),
            None => ["/bin/sh", "-c", SEARCH, "sh"].into_iter().chain(CANDIDATES).collect(),
        };
        let said = survey.output(&words).await?.unwrap_or_default();
        let executable = named.as_ref().map_or(said.lines().next(), |command| command.last().map(String::as_str));
        let version = said.lines().find_map(|line| line.strip_prefix("Python "));
        let is_discovered = named.is_none();
        Ok(version.zip(executable).map(|(version, path)| Self {
            version: version.into(),
            executable: path.into(),
            is_discovered,
        }))
    }
}

/// The command of the Python that Ansible would run its modules with.
pub async fn command(call: &Call<'_>) -> Result<Vec<String>, Failure> {
    if let Some(command) = known::python(call)? {
        return Ok(command);
    }
    let found = match known::fact(call, DISCOVERED)? {
        None => Python::find(&Survey::of(&call.host().await?), None).await?.map(|python| python.executable),
        known => known,
    };
    Ok(vec![found.unwrap_or_else(|| "python3".into())])
}

pub async fn gather(survey: &Survey<'_>, call: &Call<'_>) -> Gathered {
    let Some(python) = Python::of(survey, call).await? else { return Ok(Map::new()) };
    let numbers = python.version.split(|letter: char| !letter.is_ascii_digit());
    let [major, minor, micro, ..] = numbers.filter_map(|number| number.parse().ok()).collect::<Vec<i64>>()[..] else {
        return Ok(Map::new());
    };
    let version =
        map! { "major" => major, "minor" => minor, "micro" => micro, "releaselevel" => "final", "serial" => 0 };
    let described = map! {
        "executable" => &python.executable,
        "has_sslcontext" => true,
        "type" => "cpython",
        "version_info" => Value::from_iter(version.values()),
        "version" => version,
    };
    Ok(map! { "python" => described })
}

/// The one fact that has no `ansible_` before its name and that no filter removes.
pub fn discovered(survey: &Survey<'_>) -> Map {
    let python = survey.python.get().and_then(Option::as_ref).filter(|python| python.is_discovered);
    python.map(|python| (DISCOVERED, &python.executable)).into_iter().collect()
}
