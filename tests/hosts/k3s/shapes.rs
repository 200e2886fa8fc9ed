//! Clusters of other shapes and origins.

use super::*;
use crate::{Suite, cases};

pub const SINGLE: Suite = Suite {
    name: "single",
    lab: &["--servers", "1", "--agents", "1"],
    cases: cases![
        upgrade_installs_nothing,
        one_server_installs_with_its_own_names_and_a_generated_token,
        a_change_that_was_written_but_not_started_is_still_pending,
        a_setting_that_agents_fetch_restarts_them_too,
        a_changed_api_port_reaches_the_agents,
        two_more_servers_move_the_cluster_to_etcd,
    ],
};

pub const DATASTORE: Suite = Suite {
    name: "datastore",
    lab: &["--servers", "2", "--agents", "1", "--datastore"],
    cases: cases![an_external_datastore_installs_with_its_first_server_alone],
};

pub const TAKEOVER: Suite = Suite {
    name: "takeover",
    lab: &["--servers", "1", "--agents", "0"],
    cases: cases![a_server_from_the_install_script_keeps_its_data_and_settings, the_roles_work_in_the_manuals_own_play],
};

fn customize(lab: &Lab) {
    lab.write("files/marker.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: marker, namespace: default}}");
    set(
        lab,
        "host_vars/agent1",
        json!({"k3s_node_name": "Edge-A", "agent_config_yaml": "node-label:\r\n  - zone=a\r\n"}),
    );
    let server = json!({
        "token": null,
        "extra_server_args": "--node-name Brain --agent-token 'for agents only'",
        "extra_manifests": [lab.path("files/marker.yaml")],
        "registries_config_yaml": "configs: {registry.example: {auth: {password: hunter2}}}",
        "k3s_server_location": "/srv/k3s",
        "systemd_dir": "/usr/local/lib/systemd/system",
    });
    set(lab, "host_vars/server1", server);
    set(lab, "group_vars/agent", json!({"token": null}));
    set(lab, "group_vars/server", json!({"token": null}));
}

fn upgrade_installs_nothing(lab: &Lab) {
    let run = lab.run(&["k3s.upgrade"]).exits(2).says("k3s is not installed on server1, agent1");
    assert_eq!(run.total("changed"), 0);
}

fn one_server_installs_with_its_own_names_and_a_generated_token(lab: &Lab) {
    customize(lab);
    lab.run(&["k3s.site", "--check", "--diff"]).exits(0).never_says("hunter2").never_says("for agents only");
    let run = lab.watch(&["k3s.site", "--diff", "-vvv"]).exits(0).shows("seconds_without_quorum", Json::Null);
    let token = token_of(lab);
    run.never_says(&token).never_says("hunter2").never_says("for agents only");
    assert_is_one_ready_cluster(lab, 0);
    assert_eq!(column(lab, "node_name"), json!(["brain", "edge-a"]));
    assert!(token.len() == 64 && !std::fs::read_to_string(lab.path("inventory.yml")).unwrap().contains(&token));
    assert_is_kept_secret(lab, "server1", "for agents only");
    lab.shell("agent1", &format!("! grep -r {token} /etc/rancher"));
    lab.shell(
        "server1",
        "test -f /srv/k3s/server/db/state.db; kubectl wait --for=create configmap/marker --timeout=60s",
    );
    assert_eq!(lab.shell("server1", "kubectl get nodes -l zone=a -o name"), "node/edge-a\n");
    assert_eq!(
        lab.watch(&["k3s.site"]).exits(0).shows("starts", json!({"server1": 0, "agent1": 0})).total("changed"),
        0
    );
}

fn a_change_that_was_written_but_not_started_is_still_pending(lab: &Lab) {
    customize(lab);
    install(lab);
    let refuse =
        "printf '#!/bin/sh\\n[ $1 != restart ] && exec /usr/bin/systemctl \"$@\"\\n' >/usr/local/bin/systemctl";
    lab.shell("agent1", &format!("{refuse}; chmod +x /usr/local/bin/systemctl"));
    set(lab, "group_vars/agent", json!({"token": null, "extra_agent_args": "--node-label pending=yes"}));
    let interrupted = lab.watch(&["k3s.site"]);
    lab.shell("agent1", "rm /usr/local/bin/systemctl; grep -q pending=yes /etc/systemd/system/k3s-agent.service");
    interrupted.exits(2).shows("starts", json!({"server1": 0, "agent1": 0}));

    lab.watch(&["k3s.site"])
        .exits(0)
        .says("k3s-agent.service changed")
        .shows("starts", json!({"server1": 0, "agent1": 1}));
    assert_eq!(lab.shell("server1", "kubectl get nodes -l pending=yes -o name"), "node/edge-a\n");
}

