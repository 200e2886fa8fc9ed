use super::typed;
use crate::host::{Observer, Process};
use crate::k3s::decide::Network;
use crate::k3s::firewall::{firewalld_options, ufw_commands};
use crate::k3s::role::Role;
use crate::modules::system::program::Program;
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
    let ask = |words: &[&str]| host.probe_if_installed(Program::new(words).0);
    let (ufw, zones) = tokio::try_join!(ask(&["ufw", "status"]), ask(&["firewall-cmd", "--get-active-zones"]))?;
    let mut commands = Vec::new();
    if ufw.is_some_and(|status| status.stdout.starts_with(b"Status: active")) {
        commands.extend(ufw_commands(role, &network, &Program::new(&["ufw", "show", "added"]).read(&host).await?));
    }
    // It fails while firewalld is off.
    if let Some(active) = zones.filter(|output| output.succeeded()) {
        commands.extend(firewalld_commands(&host, role, &network, &active.stdout_text()).await?);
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
    let default = Program::new(&["firewall-cmd", "--get-default-zone"]).read(host).await?;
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
            let listing = Program::new(program).words(["--zone", zone, "--list-all"]).read(host).await?;
            add(zone, firewalld_options(role, network, &listing));
        }
        let trusted = Program::new(program).words(["--zone=trusted", "--list-sources"]).read(host).await?;
        let missing =
            network.settings.ranges.iter().filter(|range| !trusted.split_whitespace().any(|source| source == *range));
        add("trusted", missing.map(|range| format!("--add-source={range}")).collect());
    }
    Ok(commands)
}
