use super::run_verbatim;
use crate::host::Process;
use crate::modules::{Call, FREE_FORM, Failure, Form, Module, Parameter, Report, Type};

pub static RAW: Module =
    Module::new("ansible.builtin.raw", "Runs a command line in the login shell.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    })
    .form(Form::Command);

const PARAMETERS: &[Parameter] = &[
    Parameter::new(FREE_FORM, Type::Text, "The command line, written as the module's own value.").required(),
    Parameter::new("executable", Type::Text, "Another shell to use."),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let skipped = Report { skipped: true, ..Report::default() };
    if call.check_mode() {
        return Ok(skipped);
    }
    let shell = match call.args.text("executable").filter(|shell| !shell.is_empty()) {
        Some(shell) => shell.to_owned(),
        None => call.host().await?.identity().await?.shell,
    };
    let process = Process::new([&shell, "-c", call.args.required_text(FREE_FORM)?]);
    Ok(run_verbatim(call, process).await?.unwrap_or(skipped))
}
