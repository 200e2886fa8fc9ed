//! The private folder of a run's control sockets, and the janitor that clears it however the run ends.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::process::{Child, Command};

/// Its input closes when the controller is gone, even by SIGKILL.
const JANITOR: &str = r#"read -r _
for socket in "$1"/*; do [ -S "$socket" ] && ssh -F /dev/null -S "$socket" -O exit host; done
rm -rf "$1""#;

pub const PASSWORD_VARIABLE: &str = "QUORATE_SSH_PASSWORD";
/// A socket's path may have about 100 bytes, and `ssh` needs some for a temporary name.
const LONGEST_PARENT: usize = 50;

pub struct Sockets {
    folder: PathBuf,
    count: AtomicU64,
    janitor: parking_lot::Mutex<Option<Child>>,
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

        // The password answers neither "is this the right host key?" nor a key's passphrase.
        let askpass = format!(
            "#!/bin/sh\ncase $1 in *yes/no* | *passphrase*) exit 1 ;; esac\nprintf '%s\\n' \"${PASSWORD_VARIABLE}\"\n"
        );
        fs_err::write(folder.path().join("askpass"), askpass)?;
        fs_err::set_permissions(folder.path().join("askpass"), private())?;

        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR, "quorate-janitor"]).arg(folder.path()).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { folder: folder.keep(), count: AtomicU64::new(0), janitor: Some(janitor).into() })
    }

    pub fn next(&self) -> PathBuf {
        self.folder.join(self.count.fetch_add(1, Ordering::Relaxed).to_string())
    }

    /// The program that gives `ssh` the password in [`PASSWORD_VARIABLE`].
    pub fn askpass(&self) -> PathBuf {
        self.folder.join("askpass")
    }

    pub async fn close(&self) {
        let janitor = self.janitor.lock().take();
        if let Some(mut janitor) = janitor {
            // Waiting closes its input first.
            let _ = janitor.wait().await;
        }
    }
}
