//! Three servers and an agent, after the install: the other playbooks.

use super::*;
use crate::lab::eventually;
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "life",
    lab: &["--agents", "1"],
    cases: cases![
        a_snapshot_is_restored_and_a_damaged_one_loses_nothing,
        an_interrupted_restore_is_finished_by_the_next_run,
        a_snapshot_that_was_not_written_stops_the_upgrade,
        check_mode_of_the_other_playbooks_changes_nothing,
        status_shows_what_is_down_and_what_is_pending,
        every_node_comes_back_from_a_rolling_reboot,
        servers_leave_with_their_members_and_quorum_holds,
        one_server_whose_fellow_is_lost_goes_on_with_its_data,
        reset_leaves_blank_hosts,
    ],
};

const CONFIRM: [&str; 2] = ["-e", "k3s_confirm=true"];
const DB: &str = "/var/lib/rancher/k3s/server/db";
const SERVERS: [&str; 3] = ["server1", "server2", "server3"];

fn markers(lab: &Lab, host: &str) -> String {
    lab.shell(host, "kubectl get configmap before after --ignore-not-found -o name")
}

fn a_snapshot_is_restored_and_a_damaged_one_loses_nothing(lab: &Lab) {
    install(lab);
    let cluster = lab.status()["server1"]["cluster_id"].clone();
    lab.shell("server1", "kubectl create configmap before");
    lab.run(&["k3s.snapshot", "--limit", "server2", "-e", "k3s_snapshot_name=good"]).exits(0).says("on server2");
    let name = lab.shell("server2", &format!("ls {DB}/snapshots")).trim().to_owned();
    lab.shell("server1", "kubectl create configmap after; echo damaged >/root/damaged");

    let snapshot = format!("k3s_snapshot={name}");
    lab.run(&["k3s.restore", "-e", "k3s_snapshot=other"]).exits(2).says(&format!("The servers have these: {name}"));
    lab.watch(&["k3s.restore", "-e", &snapshot])
        .exits(2)
        .says("k3s_confirm=true")
        .kept_quorum()
        .shows("max_servers_down", 0);
    let damaged = lab.run(&[&["k3s.restore", "-e", "k3s_snapshot=/root/damaged"][..], &CONFIRM].concat());
    damaged.exits(2).says("start again with the data that they had");
    lab.wait_until("the servers back", |status| SERVERS.iter().all(|host| status[host]["serving"] == true));
    assert_eq!(markers(lab, "server1"), "configmap/before\nconfigmap/after\n");

    lab.watch(&[&["k3s.restore", "-e", &snapshot][..], &CONFIRM].concat()).exits(0).shows("distinct_cluster_ids", 1);
    SERVERS.iter().for_each(|host| assert_eq!(markers(lab, host), "configmap/before\n"));
    assert_is_one_ready_cluster(lab, 3);
    assert_eq!(lab.status()["server1"]["cluster_id"], cluster);
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
}

fn an_interrupted_restore_is_finished_by_the_next_run(lab: &Lab) {
    install(lab);
    let cluster = lab.status()["server1"]["cluster_id"].clone();
    lab.shell("server1", "kubectl delete configmap before after --ignore-not-found; kubectl create configmap before");
    lab.run(&["k3s.snapshot", "-e", "k3s_snapshot_name=second"]).exits(0).says("on server1");
    let snapshot = format!("k3s_snapshot={}", lab.shell("server1", &format!("ls {DB}/snapshots/second*")).trim());
    let restore = [&["k3s.restore", "-e", &snapshot][..], &CONFIRM].concat();
    lab.shell("server1", "kubectl create configmap after");

    // A mount point cannot be renamed, so the run ends with one server restored, one blank and one as it was.
    lab.shell("server3", &format!("mount --bind {DB}/etcd {DB}/etcd"));
    lab.run(&restore).exits(2);
    lab.shell("server3", &format!("umount {DB}/etcd; test -d {DB}/etcd/member; ! systemctl is-enabled k3s"));
    lab.shell("server2", &format!("test ! -e {DB}/etcd"));
    refused(lab, &["k3s.site"], "run k3s.restore again");

    // Once the data is of one age, any run finishes it.
    let mut second = lab.start(&restore);
    eventually("server1 started", || lab.shell("server1", "systemctl is-active k3s || :") != "inactive\n");
    second.kill().unwrap();
    second.wait().unwrap();
    let run = lab.watch(&["k3s.site"]).exits(0).shows("distinct_cluster_ids", 1);
    assert_eq!(run.report["starts"]["agent1"], 1, "{:#}", run.report);
    SERVERS.iter().for_each(|host| assert_eq!(markers(lab, host), "configmap/before\n"));
    assert_is_one_ready_cluster(lab, 3);
    assert_eq!(lab.status()["server1"]["cluster_id"], cluster);
}

