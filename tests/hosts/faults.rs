//! Faults of links, disks and clocks, and hosts that lie.

use std::process::Command;

use quorate_agent::protocol::Reply;
use quorate_agent::wire::{self, Answer};
use serde_json::json;

use crate::connection::{HOST, tasks};
use crate::lab::{Lab, QUORATE, Run, eventually, succeed};
use crate::{Suite, cases, debian};

/// These wait until a host is given up, so they run only with `--ignored`.
pub const LONG_SUITE: Suite = Suite {
    cases: cases![a_freeze_in_mid_task_costs_one_host_and_repeats_nothing, a_paused_container_is_given_up],
    ..SUITE
};

pub const SUITE: Suite = Suite {
    name: "faults",
    lab: crate::connection::SUITE.lab,
    cases: cases![
        a_fault_in_mid_task_costs_one_host_and_repeats_nothing,
        a_restart_of_sshd_in_mid_task_repeats_nothing,
        a_package_transaction_outlives_the_controller,
        apt_waits_for_each_of_its_locks,
        a_full_or_read_only_disk_leaves_the_old_file,
        two_runs_at_once_leave_one_whole_file,
        ages_and_times_follow_the_hosts_clock,
        too_few_open_files_fail_some_hosts_with_the_remedy,
        a_host_that_sends_nonsense_fails_alone,
        neither_an_archive_nor_a_fetch_leaves_its_folder,
        odd_names_stay_data_on_every_carrier,
        secrets_are_on_no_command_line_and_in_no_file_that_others_can_read,
        root_runs_no_agent_from_the_login_users_home,
    ],
};

const AGENT: &[&str] = &[];
const NO_AGENT: &[&str] = &["QUORATE_NO_AGENT=1"];

/// Runs tasks on further names for the lab's host. Each has a connection of its own.
fn on_aliases(lab: &Lab, aliases: &[(&str, serde_json::Value)], wrapper: &[&str], tasks: &str) -> Run {
    let inventory: serde_json::Value = serde_json::from_str(&succeed(
        Command::new(QUORATE).args(["inventory", "-i", "inventory.yml", "--host", HOST]).current_dir(lab.path("")),
    ))
    .unwrap();
    let hosts = aliases.iter().zip(100..).map(|((name, own), timeout)| {
        let mut variables = inventory.as_object().unwrap().clone();
        variables.extend(own.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())));
        variables.insert("ansible_timeout".into(), timeout.into());
        (*name, variables)
    });
    lab.write("aliases.json", &json!({"aliases": {"hosts": hosts.collect::<serde_json::Value>()}}).to_string());
    lab.write(
        "play.yml",
        &format!("- hosts: aliases\n  gather_facts: false\n  tasks:{}", tasks.replace('\n', "\n    ")),
    );
    lab.run_through(wrapper, &["-i", "aliases.json", "play.yml", "-v"])
}

fn on_host(lab: &Lab, wrapper: &[&str], tasks: &str) -> Run {
    on_aliases(lab, &[("alias", json!({"ansible_become": true}))], wrapper, tasks)
}

/// `$up` is the sshd of the login, and `$below` its child.
const FAULT_IN_MID_TASK: &str = r#"
- shell: 'echo {{ inventory_hostname }} >> once; up=$$; until [ $(cat /proc/$up/comm) = sshd ]; do below=$up; up=$(ps -o ppid:1= $up); done; {{ fault }}'
- shell: echo {{ inventory_hostname }}-next >> once"#;

fn a_fault_in_mid_task_costs_one_host_and_repeats_nothing(lab: &Lab) {
    let aliases = [
        ("link", json!({"fault": "kill -9 $up; sleep 984"})),
        ("agent", json!({"fault": "kill -9 -$below"})),
        ("sound", json!({"fault": "true"})),
    ];
    for wrapper in [AGENT, NO_AGENT] {
        lab.shell(HOST, "rm -f ~debian/once");
        let run = on_aliases(lab, &aliases, wrapper, FAULT_IN_MID_TASK);
        assert_eq!(run.exits(4).says("may or may not have run").total("unreachable"), 2);
        assert_eq!(lab.shell(HOST, "sort ~debian/once | xargs"), "agent link sound sound-next\n");
        eventually("the command ends with its link", || lab.shell(HOST, "pgrep -f '^sleep 984' || true").is_empty());
    }
}

