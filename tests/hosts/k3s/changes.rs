//! One server and one agent: whether each kind of change reaches the nodes that it concerns, and no other.

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "changes",
    lab: &["--servers", "1", "--agents", "1"],
    cases: cases![
        the_placeholder_token_founds_no_cluster,
        commands_run_around_each_start_and_a_failure_stops_the_roll,
        a_file_that_a_setting_names_is_watched_and_format_1_restarts_nothing,
        an_addon_reaches_its_nodes_those_that_join_later_too_and_is_removed,
        a_slip_in_the_list_of_addons_loses_no_data,
        a_drain_honours_a_budget_and_undoes_its_own_cordon,
        a_rebuilt_agent_replaces_only_a_dead_one_and_a_removed_one_is_drained,
        a_server_that_joins_alone_drops_no_object_with_data,
    ],
};

fn starts(server: u32, agent: u32) -> Json {
    json!({"server1": server, "agent1": agent})
}

fn settle(lab: &Lab, variables: Json) {
    set(lab, "group_vars/all", variables);
    install(lab);
}

fn the_placeholder_token_founds_no_cluster(lab: &Lab) {
    let run = lab.run(&["k3s.site", "-e", r#"{"token": "changeme!"}"#]).exits(2).says("the placeholder");
    assert_eq!(run.total("changed"), 0);
}

fn commands_run_around_each_start_and_a_failure_stops_the_roll(lab: &Lab) {
    let note =
        |word| format!("echo {word} $(id -u) $(systemctl is-active k3s k3s-agent | grep -cx active) >>/root/log");
    let commands = |last: &str| json!({"k3s_pre_commands": [note("pre"), last], "k3s_post_commands": [note("post")]});
    settle(lab, commands("true"));
    install(lab);
    ["server1", "agent1"].iter().for_each(|host| assert_eq!(lab.shell(host, "cat /root/log"), "pre 0 0\npost 0 1\n"));

    set(lab, "group_vars/all", commands("test -e /root/go"));
    let preview = lab.run(&["k3s.site", "--check"]).exits(0);
    assert_eq!(preview.output.matches("would restart: k3s_pre_commands changed").count(), 2, "{}", preview.output);
    lab.watch(&["k3s.site"]).exits(2).says("line 2 of k3s_pre_commands failed").shows("starts", starts(0, 0));
    ["server1", "agent1"].iter().for_each(|host| drop(lab.shell(host, "touch /root/go")));
    lab.watch(&["k3s.site"]).exits(0).shows("starts", starts(1, 1)).shows("canary_survived", true);
    assert_eq!(lab.shell("agent1", "cat /root/log"), "pre 0 0\npost 0 1\npre 0 1\npost 0 1\n");
}

fn a_file_that_a_setting_names_is_watched_and_format_1_restarts_nothing(lab: &Lab) {
    lab.shell("agent1", "echo one >/etc/kubelet.yaml");
    set(lab, "group_vars/agent", json!({"extra_agent_args": "--kubelet-arg config=/etc/kubelet.yaml"}));
    settle(lab, json!({}));
    for host in ["server1", "agent1"] {
        let mut old = record(lab, host);
        old["started_from"].as_object_mut().unwrap().remove("/etc/kubelet.yaml");
        old["format"] = 1.into();
        lab.shell(host, &format!("echo '{old}' >/etc/rancher/k3s/quorate.json"));
    }
    assert_eq!(lab.watch(&["k3s.site"]).exits(0).shows("starts", starts(0, 0)).total("changed"), 0);
    lab.shell("agent1", "echo two >/etc/kubelet.yaml");
    lab.watch(&["k3s.site"]).exits(0).says("will restart: /etc/kubelet.yaml changed").shows("starts", starts(0, 1));
    set(lab, "group_vars/agent", json!({"registries_config_yaml": "mirrors: {}"}));
    let drop_ins = "/var/lib/rancher/k3s/agent/etc/containerd/config-v3.toml.d";
    lab.shell("agent1", &format!("mkdir -p {drop_ins}; touch {drop_ins}/own.toml"));
    let run = lab.watch(&["k3s.site"]).exits(0).says("/etc/rancher/k3s/registries.yaml changed");
    run.says("config-v3.toml.d/own.toml changed").shows("starts", starts(0, 1));
}

fn an_addon_reaches_its_nodes_those_that_join_later_too_and_is_removed(lab: &Lab) {
    settle(lab, json!({}));
    let config_map = |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
    let unknown = "{apiVersion: networking.k8s.io/v0, kind: Unknown, metadata: {name: here}}";
    lab.write(
        "files/cloud.yaml",
        &format!("\u{feff}{}---\n{}---\n{unknown}", config_map("cloud"), config_map("shared")),
    );
    lab.write("files/other.yaml", &config_map("shared"));
    lab.write("external.yml", "external: {hosts: {agent1: }}");
    lab.shell("server1", "echo the operators >/etc/cloud.conf");
    let cloud = json!({
        "name": "cloud",
        "hosts": "k3s_cluster:!external",
        "manifests": ["files/cloud.yaml"],
        "files": [{"dest": "/etc/cloud.conf", "content": "key=hunter2\n", "mode": "0600"}],
        "config": {"node-label": ["cloud=yes"], "kubelet-arg": ["cloud-provider=external"], "disable-helm-controller": false},
        "on_join": ["cat /etc/cloud.conf /var/lib/k3s-lab/starts.jsonl 2>/dev/null | wc -l >>/root/joined"],
        "on_remove": ["grep -c hunter2 /etc/cloud.conf >>/root/left"],
    });
    let other = json!({"name": "other", "manifests": ["files/other.yaml"]});
    let site = |more: &[&str]| lab.watch(&[&["k3s.site", "-i", "external.yml", "--diff"], more].concat()).exits(0);
    set(lab, "group_vars/all", json!({"k3s_addons": [cloud, other]}));
    site(&["--check"]).says("would restart: it takes on the add-on cloud").shows("starts", starts(0, 0));
    site(&[]).shows("starts", starts(1, 0)).says("k3s_remove_nodes=cp-10").never_says("hunter2");
    lab.shell(
        "server1",
        "kubectl wait --for=create configmap/cloud --timeout=90s; test $(stat -c %a /etc/cloud.conf) = 600",
    );
    lab.shell("agent1", "test ! -e /etc/cloud.conf");

    lab.control(&["add", "agent2"]);
    set(lab, "host_vars/agent2", json!({"extra_agent_args": "", "agent_config_yaml": "node-label: own=yes"}));
    site(&["--limit", "agent2"]).shows("starts", json!({"server1": 0, "agent1": 0, "agent2": 1}));
    assert_eq!(site(&[]).total("changed"), 0);
    assert_eq!(lab.shell("agent2", "cat /root/joined"), "1\n", "once, with its file and before any start");
    assert_eq!(lab.shell("server1", "kubectl get nodes -l cloud=yes,own=yes -o name"), "node/worker-1\n");

    let uid = || lab.shell("server1", "kubectl get configmap shared -o jsonpath={.metadata.uid}");
    let shared = uid();
    set(lab, "group_vars/all", json!({}));
    refused(lab, &["k3s.site"], "k3s_addons is not set");
    set(lab, "group_vars/all", json!({"k3s_addons": [other]}));
    site(&[])
        .shows("starts", json!({"server1": 1, "agent1": 0, "agent2": 1}))
        .says("kubectl label node worker-1 cloud-");
    assert_eq!(
        (lab.shell("server1", "kubectl get configmap cloud --ignore-not-found"), uid()),
        (String::new(), shared)
    );
    assert_eq!(lab.shell("server1", "cat /etc/cloud.conf /root/left"), "the operators\n1\n");
    lab.shell("agent2", "test ! -e /etc/cloud.conf; ! grep -r cloud /etc/rancher/k3s");
    assert_eq!(site(&[]).total("changed"), 0);
}

fn a_slip_in_the_list_of_addons_loses_no_data(lab: &Lab) {
    let chart = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "metadata": {"name": "store"}});
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "store"}});
    let list = |name: &str, hosts: &str, manifests: &[&Json]| {
        let addon = json!({"name": name, "hosts": hosts, "manifests": manifests, "on_remove": ["rm /root/volume"]});
        set(lab, "group_vars/all", json!({"k3s_addons": [addon]}));
    };
    set(lab, "group_vars/all", json!({"k3s_addons": []}));
    install(lab);
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "helmcharts.helm.cattle.io"},
        "spec": {"group": "helm.cattle.io", "scope": "Namespaced", "names": {"kind": "HelmChart", "plural": "helmcharts"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]},
    });
    lab.shell("server1", &format!("echo '{definition}' | kubectl create -f -"));
    lab.shell("agent1", "touch /root/volume");
    list("store", "agent1", &[&chart, &settings]);
    install(lab);
    lab.shell("server1", "kubectl wait --for=create helmchart/store --timeout=90s");
    let state = || {
        let uid = lab.shell("server1", "kubectl get helmchart store --ignore-not-found -o jsonpath={.metadata.uid}");
        (uid, lab.shell("agent1", "ls /root/volume 2>/dev/null || :"))
    };
    let before = state();

    set(lab, "group_vars/all", json!({"k3s_addons": []}));
    refused(lab, &["k3s.site", "-e", "k3s_confirm=true k3s_delete_addon_data=other"], "would lose HelmChart store");
    list("store", "agent1", &[&settings]);
    refused(lab, &["k3s.site"], "-e k3s_delete_addon_data=store");
    list("store", "agnet1", &[&chart, &settings]);
    refused(lab, &["k3s.site"], "would run its on_remove");
    list("stoer", "agent1", &[&chart, &settings]);
    lab.watch(&["k3s.site"]).exits(0).shows("canary_survived", true);
    assert_eq!(state(), before);

    set(lab, "group_vars/all", json!({"k3s_addons": []}));
    lab.watch(&["k3s.site", "-e", "k3s_delete_addon_data=stoer"]).exits(0).shows("canary_survived", true);
    assert_eq!(state(), Default::default());
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
}

