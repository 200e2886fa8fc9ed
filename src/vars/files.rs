//! Files of variables, and a play's `vars_files`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::{Store, View};
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};
use crate::vault::Keyring;
use crate::{files, yaml};

/// One entry of `vars_files`.
#[derive(Debug, Clone)]
pub struct VarsFile {
    /// A name, or several of which the first that exists is read.
    pub names: Value,
    pub folder: PathBuf,
    pub origin: Origin,
}

impl VarsFile {
    /// A name that is the same for every host can be checked before any task runs.
    pub fn check(&self, store: &std::sync::Arc<Store>) -> Result<(), Diagnostic> {
        if self.names.is_literal() {
            self.read(store, &store.view(&super::Frame::default(), None)?, true)?;
        }
        Ok(())
    }

    /// `None` while the name needs a variable, such as a fact, that is not there yet.
    pub fn read(&self, store: &Store, view: &View, must_exist: bool) -> Result<Option<Map>, Diagnostic> {
        let names = match view.templar_of_file_names().render(&self.names) {
            Err(error) if error.undefined => {
                if must_exist && view.templar().render(&self.names).is_ok() {
                    crate::warn_user!(
                        "a vars file is passed over, since its name cannot see the variables of roles and tasks (at {})",
                        self.origin
                    );
                }
                return Ok(None);
            }
            rendered => rendered.map_err(|error| error.diagnostic.at(&self.origin))?,
        };
        let names: Vec<String> = names.one_or_many().iter().map(Value::to_string).collect();
        for name in &names {
            if let Some(variables) = store.vars_file(&self.folder, name)? {
                return Ok(Some(variables));
            }
        }
        let missing = self.origin.error(format!("the vars file '{}' was not found", names.join("' or '")));
        if must_exist {
            let missing = missing.help("create it, or list a file to fall back on: `- [wanted.yml, fallback.yml]`");
            Err(names.iter().fold(missing, |missing, name| missing.suggest_file(&self.folder.join(name))))
        } else {
            Ok(None)
        }
    }
}

/// The `vars_files` that have been read. A task may rewrite one, so each is looked at again once per task.
#[derive(Default)]
pub struct Cache {
    files: HashMap<PathBuf, Cached>,
    round: u64,
}

struct Cached {
    variables: Map,
    /// As it was read, vaulted or not. A time stamp would miss a quick change.
    bytes: Vec<u8>,
    round: u64,
}

impl Store {
    fn vars_file(&self, folder: &Path, name: &str) -> Result<Option<Map>, Diagnostic> {
        let (key, mut cache) = (folder.join(name), self.vars_files.lock());
        let round = cache.round;
        if let Some(known) = cache.files.get(&key).filter(|known| known.round == round) {
            return Ok(Some(known.variables.clone()));
        }
        let Ok(path) = files::find(&[folder.to_owned()], "vars", name) else { return Ok(None) };
        let bytes = files::read(&path)?.to_vec();
        let variables = match cache.files.remove(&key).filter(|known| known.bytes == bytes) {
            Some(known) => known.variables,
            None => read_mappings(&path, &self.keyring)?,
        };
        cache.files.insert(key, Cached { variables: variables.clone(), bytes, round });
        Ok(Some(variables))
    }

    pub fn doubt_vars_files(&self) {
        self.vars_files.lock().round += 1;
    }
}

/// A file that holds one mapping, or nothing.
pub fn read_mapping(path: &Path, keyring: &Keyring) -> Result<Map, Diagnostic> {
    let root = yaml::load(path, keyring)?;
    into_variables(root.to_value(), &root.origin)
}

/// One of `vars_files` may hold a list of mappings too.
fn read_mappings(path: &Path, keyring: &Keyring) -> Result<Map, Diagnostic> {
    let (root, mut all) = (yaml::load(path, keyring)?, Map::new());
    for part in root.to_value().one_or_many() {
        all.update(&into_variables(part.clone(), &root.origin)?);
    }
    Ok(all)
}

fn into_variables(value: Value, origin: &Origin) -> Result<Map, Diagnostic> {
    match value {
        Value::Map(variables) => Ok(variables),
        Value::Null => Ok(Map::new()),
        other => Err(origin.error(format!("a file of variables must hold a mapping, not a {}", other.type_name()))),
    }
}
