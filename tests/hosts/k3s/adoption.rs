//! A cluster that is laid out as k3s-io/k3s-ansible leaves one.

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "adoption",
    lab: &["--agents", "1"],
    cases: cases![a_cluster_of_k3s_ansible_keeps_its_token_data_and_names],
};

/// The install script writes the unit. A server's token is in a `config.yaml` that all can read, and an agent's in
/// the unit's environment.
fn lay_out(lab: &Lab, token: &str) {
    let address = lab.status()["server1"]["address"].as_str().unwrap().to_owned();
    let url = format!("https://{address}:6443");
    let install = |command: &str| {
        format!(
            "curl -sfLo /usr/local/bin/k3s-install.sh https://get.k3s.io; mkdir -p /etc/rancher/k3s; \
             INSTALL_K3S_VERSION={OLD} INSTALL_K3S_SKIP_START=true INSTALL_K3S_EXEC='{command}' sh /usr/local/bin/k3s-install.sh"
        )
    };
    for host in &HOSTS[..3] {
        let entry = if *host == "server1" { "cluster-init: true".into() } else { format!("server: {url}") };
        let config = format!("{entry}\nnode-label:\n- made=before\ntls-san: {address}\ntoken: {token}");
        lab.shell(
            host,
            &format!("{}; echo '{config}' >/etc/rancher/k3s/config.yaml; systemctl start k3s", install("")),
        );
    }
    let environment = format!("echo K3S_TOKEN={token} >>/etc/systemd/system/k3s-agent.service.env");
    lab.shell(
        "agent1",
        &format!("{}; {environment}; systemctl start k3s-agent", install(&format!("agent --server {url}"))),
    );
    lab.wait_until("all nodes Ready", |status| HOSTS[..4].iter().all(|host| status[host]["node_ready"] == "True"));
}

fn a_cluster_of_k3s_ansible_keeps_its_token_data_and_names(lab: &Lab) {
    let token = "an-older-secret";
    lay_out(lab, token);
    let identities = || lab.shell("server1", "kubectl get nodes -o custom-columns=:metadata.name,:metadata.uid");
    let before = identities();
    set(lab, "group_vars/k3s_cluster", json!({"token": token}));
    refused(lab, &["k3s.site"], "server_config_yaml: node-label:").says("made=before").never_says(token);

    set(lab, "group_vars/server", json!({"server_config_yaml": "node-label: [made=before]"}));
    let run = lab.watch(&["k3s.site", "--diff"]).exits(0).says("takes over").never_says(token).kept_quorum();
    run.shows("restarts", json!({"server1": 1, "server2": 1, "server3": 1, "agent1": 1}));
    assert_is_one_ready_cluster(lab, 3);
    assert_eq!((token_of(lab).as_str(), identities()), (token, before));
    HOSTS[..4].iter().for_each(|host| assert_is_kept_secret(lab, host, token));
    assert_eq!(lab.watch(&["k3s.site"]).exits(0).started_nothing().total("changed"), 0);
}
