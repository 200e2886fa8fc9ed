//! Three servers and two agents, from blank hosts to an upgrade.

use super::*;
use crate::lab::eventually;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "cluster",
    lab: &[],
    cases: cases![
        check_mode_on_blank_hosts_writes_nothing,
        duplicate_names_are_refused_before_any_change,
        no_cluster_is_founded_while_a_server_does_not_answer,
        site_installs_one_cluster,
        the_same_again_changes_nothing,
        another_name_token_or_far_version_is_refused,
        a_changed_server_argument_rolls_the_servers_one_at_a_time,
        a_killed_run_leaves_no_lock_and_is_finished_by_the_next,
        a_rebuilt_first_server_is_refused_until_it_is_named_and_then_joins,
        upgrade_keeps_quorum,
        a_downgrade_is_refused,
    ],
};

fn check_mode_on_blank_hosts_writes_nothing(lab: &Lab) {
    let before = HOSTS.map(|host| files_of(lab, host));
    let run = lab.watch(&["k3s.site", "--check", "--diff"]).exits(0).shows("starts", per_host([0; 5]));
    run.says("would start: it founds the cluster").says("would start: it joins the cluster").says("+ExecStart=");
    HOSTS.iter().zip(&before).for_each(|(host, before)| assert_unchanged(lab, host, before));
    assert!(!lab.path(".kube").exists());
}

fn duplicate_names_are_refused_before_any_change(lab: &Lab) {
    let before = files_of(lab, "server1");
    lab.write("names.yml", "agent: {hosts: {agent2: {k3s_node_name: CP-1}}}");
    refused(lab, &["k3s.site", "-i", "names.yml"], "server2, agent2 would all be the node cp-1");
    assert_unchanged(lab, "server1", &before);
}

fn no_cluster_is_founded_while_a_server_does_not_answer(lab: &Lab) {
    let before = files_of(lab, "server1");
    lab.write("closed.yml", "server: {hosts: {server3: {ansible_port: 1}}}");
    lab.run(&["k3s.site", "-i", "closed.yml"]).exits(4);
    refused(lab, &["k3s.site", "-i", "closed.yml", "--limit", "server1"], "does not answer: server3")
        .shows("distinct_cluster_ids", 0);
    assert_unchanged(lab, "server1", &before);
}

fn site_installs_one_cluster(lab: &Lab) {
    let work = "clusters: [{name: work, cluster: {server: 'https://work.test'}}]\nusers: [{name: work, user: {token: w}}]\n\
                contexts: [{name: work, context: {cluster: work, user: work}}]\ncurrent-context: work";
    lab.write(".kube/config", work);
    let run = lab.watch(&["k3s.site", "--diff", "-vvv"]).exits(0);
    let token = token_of(lab);
    run.shows("distinct_cluster_ids", 1).shows("starts", per_host([1; 5])).never_says(&token);
    assert_is_one_ready_cluster(lab, 3);
    assert_eq!(column(lab, "node_name"), json!(["cp-10", "cp-1", "cp-3.lab.test", "worker-10", "worker-1"]));
    HOSTS.iter().for_each(|host| assert_is_kept_secret(lab, host, &token));

    let kubeconfig = std::fs::read_to_string(lab.path(".kube/config")).unwrap();
    let address = lab.status()["server1"]["address"].as_str().unwrap().to_owned();
    assert!(
        kubeconfig.contains(&format!("server: https://{address}:6443")) && kubeconfig.contains("name: k3s-ansible")
    );
    assert_eq!((kubeconfig.matches("name: work").count(), kubeconfig.contains("current-context: work")), (3, true));
    let nodes = lab.shell("server2", "runuser -u debian -- bash -ic 'kubectl get nodes --no-headers'");
    assert_eq!(nodes.lines().count(), 5, "{nodes}");
}

fn the_same_again_changes_nothing(lab: &Lab) {
    install(lab);
    // The first server is only a way in, and the checkout's playbook is the built-in one.
    let endpoint = json!({"api_endpoint": lab.status()["server3"]["address"], "kubeconfig": "elsewhere"}).to_string();
    lab.watch(&["k3s.site", "-e", &endpoint]).exits(0).shows("starts", per_host([0; 5]));
    for playbook in ["k3s.site", &format!("{}/playbooks/site.yml", crate::lab::REPOSITORY)] {
        let run = lab.watch(&[playbook]).exits(0).shows("starts", per_host([0; 5])).kept_quorum();
        assert_eq!(run.total("changed"), 0, "{}", run.output);
    }
}

