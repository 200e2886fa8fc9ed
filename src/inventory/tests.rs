use tempfile::TempDir;

use super::*;
use crate::map;

/// Writes the files, and loads the first.
fn load(files: &[(&str, &str)]) -> (TempDir, Result<Inventory, Diagnostic>) {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(path, text).unwrap();
    }
    let source = folder.path().join(files[0].0.split('/').next().unwrap()).display().to_string();
    let settings = Settings { inventory: vec![source], ..Settings::default() };
    let keyring = Arc::new(Keyring::default());
    let inventory = Inventory::load(&settings, &keyring, &Engine::new(keyring.clone()));
    (folder, inventory)
}

fn variable(inventory: &Inventory, host: &str, name: &str) -> String {
    inventory.variables_of(host).unwrap().get(name).unwrap().to_string()
}

const INI: &str = "solo\n[top:children]\ndb\nweb\n[web]\nw[1:2]:22 n=1 s='a b'\n[db] # note\nd1\n[top:vars]\nn = 0\n";

#[test]
fn ini_and_yaml_say_the_same() {
    let yaml = "all: {hosts: solo}\ntop:\n  vars: {n: 0}\n  children:\n    web: {hosts: {'w[1:2]:22': {n: 1, s: a b}}}\n    db: {hosts: {d1: }}";
    let untidy = format!("\u{feff}{}", INI.replace('\n', " \r\n").trim_end());
    for file in [("hosts", INI), ("hosts.yml", INI), ("hosts.ini", &untidy), ("hosts", yaml)] {
        let (_folder, inventory) = load(&[file]);
        let inventory = inventory.unwrap();
        assert_eq!(inventory.select("all").unwrap().hosts.join(" "), "solo w1 w2 d1");
        assert_eq!(variable(&inventory, "solo", "group_names"), "['ungrouped']");
        assert_eq!(["n", "s", "ansible_port"].map(|name| variable(&inventory, "w2", name)), ["1", "a b", "22"]);
        assert_eq!(variable(&inventory, "d1", "n"), "0");
    }
}

#[test]
fn each_level_beats_the_ones_below() {
    let levels = [
        ("group_vars/all.yml", "v: all"),
        ("play/group_vars/all/main.yml", "v: all of the playbook"),
        ("group_vars/top.json", r#"{"v": "parent"}"#),
        ("group_vars/web", "v: child"),
        ("play/group_vars/top.yaml", "v: parent of the playbook"),
        ("host_vars/w1.yml", "v: host"),
        ("play/host_vars/w1.yml", "v: host of the playbook"),
    ];
    let hosts = format!("{INI}[web:vars]\nv=source");
    for count in 0..=levels.len() {
        let (folder, inventory) = load(&[&[("hosts", hosts.as_str())], &levels[..count]].concat());
        let mut inventory = inventory.unwrap();
        inventory.add_playbook_folder(&folder.path().join("play")).unwrap();
        let winner = levels[..count].last().map_or("v: source", |(_, text)| text);
        assert_eq!(
            variable(&inventory, "w1", "v"),
            crate::yaml::parse_data(winner).unwrap().get("v").unwrap().to_string()
        );
    }
}

#[test]
fn priority_orders_groups_of_one_depth() {
    let hosts = "[a]\nh\n[b]\nh\n[b:vars]\nv=b\n[a:vars]\nv=a\n";
    assert_eq!(variable(&load(&[("hosts", hosts)]).1.unwrap(), "h", "v"), "b");
    assert_eq!(variable(&load(&[("hosts", &format!("{hosts}ansible_group_priority=2"))]).1.unwrap(), "h", "v"), "a");
}

#[test]
fn what_a_run_adds_survives_a_refresh() {
    let (folder, inventory) = load(&[("hosts", "a\nb")]);
    let mut inventory = inventory.unwrap();
    for is_first in [true, false] {
        assert_eq!(inventory.add_host("c:22", &[], &map! { "n" => 1 }).unwrap(), is_first);
        assert_eq!(inventory.add_to_group("a", "kind", &["kinds".into()]).unwrap(), is_first);
    }
    fs_err::write(folder.path().join("hosts"), "a\nd").unwrap();
    inventory.refresh().unwrap();
    let expected = "{'all': ['c', 'd', 'a'], 'ungrouped': ['d', 'c'], 'kind': ['a'], 'kinds': ['a']}";
    assert_eq!(Value::Map(inventory.groups()).to_string(), expected);
}

#[test]
fn a_broken_source_is_an_error_with_its_position() {
    let table = [
        ("hosts", "a\nb port 22", "hosts:2:3"),
        ("hosts", "[web]\na\n[wbe:vars]\nv=1", "did you mean 'web'"),
        ("hosts", "[a:children]\nb\n[b:children]\na", "hosts:4:1"),
        ("hosts", "[a]\nb c='d", "hosts:2:1"),
        ("hosts", "all:\n  hosts:\n    a: b: c", "hosts:3:"),
        ("hosts.yml", "all:\n  hosts:\n    - a", "hosts.yml:3:5"),
        ("hosts.yml", "plugin: amazon.aws.aws_ec2", "hosts.yml:1:9"),
        ("folder/hosts", "a\nb c", "hosts:2:3"),
    ];
    for (name, text, expected) in table {
        let message = load(&[(name, text)]).1.err().unwrap().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_folder_may_hold_other_files() {
    let files = [("all/2", "b"), ("all/1.ini", "a"), ("all/notes.md", "c"), ("all/ssh_config", "Host bastion")];
    let mut inventory = load(&files).1.unwrap();
    assert_eq!(inventory.host_names().join(" "), "a b");
    assert!(inventory.take_warnings().concat().contains("ssh_config is not an inventory"));
}
