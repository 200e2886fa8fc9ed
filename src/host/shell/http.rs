//! HTTP by the host's `curl` or GNU `wget`. Redirects are followed here, so that no credential follows them.

use std::path::Path;

use super::Shell;
use super::job::{Fault, Job};
use crate::host::{Algorithm, Arrival, HostError, HttpRequest, HttpResponse, Output, Refusal, Trust};

const MAX_REDIRECTS: usize = 10;
const NO_CLIENT: &str = "without the agent this needs curl or GNU wget on the host \
                         (BusyBox's wget checks no certificate, and shows secrets on its command line)";
/// The exit codes of `wget` for an answer that it dislikes.
const WGET_ANSWERED: [i32; 2] = [6, 8];

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    Curl,
    Wget,
}

type Settings = Vec<(&'static str, String)>;

impl Shell {
    pub(super) async fn fetch(&self, request: HttpRequest, path: &Path) -> Result<HttpResponse, HostError> {
        self.append(path, &[]).await?;
        let url = request.url.clone();
        self.downloads.lock().insert(url.clone(), path.into());
        let response = self.exchange(request, Some(path)).await;
        self.downloads.lock().remove(&url);
        response
    }

    /// The client tells the size only at the end.
    pub(super) async fn arrival(&self, url: &str) -> Result<Option<Arrival>, HostError> {
        let Some(path) = self.downloads.lock().get(url).cloned() else { return Ok(None) };
        Ok(self.stat(&path, false, None).await?.map(|stat| Arrival { done: stat.size, total: None }))
    }

    pub(super) async fn download(
        &self,
        request: HttpRequest,
        checksum: Option<(Algorithm, String)>,
        path: &Path,
    ) -> Result<(), HostError> {
        let (url, refuse) = (shown(&request.url), |message| Err(HostError::Refused(Refusal::other(message))));
        let status = self.fetch(request, path).await?.status;
        if status != 200 {
            return refuse(format!("cannot download {url}: the server answered {status}"));
        }
        let Some((algorithm, expected)) = checksum else { return Ok(()) };
        let actual = self.stat(path, false, Some(algorithm)).await?.and_then(|stat| stat.checksum).unwrap_or_default();
        if actual.is_empty() || !actual.eq_ignore_ascii_case(&expected) {
            return refuse(format!("the checksum of {url} is {actual}, not {expected}"));
        }
        Ok(())
    }

    /// The body goes to `file` if there is one.
    pub(super) async fn exchange(
        &self,
        mut request: HttpRequest,
        file: Option<&Path>,
    ) -> Result<HttpResponse, HostError> {
        let url = shown(&request.url);
        let failed = |fault: Fault| fault.doing("reach", &url);
        let client = *self.http_client.get_or_try_init(|| self.find_client(&url)).await?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.ask_once(client, &request, file).await.map_err(failed)?;
            if !request.follow_redirects || !redirect(&mut request, &response).map_err(failed)? {
                return Ok(response);
            }
        }
        Err(failed(Fault::said("too many redirects")))
    }

    async fn find_client(&self, url: &str) -> Result<Client, HostError> {
        match self.call(Job::tool("q_http_client")).await.map_err(|fault| fault.doing("reach", url))? {
            name if name.starts_with(b"curl") => Ok(Client::Curl),
            name if name.starts_with(b"GNU Wget 1") => Ok(Client::Wget),
            _ => Err(HostError::Unusable(format!("cannot reach {url}: {NO_CLIENT}"))),
        }
    }

    async fn ask_once(
        &self,
        client: Client,
        request: &HttpRequest,
        file: Option<&Path>,
    ) -> Result<HttpResponse, Fault> {
        let scheme = request.url.split_once("://").map(|(scheme, _)| scheme.to_lowercase());
        if !matches!(scheme.as_deref(), Some("http" | "https")) {
            return Err(Fault::said("the address is neither http nor https"));
        }
        let (name, mut settings) = match client {
            Client::Curl => ("curl", curl_settings(request, file.is_some() || request.is_patient)),
            Client::Wget => ("wget", wget_settings(request)),
        };
        settings.extend(self.tls_settings(client, request));
        if settings.iter().map(|(_, value)| value).chain([&request.url]).any(|value| value.contains(['\r', '\n'])) {
            return Err(Fault::said("the address, the method or a header holds a line break"));
        }
        let settings: String = settings.iter().map(|(key, value)| client.line(key, value)).collect();
        let proxies = ["http_proxy", "https_proxy", "no_proxy"].map(|name| {
            let variable = |name: &str| self.variable(&request.environment, name).filter(|_| request.use_proxy);
            variable(name).or_else(|| variable(&name.to_uppercase())).unwrap_or_default().replace(' ', "")
        });
        let job = Job::tool("q_http").words([name, &settings, &request.url]).word(file.unwrap_or(Path::new("")));
        let run = self.session.run(job.words(proxies).given(&request.body));
        let output = match (client, file) {
            // Its own timeouts bound only each stall.
            (Client::Wget, None) if !request.is_patient => {
                tokio::time::timeout(request.timeout, run).await.unwrap_or_else(|_| Err(Fault::said("timeout")))?.output
            }
            _ => run.await?.output,
        };
        response(client, &request.url, output)
    }

    fn tls_settings(&self, client: Client, request: &HttpRequest) -> Settings {
        let [authorities, folder, certificate, key] = match client {
            Client::Curl => ["cacert", "capath", "cert", "key"],
            Client::Wget => ["ca_certificate", "ca_directory", "certificate", "private_key"],
        };
        let text = |path: &Path| self.locate(path).display().to_string();
        let only = |path: &Path| vec![(authorities, text(path)), (folder, "/dev/null".into())];
        let mut settings = match (&request.trust, client) {
            (Trust::File(path), _) => only(path),
            (Trust::System, _) => {
                self.variable(&request.environment, "SSL_CERT_FILE").map(Path::new).map(only).unwrap_or_default()
            }
            (Trust::Anyone, Client::Curl) => vec![("insecure", String::new())],
            (Trust::Anyone, Client::Wget) => vec![("check_certificate", "off".into())],
        };
        if let Some((chain, private)) = &request.client_certificate {
            // For curl, a colon would start a passphrase.
            let chain = if client == Client::Curl { text(chain).replace(':', "\\:") } else { text(chain) };
            settings.extend([(certificate, chain), (key, text(private))]);
        }
        settings
    }
}

