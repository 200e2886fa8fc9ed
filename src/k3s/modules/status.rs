use serde::Serialize;

use crate::k3s::cluster::Cluster;
use crate::k3s::decide::Bystander;
use crate::k3s::name::NodeName;
use crate::k3s::quorum::{self, Member};
use crate::k3s::survey::{Condition, Found};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Value, to_value};

pub static MODULE: Module = Module::new(
    "quorate.k3s.status",
    "Prints a table of the inventory's nodes, and of Nodes and etcd members that no host accounts for. \
     Returns its rows as `nodes`.",
    &[&[Parameter::new("pending", Type::Map, "By host, the result of `quorate.k3s.pending`.")]],
    |call| Box::pin(run(call)),
);

const NONE: &str = "-";

#[derive(Serialize)]
struct Row {
    host: String,
    node: String,
    role: String,
    version: String,
    state: String,
    etcd: String,
    pending: String,
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let cluster = Cluster::of(call)?;
    let (census, api) = tokio::join!(cluster.census(|_| true), cluster.api_now(&[]));
    let answers: Vec<&Found> = census.iter().filter_map(|node| node.found.as_ref().ok()).collect();
    let lists = answers.iter().filter_map(|found| Some((found.condition, found.members.as_deref()?)));
    let members = lists.max_by_key(|(condition, _)| *condition).map_or(&[][..], |(_, members)| members);
    let nodes = match api {
        Ok(api) => api.list("/api/v1/nodes").await?,
        Err(_) => Vec::new(),
    };
    let name_of = |node: &serde_json::Value| NodeName::new(node["metadata"]["name"].as_str().unwrap_or_default());

    let pending = |host: &str| call.args.map("pending")?.get(host)?.get("changes")?.as_list();
    let mut rows: Vec<Row> = census.iter().map(|node| Row::of(node, members, pending(&node.host))).collect();
    let mut strays: Vec<NodeName> = nodes.iter().map(name_of).collect();
    let is_claimed =
        |member: &&Member| answers.iter().flat_map(|found| &found.standing).any(|own| own.member == member.name);
    let unclaimed = || members.iter().filter(|member| !is_claimed(member));
    strays.extend(unclaimed().map(|member| NodeName::of_member(&member.name)));
    strays.retain(|name| !answers.iter().any(|found| !found.is_blank() && found.name == *name));
    strays.sort();
    strays.dedup();
    rows.extend(strays.iter().map(|name| Row {
        node: name.to_string(),
        etcd: unclaimed().find(|member| NodeName::of_member(&member.name) == *name).map_or(NONE, |_| "member").into(),
        ..Row::empty(NONE, NONE, "no host")
    }));
    for node in nodes.iter().filter(|node| node["spec"]["unschedulable"] == true) {
        rows.iter_mut().filter(|row| row.node == name_of(node).to_string()).for_each(|row| row.state += ", cordoned");
    }

    let mut lines = table(&rows);
    let (voters, healthy) = (quorum::voters(members), rows.iter().filter(|row| row.etcd == "voter").count());
    if answers.iter().any(|found| found.standing.is_some()) {
        lines.push(match voters {
            0 => "etcd has no quorum".into(),
            _ => format!("{healthy} of {voters} etcd voters are healthy; quorum needs {}", quorum::quorum(voters)),
        });
    }
    call.announce(&format!("\n{}", lines.join("\n")));
    Ok(Report::default().with("nodes", to_value(&rows)?))
}

impl Row {
    fn empty(host: &str, role: &str, state: &str) -> Self {
        let [host, role, state, none] = [host, role, state, NONE].map(String::from);
        Self { host, role, state, node: none.clone(), version: none.clone(), etcd: none.clone(), pending: none }
    }

    fn of(node: &Bystander, members: &[Member], pending: Option<&[Value]>) -> Self {
        let state = match node.found.as_ref().map(|found| found.condition) {
            Err(_) => "no answer",
            Ok(Condition::Blank) => "blank",
            Ok(Condition::Down) => "down",
            Ok(Condition::Ailing) => "not ready",
            Ok(Condition::Healthy) => "Ready",
        };
        let mut row = Self::empty(&node.host, &node.role.to_string(), state);
        match pending {
            None => row.pending = "unknown".into(),
            Some([]) => {}
            Some(changes) => row.pending = changes.iter().map(Value::to_string).collect::<Vec<_>>().join("; "),
        }
        let Some(found) = node.found.as_ref().ok().filter(|found| !found.is_blank()) else { return row };
        let etcd = match &found.standing {
            None => NONE,
            Some(standing) if standing.learner => "learner",
            Some(standing) if quorum::objection(standing, members).is_some() => "unhealthy",
            Some(_) => "voter",
        };
        let version = found.last_ran.as_ref().map_or(NONE.into(), ToString::to_string);
        Self { node: found.name.to_string(), version, etcd: etcd.into(), ..row }
    }
}

fn table(rows: &[Row]) -> Vec<String> {
    let mut cells = vec![["HOST", "NODE", "ROLE", "VERSION", "STATE", "ETCD", "PENDING"]];
    for Row { host, node, role, version, state, etcd, pending } in rows {
        cells.push([host, node, role, version, state, etcd, pending].map(String::as_str));
    }
    let width = |column: usize| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2;
    let widths: [usize; 7] = std::array::from_fn(width);
    let line =
        |row: &[&str; 7]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect::<String>();
    cells.iter().map(|row| line(row).trim_end().to_owned()).collect()
}
