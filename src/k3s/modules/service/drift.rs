//! How a node differs from the inventory and from what its k3s was started with.

use std::collections::BTreeSet;
use std::path::PathBuf;

use futures_util::future::{try_join, try_join_all};

use super::addons::AddonDrift;
use super::entry::Entry;
use super::fingerprint::{self, FETCHED};
use crate::k3s::decide::{Assignment, Start, UNSETTLED};
use crate::k3s::layout::{JOIN_FILE, Layout, ManagedFile};
use crate::k3s::node::{Fingerprint, Record, Unit, checksum_of};
use crate::modules::{Call, Failure};

pub struct Drift {
    /// The files to write, each with what it holds now.
    pub files: Vec<(ManagedFile, Option<String>)>,
    /// Files that are right but for their permissions.
    pub modes: Vec<(PathBuf, u32)>,
    /// The unit is in `systemd_dir`, and systemd has loaded that one.
    pub runs_from_its_unit: bool,
    /// A unit in another folder than `systemd_dir`, with its environment file.
    pub displaced: Vec<PathBuf>,
    pub replaces_binary: bool,
    pub addons: AddonDrift,
    /// The record on the node is of an older format.
    pub has_migrated: bool,
    /// Why k3s must start or restart; none if it need not.
    pub reasons: Vec<String>,
}

impl Drift {
    pub async fn of(
        call: &Call<'_>,
        layout: &Layout,
        assignment: &Assignment,
        record: &mut Record,
        entry: &Entry,
    ) -> Result<Self, Failure> {
        let Layout { found, wanted, .. } = layout;
        let (host, binary, unit_file) = (&found.host, wanted.installer.binary(), wanted.unit_file());
        // The join file goes first: a crashing k3s may start at any moment, and must not stand alone.
        let join_file = entry.is_new.then(|| ManagedFile::join(&entry.join));
        let managed: Vec<ManagedFile> =
            join_file.into_iter().chain(layout.files(&entry.token, &entry.join, &record.no_proxy)).collect();
        let read = |file: &ManagedFile| try_join(host.read_text(file.path.clone()), host.stat(file.path.clone()));
        let on_the_host = async {
            Ok(tokio::try_join!(
                try_join_all(managed.iter().map(read)),
                fingerprint::of(found, wanted, assignment),
                async { if assignment.checksum.is_some() { checksum_of(host, &binary).await } else { Ok(None) } },
                found.runs_from(&unit_file),
            )?)
        };
        let ((states, now, installed, runs_from_its_unit), addons) =
            tokio::try_join!(on_the_host, AddonDrift::of(call, layout, record))?;

        let mut drift = Self {
            files: Vec::new(),
            modes: Vec::new(),
            runs_from_its_unit,
            displaced: Vec::new(),
            replaces_binary: installed != assignment.checksum,
            addons,
            has_migrated: record.migrate(&now.indirect),
            reasons: Vec::new(),
        };
        if let Some(unit) = found.own_unit_file().filter(|_| !runs_from_its_unit) {
            let file = host.resolve(&unit.path).await?;
            drift.displaced = vec![file.with_added_extension("env"), file];
        }
        for (file, (text, stat)) in managed.into_iter().zip(states) {
            if file.differs_from(text.as_deref()) {
                drift.files.push((file, text));
            } else if file.text.is_some() && stat.is_some_and(|stat| stat.mode != file.mode) {
                drift.modes.push((file.path, file.mode));
            }
        }
        drift.reasons = drift.reasons(layout, assignment, record, &now.all);
        if drift.reasons.is_empty() && found.unit.as_ref().is_none_or(Unit::is_stopped) {
            drift.reasons.push("it is stopped".into());
        }
        Ok(drift)
    }

    fn reasons(&self, layout: &Layout, assignment: &Assignment, record: &Record, now: &Fingerprint) -> Vec<String> {
        let (version, binary) = (&layout.wanted.version, layout.wanted.installer.binary().display().to_string());
        let written = self.files.iter().map(|(file, _)| file.path.display().to_string());
        let is_in_the_cluster = assignment.start == Start::Resume && assignment.was_healthy;
        let mut changed: BTreeSet<String> = written.filter(|path| path != JOIN_FILE || !is_in_the_cluster).collect();
        changed.extend(self.displaced.iter().chain(self.addons.paths()).map(|path| path.display().to_string()));
        changed.extend(self.replaces_binary.then(|| binary.clone()));
        let then = record.running_from();
        changed.extend(now.keys().chain(then.keys()).filter(|name| now.get(*name) != then.get(*name)).cloned());
        if assignment.fetched.as_deref() == Some(UNSETTLED) {
            changed.remove(FETCHED);
        }
        if changed.is_empty() && record.pending.is_empty() && self.addons.reasons().next().is_none() {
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
        reasons.extend(self.addons.reasons());
        if then.is_empty() {
            reasons.push("Quorate takes over its unit and settings".into());
        } else {
            reasons.extend(changed.iter().map(|name| format!("{name} changed")));
        }
        let earlier: Vec<String> = record.pending.iter().filter(|reason| !reasons.contains(reason)).cloned().collect();
        [reasons, earlier].concat()
    }
}
