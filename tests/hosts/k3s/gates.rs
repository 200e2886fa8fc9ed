//! The two gates in a play of the user's own, against nodes that only look well.

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "gates",
    lab: &[],
    cases: cases![
        the_voter_gate_names_a_partitioned_server,
        the_readiness_gate_names_a_node_that_is_not_ready,
        a_ready_from_before_a_restart_opens_no_gate,
    ],
};

fn gate_alone(lab: &Lab, hosts: &str, gate: &str, deadline: u32) -> Run {
    let play = json!([{"hosts": hosts, "serial": 1, "become": true, "gather_facts": false,
                       "gates": [{format!("quorate.k3s.{gate}"): null, "deadline": deadline}]}]);
    lab.write("gate.yml", &play.to_string());
    lab.watch(&["gate.yml"])
}

fn the_voter_gate_names_a_partitioned_server(lab: &Lab) {
    install(lab);
    lab.control(&["fault", "server2", "partition"]);
    lab.wait_until("another leader", |status| {
        ["server1", "server3"].iter().any(|host| status[host]["member_role"] == "leader")
    });
    let run = gate_alone(lab, "server", "etcd_voters", 15);
    lab.control(&["heal"]);
    run.exits(2).says("ok: [server1]").says("cp-1 (server2) is not healthy").never_says("cp-10").says("server3");
    gate_alone(lab, "k3s_cluster", "etcd_voters", 120).exits(0);
}

fn the_readiness_gate_names_a_node_that_is_not_ready(lab: &Lab) {
    install(lab);
    lab.control(&["fault", "server2", "not-ready"]);
    lab.wait_until("cp-1 not Ready", |status| status["server2"]["node_ready"] == "False");
    let run = gate_alone(lab, "server", "node_ready", 5);
    lab.control(&["heal"]);
    run.exits(2).says("ok: [server1]").says("the node cp-1 to be Ready").says("Ready=False").never_says("cp-10");
    gate_alone(lab, "k3s_cluster", "node_ready", 120).exits(0);
}

fn a_ready_from_before_a_restart_opens_no_gate(lab: &Lab) {
    install(lab);
    lab.control(&["fault", "agent2", "slow-report", "600"]);
    lab.shell("agent2", "systemctl restart k3s-agent");
    let run = gate_alone(lab, "agent2", "node_ready", 3);
    let stale = lab.status()["agent2"]["node_ready"].clone();
    lab.control(&["heal"]);
    assert_eq!(stale, "True");
    run.exits(2).says("from before k3s started");
    gate_alone(lab, "agent2", "node_ready", 120).exits(0);
}
