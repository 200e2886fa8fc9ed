//! `service_facts`.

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
    let (scripts, openrc, units, files) = tokio::try_join!(
        listing(&host, &["service", "--status-all"]),
        listing(&host, &["rc-status", "--nocolor", "--servicelist"]),
        listing(&host, &["systemctl", "list-units", "--type=service", "--all", "--plain", "--no-legend", "--full"]),
        listing(&host, &["systemctl", "list-unit-files", "--type=service", "--no-legend", "--full"]),
    )?;
    let mut services = script_services(&scripts, &openrc);
    // Without a running manager there are unit files, but no units.
    if !units.is_empty() {
        services.update(&systemd_services(&units, &files));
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

fn rows(text: &str) -> impl Iterator<Item = Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect())
}

fn script_services(system_v: &str, openrc: &str) -> Map {
    let services = rows(system_v).chain(rows(openrc)).filter_map(|row| match row[..] {
        ["[", "+", "]", name] => Some((name, "running", "sysv")),
        ["[", _, "]", name] => Some((name, "stopped", "sysv")),
        [name, "[", state, ..] => Some((name, state, "openrc")),
        _ => None,
    });
    services
        .map(|(name, state, source)| (name, map! { "name" => name, "state" => state, "source" => source }))
        .collect()
}

fn systemd_services(units: &str, files: &str) -> Map {
    const BAD: [&str; 3] = ["not-found", "masked", "failed"];
    let mut found: indexmap::IndexMap<&str, (&str, &str)> = indexmap::IndexMap::new();
    for row in rows(units) {
        let [name, load, active, sub, ..] = row[..] else { continue };
        let status = if BAD.contains(&load) { load } else { active };
        found.insert(name, (if sub == "running" { "running" } else { "stopped" }, status));
    }
    for row in rows(files) {
        let [name, file_state, ..] = row[..] else { continue };
        let unloaded = if name.ends_with("@.service") || file_state == "alias" { "unknown" } else { "inactive" };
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
        let mut services =
            systemd_services(units, "a.service enabled enabled\nb.service static -\nd@.service disabled -");
        services.update(&script_services(" [ + ]  ssh\n [ - ]  kmod", " crond  [  started  ]"));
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
                "crond started openrc",
            ]
        );
    }
}
