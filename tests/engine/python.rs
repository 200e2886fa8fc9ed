//! What has no native form, where there is no ansible-core to run it.

use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

/// The only Python that Quorate may try notes that it was started, and has nothing.
fn project(tasks: &str) -> Project {
    let project = Project::new("a", &format!("- hosts: all\n  collections: [community.general]\n  tasks:\n{tasks}"));
    let project = project.with("python", "#!/bin/sh\ntouch started; exit 1");
    fs_err::set_permissions(project.path("python"), PermissionsExt::from_mode(0o755)).unwrap();
    let settings = project.lines("ansible.cfg").join("\n") + "\n[quorate]\npython = ./python\n";
    project.with("ansible.cfg", &settings)
}

#[test]
fn native_tasks_and_script_modules_start_no_python() {
    let tasks = "    - ping:\n    - debug: {var: ansible_playbook_python}\n    - {own: word=1, collections: []}";
    let project = project(tasks).with("library/own.sh", "#!/bin/sh\n. \"$1\"; echo \"{\\\"changed\\\": $word}\"");
    project.run(&[]).exits(0).says("/python\"").says("changed=1");
    assert!(!project.path("started").exists());
}

#[test]
fn a_parameter_without_a_native_form_names_what_it_needs_and_changes_nothing() {
    let project = project("    - lineinfile: {path: made, line: a, create: true, encoding: cp037}");
    project.run(&[]).exits(2).says("'encoding' of lineinfile has no native form").says("QUORATE_PYTHON");
    assert!(!project.path("made").exists());
}

#[test]
fn a_module_for_windows_is_refused() {
    let project =
        project("    - {own: , collections: []}").with("library/own.ps1", "#!powershell\n#Requires -Module A");
    project.run(&[]).exits(2).says("is for Windows hosts");
}

#[test]
fn only_a_task_that_is_reached_fails() {
    let project = project("    - {community.general.zfs: {name: x}, failed_when: false, when: reach | bool}");
    project.run(&["-e", "reach=no"]).exits(0);
    project.run(&["-e", "reach=yes"]).exits(2).says("2.18 or later was not found").says("site.yml:4:7");
}

#[test]
fn a_module_of_the_project_is_not_replaced_by_one_of_the_same_name() {
    project("    - ping:").with("library/ping.py", "").run(&[]).exits(2).says("2.18 or later was not found");
}

#[test]
fn galaxy_becomes_the_runtimes_own_with_every_argument_and_its_exit_code() {
    let python = r#"#!/bin/sh
        [ "$1" = -c ] && exec echo "{\"python\": \"$0\", \"version\": \"$VERSION\", \"package\": \"\", \"search_path\": []}"
        shift 3; printf '[%s]' "$@"; exit 7"#;
    let galaxy = |version: &str| {
        let project = project("").with("python", &python.replace("$VERSION", version));
        project.quorate(&["galaxy", "--help", "install", "-r", "my requirements.yml"])
    };
    galaxy("2.18.0").exits(7).says("[--help][install][-r][my requirements.yml]");
    galaxy("2.17.9").exits(1).says("has 2.17.9");
}
