//! The modules that need root, or change a system.

use std::collections::BTreeSet;

use crate::lab::{Lab, Run};
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "system-modules",
    lab: &["--servers", "1", "--agents", "0"],
    cases: cases![
        owners_are_set_and_kept,
        edits_keep_foreign_bytes,
        a_bind_mount_is_written_only_with_unsafe_writes,
        archives_stay_inside_their_destination,
        unarchive_mends_what_ansible_overlooks,
        a_service_listens_when_its_start_has_ended,
        sysctl_stores_and_applies,
        apt_installs_upgrades_and_removes,
        package_drives_other_managers,
        accounts_and_their_keys,
        apt_sources_and_selections,
        mounts_follow_the_table,
        iptables_rules_are_added_once,
        alternatives_zone_and_name,
        firewalld_changes_only_what_differs,
    ],
};

const HOST: &str = "server1";
/// Any write below these folders shows in it. On fuse-overlayfs, a folder's cached time can lag behind.
const SNAPSHOT: &str = "find /etc /srv /home /var/lib/dpkg /var/lib/apt -exec stat --cached=never -c '%n %z' {} +";

fn play(lab: &Lab, tasks: &[&str], arguments: &[&str]) -> Run {
    let tasks: String = tasks.iter().map(|task| format!("    - {task}\n")).collect();
    lab.play(&format!("- hosts: server\n  become: true\n  gather_facts: false\n  tasks:\n{tasks}"), arguments)
}

/// Check mode foresees that every task changes something and writes nothing; a second run changes nothing.
#[track_caller]
fn converge(lab: &Lab, tasks: &[&str]) {
    let before = lab.shell(HOST, SNAPSHOT);
    let runs = [(&["--check", "--diff"][..], tasks.len()), (&[], tasks.len()), (&[], 0)];
    for (arguments, changes) in runs {
        let run = play(lab, tasks, arguments).exits(0);
        assert_eq!(run.total("changed") as usize, changes, "{arguments:?}\n{}", run.output);
        if !arguments.is_empty() {
            let after = lab.shell(HOST, SNAPSHOT);
            let [before, after] = [&before, &after].map(|listing| listing.lines().collect::<BTreeSet<_>>());
            assert!(before == after, "check mode wrote {:?}", before.symmetric_difference(&after).collect::<Vec<_>>());
        }
    }
}

#[track_caller]
fn prints(lab: &Lab, script: &str, expected: &str) {
    assert_eq!(lab.shell(HOST, script), expected, "{script}");
}

/// A program that logs its arguments to `/tmp/NAME.log`, then runs `script`.
fn mock(lab: &Lab, name: &str, script: &str) {
    let text = format!("#!/bin/sh\necho \"$*\" >> /tmp/{name}.log\n{script}\n");
    lab.shell(HOST, &format!("cd /usr/local/sbin; cat > {name} <<'END'\n{text}END\nchmod +x {name}"));
}

fn owners_are_set_and_kept(lab: &Lab) {
    lab.shell(HOST, "cd /srv; echo old | tee kept > tool; chown bin:sys kept; chmod 640 kept; chmod 4755 tool");
    converge(
        lab,
        &[
            "copy: {content: new, dest: /srv/kept}",
            "file: {path: /srv/tool, owner: daemon, mode: '4755'}",
            "file: {path: /srv/a/b, state: directory, owner: daemon, group: '4242', mode: 'u=rwX,g=rX,o='}",
        ],
    );
    prints(lab, "cd /srv; stat -c '%u:%g %a' kept tool a a/b", "2:3 640\n1:0 4755\n1:4242 750\n1:4242 750\n");
    let unknown = ["copy: {content: secret, dest: /srv/unowned, owner: nobody-at-all}"];
    play(lab, &unknown, &["--check"]).exits(0).says("does not exist yet");
    play(lab, &unknown, &[]).exits(2).says("failed to look up user nobody-at-all");
    lab.shell(HOST, "test ! -e /srv/unowned; touch -d 2020-01-01 /srv/shared; chmod 666 /srv/shared");
    play(lab, &["{file: {path: /srv/shared, state: touch}, become: false}"], &[]).exits(0);
    prints(lab, "find /srv/shared -mtime -1 -user root", "/srv/shared\n");
}

