//! Hosts, groups and their variables.
#![allow(unused)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::template::Engine;
use crate::value::Map;
use crate::vault::Keyring;

pub type HostName = Arc<str>;

#[derive(Debug, Clone, Default)]
pub struct Inventory {}

impl Inventory {
    /// Reads `settings.inventory`, with the `group_vars` and `host_vars` beside each source.
    pub fn load(settings: &Settings, keyring: &Arc<Keyring>, engine: &Arc<Engine>) -> Result<Self, Diagnostic> {
        todo!()
    }

    /// Adds the `group_vars` and `host_vars` beside a playbook.
    pub fn add_playbook_folder(&mut self, folder: &Path) -> Result<(), Diagnostic> {
        todo!()
    }

    /// Warnings that arose since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        todo!()
    }

    /// The hosts that a pattern selects, in Ansible's order, with the implicit localhost where
    /// it is named. Terms that match nothing come back too, for a warning.
    pub fn select(&self, pattern: &str) -> Result<Selection, Diagnostic> {
        todo!()
    }

    pub fn host_names(&self) -> Vec<HostName> {
        todo!()
    }

    /// Also true of the implicit localhost's names.
    pub fn has_host(&self, host: &str) -> bool {
        todo!()
    }

    /// All inventory levels of precedence, merged and cached, with `inventory_hostname`,
    /// `inventory_hostname_short`, `group_names`, `inventory_file` and `inventory_dir`.
    pub fn variables_of(&self, host: &str) -> Result<Map, Diagnostic> {
        todo!()
    }

    /// The `groups` variable, cached.
    pub fn groups(&self) -> Map {
        todo!()
    }

    /// `add_host`: `name` may carry a port. Returns whether anything changed.
    pub fn add_host(&mut self, name: &str, groups: &[String], variables: &Map) -> Result<bool, Diagnostic> {
        todo!()
    }

    /// `group_by`. Returns whether anything changed.
    pub fn add_to_group(&mut self, host: &str, group: &str, parents: &[String]) -> Result<bool, Diagnostic> {
        todo!()
    }

    /// `meta: refresh_inventory`: reads the sources again, keeping what the run has added.
    pub fn refresh(&mut self) -> Result<(), Diagnostic> {
        todo!()
    }
}

#[derive(Debug, Default)]
pub struct Selection {
    pub hosts: Vec<HostName>,
    pub unmatched: Vec<String>,
}
