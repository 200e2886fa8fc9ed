//! SSH, `become` and the agent's cache, on one host.

use std::process::{Command, Stdio};

use crate::lab::{Lab, Run, eventually};
use crate::logins::*;
use crate::process_modules::*;
use crate::{Suite, cases, debian};

pub const HOST: &str = "server1";

pub const SUITE: Suite = Suite {
    name: "connection",
    lab: &["--servers", "1", "--agents", "0"],
    cases: cases![
        a_check_run_writes_only_the_agent_and_needs_no_python,
        one_login_serves_every_account,
        a_cache_that_others_could_change_is_not_used,
        a_shell_serves_where_the_agent_cannot_run,
        busybox_alone_is_enough,
        unknown_and_changed_host_keys_are_refused,
        a_closed_port_is_unreachable,
        passwords_work_and_wrong_ones_fail_with_the_cause,
        su_doas_and_requiretty_work_with_a_password_or_without,
        docker_reaches_a_container_without_ssh,
        jump_hosts_banners_and_noisy_profiles_do_no_harm,
        ipv6_addresses_work_with_a_port_too,
        a_key_comes_from_a_variable_an_agent_or_a_typed_passphrase,
        a_key_in_a_variable_is_in_no_file_and_goes_with_the_run,
        a_delegate_has_its_own_account_and_any_login_shell,
        tasks_see_what_a_fresh_login_would,
        only_a_change_of_its_own_login_replaces_an_agent,
        a_broken_connection_is_reopened_but_no_command_is_repeated,
        a_frozen_host_is_given_up,
        nothing_outlives_a_killed_controller,
        usetty_decides_how_raw_ends_its_lines,
        facts_describe_the_host,
        units_converge_and_check_mode_leaves_them,
        downloads_trust_the_hosts_own_authorities,
        reboot_waits_for_a_new_boot,
    ],
};

/// Runs tasks, written as the items of a YAML list without indentation.
pub fn tasks(lab: &Lab, tasks: &str, arguments: &[&str]) -> Run {
    let indented: String = tasks.lines().map(|line| format!("    {line}\n")).collect();
    lab.play(&format!("- hosts: all\n  gather_facts: false\n  tasks:\n{indented}"), arguments)
}

pub fn logins(lab: &Lab) -> usize {
    lab.shell(HOST, "journalctl --sync; journalctl -u ssh -o cat").matches("Accepted ").count()
}

fn a_check_run_writes_only_the_agent_and_needs_no_python(lab: &Lab) {
    const NEW_FILES: &str = "find /etc /home /root /tmp /var/tmp /usr/local -type f -newer /run/mark -printf '%h %i\n'";
    let play = "- setup:\n- copy: {dest: /etc/new, content: x}\n- command: touch /etc/other\n- service_facts:";
    lab.shell(HOST, "mv /usr/bin/python3 /usr/bin/hidden; touch /run/mark");
    let run = tasks(lab, play, &["--check", "--become"]);
    lab.shell(HOST, "mv /usr/bin/hidden /usr/bin/python3");
    run.exits(0);
    let written = lab.shell(HOST, NEW_FILES);
    assert!(written.starts_with("/root/.cache/quorate ") && written.lines().count() == 1, "{written}");

    tasks(lab, play, &["--check", "--become"]).exits(0);
    assert_eq!(lab.shell(HOST, NEW_FILES), written, "the agent was uploaded again");
}

fn one_login_serves_every_account(lab: &Lab) {
    let before = logins(lab);
    let play = r#"
- {command: id -un, register: own}
- {command: id -un, register: root, become: true}
- {command: id -un, register: nobody, become: true, become_user: nobody}
- {raw: 'echo $0', register: raw}
- debug: {msg: "{{ own.stdout }}+{{ root.stdout }}+{{ nobody.stdout }}+{{ raw.stdout | trim | basename }}"}"#;
    tasks(lab, play, &[]).exits(0).says("debian+root+nobody+bash");
    assert_eq!(logins(lab), before + 1);
}

