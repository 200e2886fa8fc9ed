//! Looks settings up in the environment and in `ansible.cfg`.
//!
//! A setting is asked for by all its names, from the weakest to the strongest:
//! `"defaults.timeout ssh_connection.timeout ANSIBLE_TIMEOUT"`.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::file::{self, Entries};
use crate::files;
use crate::source::{Diagnostic, Origin, Source, near_miss};
use crate::value::Value;
use crate::yaml::key_value::unquote;

pub struct Config {
    pub file: Option<PathBuf>,
    entries: Entries,
    environment: HashMap<String, String>,
    current: PathBuf,
    /// Every name that was asked for, to tell a misspelt key from one that is of no concern.
    asked: RefCell<BTreeSet<&'static str>>,
}

/// A setting that the user made.
pub struct Found<'a> {
    pub name: &'static str,
    pub text: &'a str,
    /// With its quotes.
    written: &'a str,
    origin: Option<&'a Origin>,
    config: &'a Config,
}

impl Config {
    pub fn load() -> Result<Self, Diagnostic> {
        let environment = std::env::vars_os()
            .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
        let mut config = Self::new(Entries::new(), environment.collect(), std::env::current_dir()?);
        config.file = file::find(config.path("ANSIBLE_CONFIG"), &config.current);
        if let Some(path) = &config.file {
            if path.extension().is_none_or(|ending| ending != "cfg" && ending != "ini") {
                return Err(Diagnostic::new("the name of a settings file must end in .cfg or .ini").about(path));
            }
            config.entries = file::parse(&Source::decode_ini(path, &files::read(path)?, false)?)?;
        }
        Ok(config)
    }

    pub(super) fn new(entries: Entries, environment: HashMap<String, String>, current: PathBuf) -> Self {
        Self { file: None, entries, environment, current, asked: RefCell::default() }
    }

