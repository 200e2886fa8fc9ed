//! What `uri` and `get_url` share: a request from the task's arguments, followed through
//! authentication and redirects.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::redirects::{self, Cookies, Follow, MAX_REDIRECTS};
use super::{credentials, gzip};
use crate::expect_reply;
use crate::host::{FileTime, HttpRequest, HttpResponse, Trust, Write};
use crate::modules::files::Disk;
use crate::modules::{Failure, Parameter, Type};
use crate::url::{Url, last_name};

pub const PARAMETERS: &[Parameter] = &[
    Parameter::new("url", Type::Text, "The address, as the host reaches it. `ftp://` is not built in.")
        .required()
        .unsupported_when(|url| url.as_str().is_some_and(is_ftp)),
    Parameter::new("headers", Type::Map, "Further request headers."),
    Parameter::new("force", Type::Bool, "Asks for a fresh copy, whatever is cached or already there.").default("false"),
    Parameter::new("url_username", Type::Text, "The user for Basic or Digest authentication.")
        .aliases(&["user", "username"]),
    Parameter::new("url_password", Type::Text, "The password for it.").aliases(&["password"]).secret(),
    Parameter::new("force_basic_auth", Type::Bool, "Sends them without waiting to be asked.").default("false"),
    Parameter::new("use_netrc", Type::Bool, "Takes credentials from the host's ~/.netrc.").default("true"),
    Parameter::new("use_proxy", Type::Bool, "Obeys `http_proxy`, `https_proxy` and `no_proxy`.").default("true"),
    Parameter::new("validate_certs", Type::Bool, "Checks the server's certificate.").default("true"),
    Parameter::new("client_cert", Type::Text, "A PEM file on the host with the client's certificate."),
    Parameter::new("client_key", Type::Text, "Its key, if that is in another file."),
    Parameter::new("http_agent", Type::Text, "The User-Agent header.").default("ansible-httpget"),
    Parameter::new("unredirected_headers", Type::List, "Headers that do not follow a redirect."),
    Parameter::new("decompress", Type::Bool, "Unpacks an answer that comes in gzip.").default("true"),
    Parameter::unsupported("ciphers", Type::List),
    Parameter::unsupported("use_gssapi", Type::Bool).default("false"),
];

/// The request that the task's [`PARAMETERS`] describe, not yet with credentials.
pub async fn request(disk: &Disk<'_>, method: &str, url: &str) -> Result<HttpRequest, Failure> {
    let args = &disk.call.args;
    let (chain, key) = (disk.optional_path("client_cert").await?, disk.optional_path("client_key").await?);
    let mut request = HttpRequest {
        method: method.into(),
        is_patient: true,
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

pub fn is_ftp(url: &str) -> bool {
    Url::parse(url.trim()).is_some_and(|url| url.scheme.eq_ignore_ascii_case("ftp"))
}

pub fn parse(url: &str) -> Result<Url<'_>, Failure> {
    let parsed =
        Url::parse(url).filter(|url| ["http", "https"].iter().any(|known| url.scheme.eq_ignore_ascii_case(known)));
    parsed.ok_or_else(|| Failure::invalid("the URL must start with http:// or https://"))
}

pub struct Exchange {
    pub response: HttpResponse,
    pub redirected: bool,
    pub cookies: Cookies,
}

/// With `file`, the body goes there and not into the response.
pub async fn exchange(
    disk: &Disk<'_>,
    mut request: HttpRequest,
    follow: Follow,
    file: Option<&Path>,
) -> Result<Exchange, Failure> {
    let (args, url) = (&disk.call.args, parse(&request.url)?);
    let (mut credentials, unproxied) =
        tokio::try_join!(credentials::find(disk.call, &disk.host, &url), unproxied_servers(disk))?;
    request.url = url.without_user_info();
    if let Some(credentials) = credentials.take_if(|credentials| credentials.unasked) {
        default_header(&mut request, "Authorization", &credentials.basic());
    }
    let mut cookies = Cookies::default();
    for redirects in 0..=MAX_REDIRECTS {
        let prepared = |cookies: &Cookies| {
            let is_direct =
                Url::parse(&request.url).is_some_and(|url| unproxied.iter().any(|own| own == url.authority));
            let mut hop = HttpRequest { use_proxy: request.use_proxy && !is_direct, ..request.clone() };
            cookies.add_to(&mut hop);
            hop
        };
        let mut response = send(disk, prepared(&cookies), file).await?;
        cookies.take_from(&response);
        if let Some(answer) = credentials.as_ref().map_or(Ok(None), |known| known.answer(&request, &response))? {
            let mut again = prepared(&cookies);
            default_header(&mut again, "Authorization", &answer);
            response = send(disk, again, file).await?;
            cookies.take_from(&response);
        }
        let Some(location) = follow.location(&request.method, &response) else {
            let coding = header(&response.headers, "content-encoding").unwrap_or_default();
            if args.flag("decompress") && coding.eq_ignore_ascii_case("gzip") {
                gzip::unpack(disk, &mut response, file).await?;
            }
            response.url = request.url;
            return Ok(Exchange { response, redirected: redirects > 0, cookies });
        };
        if !redirects::advance(&mut request, response.status, location, args.texts("unredirected_headers"))? {
            (credentials, cookies) = Default::default();
        }
    }
    Err(Failure::new(format!("more than {MAX_REDIRECTS} redirects")))
}

/// The entries of `no_proxy`. The carriers obey it too, but none of them knows `host:port`.
async fn unproxied_servers(disk: &Disk<'_>) -> Result<Vec<String>, Failure> {
    let variables = disk.host.variables().await?;
    let list = ["no_proxy", "NO_PROXY"].iter().find_map(|name| variables.iter().rev().find(|(own, _)| own == name));
    Ok(list.into_iter().flat_map(|(_, list)| list.split(',')).map(|entry| entry.trim().into()).collect())
}

async fn send(disk: &Disk<'_>, request: HttpRequest, file: Option<&Path>) -> Result<HttpResponse, Failure> {
    let write = match file {
        Some(path) => Write::Fetch { request, path: path.into() },
        None if matches!(request.method.as_str(), "GET" | "HEAD") => {
            return Ok(disk.host.http(request).await?);
        }
        None => Write::Http(request),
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
    fn a_server_cannot_choose_the_folder() {
        for (disposition, expected) in [("attachment; filename=\"../../x\"", "x"), ("a; filename=..", "b"), ("", "b")] {
            let headers = vec![("content-disposition".into(), disposition.into())];
            let response = HttpResponse { status: 200, url: "http://a.test/b?c".into(), headers, body: Vec::new() };
            assert_eq!(file_name(&response).unwrap(), expected);
        }
    }
}