fn a_freeze_in_mid_task_costs_one_host_and_repeats_nothing(lab: &Lab) {
    let freeze = "echo $up > frozen; kill -STOP $up";
    let aliases = [
        ("frozen", json!({"fault": freeze, "ansible_ssh_extra_args": "-oServerAliveInterval=10"})),
        ("sound", json!({"fault": "true"})),
    ];
    for wrapper in [AGENT, NO_AGENT] {
        lab.shell(HOST, "rm -f ~debian/once");
        let run = on_aliases(lab, &aliases, wrapper, FAULT_IN_MID_TASK);
        lab.shell(HOST, "kill -CONT $(cat ~debian/frozen)");
        assert_eq!(run.exits(4).says("not responding").total("unreachable"), 1);
        assert_eq!(lab.shell(HOST, "sort ~debian/once | xargs"), "frozen sound sound-next\n");
    }
}

/// Debian's unit spares the sessions. Others end them all with the listener.
fn a_restart_of_sshd_in_mid_task_repeats_nothing(lab: &Lab) {
    let play = r#"
- shell: echo ran >> /run/once; until [ -e /run/restarted ]; do sleep 0.1; done
  ignore_unreachable: true
- wait_for_connection: {timeout: 60}
- shell: echo next >> /run/once"#;
    for (fault, is_cut) in [("", false), ("kill $(pgrep -x sshd);", true)] {
        for wrapper in [AGENT, NO_AGENT] {
            lab.shell(HOST, "rm -f /run/once /run/restarted; systemctl reset-failed");
            let run = std::thread::scope(|scope| {
                let run = scope.spawn(|| on_host(lab, wrapper, play));
                eventually("the command starts", || lab.shell(HOST, "cat /run/once || true") == "ran\n");
                lab.shell(HOST, &format!("{fault} systemctl restart ssh; touch /run/restarted"));
                run.join().unwrap().exits(0)
            });
            assert_eq!(run.output.contains("may or may not have run"), is_cut, "{}", run.output);
            assert_eq!(lab.shell(HOST, "cat /run/once"), "ran\nnext\n");
        }
    }
}

fn a_package_transaction_outlives_the_controller(lab: &Lab) {
    let build = r#"mkdir -p /srv/slow/DEBIAN; cd /srv/slow/DEBIAN; echo own > /usr/sbin/policy-rc.d
        printf '%s\n' 'Package: q-slow' 'Version: 1' 'Architecture: all' 'Maintainer: t' 'Description: t' > control
        printf '%s\n' '#!/bin/sh -e' 'touch /run/begun; while [ -e /run/begun ]; do sleep 0.1; done; echo done' > postinst
        chmod 755 postinst; dpkg-deb --build /srv/slow"#;
    lab.shell(HOST, build);
    lab.write("slow.yml", "- {hosts: all, gather_facts: false, tasks: [apt: {deb: /srv/slow.deb, policy_rc_d: 101}]}");
    let is_printed = |script: &str, expected: &str| lab.shell(HOST, &format!("{script} || true")) == expected;
    for wrapper in [AGENT, NO_AGENT] {
        let mut controller = lab.start_through(wrapper, &["slow.yml", "--become"]);
        eventually("the package is set up", || is_printed("ls /run/begun", "/run/begun\n"));
        controller.kill().and_then(|()| controller.wait()).unwrap();
        eventually("the login ends", || is_printed("pgrep -x sudo", ""));
        lab.shell(HOST, "rm /run/begun");
        eventually("the host's policy is back", || is_printed("cat /usr/sbin/policy-rc.d*", "own\n"));
        assert_eq!(lab.shell(HOST, "dpkg-query -Wf '${Status}' q-slow; dpkg -P q-slow >&2"), "install ok installed");
    }
    lab.shell(HOST, "rm /usr/sbin/policy-rc.d");
}

