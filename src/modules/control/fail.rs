use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "ansible.builtin.fail",
    "Fails with a message.",
    &[&[Parameter::new("msg", Type::Any, "The message.").default("Failed as requested from task")]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    Err(super::failure_saying(call.args.all().get("msg").cloned().unwrap_or_default()))
}
