//! Makes the cluster forget a node: its etcd member, its Node and its node password.

use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};

use super::drain::{is_ready, node_path};
use super::{Api, Cluster, POLL};
use crate::k3s::address::of_url;
use crate::k3s::name::NodeName;
use crate::k3s::node::Datastore;
use crate::k3s::quorum::Member;
use crate::modules::Failure;

/// A kubelet renews its Lease every ten seconds.
const SILENCE: Duration = Duration::from_secs(15);

impl Cluster<'_> {
    /// Empty where there is no embedded etcd.
    pub async fn members(&self, api: &Api<'_>) -> Result<Vec<Member>, Failure> {
        let mut wait = self.wait();
        while api.server.datastore == Some(Datastore::Etcd) {
            match api.server.members().await? {
                Some(members) => return Ok(members),
                None => wait.on("etcd's member list", "no answer").await?,
            }
        }
        Ok(Vec::new())
    }

    /// k3s offers one way to remove a member: a request on a Node that names it. A Node is made for that if need be.
    pub async fn remove_member(&self, api: &Api<'_>, name: &NodeName, member: &Member) -> Result<(), Failure> {
        let metadata = json!({
            "name": name,
            "labels": {"node-role.kubernetes.io/etcd": "true"},
            "annotations": {
                "etcd.k3s.cattle.io/node-name": member.name,
                "etcd.k3s.cattle.io/node-address": member.peer_urls.first().and_then(|url| of_url(url)),
                "etcd.k3s.cattle.io/removed-node-name": null,
                "etcd.k3s.cattle.io/remove": "true",
            },
        });
        if api.get(&node_path(name)).await?.is_none() {
            api.change("POST", "/api/v1/nodes", &json!({"metadata": {"name": name}})).await?;
        }
        api.change("PATCH", &node_path(name), &json!({"metadata": metadata})).await?;
        let mut wait = self.wait();
        while !self.call.check_mode() && self.members(api).await?.iter().any(|listed| listed.name == member.name) {
            wait.on(&format!("k3s to remove the etcd member {}", member.name), "it still listed").await?;
        }
        Ok(())
    }

    pub async fn remove_node(&self, api: &Api<'_>, name: &NodeName) -> Result<(), Failure> {
        if let Some(node) = api.get(&node_path(name)).await? {
            let uid = &node["metadata"]["uid"];
            api.change("DELETE", &node_path(name), &json!({"preconditions": {"uid": uid}})).await?;
            let mut wait = self.wait();
            let is_still_there = |now: Json| now["metadata"]["uid"] == *uid;
            while !self.call.check_mode() && api.get(&node_path(name)).await?.is_some_and(is_still_there) {
                wait.on(&format!("the Node {name} to go"), "it held by a finalizer").await?;
            }
        }
        // k3s deletes it with the Node, but not always.
        let password = format!("/api/v1/namespaces/kube-system/secrets/{name}.node-password.k3s");
        if api.get(&password).await?.is_some() {
            api.change("DELETE", &password, &json!({})).await?;
        }
        Ok(())
    }
}

impl Api<'_> {
    pub async fn node(&self, name: &NodeName) -> Result<Option<Json>, Failure> {
        self.get(&node_path(name)).await
    }

    /// Whether some machine reports as this node. `Ready` alone stays True for a while after its death.
    pub async fn is_alive(&self, name: &NodeName) -> Result<bool, Failure> {
        let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{name}");
        let renewed =
            || async { Ok::<_, Failure>(self.get(&path).await?.map(|lease| lease["spec"]["renewTime"].clone())) };
        let (before, deadline) = (renewed().await?, Instant::now() + SILENCE);
        while Instant::now() < deadline && self.node(name).await?.as_ref().is_some_and(is_ready) {
            tokio::time::sleep(POLL * 2).await;
            if renewed().await? != before {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
