//! `ipaddr` and its queries. What is not an address, or does not answer the query, is false or `None`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::address::Address;
use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, int, list};
use crate::template::python::arithmetic::overflow;

pub fn filter(value: &Value, args: Args, family: Option<u8>) -> Result<Value> {
    let [query, version, _] = args.bind(["query", "version", "alias"])?;
    let family = family.or(version.flag().then(|| if version.or(0) == 4.into() { 32 } else { 128 }));
    let query = query.given().map_or(Ok(String::new()), Python::text)?;
    if addressable(value)?.as_list().is_none() {
        return ask(value, &query, family);
    }
    let answers = value.items()?.iter().map(|item| ask(item, &query, family)).collect::<Result<Vec<_>>>()?;
    Ok(list(answers.into_iter().filter(Value::is_true)))
}

/// Brackets around IPv6 addresses; anything else stays as it is.
pub fn wrap(value: &Value, args: Args) -> Result<Value> {
    let [query] = args.bind(["query"])?;
    let query = query.string_or("")?;
    let wrapped = |item: &Value| {
        let answer = ask(item, &query, None)?;
        Ok(if Address::of(&answer, Some(128)).is_some() { ask(&answer, "wrap", None)? } else { item.clone() })
    };
    match addressable(value)?.as_list() {
        Some(_) => value.items()?.iter().map(wrapped).collect::<Result<Vec<_>>>().map(list),
        None => wrapped(value),
    }
}

fn addressable(value: &Value) -> Result<&Value> {
    if value.is_none() || value.as_dict().is_some() { Err(value.mismatch("an address or a list")) } else { Ok(value) }
}

fn ask(value: &Value, query: &str, family: Option<u8>) -> Result<Value> {
    let Some(address) = Address::of(value, family) else { return Ok(false.into()) };
    let (net, text) = (address.net, value.text()?);
    let is_numeric = !text.contains(['.', ':']);
    let written = if is_numeric { net.to_string() } else { text };
    let given_if = |condition: bool| Value::from(condition.then_some(written.as_str()));
    Ok(match query {
        "" if address.has_prefix => net.to_string().into(),
        "" => net.addr().to_string().into(),
        "bool" => true.into(),
        "version" => if net.addr().is_ipv4() { 4 } else { 6 }.into(),
        "prefix" => net.prefix_len().into(),
        "size" => count(address.span().saturating_add(1))?,
        "size_usable" => count(address.usable().map_or(0, |(first, last)| last - first + 1))?,
        "int" if !address.has_prefix => count(address.number())?,
        "address/prefix" | "host/prefix" | "gateway" | "gw" | "hostnet" | "router" => {
            let is_edge = address.span() > 1 && [address.first(), address.last()].contains(&address.number());
            if is_edge { false.into() } else { net.to_string().into() }
        }
        "private" => given_if(address.is_private() || address.is_shared()),
        "public" => given_if(!address.is_private() && !address.is_shared() && !net.addr().is_multicast()),
        "loopback" | "lo" => given_if(net.addr().is_loopback()),
        "multicast" => given_if(net.addr().is_multicast()),
        "unicast" => given_if(!net.addr().is_multicast()),
        "link-local" => given_if(address.is_within(&["169.254.0.0/16", "fe80::/10"])),
        "ipv4" | "v4" if net.addr().is_ipv4() => written.into(),
        "ipv6" | "v6" if net.addr().is_ipv6() => written.into(),
        "ipv4" | "v4" => as_ipv4(net).map_or(false.into(), Value::from),
        "ipv6" | "v6" => format!("::ffff:{}/{}", net.addr(), net.prefix_len() + 96).into(),
        "6to4" => match net.addr() {
            IpAddr::V4(ip) if address.span() == 0 || net.addr() != net.network() => {
                format!("2002:{:04x}:{:04x}::1/48", ip.to_bits() >> 16, ip.to_bits() & 0xffff).into()
            }
            _ if address.is_within(&["2002::/16"]) => written.into(),
            _ => false.into(),
        },
        "wrap" if net.addr().is_ipv4() => written.into(),
        _ if let Ok(index) = query.parse() => match address.span() {
            0 => ask(value, "", family)?,
            _ => address.nth(index).map_or(false.into(), |found| address.with_prefix(found).into()),
        },
        _ if let Some(range) = Address::parse(query, None) => given_if(range.net.contains(&net)),
        _ => describe(address, query)?.into(),
    })
}

