//! The private folder of a run's control sockets, and the janitor that clears it however the run ends.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::process::{Child, Command};

use super::key_agent::KeyAgent;
use super::{KeyText, SshTarget};

/// Its input closes when the controller is gone, even by SIGKILL.
const JANITOR: &str = r#"read -r _
for socket in "$1"/*; do [ ! -e "$socket.pub" ] && [ -S "$socket" ] && ssh -F /dev/null -S "$socket" -O exit host; done
rm -rf "$1""#;

pub const PASSWORD_VARIABLE: &str = "QUORATE_SSH_PASSWORD";
pub const PASSPHRASE_VARIABLE: &str = "QUORATE_SSH_PASSPHRASE";
/// A socket's path may have about 100 bytes, and `ssh` needs some for a temporary name.
const LONGEST_PARENT: usize = 50;

pub struct Sockets {
    folder: PathBuf,
    count: AtomicU64,
    janitor: parking_lot::Mutex<Option<Child>>,
    key_agents: tokio::sync::Mutex<HashMap<KeyText, KeyAgent>>,
}

impl Sockets {
    pub fn create() -> io::Result<Self> {
        super::allow_many_open_files();
        let usable = |path: &PathBuf| {
            path.to_str().is_some_and(|text| text.len() <= LONGEST_PARENT && !text.contains(['%', '$']))
        };
        let parent = Some(std::env::temp_dir()).filter(usable).unwrap_or_else(|| "/tmp".into());
        let private = || std::fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("quorate-ssh-").permissions(private()).tempdir_in(parent)?;

        // The password answers neither "is this the right host key?", nor a key's passphrase, nor a token's PIN.
        let askpass = format!(
            r#"#!/bin/sh
case $1 in
'Enter passphrase for (stdin)'*) printf '%s\n' "${PASSPHRASE_VARIABLE}" ;;
*yes/no* | *passphrase* | 'Enter PIN'*) exit 1 ;;
*) printf '%s\n' "${PASSWORD_VARIABLE}" ;;
esac
"#
        );
        fs_err::write(folder.path().join("askpass"), askpass)?;
        fs_err::set_permissions(folder.path().join("askpass"), private())?;

        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR, "quorate-janitor"]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self {
            folder: folder.keep(),
            count: AtomicU64::new(0),
            janitor: Some(janitor).into(),
            key_agents: Default::default(),
        })
    }

    /// The target, with the arguments that lead `ssh` to a key that was given as text.
    pub async fn with_key(&self, target: &SshTarget) -> io::Result<SshTarget> {
        let Some(key) = &target.key_text else { return Ok(target.clone()) };
        let mut agents = self.key_agents.lock().await;
        if !agents.contains_key(key) {
            agents.insert(key.clone(), KeyAgent::start(key, &self.next(), &self.askpass()).await?);
        }
        let arguments = [&agents[key].arguments[..], &target.arguments].concat();
        Ok(SshTarget { arguments, private_key: None, ..target.clone() })
    }

    pub fn next(&self) -> PathBuf {
        self.folder.join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// The program that gives `ssh` the password in [`PASSWORD_VARIABLE`].
    pub fn askpass(&self) -> PathBuf {
        self.folder.join("askpass")
    }

    pub async fn close(&self) {
        self.key_agents.lock().await.clear();
        let janitor = self.janitor.lock().take();
        if let Some(mut janitor) = janitor {
            // Waiting closes its input first.
            let _ = janitor.wait().await;
        }
    }
}
