use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::source::Diagnostic;
use crate::value::{Authored, Value, written_as_expressions};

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
        return Ok(Report { skipped: true, harmless: true, ..Report::default() }
            .with("skipped_reason", "Verbosity threshold not met."));
    }
    let expression = call.args.get("var").map(|variable| expression(call, variable)).transpose()?;
    let Some(expression) = expression.flatten().filter(|expression| !expression.text.is_empty()) else {
        return Ok(Report::default()
            .with("msg", call.args.all().get("msg").cloned().unwrap_or("Hello world!".into()))
            .shown());
    };
    let value = call.templar().evaluate_for_display(&expression)?;
    Ok(Report::default().with(&expression.text, value).shown())
}

/// With braces, `var` is rendered first. What that gives is evaluated only if the user wrote it.
fn expression(call: &Call<'_>, variable: &Value) -> Result<Option<Authored>, Failure> {
    let refusal = || {
        Diagnostic::new("'var' takes an expression as it was written, not computed text")
            .help("leave the braces out, or use 'msg'")
    };
    let Value::Template(written) = variable else { return Err(refusal().into()) };
    if !written.text.contains("{{") {
        return Ok(Some(Authored::clone(written)));
    }
    match call.templar().render_optional(variable)?.map(|it| written_as_expressions(&it, &written.origin)) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Template(expression)) => Ok(Some(Authored::clone(&expression))),
        _ => Err(refusal().at(&written.origin).into()),
    }
}
