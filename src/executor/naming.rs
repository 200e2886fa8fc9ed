//! A task's name for its heading. One that cannot be rendered fails nothing: a note stands in for each part that fails.

use super::context::Context;
use crate::playbook::{Action, Task};
use crate::template::{Templar, TemplateError};
use crate::value::{Authored, Value};

impl Context {
    pub fn name_of(&self, task: &Task, templar: &Templar) -> Option<String> {
        let written = task.name.as_ref()?;
        // Ansible never renders that of a `meta` task.
        let rendered = match task.action {
            Action::Meta(_) => Ok(Some(written.clone())),
            _ => templar.render_optional(written),
        };
        let name = match (rendered, written) {
            (Ok(name), _) => name.filter(|name| !name.is_null())?.to_string(),
            (Err(TemplateError { diagnostic, .. }), Value::Template(template)) => {
                self.warn(&format!("a task's name cannot be rendered: {}", diagnostic.at(&template.origin)));
                with_notes(template, templar)
            }
            (Err(_), _) => written.to_string(),
        };
        Some(name).filter(|name| !name.is_empty())
    }
}

fn with_notes(template: &Authored, templar: &Templar) -> String {
    let (mut name, mut rest, mut errors) = (String::new(), template.text.as_str(), 0);
    while !rest.is_empty() {
        let (part, after) = rest.split_at(length_of_part(rest));
        match templar.render_optional(&Value::authored(part, &template.origin)) {
            Ok(value) => name.extend(value.filter(|value| !value.is_null()).map(|value| value.to_string())),
            Err(error) => {
                errors += 1;
                name += &format!("<< error {errors} - {} >>", error.diagnostic.message);
            }
        }
        rest = after;
    }
    name
}

/// A part is plain text, one expression, or everything from the first statement on.
fn length_of_part(text: &str) -> usize {
    let length = match ["{{", "{%", "{#"].iter().filter_map(|opening| text.find(opening)).min() {
        Some(0) if text.starts_with("{{") => text.find("}}").map(|end| end + 2),
        Some(0) => None,
        tag => tag,
    };
    length.unwrap_or(text.len())
}
