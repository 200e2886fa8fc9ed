//! Keys, shells, and what a login sees. They share the lab of the connection tests.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::connection::{HOST, logins, tasks};
use crate::debian;
use crate::lab::{Lab, QUORATE, eventually, succeed};

/// The lab's key, with the passphrase `open s3same`, and a variable that makes it the only one.
fn locked_key(lab: &Lab) -> String {
    let path = lab.path("locked");
    std::fs::copy(lab.path("id_ed25519"), &path).unwrap();
    succeed(Command::new("ssh-keygen").args(["-q", "-p", "-P", "", "-N", "open s3same", "-f"]).arg(&path));
    format!("ansible_ssh_private_key_file={}", path.display())
}

pub fn a_key_comes_from_a_variable_an_agent_or_a_typed_passphrase(lab: &Lab) {
    let only_locked = locked_key(lab);
    let text = |name| std::fs::read_to_string(lab.path(name)).unwrap();
    let attempt = |key: String, passphrase: Option<&str>| {
        let variables = json!({"ansible_private_key": key, "ansible_private_key_passphrase": passphrase});
        lab.write("key.json", &variables.to_string());
        tasks(lab, "- ping:", &["-vvvv", "-e", &only_locked, "-e", "@key.json"]).never_says("s3same")
    };
    attempt(text("id_ed25519").trim().replace('\n', "\r\n"), None).exits(0);
    attempt(text("locked"), Some("open s3same")).exits(0);
    attempt(text("locked"), Some("wrong")).exits(4).says("passphrase is missing or wrong");
    attempt(text("locked"), None).exits(4).says("passphrase is missing or wrong");
    attempt("no key".into(), None).exits(4).says("cannot use the key in ansible_private_key");

    tasks(lab, "- ping:", &["-e", &only_locked]).exits(4).says("Permission denied");
    let run = format!("{QUORATE} run -i inventory.yml play.yml -e {only_locked}");
    let shell = |line: &str| succeed(Command::new("sh").args(["-c", line]).current_dir(lab.path("")));
    shell(&format!("ssh-agent sh -c 'ssh-add -q id_ed25519 && {run}'"));
    let typist = "until grep -qs passphrase typed; do sleep 0.1; done; echo 'open s3same'";
    shell(&format!("({typist}; until grep -q RECAP typed; do sleep 0.1; done) | script -qefc '{run}' typed"));
}

pub fn a_key_in_a_variable_is_in_no_file_and_goes_with_the_run(lab: &Lab) {
    let key = std::fs::read_to_string(lab.path("id_ed25519")).unwrap();
    lab.write("play.yml", "- {hosts: all, gather_facts: false, tasks: [command: sleep 986]}");
    let sockets = tempfile::tempdir_in("/tmp").unwrap();
    let mut quorate = Command::new(QUORATE);
    quorate.args(["run", "-i", "inventory.yml", "play.yml"]).current_dir(lab.path("")).env("TMPDIR", sockets.path());
    let mut controller = quorate.env("ANSIBLE_PRIVATE_KEY", &key).stdout(Stdio::null()).spawn().unwrap();
    let finds = |command: &mut Command| command.output().unwrap().status.success();
    let has_agent = || finds(Command::new("pgrep").arg("-f").arg(format!("^ssh-agent .*{}", sockets.path().display())));

    eventually("the command starts", || !lab.shell(HOST, "pgrep -f '^sleep 986' || true").is_empty());
    assert!(has_agent() && !finds(Command::new("grep").args(["-r", "PRIVATE KEY"]).arg(sockets.path())));
    controller.kill().unwrap();
    controller.wait().unwrap();
    eventually("the key's agent ends", || !has_agent());
}