fn another_name_token_or_far_version_is_refused(lab: &Lab) {
    install(lab);
    refused(lab, &["k3s.site", "-e", "token=not-the-clusters"], "is not the cluster's").kept_quorum();
    for (arguments, words) in [
        (&["k3s.site", "-l", "agent1", "-e", "k3s_node_name=other"][..], "it runs as the node worker-10"),
        (&["k3s.upgrade", "-e", "k3s_version=v1.35.0+k3s1"], "would skip a minor release"),
        (&["k3s.upgrade", "-e", "k3s_version=v1.34.99+k3s1"], "no release v1.34.99+k3s1"),
        (&["k3s.upgrade", "-l", "agent", "-e", "k3s_version=v1.34.3+k3s1"], "upgrade the servers first"),
        (&["k3s.site", "-e", "k3s_server_location=/srv/k3s"], "its data is in /var/lib/rancher/k3s"),
    ] {
        let run = lab.run(arguments).exits(2).says(words);
        assert_eq!(run.total("changed"), 0, "{}", run.output);
    }
}

fn a_changed_server_argument_rolls_the_servers_one_at_a_time(lab: &Lab) {
    install(lab);
    set(lab, "group_vars/server", json!({"extra_server_args": "--node-label tier=one", "k3s_server_serial": "100%"}));
    let before = files_of(lab, "server1");
    let preview = lab.run(&["k3s.site", "--check", "--diff"]).exits(0).says("+    \"tier=one\"");
    assert_eq!(preview.output.matches("would restart: /etc/systemd/system/k3s.service changed").count(), 3);
    assert_unchanged(lab, "server1", &before);

    let run = lab.watch(&["k3s.site"]).exits(0).says("at most 1 at a time").kept_quorum();
    run.shows("restarts", per_host([1, 1, 1, 0, 0])).shows("max_servers_down", 1);
    assert_eq!(lab.shell("server1", "kubectl get nodes -l tier=one -o name").lines().count(), 3);
}

fn a_killed_run_leaves_no_lock_and_is_finished_by_the_next(lab: &Lab) {
    install(lab);
    let before = record(lab, "agent1")["started_from"].clone();
    let hold = "echo ran >>/root/ran; until [ -e /root/go ]; do sleep 1; done";
    set(lab, "host_vars/agent1", json!({"k3s_post_commands": [hold]}));
    let mut holder = lab.start(&["k3s.site", "--limit", "agent1"]);
    eventually("the command ran", || lab.shell("agent1", "cat /root/ran || :") == "ran\n");
    let (rival, preview) =
        (lab.run(&["k3s.site", "--limit", "agent2"]), lab.run(&["k3s.site", "-l", "agent2", "--check"]));
    holder.kill().unwrap();
    holder.wait().unwrap();
    rival.exits(2).says("locked by another run").says(&format!("process {}", holder.id()));
    preview.exits(0).says("is changing this cluster now");
    assert_eq!(record(lab, "agent1")["started_from"], before, "it has not passed its gates");

    lab.shell("agent1", "touch /root/go");
    lab.watch(&["k3s.site"]).exits(0).kept_quorum().shows("starts", per_host([0; 5]));
    assert_eq!(lab.shell("agent1", "cat /root/ran"), "ran\nran\n");
    assert!(record(lab, "agent1")["started_from"]["k3s_post_commands"].is_string());
}

fn a_rebuilt_first_server_is_refused_until_it_is_named_and_then_joins(lab: &Lab) {
    install(lab);
    // Stopped first, so that it hands over if it leads: an election after a crash is not the run's doing.
    lab.shell("server1", "systemctl stop k3s");
    lab.control(&["wipe", "server1"]);
    refused(lab, &["k3s.site"], "-e k3s_replace_nodes=cp-10").kept_quorum();
    let run = lab.watch(&["k3s.site", "-e", r#"{"k3s_replace_nodes": ["cp-10"]}"#]).exits(0);
    run.kept_quorum().shows("starts", per_host([1, 0, 0, 0, 0]));
    assert_is_one_ready_cluster(lab, 3);
    assert_eq!(member_count(lab, "server1"), 3);
}

fn upgrade_keeps_quorum(lab: &Lab) {
    install(lab);
    set(lab, "group_vars/agent", json!({"extra_agent_args": "--node-label tier=two"}));
    let run = lab.watch(&["k3s.upgrade", "-e", &format!("k3s_version={NEW}")]).exits(0).kept_quorum();
    assert_eq!(lab.shell("server1", "kubectl get nodes -l tier=two -o name").lines().count(), 2);
    run.shows("restarts", per_host([1; 5])).shows("max_agents_down", 1);
    assert_eq!(column(lab, "version"), json!([NEW; 5].to_vec()));
    assert_is_one_ready_cluster(lab, 3);
    let started = column(lab, "started_at");
    assert!(started.as_array().unwrap().iter().map(Json::as_str).is_sorted(), "servers go first: {started}");
    assert!(lab.shell("server1", "ls /var/lib/rancher/k3s/server/db/snapshots").starts_with("before-v1.34.3"));
}

fn a_downgrade_is_refused(lab: &Lab) {
    lab.run(&["k3s.site", "-e", &format!("k3s_version={NEW}")]).exits(0);
    for playbook in ["k3s.site", "k3s.upgrade"] {
        let run = lab.run(&[playbook]).exits(2).says(&format!("last ran {NEW}, so {OLD} would be a downgrade"));
        assert_eq!(run.total("changed"), 0);
    }
}
