use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::project::Project;

/// Runs the remote command here, and changes the source once the agent and part of the file have passed.
const MEDDLING_SSH: &str = r#"#!/bin/sh
for command; do :; done
{ dd bs=4096 count=2000; printf y | dd of=source conv=notrunc; cat; } 2>/dev/null | sh -c "$command"
"#;

#[test]
fn a_large_source_that_changes_on_its_way_leaves_the_old_file() {
    let playbook = "- {hosts: all, connection: ssh, tasks: [copy: {src: source, dest: dest}]}";
    let project = Project::new("h ansible_ssh_executable=./ssh", playbook)
        .with("ssh", MEDDLING_SSH)
        .with("source", &"x".repeat(16 << 20))
        .with("dest", "old");
    fs_err::set_permissions(project.path("ssh"), Permissions::from_mode(0o755)).unwrap();
    project.run(&[]).exits(2).says("the source changed while it was being copied");
    assert_eq!(project.lines("dest"), ["old"]);
}
