//! A task and its login, under the names that Ansible's objects have for them.

use serde_json::json;

use crate::host::{Secret, Transport};
use crate::modules::{Failure, Form, Module};
use crate::python::helper::wire::{self, Wire};
use crate::python::modules::Task;
use crate::value::{Map, Value, is_written_by_user};

impl Task<'_> {
    /// The arguments of `run` in `quorate_helper/actions.py`.
    pub(super) fn describe(&self, plugin: &str, name: &str, arguments: &Map) -> Result<Wire, Failure> {
        let templar = self.surroundings.templar();
        let text = |name| Ok::<_, Failure>(templar.variable(name)?.map(|value| value.to_string()));
        let escalation = self.target.escalation.as_ref();
        let environment: Map = self.environment.iter().cloned().collect();
        let shared = json!({
            "check_mode": self.check_mode,
            "diff": self.diff_mode,
            "no_log": self.no_log,
            "become": escalation.is_some(),
            "become_user": escalation.map(|escalation| &escalation.user),
            "become_method": escalation.map(|escalation| escalation.method.name()),
        });
        let keywords = json!({
            "action": name,
            "args": marking_own_text(&arguments.clone().into()),
            "environment": [wire::encode_map(&environment)],
            "collections": self.collections,
            "delegate_to": self.delegated.then(|| self.surroundings.host_name()),
            "run_once": self.run_once,
            "async_val": self.background.as_ref().map_or(0, |(_, lifetime)| lifetime.as_secs()),
        });
        let (context, login) = self.login()?;
        let with_shared = |own: Wire| -> Wire {
            [&shared, &own]
                .into_iter()
                .filter_map(Wire::as_object)
                .flatten()
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect()
        };
        Ok(json!({
            "plugin": plugin,
            "keywords": with_shared(keywords),
            "context": with_shared(context),
            "login": login,
            "remote_tmp": self.remote_tmp()?,
            "folder": self.folder.to_string_lossy(),
            "search_path": templar.variables().search_path().iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
            "role": text("role_name")?.zip(text("role_path")?),
            "delegated": self.delegated,
            "is_command": Module::foreign(name).form == Form::Command,
        }))
    }

    /// The fields of `PlayContext`, and the options of the connection.
    fn login(&self) -> Result<(Wire, Wire), Failure> {
        let text = |name| Ok::<_, Failure>(self.variables.variable(name)?.map(|value| value.to_string()));
        let defaults = &self.settings.connection;
        let mut context = match &self.target.transport {
            Transport::Local { .. } => json!({ "connection": "local", "remote_addr": "127.0.0.1" }),
            Transport::Docker(docker) => json!({
                "connection": "community.docker.docker",
                "remote_addr": docker.container,
                "remote_user": docker.user,
                "docker_extra_args": text("ansible_docker_extra_args")?,
            }),
            Transport::Ssh(ssh) => json!({
                "connection": "ssh",
                "remote_addr": ssh.address,
                "remote_user": ssh.user,
                "port": ssh.port,
                "password": ssh.password.as_ref().map(Secret::expose),
                "private_key_file": ssh.private_key.as_deref().map(|path| path.to_string_lossy()),
                "timeout": ssh.connect_timeout.as_secs(),
            }),
        };
        context["executable"] = text("ansible_shell_executable")?.unwrap_or("/bin/sh".into()).into();
        let mut login = context.clone();
        (login["host"], login["remote_user"]) = (context["remote_addr"].clone(), context["remote_user"].clone());
        for (option, variable, configured) in [
            ("ssh_args", "ansible_ssh_args", &defaults.ssh_args),
            ("ssh_common_args", "ansible_ssh_common_args", &defaults.ssh_common_args),
            ("ssh_extra_args", "ansible_ssh_extra_args", &defaults.ssh_extra_args),
        ] {
            login[option] = text(variable)?.or(configured.clone()).unwrap_or_default().into();
        }
        Ok((context, login))
    }

    /// `ansible_delegated_vars`: how the delegate is reached, and its facts.
    pub(super) fn delegate_variables(&self) -> Map {
        let names = self.variables.variables().names();
        let wanted = names.iter().filter(|name| name.starts_with("ansible_") || name.starts_with("inventory_hostname"));
        wanted.filter_map(|name| Some((&**name, self.variables.variable(name).ok()??))).collect()
    }
}

/// A plugin may evaluate an argument as an expression only if the user wrote it as it stands.
fn marking_own_text(value: &Value) -> Wire {
    match value {
        Value::Str(text) if is_written_by_user(text) => wire::tagged("template", &**text),
        Value::List(items) => items.iter().map(marking_own_text).collect(),
        Value::Map(map) => {
            wire::mapping(map.iter().map(|(key, value)| (wire::encode(key), marking_own_text(value))).collect())
        }
        other => wire::encode(other),
    }
}
