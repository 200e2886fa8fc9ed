//! An `ssh-agent` of our own for a key that is given as text, so that the key is never in a file.

use std::io;
use std::path::Path;

use tokio::io::AsyncReadExt;
use tokio::process::Command;

use super::KeyText;
use super::channel::{Channel, Remarks};
use super::sockets::PASSPHRASE_VARIABLE;

const KEY_VARIABLE: &str = "QUORATE_SSH_KEY";

/// The input closes when the controller is gone, even by SIGKILL.
const KEEPER: &str = r#"key=$QUORATE_SSH_KEY; unset QUORATE_SSH_KEY SSH_AGENT_PID
eval "$(unset QUORATE_SSH_PASSPHRASE; ssh-agent -s -a "$1")" >/dev/null; [ -n "$SSH_AGENT_PID" ] || exit
trap 'kill "$SSH_AGENT_PID"' EXIT; trap 'exit 1' PIPE
printf '%s\n' "$key" | ssh-add -q - && ssh-add -L >"$1.pub" && echo && read -r _"#;

pub struct KeyAgent {
    /// Make `ssh` use this key alone.
    pub arguments: Vec<String>,
    _keeper: Channel,
}

impl KeyAgent {
    pub async fn start(key: &KeyText, socket: &Path, askpass: &Path) -> io::Result<Self> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER, "quorate-key"]).arg(socket).process_group(0);
        keeper.env(KEY_VARIABLE, key.text.expose().replace("\r\n", "\n").trim());
        keeper.env(PASSPHRASE_VARIABLE, key.passphrase.as_ref().map_or("", |passphrase| passphrase.expose()));
        let (_, mut channel) = Channel::spawn(keeper.env("SSH_ASKPASS", askpass).env("SSH_ASKPASS_REQUIRE", "force"))?;
        if channel.output.read_u8().await.is_err() {
            let mut remarks = Remarks::default();
            remarks.read_from(&mut channel.errors).await;
            let said = Some(remarks.last_lines()).filter(|said| !said.is_empty());
            let reason = said.as_deref().unwrap_or("ansible_private_key_passphrase is missing or wrong");
            return Err(io::Error::other(format!("cannot use the key in ansible_private_key: {reason}")));
        }
        let socket = socket.display();
        let arguments =
            vec![format!("-oIdentityAgent=\"{socket}\""), format!("-i{socket}.pub"), "-oIdentitiesOnly=yes".into()];
        Ok(Self { arguments, _keeper: channel })
    }
}
