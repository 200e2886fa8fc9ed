//! Vars plugins that are written in Python. They are asked once for each host or list of groups, and each folder.

use std::path::Path;

use serde_json::json;

use super::Inventory;
use super::graph::{GroupId, HostId};
use crate::foresight;
use crate::python::helper::Error;
use crate::python::helper::wire::{self, Wire};
use crate::python::plugins::Kind;
use crate::settings::VarsStage;
use crate::source::Diagnostic;
use crate::value::Map;

/// What reads `group_vars` and `host_vars`. Quorate has its own.
const FILES: &str = "host_group_vars";

pub enum Provider {
    Files,
    Python(String),
}

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Groups(&'a [GroupId]),
    Host(HostId),
}

impl Inventory {
    /// From the one whose variables lose to the one whose variables win: short names by the alphabet, then the
    /// qualified ones as they are listed.
    fn vars_plugins(&self) -> Vec<String> {
        let enabled = self.settings.plugins.vars.clone().unwrap_or_else(|| vec![FILES.to_owned()]).into_iter();
        let short =
            |name: String| name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.").to_owned();
        let (qualified, mut names): (Vec<_>, Vec<_>) = enabled.map(short).partition(|name| name.contains('.'));
        names.extend(self.engine.plugins().unbidden(Kind::Vars).into_iter().map(|(name, _)| name));
        names.sort();
        names.dedup();
        names.into_iter().chain(qualified).collect()
    }

    pub fn is_python_vars_plugin(&self, name: &str) -> bool {
        name != FILES || self.engine.plugins().project_has(Kind::Vars, name)
    }

    /// Those that run whenever variables are needed.
    pub(super) fn providers(&self) -> Result<Vec<Provider>, Diagnostic> {
        self.providers_at([VarsStage::All, VarsStage::Task]).collect()
    }

    /// A listing runs no task, and so shows nothing from a plugin that waits for one.
    pub(super) fn listed_providers(&self) -> Result<Vec<Provider>, Diagnostic> {
        self.providers_at([VarsStage::All, VarsStage::Start]).collect()
    }

    fn providers_at(&self, stages: [VarsStage; 2]) -> impl Iterator<Item = Result<Provider, Diagnostic>> {
        self.vars_plugins().into_iter().filter_map(move |name| {
            let (stage, provider) = match self.is_python_vars_plugin(&name) {
                false => (Ok(self.settings.plugins.vars_folders_stage), Provider::Files),
                true if self.settings.plugins.are_dormant => return None,
                true => (self.stage(&name), Provider::Python(name)),
            };
            stage.map(|stage| stages.contains(&stage).then_some(provider)).transpose()
        })
    }

    /// These run once, and count as part of the sources.
    pub(super) fn run_early_vars_plugins(&mut self) -> Result<(), Diagnostic> {
        // An error comes again when variables are needed.
        let providers = Vec::from_iter(self.providers_at([VarsStage::Inventory, VarsStage::Start]).flatten());
        if providers.is_empty() {
            return Ok(());
        }
        for folder in self.source_folders.clone() {
            for provider in &providers {
                for group in self.graph.group_ids() {
                    let variables = self.in_folder(&folder, provider, Subject::Groups(&[group]))?;
                    self.graph.add_group_variables(group, &variables);
                }
                for host in self.graph.host_ids() {
                    let variables = self.in_folder(&folder, provider, Subject::Host(host))?;
                    self.graph.set_host_variables(host, &variables);
                }
            }
        }
        Ok(())
    }

    fn stage(&self, name: &str) -> Result<VarsStage, Diagnostic> {
        let plugins = self.engine.plugins();
        plugins.require(Kind::Vars, name, Diagnostic::new(format!("there is no vars plugin named '{name}'")))?;
        let own = plugins.helper.ask_plainly("inventory.stage", json!({ "name": name }));
        let own = own.map_err(|error| failed(name, error))?;
        let stage = VarsStage::OWN.into_iter().find(|(known, _)| own == *known);
        Ok(stage.map_or(self.settings.plugins.vars_stage, |(_, stage)| stage))
    }

    pub(super) fn provided_by(&self, name: &str, folder: &Path, subject: Subject) -> Result<Map, Diagnostic> {
        let _disturbance = foresight::disturb().map_err(|refusal| Diagnostic::new(refusal.to_string()))?;
        let graph = &self.graph;
        let group = |id: &GroupId| json!({ "name": graph.group_name(*id), "variables": wire::encode_map(&graph.group(*id).variables) });
        let entities: Wire = match subject {
            Subject::Groups([]) => return Ok(Map::new()),
            Subject::Groups(groups) => groups.iter().map(group).collect(),
            Subject::Host(host) => json!([{
                "name": graph.host_name(host),
                "variables": wire::encode_map(&graph.host(host).variables),
                "groups": graph.lineage(host).into_iter().map(|id| graph.group_name(id)).collect::<Vec<_>>(),
            }]),
        };
        let request = json!({ "name": name, "folder": folder.to_string_lossy(), "entities": entities });
        let answer = self.engine.helper().ask_plainly("inventory.variables", request);
        let origin = wire::origin_in(format!("the vars plugin {name}"));
        let variables = answer.and_then(|answer| wire::decode_authored(&answer, &origin));
        let variables = variables.map_err(|error| failed(name, error))?;
        variables.as_map().cloned().ok_or_else(|| failed(name, Error::new("it must return a dictionary")))
    }
}

fn failed(name: &str, error: Error) -> Diagnostic {
    Diagnostic::new(format!("the vars plugin '{name}' failed: {}", Diagnostic::from(error).message))
}
