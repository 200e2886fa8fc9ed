//! Lookups into the controller's environment, its commands and the network.

use std::process::{Command, Stdio};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use quorate_agent::protocol::{HttpRequest, HttpResponse, Read, Reply, Request, Trust};
use quorate_agent::{Cancel, Machine};

use super::{flag, for_each_term, option};
use crate::modules::network::redirects::{Follow, MAX_REDIRECTS, advance};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, fault};
use crate::template::file::playbook_dir;
use crate::template::object::{Data, Python, Value};
use crate::template::python::strings;
use crate::template::scope::Scope;
use crate::url::Url;
use crate::value::text_from_bytes;
use crate::{files, netrc};

const AUTHORIZATION: &str = "Authorization";

pub fn environment(mut args: Args) -> Result<Vec<Value>> {
    let default = args.take("default").or("");
    for_each_term(args, |term| {
        let value = std::env::var_os(term.split_whitespace().next().unwrap_or_default());
        Ok(vec![value.map_or_else(|| default.clone(), |value| text_from_bytes(value.as_encoded_bytes()).into())])
    })
}

fn output_of(scope: &Scope, command: &str) -> Result<String> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).current_dir(playbook_dir(scope)).stdin(Stdio::null());
    let (status, output) = scope.engine().wait_for(|| files::capture(&mut shell))?;
    if !status.success() {
        fail!("'{command}' ended with {status}");
    }
    Ok(text_from_bytes(&output))
}

pub fn pipe(args: Args) -> Result<Vec<Value>> {
    let scope = args.scope;
    for_each_term(args, |command| Ok(vec![output_of(scope, command)?.trim_end().into()]))
}

pub fn lines(args: Args) -> Result<Vec<Value>> {
    let scope = args.scope;
    for_each_term(args, |command| {
        let text = output_of(scope, command)?.replace("\r\n", "\n");
        Ok(text.split_terminator(['\n', '\r']).map(Value::from).collect())
    })
}

pub fn url(mut args: Args) -> Result<Vec<Value>> {
    for name in ["ciphers", "unix_socket", "use_gssapi"] {
        if args.take(name).flag() {
            return Err(Fault::lacking(format!("'{name}' is not one of its native options")));
        }
    }
    let (split_lines, request) = (flag(&mut args, "split_lines", true)?, request_from(&mut args)?);
    let has_login = request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION));
    let netrc = if flag(&mut args, "use_netrc", true)? && !has_login { read_netrc()? } else { String::new() };
    let follow = match args.take("follow_redirects").or("").text()?.as_str() {
        "none" | "no" | "False" => Follow::Never,
        _ => Follow::Safe,
    };
    let unredirected = args.take("unredirected_headers").given().map_or(Ok(Vec::new()), Python::items)?;
    let unredirected = unredirected.iter().map(Python::text).collect::<Result<Vec<_>>>()?;
    let (scope, args) = (args.scope, Args::new(args.scope, args.rest()?));
    let machine = Machine::new(playbook_dir(scope));
    for_each_term(args, |url| {
        let mut request = HttpRequest { url: url.into(), ..request.clone() };
        let login =
            Url::parse(url).filter(|url| url.user_info.is_none()).and_then(|url| netrc::login(&netrc, url.host()));
        request.headers.extend(login.map(|(user, password)| basic_login(user, password)));
        let response = scope.engine().wait_for(|| fetch(&machine, request, follow, &unredirected))?;
        if !(200..300).contains(&response.status) {
            fail!("the server answered with status {}", response.status);
        }
        let text = text_from_bytes(&response.body);
        Ok(if split_lines { strings::lines(&text, false) } else { vec![text.as_str()] }
            .into_iter()
            .map(Value::from)
            .collect())
    })
}

fn fetch(machine: &Machine, mut request: HttpRequest, follow: Follow, unredirected: &[String]) -> Result<HttpResponse> {
    for _ in 0..=MAX_REDIRECTS {
        let reply = machine.serve(Request::Read(Read::Http(request.clone())), &Cancel::default());
        let Reply::Http(response) = reply.map_err(|refusal| Fault::new(refusal.message))? else {
            fail!("the request got no HTTP response")
        };
        let Some(location) = follow.location(&request.method, &response) else { return Ok(response) };
        advance(&mut request, response.status, location, unredirected.to_vec()).map_err(fault)?;
    }
    fail!("more than {MAX_REDIRECTS} redirects")
}

fn read_netrc() -> Result<String> {
    let path = std::env::var_os("NETRC").map_or_else(|| files::expand_home("~/.netrc"), Into::into);
    Ok(if path.is_file() { text_from_bytes(&fs_err::read(path)?) } else { String::new() })
}

fn basic_login(user: &str, password: &str) -> (String, String) {
    (AUTHORIZATION.into(), format!("Basic {}", STANDARD.encode(format!("{user}:{password}"))))
}

fn request_from(args: &mut Args) -> Result<HttpRequest> {
    let timeout =
        Duration::try_from_secs_f64(option(args, "timeout", Data::to_float)?.unwrap_or(10.0)).map_err(fault)?;
    let mut request = HttpRequest::get("", timeout);
    request.use_proxy = flag(args, "use_proxy", true)?;
    request.follow_redirects = false;
    request.trust = match (flag(args, "validate_certs", true)?, args.take("ca_path").optional_string()?) {
        (false, _) => Trust::Anyone,
        (true, authority) => authority.map_or(Trust::System, |path| Trust::File(path.into())),
    };
    request.headers.push(("User-Agent".into(), args.take("http_agent").string_or("ansible-httpget")?));
    if flag(args, "force", false)? {
        request.headers.push(("Cache-Control".into(), "no-cache".into()));
    }
    // Credentials always go with the first request.
    let (password, _) = (args.take("password").string_or("")?, args.take("force_basic_auth"));
    if let Some(user) = args.take("username").optional_string()? {
        request.headers.push(basic_login(&user, &password));
    }
    if let Some(headers) = args.take("headers").given() {
        for (name, value) in headers.mapping()?.entries()? {
            request.headers.push((name.text()?, value.text()?));
        }
    }
    Ok(request)
}
