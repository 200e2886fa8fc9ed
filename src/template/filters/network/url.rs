//! URLs as Python's `urllib.parse` cuts and quotes them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::filters::Filters;
use crate::template::object::{Python, Value, View, dict};
use crate::value::bytes_from_text;

pub const FILTERS: Filters = &[
    ("urlsplit", urlsplit),
    ("urlencode", urlencode),
    ("urldecode", |text, args| args.none(percent_decode_str(&text.string()?.replace('+', " ")).decode_utf8_lossy())),
];

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

/// The scheme, authority, path, query and fragment.
pub fn split_url(url: &str) -> [&str; 5] {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    };
    let (scheme, rest) = url.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", url));
    let (rest, fragment) = rest.split_once('#').unwrap_or((rest, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
    [scheme, authority, path, query, fragment]
}

fn urlsplit(url: &Value, args: Args) -> Result<Value> {
    let [wanted] = args.bind(["query"])?;
    let [scheme, authority, path, query, fragment] = split_url(url.string()?);
    let (login, address) = authority.rsplit_once('@').map_or((None, authority), |(login, rest)| (Some(login), rest));
    let (host, port) = match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => address.split_once(':').unwrap_or((address, "")),
    };
    let port = match port.parse::<u16>() {
        Err(_) if !port.is_empty() => fail!("the port is not a number from 0 to 65535"),
        port => port.ok(),
    };
    let parts = dict::<_, Value>([
        ("fragment", fragment.into()),
        ("hostname", Some(host.to_lowercase()).filter(|host| !host.is_empty()).into()),
        ("netloc", authority.into()),
        ("password", login.and_then(|login| Some(login.split_once(':')?.1)).into()),
        ("path", path.into()),
        ("port", port.into()),
        ("query", query.into()),
        ("scheme", scheme.to_lowercase().into()),
        ("username", login.and_then(|login| login.split(':').next()).into()),
    ]);
    match wanted.string_or("")?.as_str() {
        "" => Ok(parts),
        name if let Some(part) = parts.mapping()?.field(name)? => Ok(part),
        name => fail!("a URL has no part '{name}'"),
    }
}

fn urlencode(value: &Value, args: Args) -> Result<Value> {
    let quote = |value: &Value, set| value.text().map(|text| percent_encode(&bytes_from_text(&text), set).to_string());
    let pairs: Vec<Vec<Value>> = match value.view() {
        View::Dict(dict) => dict.entries()?.into_iter().map(|(name, value)| vec![name, value]).collect(),
        View::List(_) => value.items()?.iter().map(Python::items).collect::<Result<_>>()?,
        _ => return args.none(quote(value, IN_PATH)?),
    };
    let parameter = |pair: &Vec<Value>| match &pair[..] {
        [name, value] => Ok(format!("{}={}", quote(name, IN_QUERY)?, quote(value, IN_QUERY)?).replace("%20", "+")),
        _ => fail!("it takes text, a dictionary or a list of pairs"),
    };
    args.none(pairs.iter().map(parameter).collect::<Result<Vec<_>>>()?.join("&"))
}
