//! How a host is reached: variables win over keywords, and keywords over flags and settings.

use std::time::Duration;

use super::task::Assignment;
use crate::files;
use crate::host::{DockerTarget, Escalation, KeyText, Method, Secret, SshTarget, Target, Transport};
use crate::playbook::Scope;
use crate::settings::{ConnectionDefaults, Settings};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::vars::View;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Login<'a> {
    pub assignment: &'a Assignment,
    pub host: &'a str,
    /// The variables of the host that is reached, which for a delegate are not the task's.
    pub view: &'a View,
    pub own: &'a Templar,
    pub keywords: &'a Templar,
}

impl Login<'_> {
    pub fn target(&self) -> Result<Target, Diagnostic> {
        let transport = self.transport()?;
        let is_login_user = |wanted: &Escalation| match &transport {
            Transport::Ssh(ssh) => ssh.user.as_ref() == Some(&wanted.user),
            Transport::Docker(docker) => docker.user.as_ref() == Some(&wanted.user),
            Transport::Local { .. } => wanted.user == "root" && rustix::process::geteuid().is_root(),
        };
        Ok(Target { escalation: self.escalation()?.filter(|wanted| !is_login_user(wanted)), transport })
    }

    pub fn transport(&self) -> Result<Transport, Diagnostic> {
        let name = self.connection()?;
        if let Some(shell) = self.text(&["ansible_shell_type"], None, &None)?.filter(|shell| is_windows_shell(shell)) {
            return Err(Diagnostic::new(format!(
                "the shell '{shell}' is for Windows hosts, which Quorate does not manage"
            )));
        }
        match Carrier::named(&name) {
            Some(Carrier::Ssh) => Ok(Transport::Ssh(Box::new(self.ssh()?))),
            Some(Carrier::Docker) => Ok(Transport::Docker(Box::new(self.docker()?))),
            Some(Carrier::Local) => Ok(Transport::Local { directory: self.assignment.folder.clone() }),
            None => Err(Diagnostic::new(format!("Quorate has no connection '{name}', and runs no connection plugins"))
                .help("use ssh, local or docker")
                .suggest(&name, ["ssh", "local", "docker"])),
        }
    }

    fn connection(&self) -> Result<String, Diagnostic> {
        let own = self.text(&["ansible_connection"], Some("connection"), &None)?;
        Ok(own.unwrap_or_else(|| self.defaults().transport().to_owned()))
    }

    /// For a label: where SSH goes, if that is not the host's name.
    pub fn other_address(&self) -> Option<String> {
        let Carrier::Ssh = Carrier::named(&self.connection().ok()?)? else { return None };
        self.ssh_address().ok()?.filter(|address| address != self.host)
    }

    fn ssh_address(&self) -> Result<Option<String>, Diagnostic> {
        self.text(&["ansible_ssh_host", "ansible_host"], None, &None)
    }

    fn ssh(&self) -> Result<SshTarget, Diagnostic> {
        let defaults = self.defaults();
        self.refuse("ansible_ssh_pkcs11_provider")?;
        let key_text = self.secret(&["ansible_ssh_private_key", "ansible_private_key"], &defaults.key_text)?;
        let passphrases = ["ansible_ssh_private_key_passphrase", "ansible_private_key_passphrase"];
        let passphrase = self.secret(&passphrases, &defaults.key_passphrase)?;
        let sources = [
            ("ansible_ssh_args", &defaults.ssh_args),
            ("ansible_ssh_common_args", &defaults.ssh_common_args),
            ("ansible_ssh_extra_args", &defaults.ssh_extra_args),
        ];
        let mut arguments = Vec::new();
        for (name, default) in sources {
            arguments.extend(words(name, self.text(&[name], None, default)?)?.unwrap_or_default());
        }
        let port = |value: &Value| u16::try_from(value.to_int()?).ok();
        let key = self.text(&["ansible_ssh_private_key_file", "ansible_private_key_file"], None, &None)?;
        let passwords = ["ansible_ssh_password", "ansible_ssh_pass", "ansible_password"];
        let checking = ["ansible_ssh_host_key_checking", "ansible_host_key_checking"];
        let timeout =
            self.typed(&["ansible_ssh_timeout", "ansible_timeout"], None, "a number of seconds", Value::to_duration)?;
        Ok(SshTarget {
            address: self.ssh_address()?.unwrap_or_else(|| self.host.to_owned()),
            port: self
                .typed(&["ansible_ssh_port", "ansible_port"], Some("port"), "a port number", port)?
                .or(defaults.port),
            user: self.text(&["ansible_ssh_user", "ansible_user"], Some("remote_user"), &defaults.user)?,
            private_key: key.as_deref().map(files::expand_home).or(defaults.private_key.clone()),
            key_text: key_text.map(|text| KeyText { text, passphrase }),
            password: self.secret(&passwords, &defaults.password)?,
            executable: self.text(&["ansible_ssh_executable"], None, &defaults.ssh_executable)?,
            arguments,
            check_host_key: self
                .typed(&checking, None, "a boolean", Value::to_bool)?
                .or(defaults.host_key_checking)
                .unwrap_or(true),
            connect_timeout: timeout.or(defaults.timeout).unwrap_or(CONNECT_TIMEOUT),
        })
    }

    fn docker(&self) -> Result<DockerTarget, Diagnostic> {
        let defaults = &self.defaults().docker;
        let assignments = |variables: &Value| {
            let assignment = |(name, value): (&Value, &Value)| {
                Some(Secret::unmasked(format!("{}={}", crate::vars::check_name(name).ok()?, value.as_str()?)))
            };
            variables.as_map()?.iter().map(assignment).collect()
        };
        let environment = self.typed(&["ansible_docker_extra_env"], None, "a mapping of names to text", assignments)?;
        let privileged = self.typed(&["ansible_docker_privileged"], None, "a boolean", Value::to_bool)?;
        let container = self.text(&["ansible_docker_host", "ansible_host"], None, &None)?;
        let arguments = self.text(&["ansible_docker_extra_args"], None, &defaults.arguments)?;
        let timeout = self.typed(&["ansible_docker_timeout"], None, "a number of seconds", Value::to_duration)?;
        Ok(DockerTarget {
            connect_timeout: timeout.or(defaults.timeout).or(self.defaults().timeout).unwrap_or(CONNECT_TIMEOUT),
            container: container.unwrap_or_else(|| self.host.to_owned()),
            user: self.text(&["ansible_docker_user", "ansible_user"], Some("remote_user"), &self.defaults().user)?,
            directory: self.text(&["ansible_docker_working_dir"], None, &defaults.directory)?,
            environment: environment.unwrap_or_default(),
            privileged: privileged.unwrap_or(defaults.privileged),
            arguments: words("ansible_docker_extra_args", arguments)?.unwrap_or_default(),
        })
    }

    fn escalation(&self) -> Result<Option<Escalation>, Diagnostic> {
        let defaults = self.defaults();
        if !self.typed(&["ansible_become"], Some("become"), "a boolean", Value::to_bool)?.unwrap_or(defaults.escalate) {
            return Ok(None);
        }
        let method = self.text(&["ansible_become_method"], Some("become_method"), &defaults.become_method)?;
        let name = method.as_deref().unwrap_or("sudo");
        let method = become_method(name).ok_or_else(|| {
            Diagnostic::new(format!("Quorate has no become method '{name}'"))
                .help("use sudo, su or doas")
                .suggest(name, ["sudo", "su", "doas"])
        })?;
        if method == Method::Sudo {
            self.refuse("ansible_sudo_chdir")?;
        }
        let configured = match method {
            Method::Sudo => &defaults.sudo,
            Method::Su => &defaults.su,
            Method::Doas => &defaults.doas,
        };
        let user = defaults.become_user.clone().or(configured.user.clone());
        let password = defaults.become_password.clone().or(configured.password.clone());
        // Such as `ansible_su_user`, which wins over `ansible_become_user`.
        let setting = |ending: &str, default| {
            let (own, keyword) = (format!("ansible_{}_{ending}", method.name()), format!("become_{ending}"));
            self.text(&[&own, &format!("ansible_{keyword}")], Some(&keyword), default)
        };
        let passwords = [&format!("ansible_{}_pass", method.name()), "ansible_become_pass", "ansible_become_password"];
        Ok(Some(Escalation {
            method,
            user: setting("user", &user)?.unwrap_or("root".into()),
            password: self.secret(&passwords, &password)?,
            executable: setting("exe", &configured.executable)?,
            flags: words("become_flags", setting("flags", &configured.flags)?)?,
        }))
    }

    fn defaults(&self) -> &ConnectionDefaults {
        &self.assignment.context.settings.connection
    }

    /// The first of these variables that the user has set. A host's facts are not asked.
    fn variable<'n>(&self, names: &[&'n str]) -> Result<Option<(&'n str, Value)>, Diagnostic> {
        for (name, written) in names.iter().filter_map(|name| Some((*name, self.view.layers().declared(name)?))) {
            let served = self.view.templar_of_served(name);
            let value =
                served.as_ref().unwrap_or(self.own).render_optional(written).map_err(|error| error.diagnostic)?;
            if let Some(value) = value.filter(|value| !value.is_null()) {
                return Ok(Some((name, value)));
            }
        }
        Ok(None)
    }

    fn typed<T>(
        &self,
        names: &[&str],
        keyword: Option<&str>,
        wanted: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        match (self.variable(names)?, keyword) {
            (Some((name, value)), _) => convert(&value)
                .map(Some)
                .ok_or_else(|| Diagnostic::new(format!("'{name}' of {} must be {wanted}", self.host))),
            (None, Some(keyword)) => self.assignment.task.scope.get(keyword, self.keywords, wanted, convert),
            (None, None) => Ok(None),
        }
    }

    /// For a variable without which the task would do something else.
    fn refuse(&self, name: &str) -> Result<(), Diagnostic> {
        match self.text(&[name], None, &None)? {
            Some(_) => {
                Err(Diagnostic::new(format!("the variable {name} is not supported"))
                    .help("remove it to run without it"))
            }
            None => Ok(()),
        }
    }

    fn secret(&self, names: &[&str], default: &Option<String>) -> Result<Option<Secret>, Diagnostic> {
        Ok(self.text(names, None, default)?.map(Secret::new))
    }

    /// Empty text switches a default off.
    fn text(
        &self,
        names: &[&str],
        keyword: Option<&str>,
        default: &Option<String>,
    ) -> Result<Option<String>, Diagnostic> {
        let text = self.typed(names, keyword, "text", |value| Some(value.to_string()))?;
        Ok(text.or_else(|| default.clone()).filter(|text| !text.is_empty()))
    }
}