fn edits_keep_foreign_bytes(lab: &Lab) {
    lab.shell(HOST, r"printf 'name=\351\r\na=1\r\nb=1\r\n' > /srv/dos");
    converge(
        lab,
        &[
            "lineinfile: {path: /srv/dos, regexp: '^a=1$', line: a=2}",
            "replace: {path: /srv/dos, regexp: '^b=1$', replace: b=2}",
            "ini_file: {path: /srv/dos, option: c, value: '3'}",
            "blockinfile: {path: /srv/dos, block: x, marker: '#{mark}'}",
        ],
    );
    prints(lab, "cat -v /srv/dos", "name=M-i\na=2\nb=2\nc = 3\n#BEGIN\nx\n#END\n");
}

fn a_bind_mount_is_written_only_with_unsafe_writes(lab: &Lab) {
    play(lab, &["lineinfile: {path: /etc/hosts, line: '# added'}"], &[]).exits(2).says("/etc/hosts");
    converge(lab, &["lineinfile: {path: /etc/hosts, line: '# added', unsafe_writes: true}"]);
    prints(lab, "tail -n 1 /etc/hosts; find /etc -name '.quorate-*'", "# added\n");
}

fn archives_stay_inside_their_destination(lab: &Lab) {
    lab.shell(
        HOST,
        "mkdir -p /srv/pack/real /srv/into /srv/outside; cd /srv/pack; echo x > real/file; ln -s /srv/outside door
         tar -cf up.tar -P --transform 's,real,../outside,' real/file
         tar -cf link.tar door; tar -cf through.tar --transform s,real,door, real/file
         cp link.tar both.tar; tar -Af both.tar through.tar
         python3 - <<END
import struct, zipfile, zlib
def pack(archive, name, extra=b''):
    entry = zipfile.ZipInfo(name)
    entry.extra = extra
    with zipfile.ZipFile(archive, 'w') as packed:
        packed.writestr(entry, 'x')
pack('up.zip', '../outside/file')
pack('through.zip', 'door/file')
pack('control.zip', 'do' + chr(1) + 'or/file')
pack('translated.zip', 'file', struct.pack('<HHBI', 0x7075, 14, 1, zlib.crc32(b'file')) + b'door/file')
END",
    );
    let unpack = |archive| {
        play(lab, &[&format!("unarchive: {{src: /srv/pack/{archive}, dest: /srv/into, remote_src: true}}")], &[])
    };
    for archive in
        ["up.tar", "up.zip", "both.tar", "link.tar", "through.tar", "through.zip", "control.zip", "translated.zip"]
    {
        match archive {
            "link.tar" => unpack(archive).exits(0),
            // Newer versions of tar refuse it by themselves.
            "up.tar" => unpack(archive).exits(2),
            _ => unpack(archive).exits(2).says("refusing to unpack"),
        };
        prints(lab, "find /srv/outside -type f; find /var/tmp -name '.quorate-*'", "");
    }
}

fn unarchive_mends_what_ansible_overlooks(lab: &Lab) {
    lab.shell(
        HOST,
        "mkdir -p /srv/twins/app/sub /srv/mended/real; cd /srv/twins; echo x > app/a; ln app/a app/b; echo y > app/sub/c
         tar -cf app.tar --sort=name app; mkdir /srv/mended/app; ln -s ../real /srv/mended/app/sub",
    );
    let task = "unarchive: {src: /srv/twins/app.tar, dest: /srv/mended, remote_src: true, extra_opts: [--keep-directory-symlink]}";
    for damage in ["true", "rm app/b; echo z > app/b", "ln -sf nowhere real/c"] {
        lab.shell(HOST, &format!("cd /srv/mended; {damage}"));
        assert_eq!([(); 2].map(|()| play(lab, &[task], &[]).exits(0).total("changed")), [1, 0], "{damage}");
        prints(lab, "cd /srv/mended; cat app/b real/c", "x\ny\n");
    }
}

fn a_service_listens_when_its_start_has_ended(lab: &Lab) {
    lab.shell(
        HOST,
        "echo 'import socket, time; kept = socket.create_server((\"127.0.0.1\", 8099)); time.sleep(600)' > /srv/plain.py
         printf '[Service]\\nExecStart=python3 /srv/plain.py\\n' > /etc/systemd/system/plain.service",
    );
    let tasks = [
        "systemd_service: {name: plain, state: restarted, daemon_reload: true}",
        "command: bash -c 'true </dev/tcp/127.0.0.1/8099'",
        "service: {name: plain, state: stopped}",
    ];
    play(lab, &tasks, &[]).exits(0);
}

