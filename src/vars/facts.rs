//! A host's facts in both spellings, and the JSON fact cache.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::settings::FactCache;
use crate::source::Diagnostic;
use crate::value::{Map, Value, is_written_by_user, written_by_user};

const CACHE_VERSION: u32 = 2;

/// The fact that `gathering = smart` looks for. A `setup` task does not set it, since it often asks for only a part.
pub const GATHERED: &str = "_ansible_facts_gathered";

#[derive(Clone, Default)]
pub struct Facts {
    /// As they were given.
    given: Map,
    /// `ansible_facts`.
    pub namespaced: Map,
    /// Those that are variables of their own, too.
    pub injected: Map,
}

#[derive(Serialize, Deserialize)]
struct CacheEntry {
    version: u32,
    facts: Value,
    /// See [`written_parts`].
    #[serde(default)]
    written: Value,
}

impl Facts {
    pub fn add(&mut self, facts: &Map) {
        self.given.update(facts);
        for (name, value) in facts.iter().filter_map(|(name, value)| Some((name.as_str()?, value))) {
            let short = name.strip_prefix("ansible_").filter(|short| *short != "local");
            self.namespaced.insert(short.unwrap_or(name), value);
            if name != GATHERED && !steers_connection(name) {
                self.injected.insert(name, value);
            }
        }
    }

    /// `ansible_local` is a variable even when facts are not injected.
    pub fn local(&self) -> Map {
        self.given.get("ansible_local").map(|local| ("ansible_local", local)).into_iter().collect()
    }

    /// The newer of Quorate's entry and Ansible's. One that is old, damaged or of another version is a miss:
    /// the facts are gathered again.
    pub fn restore(cache: &FactCache, host: &str) -> Option<Self> {
        let written = |path: &PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
        let (own, ansibles) = (entry_path(cache, host), ansible_entry_path(cache, host));
        let is_own = written(&own) >= written(&ansibles);
        let path = if is_own { own } else { ansibles };
        let age = written(&path)?.elapsed().unwrap_or_default();
        let bytes = fs_err::read(path).ok().filter(|_| cache.timeout.is_none_or(|timeout| age <= timeout))?;
        let given = if is_own { own_entry(&bytes) } else { ansible_entry(&bytes) };
        let mut facts = Self::default();
        facts.add(given?.as_map()?);
        Some(facts)
    }

    pub fn save(&self, cache: &FactCache, host: &str) -> Result<(), Diagnostic> {
        let write = || -> std::io::Result<()> {
            fs_err::create_dir_all(&cache.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&cache.folder)?;
            let facts = Value::from(self.given.clone());
            let written = written_parts(&facts).unwrap_or_default();
            file.write_all(&serde_json::to_vec(&CacheEntry { version: CACHE_VERSION, facts, written })?)?;
            Ok(file.persist(entry_path(cache, host)).map(drop)?)
        };
        write().map_err(|error| Diagnostic::new(format!("cannot write to the fact cache: {error}")))
    }
}

pub fn forget(cache: &FactCache, host: &str) -> Result<(), Diagnostic> {
    [entry_path(cache, host), ansible_entry_path(cache, host)].iter().try_for_each(|path| {
        match fs_err::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    })
}

/// The name differs from Ansible's, so that both can use one folder.
fn entry_path(cache: &FactCache, host: &str) -> PathBuf {
    cache.folder.join(format!("{}{}.quorate.json", cache.prefix, file_name(host)))
}

fn ansible_entry_path(cache: &FactCache, host: &str) -> PathBuf {
    cache.folder.join(format!("{}s1_{}", cache.prefix, file_name(host)))
}

fn file_name(host: &str) -> String {
    host.replace('%', "%25").replace('/', "%2F")
}

fn own_entry(bytes: &[u8]) -> Option<Value> {
    let entry: CacheEntry = serde_json::from_slice(bytes).ok()?;
    let mut facts = with_written(&entry.facts, Some(&entry.written)).as_map()?.clone();
    // Format 1 noted a gathering only by this fact.
    if entry.version == 1 && facts.get("module_setup").is_some_and(Value::is_truthy) {
        facts.insert(GATHERED, true);
    }
    (1..=CACHE_VERSION).contains(&entry.version).then(|| facts.into())
}

/// `true` at the place of each text that the user wrote, by key or index. JSON would else lose what they are.
fn written_parts(value: &Value) -> Option<Value> {
    let part = |place: &dyn ToString, value| written_parts(value).map(|parts| (place.to_string(), parts));
    let parts: Map = match value {
        Value::Str(text) => return is_written_by_user(text).then_some(true.into()),
        Value::List(items) => items.iter().enumerate().filter_map(|(index, item)| part(&index, item)).collect(),
        Value::Map(map) => map.iter().filter_map(|(key, value)| part(key, value)).collect(),
        _ => return None,
    };
    (!parts.is_empty()).then(|| parts.into())
}