fn a_snapshot_that_was_not_written_stops_the_upgrade(lab: &Lab) {
    install(lab);
    let full = "/srv/snapshots";
    let setting = "/etc/rancher/k3s/config.yaml.d/snapshots.yaml";
    lab.shell(
        "server1",
        &format!("mkdir {full}; mount -t tmpfs -o size=4k none {full}; echo 'etcd-snapshot-dir: {full}' >{setting}"),
    );
    let run = lab.watch(&["k3s.upgrade", "-e", &format!("k3s_version={NEW}")]);
    lab.shell("server1", &format!("umount {full}"));
    let with_room = lab.run(&["k3s.snapshot"]);
    lab.shell("server1", &format!("rm {setting}"));
    run.exits(2).says("has saved no snapshot in /srv/snapshots").started_nothing().kept_quorum();
    with_room.exits(0).says("saved /srv/snapshots/on-demand-cp-10-");
}

fn check_mode_of_the_other_playbooks_changes_nothing(lab: &Lab) {
    install(lab);
    lab.run(&["k3s.snapshot", "-e", "k3s_snapshot_name=unused"]).exits(0);
    let snapshot = format!("k3s_snapshot={}", lab.shell("server1", &format!("ls {DB}/snapshots/unused*")).trim());
    let nodes = "kubectl get nodes -o custom-columns=:metadata.uid,:metadata.annotations,:spec.unschedulable";
    let state = || {
        let data = SERVERS.map(|host| lab.shell(host, &format!("ls {DB} {DB}/snapshots 2>&1 || :")));
        (data, lab.shell("server1", nodes), member_count(lab, "server1"), column(lab, "boot_id"))
    };
    let (files, before) = (HOSTS[..4].iter().map(|host| (host, files_of(lab, host))).collect::<Vec<_>>(), state());
    for (arguments, words) in [
        (&["k3s.remove", "-e", "k3s_remove_nodes=server3,agent1"][..], "this would remove worker-10"),
        (&["k3s.restore", "-e", &snapshot], "this would stop every server"),
        (&["k3s.restore", "-e", "k3s_restore_on=server2"], "the present data of server2"),
        (&["k3s.reset"], "this would delete k3s"),
        (&["k3s.reboot"], "would drain cp-10"),
        (&["k3s.snapshot"], "changed: ["),
    ] {
        let run = lab.watch(&[arguments, &["--check"], &CONFIRM].concat()).exits(0).says(words);
        run.started_nothing().kept_quorum().shows("max_servers_down", 0).shows("max_agents_down", 0);
    }
    assert_eq!(state(), before);
    files.iter().for_each(|(host, before)| assert_unchanged(lab, host, before));
}

fn status_shows_what_is_down_and_what_is_pending(lab: &Lab) {
    install(lab);
    lab.write("closed.yml", "server: {hosts: {server1: {ansible_port: 1}}}");
    let before = files_of(lab, "agent1");
    let run =
        lab.watch(&["k3s.status", "-i", "closed.yml", "-e", "extra_agent_args=--debug"]).exits(0).started_nothing();
    let rows: Vec<String> =
        run.output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    for row in [
        "server1 - server - no answer - unknown".into(),
        format!("server2 cp-1 server {OLD} Ready voter -"),
        format!("agent1 worker-10 agent {OLD} Ready - /etc/systemd/system/k3s-agent.service changed"),
        "- cp-10 - - no host member -".into(),
        "2 of 3 etcd voters are healthy; quorum needs 2".into(),
    ] {
        assert!(rows.contains(&row), "no row {row:?} in:\n{}", run.output);
    }
    assert_unchanged(lab, "agent1", &before);
}