fn sysctl_stores_and_applies(lab: &Lab) {
    converge(
        lab,
        &[
            "sysctl: {name: net.ipv4.tcp_keepalive_time, value: 700, sysctl_file: /etc/sysctl.d/test.conf}",
            "sysctl: {name: net.ipv4.ip_local_port_range, value: 20000 60000, sysctl_set: true, reload: false}",
        ],
    );
    prints(lab, "cat /etc/sysctl.d/test.conf", "net.ipv4.tcp_keepalive_time=700\n");
    prints(lab, "cd /proc/sys/net/ipv4; cat tcp_keepalive_time ip_local_port_range", "700\n20000\t60000\n");
    play(lab, &["sysctl: {name: net.no.such, value: 1, sysctl_file: /etc/sysctl.d/bad.conf}"], &[])
        .exits(2)
        .says("net/no/such");
}

const REPOSITORY: &str = r#"
mkdir /srv/repo; cd /srv/repo
build() {
    mkdir -p tree/DEBIAN
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: t\nDescription: t\n%b' "$@" > tree/DEBIAN/control
    dpkg-deb --build tree "$1_$2.deb"
    { cat tree/DEBIAN/control; echo "Filename: ./$1_$2.deb"; echo "Size: $(stat -c %s "$1_$2.deb")"
      echo "SHA256: $(sha256sum < "$1_$2.deb" | cut -c -64)"; echo; } >> Packages
}
build q-app 1 'Depends: q-lib\n'; build q-app 2 'Depends: q-lib\n'; build q-lib 1 ''; build q-tool 1 ''
echo 'deb [trusted=yes] copy:/srv/repo ./' > /etc/apt/sources.list
"#;

fn apt_installs_upgrades_and_removes(lab: &Lab) {
    let installed = "dpkg-query --show 'q-*' | grep '[0-9]' || true";
    lab.shell(HOST, REPOSITORY);
    play(lab, &["apt: {name: q-ap., update_cache: true}"], &[]).exits(2).says("No package matching 'q-ap.'");
    converge(lab, &["package: {name: q-app=1}", "apt: {deb: /srv/repo/q-tool_1.deb}"]);
    prints(lab, installed, "q-app\t1\nq-lib\t1\nq-tool\t1\n");
    converge(lab, &["apt: {name: q-app, state: latest}"]);
    play(lab, &["package_facts:", "assert: {that: \"ansible_facts.packages['q-app'][0].version == '2'\"}"], &[])
        .exits(0);
    converge(lab, &["package: {name: [q-app, 'q-t*'], state: absent, autoremove: true}"]);
    prints(lab, installed, "");
}

