use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Authored, Value};

pub static MODULE: Module = Module::new(
    "ansible.builtin.debug",
    "Prints a message or a variable.",
    &[&[
        Parameter::new("msg", Type::Any, "The message. Without `var`, it is `Hello world!` by default."),
        Parameter::new("var", Type::Any, "An expression, without braces."),
        Parameter::new("verbosity", Type::Int, "Prints only with at least this many `-v`.").default("0"),
    ]],
    |call| Box::pin(run(call)),
)
.unrendered(&["var"]);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.args.at_most_one_of(&["msg", "var"])?;
    if call.args.int("verbosity").is_some_and(|wanted| wanted > call.verbosity().into()) {
        return Ok(Report { skipped: true, ..Report::default() }.with("skipped_reason", "Verbosity threshold not met."));
    }
    let Some(variable) = call.args.get("var") else {
        return Ok(Report::default()
            .with("msg", call.args.all().get("msg").cloned().unwrap_or("Hello world!".into()))
            .shown());
    };
    let expression = expression(call, variable)?;
    let value = call.templar().evaluate_for_display(&expression)?;
    Ok(Report::default().with(&expression.text, value).shown())
}

/// With braces, `var` is rendered first. What that gives may come from a host, so it may only name a variable.
fn expression(call: &Call<'_>, variable: &Value) -> Result<Authored, Failure> {
    let Value::Template(written) = variable else {
        return Err(Failure::invalid("'var' takes an expression written in the task; to print a value, use 'msg'"));
    };
    if Value::authored(&written.text, &written.origin).is_literal() {
        return Ok(Authored::clone(written));
    }
    let text = call.templar().render(variable)?.to_string();
    if !text.chars().all(|character| character.is_alphanumeric() || "_-.[]'\"".contains(character)) {
        return Err(written
            .origin
            .error("this 'var' gives no variable's name")
            .help("leave the braces out, or use 'msg'")
            .into());
    }
    Ok(Authored { text, origin: written.origin.clone() })
}