fn apt_waits_for_each_of_its_locks(lab: &Lab) {
    let play = r#"
- {command: "python3 /srv/hold {{ lock }}", async: 60, poll: 0}
- wait_for: {path: /run/held}
- {apt: "{{ arguments | combine({'lock_timeout': 0}) }}", register: impatient, failed_when: "'Could not get lock' not in impatient.msg"}
- shell: (sleep 1; rm /run/held) >/dev/null 2>&1 &
- apt: "{{ arguments }}""#;
    let hold = "import fcntl, os, sys, time; fcntl.lockf(lock := open(sys.argv[1], 'w'), fcntl.LOCK_EX); open('/run/held', 'w')\n\
        while os.path.exists('/run/held'): time.sleep(0.1)";
    lab.shell(HOST, &format!(": > /etc/apt/sources.list; cat > /srv/hold <<END\n{hold}\nEND"));
    for (lock, arguments) in [
        ("/var/lib/apt/lists/lock", json!({"update_cache": true, "update_cache_retries": 1})),
        ("/var/cache/apt/archives/lock", json!({"clean": true})),
    ] {
        let variables = json!({"ansible_become": true, "lock": lock, "arguments": arguments});
        on_aliases(lab, &[("alias", variables)], AGENT, play).exits(0);
    }
}

fn a_paused_container_is_given_up(lab: &Lab) {
    let container = lab.container(HOST);
    let variables = format!("ansible_connection=docker ansible_host={container}");
    let run = std::thread::scope(|scope| {
        let run = scope.spawn(|| tasks(lab, "- command: sleep 983", &["-e", &variables]));
        eventually("the command starts", || !lab.shell(HOST, "pgrep -f '^sleep 983' || true").is_empty());
        succeed(Command::new("docker").args(["pause", &container]));
        run.join()
    });
    succeed(Command::new("docker").args(["unpause", &container]));
    run.unwrap().exits(4).says("is paused").says("may or may not have run");
}

fn a_full_or_read_only_disk_leaves_the_old_file(lab: &Lab) {
    let play = r#"
- {copy: {dest: /mnt/file, src: large}, ignore_errors: true}
- {copy: {dest: /mnt/file, content: "{{ 'x' * 100000 }}"}, ignore_errors: true}
- {lineinfile: {path: /mnt/file, line: "{{ 'x' * 100000 }}"}, ignore_errors: true}"#;
    lab.write("large", &"x".repeat(5 << 20));
    lab.shell(HOST, "mount -t tmpfs -o size=64k none /mnt; echo old > /mnt/file");
    let runs = [("rw", "No space left on device"), ("ro", "ead-only file")].map(|(option, cause)| {
        lab.shell(HOST, &format!("mount -o remount,{option} /mnt"));
        [AGENT, NO_AGENT]
            .map(|wrapper| (on_host(lab, wrapper, play), cause, lab.shell(HOST, "ls -A /mnt; cat /mnt/file")))
    });
    lab.shell(HOST, "umount -l /mnt");
    for (run, cause, left) in runs.into_iter().flatten() {
        assert_eq!((run.output.matches(cause).count(), &*left), (3, "file\nold\n"), "{}", run.output);
    }
}

fn two_runs_at_once_leave_one_whole_file(lab: &Lab) {
    lab.shell(HOST, "rm -rf /root/.cache/quorate");
    lab.write("both.yml", "- {hosts: all, gather_facts: false, tasks: [copy: {src: '{{ mine }}', dest: /srv/both/}]}");
    lab.shell(HOST, "mkdir /srv/both");
    std::thread::scope(|scope| {
        for letter in ["a", "b"] {
            lab.write(&format!("{letter}/file"), &letter.repeat(5 << 20));
            scope.spawn(move || lab.run(&["both.yml", "-b", "-e", &format!("mine={letter}/file")]).exits(0));
        }
    });
    let left = lab
        .shell(HOST, "cd /srv/both; echo $(ls -A) $(wc -c < file) $(tr -s ab < file) $(ls ~/.cache/quorate | wc -l)");
    assert!(["file 5242880 a 1\n", "file 5242880 b 1\n"].contains(&&*left), "{left}");
}

/// The containers share this machine's clock, so it is the controller's that is made wrong.
fn ages_and_times_follow_the_hosts_clock(lab: &Lab) {
    let library = debian::file(
        "libfaketime",
        "libfaketimeMT.so.1",
        &[&format!("usr/lib/{}-linux-gnu/faketime", std::env::consts::ARCH)],
    );
    let play = r#"
- shell: mkdir -p /srv/clock; cd /srv/clock; touch new touched; touch -d '-8 min' old
- file: {path: /srv/clock/touched, state: touch}
- {find: {paths: /srv/clock, age: 5m}, register: found}
- {shell: 'echo $(($(date +%s) - $(stat -c %Y /srv/clock/touched)))', async: 60, poll: 1, register: age}
- setup: {gather_subset: ['!all', '!min', date_time]}
- {command: date +%s, register: date}
- assert:
    that:
      - found.files | map(attribute='path') | list == ['/srv/clock/old']
      - age.stdout | int in range(120)
      - date.stdout | int - ansible_date_time.epoch | int in range(120)
      - (now().timestamp() - date.stdout | int) | abs > 400"#;
    for skew in ["FAKETIME=+10m", "FAKETIME=-10m"] {
        on_host(lab, &[&format!("LD_PRELOAD={}", library.display()), skew, "FAKETIME_DONT_FAKE_MONOTONIC=1"], play)
            .exits(0);
    }
}

