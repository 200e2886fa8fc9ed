//! Input past a limit is refused by name, under a cap on memory and on processor time.

use std::process::Command;

use serde_json::json;

use crate::project::{Outcome, Project};

fn capped(project: &Project) -> Outcome {
    let script = r#"ulimit -d 2000000; ulimit -t 120; exec "$0" run site.yml"#;
    let mut shell = Command::new("/bin/sh");
    let output =
        shell.args(["-c", script, env!("CARGO_BIN_EXE_quorate")]).current_dir(project.path("")).output().unwrap();
    Outcome { code: output.status.code(), text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap() }
}

/// Each template fails its own task, with a message that has the given words, and the run goes on.
fn assert_refused(table: &[(&str, &str)]) {
    // Each of these holds the next one twice.
    let doubling = (0..60).flat_map(|level| {
        let [text, list] = ["text", "list"].map(|name| format!("{{{{ {name}{} }}}}", level + 1));
        [(format!("text{level}"), json!(text.repeat(2))), (format!("list{level}"), json!([list, list]))]
    });
    let mut variables: serde_json::Map<_, _> = doubling.collect();
    variables.extend([("text60".into(), json!("{{ big }}")), ("list60".into(), json!(1))]);
    variables.extend([("big".into(), json!("x".repeat(1 << 20))), ("ring".into(), json!("{{ ring }}"))]);
    let tasks = table.iter().flat_map(|(template, words)| {
        [
            json!({"set_fact": {"value": template}, "register": "result", "ignore_errors": true}),
            json!({"assert": {"that": format!("'{words}' in result.msg")}}),
        ]
    });
    let play = json!([{"hosts": "all", "vars": variables, "tasks": tasks.collect::<Vec<_>>()}]);
    capped(&Project::new("a", &play.to_string())).exits(0).says(&format!("ignored={}", table.len()));
}

fn doubled(start: &str, twice: &str) -> String {
    format!(
        "{{% set n = namespace(s={start}) %}}{{% for _ in range(60) %}}{{% set n.s = {twice} %}}{{% endfor %}}{{{{ n.s }}}}"
    )
}

#[test]
fn text_stops_growing_at_its_limit() {
    const WORDS: &str = "limit of 256 MiB";
    assert_refused(&[
        ("{% for _ in range(100000) %}{{ big }}{% endfor %}", WORDS),
        ("{{ text0 }}", WORDS),
        (&doubled("big", "n.s ~ n.s"), WORDS),
        (&doubled("big", "n.s + n.s"), WORDS),
        ("{{ big | replace('x', big) }}", WORDS),
        ("{{ range(1000) | join(big) }}", WORDS),
        ("{{ big.join(['a'] * 1000) }}", WORDS),
        ("{{ big[:1000] | regex_replace('x', big) }}", WORDS),
        ("{{ lookup('file', '/dev/zero') }}", WORDS),
        ("{{ lookup('pipe', 'cat /dev/zero') }}", WORDS),
    ]);
}

#[test]
fn counts_depths_and_backtracking_are_bounded() {
    assert_refused(&[
        ("{{ range(99999999999) | list }}", "limit is 10000000"),
        ("{{ query('sequence', 'end=99999999999') }}", "limit is 10000000"),
        ("{{ 'x' | center(99999999999) }}", "limit is 10000000"),
        ("{{ ring }}", "more than 200 levels"),
        ("{% set s = [] %}{{ s.append(s) }}{{ s }}", "more than 200 levels"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
        (&format!("{{{{ {}1 }}}}", "not ".repeat(20_000)), "more than 10000 operators"),
        (&"{% if 1 %}".repeat(20_000), "recursion limit"),
        ("{{ ('[' * 100000) | from_json }}", "recursion limit"),
        ("{{ ('[' * 100000) | from_yaml }}", "recursion limit"),
    ]);
}

#[test]
#[ignore = "each takes many seconds in a debug build"]
fn what_is_slow_to_reach_its_limit_reaches_it() {
    assert_refused(&[
        ("{{ list0 }}", "limit of 5000000"),
        (&doubled("[1]", "[n.s, n.s]"), "limit of 5000000"),
        (&doubled("[1]", "n.s + n.s"), "limit is 10000000"),
        ("{% set s = [1] %}{% for _ in range(60) %}{{ s.extend(s) }}{% endfor %}", "limit is 10000000"),
        (r"{{ ('a' * 60 ~ 'b') is match('(a|aa)+(?=c)\\1') }}", "backtrack"),
    ]);
}

#[test]
fn endless_includes_and_endless_output_fail_their_task() {
    for (task, words) in [
        ("include_tasks: again.yml", "1024"),
        ("import_tasks: again.yml", "again.yml"),
        ("include_role: {name: again}", "1024"),
        ("command: cat /dev/zero", "limit of 256 MiB"),
    ] {
        let project = Project::new("a", &format!("- {{hosts: all, tasks: [{task}]}}"));
        let again = format!("- {task}");
        let outcome = capped(&project.with("again.yml", &again).with("roles/again/tasks/main.yml", &again));
        assert!(matches!(outcome.says(words).code, Some(1 | 2 | 4)), "{}", outcome.text);
    }
}

#[test]
fn files_past_a_limit_are_refused_at_load() {
    let laughs = (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    let deep = "[".repeat(201) + &"]".repeat(201);
    for (name, text, words) in [
        ("group_vars/all.yml", "a0: &a0 x\n".to_owned() + &laughs.collect::<String>(), "more than 5000000 values"),
        ("group_vars/all.yml", format!("a: {deep}"), "200 levels"),
        ("hosts", "h[0:99999][0:99999]".into(), "more than a million hosts"),
        ("site.yml", "- import_playbook: /dev/zero".into(), "limit of 256 MiB"),
    ] {
        let outcome = capped(&Project::new("a", "- {hosts: all, tasks: [ping: ]}").with(name, &text));
        assert!(matches!(outcome.says(words).code, Some(1 | 4)), "{}", outcome.text);
    }
}
