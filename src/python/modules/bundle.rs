//! Where a name leads, and a module's code made ready for hosts. Each is worked out once in a run.

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::OnceCell;

use super::style::{Style, shebang};
use crate::modules::Failure;
use crate::python::helper::wire::{self, Wire};
use crate::python::helper::{Helper, unknown_question};
use crate::source::Diagnostic;

#[derive(Debug, Clone, Deserialize)]
pub struct Found {
    /// After redirects, whether or not anything is there.
    pub name: String,
    pub path: Option<PathBuf>,
    /// The action plugin that takes the task in the module's place.
    pub action: Option<String>,
}

/// A Python module with all of `module_utils` that it imports.
#[derive(Deserialize)]
pub struct Bundle {
    pub checksum: String,
    /// A zip file, in base64.
    pub archive: String,
    /// Its name to Python.
    pub module: String,
    /// How its arguments and results are written.
    pub profile: String,
}

pub struct Code {
    pub name: String,
    pub shebang: Option<Vec<String>>,
    pub body: Body,
}

pub enum Body {
    Python(Bundle),
    Program(Style, Vec<u8>),
}

#[derive(Default)]
pub struct Catalog {
    names: Once<(String, Vec<String>), Found>,
    runs_once: Once<(String, Vec<String>), bool>,
    code: Once<PathBuf, Arc<Code>>,
}

/// Hosts that ask together share the work. A failure is not kept, since a task may install what was missing.
struct Once<K, V>(Mutex<HashMap<K, Arc<OnceCell<V>>>>);

impl<K, V> Default for Once<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Clone> Once<K, V> {
    async fn get(&self, key: K, make: impl Future<Output = Result<V, Failure>>) -> Result<V, Failure> {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_try_init(|| make).await.cloned()
    }
}

impl Catalog {
    pub async fn find(&self, helper: &Helper, name: &str, collections: &[String]) -> Result<Found, Failure> {
        let find = async {
            let found: Found = ask(helper, "modules.find", search(name, collections)).await?;
            if found.is_there() { Ok(found) } else { Err(abort(found.missing(name))) }
        };
        self.names.get((name.to_owned(), collections.to_vec()), find).await
    }

    /// Whether the name leads to an action plugin with `BYPASS_HOST_LOOP`.
    pub async fn runs_once(&self, helper: &Helper, name: &str, collections: &[String]) -> Result<bool, Failure> {
        let Some(plugin) = self.find(helper, name, collections).await?.action else { return Ok(false) };
        let asked = ask(helper, "modules.runs_once", search(&plugin, collections));
        self.runs_once.get((plugin.clone(), collections.to_vec()), asked).await
    }

    pub async fn code(&self, helper: &Helper, path: &Path) -> Result<Arc<Code>, Failure> {
        let prepare = async {
            let bytes = fs_err::read(path)?;
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let shebang = shebang(&bytes);
            let body = match Style::of(&bytes) {
                Style::Python => {
                    let path = std::path::absolute(path)?;
                    Body::Python(ask(helper, "modules.bundle", json!({ "name": name, "path": path.to_str() })).await?)
                }
                style => Body::Program(style, bytes),
            };
            Ok(Arc::new(Code { name, shebang, body }))
        };
        self.code.get(path.to_owned(), prepare).await
    }
}

impl Found {
    fn is_there(&self) -> bool {
        self.path.is_some() || self.action.is_some()
    }

    pub fn missing(&self, written: &str) -> Diagnostic {
        let error = Diagnostic::new(format!("the module '{written}' is not installed"));
        match crate::collections::split(&self.name).filter(|_| !self.name.starts_with("ansible.builtin.")) {
            Some((collection, _)) => {
                error.help(format!("install it with: quorate galaxy collection install {collection}"))
            }
            None => error.help("the installed ansible-core has no module of this name"),
        }
    }
}

fn search(name: &str, collections: &[String]) -> Wire {
    json!({ "name": name, "collections": collections })
}

pub fn abort(error: impl Into<Diagnostic>) -> Failure {
    Failure::from(error.into()).aborting()
}

async fn ask<T: DeserializeOwned>(helper: &Helper, request: &str, arguments: Wire) -> Result<T, Failure> {
    let answer = helper.ask_async(request, arguments, |question, _| async move { Err(unknown_question(&question)) });
    wire::typed(&answer.await.map_err(abort)?).map_err(abort)
}
