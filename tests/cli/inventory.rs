use serde_json::json;

use crate::project::Project;

const HOSTS: (&str, &str) = ("hosts", "solo\n[web]\nw[1:2] n=1\n[prod:children]\nweb\n[prod:vars]\ntier=prod\n");

#[test]
fn the_link_is_the_command() {
    let project = Project::new(&[HOSTS]);
    let expected = json!({
        "_meta": {"hostvars": {"w1": {"n": 1, "tier": "prod"}}, "profile": "inventory_legacy"},
        "all": {"children": ["ungrouped", "prod"]},
        "prod": {"children": ["web"]},
        "web": {"hosts": ["w1"]},
    });
    assert_eq!(project.run("quorate inventory -i hosts --list -l w1").json(), expected);
    assert_eq!(project.run("ansible-inventory --inventory-file=hosts --list --lim w1").json(), expected);
    let tree = "@prod:\n  |--@web:\n  |  |--w1\n  |  |--w2\n";
    assert_eq!(project.run("ansible-inventory -i hosts --graph prod").text(), tree);
    assert_eq!(project.run("ansible -i hosts --list-hosts 'prod:!w1'").text(), "  hosts (1):\n    w2\n");
}

#[test]
fn a_listing_loads_again_as_the_same_inventory() {
    let variables =
        "text: !unsafe '{{ a }}'\ntemplate: '{{ a }}'\nmode: '0644'\nsecret: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n";
    let project =
        Project::new(&[HOSTS, ("group_vars/web.yml", variables), ("copy/script", "#!/bin/sh\ncat list.json")]);
    let original = project.run("quorate inventory -i hosts --list").json();
    assert_eq!(original["_meta"]["hostvars"]["w1"]["text"], json!({"__ansible_unsafe": "{{ a }}"}));
    project.run("quorate inventory -i hosts --list --output list.json").text();
    project.run("quorate inventory -i hosts --list --yaml --export --output copy/hosts.yml").text();
    for copy in ["copy/script", "copy/hosts.yml"] {
        assert_eq!(project.run(&format!("quorate inventory -i {copy} --list")).json(), original, "{copy}");
    }
}

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let config = ("ansible.cfg", "[defaults]\ninventory = a");
    let project = Project::new(&[config, ("a", "file"), ("b", "environment"), ("c", "flag")]);
    let host = |line: &str| project.run(line).json()["ungrouped"]["hosts"].clone();
    assert_eq!(host("quorate inventory --list"), json!(["file"]));
    assert_eq!(host("ANSIBLE_INVENTORY=b quorate inventory --list"), json!(["environment"]));
    assert_eq!(host("ANSIBLE_INVENTORY=b quorate inventory --list -i c"), json!(["flag"]));
}

#[test]
fn later_extra_variables_win() {
    let project = Project::new(&[("more.yml", "c: [1]\nd: 1")]);
    let line = r#"quorate inventory -i h, --host h -e "a=1 b='x y' c=0" -e @more.yml -e '{"d": 2.5}'"#;
    assert_eq!(project.run(line).json(), json!({"a": "1", "b": "x y", "c": [1], "d": 2.5}));
    project.run("quorate inventory --list -e ./more.yml").assert_fails(5, "-e @./more.yml");
    project.run("quorate inventory --list -e 'a=two words'").assert_fails(0, "not name=value");
}

#[test]
fn a_script_without_meta_is_asked_about_each_host() {
    let script = "#!/bin/sh\n[ $1 = --list ] && echo '{\"g\": [\"a\"]}' || echo \"{\\\"asked\\\": \\\"$2\\\"}\"";
    let project = Project::new(&[("script", script)]);
    assert_eq!(project.run("quorate inventory -i script --host a").json(), json!({"asked": "a"}));
}

#[test]
fn a_source_that_cannot_be_used_is_an_error() {
    let scripts = [("failing", "#!/bin/sh\nexit 3"), ("chatty", "#!/bin/sh\necho hello"), ("dos", "#!/bin/sh\r\n")];
    let project = Project::new(&scripts);
    for (source, cause) in [("web1", "does not exist"), ("failing", "3"), ("chatty", "JSON"), ("dos", "CRLF")] {
        project.run(&format!("quorate inventory --list -i {source}")).assert_fails(1, cause);
    }
}

