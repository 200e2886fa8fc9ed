//! Host names and TCP connections.

use std::io::{self, Read};
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use crate::protocol::{Process, Refusal};
use crate::refusal::Context;
use crate::{Cancel, Machine, process};

const LONGEST_GREETING: usize = 1 << 16;
const PAUSE: Duration = Duration::from_millis(100);

pub fn connect(host: &str, port: u16, timeout: Duration) -> Result<TcpStream, Refusal> {
    let attempt = || {
        let mut last = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in resolve(host, port, timeout)? {
            last = last.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        last
    };
    attempt().doing("connect to", format_args!("{host} port {port}"))
}

pub fn greeting(host: &str, port: u16, timeout: Duration) -> Result<Vec<u8>, Refusal> {
    let mut stream = connect(host, port, timeout)?;
    let (mut heard, mut buffer, started) = (Vec::new(), [0; 4096], Instant::now());
    while heard.len() < LONGEST_GREETING && started.elapsed() < timeout {
        let wait = if heard.is_empty() { timeout } else { PAUSE };
        match stream.set_read_timeout(Some(wait)).and_then(|()| stream.read(&mut buffer)) {
            Ok(count @ 1..) => heard.extend_from_slice(&buffer[..count]),
            _ => break,
        }
    }
    Ok(heard)
}

/// At least one address.
pub fn resolve(host: &str, port: u16, timeout: Duration) -> io::Result<Vec<SocketAddr>> {
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let addresses: Vec<SocketAddr> = match host.parse::<IpAddr>() {
        Ok(address) => vec![(address, port).into()],
        // A static C library cannot load the machine's name services.
        Err(_) if cfg!(target_feature = "crt-static") => {
            ask_getent(host, timeout)?.into_iter().map(|address| (address, port).into()).collect()
        }
        Err(_) => (host, port).to_socket_addrs()?.collect(),
    };
    if addresses.is_empty() {
        Err(io::Error::other(format!("the name {host} does not resolve")))
    } else {
        Ok(addresses)
    }
}

fn ask_getent(host: &str, timeout: Duration) -> io::Result<Vec<IpAddr>> {
    // No name starts so, and not every `getent` knows `--`.
    if host.starts_with('-') {
        return Ok(Vec::new());
    }
    let getent = Process::new(["getent", "ahosts", host]).within(timeout);
    let output = process::run(&Machine::new("/".into()), &getent, &Cancel::default());
    let listing = output.map_err(|refusal| io::Error::other(refusal.message))?.stdout_text();
    let mut addresses: Vec<IpAddr> =
        listing.lines().filter_map(|line| line.split_whitespace().next()?.parse().ok()).collect();
    addresses.dedup();
    Ok(addresses)
}
