//! What the inventory's wishes come to on one particular machine: its settings, name and files.

mod files;
mod objections;

use std::path::{Path, PathBuf};

pub use files::{ADDONS_FILE, JOIN_FILE, ManagedFile};

use super::flags::Flags;
use super::name::NodeName;
use super::node::{CONFIG_FILE, Datastore, Installation, TextFile, environment_of};
use super::role::Role;
use super::token::Token;
use super::unit_file;
use super::wanted::{Wanted, addons};
use crate::modules::{Call, Failure};

pub struct Layout {
    pub wanted: Wanted,
    pub found: Installation,
    /// The user's settings: the inventory's, with the drop-ins and environment files that others keep.
    pub flags: Flags,
    /// The token that the user gave, by whichever means.
    pub token: Option<Token>,
    /// The service's environment, from the same sources.
    pub environment: Vec<(String, String)>,
    /// The part of `flags` that comes from add-ons.
    addon_config: Flags,
}

impl Layout {
    /// Reads the inventory's variables and the task's host.
    pub async fn read(call: &Call<'_>) -> Result<Self, Failure> {
        let wanted = Wanted::read(call.templar())?;
        let found = Installation::find(call.host().await?).await?;

        let kept = found.environment_files.iter().filter(|file| !is_unit_environment(file, wanted.role));
        let mut environment: Vec<_> = environment_of(found.unit_files.iter().skip(1), kept);
        environment.extend(wanted.environment_lines.iter().filter_map(|line| unit_file::assignment(line)));
        let mut files = vec![wanted.config.clone()];
        for file in found.config_files.iter().filter(|file| is_foreign_drop_in(&file.path)) {
            let refuse = |error| Failure::invalid(format!("{}: {error}", file.path.display()));
            files.push(Flags::from_config(&file.text).map_err(refuse)?);
        }
        let own = Flags::gather(&environment, &files, &wanted.arguments);
        let addon_config = addons::config_of(&wanted.addons, wanted.role, &own)?;
        files.push(addon_config.clone());
        let mut flags = Flags::gather(&environment, &files, &wanted.arguments);
        if let Some(port) = own_port(&wanted).filter(|_| flags.text("https-listen-port").is_none()) {
            flags.set("https-listen-port", port);
        }

        let in_file = match flags.text("token-file") {
            Some(path) => found.host.read_text(path).await?,
            None => None,
        };
        let in_flags = in_file.as_deref().or(flags.text("token")).and_then(Token::new);
        let tokens: Vec<&Token> = wanted.token.iter().chain(&in_flags).collect();
        if tokens.windows(2).any(|pair| pair[0].password() != pair[1].password()) {
            return Err(Failure::invalid(
                "`token` differs from the token in the node's k3s settings; keep one of them",
            ));
        }
        let token = tokens.first().copied().cloned();
        Ok(Self { wanted, found, flags, token, environment, addon_config })
    }

    /// Has the call mask the secrets of the inventory and of the host.
    pub fn conceal_secrets(&self, call: &Call) {
        self.found.conceal_secrets(call);
        self.token.iter().map(Token::password).chain(self.flags.secrets()).for_each(|secret| call.conceal(secret));
    }

    /// The name without the suffix of `with-node-id`. A node that has registered keeps its name
    /// when its host name changes.
    pub fn base_name(&self) -> NodeName {
        let registered = self.found.registered.as_ref().map(|name| match &self.found.node_id {
            Some(id) if self.found.flags.is_on("with-node-id") => name.without_id(id),
            _ => name.clone(),
        });
        let chosen = self.flags.text("node-name").map(NodeName::new).or(self.wanted.node_name.clone());
        chosen.or(registered).unwrap_or_else(|| NodeName::new(&self.found.identity.nodename))
    }

    /// The Node's name, unless k3s has yet to draw its suffix.
    pub fn name(&self) -> Option<NodeName> {
        if !self.flags.is_on("with-node-id") {
            return Some(self.base_name());
        }
        self.found.node_id.as_ref().map(|id| self.base_name().with_id(id))
    }

    /// The datastore that a server is to have.
    pub fn datastore(&self) -> Datastore {
        let needs_etcd =
            self.wanted.servers > 1 || self.flags.is_on("cluster-init") || self.flags.text("server").is_some();
        if self.flags.text("datastore-endpoint").is_some() {
            Datastore::External
        } else if needs_etcd || self.found.datastore == Some(Datastore::Etcd) {
            Datastore::Etcd
        } else {
            Datastore::Sqlite
        }
    }

    /// Where the data is to lie. The prereq role links the default place to `k3s_server_location`.
    pub fn data_dir(&self) -> PathBuf {
        self.flags.text("data-dir").map_or_else(|| self.wanted.location.clone(), Into::into)
    }
}

/// A load balancer's port says nothing of the port that servers listen on.
fn own_port(wanted: &Wanted) -> Option<String> {
    let endpoint = &wanted.endpoint;
    (wanted.role == Role::Server && endpoint.is_a_server() && endpoint.port != 6443).then(|| endpoint.port.to_string())
}

fn is_unit_environment(file: &TextFile, role: Role) -> bool {
    file.path.ends_with(format!("{}.env", role.unit()))
}

fn is_foreign_drop_in(path: &Path) -> bool {
    path.starts_with(Path::new(CONFIG_FILE).with_added_extension("d"))
        && !files::DROP_INS.iter().any(|own| path == Path::new(own))
}
