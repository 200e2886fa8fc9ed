//! The secrets that this process has met, and text without them.
//!
//! They are kept for the whole process, since warnings and errors are printed by code that knows of no run.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::RwLock;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::value::{JsonStyle, Map, PythonType, Value};

/// What stands in a secret's place wherever one would be shown.
pub const MASK: &str = "********";

/// Anything shorter is masked only where it is a whole value, or it would blot out ordinary text.
const SHORTEST: usize = 6;
/// A shorter run of small letters or of digits may be a usual word or number, and so part of other ones.
const SHORTEST_WORD: usize = 10;
/// Nothing longer is shown in a diff, and its lines would fill the memory.
const LONGEST: usize = 1 << 20;

const PASSWORD_VARIABLES: [&str; 13] = [
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_become_pass",
    "ansible_become_password",
    "ansible_sudo_pass",
    "ansible_su_pass",
    "ansible_doas_pass",
    "ansible_private_key",
    "ansible_ssh_private_key",
    "ansible_private_key_passphrase",
    "ansible_ssh_private_key_passphrase",
    "ansible_httpapi_password",
];

static KNOWN: OnceLock<RwLock<Secrets>> = OnceLock::new();

/// Masks this text in all output from now on.
pub fn conceal(secret: &str) {
    static IS_WANTED: OnceLock<bool> = OnceLock::new();
    let is_wanted = || std::env::var_os("QUORATE_SHOW_SECRETS").is_none_or(|value| value != "1");
    if *IS_WANTED.get_or_init(is_wanted) && !secret.trim().is_empty() && secret.len() <= LONGEST {
        let known = KNOWN.get_or_init(RwLock::default);
        if !known.read().whole.contains(secret) {
            known.write().add(secret);
        }
    }
}

/// As [`conceal`], for each text and number in a value. Keys stay readable.
pub fn conceal_all(value: &Value) {
    match value {
        Value::Str(text) => conceal(text),
        Value::Template(authored) => conceal(&authored.text),
        Value::Int(1000..) | Value::BigInt(_) => conceal(&value.to_string()),
        Value::Typed(PythonType::Tuple, pair) => pair.one_or_many().iter().skip(1).for_each(conceal_all),
        Value::Typed(_, plain) => conceal_all(plain),
        Value::List(items) => items.iter().for_each(conceal_all),
        Value::Map(map) => map.values().for_each(conceal_all),
        _ => {}
    }
}

pub fn is_password_variable(name: &str) -> bool {
    PASSWORD_VARIABLES.contains(&name)
}

/// A line of the user's files, up to where a value starts that its name marks as a secret. A line that cannot be read
/// has given nobody the chance to conceal it.
pub fn before_written_secret(line: &str) -> Option<&str> {
    const ENDINGS: [&str; 6] = ["_pass", "passphrase", "password", "private_key", "secret", "token"];
    line.match_indices([':', '=']).find_map(|(at, _)| {
        let (name, value) = (line[..at].trim_end_matches([' ', '"', '\'']), line[at + 1..].trim_start());
        let is_written_out = !value.is_empty() && !value.trim_start_matches(['"', '\'']).starts_with("{{");
        let tail = |length: usize| &name.as_bytes()[name.len().saturating_sub(length)..];
        (is_written_out && ENDINGS.iter().any(|ending| tail(ending.len()).eq_ignore_ascii_case(ending.as_bytes())))
            .then(|| &line[..line.len() - value.len()])
    })
}

/// That of `scheme://user:password@host`, as it is written.
pub fn password_in(url: &str) -> Option<&str> {
    let (login, _) = url.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    Some(login.split_once(':')?.1)
}

pub fn exist() -> bool {
    KNOWN.get().is_some()
}

pub fn mask(text: &str) -> Cow<'_, str> {
    KNOWN.get().map_or(text.into(), |known| known.read().mask(text))
}

/// As [`mask`], for text that the user chose to show: if it is just a secret, however short, it is masked too.
pub fn mask_whole(text: &str) -> Cow<'_, str> {
    if KNOWN.get().is_some_and(|known| known.read().whole.contains(text)) { MASK.into() } else { mask(text) }
}

/// A copy in which `mask` has been applied to every text, key and number.
pub fn mask_map(map: &Map, mask: &impl Fn(&str) -> Cow<'_, str>) -> Map {
    let entry = |(key, value): (&Value, &Value)| match key.as_str() {
        Some(name) if is_password_variable(name) && value.is_truthy() => (key.clone(), MASK.into()),
        // A result's own keys are such words, and programs read them.
        Some(name) if is_word(name) => (key.clone(), mask_value(value, mask)),
        _ => (mask_value(key, mask), mask_value(value, mask)),
    };
    map.iter().map(entry).collect()
}

/// As [`mask_map`], for any value.
pub fn mask_value(value: &Value, mask: &impl Fn(&str) -> Cow<'_, str>) -> Value {
    let unless_changed = |text: &str| Some(mask(text)).filter(|masked| masked != text).map(|masked| (*masked).into());
    match value {
        Value::Str(text) => unless_changed(text),
        Value::Template(_) | Value::Int(1000..) | Value::BigInt(_) => unless_changed(&value.to_string()),
        Value::Typed(kind, plain) => Some(Value::Typed(*kind, mask_value(plain, mask).into())),
        Value::List(items) => Some(items.iter().map(|item| mask_value(item, mask)).collect()),
        Value::Map(map) => Some(mask_map(map, mask).into()),
        _ => None,
    }
    .unwrap_or_else(|| value.clone())
}

