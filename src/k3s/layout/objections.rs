//! Why one node cannot be given what the inventory asks, whatever the other nodes are.

use std::path::Path;

use super::{Layout, is_unit_environment};
use crate::host::FileKind;
use crate::k3s::datastore_url::is_same_datastore;
use crate::k3s::flags::{self, Flags};
use crate::k3s::name::NodeName;
use crate::k3s::node::{self, CONFIG_FILE, DATA_DIR, Datastore, REGISTRIES_FILE};
use crate::k3s::role::Role;
use crate::k3s::unit_file;
use crate::k3s::wanted::addons;
use crate::modules::Failure;

/// Settings that the roles cannot gate, or that must never be part of a service.
const UNSUPPORTED: &[&str] = &["disable-etcd", "disable-apiserver", "rootless", "cluster-reset"];
/// Settings that Quorate supplies itself when it takes a node over.
const SUPPLIED: &[&str] = &["token", "token-file", "server", "cluster-init", "node-name", "config"];

impl Layout {
    /// `is_new` says that Quorate has never managed this node.
    pub async fn objections(&self, is_new: bool) -> Result<Vec<String>, Failure> {
        let checks =
            [self.role_objection(), self.settings_objection(), self.name_objection(), self.datastore_objection()];
        let takeover = is_new.then(|| self.takeover_objection()).flatten();
        Ok(checks.into_iter().chain([self.data_dir_objection().await?, takeover]).flatten().collect())
    }

    fn role_objection(&self) -> Option<String> {
        let (found, wanted) = (self.found.role()?, self.wanted.role);
        (found != wanted).then(|| {
            format!("it is a k3s {found}, but the inventory makes it a k3s {wanted}; run k3s.remove for it first")
        })
    }

    fn settings_objection(&self) -> Option<String> {
        let role = self.wanted.role;
        if let Some(name) = UNSUPPORTED.iter().find(|name| self.flags.is_on(name)) {
            return Some(format!("the setting {name} is not supported by these roles"));
        }
        if self.flags.text("config").is_some_and(|path| path != CONFIG_FILE) {
            return Some(format!(
                "k3s must read {CONFIG_FILE}; drop --config, and put those settings in {role}_config_yaml"
            ));
        }
        let mut dests = addons::files_of(&self.wanted.addons).map(|file| &file.dest);
        let registries = self.wanted.registries.as_ref().map(|_| REGISTRIES_FILE.into());
        let own = [Some(self.wanted.unit_file()), Some(self.wanted.environment_file()), registries];
        if let Some(dest) = dests.find(|dest| own.iter().flatten().any(|path| path == *dest)) {
            return Some(format!("an add-on writes {}, which Quorate writes from the inventory", dest.display()));
        }
        let overriding = self.found.unit_files.iter().skip(1).find(|file| unit_file::command(&file.text).is_some())?;
        Some(format!(
            "{} replaces the unit's ExecStart; move its flags to extra_{role}_args",
            overriding.path.display()
        ))
    }

    fn name_objection(&self) -> Option<String> {
        let name = self.base_name();
        let in_flags = self.flags.text("node-name").map(NodeName::new);
        if let Some(chosen) =
            self.wanted.node_name.as_ref().filter(|chosen| in_flags.is_some_and(|flag| flag != **chosen))
        {
            return Some(format!("k3s_node_name is {chosen}, but its node-name setting is {name}; keep one of them"));
        }
        if !name.is_valid() {
            return Some(format!("'{name}' cannot be the name of a Kubernetes Node; set k3s_node_name for this host"));
        }
        let registered =
            self.found.registered.as_ref().filter(|registered| self.name().as_ref() != Some(registered))?;
        Some(format!(
            "it runs as the node {registered}, but the inventory names it {}. A new name would make a second Node \
             and leave the first behind; keep the name, or remove the node and install it afresh",
            self.name().unwrap_or_else(|| name.with_id("<id>"))
        ))
    }

