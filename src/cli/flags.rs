//! The flags that several commands share.

use std::num::NonZeroUsize;

use clap::{ArgAction, Args};

use crate::settings::Settings;

/// Where hosts, variables and vault passwords come from.
#[derive(Args)]
pub struct InputFlags {
    /// An inventory file, folder or script, or hosts separated by commas; may be repeated
    #[arg(short, long, alias = "inventory-file", value_name = "SOURCE")]
    pub inventory: Vec<String>,
    /// Only the hosts that match this pattern too; @FILE reads them from a file
    #[arg(short, long, value_name = "PATTERN")]
    pub limit: Option<String>,
    /// Variables as name=value, YAML, JSON or @FILE; may be repeated
    #[arg(short, long, value_name = "VARIABLES")]
    pub extra_vars: Vec<String>,
    /// Forget the cached facts of every host in the inventory
    #[arg(long)]
    pub flush_cache: bool,
    /// Show more; may be repeated
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    #[command(flatten)]
    pub vault: VaultFlags,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Vault passwords")]
pub struct VaultFlags {
    /// A password as [LABEL@]SOURCE, where SOURCE is a file, a script or "prompt"; may be repeated
    #[arg(long, value_name = "ID", global = true)]
    pub vault_id: Vec<String>,
    /// A file that holds a password, or a script that prints it; may be repeated
    #[arg(long, alias = "vault-pass-file", value_name = "FILE", global = true)]
    pub vault_password_file: Vec<String>,
    /// Ask for the vault password
    #[arg(short = 'J', long, alias = "ask-vault-password", conflicts_with = "vault_password_file", global = true)]
    pub ask_vault_pass: bool,
}

#[derive(Args)]
pub struct TagFlags {
    /// Only the tasks with one of these tags, separated by commas; may be repeated
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Not the tasks with one of these tags
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
}

impl TagFlags {
    pub fn add_to(&self, settings: &mut Settings) {
        settings.tags.extend(self.tags.iter().map(|tag| tag.trim().to_owned()));
        settings.skip_tags.extend(self.skip_tags.iter().map(|tag| tag.trim().to_owned()));
    }
}

/// How tasks are run.
#[derive(Args)]
#[command(next_help_heading = "Tasks")]
pub struct TaskFlags {
    /// Change nothing, and say what would change
    #[arg(short = 'C', long)]
    pub check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    pub diff: bool,
    /// Work on at most this many hosts at once [default: the whole batch]
    #[arg(short, long, value_name = "COUNT")]
    pub forks: Option<NonZeroUsize>,
    /// List the hosts that would be used, and run nothing
    #[arg(long, conflicts_with = "output")]
    pub list_hosts: bool,
    /// Folders of Python modules; a task that needs one of them fails
    #[arg(short = 'M', long, value_name = "FOLDERS", value_delimiter = ':')]
    pub module_path: Vec<String>,
    #[command(flatten)]
    pub connection: ConnectionFlags,
    #[command(flatten)]
    pub escalation: EscalationFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionFlags {
    /// How to reach the hosts: ssh or local [default: ssh]
    #[arg(short, long, value_name = "TYPE")]
    pub connection: Option<String>,
    /// Log in as this user
    #[arg(short, long)]
    pub user: Option<String>,
    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    pub private_key: Option<String>,
    /// Ask for the login password
    #[arg(short = 'k', long)]
    pub ask_pass: bool,
    /// A file that holds the login password, or a script that prints it
    #[arg(long, alias = "conn-pass-file", value_name = "FILE", conflicts_with = "ask_pass")]
    pub connection_password_file: Option<String>,
    /// How long to wait for a connection [default: 10]
    #[arg(short = 'T', long, value_name = "SECONDS")]
    pub timeout: Option<u64>,
    /// More arguments for ssh, such as a ProxyCommand
    #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
    pub ssh_common_args: Option<String>,
    /// More arguments for ssh, after the common ones
    #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
    pub ssh_extra_args: Option<String>,
    /// Has no effect: files travel over the ssh connection
    #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
    pub sftp_extra_args: Option<String>,
    /// Has no effect: files travel over the ssh connection
    #[arg(long, value_name = "ARGUMENTS", allow_hyphen_values = true)]
    pub scp_extra_args: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Privilege escalation")]
pub struct EscalationFlags {
    /// Run tasks as another user
    #[arg(short = 'b', long = "become")]
    pub escalate: bool,
    /// The user to become [default: root]
    #[arg(long, value_name = "USER")]
    pub become_user: Option<String>,
    /// How to become that user [default: sudo]
    #[arg(long, value_name = "METHOD")]
    pub become_method: Option<String>,
    /// Ask for the password that becoming needs
    #[arg(short = 'K', long)]
    pub ask_become_pass: bool,
    /// A file that holds that password, or a script that prints it
    #[arg(long, alias = "become-pass-file", value_name = "FILE", conflicts_with = "ask_become_pass")]
    pub become_password_file: Option<String>,
}
