//! Interfaces, addresses, default routes and the resolver's settings.

use futures_util::future::try_join_all;
use ipnet::{Ipv4Net, Ipv6Net};

use super::{Gathered, Survey, unless_refused, word_after};
use crate::host::HostError;
use crate::map;
use crate::value::{Map, Value};

/// The routing table is asked how it would reach these public addresses. Nothing is sent to them.
const FAR_AWAY: [[&str; 2]; 2] = [["-4", "8.8.8.8"], ["-6", "2001:4860:4860::8888"]];

#[derive(Default)]
struct Interface<'t> {
    name: &'t str,
    flags: Vec<&'t str>,
    mtu: Option<i64>,
    is_down: bool,
    kind: &'t str,
    hardware_address: Option<&'t str>,
    master: Option<&'t str>,
    details: Map,
    ipv4: Vec<Address4<'t>>,
    /// Each with its scope.
    ipv6: Vec<(Ipv6Net, &'t str)>,
}

struct Address4<'t> {
    network: Ipv4Net,
    broadcast: &'t str,
    label: &'t str,
    is_secondary: bool,
}

pub async fn gather(survey: &Survey<'_>) -> Gathered {
    let routes = FAR_AWAY.map(async |[family, address]| survey.output(&["ip", family, "route", "get", address]).await);
    let (listing, routes, local4, local6) = tokio::try_join!(
        survey.output(&["ip", "addr", "show"]),
        try_join_all(routes),
        local_routes(survey, "-4"),
        local_routes(survey, "-6"),
    )?;
    let Some(listing) = listing else { return Ok(Map::new()) };
    let mut interfaces = parse(&listing);
    let details = try_join_all(interfaces.iter().map(|interface| details(survey, interface.name))).await?;
    for (interface, details) in interfaces.iter_mut().zip(details) {
        interface.kind = details.kind.unwrap_or(interface.kind);
        interface.details = details.facts;
    }
    let route = |index: usize| routes.get(index).and_then(Option::as_deref).unwrap_or_default();
    let mut facts = describe(&interfaces, route(0), route(1));
    facts.insert("locally_reachable_ips", map! { "ipv4" => local4, "ipv6" => local6 });
    Ok(facts)
}

async fn local_routes(survey: &Survey<'_>, family: &str) -> Result<Value, HostError> {
    let table = survey.output(&["ip", family, "route", "show", "table", "local"]).await?.unwrap_or_default();
    let targets = table.lines().filter_map(|line| line.strip_prefix("local ")?.split(' ').next());
    Ok(indexmap::IndexSet::<&str>::from_iter(targets).into_iter().collect())
}

/// What only sysfs tells of an interface.
struct Details {
    kind: Option<&'static str>,
    facts: Map,
}

async fn details(survey: &Survey<'_>, name: &str) -> Result<Details, HostError> {
    const PROMISCUOUS: u32 = 0x100;
    const BOND: [&str; 4] = ["mode", "miimon", "lacp_rate", "primary"];
    let path = |inner: &str| format!("/sys/class/net/{name}/{inner}");
    let file = |inner: &str| survey.file(path(inner));
    let linked = async |inner| {
        let link = unless_refused(survey.host.inspect(path(inner), false, None).await)?.flatten();
        Ok(link.and_then(|link| Some(link.link_target?.file_name()?.to_string_lossy().into_owned())))
    };
    let (flags, speed, bus_address, driver, bridge, stp, members) = tokio::try_join!(
        file("flags"),
        file("speed"),
        linked("device"),
        linked("device/driver/module"),
        file("bridge/bridge_id"),
        file("bridge/stp_state"),
        file("bonding/slaves"),
    )?;
    let kind = bridge.as_ref().map(|_| "bridge").or(members.as_ref().map(|_| "bonding"));
    let mut facts = map! {
        // `ip` does not show it for the port of a bridge.
        "promisc" => flags.and_then(|flags| u32::from_str_radix(flags.strip_prefix("0x")?, 16).ok()).map(|flags| flags & PROMISCUOUS != 0),
        "speed" => speed.and_then(|speed| speed.parse::<i64>().ok()),
        "pciid" => bus_address,
        "module" => driver,
        "id" => bridge,
        "stp" => stp.map(|state| state == "1"),
        "slaves" => members.as_ref().map(|members| Value::from_iter(members.split_whitespace())),
    };
    if members.is_some() {
        let settings = try_join_all(BOND.map(|setting| file(&format!("bonding/{setting}")))).await?;
        let first_words = settings.iter().map(|text| text.as_deref().and_then(|text| text.split_whitespace().next()));
        facts.update(&BOND.into_iter().zip(first_words).collect());
    }
    facts.entries_mut().retain(|_, value| !value.is_null());
    Ok(Details { kind, facts })
}

