use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::project::Project;

/// `greeting: hello`, encrypted by ansible-vault 2.21.6 with the id `prod` and the salt `salt`.
const FROM_ANSIBLE: (&str, &str) = ("ansible.vault", include_str!("from_ansible.vault"));
const PASSWORD: (&str, &str) = ("password", "opensesame\n");

#[test]
fn what_ansible_wrote_opens_with_a_password_from_any_source() {
    let client = ("keys-client.sh", "#!/bin/sh\n[ \"$*\" = '--vault-id prod' ] && echo opensesame");
    let project = Project::new(&[FROM_ANSIBLE, PASSWORD, client, ("untidy", "opensesame \r\n\r\n"), ("wrong", "no")]);
    for flags in
        ["--vault-password-file untidy", "--vault-id wrong --vault-id dev@password", "--vault-id prod@keys-client.sh"]
    {
        assert_eq!(project.run(&format!("ansible-vault view {flags} ansible.vault")).text(), "greeting: hello\n");
    }
    assert_eq!(project.run_with_input("quorate vault view ansible.vault", "opensesame\n").text(), "greeting: hello\n");
    project.run("quorate vault view --vault-id wrong ansible.vault").assert_fails(1, "no given password fits");
    project.write("marked", "\u{feff}opensesame");
    project.run("quorate vault view --vault-id marked ansible.vault").assert_fails(1, "byte-order mark");
}

#[test]
fn with_ansibles_salt_the_bytes_are_ansibles() {
    let project = Project::new(&[PASSWORD]);
    let line = "ANSIBLE_VAULT_ENCRYPT_SALT=salt quorate vault encrypt --vault-id prod@password";
    assert_eq!(project.run_with_input(line, "greeting: hello\n").text(), FROM_ANSIBLE.1);
}

#[test]
fn a_file_goes_through_its_whole_life() {
    let editor = ("append", "#!/bin/sh\necho line >> \"$1\"");
    let project = Project::new(&[PASSWORD, editor, ("new", "other")]);
    project.run("EDITOR=./append quorate vault create --skip-tty-check --vault-id dev@password file").text();
    symlink("file", project.path("link")).unwrap();
    project.run("EDITOR=./append quorate vault edit --vault-id password link").text();
    assert!(project.read("file").starts_with("$ANSIBLE_VAULT;1.2;AES256;dev\n"));
    project.run("EDITOR=false quorate vault edit --vault-id password file").assert_fails(1, "nothing was saved");
    project.run("quorate vault rekey --vault-id password --new-vault-password-file new file").text();
    project.run("quorate vault decrypt --vault-id new link").text();
    assert_eq!(project.read("file"), "line\nline\n");
    assert_eq!(project.path("file").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_edit_that_is_killed_leaves_no_plain_text() {
    let project = Project::new(&[PASSWORD, ("file", "plain"), ("fatal", "#!/bin/sh\ncat \"$1\"; kill -9 $PPID")]);
    let script = "quorate vault encrypt --vault-id password file; mkdir tmp
        TMPDIR=tmp EDITOR=./fatal quorate vault edit --vault-id password file
        timeout 60 sh -c 'until rmdir tmp; do sleep 0.05; done'";
    assert_eq!(project.run(script).text(), "plain");
}

#[test]
fn one_bad_file_leaves_all_as_they_were() {
    let project = Project::new(&[FROM_ANSIBLE, PASSWORD, ("plain", "text")]);
    project.run("quorate vault encrypt --vault-id password plain ansible.vault").assert_fails(1, "encrypted already");
    assert_eq!(project.read("plain"), "text");
}

#[test]
fn an_encrypted_string_is_yaml() {
    let project = Project::new(&[PASSWORD]);
    project.run("quorate vault encrypt_string --vault-id password -n token abc --output vars.yml").text();
    let variables = project.run("quorate inventory -i h, --host h -e @vars.yml").json();
    let envelope = variables["token"]["__ansible_vault"].as_str().unwrap();
    assert_eq!(project.run_with_input("quorate vault decrypt --vault-id password", envelope).text(), "abc");
}

#[test]
fn a_vault_for_other_hosts_needs_no_password() {
    let project = Project::new(&[("hosts", "a\nb n=1"), ("host_vars/a.yml", FROM_ANSIBLE.1)]);
    assert_eq!(project.run("quorate inventory -i hosts --host b").json(), json!({"n": 1}));
    project.run("quorate inventory -i hosts --host a").assert_fails(4, "a.yml: cannot decrypt");
}

#[test]
fn a_password_that_looks_like_jinja_is_not_spelt_out() {
    let project = Project::new(&[PASSWORD, ("vars.yml", "token: 'a{%hunter2'")]);
    project.run("quorate vault encrypt --vault-id password vars.yml").text();
    let outcome = project.run("quorate exec localhost -m debug -a 'msg={{ token }}' -e @vars.yml --vault-id password");
    let said = outcome.stdout + &outcome.stderr;
    assert!(said.contains("vars.yml:1:8") && !said.contains("hunter"), "{said}");
}

#[test]
fn a_mistake_in_a_vaulted_file_is_placed_but_not_quoted() {
    let files =
        [("hosts", "a\nb password=x hunter2"), ("hosts.yml", "all:\n  vars: hunter2"), ("vars.yml", "\na: !hunter2")];
    let project = Project::new(&[PASSWORD, files[0], files[1], files[2]]);
    project.run("quorate vault encrypt --vault-id password hosts hosts.yml vars.yml").text();
    for (flags, position) in
        [("-i hosts", "hosts:2:14"), ("-i hosts.yml", "hosts.yml:2:9"), ("-e @vars.yml", "vars.yml:2:4")]
    {
        let outcome = project.run(&format!("quorate inventory --list --vault-id password {flags}"));
        assert!(outcome.stderr.contains(position) && !outcome.stderr.contains("hunter"), "{outcome:#?}");
    }
}

#[test]
fn view_ends_each_file_with_a_newline() {
    let script = "printf bare > a; quorate vault encrypt --vault-id password a 2> log; quorate vault view --vault-id password a a";
    assert_eq!(Project::new(&[PASSWORD]).run(script).text(), "bare\nbare\n");
}

#[test]
fn view_uses_the_pager_only_at_a_terminal() {
    let project = Project::new(&[FROM_ANSIBLE, PASSWORD]);
    let view = "quorate vault view --vault-id password ansible.vault";
    assert_eq!(project.run(&format!("PAGER=rev {view}")).text(), "greeting: hello\n");
    assert_eq!(
        project.run(&format!("PAGER='rev | cat' script -qec '{view}' /dev/null")).text().trim(),
        "olleh :gniteerg"
    );
    let failed = project.run(&format!("PAGER=false script -qec '{view}' /dev/null; echo $?")).text();
    assert!(failed.contains("the pager 'false' failed") && failed.ends_with("1\n"), "{failed}");
}

#[test]
fn a_missing_password_stops_encryption_unless_another_is_chosen() {
    let project = Project::new(&[PASSWORD]);
    let encrypt =
        |flags| project.run(&format!("ansible-vault encrypt_string x --vault-id a@lost --vault-id b@password {flags}"));
    assert!(encrypt("--encrypt-vault-id b").text().contains(";1.2;AES256;b"));
    encrypt("").assert_fails(1, "lost");
    encrypt("--encrypt-vault-id a").assert_fails(1, "lost");
    encrypt("--encrypt-vault-id c").assert_fails(1, "no password has the label 'c'");
}
