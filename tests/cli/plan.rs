//! `quorate plan`.

use insta::assert_snapshot;

use crate::project::Project;
use crate::reports::steady;

const PLAYBOOK: &str = r#"
- name: Roll "web" <all>
  hosts: web
  serial: [1, 50%]
  roles: [app]
  tasks:
    - block: [{name: Migrate, command: "true", when: migrate, tags: data}]
      rescue: [{include_tasks: undo.yml}]
    - {group_by: key=fresh, loop: [1]}
  handlers: [{name: Restart, debug: }]
  gates: [{name: It answers, ping: }]
- {hosts: fresh, gather_facts: false, tasks: [ping: ]}
- {hosts: web, gather_facts: false, serial: "{{ hostvars.w1.width }}"}
"#;

/// Any attempt to connect leaves a mark.
fn project() -> Project {
    Project::new(&[
        ("site.yml", PLAYBOOK),
        ("hosts", "[web]\nw[1:4]"),
        ("roles/app/tasks/main.yml", "- {name: Install, ping: }"),
        (".bin/ssh", "#!/bin/sh\ntouch connected"),
    ])
}

#[test]
fn each_format() {
    let project = project();
    for format in ["text", "json", "dot", "mermaid"] {
        let text = project.run(&format!("quorate plan site.yml -i hosts --format {format}")).text();
        assert_snapshot!(format, steady(&project, &text));
    }
    assert!(!project.path("connected").exists());
}

#[test]
fn tags_and_limit_shape_it_as_they_do_a_run() {
    let text = project().run("quorate plan site.yml -i hosts -t data -l w2,w4").text();
    assert!(text.contains("Batch 1: w2\n  Batch 2: w4\n") && text.contains("Migrate"), "{text}");
    assert!(!text.contains("Install") && !text.contains("undo"), "{text}");
}

#[test]
fn a_mistake_is_not_put_off_until_run_time() {
    let project = Project::new(&[("site.yml", "- {hosts: localhost}\n- {hosts: '{{ missing }}'}")]);
    project.run("quorate plan site.yml").assert_fails(4, "missing");
}