/// Reads the plain form, which BusyBox prints too.
fn parse(listing: &str) -> Vec<Interface<'_>> {
    let mut interfaces: Vec<Interface> = Vec::new();
    for line in listing.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        // A point-to-point address has no prefix of its own.
        let with_prefix =
            |address: &str, bits| if address.contains('/') { address.into() } else { format!("{address}/{bits}") };
        match (&words[..], interfaces.last_mut()) {
            ([_, name, flags, ..], _) if !line.starts_with(' ') => interfaces.push(Interface {
                name: name.trim_end_matches(':').split('@').next().unwrap_or(name),
                flags: flags.trim_matches(['<', '>']).split(',').collect(),
                mtu: word_after(line, "mtu").and_then(|mtu| mtu.parse().ok()),
                master: word_after(line, "master"),
                is_down: word_after(line, "state") == Some("DOWN"),
                ..Interface::default()
            }),
            (["inet", address, .., label], Some(interface)) => {
                let broadcast = word_after(line, "brd").unwrap_or_default();
                interface.ipv4.extend(with_prefix(address, 32).parse().map(|network| Address4 {
                    network,
                    broadcast,
                    label,
                    is_secondary: words.contains(&"secondary"),
                }));
            }
            (["inet6", address, ..], Some(interface)) => {
                let scope = word_after(line, "scope").unwrap_or_default();
                interface.ipv6.extend(with_prefix(address, 128).parse().map(|network| (network, scope)));
            }
            ([link, rest @ ..], Some(interface)) if link.starts_with("link/") => {
                interface.kind = match &link["link/".len()..] {
                    "none" => "tunnel",
                    kind @ ("ether" | "loopback" | "ppp" | "infiniband") => kind,
                    _ => "unknown",
                };
                interface.hardware_address = rest.first().copied().filter(|_| interface.kind != "loopback");
            }
            _ => {}
        }
    }
    interfaces
}

fn describe(interfaces: &[Interface], route4: &str, route6: &str) -> Map {
    let mut names: Vec<&str> = Vec::new();
    let mut facts = Map::new();
    for interface in interfaces {
        names.push(interface.name);
        let mut own = interface.facts();
        if interface.kind == "bridge" {
            let members = interfaces.iter().filter(|other| other.master == Some(interface.name));
            own.insert("interfaces", Value::from_iter(members.map(|member| member.name)));
        }
        facts.insert(interface.name, own);
        for alias in interface.ipv4.iter().filter(|address| address.label.contains(':')) {
            names.push(alias.label);
            let own = match alias.is_secondary {
                true => map! { "ipv4_secondaries" => vec![alias.facts()] },
                false => map! { "ipv4" => alias.facts() },
            };
            facts.insert(alias.label.replace(':', "_"), own);
        }
    }
    let all4 = interfaces.iter().flat_map(|interface| &interface.ipv4).map(|address| address.network.addr());
    let all6 = interfaces.iter().flat_map(|interface| &interface.ipv6).map(|(network, _)| network.addr());
    facts.update(&map! {
        "interfaces" => Value::from_iter(names.iter().map(|name| name.replace(':', "_"))),
        "all_ipv4_addresses" => Value::from_iter(all4.filter(|ip| !ip.is_loopback()).map(|ip| ip.to_string())),
        "all_ipv6_addresses" => Value::from_iter(all6.filter(|ip| !ip.is_loopback()).map(|ip| ip.to_string())),
        "default_ipv4" => default_route(interfaces, route4).unwrap_or_default(),
        "default_ipv6" => default_route(interfaces, route6).unwrap_or_default(),
    });
    facts
}

fn default_route(interfaces: &[Interface], route: &str) -> Option<Map> {
    let (device, source) = (word_after(route, "dev")?, word_after(route, "src")?);
    let mut facts = map! { "interface" => device, "address" => source };
    if let Some(gateway) = word_after(route, "via") {
        facts.insert("gateway", gateway);
    }
    for interface in interfaces {
        if let Some(address) = interface.ipv4.iter().find(|address| address.network.addr().to_string() == source) {
            facts.update(&address.facts());
            facts.insert("alias", address.label);
        } else if let Some(address) = interface.ipv6.iter().find(|(network, _)| network.addr().to_string() == source) {
            facts.update(&ipv6_facts(address));
        } else {
            continue;
        }
        let hardware_address = interface.hardware_address.unwrap_or_default();
        facts.update(&map! { "macaddress" => hardware_address, "mtu" => interface.mtu, "type" => interface.kind });
    }
    Some(facts)
}