fn too_few_open_files_fail_some_hosts_with_the_remedy(lab: &Lab) {
    let names: Vec<String> = (0..300).map(|number| format!("h{number}")).collect();
    let aliases: Vec<_> = names.iter().map(|name| (name.as_str(), json!({}))).collect();
    let run = on_aliases(lab, &aliases, &["prlimit", "--nofile=48"], "\n- ping:").exits(4).says("ulimit -n");
    assert!(run.total("ok") > 0 && run.total("ok") + run.total("unreachable") == 300, "{}", run.output);
}

/// The mock stands in the cache of an account of its own, in the agent's place.
fn a_host_that_sends_nonsense_fails_alone(lab: &Lab) {
    let wrong_kind = wire::encode(&Answer { id: 1, result: Ok(Reply::Done), logins_changed: false }).unwrap();
    let lies = [
        ("huge", vec![0xff; 4], "over the limit"),
        ("malformed", vec![0, 0, 0, 2, 1, 9], "malformed"),
        ("cut", vec![0x10, 0, 0, 0, 1], "connection broke"),
        ("wrong", wrong_kind, "wrong kind of reply"),
    ];
    tasks(lab, "- ping:", &[]).exits(0);
    let mut aliases = vec![("sound", json!({}))];
    for (name, bytes, _) in &lies {
        let octal: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        let linger = if *name == "cut" { "" } else { "cat >/dev/null" };
        let mock = format!(
            "#!/bin/sh\n[ $# = 0 ] && exit 1\necho \"$1 ready {}\"; head -c 1 >/dev/null; printf '{octal}'; {linger}\nexit\n",
            wire::VERSION
        );
        lab.write("mock", &mock);
        lab.copy_in(HOST, &lab.path("mock"), "/srv/mock");
        let install = r#"useradd -m $name; cp -a ~debian/.ssh ~debian/.cache /home/$name; chown -R $name /home/$name
            for agent in /home/$name/.cache/quorate/*; do dd if=/srv/mock of=$agent conv=notrunc; done"#;
        lab.shell(HOST, &format!("name={name}; {install}"));
        aliases.push((*name, json!({"ansible_user": name})));
    }
    let run = on_aliases(lab, &aliases, &[], "\n- command: 'true'\n- command: echo went on").exits(4);
    for (name, _, cause) in lies {
        let is_told = |line: &str| line.starts_with(&format!("fatal: [{name}]")) && line.contains(cause);
        assert!(run.output.lines().any(is_told), "{name}: {}", run.output);
    }
    assert_eq!(run.says("went on").total("ok"), 2);
}

fn neither_an_archive_nor_a_fetch_leaves_its_folder(lab: &Lab) {
    let prepare = r#"mkdir -p /srv/pack/in/real /srv/pack/out /srv/pack/dest; cd /srv/pack/in; echo x > real/file; ln -s /srv/pack/out link
        tar -cPf ../up.tar --transform s,real,../out, real/file
        tar -cPf ../absolute.tar --transform s,real,/srv/pack/out, real/file
        tar -cf ../link.tar link; tar -cf ../later.tar --transform s,real,link, real/file
        tar -cf ../both.tar --transform s,real,link, link real/file"#;
    let play = r#"
- unarchive: {src: '/srv/pack/{{ item }}.tar', dest: /srv/pack/dest, remote_src: true}
  loop: [up, absolute, both, link, later]
  ignore_errors: true
- {fetch: {src: /srv/../../../../etc/hostname, dest: fetched/below}, ignore_errors: true}"#;
    lab.shell(HOST, prepare);
    on_host(lab, &[], play).exits(0).says("refusing to unpack through").says("would be saved outside");
    assert_eq!((&*lab.shell(HOST, "ls -A /srv/pack/out"), lab.path("etc").exists()), ("", false));
}

fn odd_names_stay_data_on_every_carrier(lab: &Lab) {
    const ODD: &str = "-a 'b\"\n$(touch ran)`touch ran`;touch ran";
    let play = r#"
- file: {path: /srv/odd, state: absent}
- file: {path: '/srv/odd/{{ odd }}', state: directory}
- copy: {dest: '/srv/odd/{{ odd }}/{{ odd }}', content: '{{ odd }}', validate: 'test -s %s'}
- shell: {cmd: 'cat -- "$ODD"', chdir: '/srv/odd/{{ odd }}'}
  environment: {ODD: '{{ odd }}'}
  register: read
- assert: {that: read.stdout == odd and inventory_hostname == odd}
- ignore_errors: true
  block:
    - {apt: {name: '{{ item }}'}, loop: &names ['{{ odd }}', '--version', '-oAPT::Update::Pre-Invoke::=touch ran']}
    - {user: {name: '{{ item }}'}, loop: *names}
    - {group: {name: '{{ item }}'}, loop: *names}
    - {service: {name: '{{ item }}', state: started}, loop: *names}
    - {getent: {database: passwd, key: '{{ item }}'}, loop: *names}
    - {dpkg_selections: {name: '{{ item }}', selection: hold}, loop: *names}"#;
    let docker = json!({"ansible_connection": "docker", "ansible_host": lab.container(HOST)});
    for (wrapper, mut variables) in [(AGENT, json!({})), (NO_AGENT, json!({})), (AGENT, docker)] {
        variables["odd"] = ODD.into();
        variables["ansible_become"] = true.into();
        let run = on_aliases(lab, &[(ODD, variables)], wrapper, play).exits(0);
        assert_eq!(run.output.matches("\nfailed: [").count(), 18, "{}", run.output);
        assert_eq!(
            (&*lab.shell(HOST, "find / /home/debian /srv -maxdepth 3 -xdev -name ran"), lab.path("ran").exists()),
            ("", false)
        );
    }
}

fn secrets_are_on_no_command_line_and_in_no_file_that_others_can_read(lab: &Lab) {
    let play = r#"
- {copy: {dest: /srv/kept, content: '{{ secret }}', mode: '600', backup: true, validate: 'sh /srv/look %s'}}
- {shell: sh /srv/look; cat, args: {stdin: '{{ secret }}'}, environment: {TOKEN: '{{ secret }}'}, async: 60, poll: 1, no_log: true}
- {shell: cat, args: {stdin: '{{ secret }}'}, async: 60, poll: 0, no_log: true}
- {command: sh /srv/look, environment: {TOKEN: '{{ secret }}'}}
- {shell: ps -eww -o args > controller, delegate_to: localhost, become: false, vars: {ansible_become: false}}"#;
    let look = "{ ps -eww -o args; runuser -u nobody -- grep -rsh . /srv/.q* /srv/kept* /tmp /var/tmp /home /root -I; } >> /run/seen; true";
    lab.shell(HOST, &format!("chmod 755 /root; echo '{look}' > /srv/look"));
    for (wrapper, secret) in [(AGENT, "MARKagent"), (NO_AGENT, "MARKshell")] {
        let variables = json!({"secret": secret, "ansible_become": true, "ansible_become_password": "MARKsudo", "ansible_password": "MARKssh"});
        on_aliases(lab, &[("alias", variables)], wrapper, play).exits(0).never_says("MARK");
        let seen = lab.shell(HOST, "cat /run/seen") + &std::fs::read_to_string(lab.path("controller")).unwrap();
        assert!(seen.contains("sh /srv/look") && seen.contains("ControlMaster"));
        assert!(!["MARKagent", "MARKshell", "MARKsudo", "MARKssh"].iter().any(|mark| seen.contains(mark)), "{seen}");
    }
}

fn root_runs_no_agent_from_the_login_users_home(lab: &Lab) {
    let play = "- {shell: 'echo $HOME $(readlink /proc/$PPID/exe)', become: true, become_flags: --preserve-env=HOME}";
    tasks(lab, play, &["-v"]).exits(0).says("/home/debian /var/tmp/quorate-0/agent-");
    let attempts = "mv /var/tmp/quorate-0 /var/tmp/mine || ls /var/tmp/quorate-0 || echo kept out";
    assert_eq!(lab.shell(HOST, &format!("runuser -u debian -- sh -c '{attempts}'")), "kept out\n");
}
