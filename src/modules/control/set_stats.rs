use crate::map;
use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::vars::check_name;

pub static MODULE: Module = Module::new(
    "ansible.builtin.set_stats",
    "Records figures that `show_custom_stats` prints after the recap.",
    &[&[
        Parameter::new("data", Type::Map, "The figures, by name.").required(),
        Parameter::new("per_host", Type::Bool, "Keeps them for this host, and not for the run.").default("false"),
        Parameter::new("aggregate", Type::Bool, "Adds them to the earlier ones.").default("true"),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let data = call.args.map("data").cloned().unwrap_or_default();
    data.keys().try_for_each(|name| check_name(name).map(drop))?;
    let (per_host, aggregate) = (call.args.flag("per_host"), call.args.flag("aggregate"));
    let stats = map! { "data" => data.clone(), "per_host" => per_host, "aggregate" => aggregate };
    Ok(Report::default().with("ansible_stats", stats).causing(Effect::Stats { data, per_host, aggregate }))
}
