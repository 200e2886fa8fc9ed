//! Quorate runs Ansible playbooks and rolls k3s clusters. `docs/architecture.md` is the map.

pub mod cli;
pub mod collections;
pub mod executor;
pub mod files;
pub mod foresight;
pub mod host;
pub mod interrupt;
pub mod inventory;
pub mod k3s;
pub mod modules;
pub mod needs;
mod netrc;
pub mod plan;
pub mod playbook;
pub mod prompt;
pub mod python;
pub mod report;
pub mod secrets;
pub mod settings;
pub mod source;
pub mod template;
mod url;
pub mod value;
pub mod vars;
pub mod vault;
pub mod yaml;
