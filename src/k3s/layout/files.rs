//! The files that Quorate writes for a node.

use std::path::{Path, PathBuf};

use super::{Layout, own_port};
use crate::host::{Attributes, Content, Secret, Write};
use crate::k3s::flags::{self, Flags};
use crate::k3s::node::{CONFIG_FILE, REGISTRIES_FILE};
use crate::k3s::proxy;
use crate::k3s::role::Role;
use crate::k3s::token::Token;
use crate::k3s::unit_file::{self, HEADER};
use crate::modules::{Change, Diff};

/// How the node first came into the cluster. It is written once, and is no reason to restart.
pub const JOIN_FILE: &str = "/etc/rancher/k3s/config.yaml.d/zz-quorate-join.yaml";
/// These are named to be read last, so that no other drop-in discards what they append.
const SETTINGS_FILE: &str = "/etc/rancher/k3s/config.yaml.d/zz-quorate.yaml";
pub const ADDONS_FILE: &str = "/etc/rancher/k3s/config.yaml.d/zz-quorate-addons.yaml";
pub const DROP_INS: [&str; 3] = [JOIN_FILE, SETTINGS_FILE, ADDONS_FILE];

pub struct ManagedFile {
    pub path: PathBuf,
    /// `None` removes the file, if Quorate wrote it.
    pub text: Option<String>,
    pub mode: u32,
    /// What a diff may show of the file.
    show: fn(&str) -> String,
}

impl ManagedFile {
    fn private(path: impl Into<PathBuf>, text: Option<String>, show: fn(&str) -> String) -> Self {
        Self { path: path.into(), text, mode: 0o600, show }
    }

    pub fn join(join: &Flags) -> Self {
        Self::private(JOIN_FILE, Some(format!("{HEADER}{}", join.to_config())), show_settings)
    }

    pub fn differs_from(&self, found: Option<&str>) -> bool {
        match &self.text {
            Some(text) => found != Some(text),
            None => found.is_some_and(|text| text.starts_with(HEADER)),
        }
    }

    pub fn change_from(&self, found: Option<&str>) -> Change {
        let writes = match (&self.text, self.path.parent()) {
            (Some(text), Some(folder)) => vec![
                Write::Directory { path: folder.into(), attributes: Attributes::mode(0o755) },
                Write::File {
                    path: self.path.clone(),
                    content: Content::Bytes(text.clone().into()),
                    attributes: Attributes::mode(self.mode),
                },
            ],
            _ => vec![Write::Remove { path: self.path.clone() }],
        };
        Change { writes, diff: Some(self.diff(found)) }
    }

    fn diff(&self, found: Option<&str>) -> Diff {
        let [before, after] = [found, self.text.as_deref()].map(|text| text.map(self.show).unwrap_or_default());
        let header = self.path.display().to_string();
        if before == after {
            let what = match (found, &self.text) {
                (None, _) => "is created",
                (_, None) => "is removed",
                _ => "changes in what is not shown: secrets, comments or layout",
            };
            return Diff::note(&header, format!("{header} {what}"));
        }
        Diff::of_text(header, before, after)
    }
}

impl Layout {
    /// `join` is what the join file holds, or is about to. `direct` is what a proxy is not to be asked for.
    pub fn files(&self, token: &Token, join: &Flags, direct: &[String]) -> Vec<ManagedFile> {
        let wanted = &self.wanted;
        let public = wanted.arguments.iter().filter(|argument| !flags::is_secret(&argument.name));
        let words: Vec<String> = public.flat_map(|argument| argument.words.clone()).collect();
        let unit = unit_file::render(
            wanted.role,
            &wanted.installer.binary(),
            &wanted.environment_file(),
            &self.data_dir(),
            &words,
        );
        let no_proxy =
            proxy::exceptions(&self.environment, direct).map(|value| unit_file::environment_line("NO_PROXY", &value));
        let environment: String =
            wanted.environment_lines.iter().chain(&no_proxy).map(|line| format!("{line}\n")).collect();
        let addons = Some(self.addon_config.to_config()).filter(|text| !text.is_empty());
        let settings = self.own_settings(token, join).to_config();
        vec![
            ManagedFile::private(SETTINGS_FILE, Some(format!("{HEADER}{settings}")), show_settings),
            ManagedFile::private(ADDONS_FILE, addons.map(|text| format!("{HEADER}{text}")), show_settings),
            ManagedFile::private(CONFIG_FILE, Some(wanted.config_text.clone()), show_settings),
            ManagedFile::private(
                REGISTRIES_FILE,
                wanted.registries.as_ref().map(|text| format!("{HEADER}{text}")),
                |_| String::new(),
            ),
            ManagedFile::private(wanted.environment_file(), Some(format!("{HEADER}{environment}")), show_environment),
            ManagedFile { path: wanted.unit_file(), text: Some(unit), mode: 0o644, show: show_unit },
        ]
    }

