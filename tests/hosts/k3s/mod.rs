//! The k3s playbooks on the lab, judged by what `lab watch` saw and not by Quorate's own words.
//! Each case first brings the lab to the state that it starts from, so it can also run alone.

mod adoption;
mod changes;
pub mod cluster;
mod failures;
mod gates;
mod kills;
mod life;
mod networks;
mod shapes;

use serde_json::{Value as Json, json};

use crate::Suite;
use crate::lab::{Lab, Run};

/// Too slow for every change, so they run only with `--ignored`.
pub const LONG_SUITES: &[Suite] = &[
    gates::SUITE,
    failures::SUITE,
    changes::SUITE,
    life::SUITE,
    networks::CLOSED,
    networks::IPV6,
    shapes::SINGLE,
    shapes::DATASTORE,
    shapes::TAKEOVER,
    adoption::SUITE,
    kills::SUITE,
];

const OLD: &str = "v1.33.4+k3s1";
const NEW: &str = "v1.34.3+k3s1";
const HOSTS: [&str; 5] = ["server1", "server2", "server3", "agent1", "agent2"];

fn install(lab: &Lab) {
    lab.run(&["k3s.site"]).exits(0);
}

#[track_caller]
fn refused(lab: &Lab, arguments: &[&str], words: &str) -> Run {
    let run = lab.watch(arguments).exits(2).says(words).started_nothing();
    assert_eq!(run.total("changed"), 0, "{}", run.output);
    run
}

/// Every host gets a new boot id, and its k3s starts by itself with the cluster's data.
#[track_caller]
fn reboot_all(lab: &Lab, voters: usize) -> Run {
    let before = lab.status();
    let run = lab.watch(&["k3s.reboot"]).exits(0).shows("distinct_cluster_ids", 1).shows("canary_survived", true);
    for (host, after) in lab.status().as_object().unwrap() {
        assert_ne!(before[host]["boot_id"], after["boot_id"], "{host}");
    }
    assert_is_one_ready_cluster(lab, voters);
    run
}

/// Sets variables of a group or host, beside the inventory.
fn set(lab: &Lab, file: &str, variables: Json) {
    lab.write(&format!("{file}.yml"), &variables.to_string());
}

/// Counts by host, in the order of [`HOSTS`], as `lab watch` reports them.
fn per_host(counts: [u32; 5]) -> Json {
    HOSTS.iter().zip(counts).map(|(host, count)| (*host, count)).collect()
}

/// One field of `lab status` for each host, in the order of the inventory.
fn column(lab: &Lab, field: &str) -> Json {
    lab.status().as_object().unwrap().values().map(|host| host[field].clone()).collect()
}

#[track_caller]
fn assert_is_one_ready_cluster(lab: &Lab, voters: usize) {
    let status = lab.status();
    let hosts: Vec<&Json> = status.as_object().unwrap().values().collect();
    for host in &hosts {
        assert!(host["cluster_id"].is_string() && host["cluster_id"] == hosts[0]["cluster_id"], "{status:#}");
        assert_eq!(host["node_ready"], "True", "{status:#}");
    }
    let votes = |host: &&&Json| host["member_role"] == "voter" || host["member_role"] == "leader";
    assert_eq!(hosts.iter().filter(votes).count(), voters, "{status:#}");
}

/// Every file of a host with its times, but for Quorate's agent and what logging in or k3s itself touches.
fn files_of(lab: &Lab, host: &str) -> String {
    let script = "find / -xdev \\( -path /var/log -o -path /var/lib/rancher/k3s/server/db -o -path /var/lib/systemd \
                  -o -name k3s-agent-load-balancer.json -o -name .cache \\) -prune \
                  -o -type d -printf '%p %m\\n' -o -printf '%p %m %C@\\n' | sort";
    lab.shell(host, script)
}

#[track_caller]
fn assert_unchanged(lab: &Lab, host: &str, before: &str) {
    let after = files_of(lab, host);
    let differences = similar::TextDiff::from_lines(before, &after).unified_diff().context_radius(0).to_string();
    assert!(differences.is_empty(), "{host} was changed:\n{differences}");
}

fn record(lab: &Lab, host: &str) -> Json {
    lab.shell(host, "cat /etc/rancher/k3s/quorate.json").parse().unwrap()
}

fn cordoned(lab: &Lab) -> String {
    lab.shell("server1", "kubectl get nodes --field-selector spec.unschedulable=true -o name")
}

fn member_count(lab: &Lab, host: &str) -> usize {
    let list: Json = lab.shell(host, "curl -sk https://127.0.0.1:6443/db/info").parse().unwrap();
    list["members"].as_array().unwrap().len()
}

#[track_caller]
fn assert_has_no_k3s(lab: &Lab, host: &str) {
    let places = "/etc/rancher/* /var/lib/rancher/* /var/lib/kubelet /usr/local/bin/* /usr/local/bin/.k3s* \
                  /etc/systemd/system/k3s* /etc/systemd/system/*/k3s*";
    assert_eq!(lab.shell(host, &format!("ls -d {places} 2>/dev/null || :; pgrep -a 'k3s|etcd|kube' || :")), "");
}

fn token_of(lab: &Lab) -> String {
    lab.shell("server1", "cut -d: -f4- /var/lib/rancher/k3s/server/token").trim().into()
}

/// The secret is on no command line and in no file that others can read.
#[track_caller]
fn assert_is_kept_secret(lab: &Lab, host: &str, secret: &str) {
    let readable =
        "runuser -u nobody -- sh -c 'grep -rsIh . /etc/rancher /etc/systemd/system /var/lib/rancher /tmp /home; true'";
    let seen = lab.shell(host, &format!("ps -eww -o args; systemctl show k3s k3s-agent; {readable}"));
    assert!(seen.contains("ExecStart=") && !seen.contains(secret), "{host} shows the secret");
}

impl Run {
    #[track_caller]
    fn started_nothing(self) -> Self {
        let starts = self.report["starts"].as_object().unwrap();
        assert!(starts.values().all(|count| *count == 0), "{}\n{:#}", self.output, self.report);
        assert_ne!(self.report["canary_survived"], false, "{:#}", self.report);
        self
    }

    #[track_caller]
    fn kept_quorum(self) -> Self {
        assert!(self.report["max_servers_down"].as_u64().unwrap() <= 1, "{}\n{:#}", self.output, self.report);
        self.shows("seconds_without_quorum", 0.0).shows("distinct_cluster_ids", 1).shows("canary_survived", json!(true))
    }
}
