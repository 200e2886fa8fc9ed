//! What `uri` and `get_url` share: a request from the task's arguments, followed through
//! authentication and redirects.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::credentials;
use crate::expect_reply;
use crate::host::{FileTime, HttpRequest, HttpResponse, Trust, Write};
use crate::modules::files::Disk;
use crate::modules::{Failure, Parameter, Type};
use crate::url::{Url, last_name};

pub const PARAMETERS: &[Parameter] = &[
    Parameter::new("url", Type::Text, "The address, as the host reaches it.").required(),
    Parameter::new("headers", Type::Map, "Further request headers."),
    Parameter::new("force", Type::Bool, "Asks for a fresh copy, whatever is cached or already there.").default("false"),
    Parameter::new("url_username", Type::Text, "The user for Basic authentication.").aliases(&["user", "username"]),
    Parameter::new("url_password", Type::Text, "The password for it.").aliases(&["password"]).secret(),
    Parameter::new("force_basic_auth", Type::Bool, "Sends them without waiting to be asked.").default("false"),
    Parameter::new("use_netrc", Type::Bool, "Takes credentials from the host's ~/.netrc.").default("true"),
    Parameter::new("use_proxy", Type::Bool, "Obeys `http_proxy`, `https_proxy` and `no_proxy`.").default("true"),
    Parameter::new("validate_certs", Type::Bool, "Checks the server's certificate.").default("true"),
    Parameter::new("client_cert", Type::Text, "A PEM file on the host with the client's certificate."),
    Parameter::new("client_key", Type::Text, "Its key, if that is in another file."),
    Parameter::new("http_agent", Type::Text, "The User-Agent header.").default("ansible-httpget"),
    Parameter::new("unredirected_headers", Type::List, "Headers that do not follow a redirect."),
    Parameter::new("decompress", Type::Bool, "Refuses an answer in gzip; false takes it as it is.").default("true"),
    Parameter::unsupported("ciphers", Type::List),
    Parameter::unsupported("use_gssapi", Type::Bool).default("false"),
];

const MAX_REDIRECTS: usize = 10;

/// The request that the task's [`PARAMETERS`] describe, not yet with credentials.
pub async fn request(disk: &Disk<'_>, method: &str, url: &str) -> Result<HttpRequest, Failure> {
    let args = &disk.call.args;
    let (chain, key) = (disk.optional_path("client_cert").await?, disk.optional_path("client_key").await?);
    let mut request = HttpRequest {
        method: method.into(),
        follow_redirects: false,
        use_proxy: args.flag("use_proxy"),
        client_certificate: chain.map(|chain| (chain.clone(), key.unwrap_or(chain))),
        trust: match args.flag("validate_certs") {
            true => disk.optional_path("ca_path").await?.map_or(Trust::System, Trust::File),
            false => Trust::Anyone,
        },
        ..HttpRequest::get(url.trim(), args.seconds("timeout").max(Duration::from_secs(1)))
    };
    let given = args.map("headers").into_iter().flat_map(|headers| headers.iter());
    request.headers.extend(given.map(|(name, value)| (name.to_string(), value.to_string())));
    default_header(&mut request, "User-Agent", args.required_text("http_agent")?);
    if args.flag("force") {
        default_header(&mut request, "Cache-Control", "no-cache");
    }
    Ok(request)
}

pub fn header<'t>(headers: &'t [(String, String)], name: &str) -> Option<&'t str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

/// Adds a header unless the task gave its own.
pub fn default_header(request: &mut HttpRequest, name: &str, value: &str) {
    if header(&request.headers, name).is_none() {
        request.headers.push((name.into(), value.into()));
    }
}

pub fn only_if_newer_than(request: &mut HttpRequest, time: FileTime) {
    if let Ok(time) = Timestamp::from_second(time.seconds) {
        default_header(request, "If-Modified-Since", &time.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
    }
}

pub fn parse(url: &str) -> Result<Url<'_>, Failure> {
    let parsed =
        Url::parse(url).filter(|url| ["http", "https"].iter().any(|known| url.scheme.eq_ignore_ascii_case(known)));
    parsed.ok_or_else(|| Failure::invalid("the URL must start with http:// or https://"))
}

pub struct Exchange {
    pub response: HttpResponse,
    pub redirected: bool,
}