fn every_node_comes_back_from_a_rolling_reboot(lab: &Lab) {
    install(lab);
    lab.shell("server1", "kubectl cordon cp-1");
    reboot_all(lab, 3).kept_quorum().shows("max_servers_down", 1);
    assert_eq!(cordoned(lab), "node/cp-1\n", "only the operator's cordon stays");
    lab.shell("server1", "kubectl uncordon cp-1");
}

fn servers_leave_with_their_members_and_quorum_holds(lab: &Lab) {
    install(lab);
    let remove =
        |names: &str| lab.watch(&[&["k3s.remove", "-e", &format!("k3s_remove_nodes={names}")][..], &CONFIRM].concat());
    lab.run(&["k3s.remove", "-e", "k3s_remove_nodes=server3"]).exits(2).says("k3s_confirm=true");
    lab.run(&[&["k3s.reset", "--limit", "server3"][..], &CONFIRM].concat()).exits(2).says("k3s_remove_nodes=server3");
    lab.shell("server3", "systemctl stop k3s");
    remove("server2").exits(2).says("the others would have no quorum").kept_quorum();

    // The dead one by its Node's name, and then a live one of the two that are left.
    lab.control(&["wipe", "server3"]);
    remove("cp-3.lab.test").exits(0).kept_quorum();
    assert_eq!(member_count(lab, "server1"), 2);
    let (leader, follower) = if lab.status()["server1"]["member_role"] == "leader" {
        ("server1", "server2")
    } else {
        ("server2", "server1")
    };
    remove(follower).exits(0).shows("seconds_without_quorum", 0.0).shows("canary_survived", true);
    assert_eq!(member_count(lab, leader), 1);
    assert_eq!(lab.shell(leader, "kubectl get nodes -o name").lines().count(), 2);
    assert_has_no_k3s(lab, follower);
    remove(leader).exits(2).says("no server would be left");

    lab.watch(&["k3s.site", "--limit", "!server3"])
        .exits(0)
        .shows("distinct_cluster_ids", 1)
        .shows("canary_survived", true);
    assert_eq!(member_count(lab, follower), 2);
}

fn one_server_whose_fellow_is_lost_goes_on_with_its_data(lab: &Lab) {
    lab.run(&["k3s.site", "--limit", "!server3"]).exits(0);
    lab.shell("server2", "kubectl create configmap kept; sleep 1");
    ["server1", "server3"].iter().for_each(|host| drop(lab.control(&["wipe", host])));
    let run = lab.watch(&[&["k3s.restore", "-e", "k3s_restore_on=server2"][..], &CONFIRM].concat());
    run.exits(0).shows("distinct_cluster_ids", 1);
    assert_is_one_ready_cluster(lab, 3);
    lab.shell("server1", "kubectl get configmap kept");
    lab.shell("server2", &format!("test -d {DB}/etcd-before-reset-*/member"));
}

fn reset_leaves_blank_hosts(lab: &Lab) {
    install(lab);
    let volume = "'/var/lib/kubelet/pods/a b/volume'";
    lab.shell(
        "agent1",
        &format!("mkdir -p /srv/data {volume}; echo kept >/srv/data/file; mount --bind /srv/data {volume}"),
    );
    lab.shell("agent1", "ln -sT /srv/data /var/lib/rancher/k3s/storage");
    lab.watch(&["k3s.reset"]).exits(2).says("k3s_confirm=true").shows("max_servers_down", 0);
    lab.run(&[&["k3s.reset"][..], &CONFIRM].concat()).exits(0);
    HOSTS[..4].iter().for_each(|host| assert_has_no_k3s(lab, host));
    assert_eq!(lab.shell("agent1", "cat /srv/data/file"), "kept\n", "a mounted or linked volume is not emptied");
    assert_eq!(lab.run(&[&["k3s.reset"][..], &CONFIRM].concat()).exits(0).total("changed"), 0);
}
