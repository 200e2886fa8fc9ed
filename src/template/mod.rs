//! Jinja as Ansible reads it.
//!
//! minijinja parses templates and runs their control flow. `compile` rewrites each template so that
//! every operator, attribute and call goes through a hook in `machine`, which gives it Python's
//! meaning. That is the one place where the two languages' differences are closed.

mod arguments;
mod bridge;
mod compile;
mod conditions;
mod fault;
mod file;
mod filters;
mod foreign;
mod globals;
mod lookups;
mod machine;
mod object;
mod position;
mod predicates;
mod python;
mod scope;
mod table;
mod templar;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use bridge::Bridge;
pub use compile::{Mention, mentions};
pub use filters::glob;
pub use foreign::has_plugin;
pub use lookups::is_lookup;
use parking_lot::Mutex;
pub use python::regex::{Captures, PythonRegex, RegexFlags, python_regex};
pub use templar::Templar;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::python::helper::Helper;
use crate::python::plugins::Plugins;
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::value::{Authored, Map, Value, text_from_bytes};
use crate::vault::Keyring;

/// The variables that a template sees, with precedence already settled.
pub trait Variables: Send + Sync {
    /// The value as it was written: it may still hold templates.
    fn get(&self, name: &str) -> Option<Value>;

    fn names(&self) -> Vec<Arc<str>>;

    /// What `vars` holds, if that is less: the variables as they stood before the task began.
    fn at_start(&self) -> Option<Arc<dyn Variables>> {
        None
    }

    /// The keys of `hostvars`.
    fn host_names(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    /// `hostvars[host]`, whose templates are rendered against that host's own variables.
    fn of_host(&self, _host: &str) -> Option<Arc<dyn Variables>> {
        None
    }

    /// Changes whenever `hostvars` may have. `None` if that is not known.
    fn edition(&self) -> Option<u64> {
        None
    }

    /// The hosts that a pattern selects, for the `inventory_hostnames` lookup.
    fn hosts_matching(&self, _pattern: &str) -> Result<Vec<Arc<str>>, Diagnostic> {
        Ok(Vec::new())
    }

    /// Where relative file names are looked for.
    fn search_path(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

impl Variables for Map {
    fn get(&self, name: &str) -> Option<Value> {
        Map::get(self, name).cloned()
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.keys().filter_map(|key| key.as_str().map(Arc::from)).collect()
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{diagnostic}")]
pub struct TemplateError {
    pub diagnostic: Diagnostic,
    /// The cause is an undefined variable, which some callers tolerate.
    pub undefined: bool,
}

/// What all renderings of a run share: compiled templates and decrypted values.
pub struct Engine {
    keyring: Arc<Keyring>,
    settings: Arc<Settings>,
    plugins: Arc<Plugins>,
    programs: compile::Programs,
    /// By ciphertext.
    decrypted: Mutex<HashMap<String, (Authored, Arc<str>)>>,
}

impl Engine {
    pub fn new(keyring: Arc<Keyring>) -> Arc<Self> {
        Self::with_settings(keyring, Arc::default())
    }

    pub fn with_settings(keyring: Arc<Keyring>, settings: Arc<Settings>) -> Arc<Self> {
        let plugins = Plugins::new(&settings, &keyring);
        let programs = compile::Programs::new(plugins.clone(), settings.clone());
        Arc::new(Self { keyring, settings, plugins, programs, decrypted: Mutex::default() })
    }

    pub fn helper(&self) -> &Helper {
        &self.plugins.helper
    }

    pub fn plugins(&self) -> &Arc<Plugins> {
        &self.plugins
    }

    /// Blocks this thread, and lets the runtime move its other work elsewhere.
    fn wait_for<T>(&self, work: impl FnOnce() -> T) -> T {
        crate::value::expect_waiting();
        match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
            Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
            _ => work(),
        }
    }

    fn decrypt(&self, vaulted: &Authored) -> fault::Result<Arc<str>> {
        if let Some((_, text)) = self.decrypted.lock().get(&vaulted.text) {
            return Ok(text.clone());
        }
        let bytes = self.keyring.decrypt(vaulted.text.as_bytes()).map_err(|error| error.at(&vaulted.origin))?;
        let entry = (vaulted.clone(), text_from_bytes(&bytes).into());
        Ok(self.decrypted.lock().entry(vaulted.text.clone()).or_insert(entry).1.clone())
    }

    /// The `!vault` value that this very string, not an equal one, came out of.
    fn vaulted_form(&self, text: &str) -> Option<Authored> {
        let decrypted = self.decrypted.lock();
        decrypted.values().find(|(_, known)| std::ptr::eq(known.as_ref(), text)).map(|(vaulted, _)| vaulted.clone())
    }
}

/// How a template file is read. A `#jinja2:` header overrides it.
#[derive(Debug, Clone, Default)]
pub struct FileOptions {
    /// The `template` module's own options, such as `trim_blocks` and `variable_start_string`.
    pub syntax: Map,
    /// Variables laid over the task's, such as `template_destpath`.
    pub variables: Map,
}
