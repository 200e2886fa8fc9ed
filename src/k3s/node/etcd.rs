//! Asks a server about its etcd member, live. The `EtcdIsVoter` condition of its Node is not used:
//! it stays True through a restart, and for as long as there is no quorum to write False.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::Installation;
use crate::host::{HostError, HttpRequest, HttpResponse, Trust};
use crate::k3s::address::{in_url, of_url};
use crate::k3s::quorum::{Member, Standing};
use crate::modules::Failure;

const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Deserialize)]
struct MemberList {
    members: Vec<Member>,
}

impl Installation {
    /// `None` if the server has no member yet.
    pub async fn standing(&self) -> Result<Option<Standing>, Failure> {
        let (name, health, metrics) = tokio::join!(
            self.host.read_text(self.data_dir.join("server/db/etcd/name")),
            // A member whose database is full still votes, and the remedy is a restart with a larger quota.
            self.ask_locally(HttpRequest::get(format!("{}/health?exclude=NOSPACE", self.metrics_url()), PATIENCE)),
            self.ask_locally(HttpRequest::get(format!("{}/metrics", self.metrics_url()), PATIENCE)),
        );
        let Some(name) = name? else { return Ok(None) };
        let trouble = match health? {
            Ok(response) if response.status == 200 => None,
            Ok(response) => Some(format!("its etcd has no quorum, or an alarm (status {})", response.status)),
            Err(cause) => Some(format!("its etcd does not answer ({cause})")),
        };
        // A learner passes the health check, and may not be allowed to list the members.
        let says_learner =
            |body: &[u8]| body.split(|byte| *byte == b'\n').any(|line| line == b"etcd_server_is_learner 1");
        let learner = metrics?.is_ok_and(|response| says_learner(&response.body));
        Ok(Some(Standing { member: name.trim().into(), learner, trouble }))
    }

    /// `None` if this server cannot tell now.
    pub async fn members(&self) -> Result<Option<Vec<Member>>, Failure> {
        let mut request = HttpRequest::get(format!("{}/db/info", self.supervisor_url()), PATIENCE);
        request.trust = Trust::File(self.authority_file());
        // Only callers on the loopback address are let in without the token.
        if self.bound_address().is_some()
            && let Some(token) = self.token("token").await?
        {
            let login = BASE64_STANDARD.encode(format!("server:{}", token.password()));
            request.headers.push(("Authorization".into(), format!("Basic {login}")));
        }
        let response = self.ask_locally(request).await?.ok().filter(|response| response.status == 200);
        Ok(response
            .and_then(|response| serde_json::from_slice(&response.body).ok())
            .map(|list: MemberList| list.members))
    }

    /// Where to join through the first voter that `chooses` takes, given its name and this server's.
    /// A member's etcd address is one that servers can reach and that its certificate names, which need
    /// not be true of `api_endpoint` or of its address in the inventory.
    pub async fn join_url(&self, chooses: fn(&str, &str) -> bool) -> Result<Option<String>, Failure> {
        let (Some(own), Some(members)) = tokio::try_join!(self.standing(), self.members())? else { return Ok(None) };
        let member = members.iter().find(|member| !member.learner && chooses(&member.name, &own.member));
        let host = member.and_then(|member| of_url(member.peer_urls.first()?));
        Ok(host.map(|host| format!("https://{}:{}", in_url(host), self.supervisor_port())))
    }

    /// The inner error is the endpoint's silence; the outer one is the loss of the host.
    pub async fn ask(&self, request: HttpRequest) -> Result<Result<HttpResponse, String>, Failure> {
        match self.host.http(HttpRequest { use_proxy: false, follow_redirects: false, ..request }).await {
            Ok(response) => Ok(Ok(response)),
            Err(HostError::Refused(refusal)) => Ok(Err(refusal.message)),
            Err(error) => Err(error.into()),
        }
    }

    /// On a host without IPv4, k3s takes the IPv6 loopback though no setting says so.
    async fn ask_locally(&self, request: HttpRequest) -> Result<Result<HttpResponse, String>, Failure> {
        let url = request.url.replace("//127.0.0.1:", "//[::1]:");
        match self.ask(request.clone()).await? {
            Err(cause) if url != request.url => Ok(self.ask(HttpRequest { url, ..request }).await?.or(Err(cause))),
            answer => Ok(answer),
        }
    }

    /// Where k3s's own routes are, as seen from the server itself.
    pub fn supervisor_url(&self) -> String {
        format!("https://{}:{}", in_url(self.bound_address().unwrap_or(self.loopback())), self.supervisor_port())
    }

    fn bound_address(&self) -> Option<&str> {
        self.flags.text("bind-address").filter(|address| !matches!(*address, "0.0.0.0" | "::"))
    }

    fn metrics_url(&self) -> String {
        let chosen = self.flags.all("etcd-arg").iter().rev();
        let mut chosen = chosen.filter_map(|arg| arg.trim_start_matches('-').strip_prefix("listen-metrics-urls="));
        match chosen.next().and_then(|urls| urls.split(',').next()) {
            Some(url) => url.replace("0.0.0.0", "127.0.0.1").replace("[::]", "[::1]"),
            None => format!("http://{}:2381", in_url(self.loopback())),
        }
    }

    fn loopback(&self) -> &'static str {
        let first = |name| self.flags.list(name).into_iter().next();
        let leading = first("service-cidr").or_else(|| first("node-ip"));
        if leading.is_some_and(|address| address.contains(':')) { "::1" } else { "127.0.0.1" }
    }
}
