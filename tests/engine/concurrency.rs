use crate::project::Project;

const TWELVE: &str = "h[1:12]";

#[test]
fn all_hosts_of_a_batch_run_at_once_while_ansible_forks_reads_five() {
    let playbook = r#"
- hosts: all
  tasks:
    - shell: echo {{ ansible_forks }} >> arrived; until test $(wc -l < arrived) = 12; do sleep 0.05; done
      timeout: 60
"#;
    let project = Project::new(TWELVE, playbook);
    project.run(&[]).exits(0);
    assert_eq!(project.lines("arrived"), ["5"; 12]);
}

#[test]
fn forks_and_throttle_are_obeyed_under_each_strategy() {
    let playbook = r#"
- hosts: all
  strategy: "{{ strategy }}"
  tasks:
    - shell: echo 1 >> log; sleep 0.05; echo -1 >> log
      throttle: "{{ throttle }}"
"#;
    for strategy in ["linear", "free", "host_pinned"] {
        for (forks, throttle) in [("2", 0), ("12", 2)] {
            let project = Project::new(TWELVE, playbook);
            project.run(&["-f", forks, "-e", &format!("strategy={strategy} throttle={throttle}")]).exits(0);
            let mut running = 0;
            for line in project.lines("log") {
                running += line.parse::<i32>().unwrap();
                assert!(running <= 2, "{strategy} with {forks} forks and throttle {throttle}");
            }
            assert_eq!(project.lines("log").len(), 24);
        }
    }
}

#[test]
fn a_command_that_is_not_polled_outlives_the_run() {
    let playbook = r#"
- hosts: all
  tasks:
    - {shell: "until test -e go; do sleep 0.05; done; echo done", async: 60, poll: 0, register: job}
    - copy: {dest: id, content: "{{ job.ansible_job_id }}"}
"#;
    let collect = r#"
- hosts: all
  tasks:
    - {async_status: {jid: "{{ lookup('file', 'id') }}"}, register: job, until: job.finished, retries: 600, delay: 0.1}
    - assert: {that: job.stdout == 'done'}
"#;
    let project = Project::new("a", playbook).with("collect.yml", collect);
    project.run(&[]).exits(0);
    project.with("go", "").quorate(&["run", "collect.yml"]).exits(0);
}

#[test]
fn the_delay_of_async_status_ends_with_the_job_and_not_before() {
    let playbook = r#"
- hosts: all
  tasks:
    - {command: sleep 1, async: 60, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: state, until: state.finished, retries: 1, delay: 3600}
"#;
    Project::new("a", playbook).run(&[]).exits(0).says("changed=2");
}

#[test]
fn each_host_keeps_the_order_of_its_own_includes() {
    let playbook = "- {hosts: all, tasks: [{include_tasks: one.yml, loop: '{{ order | list }}'}]}";
    let project = Project::new("a order=xy,b order=yx", playbook)
        .with("one.yml", "- shell: echo {{ item }} >> {{ inventory_hostname }}");
    project.run(&[]).exits(0);
    assert_eq!([project.lines("a"), project.lines("b")], [["x", "y"], ["y", "x"]]);
}

#[test]
fn a_failure_behind_always_counts_towards_max_fail_percentage() {
    let playbook = r#"
- hosts: all
  serial: 2
  max_fail_percentage: 0
  tasks:
    - block: [{fail: , when: inventory_hostname == 'a'}]
      always: [shell: echo always >> log]
    - shell: echo after >> log
"#;
    let project = Project::new("a,b,c", playbook);
    project.run(&[]).exits(2).says("max_fail_percentage");
    assert_eq!(project.lines("log"), ["always", "always"]);
}

#[test]
fn a_lookup_that_waits_does_not_hold_up_the_other_hosts() {
    // Each lookup ends only when all have begun.
    let meet = "echo >> arrived; until test $(wc -l < arrived) = 12; do sleep 0.05; done";
    let lookup = "{{ lookup('pipe', 'timeout 60 sh meet') }}";
    let inline = format!("debug: {{msg: \"{lookup}\"}}");
    let in_file = ["template: {src: page, dest: out}", "debug: {msg: \"{{ lookup('template', 'page') }}\"}"];
    for task in [&inline, "{debug: {}, with_lines: timeout 60 sh meet}"].into_iter().chain(in_file) {
        let playbook = format!("- hosts: all\n  tasks:\n    - {task}");
        Project::new(TWELVE, &playbook).with("meet", meet).with("page", lookup).run(&[]).exits(0);
    }
}

#[test]
fn group_by_keeps_the_order_of_hosts_whose_lookups_end_in_reverse() {
    let playbook = r#"
- hosts: all
  tasks:
    - group_by: {key: "{{ lookup('pipe', 'timeout 60 sh after ' ~ next ~ ' ' ~ inventory_hostname) }}"}
    - {copy: {dest: order, content: "{{ groups.late | join }}"}, run_once: true}
"#;
    let after = "until test -e $1; do sleep 0.05; done; sleep 0.1; touch $2; echo late";
    let project = Project::new("a next=b,b next=c,c next=hosts", playbook).with("after", after);
    project.run(&[]).exits(0);
    assert_eq!(project.lines("order"), ["abc"]);
}

#[test]
fn a_login_is_tried_again_as_often_as_the_user_says() {
    let playbook = "- {hosts: all, connection: ssh, vars: {ansible_ssh_executable: ./ssh}, tasks: [ping: ]}";
    let project = Project::new("a,b ansible_ssh_retries=0", playbook)
        .with("ansible.cfg", "[defaults]\ninventory = hosts\ngathering = explicit\n[ssh_connection]\nretries = 2")
        .with("ssh", "#!/bin/sh\necho >> attempts; exit 255");
    fs_err::set_permissions(project.path("ssh"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.run(&[]).exits(4);
    assert_eq!(project.lines("attempts").len(), 3 + 1);
}
