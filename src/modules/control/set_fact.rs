use crate::modules::{Call, Effect, FREE_FORM, Failure, Form, Module, Parameter, Report, Type};
use crate::vars::check_name;

pub static MODULE: Module = Module::new(
    "ansible.builtin.set_fact",
    "Sets variables of the host for the rest of the run: one for each other argument.",
    &[&[Parameter::new("cacheable", Type::Bool, "Makes them facts too, which the fact cache keeps.").default("false")]],
    |call| Box::pin(run(call)),
)
.form(Form::Open);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let mut values = call.args.all().clone();
    values.remove("cacheable");
    if values.contains(FREE_FORM) {
        call.warn("set_fact has words that are not name=value; put a value with spaces in quotes");
    }
    if values.is_empty() {
        return Err(Failure::invalid("set_fact needs at least one variable"));
    }
    values.keys().try_for_each(|name| check_name(name).map(drop)).map_err(|error| Failure::from(error).aborting())?;
    let report = Report::default().with("ansible_facts", values.clone());
    Ok(report.causing(Effect::SetFacts { values, cacheable: call.args.flag("cacheable") }))
}
