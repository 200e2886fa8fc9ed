//! Empties a node through the eviction API, so that disruption budgets hold.

use std::collections::HashSet;

use serde_json::{Value as Json, json};

use super::api::message_of;
use super::{Api, Cluster};
use crate::k3s::name::NodeName;
use crate::k3s::readiness::CORDON_MARK;
use crate::k3s::wanted::Variables;
use crate::modules::{Failure, Type};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Of k3s alone, which its containers outlive.
    Restart,
    Reboot,
    Removal,
}

#[derive(Debug, PartialEq, Eq)]
enum Fate {
    Stays,
    Evicted,
    /// Nothing would make it anew, whereas the kubelet starts it again. Its budget is still asked.
    SitsItOut,
}

fn fate(pod: &Json, occasion: Occasion) -> Fate {
    let mut owners = pod["metadata"]["ownerReferences"].as_array().into_iter().flatten();
    let controller = owners.find(|owner| owner["controller"] == true).and_then(|owner| owner["kind"].as_str());
    match (controller, pod["status"]["phase"].as_str()) {
        // A static pod's mirror belongs to its Node.
        (Some("DaemonSet" | "Node"), _) | (_, Some("Succeeded" | "Failed")) => Fate::Stays,
        (None, _) if occasion != Occasion::Removal => Fate::SitsItOut,
        _ => Fate::Evicted,
    }
}

/// A namespace that is being deleted forbids evictions, and ends its pods by itself.
fn may_pass(status: u16, body: &[u8]) -> bool {
    let refusal: Json = serde_json::from_slice(body).unwrap_or_default();
    let mut causes = refusal["details"]["causes"].as_array().into_iter().flatten();
    matches!(status, 409 | 429) || causes.any(|cause| cause["reason"] == "NamespaceTerminating")
}

pub(super) fn is_ready(node: &Json) -> bool {
    let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

pub(super) fn node_path(name: &NodeName) -> String {
    format!("/api/v1/nodes/{name}")
}

impl Cluster<'_> {
    pub fn drains_for(&self, occasion: Occasion) -> Result<bool, Failure> {
        let chosen = Variables(self.call.templar()).optional("k3s_drain", Type::Bool)?;
        Ok(chosen.map_or(occasion != Occasion::Restart, |chosen| chosen.is_truthy()))
    }

    /// A node that cannot be emptied in time is left as schedulable as it was.
    pub async fn drain(&self, api: &Api<'_>, name: &NodeName, occasion: Occasion) -> Result<(), Failure> {
        let Some(node) = api.get(&node_path(name)).await? else { return Ok(()) };
        self.call.announce(&format!("{} {name}", if self.call.check_mode() { "would drain" } else { "draining" }));
        if node["spec"]["unschedulable"] != true {
            let cordon = json!({"metadata": {"annotations": {CORDON_MARK: "true"}}, "spec": {"unschedulable": true}});
            api.change("PATCH", &node_path(name), &cordon).await?;
        }
        let emptied = if self.call.check_mode() { Ok(()) } else { self.evict_all(api, name, occasion).await };
        if emptied.is_err() {
            api.uncordon(name).await?;
        }
        emptied
    }

    async fn evict_all(&self, api: &Api<'_>, name: &NodeName, occasion: Occasion) -> Result<(), Failure> {
        let (mut wait, mut spared) = (self.wait(), HashSet::new());
        let (node_path, pods_path) = (node_path(name), format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name}"));
        loop {
            let (node, pods) = tokio::try_join!(api.get(&node_path), api.list(&pods_path))?;
            let mut holdouts = Vec::new();
            for pod in &pods {
                let [namespace, pod_name] =
                    ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
                let (label, fate) = (format!("{namespace}/{pod_name}"), fate(pod, occasion));
                if fate == Fate::Stays || spared.contains(&label) {
                    continue;
                }
                if pod["metadata"]["deletionTimestamp"].is_string() {
                    // Without a kubelet, nobody will ever report that it has ended.
                    holdouts.extend(node.as_ref().is_some_and(is_ready).then(|| format!("{label} still ending")));
                    continue;
                }
                match (api.evict(namespace, pod_name, fate == Fate::SitsItOut).await?, fate) {
                    (Err(objection), _) => holdouts.push(format!("{label} ({objection})")),
                    (Ok(()), Fate::SitsItOut) => {
                        self.call.warn(format!("the pod {label} has no controller, so it stays on {name}"));
                        spared.insert(label);
                    }
                    (Ok(()), _) => holdouts.push(format!("{label} ending")),
                }
            }
            if holdouts.is_empty() {
                return Ok(());
            }
            wait.on(&format!("the pods to leave {name}"), &holdouts.join(", ")).await?;
        }
    }
}

impl Api<'_> {
    /// Only if it was Quorate that cordoned it.
    pub async fn uncordon(&self, name: &NodeName) -> Result<(), Failure> {
        let node = self.get(&node_path(name)).await?.unwrap_or_default();
        if node["metadata"]["annotations"][CORDON_MARK].is_null() {
            return Ok(());
        }
        let uncordon = json!({"metadata": {"annotations": {CORDON_MARK: null}}, "spec": {"unschedulable": null}});
        self.change("PATCH", &node_path(name), &uncordon).await
    }

    /// The inner error is an objection that may pass, such as a budget's.
    async fn evict(&self, namespace: &str, name: &str, only_asks: bool) -> Result<Result<(), String>, Failure> {
        let query = if only_asks { "?dryRun=All" } else { "" };
        let path = format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction{query}");
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        match self.send("POST", &path, &eviction).await? {
            Some(response) if may_pass(response.status, &response.body) => Ok(Err(message_of(&response))),
            Some(response) => self.check("POST", &path, &response).map(Ok),
            None => Ok(Ok(())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drain_waits_for_a_namespace_that_is_ending_but_not_for_a_permission() {
        assert!(may_pass(403, br#"{"details": {"causes": [{"reason": "NamespaceTerminating"}]}}"#));
        assert!(!may_pass(403, br#"{"reason": "Forbidden"}"#));
    }

    #[test]
    fn a_pod_that_nothing_would_replace_is_evicted_only_from_a_node_that_goes() {
        for (owner, phase, occasion, expected) in [
            (Some("ReplicaSet"), "Running", Occasion::Reboot, Fate::Evicted),
            (Some("Job"), "Succeeded", Occasion::Removal, Fate::Stays),
            (Some("DaemonSet"), "Running", Occasion::Removal, Fate::Stays),
            (Some("Node"), "Running", Occasion::Removal, Fate::Stays),
            (None, "Running", Occasion::Reboot, Fate::SitsItOut),
            (None, "Running", Occasion::Removal, Fate::Evicted),
        ] {
            let owners = owner.map(|kind| json!([{"kind": kind, "controller": true}]));
            let pod = json!({"metadata": {"ownerReferences": owners}, "status": {"phase": phase}});
            assert_eq!(fate(&pod, occasion), expected, "{owner:?}");
        }
    }
}
