//! The addresses from which a node talks to the others.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::Value as Json;

use super::Installation;
use crate::host::{HostError, Process};
use crate::k3s::flags::Flags;

impl Installation {
    /// Those that `flags` name, and the first of each family on the interface that k3s would choose.
    pub async fn addresses(&self, flags: &Flags) -> Result<Vec<IpAddr>, HostError> {
        let (routes, routes6, interfaces) = tokio::try_join!(
            self.ip(&["route", "show", "default"]),
            self.ip(&["-6", "route", "show", "default"]),
            self.ip(&["address", "show", "scope", "global"])
        )?;
        let chosen = flags.text("flannel-iface").or(routes[0]["dev"].as_str()).or(routes6[0]["dev"].as_str());
        let mut interfaces = interfaces.as_array().into_iter().flatten();
        let interface = interfaces.find(|interface| interface["ifname"].as_str() == chosen).unwrap_or(&Json::Null);
        let first_of = |family: &str| {
            let mut addresses = interface["addr_info"].as_array()?.iter();
            addresses.find(|address| address["family"] == family && address["temporary"].is_null())?["local"].as_str()
        };
        let named = [flags.list("node-ip"), flags.list("node-external-ip")].concat();
        let all = named.iter().map(String::as_str).chain(first_of("inet")).chain(first_of("inet6"));
        Ok(all.filter_map(|address| address.parse().ok()).collect())
    }

    async fn ip(&self, query: &[&str]) -> Result<Json, HostError> {
        let process = Process::new([&["ip", "-json"], query].concat()).within(Duration::from_secs(30));
        let output = self.host.probe_if_installed(process).await?.unwrap_or_default();
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }
}
