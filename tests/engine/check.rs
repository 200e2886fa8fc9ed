//! `quorate check`.

use crate::plugins::{with_python, without_python};
use crate::project::{Outcome, Project};

const SITE: &str = "
- hosts: linux
  vars_files: [settings.yml]
  roles: [web]
  tasks:
    - block:
        - raw: touch ran
      rescue:
        - community.general.zfs: {name: tank}
    - assert: {that: 1 is community.general.a_module}
    - include_tasks: '{{ chosen_later }}'
";

fn project() -> Project {
    Project::new("[linux],a,[windows],w ansible_connection=winrm", SITE)
        .with("settings.yml", "token: \"{{ lookup('acme.absent.token') }}\"")
        .with("group_vars/all.yml", "\nport: '{{ 1 | own }}'")
        .with("filter_plugins/own.py", "class FilterModule:\n    def filters(self):\n        return {'own': str}\n")
        .with("roles/web/tasks/main.yml", "- include_tasks: 'on-{{ ansible_facts.os_family }}.yml'")
        .with("roles/web/tasks/on-Debian.yml", "- template: {src: page.j2, dest: page}\n  when: 1 is odd")
        .with("roles/web/tasks/unused.yml", "- win_ping:")
        .with("roles/web/templates/page.j2", "{% include 'part.j2' %}")
        .with("roles/web/templates/part.j2", "text | nothing\n{{ [] | map('misspelt_beyond_help') }}")
        .with("roles/web/handlers/main.yml", "- {name: Restart, service: {name: web}}")
}

/// The heading and the rest of the row that names it, with single spaces.
fn row(outcome: &Outcome, name: &str) -> String {
    let mut heading = "";
    for line in outcome.text.lines() {
        let words: Vec<&str> = line.split_whitespace().collect();
        if !line.starts_with(' ') {
            heading = line;
        } else if words.get(1) == Some(&name) {
            return format!("{heading}: {} {}", words[0], words[2..].join(" "));
        }
    }
    panic!("no row for {name} in:\n{}", outcome.text)
}

#[test]
fn everything_that_can_be_reached_is_listed_with_its_place() {
    let project = with_python(project());
    let outcome = project.quorate(&["check", "site.yml"]);
    outcome.exits(0).never_says("win_ping").never_says("winrm").never_says("nothing");
    for (name, expected) in [
        ("ansible.builtin.raw", "Native: module site.yml:7"),
        ("ansible.builtin.service", "Native: module roles/web/handlers/main.yml:1"),
        ("odd", "Native: test roles/web/tasks/on-Debian.yml:2"),
        ("community.general.zfs", "Python: module site.yml:9"),
        ("community.general.a_module", "Python: test site.yml:10"),
        ("own", "Python: filter group_vars/all.yml:2"),
        ("acme.absent.token", "Python: lookup settings.yml:1 (acme.absent is not installed)"),
        ("misspelt_beyond_help", "Not found, by Ansible either: filter roles/web/templates/part.j2:2"),
    ] {
        assert_eq!(row(&outcome, name), expected);
    }
    outcome.says("site.yml:11: what this includes is known only during the run");
    outcome.says("quorate galaxy collection install acme.absent");
    assert!(!project.path("ran").exists());
}

#[test]
fn what_is_out_of_scope_fails_the_check() {
    let site = "- hosts: all\n  strategy: acme.tools.fast\n  roles: [web]";
    let project =
        without_python(project().with("site.yml", site).with("roles/web/tasks/on-Windows.yml", "- win_ping:"));
    let outcome = project.quorate(&["check", "site.yml"]);
    outcome.exits(2).says("2.18 or later was not found");
    assert_eq!(row(&outcome, "winrm"), "Unsupported: connection host w (connection plugins are not run)");
    assert!(row(&outcome, "acme.tools.fast").starts_with("Unsupported: strategy site.yml:2"));
    assert!(row(&outcome, "win_ping").starts_with("Unsupported: module roles/web/tasks/on-Windows.yml:1"));
}

#[test]
fn nothing_is_run_to_find_out() {
    let site = "- hosts: all\n  tasks:\n    - include_tasks: \"{{ lookup('pipe', 'touch ran') }}\"";
    let plugin = "open('ran', 'w')\nclass VarsModule: pass\nclass InventoryModule: pass";
    let project = Project::new("a", site).with("cloud.yml", "plugin: own");
    let project = without_python(project.with("inventory_plugins/own.py", plugin).with("vars_plugins/mine.py", plugin));
    let outcome = project.quorate(&["check", "site.yml", "-i", "hosts", "-i", "cloud.yml"]);
    outcome.exits(0);
    assert_eq!(row(&outcome, "own"), "Python: inventory cloud.yml:1");
    assert_eq!(row(&outcome, "mine"), "Python: vars vars_plugins/mine.py:1");
    assert!(!project.path("ran").exists());
}

#[test]
fn the_built_in_playbooks_need_no_python() {
    let project = without_python(Project::new("a", ""));
    project.quorate(&["check", "k3s.site"]).exits(0).says(" 0 Python, 0 unsupported");
    assert!(!project.path("started").exists());
}