fn package_drives_other_managers(lab: &Lab) {
    mock(lab, "apk", r#"case $1 in info) test -e /tmp/has-$4;; add) touch /tmp/has-$3;; del) rm /tmp/has-$4;; esac"#);
    converge(lab, &["package: {name: one, use: apk}"]);
    converge(lab, &["package: {name: [one, two], state: absent, use: apk}"]);
    play(lab, &["package: {name: one, use: apk, purge: true}"], &[]).exits(2);
    prints(lab, "grep -v ^info /tmp/apk.log", "add -- one\ndel --purge -- one\n");
}

fn accounts_and_their_keys(lab: &Lab) {
    converge(
        lab,
        &[
            "group: {name: crew, gid: 3000}",
            "user: {name: ada, uid: 3001, group: crew, groups: [adm], password: '$6$salt$hash', password_expire_max: 30}",
        ],
    );
    prints(
        lab,
        "id ada; getent shadow ada | cut -d: -f2,5",
        "uid=3001(ada) gid=3000(crew) groups=3000(crew),4(adm)\n$6$salt$hash:30\n",
    );
    converge(
        lab,
        &[
            "user: {name: ada, groups: [sys], append: true, password_lock: true}",
            "authorized_key: {user: ada, key: ssh-ed25519 AAAA one, key_options: no-pty}",
            "cron: {name: tidy, job: 'true', user: ada, special_time: daily, cron_file: tidy}",
        ],
    );
    prints(lab, "id -Gn ada; getent shadow ada | cut -d: -f2", "crew sys adm\n!$6$salt$hash\n");
    prints(lab, "cd ~ada/.ssh; stat -c '%U %a' . *; cat *", "ada 700\nada 600\nno-pty ssh-ed25519 AAAA one\n");
    prints(lab, "cat /etc/cron.d/tidy", "#Ansible: tidy\n@daily ada true\n");
    converge(lab, &["user: {name: ada, state: absent, remove: true}", "group: {name: crew, state: absent}"]);
    lab.shell(HOST, "test ! -e /home/ada");
}

fn apt_sources_and_selections(lab: &Lab) {
    lab.shell(
        HOST,
        "mkdir /srv/flat; : > /srv/flat/Packages; : > /etc/apt/sources.list; rm -f /etc/apt/sources.list.d/*",
    );
    lab.shell(HOST, &format!("cat > /srv/key <<'END'\n{}END", include_str!("signing-key.asc")));
    // The first write below /etc/apt changes /etc too, which an overlay file system may show only later.
    lab.shell(HOST, "touch /etc");
    converge(
        lab,
        &[
            "apt_repository: {repo: 'deb [trusted=yes] file:/srv/flat ./'}",
            "deb822_repository: {name: unused, enabled: false, uris: 'file:/srv', suites: ./, signed_by: 'file:///srv/key'}",
            "dpkg_selections: {name: sed, selection: hold}",
            "debconf: {name: demo, question: demo/kinds, vtype: multiselect, value: [b, a]}",
        ],
    );
    play(lab, &["apt_repository: {repo: 'deb file:/srv/none ./', update_cache_retries: 1}"], &[]).exits(2);
    prints(
        lab,
        "cmp /srv/key /etc/apt/keyrings/unused.asc; ls /etc/apt/sources.list.d; apt-mark showhold; debconf-show demo",
        "file_srv_flat.list\nunused.sources\nsed\n* demo/kinds: b, a\n",
    );
}

fn mounts_follow_the_table(lab: &Lab) {
    let mounted =
        |options| format!("mount: {{path: /srv/a b, src: tmpfs, fstype: tmpfs, opts: {options}, state: mounted}}");
    let state = "grep -o 'size=.*' /etc/fstab || true; findmnt -no SIZE '/srv/a b' | tr -d ' '";
    lab.shell(HOST, "mkdir '/srv/a b'; touch '/srv/a b/hidden'");
    converge(lab, &[&mounted("size=1m")]);
    converge(lab, &[&mounted("size=2m")]);
    play(lab, &[&mounted("nonsense")], &[]).exits(2);
    prints(lab, state, "size=2m 0 0\n2M\n");
    play(lab, &["mount: {path: /srv/a b, state: absent}"], &[]).exits(2).says("not empty");
    prints(lab, &format!("{state}; ls '/srv/a b'"), "hidden\n");
}

fn iptables_rules_are_added_once(lab: &Lab) {
    let rule = "chain: DEMO, protocol: tcp, source: '!10.0.0.0/8', destination_port: 80, jump: DROP, comment: '! a b'";
    converge(lab, &[&format!("iptables: {{{rule}, chain_management: true}}")]);
    let listed = "-A DEMO ! -s 10.0.0.0/8 -p tcp -m tcp --dport 80 -m comment --comment \"! a b\" -j DROP";
    prints(lab, "iptables -S DEMO", &format!("-N DEMO\n{listed}\n"));
    play(lab, &[&format!("{{iptables: {{{rule}, state: absent}}, become: false}}")], &[]).exits(2);
    converge(lab, &[&format!("iptables: {{{rule}, state: absent}}")]);
    prints(lab, "iptables -S DEMO", "-N DEMO\n");
}

fn alternatives_zone_and_name(lab: &Lab) {
    // systemd cannot replace the bind mount that a container has there.
    lab.shell(HOST, "umount /etc/hostname; echo '127.0.0.1 renamed' >> /etc/hosts");
    converge(
        lab,
        &[
            "alternatives: {name: demo, link: /srv/demo, path: /usr/bin/ls}",
            "timezone: {name: Asia/Tokyo}",
            "hostname: {name: renamed}",
        ],
    );
    prints(lab, "readlink -f /srv/demo; date +%Z; hostname; cat /etc/hostname", "/usr/bin/ls\nJST\nrenamed\nrenamed\n");
}

fn firewalld_changes_only_what_differs(lab: &Lab) {
    let answers = r#"case "$*" in --permanent*query*) echo advice; echo yes;; *query*) echo no; exit 1;; esac"#;
    mock(lab, "firewall-cmd", answers);
    let task = ["firewalld: {port: 80/tcp, zone: dmz, permanent: true, immediate: true, state: enabled}"];
    for arguments in [&["--check"][..], &[]] {
        assert_eq!(play(lab, &task, arguments).exits(0).total("changed"), 1);
    }
    prints(lab, "grep add /tmp/firewall-cmd.log", "--zone=dmz --add-port=80/tcp\n");
}
