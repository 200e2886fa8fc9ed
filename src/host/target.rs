//! How to reach a machine, and as whom. Equal targets share a connection.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::secrets;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub transport: Transport,
    pub escalation: Option<Escalation>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Transport {
    /// Relative paths and processes start in `directory`, which for Ansible is the playbook's.
    Local {
        directory: PathBuf,
    },
    Ssh(Box<SshTarget>),
    Docker(Box<DockerTarget>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DockerTarget {
    pub container: String,
    pub user: Option<String>,
    pub directory: Option<String>,
    /// Each is `NAME=value`.
    pub environment: Vec<Secret>,
    pub privileged: bool,
    /// `docker_extra_args`, split into words. They come before `exec`.
    pub arguments: Vec<String>,
    pub connect_timeout: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SshTarget {
    pub address: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    pub private_key: Option<PathBuf>,
    pub key_text: Option<KeyText>,
    pub password: Option<Secret>,
    pub executable: Option<String>,
    /// `ssh_args`, `ssh_common_args` and `ssh_extra_args`, split into words.
    pub arguments: Vec<String>,
    pub check_host_key: bool,
    pub connect_timeout: Duration,
}

/// A private key that is given in a variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyText {
    pub text: Secret,
    pub passphrase: Option<Secret>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Method {
    #[default]
    Sudo,
    Su,
    Doas,
}

impl Method {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sudo => "sudo",
            Self::Su => "su",
            Self::Doas => "doas",
        }
    }
}

/// `become`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Escalation {
    pub method: Method,
    pub user: String,
    pub password: Option<Secret>,
    pub executable: Option<String>,
    /// Replaces the default flags, split into words.
    pub flags: Option<Vec<String>>,
}

/// Text that no log or message may show. It is serialized in the clear, for the pipe to the keeper of jobs.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub const MASK: &str = secrets::MASK;

    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        secrets::conceal(&text);
        Self(text)
    }

    /// Kept out of logs and command lines, but mostly ordinary text, which output may show.
    pub fn unmasked(text: String) -> Self {
        Self(text)
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(Self::MASK)
    }
}
