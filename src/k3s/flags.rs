//! k3s's settings, gathered as k3s gathers them: environment, config files, then command line.

use indexmap::IndexMap;
use serde_yaml::Value as Yaml;

use crate::host::Secret;

/// Settings that hold credentials. They stay off the command line and out of diffs.
const SECRET: &[&str] = &[
    "token",
    "agent-token",
    "datastore-endpoint",
    "etcd-s3-access-key",
    "etcd-s3-secret-key",
    "etcd-s3-session-token",
    "etcd-s3-proxy",
    "vpn-auth",
];

const SERVERS_PREFIXES: &str = "advertise- agent-token apiserver- cluster- datastore- default-local-storage-path disable \
    egress-selector-mode embedded-registry etcd- flannel-backend flannel-external-ip flannel-ipv6-masq helm- \
    https-listen-port kube-apiserver- kube-cloud-controller- kube-controller- kube-scheduler- secrets-encryption \
    service- servicelb- supervisor- system-default-registry tls-san write-kubeconfig";
const AGENTS_OWN: &[&str] = &["disable-apiserver-lb", "disable-default-registry-endpoint"];

const SHORT: &[(&str, &str)] =
    &[("c", "config"), ("d", "data-dir"), ("i", "node-ip"), ("o", "write-kubeconfig"), ("s", "server"), ("t", "token")];

/// Variables whose setting is not simply their own name.
const VARIABLES: &[(&str, &str)] = &[
    ("K3S_URL", "server"),
    ("K3S_CONFIG_FILE", "config"),
    ("K3S_KUBECONFIG_MODE", "write-kubeconfig-mode"),
    ("K3S_KUBECONFIG_GROUP", "write-kubeconfig-group"),
    ("K3S_KUBECONFIG_OUTPUT", "write-kubeconfig"),
];

pub fn is_secret(name: &str) -> bool {
    SECRET.contains(&name.trim_end_matches('+'))
}

/// Whether each value adds to the earlier ones.
pub fn is_repeatable(name: &str) -> bool {
    name.ends_with("-arg") || ["node-label", "node-taint", "disable", "tls-san"].contains(&name)
}

/// Whether `k3s agent` is known not to take it.
pub fn is_for_servers(name: &str) -> bool {
    let name = name.trim_end_matches('+');
    !AGENTS_OWN.contains(&name) && SERVERS_PREFIXES.split_whitespace().any(|prefix| name.starts_with(prefix))
}

/// Each setting with its values; for one that takes a single value, the last counts.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Flags(IndexMap<String, Vec<String>>);

/// One flag of a command line, with the words that spelled it.
pub struct Argument {
    pub name: String,
    pub value: String,
    pub words: Vec<String>,
}

impl Flags {
    pub fn gather(environment: &[(String, String)], files: &[Flags], arguments: &[Argument]) -> Self {
        let mut flags = Self::default();
        for file in files {
            flags.overlay(file);
        }
        for argument in arguments {
            flags.add(&argument.name, &argument.value);
        }
        for (variable, value) in environment.iter().rev() {
            if let Some(name) = setting_of(variable).filter(|name| !flags.0.contains_key(name)) {
                flags.add(&name, value);
            }
        }
        flags
    }

    /// Reads one config file. Keys keep their `+`, which [`Self::gather`] obeys.
    pub fn from_config(text: &str) -> Result<Self, String> {
        let document: Option<IndexMap<String, Yaml>> = serde_yaml::from_str(text).map_err(|error| {
            // serde's own words would quote the text, which may be a secret.
            let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            format!("it is not a YAML mapping of settings{}", place.unwrap_or_default())
        })?;
        let entries = document.unwrap_or_default().into_iter().map(|(key, value)| {
            let values = match &value {
                Yaml::Sequence(items) => items.iter().map(scalar).collect(),
                single => scalar(single).map(|text| vec![text]),
            };
            let values = values.ok_or_else(|| format!("'{key}' must be a single value or a list of values"))?;
            Ok((key, values))
        });
        entries.collect::<Result<_, _>>().map(Self)
    }

    /// As a config file. JSON strings are YAML, and leave no value open to another reading.
    pub fn to_config(&self) -> String {
        let line = |(name, values): (&String, &Vec<String>)| match values.as_slice() {
            [single] if !name.ends_with('+') => format!("{name}: {}\n", serde_json::json!(single)),
            several => format!("{name}: {}\n", serde_json::json!(several)),
        };
        self.0.iter().map(line).collect()
    }

