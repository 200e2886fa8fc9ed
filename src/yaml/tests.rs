use super::*;

fn read(text: &str) -> Result<Value, Diagnostic> {
    parse(&Source::new("test.yml", text)).map(|node| node.to_value())
}

#[test]
fn documents_read_as_in_ansible() {
    let table = [
        ("", "None"),
        ("a:\nb: ''\nc: '1'\nd: !!str 1\ne: !!float 1", "{'a': None, 'b': '', 'c': '1', 'd': '1', 'e': 1.0}"),
        ("{z: 1, a: 2, z: 3}", "{'z': 3, 'a': 2}"),
        (
            "- &a {x: 1, y: 1}\n- &b {y: 2, z: 2}\n- {w: 0, x: 3, <<: [*a, *b]}",
            "[{'x': 1, 'y': 1}, {'y': 2, 'z': 2}, {'y': 1, 'z': 2, 'x': 3, 'w': 0}]",
        ),
        ("a: |\r\n  one\r\n  two\r\n", "{'a': 'one\\ntwo\\n'}"),
        ("a: |\n  one", "{'a': 'one'}"),
        ("{\n\t\"a\": 1e3,\n\t\"b\": \"\\ud83d\\ude00\\/\", \"c\": true}", "{'a': 1000.0, 'b': '😀/', 'c': True}"),
    ];
    for (text, expected) in table {
        assert_eq!(read(text).unwrap().to_string(), expected, "{text}");
    }
}

#[test]
fn only_the_users_own_jinja_becomes_a_template() {
    assert!(matches!(read("'{{ a }}'").unwrap(), Value::Template(_)));
    assert!(matches!(read("!vault abc").unwrap(), Value::Vaulted(_)));
    assert!(matches!(read(r#"{"__ansible_vault": "abc"}"#).unwrap(), Value::Vaulted(_)));
    assert!(read("!unsafe [{k: '{{ a }}'}]").unwrap().is_literal());
    assert!(read(r#"{"__ansible_unsafe": "{{ a }}"}"#).unwrap().is_literal());
    assert!(parse_data("k: '{{ a }}'").unwrap().is_literal());
}

#[test]
fn mistakes_have_a_position_and_advice() {
    let table = [
        ("a: 1\nb: {{ c }}", "test.yml:2:", "must be in quotes"),
        ("a: 1\nb: c: d", "test.yml:2:", "must be in quotes"),
        ("a:\n\tb: 1", "test.yml:2:", "not tabs"),
        ("a: !valut x", "test.yml:1:4", "did you mean '!vault'"),
        ("a: 1\n---\nb: 2", "test.yml:3:1", "second document"),
        ("&a [*a]", "test.yml:1:5", "its own anchor"),
    ];
    for (text, position, advice) in table {
        let message = read(text).unwrap_err().to_string();
        assert!(message.contains(position) && message.contains(advice), "{message}");
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    assert!(read(&"[".repeat(100_000)).is_err());
    let chain = |item: &dyn Fn(usize) -> String, length| -> String {
        (1..length).fold("- &a0 x\n".to_owned(), |text, level| text + &format!("- &a{level} [{}]\n", item(level - 1)))
    };
    let wide = chain(&|level| format!("*a{level},").repeat(10), 12);
    assert!(read(&wide).unwrap_err().message.contains("aliases expand"));
    let deep = chain(&|level| format!("*a{level}"), 1000);
    assert!(read(&deep).unwrap_err().message.contains("nested"));
}

#[test]
fn errors_in_decrypted_text_do_not_quote_it() {
    for text in ["a: !hunter2", "a: *hunter2", "a: hunter2: b", "a: \"hunter2\\q\"", "a: !!int hunter2", "a: @hunter2"]
    {
        let source = Arc::new(Source { path: "vault.yml".into(), text: text.into(), secret: true });
        let message = parse(&source).unwrap_err().render();
        assert!(message.contains("vault.yml:1:") && !message.contains("hunter") && !message.contains('@'), "{message}");
    }
}
