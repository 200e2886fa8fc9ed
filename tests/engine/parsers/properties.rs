//! What must hold for each parser on any bytes, besides that it returns. The fuzzer runs these too.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use quorate::inventory::Inventory;
use quorate::settings::{self, Settings};
use quorate::source::{Diagnostic, Source};
use quorate::template::Engine;
use quorate::value::Value;
use quorate::vault::Keyring;
use quorate::yaml::{self, YamlStyle, key_value};
use quorate_agent::wire::{self, Answer, Question};

pub struct Parser {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// The pieces of its language, separated by `¦`.
    pub words: &'static str,
}

pub const PARSERS: &[Parser] = &[
    Parser {
        name: "yaml",
        check: yaml,
        words: "a¦b: ¦- ¦\n¦  ¦ ¦[¦]¦{¦}¦, ¦'¦\"¦\\¦|¦>¦#¦? ¦&x ¦*x¦<<: ¦!unsafe ¦!vault ¦!!int ¦!!float ¦!!binary ¦!!set ¦\
                !!omap ¦!!timestamp ¦---¦~¦yes¦0¦1¦9999999999¦0x¦0b¦_¦:¦.¦e+¦-¦+¦.inf¦2024-02-29¦T23:59:60¦Z¦{{ a }}¦é¦\r¦\t",
    },
    Parser {
        name: "ini",
        check: ini,
        words: "a¦b¦\n¦\n[a]\n¦\n[b:vars]\n¦\n[a:children]\n¦\n[b]\n¦[¦]¦[1:3]¦[a:c]¦:¦:22¦::1¦ ¦ k=¦=¦'¦\"¦\\¦#¦;¦(¦)¦{¦}¦,¦\
                1¦-¦0x¦1e3¦True¦all¦ungrouped¦ansible_group_priority¦é¦\r",
    },
    Parser {
        name: "pattern",
        check: pattern,
        words: "web¦db¦w1¦all¦*¦?¦,¦:¦&¦!¦~¦[¦]¦[0]¦[-1]¦[1:]¦0¦99999999999999999999¦-¦(¦)¦|¦.¦\\¦^¦$¦{¦}¦ ¦::1¦é",
    },
    Parser {
        name: "key_value",
        check: key_values,
        words: "a¦b=¦chdir=¦=¦ ¦\n¦'¦\"¦\\¦\\\n¦{{¦}}¦{%¦%}¦{#¦#}¦\\x4¦\\u00e9¦\\ud800¦\\U0011¦\\N{¦0¦é¦\t",
    },
    Parser {
        name: "vault",
        check: vault,
        words: "$ANSIBLE_VAULT;1.1;AES256\n¦$ANSIBLE_VAULT;1.2;AES256;¦$ANSIBLE_VAULT¦;¦\n¦\r¦ ¦0a¦3030¦6666¦3¦g¦é",
    },
    Parser {
        name: "config",
        check: config,
        words: "[defaults]\n¦[¦]¦a¦b = ¦=¦:¦\n¦\n  ¦ ¦;¦#¦\"¦é¦\u{a0}¦\r¦\u{feff}",
    },
    Parser {
        name: "protocol",
        check: protocol,
        words: "\0¦\0\0\0¦\x01¦\x02¦\x03¦\x04¦\x05¦\x06¦\x07¦\x08¦\x7f¦a¦é¦\u{10ffff}",
    },
];

fn source(bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
    Source::decode(Path::new("input"), bytes, false)
}

/// An error can be shown, and says where it is.
fn is_placed(error: Diagnostic) {
    assert!(error.render().contains("input:"), "{error}");
}

/// What was read can be written, and then reads as the same.
fn yaml(bytes: &[u8]) {
    if let Err(error) = source(bytes).and_then(|source| yaml::parse(&source)) {
        return is_placed(error);
    }
    let Ok(value) = yaml::parse_data(&String::from_utf8_lossy(bytes)) else { return };
    if let Value::Str(_) | Value::Int(_) | Value::Bool(_) | Value::Null = value {
        let written = YamlStyle::nice().write(&Value::from(vec![value.clone()])).unwrap();
        assert_eq!(yaml::parse_data(&written).unwrap().one_or_many(), [value], "{written}");
    }
}

fn inventory(bytes: &[u8]) -> Result<Inventory, Diagnostic> {
    static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| Engine::new(Arc::default()));
    let file = tempfile::Builder::new().suffix(".ini").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let settings = Settings { inventory: vec![file.path().display().to_string()], ..Settings::default() };
    Inventory::load(&settings, &Arc::default(), &ENGINE)
}

/// Every host is in `all`, and has variables.
fn ini(bytes: &[u8]) {
    let Ok(inventory) = inventory(bytes).inspect_err(|error| drop(error.render())) else { return };
    let all = inventory.groups().get("all").unwrap().one_or_many().len();
    assert_eq!(all, inventory.host_names().len());
    inventory.host_names().iter().take(10).for_each(|host| drop(inventory.variables_of(host).unwrap()));
}

/// No host is selected twice, and none that is not there.
fn pattern(bytes: &[u8]) {
    thread_local!(static HOSTS: Inventory = inventory(b"solo\n[web]\nw[1:3]\n[db]\nw1\n[::1]:22\n[none]").unwrap());
    HOSTS.with(|inventory| {
        let Ok(mut selection) = inventory.select(&String::from_utf8_lossy(bytes)) else { return };
        selection.hosts.sort();
        assert!(selection.hosts.is_sorted_by(|a, b| a < b), "{:?}", selection.hosts);
        assert!(selection.hosts.iter().all(|host| inventory.own_name(host).is_some()), "{:?}", selection.hosts);
    });
}

/// A command without options keeps its words.
fn key_values(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let [as_command, as_module] = [true, false].map(|is_command| key_value::parse(&text, is_command));
    assert_eq!(as_command.is_ok(), as_module.is_ok());
    if let Some(parsed) = as_command.ok().filter(|parsed| parsed.pairs.is_empty() && !text.contains('\\')) {
        let kept = parsed.free_form.unwrap_or_default();
        assert!(kept.split_whitespace().eq(text.split_whitespace()), "{kept:?}");
    }
}

/// Nothing opens without a password, and no message quotes the data.
fn vault(bytes: &[u8]) {
    let error = Keyring::default().decrypt(bytes).unwrap_err();
    assert!(error.origin.is_none() && error.render().contains("vault"), "{error}");
}

/// Each setting is known by the line that has its key.
fn config(bytes: &[u8]) {
    match source(bytes).and_then(|source| settings::parse_file(&source)) {
        Ok(entries) => assert!(entries.values().all(|(_, origin)| origin.line_text().unwrap().contains(['=', ':']))),
        Err(error) => is_placed(error),
    }
}

/// A message that decodes is sent on unchanged, in either direction.
fn protocol(bytes: &[u8]) {
    fn again<T: serde::Serialize + serde::de::DeserializeOwned>(bytes: &[u8]) {
        let _ = wire::read::<T>(&mut &*bytes);
        let Ok(message) = wire::decode::<T>(bytes) else { return };
        let frame = wire::encode(&message).unwrap();
        assert_eq!(wire::encode(&wire::read::<T>(&mut &*frame).unwrap().unwrap()).unwrap(), frame);
    }
    again::<Question>(bytes);
    again::<Answer>(bytes);
}