/// With `file`, the body goes there and not into the response.
pub async fn exchange(
    disk: &Disk<'_>,
    mut request: HttpRequest,
    follow: bool,
    file: Option<&Path>,
) -> Result<Exchange, Failure> {
    let url = parse(&request.url)?;
    let mut credentials = credentials::find(disk.call, &disk.host, &url).await?;
    request.url = url.without_user_info();
    if let Some(credentials) = credentials.take_if(|credentials| credentials.unasked) {
        default_header(&mut request, "Authorization", &credentials.header);
    }
    for redirects in 0..=MAX_REDIRECTS {
        let mut response = send(disk, &request, file).await?;
        let asks =
            header(&response.headers, "www-authenticate").is_some_and(|way| way.to_lowercase().contains("basic"));
        if let Some(credentials) = credentials.take_if(|_| response.status == 401 && asks) {
            default_header(&mut request, "Authorization", &credentials.header);
            response = send(disk, &request, file).await?;
        }
        let is_redirect = follow && matches!(response.status, 301..=303 | 307 | 308);
        let Some(location) = header(&response.headers, "location").filter(|_| is_redirect) else {
            if disk.call.args.flag("decompress") && header(&response.headers, "content-encoding") == Some("gzip") {
                return Err(Failure::new(
                    "the answer is in gzip, which Quorate cannot unpack yet; set `decompress: false`",
                ));
            }
            return Ok(Exchange { response: HttpResponse { url: request.url, ..response }, redirected: redirects > 0 });
        };
        if !redirect(&mut request, response.status, location, disk.call.args.texts("unredirected_headers"))? {
            credentials = None;
        }
    }
    Err(Failure::new(format!("more than {MAX_REDIRECTS} redirects")))
}

/// Turns `request` into the next one. Returns whether credentials may go along.
fn redirect(request: &mut HttpRequest, status: u16, location: &str, mut dropped: Vec<String>) -> Result<bool, Failure> {
    let from = parse(&request.url)?;
    let next = from.join(location);
    let to = parse(&next)?;
    let is_trusted =
        to.origin() == from.origin() || to.scheme == "https" && from.scheme == "http" && to.host() == from.host();
    if !is_trusted {
        dropped.extend(["authorization", "cookie", "host"].map(Into::into));
    }
    if status < 307 && request.method != "HEAD" {
        (request.method, request.body) = ("GET".into(), Vec::new());
        dropped.extend(["content-length", "content-type"].map(Into::into));
    }
    request.headers.retain(|(name, _)| !dropped.iter().any(|other| other.eq_ignore_ascii_case(name)));
    request.url = to.without_user_info();
    Ok(is_trusted)
}

async fn send(disk: &Disk<'_>, request: &HttpRequest, file: Option<&Path>) -> Result<HttpResponse, Failure> {
    let write = match file {
        Some(path) => Write::Fetch { request: request.clone(), path: path.into() },
        None if matches!(request.method.as_str(), "GET" | "HEAD") => {
            return Ok(disk.host.http(request.clone()).await?);
        }
        None => Write::Http(request.clone()),
    };
    let reply = disk.call.prepare(write).await?.ok_or_else(|| Failure::new("check mode holds this request back"))?;
    Ok(expect_reply!(reply, Http)?)
}

/// The `msg` of a result.
pub fn summary(response: &HttpResponse) -> String {
    match response.status {
        200..300 => format!("OK ({} bytes)", header(&response.headers, "content-length").unwrap_or("unknown")),
        status => format!("HTTP Error {status}: {}", response.reason()),
    }
}

/// The name to save under. The server may suggest one, but never a path.
pub fn file_name(response: &HttpResponse) -> Result<&str, Failure> {
    let parts = header(&response.headers, "content-disposition").unwrap_or_default().split(';');
    let suggested =
        parts.filter_map(|part| part.trim().strip_prefix("filename=")).map(|name| last_name(name.trim_matches('"')));
    let names = suggested.chain([parse(&response.url)?.file_name()]);
    Ok(names.into_iter().find(|name| !matches!(*name, "" | "." | "..")).unwrap_or("index.html"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_with_their_server_and_only_307_keeps_the_body() {
        for (status, location, method, headers) in [
            (307, "/b", "POST", "Authorization Content-Type"),
            (302, "https://a.test/b", "GET", "Authorization"),
            (308, "http://b.test/", "POST", "Content-Type"),
            (303, "http://a.test:81/", "GET", ""),
        ] {
            let mut request =
                HttpRequest { method: "POST".into(), ..HttpRequest::get("http://a.test/", Duration::ZERO) };
            ["Authorization", "Content-Type", "X-Mine"].iter().for_each(|name| default_header(&mut request, name, "x"));
            redirect(&mut request, status, location, vec!["x-mine".into()]).unwrap();
            let kept: Vec<&str> = request.headers.iter().map(|(name, _)| name.as_str()).collect();
            assert_eq!((request.method.as_str(), kept.join(" ").as_str()), (method, headers));
        }
    }

    #[test]
    fn a_server_cannot_choose_the_folder() {
        for (disposition, expected) in [("attachment; filename=\"../../x\"", "x"), ("a; filename=..", "b"), ("", "b")] {
            let headers = vec![("content-disposition".into(), disposition.into())];
            let response = HttpResponse { status: 200, url: "http://a.test/b?c".into(), headers, body: Vec::new() };
            assert_eq!(file_name(&response).unwrap(), expected);
        }
    }
}