fn a_cache_that_others_could_change_is_not_used(lab: &Lab) {
    let play = "- {shell: 'readlink /proc/$PPID/exe', become: true}";
    for (tamper, used) in [
        ("chmod 777 /root/.cache/quorate", "/var/tmp/quorate-0/agent-"),
        ("chown debian /var/tmp/quorate-0", "\"/tmp/quorate-0/agent-"),
        (
            "chown root /var/tmp/quorate-0; mount -t tmpfs -o noexec,mode=700 none /root/.cache/quorate",
            "/var/tmp/quorate-0/agent-",
        ),
        (
            "umount /root/.cache/quorate; chmod 700 /root/.cache/quorate; truncate -s 100 /root/.cache/quorate/*",
            "/root/.cache/quorate/agent-",
        ),
    ] {
        lab.shell(HOST, tamper);
        tasks(lab, play, &["-v"]).exits(0).says(used);
    }
}

fn a_shell_serves_where_the_agent_cannot_run(lab: &Lab) {
    const PLACES: &str = "for place in /root /var/tmp /tmp; do";
    let mounted = |options| {
        (format!("{PLACES} mount -t tmpfs -o {options} none $place; done"), format!("{PLACES} umount -l $place; done"))
    };
    let other_cpu = "echo 'echo Linux riscv64' > /usr/local/bin/uname; chmod +x /usr/local/bin/uname";
    let play = "- copy: {dest: /etc/served, content: '{{ 99999999 | random }}'}\n- shell: 'readlink /proc/$PPID/exe'";
    for (spoil, mend) in
        [(other_cpu.into(), "rm /usr/local/bin/uname".into()), mounted("noexec"), mounted("ro"), mounted("size=64k")]
    {
        lab.shell(HOST, &spoil);
        let run = tasks(lab, play, &["--become", "-v"]);
        let litter = lab.shell(HOST, "find /root /var/tmp /tmp -name 'part-*'");
        lab.shell(HOST, &mend);
        assert_eq!((run.exits(0).says("/usr/bin/dash").total("changed"), litter.as_str()), (2, ""));
    }
}

fn busybox_alone_is_enough(lab: &Lab) {
    lab.copy_in(HOST, &debian::program("busybox", "busybox"), "/usr/local/bin/busybox");
    let prepare = r#"mkdir /box; /usr/local/bin/busybox --install -s /box; ln -s /usr/local/bin/busybox /box/busybox
        echo 'exec sudo env PATH=/box HOME=/box/home sh' > /box/enter
        for place in /var/tmp /tmp; do mount -t tmpfs -o noexec none $place; done"#;
    let play = r#"
- setup:
- file: {path: /srv/box, state: directory, group: debian, mode: '2750'}
- copy: {dest: /srv/box/a b, content: "one\n", owner: nobody, group: debian, mode: '640', force: false}
- lineinfile: {path: /srv/box/a b, line: two}
- wait_for: {port: 22, search_regex: SSH, timeout: 20}
- {shell: 'rm -f *.new; cp a* copy.new; ln copy.new link.new', args: {chdir: /srv/box}, changed_when: false}
- {copy: {dest: /srv/box/link.new, content: x}, changed_when: false}
- {shell: 'readlink /proc/$PPID/exe; stat -c %U:%G:%a /srv/box/a*', changed_when: false}
- {uri: {url: 'http://localhost:22'}, ignore_errors: true}"#;
    lab.shell(HOST, prepare);
    let runs = [3, 0].map(|changes| (tasks(lab, play, &["-bv", "-e", "ansible_become_exe='sh /box/enter'"]), changes));
    lab.shell(HOST, "umount -l /var/tmp /tmp");
    for (run, changes) in runs {
        let run = run.exits(0).says("bin/busybox").says("nobody:debian:640").says("needs curl or GNU wget");
        let run = run.says("/srv/box/link.new on cp-10 has lost any ACL").never_says("a b on cp-10");
        assert_eq!(run.total("changed"), changes);
    }
}

