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
    let (scripts, openrc, runlevels, systemd) = tokio::try_join!(
        listing(&host, &["service", "--status-all"]),
        listing(&host, &["rc-status", "--nocolor", "--servicelist"]),
        listing(&host, &["rc-update", "show", "--verbose"]),
        ask_systemd(&host),
    )?;
    let mut services = script_services(&scripts, &openrc, &runlevels);
    services.update(&systemd);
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

async fn ask_systemd(host: &Observer) -> Result<Map, Failure> {
    let ask = |words: &[&str]| {
        host.probe_if_installed(Process::new(
            [&["systemctl", "--type=service", "--no-legend", "--full"], words].concat(),
        ))
    };
    let (running, units, files) = tokio::try_join!(
        host.stat("/run/systemd/system"),
        ask(&["list-units", "--all", "--plain"]),
        ask(&["list-unit-files"])
    )?;
    // Without a running manager there are unit files, but no units.
    let Some((units, files)) = running.and(units.zip(files)) else { return Ok(Map::new()) };
    // A manager that is too busy to answer must not pass for one without services.
    if let Some(failed) = [&units, &files].into_iter().find(|output| !output.succeeded()) {
        return Err(Failure::new(format!("Could not list systemd's services: {}", failed.stderr_text().trim())));
    }
    let files = files.stdout_text();
    Ok(systemd_services(&units.stdout_text(), &files, &alias_states(host, &files).await?))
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
