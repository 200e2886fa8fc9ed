//! Runs the modules that have no native form: Ansible's Python ones, and scripts and programs of any kind.

mod bundle;
mod interpreter;
mod library;
pub mod result;
mod runner;
mod staging;
mod style;
mod warm;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use bundle::{Catalog, Found, abort};
pub use library::Library;
pub use warm::Interpreters;

use self::bundle::{Body, Code};
use self::runner::Launch;
use self::staging::Program;
use self::style::Style;
use crate::collections::LEGACY;
use crate::host::{Pool, Target, Write};
use crate::modules::control::job::{Job, Record};
use crate::modules::{FREE_FORM, Failure, Form, Module, Outcome, Surroundings, no_free_form};
use crate::python::runtime;
use crate::settings::Settings;
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::{expect_reply, map};

const SPECIAL_FILE_SYSTEMS: [&str; 6] = ["fuse", "nfs", "vboxsf", "ramfs", "9p", "vfat"];

/// One task on one host. An action plugin may vary it for each module that it runs.
#[derive(Clone)]
pub struct Task<'a> {
    pub surroundings: &'a dyn Surroundings,
    pub settings: &'a Settings,
    pub pool: &'a Pool,
    pub interpreters: &'a Interpreters,
    pub catalog: &'a Catalog,
    pub library: &'a Library,
    /// Where short names are looked for.
    pub collections: &'a [String],
    /// `playbook_dir`.
    pub folder: &'a Path,
    pub target: Target,
    /// Those of the host that is reached, which for a delegate are not the task's.
    pub variables: Templar,
    pub environment: Arc<[(String, String)]>,
    pub check_mode: bool,
    pub diff_mode: bool,
    pub no_log: bool,
    pub delegated: bool,
    pub run_once: bool,
    /// With `async`: the job, and how long it may run.
    pub background: Option<(Job, Duration)>,
    /// A native module's result as `register` would keep it.
    pub as_map: fn(Outcome) -> Map,
}

