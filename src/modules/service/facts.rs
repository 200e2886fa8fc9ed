//! `service_facts`.

use std::collections::HashMap;

use crate::host::{Observer, Process};
use crate::map;
use crate::modules::{Call, Effect, Failure, Module, Report};
use crate::value::Map;

pub static SERVICE_FACTS: Module =
    Module::new("ansible.builtin.service_facts", "Lists the host's services as the fact `services`.", &[], |call| {
        Box::pin(run(call))
    });

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let host = call.host().await?;
    let (scripts, openrc, runlevels, units) = tokio::try_join!(
        listing(&host, &["service", "--status-all"]),
        listing(&host, &["rc-status", "--nocolor", "--servicelist"]),
        listing(&host, &["rc-update", "show", "--verbose"]),
        loaded_units(&host),
    )?;
    let mut services = script_services(&scripts, &openrc, &runlevels);
    if let Some(units) = units {
        // Only now: it keeps systemd so busy that on a slow host the other questions would time out.
        let files = systemctl(&host, &["list-unit-files"]).await?;
        services.update(&systemd_services(&units, &files, &alias_states(&host, &files).await?));
    }
    if services.is_empty() {
        return Ok(Report::skipped(
            "Failed to find any services. This can be due to privileges or some other configuration issue.",
        ));
    }
    let facts = map! { "services" => services };
    Ok(Report::default().with("ansible_facts", facts.clone()).causing(Effect::Facts(facts)))
}

async fn listing(host: &Observer, argv: &[&str]) -> Result<String, Failure> {
    let output = host.probe_if_installed(Process::new(argv.iter().copied())).await?;
    Ok(output.map(|output| output.stdout_text()).unwrap_or_default())
}

/// `None` without a running manager, where there are unit files but no units.
async fn loaded_units(host: &Observer) -> Result<Option<String>, Failure> {
    let (running, units) =
        tokio::join!(host.stat("/run/systemd/system"), systemctl(host, &["list-units", "--all", "--plain"]));
    running?.map(|_| units).transpose()
}

async fn systemctl(host: &Observer, words: &[&str]) -> Result<String, Failure> {
    let argv = [&["systemctl", "--type=service", "--no-legend", "--full"], words].concat();
    let output = host.probe(Process::new(argv)).await?;
    // A manager that is too busy to answer must not pass for one without services.
    if !output.succeeded() {
        return Err(Failure::new(format!("Could not list systemd's services: {}", output.stderr_text().trim())));
    }
    Ok(output.stdout_text())
}

/// An alias is in no list of units, though the unit behind it may run.
async fn alias_states<'t>(host: &Observer, files: &'t str) -> Result<HashMap<&'t str, String>, Failure> {
    let aliases = rows(files).filter(|row| row.get(1) == Some(&"alias") && !is_template(row[0])).map(|row| row[0]);
    let aliases: Vec<&str> = aliases.collect();
    if aliases.is_empty() {
        return Ok(HashMap::new());
    }
    let states = listing(host, &[&["systemctl", "is-active", "--"], &aliases[..]].concat()).await?;
    Ok(aliases.into_iter().zip(states.lines().map(String::from)).collect())
}

fn is_template(unit: &str) -> bool {
    unit.ends_with("@.service")
}

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

fn script_services(system_v: &str, openrc: &str, runlevels: &str) -> Map {
    let services = rows(system_v).chain(rows(openrc)).filter_map(|row| match row[..] {
        ["[", "+", "]", name] => Some((name, "running", "sysv")),
        ["[", _, "]", name] => Some((name, "stopped", "sysv")),
        [name, "[", state, ..] => Some((name, state, "openrc")),
        _ => None,
    });
    let describe = |(name, state, source)| {
        let mut facts = map! { "name" => name, "state" => state, "source" => source };
        if let Some(row) = rows(runlevels).find(|row| source == "openrc" && row.starts_with(&[name, "|"])) {
            facts.insert("runlevels", row[2..].to_vec());
        }
        (name, facts)
    };
    services.map(describe).collect()
}

fn systemd_services(units: &str, files: &str, aliases: &HashMap<&str, String>) -> Map {
    const BAD: [&str; 3] = ["not-found", "masked", "failed"];
    let mut found: indexmap::IndexMap<&str, (&str, &str)> = indexmap::IndexMap::new();
    for row in rows(units) {
        let [name, load, active, sub, ..] = row[..] else { continue };
        let status = if BAD.contains(&load) { load } else { active };
        found.insert(name, (if sub == "running" { "running" } else { "stopped" }, status));
    }
    for row in rows(files) {
        let [name, file_state, ..] = row[..] else { continue };
        let unloaded = if is_template(name) { "unknown" } else { aliases.get(name).map_or("inactive", String::as_str) };
        let (_, status) = found.entry(name).or_insert((unloaded, file_state));
        if !BAD.contains(status) {
            *status = file_state;
        }
    }
    let describe =
        |name, (state, status)| map! { "name" => name, "state" => state, "status" => status, "source" => "systemd" };
    found.into_iter().map(|(name, facts)| (name, describe(name, facts))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_outranks_the_state_of_the_unit_file() {
        let units = "a.service loaded active running A b\nb.service loaded failed failed B\nc.service not-found inactive dead c";
        let mut services = systemd_services(
            units,
            "a.service enabled enabled\nb.service static -\nd@.service disabled -",
            &HashMap::new(),
        );
        services.update(&script_services(" [ + ]  ssh\n [ - ]  kmod", " crond  [  started  ]", " crond | default"));
        let shown = services
            .values()
            .map(|service| service.as_map().unwrap().values().map(ToString::to_string).collect::<Vec<_>>().join(" "));
        assert_eq!(
            shown.collect::<Vec<_>>(),
            [
                "a.service running enabled systemd",
                "b.service stopped failed systemd",
                "c.service stopped not-found systemd",
                "d@.service unknown disabled systemd",
                "ssh running sysv",
                "kmod stopped sysv",
                "crond started openrc ['default']",
            ]
        );
    }
}