impl Interface<'_> {
    fn facts(&self) -> Map {
        let mut facts = map! {
            "device" => self.name,
            "active" => !self.is_down,
            "mtu" => self.mtu,
            "type" => self.kind,
            "promisc" => self.flags.contains(&"PROMISC"),
        };
        facts.update(&self.details);
        if let Some(address) = self.hardware_address {
            facts.insert("macaddress", address);
        }
        if let Some((first, others)) = self.ipv4.split_first() {
            facts.insert("ipv4", first.facts());
            if !others.is_empty() {
                facts.insert("ipv4_secondaries", Value::from_iter(others.iter().map(Address4::facts)));
            }
        }
        if !self.ipv6.is_empty() {
            facts.insert("ipv6", Value::from_iter(self.ipv6.iter().map(ipv6_facts)));
        }
        facts
    }
}

impl Address4<'_> {
    fn facts(&self) -> Map {
        map! {
            "address" => self.network.addr().to_string(),
            "broadcast" => self.broadcast,
            "netmask" => self.network.netmask().to_string(),
            "network" => self.network.network().to_string(),
            "prefix" => self.network.prefix_len().to_string(),
        }
    }
}

fn ipv6_facts((network, scope): &(Ipv6Net, &str)) -> Map {
    map! { "address" => network.addr().to_string(), "prefix" => network.prefix_len().to_string(), "scope" => *scope }
}

pub async fn dns(survey: &Survey<'_>) -> Gathered {
    let (mut facts, mut servers, mut options) = (Map::new(), Vec::new(), Map::new());
    for line in survey.text("/etc/resolv.conf").await?.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["nameserver", address, ..] => servers.push(Value::from(address)),
            ["domain", domain, ..] => facts.insert("domain", domain),
            [name @ ("search" | "sortlist"), ref values @ ..] => facts.insert(name, values.to_vec()),
            ["options", ref values @ ..] => values.iter().for_each(|option| match option.split_once(':') {
                Some((name, value)) => options.insert(name, value),
                None => options.insert(*option, true),
            }),
            _ => {}
        }
    }
    let lists = [("nameservers", Value::from(servers)), ("options", options.into())];
    facts.update(&lists.into_iter().filter(|(_, value)| value.is_truthy()).collect());
    Ok(map! { "dns" => facts })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "\
1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN
    link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00
    inet 127.0.0.1/8 scope host lo
    inet6 ::1/128 scope host
2: eth0@if9: <BROADCAST,UP> mtu 1500 qdisc noqueue state UP
    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff
    inet 192.0.2.7/24 metric 100 brd 192.0.2.255 scope global dynamic eth0
       valid_lft forever preferred_lft forever
    inet 192.0.2.8/24 scope global eth0:1
    inet6 2001:db8::7/64 scope global
3: tun0: <POINTOPOINT> mtu 1400 qdisc noop state DOWN
    link/none
    inet 10.8.0.1 peer 10.8.0.2/32 scope global tun0";

    #[test]
    fn reads_addresses_aliases_and_default_routes() {
        let facts = describe(&parse(LISTING), "8.8.8.8 via 192.0.2.1 dev eth0 src 192.0.2.7 uid 0", "");
        let shown = |path: &str| {
            path.split('.').fold(&Value::from(facts.clone()), |value, key| value.get(key).unwrap()).to_string()
        };
        for (path, expected) in [
            ("interfaces", "['lo', 'eth0', 'eth0_1', 'tun0']"),
            ("all_ipv4_addresses", "['192.0.2.7', '192.0.2.8', '10.8.0.1']"),
            ("all_ipv6_addresses", "['2001:db8::7']"),
            ("default_ipv4.gateway", "192.0.2.1"),
            ("default_ipv4.broadcast", "192.0.2.255"),
            ("default_ipv4.macaddress", "02:00:00:00:00:01"),
            ("default_ipv6", "{}"),
            ("eth0.ipv4.netmask", "255.255.255.0"),
            ("eth0_1.ipv4.address", "192.0.2.8"),
            ("tun0.active", "False"),
            ("tun0.type", "tunnel"),
        ] {
            assert_eq!(shown(path), expected, "{path}");
        }
    }
}
