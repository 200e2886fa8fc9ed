use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static PING: Module =
    Module::new("ansible.builtin.ping", "Checks that the host can be used.", &[PARAMETERS], |call| Box::pin(run(call)));

const PARAMETERS: &[Parameter] =
    &[Parameter::new("data", Type::Text, "What to answer. `crash` fails the task.").default("pong")];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.host().await?.identity().await?;
    match call.args.required_text("data")? {
        "crash" => Err(Failure::new("boom")),
        data => Ok(Report::default().with("ping", data)),
    }
}
