//! The ways in which a module can take its arguments, told from its text as Ansible documents them.

use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::value::{JsonStyle, Map, Value, bytes_from_text};

const JSON_PLACEHOLDER: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Imports `module_utils`.
    Python,
    PowerShell,
    /// Takes the name of a JSON file, and has no interpreter.
    Binary,
    /// Takes the name of a JSON file.
    WantsJson,
    /// Has the JSON put into its text.
    Embedded,
    /// Takes the name of a file of `key=value` words.
    Words,
}

impl Style {
    pub fn of(code: &[u8]) -> Self {
        static PYTHON: LazyLock<Option<Regex>> = LazyLock::new(|| {
            let package = r"(ansible\.|ansible_collections\.\w+\.\w+\.plugins\.|\.\.+ *)module_utils";
            Regex::new(&format!(r"from +{package}.* import |import +{package}|<<INCLUDE_ANSIBLE_MODULE_COMMON>>")).ok()
        });
        let is_control = |byte: &u8| byte.is_ascii_control() && !b"\x07\x08\t\n\x0c\r\x1b".contains(byte);
        if code.iter().take(1024).any(is_control) {
            return Self::Binary;
        }
        let text = String::from_utf8_lossy(code);
        let lowered = text.to_ascii_lowercase();
        if PYTHON.as_ref().is_some_and(|import| import.is_match(&*text).unwrap_or(false)) {
            Self::Python
        } else if ["#requires -", "#ansiblerequires -", "# powershell_common"].iter().any(|mark| lowered.contains(mark))
        {
            Self::PowerShell
        } else if text.contains(JSON_PLACEHOLDER) {
            Self::Embedded
        } else if text.contains("WANT_JSON") {
            Self::WantsJson
        } else {
            Self::Words
        }
    }
}

/// The words of the `#!` line.
pub fn shebang(code: &[u8]) -> Option<Vec<String>> {
    let line = code.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?;
    shlex::split(String::from_utf8_lossy(line).trim())
}

pub fn json(value: impl Into<Value>) -> String {
    JsonStyle::one_line().write(&value.into())
}

pub fn embedded(code: &[u8], arguments: &Map) -> Vec<u8> {
    bytes_from_text(&crate::value::text_from_bytes(code).replace(JSON_PLACEHOLDER, &json(arguments.clone())))
}

/// A shell can read them with `source`, and no value can be taken for a command.
pub fn words(arguments: &Map) -> Vec<u8> {
    let quoted = |text: String| {
        let is_plain = |character: char| character.is_ascii_alphanumeric() || "_@%+=:,./-".contains(character);
        match !text.is_empty() && text.chars().all(is_plain) {
            true => text,
            false => format!("'{}'", text.replace('\'', r#"'"'"'"#)),
        }
    };
    let word = |(name, value): (&Value, &Value)| format!("{}={} ", quoted(name.to_string()), quoted(value.to_string()));
    bytes_from_text(&arguments.iter().map(word).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_tells_the_style() {
        for (code, style) in [
            ("# WANT_JSON\nfrom ansible.module_utils.basic import AnsibleModule", Style::Python),
            ("from ansible_collections.a.b.plugins.module_utils import c", Style::Python),
            ("from ..module_utils.c import (d)", Style::Python),
            ("import ansible.module_utils.basic", Style::Python),
            ("#!powershell\n#AnsibleRequires -CSharpUtil Ansible.Basic", Style::PowerShell),
            ("\x7fELF\0 WANT_JSON", Style::Binary),
            ("#!/bin/sh\n# WANT_JSON", Style::WantsJson),
            ("a = '<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>'", Style::Embedded),
            ("#!/usr/bin/python\r\nimport json\t# é", Style::Words),
        ] {
            assert_eq!(Style::of(code.as_bytes()), style, "{code}");
        }
    }
}