fn unknown_and_changed_host_keys_are_refused(lab: &Lab) {
    let known = std::fs::read_to_string(lab.path("known_hosts")).unwrap();
    let other_key = std::fs::read_to_string(lab.path("id_ed25519.pub")).unwrap();
    lab.write("changed", &format!("{} {other_key}", known.split(' ').next().unwrap()));
    lab.write("unknown", "");
    let using = |file| format!("ansible_ssh_common_args=-oUserKnownHostsFile={}", lab.path(file).display());
    tasks(lab, "- ping:", &["-e", &using("changed")]).exits(4).says("host key has changed");
    tasks(lab, "- ping:", &["-e", &using("unknown")]).exits(4).says("host key is not known");
    // A password must not be taken for the answer to ssh's question.
    tasks(lab, "- ping:", &["-e", &using("unknown"), "-e", "ansible_password=yes"])
        .exits(4)
        .says("host key is not known");
    tasks(lab, "- ping:", &["-e", &using("unknown"), "-e", "ansible_host_key_checking=false"]).exits(0);
}

fn a_closed_port_is_unreachable(lab: &Lab) {
    let run = tasks(lab, "- ping:", &["-e", "ansible_port=1"]).exits(4).says("Connection refused");
    assert_eq!(run.total("unreachable"), 1);
    lab.write("quiet", "LogLevel QUIET");
    tasks(lab, "- ping:", &["-e", "ansible_port=1 ansible_ssh_extra_args=-Fquiet"]).exits(4).says("Connection refused");
}

fn passwords_work_and_wrong_ones_fail_with_the_cause(lab: &Lab) {
    const PASSWORD: &str = "s3cret $x 'y";
    let prepare = r#"for user in ann bo; do useradd -m $user; echo "$user:s3cret \$x 'y" | chpasswd; done
        echo 'ann ALL=(ALL) ALL' > /etc/sudoers.d/ann
        sed -i '1i PasswordAuthentication yes' /etc/ssh/sshd_config; systemctl restart ssh"#;
    lab.shell(HOST, prepare);
    let attempt = |user: &str, login: &str, sudo: Option<&str>| {
        let mut variables = serde_json::json!({"ansible_user": user, "ansible_password": login});
        sudo.into_iter().for_each(|password| variables["ansible_become_password"] = password.into());
        let play = "- ping:\n- {command: id, become: true}";
        tasks(lab, play, &["-vvvv", "-e", &variables.to_string()]).never_says("s3cret")
    };
    attempt("ann", PASSWORD, Some(PASSWORD)).exits(0).says("uid=0(root)");
    attempt("debian", PASSWORD, Some(PASSWORD)).exits(0).says("uid=0(root)");
    attempt("ann", "wrong", None).exits(4).says("Permission denied");
    attempt("ann", PASSWORD, None).exits(2).says("Missing sudo password");
    attempt("ann", PASSWORD, Some("wrong")).exits(2).says("Incorrect sudo password");
    attempt("bo", PASSWORD, Some(PASSWORD)).exits(2).says("not in the sudoers file");
    for flag in ["-i", "-s"] {
        let variables = serde_json::json!({
            "ansible_user": "ann", "ansible_password": PASSWORD, "ansible_become_password": PASSWORD, "ansible_become_flags": flag
        });
        tasks(lab, "- command: id", &["-bv", "-e", &variables.to_string()]).exits(0).says("uid=0(root)");
    }
}