#[test]
fn constructed_groups_see_cached_facts_until_they_are_flushed() {
    let config = "[defaults]\ninventory = hosts, groups.yml\nfact_caching = jsonfile\nfact_caching_connection = cache";
    let groups = "plugin: constructed\nkeyed_groups: [{key: colour, prefix: is}]";
    let project =
        Project::new(&[("ansible.cfg", config), ("hosts", "a ansible_connection=local"), ("groups.yml", groups)]);
    project.run("quorate exec a -m set_fact -a 'colour=red cacheable=true'").text();
    let listing = project.run("quorate inventory --list").json();
    assert_eq!(listing["is_red"]["hosts"], json!(["a"]));
    assert_eq!(listing["_meta"]["hostvars"]["a"]["colour"], "red");
    for flags in ["--flush-cache", ""] {
        assert_eq!(
            project.run(&format!("quorate inventory --list {flags}")).json()["ungrouped"]["hosts"],
            json!(["a"])
        );
    }
}

#[test]
fn a_toml_listing_loads_again_and_a_mistake_has_its_position() {
    let variables = ("group_vars/web.yml", "template: '{{ a }}'\nlimits: {files: [1, 2.5], since: 2020-01-02}");
    let project = Project::new(&[HOSTS, variables, ("copy/broken.toml", "[web]\nhosts = nope")]);
    project.run("quorate inventory -i hosts --list --toml --export --output copy/hosts.toml").text();
    let listing = |source| project.run(&format!("quorate inventory -i {source} --list")).json();
    assert_eq!(listing("copy/hosts.toml"), listing("hosts"));
    let broken = project.run("quorate inventory -i copy/broken.toml --list");
    assert!(broken.code == 1 && broken.stderr.contains("broken.toml:2:9"), "{broken:?}");
}

#[test]
fn a_listing_marks_all_text_that_the_user_did_not_write() {
    let hosts = ("inventory/1.yml", "all: {hosts: {a: {plain: text, marked: !unsafe text}}}");
    let composed = ("inventory/2.yml", "{plugin: constructed, compose: {made: \"[plain, plain ~ '!']\"}}");
    let listing = Project::new(&[hosts, composed]).run("ansible-inventory -i inventory --list").json();
    let marked = |text| json!({"__ansible_unsafe": text});
    let expected = json!({"plain": "text", "marked": marked("text"), "made": ["text", marked("text!")]});
    assert_eq!([&listing["_meta"]["hostvars"]["a"], &listing["ungrouped"]["hosts"]], [&expected, &json!(["a"])]);
}

#[test]
fn a_source_in_a_format_that_is_not_enabled_is_reported() {
    let project = Project::new(&[HOSTS, ("ansible.cfg", "[inventory]\nenable_plugins = yaml")]);
    project.run("quorate inventory -i hosts --list").assert_fails(1, "needs the plugin 'ini'");
    let listed = project.run("quorate inventory -i a, --list");
    assert!(listed.stderr.contains("enable_plugins lacks host_list"), "{listed:?}");
    assert_eq!(listed.json()["ungrouped"]["hosts"], json!(["a"]));
}

#[test]
fn an_ini_file_may_be_in_latin_1_but_not_in_utf_16() {
    let project = Project::new(&[]);
    project.run(r"printf '; B\374ro\n[defaults]\ninventory=hosts\n' > ansible.cfg").text();
    project.run(r"printf 'a place=B\374ro # \374\n' > hosts").text();
    project.run("quorate exec a -c local -m copy -a 'content={{ place }} dest=out'").text();
    assert_eq!(std::fs::read(project.path("out")).unwrap(), b"B\xfcro");
    project.run(r"printf '\377\376a\000' > hosts; quorate inventory --graph").assert_fails(1, "not UTF-8");
}
