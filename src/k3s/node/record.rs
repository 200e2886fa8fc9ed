//! What Quorate keeps on a node between runs. `docs/k3s.md` describes the format.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::host::{Attributes, Content, Observer, Stat, Write};
use crate::k3s::version::Version;
use crate::modules::{Change, Failure};

/// Beside k3s's own files, so that uninstalling k3s takes it along.
pub const RECORD_FILE: &str = "/etc/rancher/k3s/quorate.json";
/// Holds what was there before an add-on wrote a file.
const ORIGINALS: &str = "/etc/rancher/k3s/quorate-originals";
const FORMAT: u32 = 2;

/// The SHA-256 of each thing that k3s starts from.
pub type Fingerprint = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The last version that passed the node's gates.
    pub ran: Option<Version>,
    /// The last version that Quorate put in place, whether or not it ever ran.
    pub installed: Option<Version>,
    /// What k3s had been started from when it last passed the gates.
    pub started_from: Fingerprint,
    /// Why it must restart. Set before any file is changed, and cleared once the restart is under way.
    pub pending: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unproven: Option<Unproven>,
    /// The add-ons whose `on_join` has run, each with its `on_remove`, which the inventory will lack by then.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addons: BTreeMap<String, Vec<String>>,
    /// The files of add-ons, and whether there was a file before.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addon_files: BTreeMap<PathBuf, bool>,
    /// What was added to `NO_PROXY` at the last start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub no_proxy: Vec<String>,
}

/// A start that has yet to pass the gates.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unproven {
    pub started_from: Fingerprint,
    pub post_commands_due: bool,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            format: FORMAT,
            ran: None,
            installed: None,
            started_from: Fingerprint::new(),
            pending: Vec::new(),
            unproven: None,
            addons: BTreeMap::new(),
            addon_files: BTreeMap::new(),
            no_proxy: Vec::new(),
        }
    }
}

impl Record {
    pub async fn read(host: &Observer) -> Result<Option<Self>, Failure> {
        host.read(RECORD_FILE).await?.map(|bytes| Self::parse(&bytes)).transpose().map_err(Failure::invalid)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged =
            |error| format!("{RECORD_FILE} is damaged ({error}); remove it, and the node will be restarted once");
        let document: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if document["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(format!("{RECORD_FILE} was written by a newer Quorate; upgrade this one"));
        }
        serde_json::from_value(document).map_err(damaged)
    }

    pub fn saving(&self) -> Result<Change, Failure> {
        Ok(Change::file(RECORD_FILE, serde_json::to_string_pretty(self)? + "\n", Attributes::mode(0o600)))
    }

    /// What the process that runs now was started from.
    pub fn running_from(&self) -> &Fingerprint {
        self.unproven.as_ref().map_or(&self.started_from, |start| &start.started_from)
    }

    /// Format 1 did not cover the indirect inputs, so k3s is taken to have started from them as they are.
    /// Returns whether the record must be saved, lest a later input be taken for one of those.
    pub fn migrate(&mut self, indirect: &Fingerprint) -> bool {
        let is_old = std::mem::replace(&mut self.format, FORMAT) == 1;
        let is_lacking = is_old && !self.started_from.is_empty();
        for (path, checksum) in indirect.iter().filter(|_| is_lacking) {
            self.started_from.entry(path.clone()).or_insert_with(|| checksum.clone());
        }
        is_old
    }

    /// Notes that the node has passed its gates, unless a part of its start is still to come.
    pub fn prove(&mut self) {
        if self.pending.is_empty() && self.unproven.as_ref().is_none_or(|start| !start.post_commands_due) {
            self.started_from = self.running_from().clone();
            (self.ran, self.unproven) = (self.installed.clone(), None);
        }
    }

    /// Takes note of a file that an add-on is about to write, and keeps what is there.
    pub fn taking(&mut self, dest: &Path, found: Option<&Stat>) -> Change {
        self.addon_files.insert(dest.into(), found.is_some());
        let keep = |stat| {
            let folder = Write::Directory { path: ORIGINALS.into(), attributes: Attributes::mode(0o700) };
            vec![folder, copy(dest, &original_of(dest), stat)]
        };
        Change { writes: found.map(keep).unwrap_or_default(), diff: None }
    }

    /// Leaves the place of an add-on's file as it was before. Doing so twice does no harm.
    pub async fn giving_back(&self, host: &Observer, dest: &Path) -> Result<Change, Failure> {
        let original = original_of(dest);
        let writes = match (self.addon_files.get(dest), host.stat(&original).await?) {
            (Some(true), Some(stat)) => vec![copy(&original, dest, &stat), Write::Remove { path: original }],
            (Some(false), _) => vec![Write::Remove { path: dest.into() }],
            _ => Vec::new(),
        };
        Ok(Change { writes, diff: None })
    }

