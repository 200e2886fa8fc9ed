//! One call of a module, with all that it needs of the run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::executor::site::Site;
use crate::host::Target;
use crate::modules::control::job::Job;
use crate::modules::{self, Failure, Module, Surroundings};
use crate::value::{Map, Value};

/// Those that the modules which allow `async` read.
const VARIABLES: [&str; 3] = ["ansible_facts", "ansible_package_use", "ansible_python_interpreter"];

/// The modules that hand their work to another.
const DELEGATES: [(&str, &str); 3] = [("package", "apt"), ("package", "dnf"), ("service", "systemd_service")];

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub job: Job,
    pub lifetime: Duration,
    pub module: String,
    pub arguments: Value,
    pub host: String,
    pub target: Target,
    pub environment: Arc<[(String, String)]>,
    pub variables: Value,
    /// `module_defaults`, by the module's name, for a module that hands its work to another.
    pub defaults: Value,
    pub folder: PathBuf,
    pub configured_python: Option<String>,
    pub diff_mode: bool,
    pub verbosity: u8,
}

impl Order {
    /// `None` if the call needs more of the run than an order holds: other hosts, files, or Python.
    pub fn new(
        module: &Module,
        arguments: &Map,
        site: &Site,
        job: &Job,
        lifetime: Duration,
    ) -> Result<Option<Self>, Failure> {
        let is_multipart = arguments.get("body_format").and_then(Value::as_str) == Some("form-multipart");
        let uploads = module.short_name() == "uri" && (arguments.contains("src") || is_multipart);
        let delegates = DELEGATES.iter().filter(|(own, _)| *own == module.short_name());
        let mut delegates = delegates.filter_map(|(_, delegate)| modules::find(delegate));
        let needs_python = delegates.any(|delegate| {
            delegate.needs_python(arguments) || site.defaults_of(delegate).is_ok_and(|own| delegate.needs_python(&own))
        });
        if module.name.starts_with("quorate.") || uploads || needs_python {
            return Ok(None);
        }
        // What cannot be rendered is mostly of no concern to this module.
        let reached = site.variables_of_reached_host()?;
        let variable = |name| Some((name, reached.variable(name).ok()??));
        let mut variables: Map = VARIABLES.into_iter().filter_map(variable).collect();
        variables.insert("inventory_hostname", site.host_name());
        let defaults = |other: &Module| Some((other.name, site.defaults_of(other).ok().filter(|own| !own.is_empty())?));
        Ok(Some(Self {
            job: job.clone(),
            lifetime,
            module: module.name.to_owned(),
            arguments: arguments.clone().into(),
            host: site.host_name().to_owned(),
            target: site.own_target()?.clone(),
            environment: site.environment()?,
            variables: variables.into(),
            defaults: modules::all().filter_map(defaults).collect::<Map>().into(),
            folder: site.assignment.folder.clone(),
            configured_python: site.configured_python().map(String::from),
            diff_mode: site.diff_mode(),
            verbosity: site.verbosity(),
        }))
    }
}
