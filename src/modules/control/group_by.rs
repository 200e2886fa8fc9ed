use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "ansible.builtin.group_by",
    "Puts the host into a group for the rest of the run.",
    &[&[
        Parameter::new("key", Type::Text, "The group's name.").required(),
        Parameter::new("parents", Type::List, "The groups that it belongs to.").default("all"),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (group, parents) = (call.args.required_text("key")?.to_owned(), call.args.texts("parents"));
    let parents: Vec<_> = parents.iter().map(|parent| parent.replace(' ', "-")).collect();
    let report = Report::default().with("add_group", group.replace(' ', "-")).with("parent_groups", parents.clone());
    Ok(report.causing(Effect::GroupBy { group, parents }))
}
