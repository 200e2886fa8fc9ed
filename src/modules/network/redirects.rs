//! Which redirects are followed, and what goes along.

use super::web::{default_header, header, parse};
use crate::host::{HttpRequest, HttpResponse};
use crate::modules::Failure;
use crate::value::Map;

pub const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    All,
    /// For GET and HEAD.
    Safe,
    /// As Python's library does: also for a POST that turns into a GET.
    Usual,
    Never,
}

impl Follow {
    /// Where the next request goes, if there is to be one.
    pub fn location<'r>(self, method: &str, response: &'r HttpResponse) -> Option<&'r str> {
        let is_followed = match (self, method, response.status) {
            (Self::Never, ..) => false,
            (Self::Usual, "POST", status) => matches!(status, 301..=303),
            (Self::All, _, status) | (_, "GET" | "HEAD", status) => matches!(status, 301..=303 | 307 | 308),
            _ => false,
        };
        header(&response.headers, "location").filter(|_| is_followed)
    }
}

/// Turns `request` into the next one. Returns whether credentials and cookies may go along.
pub fn advance(
    request: &mut HttpRequest,
    status: u16,
    location: &str,
    mut dropped: Vec<String>,
) -> Result<bool, Failure> {
    let from = parse(&request.url)?;
    let next = from.join(location);
    let to = parse(&next)?;
    let is_trusted =
        to.origin() == from.origin() || to.scheme == "https" && from.scheme == "http" && to.host() == from.host();
    if !is_trusted {
        dropped.extend(["authorization", "cookie", "host"].map(Into::into));
    }
    if status < 307 {
        if request.method == "POST" || status != 301 && request.method != "HEAD" {
            request.method = "GET".into();
        }
        request.body = Vec::new();
        dropped.extend(["content-length", "content-type"].map(Into::into));
    }
    request.headers.retain(|(name, _)| !dropped.iter().any(|other| other.eq_ignore_ascii_case(name)));
    request.url = to.without_user_info();
    Ok(is_trusted)
}

/// The cookies that one server has set.
#[derive(Default)]
pub struct Cookies(pub Map);

impl Cookies {
    pub fn take_from(&mut self, response: &HttpResponse) {
        let set = response.headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        self.0.update(&set.filter_map(|(_, cookie)| cookie.split(';').next()?.trim().split_once('=')).collect());
    }

    pub fn line(&self) -> String {
        self.0.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
    }

    pub fn add_to(&self, request: &mut HttpRequest) {
        if !self.0.is_empty() {
            default_header(request, "Cookie", &self.line());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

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
            advance(&mut request, status, location, vec!["x-mine".into()]).unwrap();
            let kept: Vec<&str> = request.headers.iter().map(|(name, _)| name.as_str()).collect();
            assert_eq!((request.method.as_str(), kept.join(" ").as_str()), (method, headers));
        }
    }
}
