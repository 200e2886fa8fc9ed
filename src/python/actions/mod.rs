//! Action plugins. They run in the helper process, and reach their host through Quorate's own connection.

mod description;
mod transfer;

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::json;

use super::helper::Error;
use super::helper::wire::{self, Wire};
use super::modules::{Task, abort};
use super::runtime;
use crate::host::{Host, Process, Target, Transport, Write};
use crate::modules::{self, Arguments, Failure, FailureKind, Module};
use crate::value::{Map, Value, bytes_from_text, text_from_bytes};
use crate::{expect_reply, map};

/// Plugins call these for small chores. No action plugin of Ansible's changes their meaning, so the native ones can
/// stand in, and the host needs no Python for them.
const CHORES: [&str; 6] = ["command", "file", "ping", "slurp", "stat", "tempfile"];

#[derive(Deserialize)]
struct ModuleCall {
    name: String,
    arguments: Wire,
    environment: Arc<[(String, String)]>,
    check_mode: bool,
    diff_mode: bool,
    /// The plugin's temporary folder on the host.
    folder: Option<String>,
    in_background: bool,
    /// The plugin has put a local connection in the place of the task's, as `synchronize` does.
    on_controller: bool,
    ignore_unknown: bool,
}

#[derive(Deserialize)]
struct Transfer {
    source: PathBuf,
    destination: PathBuf,
}

impl Task<'_> {
    pub(super) async fn run_action(&self, plugin: &str, name: &str, arguments: &Map) -> Result<Map, Failure> {
        let templar = self.surroundings.templar();
        let bridge = &Mutex::new(templar.bridge());
        let serve = |question: String, arguments: Wire| async move {
            if question == "delegate" {
                return Ok(wire::encode_map(&self.delegate_variables()));
            }
            match self.on_host(&question, &arguments).await {
                Ok(None) => bridge.lock().serve(&question, arguments),
                Ok(Some(value)) => Ok(json!({ "value": value })),
                Err(failure) if failure.kind == FailureKind::Unreachable => Ok(json!({ "lost": failure.message })),
                Err(failure) => Err(Error::new(failure)),
            }
        };
        let request = self.describe(plugin, name, arguments)?;
        let result = templar.helper().ask_async("actions.run", request, serve).await;
        let failed = |error: Error| Failure::new(crate::source::Diagnostic::from(error).to_string()).aborting();
        match wire::decode(&result.map_err(failed)?).map_err(failed)? {
            // A plugin may hand on a variable that is still encrypted.
            values @ Value::Map(_) => Ok(templar.render(&values)?.as_map().cloned().unwrap_or_default()),
            other => Err(Failure::new(format!("the action plugin {plugin} returned a {}", other.type_name()))),
        }
    }

    /// `None` if the question is about something else.
    async fn on_host(&self, question: &str, arguments: &Wire) -> Result<Option<Wire>, Failure> {
        Ok(Some(match question {
            "module" => wire::encode_map(&self.module_for_action(wire::typed(arguments).map_err(abort)?).await?),
            "command" => self.command(arguments).await?,
            "put" | "fetch" => {
                let Transfer { source, destination } = wire::typed(arguments).map_err(abort)?;
                let (host, controller) = (self.account(false).await?, self.surroundings.controller().await?);
                let (from, to) = if question == "put" { (controller, host) } else { (host, controller) };
                transfer::copy(from.observer(), &source, &to, &destination, question == "put").await?;
                Wire::Null
            }
            "reset" => {
                self.surroundings.disconnect().await;
                Wire::Null
            }
            _ => return Ok(None),
        }))
    }

    /// Without the task's `environment`, which a plugin puts into its command itself.
    async fn account(&self, escalate: bool) -> Result<Host, Failure> {
        let escalation = self.target.escalation.clone().filter(|_| escalate);
        Ok(self.pool.host(&Target { transport: self.target.transport.clone(), escalation }).await?)
    }

    async fn command(&self, arguments: &Wire) -> Result<Wire, Failure> {
        let text = |name| wire::decode(&arguments[name]).map(|text| text.as_str().unwrap_or_default().to_owned());
        let (line, input) = (text("line").map_err(abort)?, text("input").map_err(abort)?);
        let process = Process { stdin: bytes_from_text(&input), ..Process::new(["/bin/sh", "-c", &line]) };
        let host = self.account(arguments["escalate"] == true).await?;
        let output = expect_reply!(host.write(Write::Run(process)).await?, Output)?;
        Ok(json!([output.status, text_from_bytes(&output.stdout), text_from_bytes(&output.stderr)]))
    }

    async fn module_for_action(&self, call: ModuleCall) -> Result<Map, Failure> {
        let given = self.surroundings.templar().render(&wire::decode(&call.arguments).map_err(abort)?)?;
        let arguments = given.as_map().cloned().unwrap_or_default();
        if let Some((module, arguments)) = self.native_chore(&call, &arguments) {
            return Ok((self.as_map)(module.call(&arguments, self.surroundings).await));
        }
        let inner = map! { "tmpdir" => call.folder, "ignore_unknown_opts" => call.ignore_unknown };
        let mut task = Task {
            environment: call.environment,
            check_mode: call.check_mode,
            diff_mode: call.diff_mode,
            background: self.background.clone().filter(|_| call.in_background),
            ..self.clone()
        };
        if call.on_controller {
            let python = runtime::find(self.settings)?.python.clone();
            task.target = Target { transport: Transport::Local { directory: self.folder.into() }, escalation: None };
            task.variables = self.variables.with(map! { "ansible_python_interpreter" => python });
        }
        task.run_module(&call.name, &self.find(&call.name).await?, &arguments, &inner).await
    }

    fn native_chore(&self, call: &ModuleCall, given: &Map) -> Option<(&'static Module, Map)> {
        let is_as_the_task = !(call.on_controller || call.in_background || call.diff_mode)
            && (call.check_mode, &call.environment) == (self.check_mode, &self.environment);
        let is_builtin =
            self.library.module(&call.name).is_none() && (call.name.contains('.') || self.collections.is_empty());
        let module = modules::find(&call.name).filter(|module| CHORES.contains(&module.short_name()))?;
        let is_known = |name: &Value| module.parameters().any(|parameter| parameter.answers_to(&name.to_string()));
        let arguments: Map = given.iter().filter(|(name, _)| !call.ignore_unknown || is_known(name)).collect();
        let is_native = !module.needs_python(&arguments) && Arguments::validate(module, &arguments).is_ok();
        (is_as_the_task && is_builtin && is_native).then_some((module, arguments))
    }
}
