use crate::project::Project;

const HOSTS: &str = "[web]\na\nb\n[web:vars]\nansible_connection=local\nword=inventory\n";
const PLAYBOOK: &str = "\
- hosts: web
  gather_facts: false
  tasks:
    - name: write
      copy:
        dest: '{{ inventory_hostname }}.txt'
        content: |
          {{ word }}
          {{ other | default('') }}
";

fn project() -> Project {
    Project::new(&[("hosts", HOSTS), ("site.yml", PLAYBOOK)])
}

#[test]
fn flags_reach_the_run() {
    let project = project();
    project.run("quorate run site.yml -i hosts --check").text();
    assert!(!project.path("a.txt").exists());
    project.run("ansible-playbook -i hosts -l a -e word=flag site.yml").text();
    assert_eq!(project.read("a.txt"), "flag\n");
    assert!(!project.path("b.txt").exists());
    assert!(project.run("ansible-playbook --version").text().starts_with("ansible-playbook [core 2.21."));
}

#[test]
fn untidy_files_mean_the_same() {
    let untidy = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let project = project();
    project.write("hosts", untidy(HOSTS).trim_end());
    project.write("site.yml", &untidy(PLAYBOOK));
    project.write("group_vars/web.yml", &untidy("other: vars  \n\n"));
    project.write("ansible.cfg", &untidy("[defaults] \ninventory = hosts \n"));
    project.run("quorate run site.yml").text();
    assert_eq!(project.read("b.txt"), "inventory\nvars\n");
}

#[test]
fn bad_input_stops_the_run_with_ansibles_code() {
    let table = [
        ("quorate run missing.yml -i hosts", 1, "missing.yml"),
        ("quorate run site.yml -i missing", 1, "does not exist"),
        ("quorate run site.yml -i hosts -l nobody", 1, "--limit"),
        ("quorate run site.yml -i hosts -l @ansible.cfg", 1, "--limit"),
        ("quorate run site.yml -i hosts --chekc", 2, "--check"),
        ("quorate run site.yml -i hosts -f 0", 2, "--forks"),
        ("quorate run hosts -i hosts", 4, "hosts:"),
        ("ANSIBLE_PLAYBOOK_VARS_ROOT=all quorate run site.yml -i hosts", 5, "VARS_ROOT"),
    ];
    let project = project();
    for (line, code, message) in table {
        project.run(line).assert_fails(code, message);
    }
    project.write("host_vars/b.yml", "a: {{ b }}");
    project.run("quorate run site.yml -i hosts").assert_fails(4, "b.yml:1:");
    assert!(!project.path("a.txt").exists());
}

#[test]
fn a_projects_own_module_is_never_replaced_by_quorates() {
    let project = project();
    project.write("modules/copy.py", "");
    project.run("quorate run site.yml -i hosts -M modules --syntax-check").text();
    assert_eq!(project.run("ANSIBLE_LIBRARY=modules quorate run site.yml -i hosts").code, 2);
    assert!(!project.path("a.txt").exists());
}

#[test]
fn exec_runs_one_module() {
    let project = project();
    assert_eq!(project.run("ansible a -i hosts -a 'echo {{ word }}'").text(), "a | CHANGED | rc=0 >>\ninventory\n");
    project.run("quorate exec web -i hosts -m ping -a data=hello --tree results").text();
    assert_eq!(project.read("results/b"), r#"{"changed": false, "ping": "hello"}"#);
    assert_eq!(project.run("quorate exec a -i hosts -a false").code, 2);
    project.run("quorate exec a -i hosts -m pnig").assert_fails(2, "did you mean 'ping'?");
    project.run("quorate exec a -i hosts -m import_playbook -a site.yml").assert_fails(5, "quorate run");
    project.run("quorate exec site.yml").assert_fails(5, "quorate run");
}

#[test]
fn exec_lays_out_results_as_ansible_does() {
    let project = project();
    let yaml = project.run("ANSIBLE_CALLBACK_RESULT_FORMAT=yaml ansible a -i hosts -m ping").text();
    assert_eq!(yaml, "a | SUCCESS => \n    changed: false\n    ping: pong\n");
    let failure = project.run("ansible a -i hosts -o -a false").stdout;
    assert!(failure.starts_with("a | FAILED | rc=1 | (stdout) \na | FAILED! => {\"changed\": true,"), "{failure}");
}

#[test]
fn passwords_are_asked_for_in_ansibles_order() {
    let line = "ansible localhost -m ping -k -K --ask-vault-pass";
    let asked = Project::new(&[]).run_with_input(line, "a\nb\nc\n").stderr;
    let places = ["SSH password", "BECOME password", "Vault password"].map(|question| asked.find(question).unwrap());
    assert!(places.is_sorted(), "{asked}");
}

#[test]
fn the_url_lookup_logs_in_from_netrc_unless_told_not_to() {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let lines = Vec::from_iter(lines);
            let logins = lines.iter().filter(|line| line.ends_with("Basic dTpw")).count();
            let status = if lines[0].contains("/moved") { "200 OK" } else { "302 Found\r\nLocation: /moved" };
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 8\r\nConnection: close\r\n\r\nlogins={logins}")
                .unwrap();
        }
    });
    let project = Project::new(&[(".netrc", "machine 127.0.0.1 login u password p\n")]);
    for (option, expected) in
        [("", "logins=1"), (", use_netrc=false", "logins=0"), (", unredirected_headers=['authorization']", "logins=0")]
    {
        let line =
            format!(r#"ansible localhost -m debug -a "msg={{{{ lookup('url', 'http://{address}/'{option}) }}}}""#);
        assert!(project.run(&line).text().contains(expected), "{option}");
    }
}

#[test]
fn an_ad_hoc_include_has_a_result_before_those_of_its_tasks() {
    let project = Project::new(&[("tasks.yml", "- debug: {msg: inner}")]);
    let output = project.run("ansible localhost -m include_tasks -a tasks.yml -o").stdout;
    let inner = r#"localhost | SUCCESS => {    "changed": false,    "msg": "inner"}"#;
    assert_eq!(output, format!("localhost | SUCCESS => {{\"changed\": false}}\n{inner}\n"));
}
