//! What systemd says of a k3s unit.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use crate::host::{HostError, Observer, Process};
use crate::k3s::role::Role;
use crate::modules::Failure;

const PROPERTIES: &str = "--property=LoadState,ActiveState,SubState,UnitFileState,NeedDaemonReload,NRestarts,\
                          InvocationID,ExecMainStartTimestamp,FragmentPath,DropInPaths,EnvironmentFiles";
const PATIENCE: Duration = Duration::from_secs(30);
const LOG_LINES: &str = "--lines=20";

#[derive(Debug, Clone)]
pub struct Unit {
    pub role: Role,
    active_state: String,
    sub_state: String,
    pub enabled: bool,
    pub needs_reload: bool,
    /// How often systemd has started it again by itself.
    pub restarts: u32,
    /// Differs from one start to the next.
    pub invocation: String,
    pub started: Option<Timestamp>,
    /// The unit's own file, then its drop-ins.
    pub files: Vec<PathBuf>,
    pub environment_files: Vec<PathBuf>,
}

impl Unit {
    /// `None` if the unit is not installed.
    pub async fn find(host: &Observer, role: Role) -> Result<Option<Self>, Failure> {
        Ok(Self::find_all(host, &[role]).await?.pop())
    }

    /// The host's k3s unit, of either role.
    pub async fn find_any(host: &Observer) -> Result<Option<Self>, Failure> {
        let mut units = Self::find_all(host, &[Role::Server, Role::Agent]).await?;
        if units.len() > 1 {
            return Err(Failure::invalid("both k3s.service and k3s-agent.service are installed; remove one"));
        }
        Ok(units.pop())
    }

    async fn find_all(host: &Observer, roles: &[Role]) -> Result<Vec<Self>, Failure> {
        let words = ["systemctl", "show", PROPERTIES].into_iter().chain(roles.iter().map(|role| role.unit()));
        let mut process = Process::new(words).within(PATIENCE);
        process.environment = vec![("TZ".into(), "UTC".into()), ("LC_ALL".into(), "C".into())];
        let output = host.probe_if_installed(process).await?;
        let output = output.ok_or_else(|| Failure::invalid("k3s can be managed only on hosts that run systemd"))?;
        if !output.succeeded() {
            return Err(Failure::new(format!("systemctl does not answer: {}", output.stderr_text().trim())));
        }
        let text = output.stdout_text();
        Ok(roles.iter().zip(text.split("\n\n")).filter_map(|(role, block)| Self::parse(*role, block)).collect())
    }

    fn parse(role: Role, text: &str) -> Option<Self> {
        let properties: HashMap<&str, &str> = text.lines().filter_map(|line| line.split_once('=')).collect();
        let property = |name| properties.get(name).copied().unwrap_or_default();
        // A unit whose file was removed may still be running.
        if property("LoadState") == "not-found" && matches!(property("ActiveState"), "inactive" | "failed") {
            return None;
        }
        let started = jiff::civil::DateTime::strptime("%a %Y-%m-%d %H:%M:%S UTC", property("ExecMainStartTimestamp"));
        let files = std::iter::once(property("FragmentPath")).chain(property("DropInPaths").split(' '));
        let environment_files =
            text.lines().filter_map(|line| line.strip_prefix("EnvironmentFiles=")?.rsplit_once(" (ignore_errors="));
        Some(Self {
            role,
            active_state: property("ActiveState").into(),
            sub_state: property("SubState").into(),
            enabled: property("UnitFileState") == "enabled",
            needs_reload: property("NeedDaemonReload") == "yes",
            restarts: property("NRestarts").parse().unwrap_or(0),
            invocation: property("InvocationID").into(),
            started: started.and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time)).ok(),
            files: files.filter(|path| !path.is_empty()).map(Into::into).collect(),
            environment_files: environment_files.map(|(path, _)| path.into()).collect(),
        })
    }

    /// k3s has told systemd that it is up.
    pub fn is_active(&self) -> bool {
        self.active_state == "active"
    }

    /// Neither up nor on its way there.
    pub fn is_stopped(&self) -> bool {
        matches!(self.active_state.as_str(), "inactive" | "failed")
    }

    pub fn describe(&self) -> String {
        format!("{} {} ({})", self.role.unit(), self.active_state, self.sub_state)
    }

    pub async fn last_log_lines(&self, host: &Observer) -> Result<Vec<String>, HostError> {
        let command = ["journalctl", "--no-pager", "--quiet", "--output=cat", LOG_LINES, "--unit", self.role.unit()];
        let output = host.probe_if_installed(Process::new(command).within(PATIENCE)).await?;
        Ok(output.unwrap_or_default().stdout_text().lines().map(Into::into).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_systemctl_show() {
        let text = "NRestarts=2\nExecMainStartTimestamp=Sat 2027-01-02 07:19:09 UTC\nLoadState=loaded\n\
                    EnvironmentFiles=/etc/default/k3s (ignore_errors=yes)\nEnvironmentFiles=/e (ignore_errors=no)\n\
                    ActiveState=activating\nSubState=auto-restart\nFragmentPath=/u\nDropInPaths=/a /b\n";
        let unit = Unit::parse(Role::Server, text).unwrap();
        assert!(!unit.is_active() && !unit.is_stopped());
        assert_eq!((unit.restarts, unit.started.unwrap().to_string()), (2, "2027-01-02T07:19:09Z".into()));
        assert_eq!(unit.files, ["/u", "/a", "/b"].map(PathBuf::from));
        assert_eq!(unit.environment_files, ["/etc/default/k3s", "/e"].map(PathBuf::from));
        assert!(Unit::parse(Role::Server, "LoadState=not-found\nActiveState=inactive\n").is_none());
    }
}
