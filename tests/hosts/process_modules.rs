//! The modules that need a real host. They share the lab of the connection tests.

use crate::connection::{HOST, tasks};
use crate::lab::Lab;

pub fn usetty_decides_how_raw_ends_its_lines(lab: &Lab) {
    let run = || tasks(lab, "- raw: echo one", &["-v"]);
    run().exits(0).says(r#""stdout": "one\r\n""#);
    lab.write("ansible.cfg", "[ssh_connection]\nusetty = false\n");
    let configured = run();
    std::fs::remove_file(lab.path("ansible.cfg")).unwrap();
    configured.exits(0).says(r#""stdout": "one\n""#);
}

pub fn facts_describe_the_host(lab: &Lab) {
    let play = r#"
- setup:
- debug:
    msg: "{{ [ansible_os_family, ansible_distribution_major_version, ansible_pkg_mgr, ansible_facts.service_mgr,
      ansible_nodename, ansible_kernel, ansible_user_dir, ansible_env.USER, ansible_local.site.tier,
      ansible_default_ipv4.address == ansible_host, ansible_memtotal_mb > 0] | join(' ') }}""#;
    lab.shell(
        HOST,
        r#"mkdir -p /etc/ansible/facts.d; echo '{"tier": "{{ 1 + 1 }}"}' > /etc/ansible/facts.d/site.fact"#,
    );
    let names = lab.shell(HOST, "uname -nr");
    let expected = format!("Debian 12 apt systemd {} /home/debian debian {{{{ 1 + 1 }}}} True True", names.trim());
    tasks(lab, play, &[]).exits(0).says(&expected);
}

pub fn units_converge_and_check_mode_leaves_them(lab: &Lab) {
    let unit = r"[Service]\nExecStart=/bin/sleep 9999\n[Install]\nWantedBy=multi-user.target\n";
    lab.shell(HOST, &format!("printf '{unit}' > /lib/systemd/system/demo.service"));
    let state = || lab.shell(HOST, "echo $(systemctl is-active demo) $(systemctl is-enabled demo)").trim().to_owned();
    for (task, expected) in [
        ("- service: {name: demo, state: started, enabled: true}", "active enabled"),
        ("- systemd: {name: demo, state: stopped, masked: true, daemon_reload: true}", "inactive masked"),
        ("- systemd_service: {name: demo, masked: false, enabled: false}", "inactive disabled"),
    ] {
        let before = state();
        assert_eq!((tasks(lab, task, &["-b", "--check"]).exits(0).total("changed"), state()), (1, before), "{task}");
        for changed in [1, 0] {
            assert_eq!(
                (tasks(lab, task, &["-b"]).exits(0).total("changed"), state()),
                (changed, expected.into()),
                "{task}"
            );
        }
    }
    tasks(lab, "- service_facts:\n- debug: {var: \"services['demo.service'].status\"}", &[]).exits(0).says("disabled");
    tasks(lab, "- service: {name: nope, state: stopped}", &["-b"])
        .exits(2)
        .says("Could not find the requested service");
    tasks(lab, "- service: {name: demo, state: started}", &[]).exits(2).says("Unable to start service demo");
}

/// The name is the lab's mirror, under an authority that only the lab's hosts trust.
pub fn downloads_trust_the_hosts_own_authorities(lab: &Lab) {
    let download = "- get_url: {url: 'https://get.k3s.io', dest: '~/installer', mode: '0750', force: true}";
    for changed in [1, 0] {
        assert_eq!(tasks(lab, download, &[]).exits(0).total("changed"), changed);
    }
    let compare = "curl -sf https://get.k3s.io | cmp - /home/debian/installer; stat -c %a /home/debian/installer";
    assert_eq!(lab.shell(HOST, compare), "750\n");
}

pub fn reboot_waits_for_a_new_boot(lab: &Lab) {
    let boot = || lab.shell(HOST, "cat /proc/sys/kernel/random/boot_id");
    let before = boot();
    tasks(lab, "- reboot:", &["-b", "--check"]).exits(0);
    tasks(lab, "- reboot:", &[]).exits(2).says("Reboot command failed");
    tasks(lab, "- reboot: {reboot_command: 'true', reboot_timeout: 1}", &[]).exits(2).says("has not booted again");
    assert_eq!(boot(), before);

    let play = "- reboot:\n- wait_for_connection:\n- wait_for: {port: 22, search_regex: OpenSSH}\n\
                - command: cat /proc/sys/kernel/random/boot_id";
    let run = tasks(lab, play, &["-bv"]).exits(0);
    assert_ne!(boot(), before);
    run.says(boot().trim());
}
