//! Reads Node objects from a node itself, with the credentials that k3s keeps there.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use tokio::try_join;

use super::Installation;
use crate::host::{HttpRequest, Trust};
use crate::k3s::kubeconfig::Kubeconfig;
use crate::k3s::name::NodeName;
use crate::k3s::readiness::{self, NodeObject};
use crate::k3s::version::Version;
use crate::modules::Failure;

const PATIENCE: Duration = Duration::from_secs(5);

/// Paths below the data folder.
struct Login {
    kubeconfig: &'static str,
    authority: &'static str,
    /// Without `.crt` and `.key`.
    client: &'static str,
}

/// May read its own Node and no other, which is all that an agent has.
const KUBELET: Login =
    Login { kubeconfig: "agent/kubelet.kubeconfig", authority: "agent/server-ca.crt", client: "agent/client-kubelet" };
const ADMIN: Login = Login {
    kubeconfig: "server/cred/admin.kubeconfig",
    authority: "server/tls/server-ca.crt",
    client: "server/tls/client-admin",
};

/// What a node's own Node says.
pub struct Readiness {
    /// The version in which the running process has reported it Ready, or what was seen instead.
    pub version: Result<Version, String>,
    /// By Quorate, or it cannot be told.
    pub may_be_cordoned: bool,
}

impl Installation {
    pub async fn readiness(&self) -> Result<Readiness, Failure> {
        let unknown = |seen: String| Ok(Readiness { version: Err(seen), may_be_cordoned: true });
        let Some(unit) = &self.unit else { return unknown("no k3s service on the host".into()) };
        let Some(started) = unit.started.filter(|_| unit.is_active()) else { return unknown(unit.describe()) };
        let Some(name) = &self.registered else { return unknown("a kubelet that has not registered".into()) };
        let (node, boot_id) = try_join!(self.node(&KUBELET, name), async {
            Ok(self.host.read_text("/proc/sys/kernel/random/boot_id").await?)
        })?;
        let node = match node.and_then(|node| node.ok_or_else(|| "no Node of that name".into())) {
            Ok(node) => node,
            Err(seen) => return unknown(seen),
        };
        let now = Timestamp::UNIX_EPOCH.saturating_add(self.identity.now).unwrap_or(Timestamp::MAX);
        let process = readiness::Process { started, now, boot_id: boot_id.unwrap_or_default().trim().into() };
        Ok(Readiness {
            version: readiness::ready_version(&node, &process),
            may_be_cordoned: node.is_cordoned_by_quorate(),
        })
    }

    /// Asks a server whether a Node exists. `None` if its API does not answer.
    pub async fn knows_node(&self, name: &NodeName) -> Result<Option<bool>, Failure> {
        Ok(self.node(&ADMIN, name).await?.ok().map(|node| node.is_some()))
    }

    /// A request for the root of a server's API.
    pub async fn admin_request(&self) -> Result<Result<HttpRequest, String>, Failure> {
        self.request(&ADMIN).await
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.data_dir.join(ADMIN.kubeconfig)
    }

    async fn request(&self, login: &Login) -> Result<Result<HttpRequest, String>, Failure> {
        let text = self.host.read_text(self.data_dir.join(login.kubeconfig)).await?;
        let kubeconfig = text.and_then(|text| Kubeconfig::parse(&text).ok());
        let Some(server) = kubeconfig.as_ref().and_then(Kubeconfig::server) else {
            return Ok(Err(format!("no usable {}", login.kubeconfig)));
        };
        let client = self.data_dir.join(login.client);
        Ok(Ok(HttpRequest {
            trust: Trust::File(self.data_dir.join(login.authority)),
            client_certificate: Some((client.with_extension("crt"), client.with_extension("key"))),
            use_proxy: false,
            follow_redirects: false,
            ..HttpRequest::get(server, PATIENCE)
        }))
    }

    async fn node(&self, login: &Login, name: &NodeName) -> Result<Result<Option<NodeObject>, String>, Failure> {
        let root = match self.request(login).await? {
            Ok(root) => root,
            Err(cause) => return Ok(Err(cause)),
        };
        Ok(match self.ask(HttpRequest { url: format!("{}/api/v1/nodes/{name}", root.url), ..root }).await? {
            Ok(response) if response.status == 200 => serde_json::from_slice(&response.body)
                .map(Some)
                .map_err(|error| format!("an unreadable Node ({error})")),
            Ok(response) if response.status == 404 => Ok(None),
            Ok(response) => Err(format!("status {} from the API server", response.status)),
            Err(cause) => Err(format!("no answer from the API server ({cause})")),
        })
    }
}