impl Client {
    fn line(self, key: &str, value: &str) -> String {
        match self {
            Self::Curl if value.is_empty() => format!("{key}\n"),
            Self::Curl => format!("{key} = \"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\"")),
            Self::Wget => format!("{key} = {value}\n"),
        }
    }
}

fn settings<const N: usize>(pairs: [(&'static str, &str); N]) -> Settings {
    pairs.map(|(key, value)| (key, value.to_owned())).into()
}

/// These methods state a length even when it is zero; many servers insist.
fn has_body(request: &HttpRequest) -> bool {
    !request.body.is_empty() || ["POST", "PUT", "PATCH"].contains(&request.method.as_str())
}

fn curl_settings(request: &HttpRequest, is_patient: bool) -> Settings {
    let mut all: Settings = ["silent", "show-error", "globoff", "http1.1"].map(|flag| (flag, String::new())).into();
    all.extend(settings([("url", &request.url), ("dump-header", "/dev/fd/2"), ("user-agent", "quorate")]));
    let seconds = request.timeout.as_secs_f64().max(0.001);
    if is_patient {
        let stall = seconds.ceil().to_string();
        all.extend(settings([("connect-timeout", &stall), ("speed-time", &stall), ("speed-limit", "1")]));
    } else {
        all.push(("max-time", format!("{seconds:.3}")));
    }
    match request.method.as_str() {
        "HEAD" => all.extend(settings([("head", ""), ("output", "/dev/null")])),
        method => all.push(("request", method.into())),
    }
    if has_body(request) {
        // A name with nothing after its colon removes a header that curl would add.
        all.extend(settings([("data-binary", "@-"), ("header", "Expect:")]));
        if !request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
            all.push(("header", "Content-Type:".into()));
        }
    }
    for (name, value) in &request.headers {
        // A leading `@` would name a file of headers.
        let name = name.trim_start_matches('@');
        all.push(("header", if value.is_empty() { format!("{name};") } else { format!("{name}: {value}") }));
    }
    all
}

fn wget_settings(request: &HttpRequest) -> Settings {
    let mut all = settings([
        ("verbose", "off"),
        ("server_response", "on"),
        ("content_on_error", "on"),
        ("output_document", "-"),
        ("tries", "1"),
        ("max_redirect", "0"),
        ("netrc", "off"),
        ("hsts", "off"),
        ("auth_no_challenge", "on"),
        ("user_agent", "quorate"),
        ("method", &request.method),
        ("timeout", &format!("{:.3}", request.timeout.as_secs_f64())),
    ]);
    all.extend(request.headers.iter().map(|(name, value)| ("header", format!("{name}: {value}"))));
    if has_body(request) {
        all.push(("body_file", "/dev/fd/4".into()));
    }
    all
}

/// Both clients print each head, and their own remarks, on standard error. `wget` indents the heads.
fn response(client: Client, url: &str, output: Output) -> Result<HttpResponse, Fault> {
    let said = output.stderr_text();
    let (indent, mut head) = (if client == Client::Wget { "  " } else { "" }, None);
    for line in said.lines().filter_map(|line| line.strip_prefix(indent)) {
        if line.starts_with("HTTP/") {
            head = line.split(' ').nth(1).and_then(|status| status.parse().ok()).map(|status| (status, Vec::new()));
        } else if let (Some((_, headers)), Some((name, value))) = (&mut head, line.split_once(':')) {
            headers.push((name.to_lowercase(), value.trim().to_owned()));
        }
    }
    match head {
        Some((status, headers))
            if output.succeeded() || client == Client::Wget && WGET_ANSWERED.contains(&output.status) =>
        {
            Ok(HttpResponse { status, url: url.into(), headers, body: output.stdout })
        }
        _ => {
            let is_reason = |line: &&str| !line.is_empty() && (client == Client::Wget || line.starts_with("curl: "));
            let reason = said.lines().rev().find(is_reason).map(|line| line.replace(url, &shown(url)));
            Err(reason.map_or_else(|| Fault::of(&output), Fault::said))
        }
    }
}

/// Turns the request into the one that the response points to, if it points anywhere.
fn redirect(request: &mut HttpRequest, response: &HttpResponse) -> Result<bool, Fault> {
    let location = response.headers.iter().find(|(name, _)| name == "location");
    let (301..=303 | 307 | 308, Some((_, location))) = (response.status, location) else { return Ok(false) };
    if !["GET", "HEAD"].contains(&request.method.as_str()) {
        if response.status >= 307 {
            return Err(Fault::said("the server wants the request repeated elsewhere"));
        }
        request.method = "GET".into();
    }
    let private = ["authorization", "cookie", "content-length", "host"];
    request.headers.retain(|(name, _)| !private.contains(&name.to_lowercase().as_str()));
    (request.url, request.body) = (join(&request.url, location), Vec::new());
    Ok(true)
}

/// The scheme, the authority and the rest.
fn parts(url: &str) -> (&str, &str, &str) {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (scheme, authority, rest)
}

/// The address without the credentials that it may hold.
fn shown(url: &str) -> String {
    parts(url).1.rsplit_once('@').map_or(url.into(), |(user, _)| url.replacen(&format!("{user}@"), "", 1))
}

/// The clients resolve `..` themselves.
fn join(base: &str, location: &str) -> String {
    let (scheme, authority, rest) = parts(base);
    let path = rest.split(['?', '#']).next().unwrap_or_default();
    match location.as_bytes() {
        _ if location.split(['/', '?', '#']).next().is_some_and(|first| first.contains(':')) => location.into(),
        [b'/', b'/', ..] => format!("{scheme}:{location}"),
        [b'/', ..] => format!("{scheme}://{authority}{location}"),
        [b'?', ..] => format!("{scheme}://{authority}{path}{location}"),
        _ => format!("{scheme}://{authority}{}/{location}", path.rsplit_once('/').map_or("", |(folder, _)| folder)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_relative_to_the_request() {
        for (location, expected) in [
            ("http://b.test/x", "http://b.test/x"),
            ("//b.test/x", "https://b.test/x"),
            ("/x?to=http://c", "https://a.test/x?to=http://c"),
            ("?y", "https://a.test/one/two?y"),
            ("../x", "https://a.test/one/../x"),
        ] {
            assert_eq!(join("https://a.test/one/two?q=/", location), expected);
        }
    }
}