    /// The version that the node last ran successfully, where it cannot be asked live. A binary that
    /// Quorate did not put there is taken to have run.
    pub fn last_ran(record: Option<&Self>, binary: Option<&Version>) -> Option<Version> {
        match record {
            Some(record) if binary.is_none() || binary == record.installed.as_ref() => record.ran.clone(),
            // Interrupted between the record and the binary, or changed behind Quorate's back.
            Some(record) if !record.pending.is_empty() && record.ran.is_some() => record.ran.clone(),
            Some(record) => record.ran.as_ref().max(binary).cloned(),
            None => binary.cloned(),
        }
    }
}

fn original_of(dest: &Path) -> PathBuf {
    Path::new(ORIGINALS).join(hex::encode(Sha256::digest(dest.as_os_str().as_encoded_bytes())))
}

fn copy(from: &Path, to: &Path, stat: &Stat) -> Write {
    let attributes = Attributes { uid: Some(stat.uid), gid: Some(stat.gid), ..Attributes::mode(stat.mode) };
    Write::File { path: to.into(), content: Content::CopyOf(from.into()), attributes }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_newer_one_is_refused() {
        let stored = r#"{"format": 1, "ran": "v1.33.4+k3s1", "installed": "v1.34.3+k3s1",
                         "started_from": {"/usr/local/bin/k3s": "ab"}, "pending": ["why"]}"#;
        let record = Record::parse(stored.as_bytes()).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), stored.parse::<serde_json::Value>().unwrap());
        assert!(Record::parse(br#"{"format": 3}"#).unwrap_err().contains("newer"));
        assert!(Record::parse(b"{").unwrap_err().contains("damaged"));
    }

    fn fingerprint(names: &[&str]) -> Fingerprint {
        names.iter().map(|name| ((*name).into(), "ab".into())).collect()
    }

    #[test]
    fn format_1_takes_on_the_indirect_inputs_once() {
        let mut record = Record { format: 1, started_from: fingerprint(&["/k3s"]), ..Record::default() };
        assert!(record.migrate(&fingerprint(&["/audit.yaml"])));
        let mut record = Record::parse(&serde_json::to_vec(&record).unwrap()).unwrap();
        assert!(!record.migrate(&fingerprint(&["/audit.yaml", "/new.yaml"])));
        assert_eq!((record.format, record.running_from()), (2, &fingerprint(&["/audit.yaml", "/k3s"])));
    }

    #[test]
    fn format_1_migrates_with_no_indirect_inputs_too() {
        let mut record = Record { format: 1, started_from: fingerprint(&["/k3s"]), ..Record::default() };
        assert!(record.migrate(&Fingerprint::new()));
        assert!(!record.migrate(&fingerprint(&["/config.toml.tmpl"])));
        assert_eq!(record.running_from(), &fingerprint(&["/k3s"]));
    }

    #[test]
    fn a_start_is_recorded_only_when_all_of_it_is_done() {
        for (pending, post_commands_due, recorded) in [(1, false, "/old"), (0, true, "/old"), (0, false, "/new")] {
            let mut record = Record {
                started_from: fingerprint(&["/old"]),
                pending: vec!["why".into(); pending],
                unproven: Some(Unproven { started_from: fingerprint(&["/new"]), post_commands_due }),
                ..Record::default()
            };
            record.prove();
            assert_eq!(
                (&record.started_from, record.running_from()),
                (&fingerprint(&[recorded]), &fingerprint(&["/new"]))
            );
        }
    }

    #[test]
    fn a_version_that_only_crashed_has_not_run() {
        let [old, new] = ["v1.33.4+k3s1", "v1.34.3+k3s1"].map(|tag| tag.parse::<Version>().unwrap());
        let crashed = Record { ran: Some(old.clone()), installed: Some(new.clone()), ..Record::default() };
        assert_eq!(Record::last_ran(Some(&crashed), Some(&new)), Some(old.clone()));
        let backing_out = Record { installed: Some(old.clone()), pending: vec!["why".into()], ..crashed };
        assert_eq!(Record::last_ran(Some(&backing_out), Some(&new)), Some(old.clone()));
        let upgraded_by_hand = Record { pending: Vec::new(), ..backing_out };
        assert_eq!(Record::last_ran(Some(&upgraded_by_hand), Some(&new)), Some(new.clone()));
        assert_eq!(Record::last_ran(None, Some(&new)), Some(new));
    }
}
