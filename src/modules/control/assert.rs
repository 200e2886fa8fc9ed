use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Value, written_as_expressions};

pub static MODULE: Module = Module::new(
    "ansible.builtin.assert",
    "Fails unless all the conditions hold.",
    &[&[
        Parameter::new("that", Type::Any, "One condition or a list, written as for `when`.").required(),
        Parameter::new("fail_msg", Type::Any, "The message if one is false.")
            .aliases(&["msg"])
            .default("Assertion failed"),
        Parameter::new("success_msg", Type::Any, "The message if all are true.").default("All assertions passed"),
        Parameter::new("quiet", Type::Bool, "Shows the success only with `-v`.").default("false"),
    ]],
    |call| Box::pin(run(call)),
)
.unrendered(&["that"]);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let argument = |name| call.args.get(name).cloned().unwrap_or_default();
    let that = conditions(call, argument("that"));
    for condition in that.one_or_many() {
        let (holds, written) = match condition {
            Value::Bool(flag) => (*flag, condition.clone()),
            Value::Template(expression) => (call.templar().holds(expression)?, expression.text.as_str().into()),
            other => {
                return Err(Failure::invalid(format!(
                    "'that' takes conditions written in the task, and this is a {}",
                    other.type_name()
                )));
            }
        };
        if !holds {
            return Err(super::failure_saying(argument("fail_msg"))
                .with("assertion", written)
                .with("evaluated_to", false));
        }
    }
    Ok(Report { always_shown: !call.args.flag("quiet"), ..Report::default() }.with("msg", argument("success_msg")))
}

/// One template may stand for a whole list of conditions, each of which the user must have written.
fn conditions(call: &Call<'_>, that: Value) -> Value {
    let Value::Template(written) = &that else { return that };
    let rendered = written.text.starts_with("{{").then(|| call.templar().render(&that));
    match rendered {
        Some(Ok(list @ Value::List(_))) => written_as_expressions(&list, &written.origin),
        _ => that,
    }
}
