//! What the run already knows of the host that a module acts on, which may be a delegate.

use crate::map;
use crate::modules::process::words;
use crate::modules::{Call, Failure};
use crate::source::{Origin, Source};
use crate::value::{Authored, Value};

fn evaluate(call: &Call<'_>, path: &str) -> Result<Option<String>, Failure> {
    let is_own =
        call.templar().variable("inventory_hostname")?.is_some_and(|own| own.as_str() == Some(call.host_name()));
    let holder = if is_own { "" } else { "hostvars[_delegate]." };
    let expression = Authored {
        text: format!("{holder}{path} | default(none)"),
        origin: Origin::start_of(Source::new("<quorate>", "")),
    };
    let value = call.templar().with(map! { "_delegate" => call.host_name() }).evaluate(&expression)?;
    Ok(Some(value).filter(Value::is_truthy).map(|value| value.to_string()))
}

/// A fact that was gathered earlier.
pub fn fact(call: &Call<'_>, name: &str) -> Result<Option<String>, Failure> {
    evaluate(call, &format!("ansible_facts.{name}"))
}

pub fn variable(call: &Call<'_>, name: &str) -> Result<Option<String>, Failure> {
    evaluate(call, name)
}

/// The command in `ansible_python_interpreter` or the settings, unless that asks for discovery.
pub fn python(call: &Call<'_>) -> Result<Option<Vec<String>>, Failure> {
    let named = variable(call, "ansible_python_interpreter")?
        .or(call.configured_python().map(String::from))
        .filter(|python| !python.starts_with("auto"));
    named.map(|python| words::split(&python)).transpose()
}