fn with_written(value: &Value, parts: Option<&Value>) -> Value {
    let part = |place: &dyn ToString, value| with_written(value, parts.and_then(|it| it.get(&place.to_string())));
    match (value, parts) {
        (Value::Str(text), Some(Value::Bool(true))) => Value::Str(written_by_user(text)),
        (Value::List(items), Some(Value::Map(_))) => {
            items.iter().enumerate().map(|(index, item)| part(&index, item)).collect()
        }
        (Value::Map(map), Some(Value::Map(_))) => {
            Value::Map(map.iter().map(|(key, value)| (key, part(key, value))).collect())
        }
        _ => value.clone(),
    }
}

/// JSON text inside JSON.
fn ansible_entry(bytes: &[u8]) -> Option<Value> {
    let entry: Value = serde_json::from_slice(bytes).ok()?;
    untagged(&serde_json::from_str(entry.get("__payload__")?.as_str()?).ok()?)
}

/// Ansible wraps a value to note where it came from. `None` for its other types, such as dates and vaulted text.
fn untagged(value: &Value) -> Option<Value> {
    let is_trust = |tag: &Value| tag.get("__ansible_type").and_then(Value::as_str) == Some("TrustedAsTemplate");
    match value {
        Value::List(items) => items.iter().map(untagged).collect(),
        Value::Map(map) => match map.get("__ansible_type").map(|kind| kind.as_str()?.strip_prefix("_AnsibleTagged")) {
            Some(Some("Str")) if map.get("tags")?.as_list()?.iter().any(is_trust) => {
                Some(Value::Str(written_by_user(map.get("value")?.as_str()?)))
            }
            Some(Some("Str" | "Int" | "Float" | "List" | "Dict")) => untagged(map.get("value")?),
            Some(_) => None,
            None => {
                map.iter().map(|(name, value)| Some((name, untagged(value)?))).collect::<Option<Map>>().map(Value::from)
            }
        },
        plain => Some(plain.clone()),
    }
}

/// A host must not choose where, or as whom, the controller connects.
fn steers_connection(name: &str) -> bool {
    let Some(name) = name.strip_prefix("ansible_") else { return false };
    let exact = ["host", "port", "user", "password", "connection", "timeout", "private_key_file", "host_key_checking"];
    exact.contains(&name)
        || ["become", "sudo", "su_", "shell_", "async_dir"].iter().any(|start| name.starts_with(start))
        || name.starts_with("ssh_") && !name.starts_with("ssh_host_key_")
        || name == "ssh_host_key_checking"
        || name.ends_with("_interpreter")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_of_ansible_that_is_not_plain_data_is_a_miss() {
        let entry = |payload: &str| ansible_entry(serde_json::json!({ "__payload__": payload }).to_string().as_bytes());
        let number = r#"{"a": {"value": 1, "tags": [], "__ansible_type": "_AnsibleTaggedInt"}}"#;
        assert_eq!(entry(number), Some(crate::map! { "a" => 1 }.into()));
        assert_eq!(entry(r#"{"a": [{"value": "x", "__ansible_type": "EncryptedString"}]}"#), None);
        assert_eq!(entry("{"), None);
        assert_eq!(ansible_entry(br#"{"a": 1}"#), None);
    }

    #[test]
    fn an_entry_that_does_not_say_what_the_user_wrote_opens_whole() {
        let facts = r#"{"text":"{{ a }}","list":[1,2.5,null,["b"]],"map":{"flag":true,"empty":{}}}"#;
        let opened = own_entry(format!(r#"{{"version":1,"facts":{facts}}}"#).as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&opened).unwrap(), facts);
        assert_eq!(written_parts(&opened), None);
    }

    #[test]
    fn a_host_that_format_1_had_gathered_stays_gathered() {
        let opened = |version| {
            let entry = format!(r#"{{"version":{version},"facts":{{"a":1,"module_setup":true}}}}"#);
            own_entry(entry.as_bytes())
        };
        assert_eq!(opened(1), Some(crate::map! { "a" => 1, "module_setup" => true, GATHERED => true }.into()));
        assert_eq!(opened(2), Some(crate::map! { "a" => 1, "module_setup" => true }.into()));
        assert_eq!(opened(3), None);
    }

    #[test]
    fn only_text_that_ansible_trusts_counts_as_written() {
        for (tag, is_written) in [("TrustedAsTemplate", true), ("Origin", false)] {
            let tags = Value::from_iter([crate::map! { "__ansible_type" => tag }]);
            let text = crate::map! { "value" => "x", "tags" => tags, "__ansible_type" => "_AnsibleTaggedStr" };
            assert!(
                matches!(untagged(&text.into()), Some(Value::Str(text)) if is_written_by_user(&text) == is_written)
            );
        }
    }

    #[test]
    fn connection_settings_stay_inside_the_namespace() {
        let table = [
            ("ansible_host", false),
            ("ansible_ssh_common_args", false),
            ("ansible_ssh_host_key_checking", false),
            ("ansible_become_exe", false),
            ("ansible_hostname", true),
            ("ansible_user_id", true),
            ("ansible_ssh_host_key_rsa_public", true),
        ];
        for (name, injected) in table {
            let mut facts = Facts::default();
            facts.add(&crate::map! { name => "x" });
            assert_eq!(facts.injected.contains(name), injected, "{name}");
            assert!(facts.namespaced.contains(&name["ansible_".len()..]));
        }
    }
}