/// A Deployment whose one pod is on agent1, but may go anywhere.
fn deploy(lab: &Lab, name: &str) {
    let script = format!(
        "kubectl cordon -l kubernetes.io/hostname!=worker-10; kubectl create deployment {name} --image=none; \
         kubectl rollout status deployment {name} --timeout=120s; kubectl uncordon -l kubernetes.io/hostname"
    );
    lab.shell("server1", &script);
}

fn place_of(lab: &Lab, name: &str) -> String {
    lab.shell("server1", &format!("kubectl get pods -l app={name} -o jsonpath='{{.items[*].spec.nodeName}}'"))
}

fn a_drain_honours_a_budget_and_undoes_its_own_cordon(lab: &Lab) {
    install(lab);
    deploy(lab, "web");
    lab.shell("server1", "kubectl create pdb web --selector app=web --min-available 1");
    let boot = lab.status()["agent1"]["boot_id"].clone();
    lab.run(&["k3s.reboot", "--limit", "agent1", "-e", "k3s_gate_timeout=3"]).exits(2).says("disruption budget");
    assert_eq!(
        (&lab.status()["agent1"]["boot_id"], place_of(lab, "web"), cordoned(lab)),
        (&boot, "worker-10".into(), String::new())
    );

    // A restart of k3s alone drains only on request.
    let restart =
        |more: &[&str]| lab.run(&[&["k3s.site", "--limit", "agent1"], more].concat()).exits(0).says("will restart");
    restart(&["-e", "extra_agent_args=--debug"]).never_says("draining");
    lab.shell("server1", "kubectl delete pdb web");
    restart(&["-e", "k3s_drain=true"]);
    assert!(!place_of(lab, "web").contains("worker-10") && cordoned(lab).is_empty());
}

