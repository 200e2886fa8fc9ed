//! One login, by the system's `ssh`. Its own session is the first channel, which saves a round trip
//! and ties its life to ours; further channels go through its control socket.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use openssh::{Session, Stdio};
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::{Child, Command};
use tokio::time::timeout;

use super::SshTarget;
use super::channel::Channel;
use super::sockets::{PASSWORD_VARIABLE, Sockets};

/// The status by which `ssh` tells its own failure from its command's.
const SSH_FAILED: i32 = 255;
const EXIT_TIME: Duration = Duration::from_secs(2);
/// For start-up files and `sudo`, after the connection itself.
pub const LOGIN_TIME: Duration = Duration::from_secs(50);
const TIME_TO_TYPE: Duration = Duration::from_secs(600);

/// `ssh` takes the first value that it sees. These come before the user's arguments,
const FORCED: &[&str] = &["ControlMaster=yes", "ControlPersist=no", "RemoteCommand=none"];
/// and these after them. A host that stops answering is given up after a minute. At another level of logging, `ssh`
/// would keep the reason for a failure to itself, or bury it.
const DEFAULTS: &[&str] = &["ServerAliveInterval=15", "ServerAliveCountMax=3", "LogLevel=INFO"];

pub struct Login {
    master: Child,
    session: Arc<Session>,
}

impl Login {
    /// Returns at once. Whether the login worked shows on the channel.
    pub fn start(target: &SshTarget, sockets: &Sockets, command: &str) -> io::Result<(Self, Channel)> {
        let (socket, program) = (sockets.next(), target.executable.as_deref().unwrap_or("ssh"));
        let may_prompt = may_prompt(target);
        // Ctrl-C must not cut the connection under tasks that are given time to end.
        let mut ssh = Command::new(if may_prompt { "/bin/sh" } else { program });
        if may_prompt {
            ssh.args(["-c", r#"trap '' INT; exec "$0" "$@""#, program]);
        } else {
            ssh.process_group(0);
        }
        if let Some(password) = &target.password {
            ssh.env("SSH_ASKPASS", sockets.askpass()).env("SSH_ASKPASS_REQUIRE", "force");
            ssh.env(PASSWORD_VARIABLE, password.expose());
        }
        let arguments = arguments(target, &socket, may_prompt);
        tracing::debug!(program, ?arguments, command, "logging in");
        let (master, channel) = Channel::spawn(ssh.args(arguments).arg(command).kill_on_drop(true))
            .map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
        Ok((Self { master, session: Arc::new(Session::resume_mux(socket.into(), None)) }, channel))
    }

    pub async fn channel(&self, command: &str) -> io::Result<Channel> {
        let mut remote = self.session.clone().arc_raw_command(command);
        remote.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = remote.spawn().await.map_err(io::Error::other)?;
        let channel = Channel::new(child.stdin().take(), child.stdout().take(), child.stderr().take())?;
        Ok(Channel { anchor: Box::new(child), ..channel })
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.master.try_wait(), Ok(None))
    }

    /// After the first channel has closed early: whether that was the connection's fault.
    pub async fn failed_to_connect(&mut self) -> bool {
        let ended = timeout(EXIT_TIME, self.master.wait()).await;
        matches!(ended, Ok(Ok(status)) if status.code().is_none_or(|code| code == SSH_FAILED))
    }

    pub async fn close(mut self) {
        if let Some(pid) = self.master.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // Asked politely, `ssh` removes its socket and ends its proxy. Dropping it kills it.
            let _ = kill_process(pid, Signal::TERM);
            let _ = timeout(EXIT_TIME, self.master.wait()).await;
        }
    }
}

/// How long a login may be silent.
pub fn patience(target: &SshTarget) -> Duration {
    target.connect_timeout.saturating_add(if may_prompt(target) { TIME_TO_TYPE } else { LOGIN_TIME })
}

/// For a new host key or a key's passphrase.
fn may_prompt(target: &SshTarget) -> bool {
    target.password.is_none() && io::stdin().is_terminal()
}

/// Whether a server hung up before its greeting, and nothing else went wrong. A jump host does that
/// past its `MaxStartups`, which a whole batch logging in at once soon reaches.
pub fn was_turned_away(said: &str) -> bool {
    const HANG_UPS: [&str; 3] = ["_exchange_identification: ", "Connection closed by ", "Connection reset by "];
    said.contains(HANG_UPS[0]) && said.lines().all(|line| HANG_UPS.iter().any(|phrase| line.contains(phrase)))
}

