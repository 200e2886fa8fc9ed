//! Each output format, on one playbook. `INSTA_UPDATE=always` rewrites the snapshots.

use std::io::{BufRead, Write};

use fancy_regex::Regex;
use insta::assert_snapshot;
use serde_json::Value as Json;

use crate::project::Project;

const PLAYBOOK: &str = r#"
- name: Roll
  hosts: all
  connection: local
  gather_facts: false
  serial: 1
  tasks:
    - name: Write the settings
      copy: {dest: "{{ item }}.conf", content: "port = 80\n"}
      loop: [app]
      changed_when: true
      notify: Restart
    - {name: Migrate, command: "true"}
    - block: [{name: Try, fail: }]
      rescue: [{name: Mend, debug: {msg: mended}}]
    - {name: Optional, fail: , ignore_errors: true}
  handlers:
    - {name: Restart, debug: {msg: restarted}}
  gates:
    - {name: It answers, assert: {that: inventory_hostname != 'b', quiet: true}, deadline: 0}
"#;

/// What a host might say to break out of each format.
const HOSTILE: &str = "\u{1b}[2J\r\n::error::forged\n ##[group]x ]]></failure> \u{ffff}\u{9b}\n````\n# @all | <img>";

fn project() -> Project {
    Project::new(&[
        ("site.yml", PLAYBOOK),
        ("app.conf", "port = 8080\n"),
        ("ansible.cfg", "[defaults]\ninventory = hosts"),
        ("hosts", "a\nb\nc"),
    ])
}

