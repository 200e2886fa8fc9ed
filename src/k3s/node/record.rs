//! What Quorate keeps on a node between runs. `docs/k3s.md` describes the format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::host::{Attributes, Observer};
use crate::k3s::version::Version;
use crate::modules::{Change, Failure};

/// Beside k3s's own files, so that uninstalling k3s takes it along.
const PATH: &str = "/etc/rancher/k3s/quorate.json";
const FORMAT: u32 = 1;

/// The SHA-256 of each thing that k3s starts from.
pub type Fingerprint = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The last version that passed the node's gates.
    pub ran: Option<Version>,
    /// The last version that Quorate put in place, whether or not it ever ran.
    pub installed: Option<Version>,
    /// What k3s was last started from.
    pub started_from: Fingerprint,
    /// Why it must restart. Set before any file is changed, and cleared once the restart is under way.
    pub pending: Vec<String>,
}

impl Default for Record {
    fn default() -> Self {
        Self { format: FORMAT, ran: None, installed: None, started_from: Fingerprint::new(), pending: Vec::new() }
    }
}

impl Record {
    pub async fn read(host: &Observer) -> Result<Option<Self>, Failure> {
        host.read(PATH).await?.map(|bytes| Self::parse(&bytes)).transpose().map_err(Failure::invalid)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |error| format!("{PATH} is damaged ({error}); remove it, and the node will be restarted once");
        let document: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if document["format"].as_u64().is_some_and(|format| format > FORMAT.into()) {
            return Err(format!("{PATH} was written by a newer Quorate; upgrade this one"));
        }
        serde_json::from_value(document).map_err(damaged)
    }

    pub fn saving(&self) -> Result<Change, Failure> {
        Ok(Change::file(PATH, serde_json::to_string_pretty(self)? + "\n", Attributes::mode(0o600)))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_and_a_newer_one_is_refused() {
        let stored = r#"{"format": 1, "ran": "v1.33.4+k3s1", "installed": "v1.34.3+k3s1",
                         "started_from": {"/usr/local/bin/k3s": "ab"}, "pending": ["why"]}"#;
        let record = Record::parse(stored.as_bytes()).unwrap();
        assert_eq!(serde_json::to_value(&record).unwrap(), stored.parse::<serde_json::Value>().unwrap());
        assert!(Record::parse(br#"{"format": 2}"#).unwrap_err().contains("newer"));
        assert!(Record::parse(b"{").unwrap_err().contains("damaged"));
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
