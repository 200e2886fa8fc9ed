//! The kernel's table of TCP connections, for `wait_for` with `state: drained`.

use std::net::IpAddr;

/// In the order of their numbers, which start at 1.
pub const STATES: [&str; 9] =
    ["ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE", "CLOSE_WAIT", "LAST_ACK"];

#[derive(Debug, PartialEq)]
pub struct Connection {
    pub local: (IpAddr, u16),
    pub peer: IpAddr,
    pub state: &'static str,
}

/// Reads /proc/net/tcp or tcp6. Listening sockets are left out.
pub fn parse(table: &str) -> impl Iterator<Item = Connection> {
    table.lines().filter_map(|line| {
        let [_, local, peer, state, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
        let state = STATES.get(usize::from_str_radix(state, 16).ok()?.checked_sub(1)?)?;
        Some(Connection { local: endpoint(local)?, peer: endpoint(peer)?.0, state })
    })
}

/// The address is printed as 32-bit words in the CPU's order, which wherever the agent runs is little-endian.
fn endpoint(text: &str) -> Option<(IpAddr, u16)> {
    let (address, port) = text.split_once(':')?;
    let mut bytes = hex::decode(address).ok()?;
    bytes.chunks_mut(4).for_each(<[u8]>::reverse);
    let address =
        <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from).or(<[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from));
    Some((address.ok()?.to_canonical(), u16::from_str_radix(port, 16).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_families_and_skips_listeners() {
        let table = "sl local rem st\n0: 00000000:0050 00000000:0000 0A 0\n\
                     1: 0000000000000000FFFF00000100007F:0050 0000000000000000FFFF0000070200C0:D431 01 0";
        let expected =
            Connection { local: ([127, 0, 0, 1].into(), 80), peer: [192, 0, 2, 7].into(), state: "ESTABLISHED" };
        assert_eq!(parse(table).collect::<Vec<_>>(), [expected]);
    }
}
