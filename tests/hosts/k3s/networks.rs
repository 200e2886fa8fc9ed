//! Clusters with no way out, with a proxy, behind a firewall, or without IPv4.

use std::path::Path;
use std::process::Command;

use super::*;
use crate::lab::succeed;
use crate::{Suite, cases, debian};

pub const CLOSED: Suite = Suite {
    name: "closed",
    lab: &["--servers", "1", "--agents", "1"],
    cases: cases![
        a_proxy_serves_the_download_and_not_the_nodes,
        the_operators_rule_for_the_api_is_not_widened,
        airgap_dir_installs_and_upgrades_mixed_cpus_with_no_network,
    ],
};

pub const IPV6: Suite = Suite {
    name: "ipv6",
    lab: &["--servers", "2", "--agents", "1", "--ipv6"],
    cases: cases![two_clusters_are_refused, a_cluster_without_ipv4_installs_and_rolls],
};

const NODES: [&str; 2] = ["server1", "agent1"];

/// Leads every request to the mirror.
const PROXY: &str = r#"
import socket, socketserver, sys, threading
def carry(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
class Proxy(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.request.recv(1) or b"\r\n\r\n"
        mirror = socket.create_connection((sys.argv[1], 443))
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        threading.Thread(target=carry, args=(mirror, self.request), daemon=True).start()
        carry(self.request, mirror)
socketserver.ThreadingTCPServer(("", 3128), Proxy).serve_forever()
"#;

/// Takes the mirror's names away, and returns its address.
fn cut_off(lab: &Lab, host: &str) -> String {
    lab.shell(
        host,
        "awk '/github.com/ {print $1}' /etc/hosts; kept=$(grep -v github.com /etc/hosts); echo \"$kept\" >/etc/hosts",
    )
}

fn a_proxy_serves_the_download_and_not_the_nodes(lab: &Lab) {
    let [mirror, _] = NODES.map(|host| cut_off(lab, host));
    lab.run(&["k3s.site"]).exits(2).says("cannot get k3s");
    lab.write("proxy.py", PROXY);
    lab.copy_in("server1", &lab.path("proxy.py"), "/root/proxy.py");
    let listens = "timeout 60 sh -c 'until ss -ltn | grep -q :3128; do sleep 1; done'";
    lab.shell("server1", &format!("systemd-run python3 /root/proxy.py {}; {listens}", mirror.trim()));
    let server = lab.status()["server1"]["address"].as_str().unwrap().to_owned();
    let proxy = json!({"HTTPS_PROXY": format!("http://{server}:3128"), "NO_PROXY": ".corp"});
    set(lab, "group_vars/all", json!({"extra_install_envs": proxy}));

    lab.watch(&["k3s.site"]).exits(0).shows("distinct_cluster_ids", 1);
    // The proxy does not come back, and no node needs it to.
    reboot_all(lab, 0);
    let environment = lab.shell("agent1", "tr '\\0' '\\n' </proc/$(systemctl show -P MainPID k3s-agent)/environ");
    let network = format!("{}.0/24", server.rsplit_once('.').unwrap().0);
    assert!(environment.contains(&format!("NO_PROXY=.corp,{network},{server}\n")), "{environment}");
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
}

fn the_operators_rule_for_the_api_is_not_widened(lab: &Lab) {
    install(lab);
    lab.copy_in("server1", debian::program("ufw", "ufw").ancestors().nth(3).unwrap(), "/root/ufw");
    let unpack =
        "cd /root/ufw; for top in *; do cp -a $top/. /$top/; done; cd /usr/share/ufw; cp ufw.conf iptables/* /etc/ufw";
    let rules = "ufw logging off; ufw allow 22/tcp; ufw allow from 198.51.100.7 to any port 6443 proto tcp";
    lab.shell(
        "server1",
        &format!(
            "{unpack}; sed -i s/IPV6=yes/IPV6=no/ /etc/default/ufw; {rules}; ufw --force enable; systemctl enable ufw"
        ),
    );
    let reaches_the_api = || lab.status()["server1"]["serving"] == true;
    assert!(!reaches_the_api());

    install(lab);
    assert!(!reaches_the_api(), "{}", lab.shell("server1", "ufw status"));
    let server = lab.status()["server1"]["address"].as_str().unwrap().to_owned();
    assert_eq!(lab.shell("agent1", &format!("curl -skm 30 https://{server}:6443/ping")), "pong");
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);

    // Lets the lab's observer in.
    lab.shell("server1", &format!("ufw allow from {}.1", server.rsplit_once('.').unwrap().0));
    reboot_all(lab, 0);
    assert!(lab.shell("server1", "ufw status").starts_with("Status: active"));
}

fn airgap_dir_installs_and_upgrades_mixed_cpus_with_no_network(lab: &Lab) {
    for host in NODES {
        lab.control(&["wipe", host]);
        cut_off(lab, host);
    }
    // As on a real one, Quorate's agent then does not run there.
    let uname = r#"/usr/bin/uname "$@" | sed "s/$(/usr/bin/uname -m)/armv7l/""#;
    lab.shell(
        "agent1",
        &format!("printf '#!/bin/sh\\n%s\\n' '{uname}' >/usr/local/bin/uname; chmod +x /usr/local/bin/uname"),
    );
    let releases = lab.control(&["build"]);
    for (version, folder) in [(OLD, "old"), (NEW, "new")] {
        succeed(Command::new("cp").arg("-r").arg(Path::new(releases.trim()).join(version)).arg(lab.path(folder)));
        let own = ["k3s", "k3s-arm64"].iter().find_map(|name| std::fs::read(lab.path(folder).join(name)).ok()).unwrap();
        let (first_line, rest) = own.split_at(own.iter().position(|byte| *byte == b'\n').unwrap());
        std::fs::write(lab.path(folder).join("k3s-armhf"), [first_line, b"\n# for armhf", rest].concat()).unwrap();
        for name in ["k3s-s390x", "k3s-airgap-images-s390x.tar", "k3s-airgap-images-arm.tar"] {
            lab.write(&format!("{folder}/{name}"), name);
        }
    }
    let own =
        std::fs::read_dir(lab.path("old")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let own = own.into_iter().find(|name| name.ends_with(".tar.gz")).unwrap();
    let newer = [own.replace(".gz", ".zst"), "k3s-airgap-images-arm.tar.zst".into()];
    newer.iter().for_each(|name| lab.write(&format!("new/{name}"), &"large".repeat(2 << 20)));
    let ask = |script| NODES.map(|host| lab.shell(host, script).trim().to_owned());
    let assert_each_has_its_own = |images: [String; 2]| {
        assert_eq!(ask("ls -A /var/lib/rancher/k3s/agent/images"), images);
        assert_eq!(ask("grep -ac '^# for armhf' /usr/local/bin/k3s || :"), ["0", "1"]);
    };

    set(lab, "group_vars/all", json!({"airgap_dir": "old"}));
    lab.run(&["k3s.site", "--check"]).exits(0);
    lab.watch(&["k3s.site"]).exits(0).shows("distinct_cluster_ids", 1);
    assert_each_has_its_own([own, "k3s-airgap-images-arm.tar".into()]);
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
    let version = format!("k3s_version={NEW}");
    refused(lab, &["k3s.upgrade", "-e", &version], "airgap_dir holds the installed k3s");
    set(lab, "group_vars/k3s_cluster", json!({"airgap_dir": "new", "k3s_version": NEW}));
    lab.watch(&["k3s.upgrade"]).exits(0).shows("canary_survived", true);
    assert_each_has_its_own(newer);

    reboot_all(lab, 0);
    assert_eq!(column(lab, "version"), json!([NEW, NEW]));
}

fn two_clusters_are_refused(lab: &Lab) {
    for host in ["server1", "server2"] {
        lab.shell(host, &format!("curl -sfL https://get.k3s.io | INSTALL_K3S_VERSION={OLD} sh -"));
    }
    let run = lab.watch(&["k3s.site", "--limit", "server1"]).exits(2).says("the certificates of different clusters");
    let run = run.shows("starts", json!({"server1": 0, "server2": 0, "agent1": 0})).shows("distinct_cluster_ids", 2);
    assert_eq!(run.says("server2").total("changed"), 0);
    lab.run(&["k3s.reset", "-e", "k3s_confirm=true"]).exits(0);
    ["server1", "server2"].iter().for_each(|host| assert_has_no_k3s(lab, host));
}

fn a_cluster_without_ipv4_installs_and_rolls(lab: &Lab) {
    assert_eq!(lab.shell("server1", "ip -4 address show scope global"), "");
    let advertise = "ip -6 route replace default dev eth0 proto ra; sysctl -w net.ipv6.conf.eth0.accept_ra=1";
    lab.shell("agent1", advertise);
    lab.watch(&["k3s.site"]).exits(0).shows("distinct_cluster_ids", 1);
    assert_is_one_ready_cluster(lab, 2);
    assert_eq!(lab.shell("agent1", "sysctl -n net.ipv6.conf.all.forwarding net.ipv6.conf.eth0.accept_ra"), "1\n2\n");
    assert!(std::fs::read_to_string(lab.path(".kube/config")).unwrap().contains("server: https://[fd00:"));
    assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0);
    let run = lab.watch(&["k3s.site", "--limit", "server2", "-e", "extra_server_args=--debug"]).exits(0);
    run.says("etcd has only 2 of the 3 voters").shows("starts", json!({"server1": 0, "server2": 1, "agent1": 0}));
    reboot_all(lab, 2);
}