pub fn tasks_see_what_a_fresh_login_would(lab: &Lab) {
    let play = r#"
- command: 'true'
- {command: 'true', become: true}
- {command: 'true', become: true, become_user: app}
- {user: {name: '{{ item }}', groups: floppy, append: true}, loop: [debian, app], become: true}
- {shell: 'echo FRESH={{ mark }} > /etc/environment', become: true}
- {shell: &show 'echo $FRESH:$(id -Gn | grep -c floppy)', register: own}
- {shell: *show, register: root, become: true}
- {shell: *show, register: app, become: true, become_user: app}
- {lineinfile: {path: ~debian/.bashrc, line: export FRESH=rc, insertbefore: BOF}, become: true}
- {shell: *show, register: rc}
- {user: {name: app, state: absent}, become: true}
- debug: {msg: "{{ [own, root, app, rc] | map(attribute='stdout') | join(' ') }}"}"#;
    const RESTORE: &str = ": > /etc/environment; sed -i /FRESH/d ~debian/.bashrc; gpasswd -d debian floppy";
    // As on Ubuntu and Red Hat. Debian's `sudo` does not read /etc/environment.
    lab.shell(HOST, "echo 'session required pam_env.so' >> /etc/pam.d/sudo");
    let no_agent = "echo 'echo Linux riscv64' > /usr/local/bin/uname; chmod +x /usr/local/bin/uname";
    for (mark, prepare) in [("agent", ":"), ("shell", no_agent)] {
        lab.shell(HOST, &format!("useradd app; {prepare}"));
        let run = tasks(lab, play, &["-e", &format!("mark={mark}")]);
        lab.shell(HOST, &format!("rm -f /usr/local/bin/uname; {RESTORE}"));
        run.exits(0).says(&format!("{mark}:1 {mark}:0 {mark}:1 rc:1"));
    }
}

pub fn only_a_change_of_its_own_login_replaces_an_agent(lab: &Lab) {
    let play = r#"
- {shell: echo $PPID, register: before}
- {command: useradd other, become: true}
- {shell: echo $PPID, register: after}
- assert: {that: before.stdout == after.stdout}
- {shell: 'mv ~debian/.ssh ~debian/.away; touch /etc/environment', become: true}
- command: 'true'"#;
    let before = logins(lab);
    let run = tasks(lab, play, &[]);
    lab.shell(HOST, "mv ~debian/.away ~debian/.ssh");
    run.exits(0).says("since a new one failed").says("Permission denied");
    assert_eq!(logins(lab), before + 1);
}

pub fn a_delegate_has_its_own_account_and_any_login_shell(lab: &Lab) {
    lab.copy_in(HOST, &debian::program("tcsh", "tcsh"), "/usr/local/bin/tcsh");
    let prepare = r#"useradd -m -s /usr/local/bin/tcsh eve; cp -r ~debian/.ssh ~eve; chown -R eve ~eve
        echo 'echo hello; set noclobber' > ~eve/.cshrc; echo 'eve:pass!word' | chpasswd
        echo 'eve ALL=(ALL) ALL' > /etc/sudoers.d/eve"#;
    lab.shell(HOST, prepare);
    let play = r#"
- add_host:
    name: other
    ansible_host: '{{ ansible_host }}'
    ansible_user: eve
    ansible_ssh_private_key_file: '{{ ansible_ssh_private_key_file }}'
    ansible_ssh_common_args: '{{ ansible_ssh_common_args }}'
    ansible_become_password: pass!word
- {shell: 'sleep 985 & id -un', delegate_to: other, register: own}
- {shell: echo $SUDO_USER, delegate_to: other, become: true, register: sudo}
- {command: id -un, delegate_to: other, become: true, become_method: su, become_user: root, register: su, vars: {ansible_su_pass: pass!word}}
- debug: {msg: "{{ own.stdout }}+{{ sudo.stdout }}+{{ su.stdout }}"}"#;
    lab.shell(HOST, "echo 'root:pass!word' | chpasswd");
    tasks(lab, play, &[]).exits(0).says("eve+eve+root");
    eventually("the agents exit", || lab.shell(HOST, "pgrep -a '^agent-' || true").is_empty());
    // The daemon has outlived the connection, or this fails.
    lab.shell(HOST, "kill $(pgrep -f '^sleep 985')");
}

/// The lab's network has no IPv6, so the host jumps to its own loopback.
pub fn ipv6_addresses_work_with_a_port_too(lab: &Lab) {
    lab.shell(HOST, "sysctl -q net.ipv6.conf.lo.disable_ipv6=0; systemctl restart ssh");
    let known = std::fs::read_to_string(lab.path("known_hosts")).unwrap();
    let (address, folder) = (known.split([' ', ',']).next().unwrap(), lab.path(""));
    let config = format!(
        "Host ::1\n ProxyJump {address}\n HostKeyAlias {address}\n\
         Host *\n User debian\n IdentityFile {0}id_ed25519\n UserKnownHostsFile {0}known_hosts\n",
        folder.display()
    );
    lab.write("config", &config);
    let arguments = format!("ansible_ssh_common_args=-F{}config", folder.display());
    tasks(lab, "- command: printenv SSH_CLIENT", &["-v", "-i", "[::1]:22,", "-l", "::1", "-e", &arguments])
        .exits(0)
        .says("\"::1 ");
}
