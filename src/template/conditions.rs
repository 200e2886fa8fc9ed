//! `when` and its kin, which must come out true or false.

use super::compile::Mode;
use super::fault::{Fault, Result};
use super::scope::Scope;
use crate::value::{Authored, Value, is_written_by_user};

pub fn holds(scope: &Scope, condition: &Authored) -> Result<bool> {
    let is_lenient = scope.engine().settings.allow_broken_conditionals;
    let evaluate = |text: &str, mode| scope.evaluate(&Authored { text: text.into(), ..condition.clone() }, mode);
    let result = match condition.text.trim() {
        "" if is_lenient => return Ok(true),
        "" => return Err(Fault::new("the condition is empty").help("remove it, or write an expression")),
        text if is_all_template(text) => match evaluate(text, Mode::Template)? {
            empty if is_lenient && (empty.is_null() || empty.as_str() == Some("")) => return Ok(true),
            Value::Str(expression) if is_written_by_user(&expression) => evaluate(&expression, Mode::Condition)?,
            Value::Str(_) => {
                let fault = Fault::new("the condition gave text that was computed or came from a host; it is not run");
                return Err(fault.help("write the condition itself, without {{ }}"));
            }
            other => other,
        },
        _ => scope.evaluate(condition, Mode::Condition)?,
    };
    match result {
        Value::Bool(flag) => Ok(flag),
        other if is_lenient => Ok(other.is_truthy()),
        other => {
            Err(Fault::new(format!("a condition must be true or false, but this one gave a {}", other.type_name()))
                .help("compare it, or use '| bool', '| length > 0' or 'is truthy'"))
        }
    }
}

fn is_all_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|open| text.starts_with(open))
        && ["}}", "%}", "#}"].iter().any(|close| text.ends_with(close))
}