/// The IPv4 address that an IPv6 one is a mapping of.
fn as_ipv4(net: IpNet) -> Option<String> {
    let IpAddr::V6(address) = net.addr() else { return None };
    Some(format!("{}/{}", address.to_ipv4_mapped()?, net.prefix_len().checked_sub(96)?))
}

fn count(number: u128) -> Result<Value> {
    number.try_into().map(int).map_err(|_| overflow())
}

/// The queries whose answer is text.
fn describe(address: Address, query: &str) -> Result<Option<String>> {
    let (net, ip, span) = (address.net, address.net.addr(), address.span());
    let show = |number: u128| address.at(number).map(|found| found.to_string());
    let if_usable = |number: Option<u128>| {
        number.filter(|number| address.usable().is_some_and(|(first, last)| (first..=last).contains(number)))
    };
    let is_host = span < 2 || ip != net.network();
    let is_interface = span == 1 || (span > 1 && is_host);
    Ok(match query {
        "address" | "ip" => (is_host || ip.is_ipv6()).then(|| ip.to_string()),
        "host" => is_host.then(|| net.to_string()),

        "ip/prefix" => is_interface.then(|| net.to_string()),
        "ip_netmask" => is_interface.then(|| format!("{ip} {}", net.netmask())),
        "cidr" => Some(net.to_string()),
        "net" => (span > 0 && ip == net.network()).then(|| net.to_string()),
        "subnet" | "network/prefix" => Some(net.trunc().to_string()),
        "network" | "network_id" => show(address.first()),
        "netmask" => Some(net.netmask().to_string()),
        "hostmask" | "wildcard" => Some(net.hostmask().to_string()),
        "network_netmask" => Some(format!("{} {}", net.network(), net.netmask())),
        "network_wildcard" => Some(format!("{} {}", net.network(), net.hostmask())),
        "broadcast" => show(address.last()).filter(|_| span > 1),
        "first_usable" | "last_usable" | "range_usable" | "next_usable" | "previous_usable" | "peer"
            if !address.has_prefix =>
        {
            fail!("'{query}' needs a network, but {ip} has no prefix")
        }
        "first_usable" => address.usable().and_then(|(first, _)| show(first)),
        "last_usable" => address.usable().and_then(|(_, last)| show(last)),
        "range_usable" => address.usable().and_then(|(first, last)| Some([show(first)?, show(last)?].join("-"))),
        "next_usable" => if_usable(address.number().checked_add(1)).and_then(show),
        "previous_usable" => if_usable(address.number().checked_sub(1)).and_then(show),
        "peer" if span <= 3 && if_usable(Some(address.number())).is_some() => show(address.number() ^ span),
        "peer" => fail!("{net} is not one end of a point-to-point network"),
        "int" => Some(format!("{}/{}", address.number(), net.prefix_len())),
        "type" => Some(if span == 0 || ip != net.network() { "address" } else { "network" }.into()),
        "revdns" => Some(reverse_name(ip)),
        "wrap" => Some(if address.has_prefix { format!("[{ip}]/{}", net.prefix_len()) } else { format!("[{ip}]") }),
        _ => fail!("'{query}' is not a query that it knows"),
    })
}

fn reverse_name(ip: IpAddr) -> String {
    match ip {
        IpAddr::V4(ip) => {
            ip.octets().iter().rev().map(|octet| format!("{octet}.")).collect::<String>() + "in-addr.arpa."
        }
        IpAddr::V6(ip) => {
            hex::encode(ip.octets()).chars().rev().flat_map(|it| [it, '.']).collect::<String>() + "ip6.arpa."
        }
    }
}
