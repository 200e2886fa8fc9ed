//! How a node differs from the inventory and from what its k3s was started with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;

use super::entry::Entry;
use crate::host::HostError;
use crate::k3s::decide::{Assignment, Start};
use crate::k3s::layout::{JOIN_FILE, Layout, ManagedFile};
use crate::k3s::node::{Fingerprint, Installation, REGISTRIES_FILE, Record, TextFile, checksum_of};
use crate::k3s::unit_file::HEADER;
use crate::modules::Failure;

const FETCHED: &str = "the settings that it fetches from the servers";

pub struct Drift {
    /// The files to write, each with what it holds now.
    pub files: Vec<(ManagedFile, Option<String>)>,
    /// Files that are right but for their permissions.
    pub modes: Vec<(PathBuf, u32)>,
    /// A unit in another folder than `systemd_dir`, with its environment file.
    pub displaced: Vec<PathBuf>,
    pub replaces_binary: bool,
    /// Why k3s must restart; none if it need not.
    pub reasons: Vec<String>,
}

impl Drift {
    pub async fn of(layout: &Layout, assignment: &Assignment, record: &Record, entry: Entry) -> Result<Self, Failure> {
        let (host, binary) = (&layout.found.host, layout.wanted.installer.binary());
        // The join file goes first: a crashing k3s may start at any moment, and must not stand alone.
        let managed: Vec<ManagedFile> =
            entry.join_file.into_iter().chain(layout.files(&entry.token, &entry.join)).collect();
        let read = |file: &ManagedFile| {
            futures_util::future::try_join(host.read_text(file.path.clone()), host.stat(file.path.clone()))
        };
        let (states, now, installed) =
            tokio::try_join!(try_join_all(managed.iter().map(read)), fingerprint(&layout.found, assignment), async {
                if assignment.checksum.is_some() { checksum_of(host, &binary).await } else { Ok(None) }
            },)?;

        let mut drift = Self {
            files: Vec::new(),
            modes: Vec::new(),
            displaced: displaced(layout).await?,
            replaces_binary: installed != assignment.checksum,
            reasons: Vec::new(),
        };
        for (file, (text, stat)) in managed.into_iter().zip(states) {
            if file.differs_from(text.as_deref()) {
                drift.files.push((file, text));
            } else if file.text.is_some() && stat.is_some_and(|stat| stat.mode != file.mode) {
                drift.modes.push((file.path, file.mode));
            }
        }
        drift.reasons = drift.reasons(layout, assignment, record, &now);
        Ok(drift)
    }

    fn reasons(&self, layout: &Layout, assignment: &Assignment, record: &Record, now: &Fingerprint) -> Vec<String> {
        let (version, binary) = (&layout.wanted.version, layout.wanted.installer.binary().display().to_string());
        let written = self.files.iter().map(|(file, _)| file.path.display().to_string());
        let is_in_the_cluster = assignment.start == Start::Resume && assignment.was_healthy;
        let mut changed: BTreeSet<String> = written.filter(|path| path != JOIN_FILE || !is_in_the_cluster).collect();
        changed.extend(self.displaced.iter().map(|path| path.display().to_string()));
        changed.extend(self.replaces_binary.then(|| binary.clone()));
        let names = now.keys().chain(record.started_from.keys());
        changed.extend(names.filter(|name| now.get(*name) != record.started_from.get(*name)).cloned());
        if changed.is_empty() && record.pending.is_empty() {
            return Vec::new();
        }

        let mut reasons = match assignment.start {
            Start::Found => return vec![format!("it founds the cluster on {version}")],
            Start::Join => return vec![format!("it joins the cluster on {version}")],
            Start::Migrate => vec!["it moves from SQLite to etcd".to_owned()],
            Start::Resume => Vec::new(),
        };
        if let Some(from) = assignment.last_ran.as_ref().filter(|from| *from != version && changed.remove(&binary)) {
            reasons.push(format!("the version changes from {from} to {version}"));
        }
        if record.started_from.is_empty() {
            reasons.push("Quorate takes over its unit and settings".into());
        } else {
            reasons.extend(changed.iter().map(|name| format!("{name} changed")));
        }
        let earlier: Vec<String> = record.pending.iter().filter(|reason| !reasons.contains(reason)).cloned().collect();
        [reasons, earlier].concat()
    }
}

/// Only what Quorate or the install script wrote. A package's unit is not ours to remove.
async fn displaced(layout: &Layout) -> Result<Vec<PathBuf>, HostError> {
    let node = &layout.found;
    let is_ours = |file: &&TextFile| file.text.starts_with(HEADER) || file.path.starts_with("/etc/systemd/system");
    let Some(unit) = node.unit_files.first().filter(is_ours) else { return Ok(Vec::new()) };
    if node.runs_from(&layout.wanted.unit_file()).await? {
        return Ok(Vec::new());
    }
    let file = node.host.resolve(&unit.path).await?;
    Ok(vec![file.with_added_extension("env"), file])
}

/// Covers whatever k3s would read if it started now, whoever wrote it.
pub async fn fingerprint(node: &Installation, assignment: &Assignment) -> Result<Fingerprint, HostError> {
    let texts = [&node.unit_files, &node.environment_files, &node.config_files].into_iter().flatten();
    let mut paths: Vec<&Path> =
        texts.map(|file| file.path.as_path()).filter(|path| *path != Path::new(JOIN_FILE)).collect();
    paths.extend(node.binary.as_deref());
    paths.push(Path::new(node.flags.text("private-registry").unwrap_or(REGISTRIES_FILE)));
    let checksums = try_join_all(paths.iter().map(|path| checksum_of(&node.host, path))).await?;
    let files =
        paths.iter().zip(checksums).filter_map(|(path, checksum)| Some((path.display().to_string(), checksum?)));
    Ok(files.chain(assignment.fetched.clone().map(|digest| (FETCHED.to_owned(), digest))).collect())
}