    fn overlay(&mut self, file: &Flags) {
        for (key, values) in &file.0 {
            match key.strip_suffix('+') {
                Some(name) => self.0.entry(name.into()).or_default().extend_from_slice(values),
                None => drop(self.0.insert(key.clone(), values.clone())),
            }
        }
    }

    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        self.0.entry(name.into()).or_default().push(value.into());
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.0.insert(name.into(), vec![value.into()]);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().map(|(name, values)| (name.as_str(), values.as_slice()))
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.0.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.all(name).last().map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A repeatable setting, whose values may also be joined by commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let parts = self.all(name).iter().flat_map(|value| value.split(',')).map(str::trim);
        parts.filter(|part| !part.is_empty()).map(Into::into).collect()
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).and_then(|text| crate::value::Value::from(text).to_bool()).unwrap_or(false)
    }

    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        self.iter().filter(|(name, _)| is_secret(name)).flat_map(|(_, values)| values).map(String::as_str)
    }

    pub fn masked(&self) -> Self {
        let mask =
            |name, values: &[String]| if is_secret(name) { vec![Secret::MASK.to_owned()] } else { values.to_vec() };
        Self(self.iter().map(|(name, values)| (name.to_owned(), mask(name, values))).collect())
    }
}

pub fn setting_of(variable: &str) -> Option<String> {
    match VARIABLES.iter().find(|(known, _)| *known == variable) {
        Some((_, name)) => Some((*name).into()),
        None => variable.strip_prefix("K3S_").map(|name| name.to_lowercase().replace('_', "-")),
    }
}

fn scalar(value: &Yaml) -> Option<String> {
    match value {
        Yaml::Null => Some(String::new()),
        Yaml::Bool(flag) => Some(flag.to_string()),
        Yaml::Number(number) => Some(number.to_string()),
        Yaml::String(text) => Some(text.clone()),
        _ => None,
    }
}

/// Pairs flags with their values. The error is the position, from 1, of a word that belongs to no flag.
pub fn parse_arguments(words: &[String]) -> Result<Vec<Argument>, usize> {
    let mut arguments = Vec::new();
    let mut words = words.iter().enumerate().peekable();
    while let Some((index, word)) = words.next() {
        let flag = word.strip_prefix('-').ok_or(index + 1)?.trim_start_matches('-');
        let (name, joined) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let name = SHORT.iter().find(|(short, _)| *short == name).map_or(name, |(_, long)| long);
        // These flags always take a value, and theirs may well start with a dash.
        let takes_any = name.ends_with("-arg") || is_secret(name);
        let separate = words.next_if(|(_, next)| joined.is_none() && (takes_any || !next.starts_with('-')));
        let separate = separate.map(|(_, value)| value);
        arguments.push(Argument {
            name: name.into(),
            value: joined.or(separate.map(String::as_str)).unwrap_or("true").into(),
            words: std::iter::once(word).chain(separate).cloned().collect(),
        });
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gathered(environment: &[(&str, &str)], files: &[&str], line: &str) -> Flags {
        let environment: Vec<_> = environment.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        let files: Vec<_> = files.iter().map(|text| Flags::from_config(text).unwrap()).collect();
        Flags::gather(&environment, &files, &parse_arguments(&shlex::split(line).unwrap()).unwrap())
    }

    #[test]
    fn the_command_line_beats_files_which_beat_the_environment() {
        let environment = [("K3S_NODE_NAME", "early"), ("K3S_NODE_NAME", "env")];
        assert_eq!(gathered(&environment, &[], "").text("node-name"), Some("env"));
        assert_eq!(gathered(&environment, &["node-name: file"], "").text("node-name"), Some("file"));
        assert_eq!(gathered(&environment, &["node-name: file"], "--node-name line").text("node-name"), Some("line"));
    }

    #[test]
    fn a_later_file_replaces_unless_it_appends() {
        assert_eq!(gathered(&[], &["tls-san: [a, b]", "tls-san: c"], "").list("tls-san"), ["c"]);
        assert_eq!(
            gathered(&[], &["tls-san: a", "", "tls-san+: [b]"], "--tls-san=c,d").list("tls-san"),
            ["a", "b", "c", "d"]
        );
    }

    #[test]
    fn flags_are_paired_with_their_values() {
        let flags = gathered(&[], &[], "--debug -t -x --kubelet-arg --max-pods=5 --selinux=false --disable traefik");
        assert_eq!(
            flags.to_config().lines().collect::<Vec<_>>(),
            [
                r#"debug: "true""#,
                r#"token: "-x""#,
                r#"kubelet-arg: "--max-pods=5""#,
                r#"selinux: "false""#,
                r#"disable: "traefik""#,
            ]
        );
        assert_eq!(parse_arguments(&["--a=1".into(), "stray".into()]).err(), Some(2));
    }

    #[test]
    fn any_value_survives_a_config_file() {
        let mut flags = Flags::default();
        flags.set("token", "0644\n\"yes\": #{{");
        assert!(Flags::from_config(&flags.to_config()).unwrap() == flags);
    }

    #[test]
    fn a_bad_config_is_refused_without_quoting_it() {
        let error = Flags::from_config("token=hunter2").err().unwrap();
        assert!(error.contains("line 1") && !error.contains("hunter2"), "{error}");
        assert!(Flags::from_config("node-label: {a: b}").is_err());
    }
}
