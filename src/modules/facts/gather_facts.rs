use futures_util::{StreamExt, stream};

use super::setup::{self, SETUP};
use crate::foresight;
use crate::host::HostError;
use crate::modules::{self, Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};
use crate::vars::GATHERED;

pub static MODULE: Module = Module::new(
    "ansible.builtin.gather_facts",
    "Gathers facts with `setup`, or with the modules that `ansible_facts_modules` or the setting `facts_modules` lists.",
    &[setup::PARAMETERS, OWN],
    |call| Box::pin(run(call)),
);

const OWN: &[Parameter] =
    &[Parameter::new("parallel", Type::Bool, "Whether several modules run at once, as they do by default.")];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let listed = call.templar().variable("ansible_facts_modules")?.and_then(|names| Type::List.convert(&names));
    let configured = || call.templar().settings().facts.modules.clone().filter(|names| *names != ["smart"]);
    let report = match listed.or_else(|| configured().map(Value::from)).filter(Value::is_truthy) {
        Some(names) => run_each(call, &names).await?,
        None => call.forward(&SETUP, OWN).await?,
    };
    let mut facts = report.values.get("ansible_facts").and_then(Value::as_map).cloned().unwrap_or_default();
    facts.insert(GATHERED, true);
    let report = report.with("ansible_facts", facts.clone());
    Ok(Report { effects: vec![Effect::Facts(facts)], ..report })
}

async fn run_each(call: &Call<'_>, names: &Value) -> Result<Report, Failure> {
    let _disturbance = foresight::disturb().map_err(HostError::from)?;
    let names = names.one_or_many();
    let variable = call.templar().variable("ansible_facts_parallel")?;
    let asked = call.args.get("parallel").or(variable.as_ref()).and_then(Value::to_bool);
    let is_parallel = asked.unwrap_or(names.len() > 1);
    let runs = Vec::from_iter(names.iter().map(|name| run_one(call, name, is_parallel)));
    let reports: Vec<_> = stream::iter(runs).buffered(if is_parallel { names.len() } else { 1 }).collect().await;
    let mut facts = Map::new();
    for report in reports {
        for effect in &report?.effects {
            if let Effect::Facts(more) = effect {
                merge(&mut facts, more);
            }
        }
    }
    Ok(Report::default().with("ansible_facts", facts))
}

/// As in Ansible, `gather_timeout` bounds another module than `setup` only in a parallel run.
async fn run_one(call: &Call<'_>, name: &Value, is_parallel: bool) -> Result<Report, Failure> {
    let name = name.to_string();
    let name = if name.trim() == "smart" { SETUP.name } else { name.trim() };
    let module = modules::find(name).unwrap_or_else(|| Module::foreign(name));
    if module.name == SETUP.name {
        return call.forward(module, OWN).await;
    }
    let withheld = Vec::from_iter(MODULE.parameters().cloned());
    let run = call.forward(module, &withheld);
    if !is_parallel || !call.is_given("gather_timeout") {
        return run.await;
    }
    let late = |_| Failure::new(format!("Timeout exceeded: {name} did not end within gather_timeout"));
    tokio::time::timeout(call.args.seconds("gather_timeout"), run).await.map_err(late)?
}

/// A list that two modules return keeps the earlier items that the later one lacks.
fn merge(facts: &mut Map, more: &Map) {
    for (name, later) in more.iter() {
        match (facts.entries_mut().entry(name.clone()).or_default(), later) {
            (Value::Map(earlier), Value::Map(later)) => merge(earlier, later),
            (earlier @ Value::List(_), Value::List(later)) => {
                let kept = earlier.one_or_many().iter().filter(|item| !later.contains(item));
                *earlier = kept.chain(later.iter()).cloned().collect();
            }
            (earlier, _) => *earlier = later.clone(),
        }
    }
}
