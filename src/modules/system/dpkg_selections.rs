use super::program::{Program, one_line};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("name", Type::Text, "The package.").required(),
    Parameter::new("selection", Type::Text, "What dpkg should do with it.")
        .choices(&["install", "hold", "deinstall", "purge"])
        .required(),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.dpkg_selections", "Holds or releases a Debian package.", &[PARAMETERS], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (name, after) = (one_line(&call.args, "name")?, call.args.required_text("selection")?);
    let listing = Program::new(&["dpkg", "--get-selections"]).operands([name]).read(&call.host().await?).await?;
    let Some(before) = listing.split_whitespace().nth(1) else {
        return Err(Failure::new(format!("Failed to find package '{name}' to perform selection '{after}'.")));
    };
    if before != after {
        let set = Program::new(&["dpkg", "--set-selections"]).input(format!("{name} {after}\n"));
        set.apply_showing(call, name, before, after).await?;
    }
    Ok(Report::default().with("before", before).with("after", after))
}