fn su_doas_and_requiretty_work_with_a_password_or_without(lab: &Lab) {
    const PASSWORD: Option<&str> = Some("s3cret $x 'y\\");
    lab.copy_in(HOST, &debian::program("opendoas", "doas"), "/usr/bin/doas");
    let prepare = r#"chown root: /usr/bin/doas; chmod 4755 /usr/bin/doas; useradd -m cy; useradd -m di; passwd -d di
        for user in debian cy; do printf '%s\n' "$user:s3cret \$x 'y\\" | chpasswd; done
        printf '%s\n' 'permit debian as cy' 'permit nopass debian as nobody' > /etc/doas.conf
        printf '%s\n' 'Defaults:debian requiretty' 'debian ALL=(cy) PASSWD: ALL' > /etc/sudoers.d/zz"#;
    lab.shell(HOST, prepare);
    lab.write("ansible.cfg", "[sudo_become_plugin]\nexecutable = /usr/bin/sudo\n");
    // A terminal would change these bytes, or stop at them.
    let play = r#"
- {shell: 'id -un; od -An -tx1', args: {stdin: "\x03\x04\r"}, register: seen}
- {raw: echo raw, register: raw}
- debug: {msg: "{{ seen.stdout.split() | join('+') }}+{{ raw.stdout }}"}"#;
    let runs = [
        ("su", "cy", PASSWORD, None),
        ("su", "di", None, None),
        ("su", "di", PASSWORD, None),
        ("su", "cy", None, Some("Missing su password")),
        ("su", "cy", Some("wrong"), Some("Incorrect su password")),
        ("su", "ghost", None, Some("user ghost does not exist")),
        ("community.general.doas", "cy", PASSWORD, None),
        ("doas", "nobody", None, None),
        ("doas", "nobody", PASSWORD, None),
        ("doas", "cy", None, Some("Missing doas password")),
        ("doas", "cy", Some("wrong"), Some("Incorrect doas password")),
        ("doas", "root", PASSWORD, Some("cannot become root: doas: Operation not permitted")),
        ("sudo", "root", None, None),
        ("sudo", "root", PASSWORD, None),
        ("sudo", "cy", PASSWORD, None),
        ("sudo", "cy", None, Some("Missing sudo password")),
        ("sudo", "cy", Some("wrong"), Some("Incorrect sudo password")),
    ]
    .map(|(method, user, password, error)| {
        let variables = serde_json::json!({"ansible_become_password": password}).to_string();
        let run = tasks(lab, play, &["-bvvvv", "--become-method", method, "--become-user", user, "-e", &variables]);
        (run, user, error)
    });
    lab.shell(HOST, "rm /etc/sudoers.d/zz");
    std::fs::remove_file(lab.path("ansible.cfg")).unwrap();
    for (run, user, error) in runs {
        match error {
            Some(cause) => run.exits(2).says(cause),
            None => run.exits(0).says(&format!("{user}+03+04+0d+0a+raw")),
        }
        .never_says("s3cret");
    }
    eventually("no relay stays", || lab.shell(HOST, "pgrep -a '^(script|cat|agent-.*)$' || true").is_empty());
}