    pub fn find(&self, names: &'static str) -> Option<Found<'_>> {
        self.asked.borrow_mut().extend(names.split(' '));
        names.rsplit(' ').find_map(|name| {
            let (written, origin) = match name.contains('.') {
                true => {
                    let entry = self.entries.get(name).or_else(|| self.entries.get(&format!("DEFAULT.{name}")));
                    entry.map(|(text, origin)| (text.as_str(), Some(origin)))?
                }
                false => (self.environment.get(name)?.as_str(), None),
            };
            let text = if origin.is_some() { unquote(written) } else { written };
            Some(Found { name, text, written, origin, config: self })
        })
    }

    /// As [`Self::find`], where an empty value means that there is none.
    fn filled(&self, names: &'static str) -> Option<Found<'_>> {
        self.find(names).filter(|found| !found.text.is_empty())
    }

    pub fn text(&self, names: &'static str) -> Option<String> {
        self.filled(names).map(|found| found.text.to_owned())
    }

    /// Whatever is not true is false, as in Ansible; but `"true"` or `true # note` is surely not meant so.
    pub fn flag(&self, names: &'static str) -> Option<bool> {
        self.find(names).map(|found| {
            Value::from(found.written).to_bool().unwrap_or_else(|| {
                if found.text != found.written {
                    crate::warn_user!("{}", found.error("is in quotes, so it counts as false, as in Ansible"));
                } else if !found.text.is_empty() {
                    crate::warn_user!("{}", found.error("is neither true nor false, so it counts as false"));
                }
                false
            })
        })
    }

    pub fn is_on(&self, names: &'static str) -> bool {
        self.flag(names) == Some(true)
    }

    pub fn is_off(&self, names: &'static str) -> bool {
        self.flag(names) == Some(false)
    }

    pub fn number<T: FromStr>(&self, names: &'static str) -> Result<Option<T>, Diagnostic> {
        let parse = |found: Found| {
            let text = found.text.trim().replace('_', "");
            text.strip_suffix(".0")
                .unwrap_or(&text)
                .parse()
                .map_err(|_| found.error("is not a number that it can take"))
        };
        self.filled(names).map(parse).transpose()
    }

    pub fn choice<T: Copy>(&self, names: &'static str, choices: &[(&str, T)]) -> Result<Option<T>, Diagnostic> {
        self.filled(names).map(|found| found.choose(found.text, choices, "must be one of")).transpose()
    }

    pub fn choices<T: Copy>(&self, names: &'static str, choices: &[(&str, T)]) -> Result<Option<Vec<T>>, Diagnostic> {
        let each = |found: Found| found.items(',').map(|item| found.choose(item, choices, "may list only")).collect();
        self.find(names).map(each).transpose()
    }

    pub fn list(&self, names: &'static str) -> Option<Vec<String>> {
        self.find(names).map(|found| found.items(',').map(String::from).collect())
    }

    pub fn path(&self, names: &'static str) -> Option<PathBuf> {
        self.filled(names).map(|found| found.resolve(found.text))
    }

    pub fn paths(&self, names: &'static str, separator: char) -> Option<Vec<PathBuf>> {
        self.find(names).map(|found| found.items(separator).map(|item| found.resolve(item)).collect())
    }

    /// Expands `~` and `$NAME` in a path from the command line.
    pub fn expand(&self, path: &str) -> PathBuf {
        let mut pieces = path.split('$');
        let mut expanded = pieces.next().unwrap_or("").to_owned();
        for piece in pieces {
            let end = piece.find(|character: char| !character.is_ascii_alphanumeric() && character != '_');
            let braced = piece.strip_prefix('{').and_then(|inside| inside.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
            expanded.extend(self.environment.get(name).map_or(["$", piece], |value| [value, rest]));
        }
        files::expand_home(&expanded)
    }

    /// Ansible passes over a misspelt or misplaced key in silence.
    pub(super) fn misspelt_keys(&self) -> Vec<Diagnostic> {
        let asked = self.asked.borrow();
        let split = || asked.iter().filter_map(|name| name.split_once('.'));
        let unknown = self.entries.iter().filter(|(name, _)| !asked.contains(name.as_str()));
        let misspelt = unknown.filter_map(|(name, (_, origin))| {
            let (section, key) = name.split_once('.')?;
            if !["defaults", "default", "privilege_escalation", "ssh_connection"].contains(&section) {
                return None;
            }
            let near = near_miss(key, split().filter(|known| known.0 == section).map(|known| known.1));
            let near = near.filter(|near| strsim::damerau_levenshtein(key, near) <= 2).map(|near| (section, near));
            let (section, meant) = split().find(|known| known.1 == key).or(near)?;
            let help = format!("did you mean '{meant}' under [{section}]?");
            Some(origin.error(format!("'{key}' has no effect here")).help(help))
        });
        misspelt.collect()
    }
}

impl<'a> Found<'a> {
    pub fn error(&self, problem: &str) -> Diagnostic {
        let name = self.name.rsplit('.').next().unwrap_or(self.name);
        let error =
            Diagnostic { origin: self.origin.cloned(), ..Diagnostic::new(format!("the setting {name} {problem}")) };
        if self.origin.is_some() && self.text.contains('#') {
            error.help("a comment after a value starts with ';'")
        } else {
            error
        }
    }

    fn choose<T: Copy>(&self, text: &str, choices: &[(&str, T)], rule: &str) -> Result<T, Diagnostic> {
        let chosen = choices.iter().find(|(name, _)| *name == text).map(|(_, choice)| *choice);
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        chosen.ok_or_else(|| self.error(&format!("{rule}: {}", names.join(", "))))
    }

    pub fn items(&self, separator: char) -> impl Iterator<Item = &'a str> + use<'a> {
        // In `'a', 'b'` the outer quotes belong to the items.
        let list = if self.text.contains(['\'', '"']) { self.written } else { self.text };
        // An empty entry of a search path stands for the folder that the others start from.
        list.split(separator).map(|item| unquote(item.trim())).filter(move |item| separator == ':' || !item.is_empty())
    }

    /// A path in the file is relative to the file; one in the environment, to the current folder.
    fn resolve(&self, path: &str) -> PathBuf {
        let current = &self.config.current;
        let base = self.origin.and_then(|origin| origin.source.path.parent()).unwrap_or(Path::new(current));
        files::normalize(&base.join(self.config.expand(&path.replace("{{CWD}}", &current.to_string_lossy()))))
    }
}
