//! Host names as inventories write them: `web[01:20].example.com:2222`.

use std::net::Ipv6Addr;

use crate::source::Diagnostic;

const MAX_HOSTS: usize = 1_000_000;
const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The host and port of a valid address. An IPv6 address takes a port only inside brackets.
pub fn parse(text: &str) -> Option<(&str, Option<i64>)> {
    let with_port = text.rsplit_once(':').and_then(|(host, port)| {
        let port = port.bytes().all(|byte| byte.is_ascii_digit()).then(|| port.parse().ok())??;
        let host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(bracketed) => bracketed,
            None if without_ranges(host)?.contains(':') => return None,
            None => host,
        };
        Some((host, Some(port).filter(|port| *port != 0)))
    });
    let (host, port) = with_port.unwrap_or((text, None));
    let plain = without_ranges(host)?;
    let is_label = |label: &str| {
        let is_name = label.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
        is_name && !label.starts_with('-') && label.ends_with(char::is_alphanumeric)
    };
    (plain.split('.').all(is_label) || plain.parse::<Ipv6Addr>().is_ok()).then_some((host, port))
}

/// As [`parse`], where any other text is a name as it stands.
pub fn split_port(text: &str) -> (&str, Option<i64>) {
    parse(text).unwrap_or((text, None))
}

/// The text with `0` for each range; `None` if brackets hold anything else.
fn without_ranges(mut text: &str) -> Option<String> {
    let mut plain = String::new();
    while let Some((head, rest)) = text.split_once('[') {
        let (range, tail) = rest.split_once(']')?;
        let is_bound = |bound: &str| !bound.is_empty() && bound.chars().all(char::is_alphanumeric);
        if !(2..=3).contains(&range.split(':').count()) || !range.split(':').all(is_bound) {
            return None;
        }
        plain.extend([head, "0"]);
        text = tail;
    }
    Some(plain + text)
}

/// Every name that the ranges in `pattern` stand for.
pub fn expand(pattern: &str) -> Result<Vec<String>, Diagnostic> {
    let mistake = |reason| {
        Diagnostic::new(format!("this host range {reason}")).help("write it as [1:9], [01:20], [a:f] or [1:9:2]")
    };
    let mut names = vec![String::new()];
    let mut rest = pattern;
    while let Some((head, after)) = rest.split_once('[') {
        let (range, tail) = after.split_once(']').ok_or_else(|| mistake("has no closing bracket"))?;
        let items = range_items(range, MAX_HOSTS / names.len().max(1)).map_err(mistake)?;
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{head}{item}"))).collect();
        rest = tail;
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn range_items(range: &str, most: usize) -> Result<Vec<String>, &'static str> {
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err("needs a start and an end"),
    };
    let first = if first.is_empty() { "0" } else { first };
    let step = step.parse().ok().filter(|step| *step > 0).ok_or("needs a step of 1 or more")?;
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    let letter = |bound: &str| LETTERS.find(bound).filter(|_| bound.len() == 1);
    let items: Vec<String> = match (letter(first).zip(letter(last)), first.parse::<u64>(), last.parse()) {
        (Some((from, to)), ..) if from > to => return Err("ends before it starts"),
        (Some((from, to)), ..) => LETTERS[from..=to].chars().step_by(step).map(String::from).collect(),
        _ if width > 0 && last.len() != width => return Err("is padded with zeros, so both ends need the same length"),
        (_, Ok(from), Ok(to)) => {
            (from..=to).step_by(step).take(most + 1).map(|n| format!("{n:00$}", width.min(64))).collect()
        }
        _ => return Err("needs two numbers or two letters"),
    };
    if items.len() > most { Err("stands for more than a million hosts") } else { Ok(items) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_split_from_valid_addresses_only() {
        let table = [
            ("web:22", Some(("web", Some(22)))),
            ("w[1:3].a:22", Some(("w[1:3].a", Some(22)))),
            ("10.0.0.[1:9]", Some(("10.0.0.[1:9]", None))),
            ("fe80::22", Some(("fe80::22", None))),
            ("[fe80::1]:22", Some(("fe80::1", Some(22)))),
            ("web:db", None),
            ("web[0]", None),
            ("web*:22", None),
        ];
        for (text, expected) in table {
            assert_eq!(parse(text), expected, "{text}");
        }
    }

    #[test]
    fn ranges_expand() {
        let table = [("w[08:10]", "w08 w09 w10"), ("[1:7:3]", "1 4 7"), ("r[:1][y:A]", "r0y r0z r0A r1y r1z r1A")];
        for (pattern, expected) in table {
            assert_eq!(expand(pattern).unwrap().join(" "), expected);
        }
        for pattern in ["w[1]", "w[1:", "w[1:]", "w[01:100]", "w[c:a]", "w[1:9:0]", "w[a:9]", "w[1:9999][1:9999]"] {
            assert!(expand(pattern).is_err(), "{pattern}");
        }
    }
}
