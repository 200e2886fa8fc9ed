//! A machine's k3s, found from its unit and config files alone, so that gates need no arguments.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::try_join;

use super::{CONFIG_FILE, DATA_DIR, Unit};
use crate::host::{Algorithm, FileKind, HostError, Identity, Observer, Process};
use crate::k3s::flags::{Flags, parse_arguments};
use crate::k3s::name::NodeName;
use crate::k3s::role::Role;
use crate::k3s::token::Token;
use crate::k3s::unit_file::{self, HEADER};
use crate::k3s::version::Version;
use crate::modules::{Call, Failure};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Datastore {
    Sqlite,
    Etcd,
    External,
}

pub struct TextFile {
    pub path: PathBuf,
    pub text: String,
}

pub struct Installation {
    pub host: Observer,
    pub identity: Identity,
    pub unit: Option<Unit>,
    /// The program that the unit starts.
    pub binary: Option<PathBuf>,
    /// The unit's own file, then its drop-ins.
    pub unit_files: Vec<TextFile>,
    pub environment_files: Vec<TextFile>,
    /// The main file and its drop-ins, in the order in which k3s reads them.
    pub config_files: Vec<TextFile>,
    /// What k3s would use if it started now.
    pub flags: Flags,
    pub data_dir: PathBuf,
    /// Where a server has data. `None` on a blank server and on an agent.
    pub datastore: Option<Datastore>,
    /// The name under which the node has registered.
    pub registered: Option<NodeName>,
    /// The suffix that `with-node-id` adds.
    pub node_id: Option<String>,
}

impl Installation {
    pub async fn find(host: Observer) -> Result<Self, Failure> {
        let (identity, unit) = try_join!(async { Ok(host.identity().await?) }, Unit::find_any(&host))?;
        if identity.uid != 0 {
            return Err(Failure::invalid("k3s's files can be read only by root; add `become: true`"));
        }
        let (unit_paths, environment_paths) =
            unit.as_ref().map(|unit| (unit.files.clone(), unit.environment_files.clone())).unwrap_or_default();
        let (unit_files, environment_files) =
            try_join!(read_all(&host, unit_paths), read_all(&host, environment_paths))?;

        let command = command_of(&unit_files);
        let arguments = parse_arguments(command.get(2..).unwrap_or_default())
            .map_err(|word| Failure::invalid(format!("argument {word} of k3s in its unit belongs to no flag")))?;
        let environment = environment_of(&unit_files, &environment_files);
        let outer = Flags::gather(&environment, &[], &arguments);
        let config_files = config_files(&host, Path::new(outer.text("config").unwrap_or(CONFIG_FILE))).await?;
        // k3s cannot start from a file that does not parse, and Quorate must still be able to mend it.
        let parsed: Vec<Flags> = config_files.iter().filter_map(|file| Flags::from_config(&file.text).ok()).collect();
        let flags = Flags::gather(&environment, &parsed, &arguments);

        let data_dir = PathBuf::from(flags.text("data-dir").unwrap_or(DATA_DIR));
        let (datastore, certificate, node_id) = try_join!(
            datastore(&host, &data_dir, &flags),
            host.read(data_dir.join("agent/client-kubelet.crt")),
            host.read_text("/etc/rancher/node/id")
        )?;
        Ok(Self {
            binary: command.first().map(Into::into),
            registered: certificate.and_then(|pem| NodeName::from_certificate(&pem)),
            node_id: node_id.map(|id| id.trim().to_owned()),
            host,
            identity,
            unit,
            unit_files,
            environment_files,
            config_files,
            flags,
            data_dir,
            datastore,
        })
    }

    pub fn role(&self) -> Option<Role> {
        self.unit.as_ref().map(|unit| unit.role).or(self.datastore.map(|_| Role::Server))
    }

    pub fn is_active(&self) -> bool {
        self.unit.as_ref().is_some_and(Unit::is_active)
    }

    /// It has never been part of a cluster, as far as its disk shows.
    pub fn is_blank(&self) -> bool {
        self.datastore.is_none() && (self.registered.is_none() || self.role() == Some(Role::Server))
    }

    /// Whether it has an embedded etcd member, or is on its way to one.
    pub fn runs_etcd(&self) -> bool {
        let is_asked = self.flags.is_on("cluster-init") || self.flags.text("server").is_some();
        let is_excused = self.flags.text("datastore-endpoint").is_some() || self.flags.is_on("disable-etcd");
        self.datastore == Some(Datastore::Etcd) || self.role() == Some(Role::Server) && is_asked && !is_excused
    }

    /// The name that it has, or else the one that it would take.
    pub fn name(&self) -> NodeName {
        let configured = || NodeName::new(self.flags.text("node-name").unwrap_or(&self.identity.nodename));
        self.registered.clone().unwrap_or_else(configured)
    }

    /// One of the token files that a server writes: `token` or `agent-token`.
    pub async fn token(&self, file: &str) -> Result<Option<Token>, HostError> {
        Ok(self.host.read_text(self.data_dir.join("server").join(file)).await?.and_then(|text| Token::new(&text)))
    }

