//! What the recorded cases cannot show: messages, positions, limits, laziness and trust.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use proptest::prelude::*;

use super::*;
use crate::source::{Origin, Source};
use crate::{map, yaml};

fn variables(yaml: &str) -> Map {
    yaml::parse(&Source::new("vars.yml", yaml)).unwrap().to_value().as_map().cloned().unwrap_or_default()
}

fn templar(variables: impl Variables + 'static) -> Templar {
    Templar::new(Engine::new(Arc::default()), Arc::new(variables))
}

fn authored(text: &str) -> Authored {
    Authored { text: text.into(), origin: Origin::start_of(Source::new("task.yml", text)) }
}

fn render(templar: &Templar, text: &str) -> Result<Value, TemplateError> {
    templar.render(&Value::Template(authored(text).into()))
}

fn failure(yaml: &str, text: &str) -> String {
    render(&templar(variables(yaml)), text).unwrap_err().to_string()
}

#[test]
fn an_undefined_variable_is_named_with_its_chain_and_position() {
    let yaml = "port: 80\nurl: 'http://{{ address }}'\naddress: 'db:{{ prot }}'\n";
    assert_eq!(
        failure(yaml, "at {{ url | upper }}"),
        "'prot' is undefined, reached through url -> address (at vars.yml:3:17); did you mean 'port'?"
    );
    assert!(render(&templar(variables(yaml)), "{{ url }}").unwrap_err().undefined);
    assert!(!render(&templar(Map::new()), "{{ 1 / 0 }}").unwrap_err().undefined);
}

#[test]
fn a_fault_that_a_block_keeps_is_its_first_and_has_its_own_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.j2");
    fs_err::write(&path, "{% set kept %}\n{{ first }}\n{{ second }}\n{% endset %}\n{{ kept }}").unwrap();
    let message = templar(Map::new()).render_file(&path, &FileOptions::default()).unwrap_err().to_string();
    assert!(message.starts_with("'first' is undefined") && message.contains("t.j2:2:4"), "{message}");
}

#[test]
fn what_only_jinja_refuses_names_its_cure() {
    for (text, cure) in [
        ("{% do [].append(1) %}", "add jinja2.ext.do to 'jinja2_extensions'"),
        ("{% for i in [1] %}{% continue %}{% endfor %}", "add jinja2.ext.loopcontrols to"),
        ("{{ mode | default(0644) }}", "write 644, or '0644' in quotes"),
        ("{{ 'é'.encode().decode('ascii') }}", "not ASCII; give their real encoding"),
    ] {
        let message = failure("{}", text);
        assert!(message.contains(cure), "{message}");
    }
}

#[test]
fn a_cycle_through_combine_ends_at_once() {
    let message = failure("all: '{{ vars | combine({}) }}'\nother: 1", "{{ all }}");
    assert!(message.contains("reached through all"), "{message}");
}

#[test]
fn a_missing_key_gets_a_near_miss() {
    let message = failure("user: {name: a}", "{{ user.nmae | upper }}");
    assert!(message.ends_with("did you mean 'name'?"), "{message}");
}

#[test]
fn a_mistake_in_an_included_file_points_into_that_file() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name)
    };
    write("part.j2", "{# two\nlines #}\n{% for i in [1] %}\n  é {{ i + ghost }}\n{% endfor %}\n");
    let position = |path: PathBuf| {
        let error = templar(Map::new()).render_file(&path, &FileOptions::default()).unwrap_err();
        error.diagnostic.origin.unwrap().to_string().rsplit('/').next().unwrap().to_owned()
    };
    assert_eq!(position(write("page.j2", "a\n{% include 'part.j2' %}\n")), "part.j2:4:12");
    assert_eq!(position(write("bad.j2", "#jinja2: trim_blocks: False\na\nb {% if %}\n")), "bad.j2:3:3");
    assert_eq!(position(write("loop.j2", "\n{% include 'loop.j2' %}")), "loop.j2:2:1");
}