/// Without what differs from run to run.
pub fn steady(project: &Project, text: &str) -> String {
    let rules = [
        (r"\d{4}-\d\d-\d\dT[\d:.]+Z", "TIME"),
        (r#"(?<="seconds":)[\d.]+"#, "0"),
        (r#"(?<=time=")[\d.]+"#, "0"),
        (r"(?<=in |ter )(\d+ min )?[\d.]+ s", "0 s"),
        (r#"(?<="version":")[^"]+"#, "VERSION"),
    ];
    let text = text.replace(project.path("").to_str().unwrap(), "/project/");
    rules.iter().fold(text, |text, (from, to)| Regex::new(from).unwrap().replace_all(&text, *to).into_owned())
}

fn events(text: &str) -> Vec<Json> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_preview_as_markdown() {
    let project = project();
    project.run("quorate run site.yml --check --diff --summary out/summary.md").text();
    assert_snapshot!(steady(&project, &project.read("out/summary.md")));
}

#[test]
fn a_failed_roll_in_every_format() {
    let project = project();
    let outcome = project.run("quorate run site.yml --diff --output json --summary s.md --junit j.xml");
    assert_eq!((outcome.code, &*outcome.stderr), (2, ""));
    assert_snapshot!("failed_json", steady(&project, &outcome.stdout));
    assert_snapshot!("failed_markdown", steady(&project, &project.read("s.md")));
    assert_snapshot!("failed_junit", steady(&project, &project.read("j.xml")));

    let outcome = project.run("GITHUB_ACTIONS=true quorate run site.yml");
    assert_snapshot!("failed_on_github", steady(&project, &outcome.stdout));
}

#[test]
fn every_event_and_field_is_in_the_schema() {
    let (project, page) = (project(), include_str!("../../docs/ci.md"));
    let lines = ["", "--check", "-l nobody,a", "-e @missing"]
        .map(|flags| project.run(&format!("quorate run site.yml --output json {flags}")).stdout);
    for event in events(&lines.concat()) {
        let name = format!("`{}`", event["event"].as_str().unwrap());
        let row = page.lines().find(|line| line.split('|').nth(1).is_some_and(|cell| cell.contains(&name)));
        for field in event.as_object().unwrap().keys().skip(3) {
            assert!(row.is_some_and(|row| row.contains(&format!("`{field}`"))), "{name} has {field}");
        }
    }
}

#[test]
fn the_detailed_exit_code_tells_three_endings_apart() {
    let playbook = "- {hosts: localhost, gather_facts: false, tasks: [group_by: key=x, command: 'true', file: path=made state=directory, fail: ]}";
    let project = Project::new(&[("site.yml", &playbook.replace("fail: ", "{fail: , when: broken is defined}"))]);
    let run = |flags| project.run(&format!("quorate run site.yml --detailed-exitcode {flags}"));
    assert_eq!([run("--check").code, run("-e broken=1").code, run("").code], [10, 2, 10]);
    run("--check").assert_fails(0, "leaves out 1 task that check mode could not judge");
    assert_eq!(project.run("quorate exec localhost -a true --detailed-exitcode").code, 10);
}

#[test]
fn a_handlers_restart_names_the_task_that_caused_it() {
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks: [{name: Write the settings, copy: dest=app.conf content=x, notify: settings}]
  handlers: [{systemd: name=made-up state=restarted, listen: settings}]";
    let systemctl = "#!/bin/sh\necho LoadState=loaded; echo ActiveState=active";
    let project = Project::new(&[("site.yml", playbook), (".bin/systemctl", systemctl)]);
    project.run("quorate run site.yml --check --summary s.md").text();
    let summary = project.read("s.md");
    assert!(summary.contains("| 1 | localhost | restart made-up | notified by 'Write the settings' |"), "{summary}");
}

#[test]
fn a_mistake_at_load_is_in_every_report() {
    let project = Project::new(&[("site.yml", "- hosts: all\n  taks: []\n")]);
    let outcome = project.run(
        "GITHUB_ACTIONS=true ANSIBLE_LOG_PATH=log quorate run site.yml --output json --summary s.md --junit j.xml",
    );
    outcome.assert_fails(4, "::error file=site.yml,line=2,col=3,title=Quorate::");
    let last = events(&outcome.stdout).pop().unwrap();
    assert_eq!((&last["outcome"], &last["exit_code"]), (&"failed".into(), &4.into()));
    assert!(["s.md", "j.xml", "log"].iter().all(|file| project.read(file).contains("taks: []")));
    assert!(project.read("j.xml").contains(r#"errors="1""#));
}

#[test]
fn every_report_is_complete_after_sigterm() {
    let playbook = "- {hosts: localhost, gather_facts: false, tasks: [{name: Wait, shell: touch begun; sleep 300}]}";
    let project = Project::new(&[("site.yml", playbook)]);
    let outcome = project.run(
        "quorate run site.yml --output json --summary s.md --junit j.xml & run=$!
         timeout 200 sh -c 'until [ -e begun ]; do sleep 0.1; done'; kill $run; wait $run",
    );
    let last = events(&outcome.stdout).pop().unwrap();
    assert_eq!((outcome.code, &last["outcome"], &last["exit_code"]), (143, &"failed".into(), &143.into()));
    assert!(project.read("s.md").contains("Wait on localhost"), "{}", project.read("s.md"));
    let junit = project.read("j.xml");
    assert!(junit.ends_with("</testsuites>\n") && (junit.contains("<failure") || junit.contains("<error")), "{junit}");
}

#[test]
fn a_report_that_cannot_be_written_is_never_passed_over() {
    let project = project();
    project.run("quorate run site.yml --junit site.yml/j.xml").assert_fails(5, "site.yml");
    project.run("quorate run site.yml --summary ./site.yml").assert_fails(5, "would overwrite");
    project.run("quorate run site.yml --summary r --junit r").assert_fails(5, "would overwrite");
    project.run("echo a > listed; quorate run site.yml -i listed --junit listed").assert_fails(5, "would overwrite");
    project.run("quorate run site.yml --check --output json >/dev/full").assert_fails(1, "output is incomplete");
    assert_eq!([project.read("site.yml"), project.read("app.conf")], [PLAYBOOK, "port = 8080\n"]);
    project.run("quorate run site.yml --check --summary /dev/full --junit j.xml").assert_fails(1, "/dev/full");
    assert!(project.read("j.xml").ends_with("</testsuites>\n"));
}

#[test]
fn a_stream_that_does_not_block_loses_nothing() {
    let project = Project::new(&[]);
    let (reader, writer) = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    let mut quorate = std::process::Command::new(env!("CARGO_BIN_EXE_quorate"))
        .args(["exec", "localhost", "-m", "debug", "-a", "msg={{ '~' * 2000000 }}"])
        .current_dir(project.path(""))
        .env_clear()
        .stdout(writer)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let slowly = std::io::BufReader::with_capacity(16, reader);
    assert_eq!(slowly.split(b'~').count(), 2_000_001);
    assert!(quorate.wait().unwrap().success());
}

#[test]
fn text_from_hosts_stays_text() {
    let playbook = r#"
- hosts: localhost
  gather_facts: false
  tasks:
    - {command: cat said, register: said}
    - {name: "{{ said.stdout }}", copy: {dest: out, content: "{{ item }}"}, loop: ["{{ said.stdout }}"]}
    - fail: {msg: "{{ said.stdout }}"}"#;
    let project = Project::new(&[("site.yml", playbook), ("said", HOSTILE)]);
    let text = project
        .run("GITHUB_ACTIONS=true quorate run site.yml -i localhost, -c local -vD --summary s.md --junit j.xml")
        .stdout;
    let commands: Vec<_> =
        text.lines().filter_map(|line| line.trim().strip_prefix("::")?.split([':', ' ']).next()).collect();
    assert_eq!(commands, ["group", "endgroup", "error"], "{text}");
    assert_snapshot!(steady(&project, &project.read("s.md")));
    project.run("python3 -c 'import xml.dom.minidom as xml; xml.parse(\"j.xml\")'").text();

    let json = project.run("quorate run site.yml --output json").stdout;
    assert!(events(&json).iter().any(|event| event["values"]["msg"] == HOSTILE), "{json}");
    let document = project.run("ANSIBLE_STDOUT_CALLBACK=json quorate run site.yml").stdout;
    for output in [text, json, document, project.run("quorate exec localhost -a 'cat said'").stdout] {
        assert!(!output.contains(['\u{1b}', '\r', '\u{9b}']) && !output.contains("##["), "{output}");
        assert!(!output.contains("\n::error::"), "{output}");
    }
}

#[test]
fn a_huge_run_still_fits_into_a_comment() {
    let playbook = "
- hosts: localhost
  gather_facts: false
  tasks:
    - {copy: {dest: 'f{{ item }}', content: '{{ range(item, 600) | join(\"x\") }}'}, loop: '{{ range(100) | list }}'}
    - fail: msg=the-end";
    let project = Project::new(&[("site.yml", playbook)]);
    project.run("quorate run site.yml --check --diff --summary s.md");
    let summary = project.read("s.md");
    assert!(summary.len() < 65_536 && summary.contains("the-end") && summary.contains("There is no room here for"));
    assert_eq!(summary.matches("```").count() % 2, 0);
}

/// The recording is Ansible's, by the command in its playbook.
#[test]
fn the_json_callback_gives_ansibles_document() {
    fn comparable(value: &Json) -> Json {
        let entry = |(name, value): (&String, &Json)| match name.as_str() {
            "id" | "start" | "end" | "delta" => Some((name.clone(), value.is_string().into())),
            "path" => Some((name.clone(), value.as_str().unwrap().rsplit('/').next().into())),
            _ => (!name.starts_with("_ansible_")).then(|| (name.clone(), comparable(value))),
        };
        match value {
            Json::Object(entries) => Json::Object(entries.iter().filter_map(entry).collect()),
            Json::Array(items) => items.iter().map(comparable).collect(),
            other => other.clone(),
        }
    }
    let project = Project::new(&[("site.yml", include_str!("json_callback/site.yml"))]);
    let outcome = project.run("ANSIBLE_STDOUT_CALLBACK=json ansible-playbook -i a,b site.yml");
    let [ours, theirs] = [&outcome.stdout, include_str!("json_callback/recorded.json")].map(|text| {
        let mut document = comparable(&serde_json::from_str(text).unwrap());
        document.sort_all_objects();
        format!("{document:#}")
    });
    assert!(ours == theirs, "{}", similar::TextDiff::from_lines(&theirs, &ours).unified_diff());
    assert_eq!(outcome.code, 2);
}

/// All at once, since each takes the time that it is about.
#[test]
fn without_a_terminal_no_wait_is_silent_or_endless() {
    let wait = "exec localhost -m shell -a 'until [ -e done ]; do sleep 1; done' --task-timeout 200";
    let project = Project::new(&[]);
    let script = format!(
        "mkfifo silent; quorate {wait} 2>text & quorate {wait} --output json >json &
         quorate exec localhost -m ping -J <>silent; code=$?
         timeout 200 sh -c 'until grep -q running text && grep -q waiting json; do sleep 1; done'
         touch done; wait; exit $code"
    );
    project.run(&script).assert_fails(1, "no answer came in 30 s");
    assert!(project.read("text").contains(" s: [localhost] shell"), "{}", project.read("text"));
    assert!(
        events(&project.read("json"))
            .iter()
            .any(|event| event["event"] == "waiting" && event["hosts"][0] == "localhost")
    );
}

#[test]
fn a_terminal_sees_what_a_gate_waits_for_and_a_closing_summary() {
    let playbook = "
- {name: Roll, hosts: all, connection: local, gather_facts: false, serial: 1,
   gates: [{name: It answers when it is asked in the usual way, command: cat ready, deadline: 200}, {name: It is well, fail: msg=unwell, deadline: 0}]}";
    let project = Project::new(&[("site.yml", playbook)]);
    let watch = |settings: &str| {
        let script = format!(
            "rm -f ready screen; (timeout 200 sh -c 'until grep -qs left screen; do sleep 0.2; done'; touch ready) &
             TERM=xterm {settings} script -qfec 'stty cols 50 rows 20; quorate run site.yml -i a,b' screen"
        );
        project.run(&script).stdout
    };
    let (colored, plain) = (watch(""), watch("NO_COLOR=1"));
    let colour = Regex::new(r"\x1b\[[\d;]*m").unwrap();
    assert!(colour.is_match(&colored).unwrap() && !colour.is_match(&plain).unwrap(), "{plain:?}");
    let shown = Regex::new(r"\x1b\[[\d;]*[A-Z]").unwrap().replace_all(&plain, "\n").replace('\r', "\n");
    assert!(shown.contains("Roll · batch 1 of 2") && shown.contains(" left  waiting for: It answers"), "{shown}");
    assert!(shown.contains("last seen: The command exited with a non-ze… "), "{shown}");
    assert!(shown.lines().filter(|line| line.contains("***")).all(|line| line.len() < 50), "{shown}");
    let closing = plain.split_once("Failures").unwrap().1;
    assert!(closing.find("unwell").unwrap() < closing.find("Slowest tasks").unwrap(), "{closing}");
    assert!(closing.split_once("Slowest").unwrap().1.contains("\n         way"), "{closing}");
    assert!(closing.contains("1 of 1 host failed"), "{closing}");
}

#[test]
fn a_terminal_sees_how_far_a_hosts_download_has_come() {
    for (carrier, shown) in [("", "░ 64.00 KiB of 128.00 KiB"), ("QUORATE_NO_AGENT=1", "KiB so far")] {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let task = format!("get_url: {{url: 'http://{}', dest: got, timeout: 200}}", server.local_addr().unwrap());
        let project =
            Project::new(&[("site.yml", &format!("- {{hosts: localhost, gather_facts: false, tasks: [{task}]}}"))]);
        let script = format!("TERM=xterm {carrier} script -qfec 'quorate run site.yml' screen");
        let screen =
            || String::from_utf8_lossy(&std::fs::read(project.path("screen")).unwrap_or_default()).into_owned();
        std::thread::scope(|scope| {
            let run = scope.spawn(|| project.run(&script));
            let (mut client, _) = server.accept().unwrap();
            std::io::BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let half = "x".repeat(64 << 10);
            write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{half}", 2 * half.len()).unwrap();
            while !screen().contains(shown) {
                assert!(!run.is_finished(), "{}", screen());
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            client.write_all(half.as_bytes()).unwrap();
            assert_eq!((run.join().unwrap().code, project.read("got").len()), (0, 128 << 10));
        });
    }
}

#[test]
fn the_log_grows_with_verbosity_and_reaches_log_path() {
    let project = Project::new(&[("site.yml", "- {hosts: all, gather_facts: false, tasks: [ping: ]}")]);
    let log = |start: &str, flags: &str| {
        let line = format!("{start} ANSIBLE_SSH_EXECUTABLE=false quorate run site.yml -i nowhere.invalid, {flags}");
        project.run(&line).stderr.contains("logging in")
    };
    assert_eq!(
        [log("", "-vv"), log("ANSIBLE_LOG_PATH=log", "-vvv"), log("RUST_LOG=quorate=debug", "")],
        [false, true, true]
    );
    assert!(project.read("log").contains("logging in") && project.read("log").contains("PLAY RECAP"));
}
