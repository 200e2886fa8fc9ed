use crate::project::Project;

fn with_tasks(tasks: &str) -> Project {
    Project::new("a", &format!("- hosts: all\n  tasks:\n    - command: touch ran\n    {tasks}\n"))
}

#[test]
fn a_mistake_at_load_has_its_position_and_a_suggestion() {
    let table = [
        ("- ping:\n      regster: x", 4, "site.yml:5:7", "did you mean 'register'?"),
        ("- ping:\n      with_itmes: [1]", 4, "site.yml:5:7", "did you mean 'with_items'?"),
        ("- comand: uptime", 4, "site.yml:4:7", "did you mean 'command'?"),
        ("- file:\n      path: x", 4, "site.yml:5:7", "indent it under 'file:'"),
        ("- block: []\n      resuce: []", 4, "site.yml:5:7", "did you mean 'rescue'?"),
        ("- ping:\n  serail: 1", 4, "site.yml:5:3", "did you mean 'serial'?"),
        ("- ping:\n      module_defaults: {pign: {}}", 4, "site.yml:5:25", "did you mean 'ping'?"),
        ("- include_role: {name: web, task_from: x}", 4, "site.yml:4:33", "did you mean 'tasks_from'?"),
        ("- ping:\n  strategy: fre", 1, "site.yml:5:13", "did you mean 'free'?"),
        ("- ping:\n  order: sortde", 5, "site.yml:5:10", "did you mean 'sorted'?"),
        ("- ping:\n      tags: [a, [b]]", 4, "site.yml:5:17", "make it one list"),
        (
            "- import_role: {name: web, tasks_from: in/first}",
            1,
            "in/first.yml:1:3",
            "roles/web/tasks/next.yml, or write",
        ),
        ("- import_role: {name: far/one}", 1, "one/tasks/main.yml:1:3", "add its folder to roles_path"),
        ("- ansible.buitin.debug:", 4, "site.yml:4:7", "did you mean 'ansible.builtin.debug'?"),
        ("- ansible.posxi.sysctl:", 4, "site.yml:4:7", "did you mean 'ansible.posix.sysctl'?"),
        (r#"- debug: {msg: "a\n\\ \d"}"#, 4, "site.yml:4:27", "write a backslash twice"),
        ("- import_role: {name: wbe}", 1, "site.yml:4:7", "did you mean 'web'?"),
        ("- import_tasks: site.yml\n      loop: [1]", 4, "site.yml:5:7", "use include_tasks"),
    ];
    for (tasks, code, position, help) in table {
        let project = with_tasks(tasks).with("roles/web/tasks/main.yml", "");
        let project = project.with("roles/web/tasks/in/first.yml", "- import_tasks: next.yml");
        let project = project.with("roles/web/tasks/in/next.yml", "").with("far/two/tasks/main.yml", "");
        let project = project.with("far/one/tasks/main.yml", "- import_role: {name: two}");
        project.run(&[]).exits(code).says(position).says(help);
        assert!(!project.path("ran").exists(), "{tasks}");
    }
}

#[test]
fn a_mistake_that_ansible_loads_is_told_at_once_and_stops_only_its_task() {
    let table = [
        ("- meta: flush_handler", 1, "site.yml:4:7", "did you mean 'flush_handlers'?"),
        ("- include_tasks: {file: site.yml, apply: {becom: true}}", 4, "site.yml:4:47", "did you mean 'become'?"),
        ("- import_playbook: site.yml", 2, "site.yml:4:7", "put it beside the plays"),
    ];
    for (tasks, code, position, help) in table {
        let project = with_tasks(tasks);
        project.run(&["--syntax-check"]).exits(0).says("[WARNING]").says(position).says(help);
        project.run(&[]).exits(code).says(position).says(help);
        assert!(project.path("ran").exists(), "{tasks}");
    }
    with_tasks("- ping:\n      debugger: on_faild").run(&[]).exits(2).says("site.yml:5:17").says("mean 'on_failed'?");
}

#[test]
fn a_mistake_in_a_template_is_placed_inside_its_scalar() {
    let table = [
        ("- shell: |\n        echo ghost {{ 1 }}\n\n        echo ghost {{ ghost }}", "site.yml:7:23"),
        ("- debug:\n        msg: >-\n          a {{ [1]\n          | joni }}", "site.yml:7:13"),
        ("- debug:\n        msg: |\n          {{ 1 }}\n          é {{ 1 / 0 }}", "site.yml:7:13"),
        ("- debug:\n        msg: |\n          a\n          {% if a %}\n          b", "site.yml:7:14"),
        ("- debug:\n        msg: \"\\\"a\\\"\n          {{ {}.key }}\"", "site.yml:6:17"),
        ("- copy: >\n        content={{ 1 }}\n        dest={{ 1 + 'x' }}", "site.yml:6:14"),
        ("- debug:\n        msg: >\n          {{ ghost | default(1) }}\n          {{ ghost }}", "site.yml:7:14"),
        ("- debug: {msg: \"\\x7b{ 1 / 0 }}\"}\n    - debug: {msg: '{{ 1 }}'}", "site.yml:4:20"),
        ("- ping:\n      when: true and\n        ghost", "site.yml:6:9"),
        (
            "- debug: {msg: '{{ outer.a }}'}\n      vars:\n        outer: |-\n          {{ 1 }}\n          {{ ghost }}",
            "site.yml:8:14",
        ),
    ];
    for (tasks, position) in table {
        with_tasks(tasks).run(&[]).exits(2).says(position);
    }
}

#[test]
fn a_syntax_error_in_a_template_names_its_cause() {
    let table = [
        ("a\necho ${#list[@]}\nb\n", "page.j2:2:7", "this comment is never closed"),
        ("{% for a in b %}\n{% if a %}\n{% endfor %}\n", "page.j2:3:4", "'endif' is missing before this 'endfor'"),
        ("{% set a = 1 %}\n{% if a %}\nb\n\n", "page.j2:2:4", "this 'if' has no 'endif'"),
        ("{% if a %}\n{% elseif b %}\n{% endif %}", "page.j2:2:4", "did you mean 'elif'?"),
        ("{% raw %}\na\n", "page.j2:1:4", "this 'raw' has no 'endraw'"),
        ("a\n{{ 'b }}\nc\n", "page.j2:2:1", "a quote in this line is never closed"),
        ("{{ a\nb\n", "page.j2:2:1", "starts in an earlier line"),
        ("{% for a in b %}{% elif c %}{% endfor %}", "page.j2:1:", "'endfor' is missing before this 'elif'"),
        ("\n{% endif %}", "page.j2:2:4", "belongs to no block"),
    ];
    for (text, position, cause) in table {
        let project = with_tasks("- template: {src: page.j2, dest: out}").with("page.j2", text);
        project.run(&[]).exits(2).says(position).says(cause);
    }
}

#[test]
fn a_missing_file_gets_its_position_and_a_near_miss() {
    let table = [
        ("- template: {src: motd, dest: out}", "site.yml:4:18", "motd.j2"),
        ("- copy: {dest: out, src: banenr}", "site.yml:4:25", "banner"),
        ("- include_vars: {file: debain.yml}", "site.yml:4:22", "debian.yml"),
        ("- debug: {msg: \"{{ lookup('file', 'banenr') }}\"}", "site.yml:4:32", "banner"),
        ("- template: {src: motd.j2, dest: out}", "motd.j2:1:13", "part.j2"),
    ];
    for (task, position, name) in table {
        let project = with_tasks(task).with("templates/motd.j2", "{% include 'prat.j2' %}");
        let project = project.with("templates/part.j2", "").with("files/banner", "").with("vars/debian.yml", "");
        project.run(&[]).exits(2).says(position).says(&format!("did you mean '{name}'?"));
    }
}

#[test]
fn a_loop_that_hides_a_variable_gets_a_warning() {
    let inner = "- {ping: {}, loop: [2], loop_control: {loop_var: '{{ name }}'}}";
    let project = with_tasks("- {include_tasks: inner.yml, loop: [1]}").with("inner.yml", inner);
    project.run(&["-e", "name=item"]).exits(0).says("'item', which is already in use").says("inner.yml:1:");
    project.run(&["-e", "name=other"]).exits(0).never_says("already in use");
}

#[test]
fn a_syntax_check_warns_of_a_missing_collection() {
    with_tasks("- acme.tools.polish:").run(&["--syntax-check"]).exits(0).says("acme.tools is not installed");
}

#[test]
fn a_host_whose_rescue_is_cut_off_counts_as_failed() {
    let playbook = r#"
- hosts: all
  tasks: [{block: [{fail: {}, when: inventory_hostname == 'a'}, meta: end_play], rescue: [ping: ]}]
- {hosts: all, tasks: [command: "touch ran-{{ inventory_hostname }}"]}
"#;
    let project = Project::new("a,b", playbook);
    project.run(&[]).exits(2).says("a stays failed").says("failed=1    skipped=0    rescued=0");
    assert!(project.path("ran-b").exists() && !project.path("ran-a").exists());
}

#[test]
fn what_quorate_lacks_fails_only_the_task_that_reaches_it() {
    let table = [
        ("- ping:\n      connection: winrm", "no connection 'winrm'"),
        ("- ping:\n      become: true\n      become_method: ksu", "no become method 'ksu'"),
        (
            "- ping: {data: '{% call w() %}a{% endcall %}'}\n      vars: {w: '{% macro w() %}{{ caller() }}{% endmacro %}{{ w }}'}",
            "import it from a file",
        ),
    ];
    for (task, message) in table {
        let project = with_tasks(&format!("{task}\n      when: reach | bool"));
        project.run(&["-e", "reach=no"]).exits(0);
        project.run(&["-e", "reach=yes"]).exits(2).says(message).says("site.yml:4:7");
    }
}

#[test]
fn a_missing_vars_file_is_an_error() {
    for name in ["absent.yml", "'{{ inventory_hostname }}.yml'"] {
        let project = with_tasks(&format!("- ping:\n  vars_files: [{name}]"));
        project.run(&[]).exits(1).says("was not found").says("site.yml:5:16");
        assert!(!project.path("ran").exists());
    }
}

#[test]
fn endless_recursion_is_refused() {
    for action in ["import_tasks", "include_tasks"] {
        let task = format!("- {action}: again.yml");
        with_tasks(&task).with("again.yml", &task).run(&[]).exits(4).says("nest more than 1024 deep");
    }
    let project = with_tasks("- ping:\n  roles: [ring]").with("roles/ring/meta/main.yml", "dependencies: [ring]");
    project.run(&[]).exits(1).says("'ring' depends on itself");
    Project::new("a", "- import_playbook: site.yml").run(&[]).exits(4).says("nest more than 1024 deep");
}

#[test]
fn a_missing_handler_gets_a_suggestion() {
    let tasks = "- {command: 'true', notify: restrat}\n  handlers: [{name: restart, ping: }]";
    with_tasks(tasks).run(&[]).exits(1).says("did you mean 'restart'?").says("site.yml:4:7");
}

#[test]
fn serial_is_not_rendered_for_a_play_without_hosts() {
    Project::new("a", "- {hosts: '!all', serial: '{{ ghost }}'}").run(&[]).exits(0).says("no hosts matched");
    Project::new("a", "- {hosts: all, serial: '{{ ghost }}'}").run(&[]).exits(4).says("ghost");
}

#[test]
fn a_mistake_that_a_task_meets_shows_its_line_unless_no_log_hides_it() {
    let project = with_tasks("- debug: {msg: '{{ url }}'}\n      no_log: '{{ hide }}'\n  vars_files: [vars.yml]")
        .with("vars.yml", "port: 80\nurl: db:{{ prot }}");
    project.run(&["-e", "hide=no"]).exits(2).says("2 | url: db:{{ prot }}").says("did you mean 'port'?");
    assert!(!project.run(&["-e", "hide=yes"]).exits(2).text.contains("prot"));
}

#[test]
fn a_file_that_is_missing_gets_a_near_miss() {
    for tasks in
        ["- import_tasks: stie.yml", "- ping:\n  vars_files: [stie.yml]", "- ping:\n- import_playbook: stie.yml"]
    {
        with_tasks(tasks).run(&[]).exits(1).says("did you mean 'site.yml'?");
    }
}

#[test]
fn a_mistake_in_a_task_points_at_the_word_and_offers_another() {
    let table = [
        ("- file:\n        path: x\n        stat: touch", "site.yml:6:9", "did you mean 'state'?"),
        ("- file:\n        path: x\n        state: tuoch", "site.yml:6:9", "did you mean 'touch'?"),
        ("- file: path=x\n        state=tuoch", "site.yml:5:9", "did you mean 'touch'?"),
        ("- file: path=x\n      args: {recurse: maybe}", "site.yml:5:14", "must be a boolean"),
        ("- debug: {msg: \"{{ 'a'.startwith('a') }}\"}", "site.yml:4:28", "did you mean 'startswith'?"),
        ("- debug: {msg: \"{{ lokup('env', 'A') }}\"}", "site.yml:4:24", "did you mean 'lookup'?"),
    ];
    for (tasks, position, help) in table {
        with_tasks(tasks).run(&[]).exits(2).says(position).says(help);
    }
    with_tasks("- ping:\n- hosts: ungroupd").run(&[]).exits(0).says("did you mean 'ungrouped'?");
}

#[test]
fn a_template_cannot_put_a_list_inside_a_list_of_tags() {
    let project = with_tasks("- {ping: , tags: [a, '{{ more }}']}");
    project.run(&["-e", "{more: [b, c]}", "-t", "c"]).exits(0).says("ok=1");
    project.run(&["-e", "{more: [b, [c]]}"]).exits(1).says("site.yml:4:26").says("make it one list");
}
