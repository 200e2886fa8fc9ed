//! Three servers and two agents on which things go wrong.

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "failures",
    lab: &[],
    cases: cases![
        a_server_that_stays_a_learner_stops_the_run,
        a_crash_on_the_second_server_stops_the_upgrade_and_can_be_backed_out,
        no_server_stops_while_another_is_down,
        stopped_servers_start_together,
        a_first_server_without_its_data_joins_and_never_founds,
    ],
};

fn a_server_that_stays_a_learner_stops_the_run(lab: &Lab) {
    lab.control(&["fault", "server3", "learner"]);
    // Longer than a promotion round, so a healthy joiner would have made it.
    set(lab, "host_vars/server3", json!({"k3s_gate_timeout": 35}));
    let run = lab.watch(&["k3s.site"]);
    let role = lab.status()["server3"]["member_role"].clone();
    set(lab, "host_vars/server3", json!({}));
    lab.control(&["heal"]);
    let run = run.exits(2).shows("starts", per_host([1, 1, 1, 0, 0])).shows("distinct_cluster_ids", 1);
    run.says("cp-3.lab.test: the deadline of 35 s has passed").says("still a learner");
    assert_eq!(role, "learner");

    lab.watch(&["k3s.site"]).exits(0).shows("starts", per_host([0, 0, 0, 1, 1])).kept_quorum();
    assert_is_one_ready_cluster(lab, 3);
}

fn a_crash_on_the_second_server_stops_the_upgrade_and_can_be_backed_out(lab: &Lab) {
    install(lab);
    let untouched = ["server3", "agent1", "agent2"].map(|host| (host, files_of(lab, host)));
    lab.control(&["fault", "server2", "crash", NEW]);
    let run = lab.watch(&["k3s.upgrade", "-e", &format!("k3s_version={NEW}")]).exits(2).kept_quorum();
    let run = run.says("did not come up on the node cp-1").says("crashing because of a lab fault");
    for (host, before) in &untouched {
        assert_eq!(run.report["starts"][host], 0, "{:#}", run.report);
        assert_unchanged(lab, host, before);
    }

    lab.run(&["k3s.site"]).exits(2).says(&format!("server1 last ran {NEW}"));
    lab.watch(&["k3s.site", "--limit", "server2"]).exits(0).kept_quorum();
    assert_eq!(column(lab, "version"), json!([NEW, OLD, OLD, OLD, OLD]));
    lab.control(&["heal"]);
    set(lab, "host_vars/server1", json!({"k3s_version": NEW}));
}

fn no_server_stops_while_another_is_down(lab: &Lab) {
    install(lab);
    lab.shell("server3", "systemctl stop k3s");
    set(lab, "host_vars/server2", json!({"extra_service_envs": ["GOGC=90"]}));
    let run = lab.watch(&["k3s.site", "--limit", "server2", "-e", "k3s_gate_timeout=5"]).exits(2).kept_quorum();
    run.shows("starts", per_host([0; 5])).says("cp-3.lab.test (server3) is not healthy");

    // With the whole inventory, the server that is down is repaired first.
    lab.watch(&["k3s.site"]).exits(0).kept_quorum().shows("starts", per_host([0, 1, 1, 0, 0]));
}

fn stopped_servers_start_together(lab: &Lab) {
    install(lab);
    lab.shell("server1", "kubectl create configmap before-the-stop");
    HOSTS[..3].iter().for_each(|host| drop(lab.shell(host, "systemctl stop k3s")));
    // One fork, so that a start which waited for its own server would deadlock.
    let run = lab.watch(&["k3s.site", "--forks", "1"]).exits(0).shows("starts", per_host([1, 1, 1, 0, 0]));
    run.shows("distinct_cluster_ids", 1);
    lab.shell("server1", "kubectl get configmap before-the-stop");
    assert_is_one_ready_cluster(lab, 3);
}

fn a_first_server_without_its_data_joins_and_never_founds(lab: &Lab) {
    install(lab);
    lab.shell("server1", "systemctl stop k3s; rm -r /var/lib/rancher/k3s; systemctl start --no-block k3s");
    let refusal = "journalctl -u k3s | grep -q 'duplicate node name'";
    lab.shell("server1", &format!("timeout 90 sh -c \"until {refusal}; do sleep 1; done\""));

    lab.control(&["wipe", "server1"]);
    lab.run(&["k3s.site"]).exits(2).says("k3s_replace_nodes=cp-10");
    lab.shell("server2", "kubectl delete node cp-10");
    lab.shell(
        "server2",
        "timeout 60 sh -c 'while curl -sk https://127.0.0.1:6443/db/info | grep -q cp-10; do sleep 1; done'",
    );
    lab.watch(&["k3s.site"]).exits(0).kept_quorum().shows("starts", per_host([1, 0, 0, 0, 0]));
    assert_is_one_ready_cluster(lab, 3);
}
