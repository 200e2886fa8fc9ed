//! An IPv4 or IPv6 address with its prefix, as numbers that can be counted with.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use crate::template::fault::{Fault, Result};
use crate::template::object::{Python, Value, View};

/// From IANA's registries of addresses for special purposes.
const NOT_GLOBAL: &[&str] = &[
    "0.0.0.0/8",
    "10.0.0.0/8",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "240.0.0.0/4",
    "::/127",
    "::ffff:0:0/96",
    "64:ff9b:1::/48",
    "100::/64",
    "2001::/23",
    "2001:db8::/32",
    "2002::/16",
    "fc00::/7",
    "fe80::/10",
];
const GLOBAL_ALL_THE_SAME: &[&str] = &[
    "192.0.0.9/32",
    "192.0.0.10/32",
    "2001:1::1/128",
    "2001:1::2/128",
    "2001:3::/32",
    "2001:4:112::/48",
    "2001:20::/28",
    "2001:30::/28",
];

#[derive(Clone, Copy)]
pub struct Address {
    pub net: IpNet,
    /// Whether the prefix was written.
    pub has_prefix: bool,
}

fn number_of(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

impl Address {
    /// Takes `a`, `a/prefix` and `a/netmask`, where `a` may also be a number.
    pub fn parse(text: &str, family: Option<u8>) -> Option<Self> {
        let (address, suffix) = text.split_once('/').map_or((text, None), |(address, suffix)| (address, Some(suffix)));
        let address = match address.parse::<u128>().map(|number| (u32::try_from(number), number)) {
            Ok((Ok(small), _)) if family != Some(128) => Ipv4Addr::from_bits(small).into(),
            Ok((_, large)) => Ipv6Addr::from_bits(large).into(),
            Err(_) => address.parse::<IpAddr>().ok()?,
        };
        let net = match suffix {
            None => IpNet::from(address),
            Some(prefix) if let Ok(prefix) = prefix.parse() => IpNet::new(address, prefix).ok()?,
            Some(mask) => {
                let mask: Ipv4Addr = mask.parse().ok().filter(|_| address.is_ipv4())?;
                IpNet::with_netmask(address, mask.into()).or(IpNet::with_netmask(address, (!mask).into())).ok()?
            }
        };
        family.is_none_or(|bits| bits == net.max_prefix_len()).then_some(Self { net, has_prefix: suffix.is_some() })
    }

    pub fn of(value: &Value, family: Option<u8>) -> Option<Self> {
        match value.view() {
            View::Str(text) => Self::parse(text, family),
            View::Int(number) if number > 0 => Self::parse(&number.to_string(), family),
            _ => None,
        }
    }

    pub fn required(value: &Value) -> Result<Self> {
        Self::of(value, None).ok_or_else(|| Fault::new(format!("'{value}' is not an IP address or network")))
    }

    pub fn number(self) -> u128 {
        number_of(self.net.addr())
    }

    pub fn first(self) -> u128 {
        number_of(self.net.network())
    }

    pub fn last(self) -> u128 {
        number_of(self.net.broadcast())
    }

    /// The number of addresses less one, which always fits.
    pub fn span(self) -> u128 {
        self.last() - self.first()
    }

    /// The first and last address that a host may have. A pair of addresses has no broadcast.
    pub fn usable(self) -> Option<(u128, u128)> {
        match self.span() {
            0 => None,
            1 => Some((self.first(), self.last())),
            _ => Some((self.first() + 1, self.last() - 1)),
        }
    }

    /// Another address of the same family.
    pub fn at(self, number: u128) -> Option<IpAddr> {
        Some(match self.net {
            IpNet::V4(_) => Ipv4Addr::from_bits(number.try_into().ok()?).into(),
            IpNet::V6(_) => Ipv6Addr::from_bits(number).into(),
        })
    }

    /// The network's address at an index, which counts from the end if it is negative.
    pub fn nth(self, index: i128) -> Option<IpAddr> {
        let offset = if index < 0 { self.span().checked_sub(index.unsigned_abs() - 1)? } else { index as u128 };
        self.at(self.first().checked_add(offset).filter(|number| *number <= self.last())?)
    }

    pub fn with_prefix(self, address: IpAddr) -> String {
        format!("{address}/{}", self.net.prefix_len())
    }

    pub fn is_within(self, networks: &[&str]) -> bool {
        networks.iter().filter_map(|network| network.parse::<IpNet>().ok()).any(|net| net.contains(&self.net.addr()))
    }

    pub fn is_private(self) -> bool {
        self.is_within(NOT_GLOBAL) && !self.is_within(GLOBAL_ALL_THE_SAME)
    }

    /// The range for carriers' address translation, which is neither private nor public.
    pub fn is_shared(self) -> bool {
        self.is_within(&["100.64.0.0/10"])
    }
}