pub fn explain(said: &str) -> String {
    let advice = if said.contains("Host key for") && said.contains("has changed") {
        "\nThe host key has changed. If the host was reinstalled, remove the old key with `ssh-keygen -R`."
    } else if said.contains("Host key verification failed") {
        "\nThe host key is not known. Check it and add it to known_hosts, as logging in once with `ssh` does."
    } else if said.is_empty() {
        "it gave no reason, as with `-q` among its arguments."
    } else {
        ""
    };
    format!("Failed to connect to the host via ssh: {said}{advice}")
}

fn arguments(target: &SshTarget, socket: &Path, may_prompt: bool) -> Vec<String> {
    let mut words: Vec<String> = FORCED.iter().map(|option| format!("-o{option}")).collect();
    let mut flag =
        |flag: &str, value: Option<String>| words.extend(value.into_iter().flat_map(|value| [flag.into(), value]));
    flag("-p", target.port.map(|port| port.to_string()));
    flag("-l", target.user.clone());
    flag("-i", target.private_key.as_ref().map(|path| path.display().to_string()));
    words.extend(target.arguments.iter().cloned());

    let connect_timeout = format!("ConnectTimeout={}", target.connect_timeout.as_secs().max(1));
    let mut options = [DEFAULTS, &[&connect_timeout]].concat();
    if !target.check_host_key {
        options.push("StrictHostKeyChecking=no");
    }
    match target.password {
        // The count also limits the tries at a key's passphrase, so it is set only here.
        Some(_) => options.extend(["BatchMode=no", "NumberOfPasswordPrompts=1"]),
        None if may_prompt => options.extend(["PasswordAuthentication=no", "KbdInteractiveAuthentication=no"]),
        None => options.push("BatchMode=yes"),
    }
    words.extend(options.iter().map(|option| format!("-o{option}")));
    // Of these flags the last one counts. A terminal would mangle the protocol.
    words.extend(["-T".into(), "-S".into(), socket.display().to_string(), "--".into(), target.address.clone()]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(address: &str, arguments: &[&str]) -> SshTarget {
        SshTarget {
            address: address.into(),
            port: Some(2222),
            user: Some("deploy".into()),
            private_key: None,
            key_text: None,
            password: None,
            executable: None,
            arguments: arguments.iter().map(|word| word.to_string()).collect(),
            check_host_key: true,
            connect_timeout: Duration::from_secs(7),
        }
    }

    /// `ssh -G` prints the settings that it would use, and connects to nothing.
    #[test]
    fn ssh_reads_our_control_settings_and_the_users_other_ones() {
        let theirs =
            ["-oControlPersist=60s", "-oControlPath=/theirs", "-oControlMaster=auto", "-tt", "-oServerAliveInterval=3"];
        let words = arguments(&target("node.test", &theirs), Path::new("/ours"), false);
        let output = std::process::Command::new("ssh").args(["-G", "-F", "/dev/null"]).args(words).output().unwrap();
        let settings = String::from_utf8(output.stdout).unwrap();
        for expected in [
            "controlpersist no",
            "controlpath /ours",
            "controlmaster true",
            "requesttty false",
            "serveraliveinterval 3",
            "stricthostkeychecking ask",
            "batchmode yes",
            "connecttimeout 7",
            "port 2222",
            "user deploy",
        ] {
            assert!(settings.lines().any(|line| line == expected), "{expected} is not in:\n{settings}");
        }
    }

    #[test]
    fn only_a_bare_hang_up_is_tried_again() {
        let hang_up =
            "kex_exchange_identification: Connection closed by remote host\nConnection closed by UNKNOWN port 65535";
        assert!(was_turned_away(hang_up));
        assert!(!was_turned_away(&format!("me@jump: Permission denied (publickey).\n{hang_up}")));
        assert!(!was_turned_away("Connection closed by 192.0.2.1 port 22"));
    }

    #[test]
    fn an_address_is_never_an_option() {
        let words = arguments(&target("-oProxyCommand=x", &[]), Path::new("/ours"), false);
        assert_eq!(words[words.len() - 2..], ["--", "-oProxyCommand=x"]);
    }
}
