//! The addresses from which a node talks to the others.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use serde_json::Value as Json;

use super::Installation;
use crate::host::{HostError, Process};
use crate::k3s::flags::Flags;

impl Installation {
    /// Those that `flags` name, and the first of each family on the interface that k3s would choose.
    pub async fn addresses(&self, flags: &Flags) -> Result<Vec<IpAddr>, HostError> {
        let named = [flags.list("node-ip"), flags.list("node-external-ip")].concat();
        let named = named.iter().filter_map(|address| address.parse().ok());
        Ok(named.chain(self.networks(flags).await?.iter().map(IpNet::addr)).collect())
    }

    /// The first address of each family on that interface, with its prefix.
    pub async fn networks(&self, flags: &Flags) -> Result<Vec<IpNet>, HostError> {
        let (routes, routes6, interfaces) = tokio::try_join!(
            self.ip(&["route", "show", "default"]),
            self.ip(&["-6", "route", "show", "default"]),
            self.ip(&["address", "show", "scope", "global"])
        )?;
        let chosen = flags.text("flannel-iface").or(routes[0]["dev"].as_str()).or(routes6[0]["dev"].as_str());
        let mut interfaces = interfaces.as_array().into_iter().flatten();
        let is_chosen = |interface: &&Json| match chosen {
            Some(name) => interface["ifname"] == name,
            None => interface["addr_info"].as_array().into_iter().flatten().any(|address| address["local"].is_string()),
        };
        let interface = interfaces.find(is_chosen).unwrap_or(&Json::Null);
        let first_of = |family: &str| {
            let mut addresses = interface["addr_info"].as_array()?.iter();
            let first = addresses.find(|address| address["family"] == family && address["temporary"].is_null())?;
            format!("{}/{}", first["local"].as_str()?, first["prefixlen"]).parse().ok()
        };
        Ok(first_of("inet").into_iter().chain(first_of("inet6")).collect())
    }

    async fn ip(&self, query: &[&str]) -> Result<Json, HostError> {
        let process = Process::new([&["ip", "-json"], query].concat()).within(Duration::from_secs(30));
        let output = self.host.probe_if_installed(process).await?.unwrap_or_default();
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }
}
