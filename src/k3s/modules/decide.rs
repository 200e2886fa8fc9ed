use std::collections::HashSet;

use futures_util::{StreamExt, stream};

use super::typed;
use crate::k3s::cluster::{AT_ONCE, Cluster, installation_of, refused};
use crate::k3s::decide::{Bystander, Plan, Roll, Situation, decide};
use crate::k3s::name::NodeName;
use crate::k3s::survey::{Condition, Survey};
use crate::modules::{Call, Effect, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, to_value};

pub static MODULE: Module = Module::new(
    "quorate.k3s.decide",
    "Sorts the surveyed nodes into the groups `k3s_server_roll` and `k3s_agent_roll`, in order and with batch \
     sizes, or refuses the run. It also asks the nodes that `--limit` leaves out.",
    &[&[
        Parameter::new("surveys", Type::List, "The `survey` of each node of the run.").required(),
        Parameter::new("groups", Type::Bool, "Makes the groups, and prints their order.").default("true"),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let surveys: Vec<Survey> = typed(call, "surveys")?;
    let first = surveys.first().ok_or_else(|| {
        Failure::invalid("no host of this run is in the group of servers or of agents; inventory.sample.yml shows them")
    })?;
    if let Some(other) = surveys.iter().find(|survey| survey.wish.server_group != first.wish.server_group) {
        let problem = format!("{} and {} have different server_group values", first.host, other.host);
        return Err(Failure::invalid(format!("{problem}; choose one cluster with --limit")));
    }

    let bystanders = bystanders(call, &surveys, first).await?;
    let taken = taken_names(call, &surveys, &bystanders).await?;
    let plan = decide(&Situation { surveys, bystanders, taken }).map_err(refused)?;
    let mut report = Report::default().with("plan", to_value(&plan)?);
    if !call.args.flag("groups") {
        return Ok(report);
    }

    call.announce(&describe(&plan));
    plan.notes.iter().for_each(|note| call.warn(note));
    for (group, roll) in [("k3s_server_roll", plan.servers), ("k3s_agent_roll", plan.agents)] {
        let add = |name| Effect::AddHost { name, groups: vec![group.into()], variables: Map::new() };
        report.effects.extend(roll.hosts.into_iter().map(add));
    }
    Ok(report)
}

async fn bystanders(call: &Call<'_>, surveys: &[Survey], first: &Survey) -> Result<Vec<Bystander>, Failure> {
    let surveyed: HashSet<&str> = surveys.iter().map(|survey| survey.host.as_str()).collect();
    let cluster = Cluster::of_groups(call, &first.wish.server_group, &first.wish.agent_group)?;
    let bystanders = cluster.census(|host| !surveyed.contains(host)).await;
    for bystander in &bystanders {
        if let Err(cause) = &bystander.found {
            call.warn(format!("{}, which is outside this run, does not answer: {cause}", bystander.host));
        }
    }
    Ok(bystanders)
}

async fn taken_names(call: &Call<'_>, surveys: &[Survey], bystanders: &[Bystander]) -> Result<Vec<NodeName>, Failure> {
    let blank: Vec<&NodeName> = surveys
        .iter()
        .filter(|survey| survey.found.is_blank())
        .filter_map(|survey| survey.wish.name.as_ref())
        .collect();
    let others = bystanders.iter().filter_map(|other| Some((&other.host, other.found.as_ref().ok()?)));
    let nodes = surveys.iter().map(|survey| (&survey.host, &survey.found)).chain(others);
    let servers = nodes.filter(|(_, found)| found.datastore.is_some() && found.condition > Condition::Down);
    let Some((server, _)) = servers.max_by_key(|(_, found)| found.condition).filter(|_| !blank.is_empty()) else {
        return Ok(Vec::new());
    };
    let server = installation_of(call, server).await?;
    let questions: Vec<_> = blank.iter().map(|name| server.knows_node(name)).collect();
    let answers: Vec<_> = stream::iter(questions).buffered(AT_ONCE).collect().await;
    let answers = answers.into_iter().collect::<Result<Vec<_>, _>>()?;
    Ok(blank.into_iter().zip(answers).filter(|(_, known)| *known == Some(true)).map(|(name, _)| name.clone()).collect())
}

fn describe(plan: &Plan) -> String {
    let batches = |roll: &Roll| {
        let mut hosts = roll.hosts.iter().map(String::as_str);
        roll.batches.iter().map(|size| hosts.by_ref().take(*size).collect::<Vec<_>>().join(" + ")).collect::<Vec<_>>()
    };
    format!("order: {}", [batches(&plan.servers), batches(&plan.agents)].concat().join(", then "))
}
