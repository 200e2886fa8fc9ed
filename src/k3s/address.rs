//! Host addresses in URLs.

/// An IPv6 address needs brackets.
pub fn in_url(address: &str) -> String {
    if address.contains(':') { format!("[{address}]") } else { address.into() }
}

/// The address in a URL such as `https://[fd00::1]:2380`.
pub fn of_url(url: &str) -> Option<&str> {
    let (address, _port) = url.split_once("://")?.1.rsplit_once(':')?;
    Some(address.trim_matches(['[', ']']))
}
