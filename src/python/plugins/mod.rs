//! Python plugins on the controller: which there are, and whose a name is.

pub mod callbacks;
mod project;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use project::{Claim, Project};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::helper::{Error, Helper, wire};
use crate::foresight;
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::vault::Keyring;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Filter,
    Test,
    Lookup,
    Vars,
    Inventory,
    Callback,
}

impl Kind {
    pub const ALL: [Self; 6] = [Self::Filter, Self::Test, Self::Lookup, Self::Vars, Self::Inventory, Self::Callback];

    pub fn name(self) -> &'static str {
        match self {
            Self::Filter => "filter",
            Self::Test => "test",
            Self::Lookup => "lookup",
            Self::Vars => "vars",
            Self::Inventory => "inventory",
            Self::Callback => "callback",
        }
    }
}

/// What Ansible's loaders make of a name.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// In a plugin folder of the project or the user.
    Own,
    /// In Ansible or a collection.
    Installed,
    MissingCollection(String),
    Unknown,
}

pub struct Plugins {
    pub helper: Helper,
    project: Project,
    /// By kind and name.
    presences: RwLock<[HashMap<String, Presence>; Kind::ALL.len()]>,
}

impl Plugins {
    pub fn new(settings: &Arc<Settings>, keyring: &Arc<Keyring>) -> Arc<Self> {
        let helper = Helper::new(settings.clone(), keyring.clone());
        let plugins = Self { helper, project: Project::default(), presences: RwLock::default() };
        for (kind, folder) in &settings.plugins.folders {
            plugins.project.read(*kind, folder);
        }
        settings.plugins.playbook_folders.iter().for_each(|folder| plugins.add_folder(folder, true));
        Arc::new(plugins)
    }

    /// As in Ansible, the plugins of a playbook or a role are there for the rest of the run once it is loaded.
    pub fn add_folder(&self, folder: &Path, is_playbook: bool) {
        if !foresight::is_rehearsal() && self.helper.add_folder(folder, is_playbook) {
            for kind in Kind::ALL {
                if self.project.read(kind, &folder.join(format!("{}_plugins", kind.name()))) {
                    self.presences.write()[kind as usize].clear();
                }
            }
        }
    }

    /// Told without starting Python.
    pub fn project_may_have(&self, kind: Kind, name: &str) -> bool {
        self.project.claim(kind, name) != Claim::None
    }

    /// As [`Self::project_may_have`], where there is little doubt.
    pub fn project_has(&self, kind: Kind, name: &str) -> bool {
        self.project.claim(kind, name) == Claim::Likely
    }

    /// The project's plugins that run without being asked for, with their files.
    pub fn unbidden(&self, kind: Kind) -> Vec<(String, std::path::PathBuf)> {
        self.project.unbidden(kind)
    }

    /// Whether the name is Python's to run, even if Quorate has a plugin of that name.
    pub fn takes_over(&self, kind: Kind, name: &str) -> Result<bool, Diagnostic> {
        let claim = self.project.claim(kind, name);
        if claim == Claim::None {
            return Ok(false);
        }
        match self.presence(kind, name) {
            Ok(presence) => Ok(presence == Presence::Own),
            // A word that merely occurs in a plugin must not make every run need Python.
            Err(_) if claim == Claim::Possible && !foresight::is_rehearsal() => Ok(false),
            Err(error) => Err(needs_python(kind, name, error)),
        }
    }

    /// Whether Python has been asked for the name, and has it.
    pub fn is_known(&self, kind: Kind, name: &str) -> bool {
        matches!(self.presences.read()[kind as usize].get(name), Some(Presence::Own | Presence::Installed))
    }

    pub fn presence(&self, kind: Kind, name: &str) -> Result<Presence, Error> {
        if let Some(known) = self.presences.read()[kind as usize].get(name) {
            return Ok(known.clone());
        }
        if foresight::is_rehearsal() {
            return Err(Error::new(foresight::TooEarly));
        }
        let answer = self.helper.ask_plainly("plugins.presence", json!({ "kind": kind, "name": name }))?;
        let presence: Presence = wire::typed(&answer)?;
        self.presences.write()[kind as usize].insert(name.to_owned(), presence.clone());
        Ok(presence)
    }

    /// For a name that Quorate does not have. `unknown` is the error if nothing suggests that Python has it.
    pub fn require(&self, kind: Kind, name: &str, unknown: Diagnostic) -> Result<(), Diagnostic> {
        let is_misspelt = unknown.help.is_some() && !name.contains('.');
        match self.presence(kind, name) {
            Ok(Presence::Own | Presence::Installed) => Ok(()),
            Ok(Presence::MissingCollection(collection)) => Err(unknown.help(install_collection(&collection))),
            Ok(Presence::Unknown) => Err(unknown),
            Err(_) if is_misspelt && !self.project_may_have(kind, name) => Err(unknown),
            Err(error) if name.contains('.') || self.project_may_have(kind, name) => {
                Err(needs_python(kind, name, error))
            }
            Err(error) => Err(unknown.help(format!("if a collection has it, it needs Python: {}", error.message))),
        }
    }
}

pub fn install_collection(collection: &str) -> String {
    format!(
        "the collection {collection} is not installed; install it with: quorate galaxy collection install {collection}"
    )
}

pub fn needs_python(kind: Kind, name: &str, error: Error) -> Diagnostic {
    let cause = Diagnostic::from(error).message;
    Diagnostic::new(format!("the {} plugin '{name}' cannot be loaded: {cause}", kind.name()))
}
