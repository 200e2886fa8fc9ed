//! Faults on the controller and of servers.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};

use crate::project::Project;

#[test]
fn a_cut_download_or_a_wrong_checksum_leaves_the_old_file() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten() {
            let request: String =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let length = if request.contains("/cut") { 100 } else { 3 };
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\nnew").unwrap();
        }
    });
    let checksum = format!("checksum: 'sha1:{}'", "0".repeat(40));
    for (no_agent, cut) in [("", "cannot download"), ("1", "transfer closed")] {
        for (arguments, cause) in
            [(format!("url: {url}/cut"), cut), (format!("url: {url}/whole, {checksum}"), "checksum")]
        {
            let playbook =
                format!("- {{hosts: all, tasks: [get_url: {{dest: folder/file, force: true, {arguments}}}]}}");
            let project = Project::new("a", &playbook).with("folder/file", "old");
            let output = project.command(&["run", "site.yml"]).env("QUORATE_NO_AGENT", no_agent).output().unwrap();
            let said = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.code() == Some(2) && said.contains(cause), "{said}");
            assert_eq!(project.lines("folder/file"), ["old"]);
            assert_eq!(std::fs::read_dir(project.path("folder")).unwrap().count(), 1);
        }
    }
}

#[test]
fn hundreds_of_local_hosts_take_turns_under_a_low_limit_on_open_files() {
    let project = Project::new("h[1:300]", "- {hosts: all, tasks: [shell: echo ran >> log]}");
    let mut limited = Command::new("prlimit");
    limited.args(["--nofile=128", env!("CARGO_BIN_EXE_quorate"), "run", "site.yml"]).current_dir(project.path(""));
    let output = limited.stdin(Stdio::null()).output().unwrap();
    assert_eq!(project.lines("log").len(), 300, "{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success());
}

#[test]
fn settings_in_a_folder_that_anybody_can_write_are_ignored() {
    let project = Project::new("a", "- {hosts: all, tasks: [shell: echo ran > log]}");
    std::fs::set_permissions(project.path(""), std::fs::Permissions::from_mode(0o777)).unwrap();
    project.run(&[]).says("is ignored, as anybody can write to its folder");
    assert!(!project.path("log").exists());
}