fn is_word(text: &str) -> bool {
    let is_all = |is_one: fn(&u8) -> bool| text.as_bytes().iter().all(is_one);
    text.len() < SHORTEST_WORD && (is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_digit))
}

#[derive(Default)]
pub struct Secrets {
    whole: HashSet<Box<str>>,
    forms: BTreeSet<Box<str>>,
    /// Those of the forms, by their first bytes. Unlike an automaton, this takes a new secret at no cost.
    lengths: HashMap<[u8; SHORTEST], BTreeSet<usize>>,
    /// Whether any form starts with these two bytes, which spares most places the search.
    starts: Vec<bool>,
}

impl Secrets {
    /// Text is also shown line by line, encoded, and with the values of its Jinja filled in.
    pub fn add(&mut self, secret: &str) {
        self.whole.extend([secret.into(), secret.trim().into()]);
        self.add_spellings(secret.trim());
        if secret.len() >= SHORTEST {
            self.add_base64(secret);
        }
        for line in secret.lines() {
            let mut pieces = line.split("{{").flat_map(|piece| piece.split("{%"));
            self.add_spellings(pieces.next().unwrap_or_default().trim());
            for piece in pieces {
                let after = piece.split_once("}}").or(piece.split_once("%}")).map_or(piece, |(_, after)| after);
                self.add_spellings(after.trim());
            }
        }
    }

    /// Inside a longer text, as after `user:`, it is encoded in one of three ways, by its place.
    fn add_base64(&mut self, secret: &str) {
        for shift in 0..3_usize {
            let encoded = BASE64_STANDARD.encode([&[0; 2][..shift], secret.as_bytes()].concat());
            // A character holds 6 bits, and those at the edges depend on the neighbours too.
            let (first, end) = ((8 * shift).div_ceil(6), 8 * (shift + secret.len()) / 6);
            self.add_form(&encoded[first..end]);
            self.add_form(encoded[first..].trim_end_matches('='));
        }
    }

    fn add_spellings(&mut self, text: &str) {
        if text.len() < SHORTEST || !self.add_form(text) || text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return;
        }
        let value = Value::from(text);
        let json = |ensure_ascii| JsonStyle { ensure_ascii, ..JsonStyle::one_line() }.write(&value);
        for quoted in [json(true), json(false), value.repr().to_string()] {
            self.add_form(&quoted[1..quoted.len() - 1]);
        }
        // For a shell, for YAML, and for a URL.
        self.add_form(&text.replace('\'', r#"'"'"'"#));
        self.add_form(&text.replace('\'', "''"));
        const IN_URL: &percent_encoding::AsciiSet =
            &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
        let encoded = utf8_percent_encode(text, IN_URL).to_string();
        self.add_form(&encoded.replace("%2F", "/"));
        self.add_form(&encoded);
    }

    /// Whether it is new.
    fn add_form(&mut self, form: &str) -> bool {
        let Some(head) = form.as_bytes().first_chunk() else { return false };
        self.starts.resize(1 << 16, false);
        self.starts[start_of(head)] = true;
        self.lengths.entry(*head).or_default().insert(form.len());
        self.forms.insert(form.into())
    }

    /// Secrets that overlap go under one mask, so that nothing of either shows.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (mut masked, mut done) = (String::new(), 0);
        for found in self.find(text) {
            if found.start >= done {
                masked.extend([&text[done..found.start], MASK]);
            }
            done = done.max(found.end);
        }
        if done == 0 { text.into() } else { (masked + &text[done..]).into() }
    }

    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> {
        let bytes = text.as_bytes();
        let joins = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
        bytes.array_windows().enumerate().filter_map(move |(start, head)| {
            self.starts.get(start_of(head)).filter(|is_one| **is_one)?;
            let stands_alone = |end| !joins(bytes[..start].last()) && !joins(bytes.get(end));
            let mut pieces = self.lengths.get(head)?.iter().rev().filter_map(|length| text.get(start..start + length));
            let is_secret =
                |piece: &&str| self.forms.contains(*piece) && (!is_word(piece) || stands_alone(start + piece.len()));
            Some(start..start + pieces.find(is_secret)?.len())
        })
    }
}

fn start_of(head: &[u8; SHORTEST]) -> usize {
    u16::from_le_bytes([head[0], head[1]]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_ordinary_text_stays() {
        for (secrets, text, expected) in [
            (&["hunter2"][..], "-phunter2,aHVudGVyMg==", "-p********,********=="),
            (
                &["hunter2"],
                "dTpodW50ZXIy bWU6aHVudGVyMgo= YWRtOmh1bnRlcjI=",
                "dTp******** bWU6********o= YWRtOm********=",
            ),
            (&["abcdef12", "ef12ghij"], "<abcdef12ghij>", "<********>"),
            (&["root", "8080"], "root on 8080", "root on 8080"),
            (&["ansible"], "ansible_facts ansible:ansible", "ansible_facts ********:********"),
            (&["it's \"é\"/x"], r#"it's \"\u00e9\"/x it%27s%20%22%C3%A9%22/x"#, "******** ********"),
            (&["first line\n  second line\n"], "    second line", "    ********"),
            (&["db://u:hunter2@{{ host }}/x"], "db://u:hunter2@node/x", "********node/x"),
        ] {
            let mut known = Secrets::default();
            secrets.iter().for_each(|secret| known.add(secret));
            assert_eq!(known.mask(text), expected);
        }
    }
}