    fn own_settings(&self, token: &Token, join: &Flags) -> Flags {
        let (wanted, endpoint) = (&self.wanted, &self.wanted.endpoint);
        let mut settings = Flags::default();
        for argument in wanted.arguments.iter().filter(|argument| flags::is_secret(&argument.name)) {
            settings.set(&argument.name, &argument.value);
        }
        settings.set("node-name", self.base_name().to_string());
        if let Some(port) = own_port(wanted).filter(|port| self.flags.text("https-listen-port") == Some(port)) {
            settings.set("https-listen-port", port);
        }
        match wanted.role {
            Role::Server => {
                // A founding server cannot take the long form, whose authority does not exist yet.
                settings.set("token", token.password());
                let is_covered = endpoint.address != wanted.address || join.all("tls-san+").contains(&endpoint.address);
                if !(endpoint.is_a_server() && is_covered) {
                    settings.add("tls-san+", &endpoint.address);
                }
            }
            Role::Agent => {
                settings.set("token", token.whole());
                if self.flags.text("server").is_none() && !(endpoint.is_a_server() && join.text("server").is_some()) {
                    settings.set("server", endpoint.url());
                }
            }
        }
        settings
    }

    pub fn found_join_text(&self) -> Option<&str> {
        self.found.config_files.iter().find(|file| file.path == Path::new(JOIN_FILE)).map(|file| file.text.as_str())
    }

    pub fn found_join(&self) -> Option<Flags> {
        Flags::from_config(self.found_join_text()?).ok()
    }
}

fn show_settings(text: &str) -> String {
    Flags::from_config(text).map_or_else(|_| "(not valid YAML)\n".into(), |flags| flags.masked().to_config())
}

/// Any variable may be a credential.
fn show_environment(text: &str) -> String {
    unit_file::environment(text).iter().map(|(name, _)| format!("{name}={}\n", Secret::MASK)).collect()
}

/// The install script's units have their secrets among the arguments.
fn show_unit(text: &str) -> String {
    let command = unit_file::command(text).unwrap_or_default();
    match flags::parse_arguments(command.get(2..).unwrap_or_default()) {
        Ok(arguments) if !arguments.iter().any(|argument| flags::is_secret(&argument.name)) => text.into(),
        _ => "(a unit with secrets among its arguments)\n".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_diff_shows_a_secret() {
        for (show, text) in [
            (show_settings as fn(&str) -> String, "token: |\n  hun\n  ter2\ndisable: [traefik]"),
            (show_settings, "datastore-endpoint: postgres://u:ter2@db/k3s"),
            (show_settings, "token: 'ter2"),
            (show_environment, "AWS_SECRET=ter2"),
            (show_unit, "ExecStart=/k3s server \\\n '-t' \\\n 'ter2'"),
        ] {
            let diff = ManagedFile::private("/f", Some(String::new()), show).diff(Some(text));
            assert!(!diff.before.is_empty() && !diff.before.contains("ter2"), "{}", diff.before);
        }
    }

    #[test]
    fn only_a_file_that_quorate_wrote_is_removed() {
        let unwanted = ManagedFile::private("/f", None, show_settings);
        assert!(unwanted.differs_from(Some(&format!("{HEADER}mirrors: {{}}"))));
        assert!(!unwanted.differs_from(Some("mirrors: {}")));
    }
}
