//! URLs, and the address filters of `ansible.utils`.

mod address;
mod ipaddr;
mod subnets;
mod url;

pub use subnets::TESTS as ADDRESS_TESTS;
pub use url::{FILTERS as URL_FILTERS, split_url};

use super::Filters;

pub const ADDRESS_FILTERS: Filters = &[
    ("ipaddr", |value, args| ipaddr::filter(value, args, None)),
    ("ipv4", |value, args| ipaddr::filter(value, args, Some(32))),
    ("ipv6", |value, args| ipaddr::filter(value, args, Some(128))),
    ("ipwrap", ipaddr::wrap),
    ("ipmath", subnets::add),
    ("ipsubnet", subnets::subnet),
    ("nthhost", subnets::nth_host),
    ("next_nth_usable", |value, args| subnets::nth_usable(value, args, 1)),
    ("previous_nth_usable", |value, args| subnets::nth_usable(value, args, -1)),
    ("network_in_network", |value, args| subnets::holds_network(value, args, false)),
    ("network_in_usable", |value, args| subnets::holds_network(value, args, true)),
    ("reduce_on_network", subnets::reduce_on_network),
    ("cidr_merge", subnets::merge),
];
