use std::time::Duration;

use super::typed;
use crate::host::{Observer, Process};
use crate::k3s::decide::Network;
use crate::k3s::firewall::{firewalld_options, ufw_commands};
use crate::k3s::role::Role;
use crate::modules::{Call, Change, Diff, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.firewall",
    "Lets the cluster's traffic through ufw or firewalld, where one is on. It only ever adds rules.",
    &[&[
        Parameter::new("role", Type::Text, "What the node is.").choices(&["server", "agent"]).required(),
        Parameter::new("network", Type::Map, "The `network` of `quorate.k3s.decide`.").required(),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let (role, network, host): (Role, Network, _) = (typed(call, "role")?, typed(call, "network")?, call.host().await?);
    let (ufw, zones) =
        tokio::try_join!(query(&host, &["ufw", "status"]), query(&host, &["firewall-cmd", "--get-active-zones"]))?;
    let mut commands = Vec::new();
    if ufw.is_some_and(|status| status.starts_with("Status: active")) {
        commands.extend(ufw_commands(role, &network, &required(&host, &["ufw", "show", "added"]).await?));
    }
    if let Some(active) = zones {
        commands.extend(firewalld_commands(&host, role, &network, &active).await?);
    }
    if !commands.is_empty() {
        let listing: String = commands.iter().map(|words| words.join(" ") + "\n").collect();
        call.apply(Change::default().showing(Diff::of_text("firewall", "", listing))).await?;
    }
    for command in commands {
        call.run_checked(Process::new(command)).await?;
    }
    Ok(Report::default())
}

/// The running and the permanent rules are changed apart, since a reload would drop k3s's own.
async fn firewalld_commands(
    host: &Observer,
    role: Role,
    network: &Network,
    active: &str,
) -> Result<Vec<Vec<String>>, Failure> {
    let default = required(host, &["firewall-cmd", "--get-default-zone"]).await?;
    // A zone's name is the only line that is not indented; the default one may be marked as such.
    let names = active.lines().chain(default.lines()).filter_map(|line| line.split(' ').next());
    let zones: std::collections::BTreeSet<&str> = names.filter(|zone| !matches!(*zone, "" | "trusted")).collect();
    let mut commands = Vec::new();
    for program in [&["firewall-cmd"][..], &["firewall-cmd", "--permanent"]] {
        let mut add = |zone: &str, options: Vec<String>| {
            if !options.is_empty() {
                commands.push(
                    program
                        .iter()
                        .map(|word| word.to_string())
                        .chain([format!("--zone={zone}")])
                        .chain(options)
                        .collect(),
                );
            }
        };
        for zone in &zones {
            let listing = required(host, &[program, &["--zone", zone, "--list-all"]].concat()).await?;
            add(zone, firewalld_options(role, network, &listing));
        }
        let trusted = required(host, &[program, &["--zone=trusted", "--list-sources"]].concat()).await?;
        let missing =
            network.settings.ranges.iter().filter(|range| !trusted.split_whitespace().any(|source| source == *range));
        add("trusted", missing.map(|range| format!("--add-source={range}")).collect());
    }
    Ok(commands)
}

/// `None` if the program is missing or fails, as `firewall-cmd` does while firewalld is off.
async fn query(host: &Observer, command: &[&str]) -> Result<Option<String>, Failure> {
    let mut process = Process::new(command.iter().copied()).within(Duration::from_secs(60));
    process.environment = vec![("LC_ALL".into(), "C".into())];
    Ok(host.probe_if_installed(process).await?.filter(|output| output.succeeded()).map(|output| output.stdout_text()))
}

async fn required(host: &Observer, command: &[&str]) -> Result<String, Failure> {
    query(host, command).await?.ok_or_else(|| Failure::new(format!("`{}` failed", command.join(" "))))
}
