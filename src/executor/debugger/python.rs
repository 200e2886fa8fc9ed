//! Hands to the Python runtime the lines that Jinja would not read as Python does.

use std::sync::LazyLock;

use fancy_regex::Regex;
use serde_json::json;

use super::{Session, shown};
use crate::executor::looping::HIDDEN_LABEL;
use crate::python::helper::{Console, wire};
use crate::python::runtime;
use crate::source::Diagnostic;
use crate::value::Value;

/// Shows or deletes an entry, or sets it to a constant. The group is the name of a variable that it reads.
static PLAIN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let constant = r#"(?:'[^'\\]*'|"[^"\\]*"|\d+|True|False|None)"#;
    let owner = r#"(?:task_vars\[['"](\w+)['"]\]|task(?:\.args)?|host|result(?:\._result)?)"#;
    Regex::new(&format!(r"^(?:(?:p|pprint|del) +)?{owner}(?:\[{constant}\])*(?: *= *{constant})?$")).ok()
});

impl Session<'_, '_> {
    pub(super) fn obey(&mut self, line: &str) -> Result<Option<String>, Diagnostic> {
        if self.is_plain(line)? {
            return self.obey_natively(line);
        }
        if let Err(missing) = runtime::find(&self.batch.context.settings) {
            let help = format!("this was read as Jinja; as Python, {}", missing.message);
            return self.obey_natively(line).map_err(|error| Diagnostic { help: Some(help), ..error });
        }
        self.obey_in_python(line)
    }

    /// Python shows a variable as it was written, and Jinja renders it.
    fn is_plain(&self, line: &str) -> Result<bool, Diagnostic> {
        let Some(parts) = PLAIN.as_ref().and_then(|plain| plain.captures(line).ok()?) else { return Ok(false) };
        let templar = self.errand.first_turn()?.templar;
        Ok(parts.get(1).and_then(|name| templar.variables().get(name.as_str())).is_none_or(|it| it.is_literal()))
    }

    fn obey_in_python(&mut self, line: &str) -> Result<Option<String>, Diagnostic> {
        let (templar, heading) = (self.errand.first_turn()?.templar, &self.errand.assignment.heading);
        let request = json!({
            "line": line,
            "host": wire::encode_map(&self.host_object()),
            "task": wire::encode_map(&self.task_object()?),
            "title": heading.title,
            "path": heading.origin.file_and_line(),
            "context": wire::encode_map(&self.play_context()),
            "arguments": wire::encode_map(&self.shown_arguments()),
            "result": wire::encode_map(&self.result.as_map()),
        });
        let console = self.python.take().map_or_else(|| Console::open(templar.helper()), Ok)?;
        let answer = console.run(request, &mut templar.bridge())?;
        self.python = Some(console);
        let answer = wire::decode_authored(&answer, &self.original.origin)?;
        for change in answer.get("changes").map_or(&[][..], Value::one_or_many) {
            let [owner, name, value @ ..] = change.one_or_many() else { continue };
            self.change(&owner.to_string(), &name.to_string(), value.first().cloned())?;
        }
        // What is no Python may be Jinja, such as a variable by its bare name.
        if answer.get("may_be_jinja").is_some_and(Value::is_truthy)
            && let Ok(text) = self.obey_natively(line)
            && !text.as_ref().is_some_and(|text| text.contains("<< error"))
        {
            return Ok(text);
        }
        let printed = answer.get("printed").filter(|text| text.is_truthy()).map(Value::to_string);
        let printed = printed.into_iter().chain(answer.get("value").map(shown)).reduce(|a, b| format!("{a}\n{b}"));
        Ok(printed.map(|text| if self.result.hidden { HIDDEN_LABEL.to_owned() } else { text }))
    }
}