    /// Has the call mask the node's secrets, which its log may quote.
    pub fn conceal_secrets(&self, call: &Call) {
        for secret in self.flags.secrets().filter_map(Token::new) {
            call.conceal(secret.password());
        }
    }

    /// Whether that file is the unit that systemd has loaded.
    pub async fn runs_from(&self, unit_file: &Path) -> Result<bool, HostError> {
        let Some(loaded) = self.unit_files.first() else { return Ok(false) };
        let (loaded, wanted) = try_join!(self.host.resolve(&loaded.path), self.host.resolve(unit_file))?;
        Ok(loaded == wanted)
    }

    /// The unit's file, if Quorate or the install script wrote it. A package's is not ours to remove.
    pub fn own_unit_file(&self) -> Option<&TextFile> {
        let is_ours = |file: &&TextFile| file.text.starts_with(HEADER) || file.path.starts_with("/etc/systemd/system");
        self.unit_files.first().filter(is_ours)
    }

    /// The words with which the unit starts k3s.
    pub fn command(&self) -> Vec<String> {
        command_of(&self.unit_files)
    }

    pub fn snapshot_dir(&self) -> PathBuf {
        self.flags.text("etcd-snapshot-dir").map_or_else(|| self.data_dir.join("server/db/snapshots"), Into::into)
    }

    /// While this file exists, the servers' data may be of different ages, and they must not start together.
    pub fn restore_mark(&self) -> PathBuf {
        self.data_dir.join("server/quorate-restoring")
    }

    pub fn authority_file(&self) -> PathBuf {
        let is_agent = self.role() == Some(Role::Agent);
        self.data_dir.join(if is_agent { "agent/server-ca.crt" } else { "server/tls/server-ca.crt" })
    }

    pub fn supervisor_port(&self) -> &str {
        self.flags.text("supervisor-port").or(self.flags.text("https-listen-port")).unwrap_or("6443")
    }
}

fn command_of(unit_files: &[TextFile]) -> Vec<String> {
    unit_files.iter().rev().find_map(|file| unit_file::command(&file.text)).unwrap_or_default()
}

/// Later entries win, as in systemd.
pub fn environment_of<'a>(
    unit_files: impl IntoIterator<Item = &'a TextFile>,
    environment_files: impl IntoIterator<Item = &'a TextFile>,
) -> Vec<(String, String)> {
    let in_units = unit_files.into_iter().flat_map(|file| unit_file::own_environment(&file.text));
    in_units.chain(environment_files.into_iter().flat_map(|file| unit_file::environment(&file.text))).collect()
}

/// The version of a k3s binary, if there is one at that path that runs.
pub async fn installed_version(host: &Observer, binary: &Path) -> Result<Option<Version>, HostError> {
    let process = Process::new([&binary.to_string_lossy(), "--version"]).within(Duration::from_secs(60));
    match host.probe(process).await {
        Ok(output) => Ok(Version::from_banner(&output.stdout_text())),
        Err(HostError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Those of the files that exist.
async fn read_all(host: &Observer, paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<TextFile>, HostError> {
    let read =
        |path: PathBuf| async { Ok::<_, HostError>(host.read_text(&path).await?.map(|text| TextFile { path, text })) };
    Ok(try_join_all(paths.into_iter().map(read)).await?.into_iter().flatten().collect())
}

async fn config_files(host: &Observer, main: &Path) -> Result<Vec<TextFile>, HostError> {
    let folder = main.with_added_extension("d");
    let is_yaml = |path: &Path| {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
    };
    let drop_ins = host.list(&folder).await?.into_iter();
    let drop_ins = drop_ins.filter(|entry| entry.stat.kind != FileKind::Directory && is_yaml(&entry.path));
    let drop_ins: Vec<PathBuf> = drop_ins.map(|entry| folder.join(entry.path)).collect();
    read_all(host, [vec![main.to_owned()], drop_ins].concat()).await
}

/// In the order in which k3s itself chooses.
pub async fn datastore(host: &Observer, data_dir: &Path, flags: &Flags) -> Result<Option<Datastore>, HostError> {
    let stat = |path| host.stat(data_dir.join("server").join(path));
    let (wal, sqlite, token) = try_join!(stat("db/etcd/member/wal"), stat("db/state.db"), stat("token"))?;
    Ok(if wal.is_some() {
        Some(Datastore::Etcd)
    } else if flags.text("datastore-endpoint").is_some() {
        token.map(|_| Datastore::External)
    } else {
        sqlite.map(|_| Datastore::Sqlite)
    })
}

/// The SHA-256 of a file, if there is one.
pub async fn checksum_of(host: &Observer, path: &Path) -> Result<Option<String>, HostError> {
    Ok(host.inspect(path, true, Some(Algorithm::Sha256)).await?.and_then(|stat| stat.checksum))
}
