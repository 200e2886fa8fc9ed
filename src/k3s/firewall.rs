//! What a node's firewall must let in, and the ufw and firewalld commands that are still needed for it.

use std::net::IpAddr;

use super::decide::Network;
use super::role::Role;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Opening {
    /// `None` is anywhere.
    source: Option<IpAddr>,
    port: String,
    protocol: &'static str,
}

/// Only the API is opened to everyone, and not even that where the operator has a rule of their own
/// for its port. `rules` is the firewall's listing.
pub fn openings(role: Role, network: &Network, rules: &str) -> Vec<Opening> {
    let settings = &network.settings;
    let nodes = [network.servers.as_slice(), &network.agents].concat();
    let mut ports: Vec<(&[IpAddr], &str, &str)> = vec![(&nodes, "10250", "tcp")];
    match settings.flannel_backend.as_str() {
        "vxlan" => ports.push((&nodes, "8472", "udp")),
        "wireguard-native" => ports.extend([(&nodes[..], "51820", "udp"), (&nodes[..], "51821", "udp")]),
        _ => {}
    }
    if settings.embedded_registry {
        ports.push((&nodes, "5001", "tcp"));
    }
    if role == Role::Server && network.etcd {
        ports.extend([(&network.servers[..], "2379", "tcp"), (&network.servers[..], "2380", "tcp")]);
    }

    let api = settings.port.as_str();
    let is_ruled = rules.split(|letter: char| !letter.is_ascii_digit()).any(|number| number == api);
    let is_open = rules.lines().any(|line| line == format!("ufw allow {api}/tcp"))
        || rules
            .lines()
            .any(|line| line.trim().starts_with("ports:") && line.split(' ').any(|port| port == format!("{api}/tcp")));
    let mut openings = Vec::new();
    if role == Role::Server && !is_ruled {
        openings.push(Opening { source: None, port: api.into(), protocol: "tcp" });
    } else if (role == Role::Server || settings.embedded_registry) && !is_open {
        ports.push((&nodes, api, "tcp"));
    }
    for (sources, port, protocol) in ports {
        for source in sources {
            let opening = Opening { source: Some(*source), port: port.into(), protocol };
            if !openings.contains(&opening) {
                openings.push(opening);
            }
        }
    }
    openings
}

/// `added` is the output of `ufw show added`, which spells each rule as its command.
pub fn ufw_commands(role: Role, network: &Network, added: &str) -> Vec<Vec<String>> {
    let ports = openings(role, network, added).into_iter().map(|Opening { source, port, protocol }| match source {
        Some(source) => format!("ufw allow from {source} to any port {port} proto {protocol}"),
        None => format!("ufw allow {port}/{protocol}"),
    });
    let ranges = network.settings.ranges.iter().map(|range| format!("ufw allow from {range}"));
    let is_added = |command: &String| added.lines().any(|line| line.split(" comment ").next() == Some(command));
    ports
        .chain(ranges)
        .filter(|command| !is_added(command))
        .map(|command| command.split(' ').map(Into::into).collect())
        .collect()
}

/// The options of `firewall-cmd` that a zone lacks. `listing` is its `--list-all`.
pub fn firewalld_options(role: Role, network: &Network, listing: &str) -> Vec<String> {
    let option = |Opening { source, port, protocol }| {
        let Some(source) = source else { return Some(format!("--add-port={port}/{protocol}")) };
        let family = if IpAddr::is_ipv4(&source) { "ipv4" } else { "ipv6" };
        let rule = format!(
            r#"rule family="{family}" source address="{source}" port port="{port}" protocol="{protocol}" accept"#
        );
        (!listing.lines().any(|line| line.trim() == rule)).then(|| format!("--add-rich-rule={rule}"))
    };
    openings(role, network, listing).into_iter().filter_map(option).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k3s::cluster_settings::ClusterSettings;

    fn network() -> Network {
        let [server, agent] = ["10.0.0.1", "10.0.0.2"].map(|address| vec![address.parse().unwrap()]);
        Network { servers: server, agents: agent, etcd: true, settings: ClusterSettings::of(&Default::default(), &[]) }
    }

    fn ufw(role: Role, added: &str) -> String {
        ufw_commands(role, &network(), added).iter().map(|words| words.join(" ") + "\n").collect()
    }

    #[test]
    fn only_the_api_is_opened_to_everyone_and_a_second_run_adds_nothing() {
        let first = ufw(Role::Server, "");
        assert_eq!(first.lines().filter(|line| !line.contains(" from ")).collect::<Vec<_>>(), ["ufw allow 6443/tcp"]);
        assert!(first.contains("from 10.0.0.2 to any port 8472 proto udp") && first.contains("from 10.42.0.0/16\n"));
        assert!(first.contains("from 10.0.0.1 to any port 2380") && !first.contains("from 10.0.0.2 to any port 2380"));
        assert_eq!(ufw(Role::Server, &first), "");
        assert!(!ufw(Role::Agent, "").contains("6443"));
    }

    #[test]
    fn the_operators_rule_for_the_api_is_not_widened() {
        let commands = ufw(Role::Server, "ufw allow from 192.0.2.7 to any port 6443 proto tcp");
        assert!(
            !commands.contains("allow 6443/tcp") && commands.contains("from 10.0.0.2 to any port 6443"),
            "{commands}"
        );
    }

    #[test]
    fn firewalld_settles() {
        let first = firewalld_options(Role::Server, &network(), "public\n  ports: \n");
        assert_eq!(first[0], "--add-port=6443/tcp");
        let rules: String = first[1..].iter().map(|option| option.replace("--add-rich-rule=", "\t") + "\n").collect();
        assert_eq!(firewalld_options(Role::Server, &network(), &format!("  ports: 6443/tcp\n{rules}")), [""; 0]);
    }
}