#[test]
fn runaway_templates_end_in_an_error_that_names_the_limit() {
    let yaml = "a: '{{ b }}'\nb: ['{{ a | to_json }}', '{{ a | to_json }}']\n";
    let table = [
        ("{{ a | default(1) }}", "200 levels of nesting, reached through a -> b -> a"),
        ("{% set x = [] %}{{ x.append(x) }}{{ x == [x] }}", "200 levels"),
        ("{% set n = namespace(x=[]) %}{% for i in range(50000) %}{% set n.x = [n.x] %}{% endfor %}{{ n.x }}", "200"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit"),
        ("{{ range(10 ** 12) | list }}", "the limit is 10000000"),
        ("{{ 'a' * 10 ** 12 }}", "the limit is 10000000"),
        ("{{ '%9999999999s' % 1 }}", "the limit is 10000000"),
        ("{{ 2 ** 200 }}", "128 bits"),
        (&format!("{{{{ {}1{} }}}}", "(".repeat(5000), ")".repeat(5000)), "recursion limit"),
        (&format!("{{{{ {}1 }}}}", "not ".repeat(90_000)), "more than 10000 operators"),
        (&format!("{{{{ 1{} }}}}", " + [1, 2] | max".repeat(90_000)), "more than 10000 operators"),
        (&format!("{{{{ 1 | json_query('{}@') }}}}", "!".repeat(5000)), "200 levels"),
    ];
    for (template, expected) in table {
        let message = failure(yaml, template);
        assert!(message.contains(expected), "{template:.80}: {message:.200}");
    }
}

#[test]
fn long_chains_of_operators_are_within_the_limits() {
    for (operand, expected) in [(" + 1", 3001), (" or 2", 1), (" | int", 1)] {
        let template = format!("{{{{ 1{} }}}}", operand.repeat(3000));
        assert_eq!(render(&templar(Map::new()), &template).unwrap(), expected.into());
    }
}

/// Two hosts, which note every variable that is asked for.
#[derive(Clone, Default)]
struct Watched {
    host: String,
    edition: Option<u64>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Variables for Watched {
    fn get(&self, name: &str) -> Option<Value> {
        self.asked.lock().push(format!("{}.{name}", self.host));
        let yaml = format!("name: {}\nsite: {{used: '<{{{{ name }}}}>', unused: '{{{{ never }}}}'}}", self.host);
        variables(&yaml).get(name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        vec!["name".into(), "site".into()]
    }

    fn of_host(&self, host: &str) -> Option<Arc<dyn Variables>> {
        Some(Arc::new(Self { host: host.into(), ..self.clone() }))
    }

    fn edition(&self) -> Option<u64> {
        self.edition
    }
}

#[test]
fn only_what_is_read_is_rendered_and_against_its_own_host() {
    let watched = Watched { host: "a".into(), ..Watched::default() };
    let rendered = render(&templar(watched.clone()), "{{ hostvars.b.site.used }}{{ hostvars.b.site.used }}");
    assert_eq!(rendered.unwrap(), "<b><b>".into());
    assert_eq!(*watched.asked.lock(), ["a.hostvars", "b.site", "b.name"]);
}

#[test]
fn hosts_that_would_render_the_same_share_one_walk_over_hostvars() {
    let watched = Watched::default();
    let engine = templar(Map::new()).engine;
    let walks_after = |host: &str, edition| {
        let own = Watched { host: host.into(), edition: Some(edition), ..watched.clone() };
        let rendered = render(&Templar::new(engine.clone(), Arc::new(own)), "{{ hostvars.x.name ~ hostvars.y.name }}");
        assert_eq!(rendered.unwrap(), "xy".into());
        watched.asked.lock().iter().filter(|asked| *asked == "x.name").count()
    };
    assert_eq!([walks_after("a", 1), walks_after("b", 1), walks_after("b", 2)], [1, 1, 2]);
}

#[test]
fn a_list_that_is_passed_through_is_shared_not_copied() {
    let items = Arc::new(vec![Value::from(1), Value::from("a")]);
    let templar = templar(map! { "outer" => map! { "items_" => Value::List(items.clone()) } });
    let Value::List(rendered) = render(&templar, "{{ outer.items_ | default([]) }}").unwrap() else { panic!() };
    assert!(Arc::ptr_eq(&rendered, &items));
}

#[test]
fn text_from_a_host_is_never_evaluated_even_if_the_user_wrote_the_same() {
    let mut known = variables("written: 1 == 1\nkeyed: {'{{ 6 * 7 }}': 1}");
    known.update(&map! { "returned" => "1 == 1", "returned_keys" => map! { "{{ 6 * 7 }}" => 1 } });
    let templar = templar(known);
    assert!(templar.holds(&authored("{{ [written] | first }}")).unwrap());
    assert!(templar.holds(&authored("{{ returned }}")).unwrap_err().to_string().contains("it is not run"));
    let keys = render(&templar, "{{ (keyed | list) + (returned_keys | list) }}").unwrap();
    assert_eq!(keys.to_string(), "[42, '{{ 6 * 7 }}']");
}

#[test]
fn what_cannot_be_rendered_is_noted_for_display() {
    let templar = templar(variables("half: {a: 1, b: '{{ ghost }}'}"));
    let shown = templar.evaluate_for_display(&authored("half")).unwrap();
    assert_eq!(shown.to_string(), r#"{'a': 1, 'b': "<< error 1 - 'ghost' is undefined >>"}"#);
}

#[test]
fn the_url_lookup_sends_its_options_and_fails_on_an_error_status() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let templar = templar(map! { "url" => format!("http://{}/", listener.local_addr().unwrap()) });
    let server = std::thread::spawn(move || {
        ["200 OK", "404 Not Found"].map(|status| {
            let (mut stream, _) = listener.accept().unwrap();
            let lines = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let request = lines.collect::<Vec<_>>().join("\n").to_lowercase();
            write!(stream, "HTTP/1.1 {status}\r\nContent-Length: 4\r\nConnection: close\r\n\r\na\nb\n").unwrap();
            request
        })
    });
    let found = render(&templar, "{{ query('url', url, use_proxy=false, username='u', headers={'X-A': 1}) }}");
    assert_eq!(found.unwrap().to_string(), "['a', 'b']");
    assert!(render(&templar, "{{ lookup('url', url, use_proxy=false) }}").unwrap_err().to_string().contains("404"));
    let [request, _] = server.join().unwrap();
    assert!(request.contains("x-a: 1") && request.contains("authorization: basic dto="), "{request}");
}

/// Without those that are slow by design or read folders.
fn quick_names(names: Vec<String>) -> impl Strategy<Value = String> {
    let is_quick =
        |name: &String| name.contains('.') && !["password_hash", "vault", "glob"].iter().any(|it| name.contains(it));
    prop::sample::select(names.into_iter().filter(is_quick).collect::<Vec<_>>())
}

fn operand() -> impl Strategy<Value = &'static str> {
    let operands = "none true 0 1 -1 3 255 2**126 -(2**126)-2**126 1.5 1e999 '' 'é' 'a,b' '%' '{' '$' '::/0' '10.0.0.1/31' \
        'é:/[' '1.0' [] [1,'a'] [[1],[]] {} {'a':{'b':[]}} (1,) range(3) omit ghost now()";
    prop::sample::select(operands.split(' ').collect::<Vec<_>>())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn any_filter_or_operator_ends_in_a_value_or_a_located_error(
        filter in quick_names(filters::FILTERS.names().map(String::from).collect()),
        operator in prop::sample::select(vec!["+", "-", "*", "/", "//", "%", "**", "~", "<", "==", "in"]),
        input in operand(),
        arguments in prop::collection::vec(operand(), 0..3),
        other in operand(),
    ) {
        let templar = templar(Map::new());
        let calls = [format!("({input}) | {filter}({})", arguments.join(", ")), format!("({input}) {operator} ({other})")];
        for call in calls {
            let result = templar.evaluate(&authored(&call));
            prop_assert!(result.is_ok() || result.is_err_and(|error| error.diagnostic.origin.is_some()), "{call}");
        }
    }

    #[test]
    fn any_source_ends_in_a_value_or_a_located_error(
        text in r#"(\{\{|\}\}|\{%|%\}|\{#|#\}|[-+,:()\[\]'"\\| é\n]|for|in|if|raw|set|x|1|\\u){0,14}"#,
    ) {
        let result = render(&templar(Map::new()), &text);
        prop_assert!(result.is_ok() || result.is_err_and(|error| error.diagnostic.origin.is_some()));
    }

    #[test]
    fn literal_text_and_data_come_through_unchanged(text in "[^{\r]*[^{\r\n]", data: String) {
        let rendered = render(&templar(map! { "data" => &data }), &format!("{{{{ data }}}}{text}")).unwrap();
        prop_assert_eq!(rendered, Value::from(data + &text));
    }
}