fn docker_reaches_a_container_without_ssh(lab: &Lab) {
    let play = r#"
- {shell: 'echo $(id -un):$PWD$WHERE', register: own}
- meta: reset_connection
- {command: id -un, register: other, become: true, become_user: nobody}
- debug: {msg: "{{ own.stdout }}+{{ other.stdout }}"}"#;
    let container = format!("ansible_host={}", lab.container(HOST));
    let run =
        |variables: &str| tasks(lab, play, &["-e", &container, "-e", "ansible_connection=docker", "-e", variables]);
    let before = logins(lab);
    run("ansible_docker_working_dir=/srv").exits(0).says("debian:/srv+nobody");
    run("ansible_connection=community.docker.docker ansible_docker_user=root").exits(0).says("root:/+nobody");
    run(r#"{"ansible_docker_extra_env": {"WHERE": "-a 'b'\n", "HOME": "/none"}}"#)
        .exits(0)
        .says(r"debian:/-a 'b'+nobody");
    lab.write("ansible.cfg", "[docker_connection]\nworking_dir = /opt\nextra_cli_args = --log-level=error\n");
    let configured = run("a=b");
    std::fs::remove_file(lab.path("ansible.cfg")).unwrap();
    configured.exits(0).says("debian:/opt+nobody");
    run(&format!("{container}-absent")).exits(4).says("No such container");
    run("ansible_user=ghost").exits(4).says("unable to find user ghost");
    run("ansible_docker_extra_args=--no-such-flag").exits(2).says("docker");
    assert_eq!(logins(lab), before);
    eventually("the agents exit", || lab.shell(HOST, "pgrep -a '^agent-' || true").is_empty());
}

fn jump_hosts_banners_and_noisy_profiles_do_no_harm(lab: &Lab) {
    let noise = r"seq 5000 > /etc/banner; sed -i '1i Banner /etc/banner' /etc/ssh/sshd_config; systemctl restart ssh
        sed -i '1i seq 5000; printf unfinished; echo noise >&2; set -x' /home/debian/.bashrc";
    lab.shell(HOST, noise);
    let known = std::fs::read_to_string(lab.path("known_hosts")).unwrap();
    let (address, folder) = (known.split([' ', ',']).next().unwrap(), lab.path(""));
    let config = format!(
        "Host inner\n HostName localhost\n ProxyJump {address}\n HostKeyAlias {address}\n\
         Host *\n User debian\n IdentityFile {0}id_ed25519\n UserKnownHostsFile {0}known_hosts\n\
         ControlPersist 600\n RequestTTY force\n",
        folder.display()
    );
    lab.write("config", &config);
    let variables = format!(
        "ansible_host=inner ansible_ssh_common_args=-F{}config ansible_become_password=unused",
        folder.display()
    );
    let run = tasks(lab, "- command: printenv SSH_CLIENT\n- {command: id, become: true}", &["-v", "-e", &variables]);
    lab.shell(HOST, "sed -i 1d /home/debian/.bashrc /etc/ssh/sshd_config; systemctl restart ssh");
    run.exits(0).says("uid=0(root)").says("\"127.0.0.1 ");
}

fn a_broken_connection_is_reopened_but_no_command_is_repeated(lab: &Lab) {
    let play = r#"
- {shell: 'echo ran >> once; kill -9 $PPID', ignore_unreachable: true}
- {systemd: {name: ssh, state: restarted}, become: true}
- meta: reset_connection
- command: wc -l once"#;
    tasks(lab, play, &["-v"]).exits(0).says("may or may not have run").says("\"1 once\"");
}

fn a_frozen_host_is_given_up(lab: &Lab) {
    let play = "- shell: ps -o ppid= $PPID > session; kill -STOP $(cat session)";
    let run = tasks(lab, play, &["-e", "ansible_ssh_extra_args=-oServerAliveInterval=1"]);
    lab.shell(HOST, "kill -CONT $(cat /home/debian/session)");
    run.exits(4).says("not responding");
}

fn nothing_outlives_a_killed_controller(lab: &Lab) {
    let remote = || lab.shell(HOST, "pgrep -af '^(sleep 987|./agent-|sshd: debian)' || true");
    for signal in ["-INT", "-KILL"] {
        lab.write("sleep.yml", "- hosts: all\n  tasks:\n    - {command: sleep 987, become: true}\n");
        let sockets = tempfile::tempdir_in("/tmp").unwrap();
        // A test run that was started in the background would pass on its deafness to SIGINT.
        let mut quorate = Command::new("env");
        quorate.args(["--default-signal=INT", env!("CARGO_BIN_EXE_quorate")]);
        quorate
            .args(["run", "-i", "inventory.yml", "sleep.yml"])
            .current_dir(lab.path(""))
            .env("TMPDIR", sockets.path());
        let mut controller = quorate.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let has_processes = || Command::new("pgrep").arg("-f").arg(sockets.path()).output().unwrap().status.success();

        eventually("the command starts", || remote().contains("sleep 987"));
        assert!(has_processes());
        Command::new("kill").args([signal, &controller.id().to_string()]).status().unwrap();
        assert!(!controller.wait().unwrap().success());
        eventually("ssh ends", || !has_processes());
        assert_eq!(std::fs::read_dir(sockets.path()).unwrap().count(), 0);
        eventually("the host is left alone", || remote().is_empty());
    }
}
