//! The settings of a server that concern other nodes.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::flags::Flags;

/// Agents fetch these once, at start, and a joining server must agree with most of them.
const FETCHED: &[&str] = &[
    "cluster-cidr",
    "service-cidr",
    "cluster-dns",
    "cluster-domain",
    "service-node-port-range",
    "flannel-backend",
    "flannel-ipv6-masq",
    "flannel-external-ip",
    "egress-selector-mode",
    "disable-kube-proxy",
    "disable-network-policy",
    "disable-cloud-controller",
    "embedded-registry",
    "supervisor-metrics",
    "system-default-registry",
    "https-listen-port",
    "supervisor-port",
];

/// A joining server must agree with these too, though no agent sees them.
const AMONG_SERVERS: &[&str] =
    &["disable", "disable-helm-controller", "secrets-encryption", "secrets-encryption-provider"];

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterSettings {
    /// A digest of what agents fetch.
    pub fetched: String,
    among_servers: String,
    /// The pod and service ranges.
    pub ranges: Vec<String>,
    pub port: String,
    pub flannel_backend: String,
    pub embedded_registry: bool,
}

impl ClusterSettings {
    /// The node's first address decides the family of the default ranges.
    pub fn of(flags: &Flags, addresses: &[IpAddr]) -> Self {
        let given = |names: &[&str]| -> Vec<String> {
            let values = |name: &str| flags.list(name).into_iter().filter(|value| value != "false").collect::<Vec<_>>();
            names.iter().flat_map(|name| values(name).into_iter().map(move |value| format!("{name}={value}"))).collect()
        };
        let tls = flags.all("kube-apiserver-arg").iter().filter(|argument| {
            ["tls-min-version", "tls-cipher-suites"]
                .iter()
                .any(|name| argument.trim_start_matches('-').starts_with(name))
        });
        let digest = |lines: Vec<String>| hex::encode(Sha256::digest(lines.join("\n")));
        let ipv6_only = addresses.first().is_some_and(IpAddr::is_ipv6);
        let range = |name, ipv4: &str, ipv6: &str| match flags.list(name) {
            ranges if ranges.is_empty() => vec![if ipv6_only { ipv6 } else { ipv4 }.to_owned()],
            ranges => ranges,
        };
        Self {
            fetched: digest(given(FETCHED).into_iter().chain(tls.cloned()).collect()),
            among_servers: digest(given(AMONG_SERVERS)),
            ranges: [
                range("cluster-cidr", "10.42.0.0/16", "fd00:42::/56"),
                range("service-cidr", "10.43.0.0/16", "fd00:43::/112"),
            ]
            .concat(),
            port: flags.text("https-listen-port").unwrap_or("6443").into(),
            flannel_backend: flags.text("flannel-backend").unwrap_or("vxlan").into(),
            embedded_registry: flags.is_on("embedded-registry"),
        }
    }

    /// Whether k3s lets servers with these two join each other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        (&self.fetched, &self.among_servers) == (&other.fetched, &other.among_servers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_agents_fetch_concerns_them() {
        let of = |config| ClusterSettings::of(&Flags::from_config(config).unwrap(), &[]);
        for (config, concerns_agents) in [
            ("cluster-dns: 10.43.0.53", true),
            ("kube-apiserver-arg: [tls-min-version=VersionTLS13]", true),
            ("kube-apiserver-arg: [audit-log-maxage=3]", false),
            ("disable: [traefik]", false),
            ("disable-kube-proxy: false", false),
        ] {
            assert_eq!(of(config).fetched != of("").fetched, concerns_agents, "{config}");
        }
    }
}