fn a_rebuilt_agent_replaces_only_a_dead_one_and_a_removed_one_is_drained(lab: &Lab) {
    if lab.status().get("agent2").is_none() {
        lab.control(&["add", "agent2"]);
    }
    install(lab);
    lab.control(&["wipe", "agent1"]);
    lab.run(&["k3s.site"]).exits(2).says("-e k3s_replace_nodes=worker-10");
    // To this run, agent2 is a machine outside the inventory.
    let others = r#"{"agent_group": "rebuilt", "k3s_node_name": "worker-1", "k3s_replace_nodes": ["worker-1"]}"#;
    lab.write("rebuilt.yml", "rebuilt: {hosts: {agent1: }}");
    lab.run(&["k3s.site", "-i", "rebuilt.yml", "--limit", "agent1", "-e", others])
        .exits(2)
        .says("still reports under that name");
    lab.watch(&["k3s.site", "-e", "k3s_replace_nodes=agent1"]).exits(0).shows("canary_survived", true);
    assert_is_one_ready_cluster(lab, 0);

    deploy(lab, "db");
    lab.run(&["k3s.remove", "-e", "k3s_remove_nodes=agent1 k3s_confirm=true"]).exits(0);
    assert!(!place_of(lab, "db").contains("worker-10"));
    lab.shell("server1", "! kubectl get nodes,secrets -A -o name | grep worker-10");
    assert_has_no_k3s(lab, "agent1");
}

fn a_server_that_joins_alone_drops_no_object_with_data(lab: &Lab) {
    let listing = |kinds: &[&str]| {
        let object = |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "shop"}});
        json!({"k3s_addons": [{"name": "shop", "manifests": Json::from_iter(kinds.iter().map(object))}]})
    };
    set(lab, "group_vars/all", listing(&["Namespace", "ConfigMap"]));
    lab.run(&["k3s.site", "--limit", "server1"]).exits(0);
    lab.control(&["add", "server2"]);
    set(lab, "group_vars/all", listing(&["ConfigMap"]));
    refused(lab, &["k3s.site", "--limit", "server2"], "would lose Namespace shop");
}
