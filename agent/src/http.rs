//! HTTP and HTTPS, with the machine's own names, certificate authorities and proxies.

mod tls;
mod trust;

use std::io::{self, Read};
use std::sync::Arc;

use ureq::config::{Config, ConfigBuilder};
use ureq::http::{self, Uri};
use ureq::typestate::AgentScope;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{ConnectProxyConnector, Connector, NextTimeout, TcpConnector};
use ureq::{Agent, Proxy, ProxyProtocol, ResponseExt};

use crate::machine::variable;
use crate::protocol::{HttpRequest, HttpResponse, Refusal};
use crate::refusal::Context;
use crate::{Cancel, Machine, network, wire};

const MAX_REDIRECTS: u32 = 10;
const MAX_ADDRESSES: usize = 16;

pub fn exchange(machine: &Machine, request: &HttpRequest, cancel: &Cancel) -> Result<HttpResponse, Refusal> {
    let config =
        if request.is_patient { patient(request) } else { Config::builder().timeout_global(Some(request.timeout)) };
    let (response, body) = send(machine, request, config)?;
    let body = wire::read_payload(cancel.guard(body)).doing("read the answer of", shown(&request.url))?;
    Ok(HttpResponse { body, ..response })
}

/// The head of the response, and its body still to be read. It may take any time while it keeps coming.
pub fn download(machine: &Machine, request: &HttpRequest) -> Result<(HttpResponse, impl Read + use<>), Refusal> {
    let (head, body) = send(machine, request, patient(request))?;
    let total = head.headers.iter().find(|(name, _)| name == "content-length").and_then(|(_, size)| size.parse().ok());
    Ok((head, machine.arrivals.count(&request.url, total, body)))
}

fn patient(request: &HttpRequest) -> ConfigBuilder<AgentScope> {
    let stall = Some(request.timeout);
    let config = Config::builder().timeout_resolve(stall).timeout_connect(stall);
    config.timeout_per_read(stall).timeout_per_write(stall)
}

impl HttpResponse {
    /// The standard's words for the status.
    pub fn reason(&self) -> &'static str {
        http::StatusCode::from_u16(self.status).ok().and_then(|status| status.canonical_reason()).unwrap_or("Unknown")
    }
}

/// The address without the credentials that it may hold.
pub fn shown(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", authority.rfind('@').map_or(rest, |at| &rest[at + 1..]))
}

fn send(
    machine: &Machine,
    request: &HttpRequest,
    config: ConfigBuilder<AgentScope>,
) -> Result<(HttpResponse, impl Read + use<>), Refusal> {
    let failed = |error: ureq::Error| {
        let reason = if let ureq::Error::Io(inner) = error { inner.to_string() } else { error.to_string() };
        Refusal::other(format!("cannot reach {}: {reason}", shown(&request.url)))
    };
    let config = config
        .http_status_as_error(false)
        .allow_non_standard_methods(true)
        .max_redirects(if request.follow_redirects { MAX_REDIRECTS } else { 0 })
        .user_agent("quorate")
        .proxy(proxy(request).map_err(failed)?);
    let tls = tls::Tls(Arc::new(trust::client_config(machine, request)?));
    let connector = ().chain(ConnectProxyConnector::default()).chain(TcpConnector::default()).chain(tls);
    let agent = Agent::with_parts(config.build(), connector, MachineResolver);
    let response = run(&agent, request).map_err(failed)?;
    let headers = response.headers().iter();
    let head = HttpResponse {
        status: response.status().as_u16(),
        url: response.get_uri().to_string(),
        headers: headers
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()))
            .collect(),
        body: Vec::new(),
    };
    Ok((head, response.into_body().into_reader()))
}

fn run(agent: &Agent, request: &HttpRequest) -> Result<http::Response<ureq::Body>, ureq::Error> {
    let head = http::Request::builder().method(request.method.as_str()).uri(&request.url);
    let head = request.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
    // These methods state a length even when it is zero; many servers insist.
    if request.body.is_empty() && !["POST", "PUT", "PATCH"].contains(&request.method.as_str()) {
        agent.run(head.body(())?)
    } else {
        agent.run(head.body(request.body.as_slice())?)
    }
}

fn proxy(request: &HttpRequest) -> Result<Option<Proxy>, ureq::Error> {
    let setting = |name: &str| {
        let found =
            variable(&request.environment, name).or_else(|| variable(&request.environment, &name.to_uppercase()));
        found.filter(|value| request.use_proxy && !value.is_empty())
    };
    let Some(address) = setting(if is_secure(request) { "https_proxy" } else { "http_proxy" }) else { return Ok(None) };
    let parsed = Proxy::new(&address)?;
    let mut builder = Proxy::builder(parsed.protocol()).host(parsed.host()).port(parsed.port());
    if let Some(name) = parsed.username() {
        builder = builder.username(name).password(parsed.password().unwrap_or_default());
    }
    for exception in setting("no_proxy").unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty()) {
        // A domain stands for itself and for everything below it.
        let domain = exception.trim_start_matches('.');
        builder = builder.no_proxy(domain).no_proxy(&format!(".{domain}"));
    }
    let proxy = builder.build()?;
    match proxy.protocol() {
        ProxyProtocol::Http | ProxyProtocol::Https => Ok(Some(proxy)),
        _ if request.url.parse().is_ok_and(|target| proxy.is_no_proxy(&target)) => Ok(None),
        _ => Err(io::Error::other("the proxy must be one for HTTP or HTTPS, not SOCKS").into()),
    }
}

fn is_secure(request: &HttpRequest) -> bool {
    request.url.get(..6).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https:"))
}

#[derive(Debug)]
struct MachineResolver;

impl Resolver for MachineResolver {
    fn resolve(&self, uri: &Uri, _: &Config, timeout: NextTimeout) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host = uri.host().ok_or_else(|| ureq::Error::BadUri("it names no host".into()))?;
        let port = uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
        let mut addresses = self.empty();
        let found = network::resolve(host, port, *timeout.after)?;
        found.into_iter().take(MAX_ADDRESSES).for_each(|address| addresses.push(address));
        Ok(addresses)
    }
}