    fn datastore_objection(&self) -> Option<String> {
        let wanted = self.datastore();
        if self.wanted.role == Role::Server && self.wanted.external_datastore && wanted != Datastore::External {
            return Some(
                "use_external_database is set, but no datastore-endpoint is; add it to extra_server_args".into(),
            );
        }
        if self.found.is_blank() && self.found.is_active() {
            return Some(format!(
                "k3s runs there, but its data is not in {}, where its unit and settings point",
                self.found.data_dir.display()
            ));
        }
        let endpoints = self.found.flags.text("datastore-endpoint").zip(self.flags.text("datastore-endpoint"));
        let moves = endpoints.is_some_and(|(now, next)| !is_same_datastore(now, next));
        match (self.found.datastore?, wanted) {
            (Datastore::External, Datastore::External) => (moves && !self.wanted.datastore_moved).then(|| {
                "its datastore-endpoint now names another host or database, where k3s would start an empty cluster. \
                 If the data has been moved there, run once with -e k3s_datastore_moved=true"
                    .into()
            }),
            (Datastore::External, _) => Some(
                "its data is in an external datastore, but the inventory has no datastore-endpoint; put it back".into(),
            ),
            (_, Datastore::External) => Some(
                "its data is on its own disk, and k3s cannot move that to a datastore-endpoint; remove that setting"
                    .into(),
            ),
            _ => None,
        }
    }

    /// A server that looks for its data in the wrong folder would start a new, empty cluster.
    async fn data_dir_objection(&self) -> Result<Option<String>, Failure> {
        let (host, is_moved) = (&self.found.host, self.wanted.location != Path::new(DATA_DIR));
        let (now, next, default_place) = tokio::try_join!(
            host.resolve(&self.found.data_dir),
            host.resolve(self.data_dir()),
            host.inspect(DATA_DIR, false, None)
        )?;
        let (from, to) = (now.display(), next.display());
        Ok(if now != next && !self.found.is_blank() {
            Some(format!("its data is in {from}, but the inventory says {to}; mend k3s_server_location or data-dir"))
        } else if now != next && node::datastore(host, &next, &self.flags).await?.is_some() {
            Some(format!(
                "{to} holds the data of a server that its k3s does not use; move it away, or link {DATA_DIR} to it"
            ))
        } else if is_moved && default_place.is_some_and(|stat| stat.kind != FileKind::Link) {
            Some(format!("{DATA_DIR} is in the way of the link to k3s_server_location; move it away"))
        } else {
            None
        })
    }

    /// The inventory is the truth, so whatever is set only on the host would be lost.
    fn takeover_objection(&self) -> Option<String> {
        let (role, endpoint) = (self.wanted.role, &self.wanted.endpoint);
        for file in &self.found.config_files {
            if let Err(error) = Flags::from_config(&file.text) {
                return Some(format!(
                    "its settings cannot be compared with the inventory. {}: {error}",
                    file.path.display()
                ));
            }
        }
        let mut lost = Flags::default();
        for (name, values) in self.found.flags.masked().iter() {
            let is_wanted = |value: &&String| name == "tls-san" && **value == endpoint.address;
            if !SUPPLIED.contains(&name) && self.flags.all(name).is_empty() {
                values.iter().filter(|value| !is_wanted(value)).for_each(|value| lost.add(name, value));
            }
        }
        let wanted: Vec<_> =
            self.wanted.environment_lines.iter().filter_map(|line| unit_file::assignment(line)).collect();
        let files = self.found.environment_files.iter().filter(|file| is_unit_environment(file, role));
        let variables = node::environment_of(self.found.unit_files.first(), files).into_iter().map(|(name, _)| name);
        let is_lost = |name: &String| flags::setting_of(name).is_none() && !wanted.iter().any(|(kept, _)| kept == name);

        let mut lines: Vec<String> =
            lost.to_config().lines().map(|line| format!("{role}_config_yaml: {line}")).collect();
        lines.extend(variables.filter(is_lost).map(|name| format!("extra_service_envs: {name}=...")));
        (!lines.is_empty()).then(|| {
            format!(
                "it has settings that the inventory lacks. Add them there, or remove them from the host: {}",
                lines.join("; ")
            )
        })
    }
}
