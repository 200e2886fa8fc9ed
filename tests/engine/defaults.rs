use crate::project::Project;

#[test]
fn a_generic_module_takes_the_defaults_of_the_one_that_does_the_work() {
    let playbook = r#"
- hosts: all
  gather_facts: false
  environment: {PATH: "{{ playbook_dir }}/bin:/usr/bin:/bin"}
  module_defaults:
    systemd: {no_block: true, state: stopped}
  tasks:
    - file: {path: bin/systemctl, mode: "0755"}
    - service: {name: demo, state: restarted, use: systemd}
"#;
    let systemctl = "#!/bin/sh\necho \"$*\" >> calls\nprintf 'LoadState=loaded\\nActiveState=active\\n'\n";
    let project = Project::new("node", playbook).with("bin/systemctl", systemctl);
    project.run(&[]).exits(0);
    let calls = project.lines("calls");
    assert!(calls.iter().any(|call| call.contains("restart") && call.contains("--no-block")), "{calls:?}");
}

#[test]
fn what_the_inventory_says_of_a_delegate_is_rendered_for_the_delegate() {
    let hosts = "a\nb\n[all:vars]\nansible_shell_executable={{ playbook_dir }}/shell-of-{{ inventory_hostname }}";
    let project =
        Project::new("a", "- {hosts: a, tasks: [{shell: echo $0 > used, delegate_to: b}]}").with("more", hosts);
    std::os::unix::fs::symlink("/bin/sh", project.path("shell-of-b")).unwrap();
    project.run(&["-i", "hosts", "-i", "more", "-c", "local"]).exits(0);
    assert!(project.lines("used")[0].ends_with("/shell-of-b"));
}