fn a_setting_that_agents_fetch_restarts_them_too(lab: &Lab) {
    customize(lab);
    install(lab);
    let run = lab.watch(&["k3s.site", "-e", r#"{"server_config_yaml": "cluster-dns: 10.43.0.53"}"#]).exits(0);
    run.says("the only server, so the API is down").shows("starts", json!({"server1": 1, "agent1": 1}));
    assert_eq!(column(lab, "cluster_dns"), json!(["10.43.0.53", "10.43.0.53"]));
}

fn a_changed_api_port_reaches_the_agents(lab: &Lab) {
    customize(lab);
    install(lab);
    lab.run(&["k3s.site", "-e", "api_port=7443"]).exits(0);
    lab.shell("agent1", "grep -q ':7443' /etc/rancher/k3s/config.yaml.d/*; ss -tn state all | grep -q ':7443'");
}

fn two_more_servers_move_the_cluster_to_etcd(lab: &Lab) {
    customize(lab);
    install(lab);
    ["server2", "server3"].iter().for_each(|host| drop(lab.control(&["add", host])));
    let run = lab.watch(&["k3s.site"]).exits(0).says("it moves from SQLite to etcd").shows("canary_survived", true);
    run.shows("distinct_cluster_ids", 1);
    assert_is_one_ready_cluster(lab, 3);
}

fn an_external_datastore_installs_with_its_first_server_alone(lab: &Lab) {
    let run = lab.watch(&["k3s.site", "-e", "k3s_server_serial=100%"]).exits(0).says("order: server1, then server2");
    run.shows("distinct_cluster_ids", 1).shows("starts", json!({"server1": 1, "server2": 1, "agent1": 1}));
    assert_is_one_ready_cluster(lab, 0);
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
    let forgotten = r#"{"extra_server_args": "", "use_external_database": false}"#;
    lab.run(&["k3s.site", "-e", forgotten]).exits(2).says("its data is in an external datastore");
    let elsewhere = r#"{"extra_server_args": "--datastore-endpoint=http://127.0.0.1:1"}"#;
    lab.run(&["k3s.site", "-e", elsewhere]).exits(2).says("names another host or database");

    lab.shell("server2", "systemctl stop k3s");
    let change = r#"{"extra_service_envs": ["GOGC=90"], "k3s_gate_timeout": 2}"#;
    let run = lab.watch(&["k3s.site", "--limit", "server1", "-e", change]).exits(2).says("none among server2");
    run.shows("starts", json!({"server1": 0, "server2": 0, "agent1": 0}));
}

fn a_server_from_the_install_script_keeps_its_data_and_settings(lab: &Lab) {
    let variables = format!("INSTALL_K3S_VERSION={OLD} CONTAINERD_LOG_LEVEL=warn");
    lab.shell(
        "server1",
        &format!(
            "curl -sfL https://get.k3s.io | {variables} sh -s - --token old-secret --node-name kept --disable traefik"
        ),
    );
    lab.wait_until("the node Ready", |status| status["server1"]["node_ready"] == "True");
    set(lab, "group_vars/server", json!({"token": null}));
    lab.run(&["k3s.site"])
        .exits(2)
        .says("server_config_yaml: disable:")
        .says("extra_service_envs: CONTAINERD_LOG_LEVEL");

    let settings = json!({"token": null, "extra_server_args": "--disable=traefik", 
        "extra_service_envs": ["CONTAINERD_LOG_LEVEL=warn"], "systemd_dir": "/opt/units"});
    set(lab, "group_vars/server", settings);
    let run = lab.watch(&["k3s.site", "--diff"]).exits(0).says("takes over").never_says("old-secret");
    run.shows("canary_survived", true).shows("restarts", json!({"server1": 1}));
    assert_eq!((token_of(lab).as_str(), column(lab, "node_name")), ("old-secret", json!(["kept"])));
    assert_is_kept_secret(lab, "server1", "old-secret");
    assert_eq!(lab.shell("server1", "realpath /etc/systemd/system/k3s.service*"), "/opt/units/k3s.service\n");
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
}

fn the_roles_work_in_the_manuals_own_play(lab: &Lab) {
    lab.control(&["wipe", "server1"]);
    set(lab, "group_vars/server", json!({}));
    let (_, example) = include_str!("../../../docs/k3s.md").split_once("```yaml\n").unwrap();
    let (play, _) = example.split_once("```").unwrap();
    lab.play(&play.replace("quorate.k3s.discover, ", ""), &["--check"]).exits(2).says("discover must run before");
    lab.play(play, &[]).exits(0);
    assert_is_one_ready_cluster(lab, 0);
}
