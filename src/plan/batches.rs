//! How `order` and `serial` split a play's hosts.

use rand::seq::SliceRandom;

use crate::inventory::HostName;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BatchSize {
    /// Zero or less takes all the hosts that are left.
    Hosts(i64),
    Percent(i64),
}

impl BatchSize {
    pub const FORMS: &str = "a number, a percentage or a list of them";

    /// The value of `serial`: one size or a list of them.
    pub fn list(value: &Value) -> Option<Vec<Self>> {
        let one = |value: &Value| match value.as_str().and_then(|text| text.trim().strip_suffix('%')) {
            Some(percent) => percent.trim().parse().ok().map(Self::Percent),
            None => value.to_float().filter(|number| number.is_finite()).map(|number| Self::Hosts(number as i64)),
        };
        value.one_or_many().iter().map(one).collect()
    }

    fn of(self, total: usize) -> Option<usize> {
        let hosts = match self {
            Self::Hosts(hosts) => hosts,
            // In floating point as in Ansible, where 29% of 100 hosts is 28.
            Self::Percent(percent) => match (percent as f64 / 100.0 * total as f64) as i64 {
                0 => 1,
                hosts => hosts,
            },
        };
        usize::try_from(hosts).ok().filter(|hosts| *hosts > 0)
    }
}

/// The last size repeats until no host is left.
pub fn batch_sizes(serial: &[BatchSize], total: usize) -> Vec<usize> {
    let (mut sizes, mut left) = (Vec::new(), total);
    while left > 0 {
        let size = serial
            .get(sizes.len())
            .or(serial.last())
            .and_then(|size| size.of(total))
            .map_or(left, |size| size.min(left));
        sizes.push(size);
        left -= size;
    }
    sizes
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Order {
    #[default]
    Inventory,
    ReverseInventory,
    Sorted,
    ReverseSorted,
    Shuffle,
}

impl Order {
    pub const NAMES: &str = "inventory, reverse_inventory, sorted, reverse_sorted or shuffle";

    pub fn named(name: &Value) -> Option<Self> {
        Some(match name.as_str()? {
            "inventory" => Self::Inventory,
            "reverse_inventory" => Self::ReverseInventory,
            "sorted" => Self::Sorted,
            "reverse_sorted" => Self::ReverseSorted,
            "shuffle" => Self::Shuffle,
            _ => return None,
        })
    }

    pub fn apply(self, hosts: &mut [HostName]) {
        match self {
            Self::Inventory => {}
            Self::ReverseInventory => hosts.reverse(),
            Self::Sorted => hosts.sort(),
            Self::ReverseSorted => hosts.sort_by(|a, b| b.cmp(a)),
            Self::Shuffle => hosts.shuffle(&mut rand::rng()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::BatchSize::{Hosts, Percent};
    use super::*;

    #[test]
    fn sizes_as_ansible_makes_them() {
        let table: [(&[BatchSize], usize, &[usize]); 6] = [
            (&[], 3, &[3]),
            (&[Percent(50)], 7, &[3, 3, 1]),
            (&[Percent(1)], 2, &[1, 1]),
            (&[Hosts(1), Percent(30), Percent(100)], 7, &[1, 2, 4]),
            (&[Hosts(2), Hosts(0)], 7, &[2, 5]),
            (&[Percent(29), Hosts(-1)], 100, &[28, 72]),
        ];
        for (serial, total, sizes) in table {
            assert_eq!(batch_sizes(serial, total), sizes, "{serial:?} of {total}");
        }
    }

    proptest! {
        #[test]
        fn every_host_is_in_exactly_one_batch(
            serial in prop::collection::vec(prop_oneof![any::<i64>().prop_map(Hosts), (-5..9i64).prop_map(Hosts), (-5..300i64).prop_map(Percent)], 0..5),
            total in 0..300usize,
        ) {
            let sizes = batch_sizes(&serial, total);
            prop_assert_eq!(sizes.iter().sum::<usize>(), total);
            prop_assert!(!sizes.contains(&0));
        }

        #[test]
        fn only_the_last_batch_is_smaller_than_asked(asked in prop::collection::vec(1..9usize, 1..5), total in 1..300usize) {
            let serial: Vec<_> = asked.iter().map(|size| Hosts(*size as i64)).collect();
            let sizes = batch_sizes(&serial, total);
            for (index, size) in sizes.iter().enumerate() {
                let limit = asked[index.min(asked.len() - 1)];
                prop_assert!(*size == limit || *size < limit && index + 1 == sizes.len());
            }
        }

        #[test]
        fn a_percentage_never_rounds_up_past_one_host(percent in 0..=100i64, total in 1..300usize) {
            for size in batch_sizes(&[Percent(percent)], total) {
                prop_assert!(size == 1 || size * 100 <= total * percent as usize);
            }
        }
    }
}
