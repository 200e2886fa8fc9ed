//! The Kubernetes API, through a server and with its admin credentials.

use std::time::{Duration, Instant};

use serde_json::Value as Json;

use super::{Cluster, POLL, ask};
use crate::expect_reply;
use crate::host::{HttpRequest, HttpResponse, Write};
use crate::k3s::node::Installation;
use crate::modules::{Call, Failure, FailureKind};

/// Outlasts the election of an etcd leader.
const HICCUP: Duration = Duration::from_secs(30);

pub struct Api<'a> {
    pub(super) call: &'a Call<'a>,
    host: String,
    pub server: Installation,
    root: HttpRequest,
}

impl<'a> Cluster<'a> {
    /// Through the first server that is ready, and through one of `last` only if no other is.
    /// The inner error says what was seen instead.
    pub async fn api_now(&self, last: &[String]) -> Result<Api<'a>, String> {
        let mut hosts: Vec<&str> = self.servers.iter().map(|host| &**host).collect();
        hosts.sort_by_key(|host| last.iter().any(|other| other == host));
        let mut seen = Vec::new();
        for host in hosts {
            let answer = ask(self.call, host, |server| async move {
                let root = server.admin_request().await?.map_err(Failure::new)?;
                let response = server.ask(at(&root, "/readyz")).await?.map_err(Failure::new)?;
                match response.status {
                    200 => Ok(Api { call: self.call, host: host.into(), server, root }),
                    status => Err(Failure::new(format!("not ready (status {status})"))),
                }
            });
            match answer.await {
                Ok(api) => return Ok(api),
                Err(failure) => seen.push(format!("{host}: {failure}")),
            }
        }
        Err(if seen.is_empty() { "no server in the inventory".into() } else { seen.join("; ") })
    }

    /// As [`Self::api_now`], waiting for a server.
    pub async fn api(&self, last: &[String]) -> Result<Api<'a>, Failure> {
        let mut wait = self.wait();
        loop {
            match self.api_now(last).await {
                Ok(api) => return Ok(api),
                Err(seen) if self.servers.is_empty() => return Err(Failure::unmet("the Kubernetes API", seen)),
                Err(seen) => wait.on("a server whose API is ready", &seen).await?,
            }
        }
    }
}

impl Api<'_> {
    /// `None` if there is no such object.
    pub async fn get(&self, path: &str) -> Result<Option<Json>, Failure> {
        // An API server that has just started turns lists away until its cache is filled.
        let unless_busy =
            |response: HttpResponse| if response.status == 429 { Err(message_of(&response)) } else { Ok(response) };
        let attempt = || async { Ok(self.server.ask(at(&self.root, path)).await?.and_then(unless_busy)) };
        let response = persistently(attempt).await?;
        self.check("GET", path, &response)?;
        Ok((response.status != 404).then(|| serde_json::from_slice(&response.body)).transpose()?)
    }

    /// The items of a collection.
    pub async fn list(&self, path: &str) -> Result<Vec<Json>, Failure> {
        let mut list = self.get(path).await?.unwrap_or_default();
        Ok(list.get_mut("items").and_then(Json::as_array_mut).map(std::mem::take).unwrap_or_default())
    }

    /// A change, for which the object's absence is no error. PATCH is a merge patch.
    pub async fn change(&self, method: &str, path: &str, body: &Json) -> Result<(), Failure> {
        self.send(method, path, body).await?.map_or(Ok(()), |response| self.check(method, path, &response))
    }

    /// Whatever the answer. `None` in check mode.
    pub(super) async fn send(&self, method: &str, path: &str, body: &Json) -> Result<Option<HttpResponse>, Failure> {
        let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = HttpRequest {
            method: method.into(),
            headers: vec![("Content-Type".into(), kind.into())],
            body: body.to_string().into(),
            ..at(&self.root, path)
        };
        if self.call.check_mode() {
            return self.call.apply_on(&self.host, Write::Http(request)).await.map(|_| None);
        }
        let attempt = || async {
            match self.call.apply_on(&self.host, Write::Http(request.clone())).await {
                Ok(Some(reply)) => Ok(Ok(expect_reply!(reply, Http)?)),
                Ok(None) => Ok(Err("no reply".into())),
                Err(failure) if failure.kind == FailureKind::Failed => Ok(Err(failure.message)),
                Err(failure) => Err(failure),
            }
        };
        persistently(attempt).await.map(Some)
    }

    pub(super) fn check(&self, method: &str, path: &str, response: &HttpResponse) -> Result<(), Failure> {
        if response.status < 300 || response.status == 404 {
            return Ok(());
        }
        let (host, status) = (&self.host, response.status);
        Err(Failure::new(format!("{method} {path} on {host} gave status {status}: {}", message_of(response))))
    }
}

/// What a refusal says, with its causes.
pub(super) fn message_of(response: &HttpResponse) -> String {
    let status: Json = serde_json::from_slice(&response.body).unwrap_or_default();
    let causes = status["details"]["causes"].as_array().into_iter().flatten();
    std::iter::once(&status).chain(causes).filter_map(|part| part["message"].as_str()).collect::<Vec<_>>().join(" ")
}

fn at(root: &HttpRequest, path: &str) -> HttpRequest {
    HttpRequest { url: format!("{}{path}", root.url), ..root.clone() }
}

async fn persistently<F>(attempt: impl Fn() -> F) -> Result<HttpResponse, Failure>
where
    F: Future<Output = Result<Result<HttpResponse, String>, Failure>>,
{
    let deadline = Instant::now() + HICCUP;
    loop {
        match (attempt().await?, Instant::now() >= deadline) {
            (Ok(response), is_late) if response.status < 500 || is_late => return Ok(response),
            (Err(cause), true) => return Err(Failure::new(format!("the API server does not answer: {cause}"))),
            _ => tokio::time::sleep(POLL).await,
        }
    }
}
