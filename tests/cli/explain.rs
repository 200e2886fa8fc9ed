//! `quorate explain`.

use insta::assert_snapshot;

use crate::project::Project;

#[test]
fn every_level_is_named_with_its_line() {
    let project = Project::new(&[
        (
            "hosts.yml",
            "all:\n  vars:\n    nested: {port: 0}\n    port: 2\nweb:\n  hosts:\n    w1:\n      port: 6\n    w2: {port: 0}",
        ),
        ("more.ini", "[web:vars]\nother=1\nport=3\n[db:vars]\nport=0\n[db]"),
        ("group_vars/all.yml", "port: 4"),
        ("group_vars/web/ports.yml", "# A comment.\nport: 5"),
        ("host_vars/w1.yml", "port: '{{ 3 + 4 }}'"),
        ("roles/app/defaults/main.yml", "port: 1"),
        ("roles/app/vars/main.yml", "port: 10"),
        ("vars.yml", "port: 9"),
        ("extra.yml", "port: 11"),
        (
            "site.yml",
            "- hosts: web\n  vars: {port: 8}\n  vars_files: [vars.yml]\n  roles: [app]\n  tasks:\n    - set_fact: port=0\n- hosts: db",
        ),
    ]);
    let explain = |flags| project.run(&format!("quorate explain w1 port -i hosts.yml -i more.ini {flags}")).text();
    assert_snapshot!(explain("") + "\n" + &explain("-p site.yml -e @extra.yml -e port=12"));
}

#[test]
fn a_near_miss_gets_the_likely_name() {
    let project = Project::new(&[("hosts", "web1 port=1")]);
    let outcome = project.run("quorate explain web1 prot -i hosts");
    assert!(outcome.code == 1 && outcome.stdout.contains("did you mean 'port'?"), "{outcome:?}");
    project.run("quorate explain web2 port -i hosts").assert_fails(1, "did you mean 'web1'?");
}

#[test]
fn what_comes_from_a_vault_is_shown_only_on_request() {
    let project = Project::new(&[
        ("ansible.cfg", "[defaults]\ninventory = hosts\nvault_password_file = password"),
        ("password", "words"),
        ("hosts", "a url='db://{{ pin }}@x' shout='{{ inline | upper }}'"),
        ("group_vars/all.yml", "pin: zq7"),
    ]);
    project.run("quorate vault encrypt group_vars/all.yml && mkdir host_vars").text();
    project.run("quorate vault encrypt_string -n inline zq7 > host_vars/a.yml").text();
    for name in ["pin", "url", "inline", "shout"] {
        let shows =
            |flag| project.run(&format!("quorate explain a {name} {flag}")).text().to_lowercase().contains("zq7");
        assert_eq!([shows(""), shows("--reveal")], [false, true], "{name}");
    }
}