enum Carrier {
    Ssh,
    Docker,
    Local,
}

impl Carrier {
    fn named(name: &str) -> Option<Self> {
        match short(name) {
            "ssh" | "smart" => Some(Self::Ssh),
            "docker" | "community.docker.docker" | "community.general.docker" => Some(Self::Docker),
            "local" => Some(Self::Local),
            _ => None,
        }
    }
}

fn become_method(name: &str) -> Option<Method> {
    match short(name) {
        "sudo" => Some(Method::Sudo),
        "su" => Some(Method::Su),
        "doas" | "community.general.doas" => Some(Method::Doas),
        _ => None,
    }
}

pub fn has_connection(name: &str) -> bool {
    Carrier::named(name).is_some()
}

pub fn has_become_method(name: &str) -> bool {
    become_method(name).is_some()
}

pub fn is_windows_shell(name: &str) -> bool {
    matches!(short(name), "powershell" | "cmd")
}

fn short(plugin: &str) -> &str {
    plugin.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.")
}

fn words(name: &str, text: Option<String>) -> Result<Option<Vec<String>>, Diagnostic> {
    text.map(|text| shlex::split(&text).ok_or_else(|| Diagnostic::new(format!("'{name}' has an unbalanced quote"))))
        .transpose()
}

/// Lets a template read `ansible_user` and its like when a flag or a keyword has set them.
pub fn implied_variables(scope: &Scope, settings: &Settings) -> Map {
    let defaults = &settings.connection;
    // A template here may itself read the variable that it would define.
    let keyword = |name| scope.written(name).last().map(|(value, _)| value.clone()).filter(Value::is_literal);
    let implied = [
        (&["ansible_connection"][..], keyword("connection").unwrap_or(defaults.transport().into())),
        (&["environment"], scope.written("environment").flat_map(|(value, _)| value.one_or_many()).collect()),
        (&["ansible_timeout", "ansible_ssh_timeout"], defaults.timeout.unwrap_or(CONNECT_TIMEOUT).as_secs().into()),
        (&["ansible_pipelining", "ansible_ssh_pipelining"], defaults.pipelining.into()),
        (&["ansible_shell_executable"], defaults.shell.as_deref().unwrap_or("/bin/sh").into()),
        (&["ansible_ssh_use_tty"], defaults.use_terminal.into()),
        (&["ansible_module_compression"], "ZIP_DEFLATED".into()),
        (&["ansible_async_dir"], settings.async_dir.clone().into()),
        (&["ansible_user", "ansible_ssh_user"], keyword("remote_user").unwrap_or(defaults.user.clone().into())),
        // As in Ansible, not the keyword.
        (&["ansible_port", "ansible_ssh_port"], defaults.port.into()),
        (&["ansible_private_key_file", "ansible_ssh_private_key_file"], defaults.private_key.clone().into()),
    ];
    implied
        .iter()
        .filter(|(_, value)| !value.is_null())
        .flat_map(|(names, value)| names.iter().map(move |name| (*name, value)))
        .collect()
}
