//! The variables that describe the run itself.

use crate::map;
use crate::python::runtime;
use crate::settings::{DEFAULT_INVENTORY, Settings};
use crate::value::Map;

/// What playbooks read when the user set no limit, since some compute with it.
const ANSIBLE_FORKS: usize = 5;

pub fn of_run(settings: &Settings) -> Map {
    let run_tags = if settings.tags.is_empty() { vec!["all".to_owned()] } else { settings.tags.clone() };
    let sources =
        if settings.inventory.is_empty() { vec![DEFAULT_INVENTORY.into()] } else { settings.inventory.clone() };
    let mut magic = map! {
        "ansible_version" => map! { "string" => "2.21.6", "full" => "2.21.6", "major" => 2, "minor" => 21, "revision" => 6 },
        "ansible_check_mode" => settings.check,
        "ansible_diff_mode" => settings.diff,
        "ansible_forks" => settings.forks.unwrap_or(ANSIBLE_FORKS),
        "ansible_verbosity" => u32::from(settings.verbosity),
        "ansible_run_tags" => run_tags,
        "ansible_skip_tags" => settings.skip_tags.clone(),
        "ansible_inventory_sources" => sources,
        "ansible_config_file" => settings.config_file.clone(),
        "ansible_playbook_python" => runtime::likely_interpreter(settings).display().to_string(),
    };
    if let Some(limit) = &settings.limit {
        magic.insert("ansible_limit", limit);
    }
    magic
}