impl Task<'_> {
    /// The result of the action plugin or the module that the name leads to.
    pub async fn run(&self, name: &str, arguments: &Map) -> Result<Map, Failure> {
        let found = self.find(name).await?;
        let mut values = match &found.action {
            Some(plugin) => self.run_action(plugin, name, arguments).await?,
            None if arguments.contains(FREE_FORM) && Module::foreign(name).form != Form::Command => {
                return Err(abort(no_free_form(name)));
            }
            None => self.run_module(name, &found, arguments, &Map::new()).await?,
        };
        self.add_discovery(&mut values)?;
        Ok(values)
    }

    /// A project's own module is found without Python, which a script or a program then never needs.
    pub async fn find(&self, name: &str) -> Result<Found, Failure> {
        let may_have_action = self.library.has_action(name) || crate::modules::find(name).is_some();
        let sees_project =
            self.collections.is_empty() || name.contains('.') || self.collections.iter().any(|it| it == LEGACY);
        let own = self.library.module(name).filter(|_| sees_project).map(PathBuf::from);
        if own.is_some() && !may_have_action && self.collections.is_empty() {
            return Ok(Found { name: name.to_owned(), path: own, action: None });
        }
        let found = self.catalog.find(self.variables.helper(), name, self.collections).await;
        let earlier = || self.collections.iter().take_while(|it| *it != LEGACY).filter(|_| !name.contains('.'));
        let is_listed = |found: &Found| earlier().any(|own| found.name.starts_with(&format!("{own}.")));
        match (found, own) {
            // Ansible's loaders are not told of `--module-path`.
            (Ok(found), Some(own)) if !is_listed(&found) => Ok(Found { path: Some(own), ..found }),
            (Err(_), Some(own)) if !may_have_action => {
                Ok(Found { name: name.to_owned(), path: Some(own), action: None })
            }
            (found, _) => found,
        }
    }

    /// `from_action` is what an action plugin adds to the inner arguments, which no argument of the task may replace.
    pub(super) async fn run_module(
        &self,
        name: &str,
        found: &Found,
        arguments: &Map,
        from_action: &Map,
    ) -> Result<Map, Failure> {
        let path = found.path.as_deref().ok_or_else(|| abort(found.missing(name)))?;
        let code = self.catalog.code(self.variables.helper(), path).await?;
        let mut all = arguments.clone();
        for (name, value) in self.inner_arguments(name, &code)?.iter().chain(from_action.iter()) {
            all.insert(format!("_ansible_{name}"), value);
        }
        let program = match &code.body {
            Body::Python(bundle) => {
                let written = code.shebang.clone().unwrap_or_else(|| vec!["/usr/bin/python".into()]);
                let command = self.interpreter(&written).await?;
                let arguments = style::json(map! { "ANSIBLE_MODULE_ARGS" => all });
                if self.background.is_none() {
                    let launch = Launch { command, environment: self.environment.clone() };
                    let output = self.interpreters.run(self.pool, &self.target, &launch, bundle, &arguments).await?;
                    return Ok(result::parse(&output));
                }
                let job = serde_json::to_vec(&runner::Job::whole(bundle, &arguments))?;
                let code = runner::RUNNER.into();
                Program { interpreter: command, name: "runner.py".into(), code, arguments: Some(job) }
            }
            Body::Program(style, bytes) => self.program(&code, *style, bytes, &all).await?,
        };
        self.run_program(program).await
    }

    async fn program(&self, module: &Code, style: Style, code: &[u8], all: &Map) -> Result<Program, Failure> {
        let refuse = |problem| Err(Failure::invalid(format!("the module {} {problem}", module.name)).aborting());
        let interpreter = match (style, &module.shebang) {
            (Style::PowerShell, _) => return refuse("is for Windows hosts, which Quorate does not manage"),
            (Style::Binary, _) => Vec::new(),
            (_, Some(written)) => self.interpreter(written).await?,
            (_, None) => return refuse("is missing its interpreter line (#!)"),
        };
        let (code, arguments) = match style {
            Style::Embedded => (style::embedded(code, all), None),
            Style::Words => (code.to_vec(), Some(style::words(all))),
            _ => (code.to_vec(), Some(style::json(all.clone()).into_bytes())),
        };
        Ok(Program { interpreter, name: module.name.clone(), code, arguments })
    }

    async fn run_program(&self, program: Program) -> Result<Map, Failure> {
        let host = self.pool.host(&self.target).await?.with_environment(self.environment.clone());
        let Some((job, lifetime)) = &self.background else {
            let (process, _) = self.stage(&host, program, false).await?;
            return Ok(result::parse(&expect_reply!(host.write(Write::Run(process)).await?, Output)?));
        };
        // First, so that no arguments are left behind if it fails.
        for write in [job.make_folder(), job.save(Record::Module)?] {
            host.write(write).await?;
        }
        let (process, staged) = self.stage(&host, program, true).await?;
        host.write(job.detach(process, *lifetime, Some(&staged))).await?;
        let mut values = job.marks(false);
        values.insert("changed", true);
        Ok(values)
    }

    /// What Ansible tells every module. One of ansible-core's refuses any that its version does not know.
    fn inner_arguments(&self, name: &str, code: &Code) -> Result<Map, Failure> {
        let (settings, verbosity) = (&self.settings.modules, self.settings.verbosity);
        let setting = |name, configured: Value| self.variables.variable(name).map(|own| own.unwrap_or(configured));
        let version: Value = match code.body {
            Body::Python(_) => runtime::find(self.settings)?.version.as_str().into(),
            Body::Program(..) => {
                self.variables.variable("ansible_version")?.and_then(|all| all.get("full").cloned()).into()
            }
        };
        let no_syslog = setting("ansible_no_target_syslog", settings.no_syslog.into())?.to_bool() == Some(true);
        Ok(map! {
            "check_mode" => self.check_mode,
            "no_log" => self.no_log || no_syslog,
            "debug" => false,
            "diff" => self.diff_mode,
            "verbosity" => u32::from(verbosity),
            "version" => version,
            "module_name" => name,
            "syslog_facility" => setting("ansible_syslog_facility", settings.syslog_facility.as_deref().unwrap_or("LOG_USER").into())?,
            "selinux_special_fs" => settings.special_file_systems.clone().map_or(SPECIAL_FILE_SYSTEMS.to_vec().into(), Value::from),
            "socket" => Value::Null,
            "shell_executable" => setting("ansible_shell_executable", "/bin/sh".into())?,
            "keep_remote_files" => false,
            "tmpdir" => Value::Null,
            "remote_tmp" => self.remote_tmp()?,
        })
    }

    pub(super) fn remote_tmp(&self) -> Result<String, Failure> {
        let own = self.variables.variable("ansible_remote_tmp")?.map(|folder| folder.to_string());
        Ok(own.or_else(|| self.settings.modules.remote_tmp.clone()).unwrap_or_else(|| "~/.ansible/tmp".into()))
    }
}
