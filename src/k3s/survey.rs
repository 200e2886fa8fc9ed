//! What a node answers before anything changes. It goes into task results, so it holds no secret.

use std::net::IpAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::cluster_settings::ClusterSettings;
use super::flags::Flags;
use super::name::NodeName;
use super::node::{Datastore, Installation, Record, checksum_of, installed_version};
use super::quorum::{self, Member, Standing};
use super::role::Role;
use super::token::TokenMark;
use super::version::Version;
use crate::modules::Failure;
use crate::value::Value;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Survey {
    pub host: String,
    pub found: Found,
    pub wish: Wish,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Found {
    pub name: NodeName,
    pub condition: Condition,
    pub datastore: Option<Datastore>,
    /// It is blank, but has a unit that would found a cluster at its next start.
    pub would_found: bool,
    /// The SHA-256 of its cluster's certificate authority.
    pub cluster: Option<String>,
    pub server_token: Option<TokenMark>,
    /// When the server last wrote its token file, in seconds.
    pub token_written: Option<i64>,
    pub agent_token: Option<TokenMark>,
    pub has_node_password: bool,
    pub last_ran: Option<Version>,
    pub standing: Option<Standing>,
    pub members: Option<Vec<Member>>,
    /// It may run on other settings than those on its disk.
    pub is_restart_pending: bool,
    pub is_being_restored: bool,
    pub may_be_cordoned: bool,
    pub addresses: Vec<IpAddr>,
    pub settings: ClusterSettings,
}

/// From worst to best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Condition {
    Blank,
    /// Stopped, crashing or still starting.
    Down,
    /// Running, but not Ready or not a healthy voter.
    Ailing,
    Healthy,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Wish {
    pub role: Role,
    pub server_group: String,
    pub agent_group: String,
    /// `None` until k3s has drawn the suffix of `with-node-id`.
    pub name: Option<NodeName>,
    pub base_name: NodeName,
    pub version: Version,
    /// The release's checksum, where the installed binary is not known to be that release.
    /// The error says why the release cannot be had.
    pub checksum: Result<Option<String>, String>,
    pub datastore: Datastore,
    pub data_dir: PathBuf,
    /// The user's own settings say whom to join.
    pub has_own_server: bool,
    pub token: Option<TokenMark>,
    pub agent_token: Option<TokenMark>,
    pub settings: ClusterSettings,
    pub serial: Value,
    /// `k3s_replace_nodes`.
    pub replaced: Vec<String>,
    pub restoring: bool,
    /// `k3s_snapshot` is given.
    pub has_snapshot: bool,
    /// Where a server writes its admin credentials.
    pub kubeconfig: String,
}

impl Found {
    /// `flags` are the settings that the node will have.
    pub async fn of(node: &Installation, record: Option<&Record>, flags: &Flags) -> Result<Self, Failure> {
        let (host, authority) = (&node.host, node.authority_file());
        let files = async {
            Ok(tokio::try_join!(
                checksum_of(host, &authority),
                node.token("token"),
                host.stat(node.data_dir.join("server/token")),
                node.token("agent-token"),
                host.stat("/etc/rancher/node/password"),
                node.addresses(flags),
                host.stat(node.restore_mark()),
            )?)
        };
        let etcd = async {
            if node.datastore != Some(Datastore::Etcd) {
                return Ok((None, None));
            }
            tokio::try_join!(node.standing(), node.members())
        };
        let (files, (standing, members), readiness) = tokio::try_join!(files, etcd, node.readiness())?;
        let (cluster, server_token, token_file, agent_token, password, addresses, restore_mark) = files;
        let ready = readiness.version;
        let binary = match &node.binary {
            Some(binary) if ready.is_err() => installed_version(host, binary).await?,
            _ => None,
        };

        let votes = standing
            .as_ref()
            .is_none_or(|standing| quorum::objection(standing, members.as_deref().unwrap_or_default()).is_none());
        let condition = if node.is_blank() {
            Condition::Blank
        } else if !node.is_active() {
            Condition::Down
        } else if votes && (ready.is_ok() || node.flags.is_on("disable-agent")) {
            Condition::Healthy
        } else {
            Condition::Ailing
        };
        let stands_alone = ["server", "datastore-endpoint"].iter().all(|name| node.flags.text(name).is_none());
        Ok(Self {
            name: node.name(),
            condition,
            datastore: node.datastore,
            would_found: node.is_blank() && node.role() == Some(Role::Server) && stands_alone,
            cluster,
            server_token: server_token.map(|token| token.mark()),
            token_written: token_file.map(|stat| stat.modified.seconds),
            agent_token: agent_token.map(|token| token.mark()),
            has_node_password: password.is_some(),
            last_ran: ready.ok().or_else(|| Record::last_ran(record, binary.as_ref())).filter(|_| !node.is_blank()),
            standing,
            members,
            is_restart_pending: record.is_some_and(|record| !record.pending.is_empty()),
            is_being_restored: restore_mark.is_some(),
            may_be_cordoned: readiness.may_be_cordoned && !node.is_blank(),
            settings: ClusterSettings::of(&node.flags, &addresses),
            addresses,
        })
    }

    pub fn is_blank(&self) -> bool {
        self.condition == Condition::Blank
    }
}
