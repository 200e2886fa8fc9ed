//! Arithmetic on addresses and networks, and the tests on them.

use ipnet::IpNet;

use super::address::Address;
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::object::{Python, Value, list};
use crate::template::predicates::Tests;
use crate::template::python::arithmetic::overflow;

pub const TESTS: Tests = &[
    ("ip", |value, args| is(value, args, None, is_network)),
    ("ipv4", |value, args| is(value, args, Some(32), is_network)),
    ("ipv6", |value, args| is(value, args, Some(128), is_network)),
    ("ip_address", |value, args| is(value, args, None, |address| !address.has_prefix)),
    ("ipv4_address", |value, args| is(value, args, Some(32), |address| !address.has_prefix)),
    ("ipv6_address", |value, args| is(value, args, Some(128), |address| !address.has_prefix)),
    ("loopback", |value, args| is(value, args, None, |address| address.net.addr().is_loopback())),
    ("multicast", |value, args| is(value, args, None, |address| address.net.addr().is_multicast())),
    ("private", |value, args| is(value, args, None, |address| !address.has_prefix && is_private(address))),
    ("public", |value, args| {
        is(value, args, None, |address| !address.has_prefix && !is_private(address) && !unmapped(address).is_shared())
    }),
    ("in_network subnet_of", |value, args| Ok(encloses(&args.one("network")?, value))),
    ("supernet_of", |value, args| Ok(encloses(value, &args.one("network")?))),
    ("in_any_network", |value, args| Ok(args.one("networks")?.items()?.iter().any(|net| encloses(net, value)))),
];

fn is(value: &Value, args: Args, family: Option<u8>, test: fn(Address) -> bool) -> Result<bool> {
    args.bind([])?;
    let is_digits = value.as_str().is_some_and(|text| !text.contains(['.', ':']));
    Ok(!is_digits && Address::of(value, family).is_some_and(test))
}

/// The tests, unlike the filter, know a newer range for documentation, and see through a mapped IPv4 address.
fn is_private(address: Address) -> bool {
    unmapped(address).is_private() || address.is_within(&["3fff::/20"])
}

fn unmapped(address: Address) -> Address {
    Address { net: address.net.addr().to_canonical().into(), ..address }
}

fn is_network(address: Address) -> bool {
    address.number() == address.first()
}

fn encloses(outer: &Value, inner: &Value) -> bool {
    Address::of(outer, None).zip(Address::of(inner, None)).is_some_and(|(outer, inner)| outer.net.contains(&inner.net))
}

fn whole_number(value: &Value) -> Result<i128> {
    value.text()?.parse().map_err(|_| value.mismatch("an integer"))
}

fn or_false(found: Option<impl ToString>) -> Value {
    found.map_or(false.into(), |found| found.to_string().into())
}

pub fn add(value: &Value, args: Args) -> Result<Value> {
    let (address, amount) = (Address::required(value)?, whole_number(&args.one("amount")?)?);
    let sum = address.number().checked_add_signed(amount).and_then(|number| address.at(number));
    Ok(sum.ok_or_else(|| Fault::new("the result is outside the address space"))?.to_string().into())
}

pub fn nth_host(value: &Value, args: Args) -> Result<Value> {
    let index = whole_number(&args.one("query")?)?;
    Ok(or_false(Address::of(value, None).and_then(|address| address.nth(index))))
}

pub fn nth_usable(value: &Value, args: Args, direction: i128) -> Result<Value> {
    let offset = whole_number(&args.one("offset")?)?.saturating_mul(direction);
    let Some(address) = Address::of(value, None) else { return Ok(false.into()) };
    let is_usable = |number: &u128| address.usable().is_some_and(|(first, last)| (first..=last).contains(number));
    let found = address.number().checked_add_signed(offset).filter(is_usable).and_then(|number| address.at(number));
    Ok(found.map(|found| found.to_string()).into())
}

/// With a network: how many subnets of a prefix it has, or one of them. With an address: the
/// network of that prefix around it, or its position in a given network.
pub fn subnet(value: &Value, args: Args) -> Result<Value> {
    let [query, index] = args.bind(["query", "index"])?;
    let Some(address) = Address::of(value, None) else { return Ok(false.into()) };
    let (net, index) = (address.net.trunc(), index.given().map(whole_number).transpose()?);
    let Some(query) = query.given().filter(|query| query.as_str() != Some("")) else {
        return Ok(net.to_string().into());
    };
    let Ok(prefix) = query.text()?.parse::<u8>() else {
        let outer = Address::required(query)?;
        if !outer.net.contains(&net) {
            fail!("{net} is not in the subnet {}", outer.net);
        }
        return Ok(((address.first() - outer.first()) / address.span().saturating_add(1) + 1).to_string().into());
    };
    if address.span() == 0 {
        let step = index.unwrap_or(0);
        let prefix = step.saturating_add(if step < 0 { net.prefix_len() } else { prefix }.into());
        return Ok(or_false(prefix.try_into().ok().and_then(|bits| Some(IpNet::new(net.addr(), bits).ok()?.trunc()))));
    }
    let (Some(extra), Some(rest)) = (prefix.checked_sub(net.prefix_len()), net.max_prefix_len().checked_sub(prefix))
    else {
        fail!("{net} has no subnets of the prefix {prefix}");
    };
    let power = |bits: u8| 2_i128.checked_pow(bits.into()).ok_or_else(overflow);
    let Some(index) = index else { return Ok(power(extra)?.to_string().into()) };
    let start = index.checked_mul(power(rest)?).and_then(|offset| address.nth(offset));
    Ok(or_false(start.map(|start| format!("{start}/{prefix}"))))
}

pub fn holds_network(value: &Value, args: Args, usable_only: bool) -> Result<Value> {
    let inner = args.one("test")?;
    let is_usable = || {
        let (inner, (first, last)) = (Address::of(&inner, None)?, Address::of(value, None)?.usable()?);
        Some(first <= inner.first() && inner.last() <= last)
    };
    Ok((encloses(value, &inner) && (!usable_only || is_usable() == Some(true))).into())
}

pub fn reduce_on_network(value: &Value, args: Args) -> Result<Value> {
    let network = args.one("network")?;
    Ok(list(value.items()?.into_iter().filter(|item| encloses(&network, item))))
}

pub fn merge(value: &Value, args: Args) -> Result<Value> {
    let [action] = args.bind(["action"])?;
    let networks = value.items()?.iter().map(|item| Ok(Address::required(item)?.net)).collect::<Result<Vec<_>>>()?;
    if action.choice(&["merge", "span"])? == "merge" {
        return Ok(list(IpNet::aggregate(&networks).iter().map(IpNet::to_string)));
    }
    let mut wider = std::iter::successors(networks.first().map(IpNet::trunc), IpNet::supernet);
    match wider.find(|outer| networks.iter().all(|net| outer.contains(net))) {
        None if !networks.is_empty() => Err(fault("the list mixes IPv4 and IPv6")),
        span => Ok(span.map(|span| span.to_string()).into()),
    }
}
