use crate::map;
use crate::modules::{Call, Effect, Failure, Form, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "ansible.builtin.add_host",
    "Adds a host to the inventory for the rest of the run. Other arguments become its variables.",
    &[&[
        Parameter::new("name", Type::Text, "The host, with an optional `:PORT`.")
            .aliases(&["host", "hostname"])
            .required(),
        Parameter::new("groups", Type::List, "The groups that it joins.").aliases(&["group", "groupname"]),
    ]],
    |call| Box::pin(run(call)),
)
.form(Form::Open)
.once_per_batch();

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let name = call.args.required_text("name")?.to_owned();
    let groups: Vec<String> = call.args.texts("groups").iter().map(|group| group.trim().to_owned()).collect();
    let mut variables = call.args.all().clone();
    variables.remove("name");
    variables.remove("groups");
    let ((host, port), mut shown) = (crate::inventory::split_port(&name), variables.clone());
    port.into_iter().for_each(|port| shown.insert("ansible_ssh_port", port));
    let added = map! { "host_name" => host, "groups" => groups.clone(), "host_vars" => shown };
    Ok(Report::default().with("add_host", added).causing(Effect::AddHost { name, groups, variables }))
}
