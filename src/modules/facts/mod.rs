//! Facts about a Linux host. Each subset asks its questions together, and pure functions read the answers.

mod account;
mod devices;
mod distribution;
pub mod gather_facts;
mod hardware;
mod ini;
pub mod known;
mod local;
mod managers;
mod mounts;
mod network;
pub mod platform;
pub mod python;
mod security;
pub mod setup;
mod storage;
mod subsets;
mod virtualization;

use std::path::Path;
use std::time::Duration;

use futures_util::future::try_join_all;
pub use managers::{package_manager, service_manager};
use tokio::sync::OnceCell;

use crate::host::{Entry, HostError, Observer, Process};
use crate::value::Map;

type Gathered = Result<Map, HostError>;

/// A host as facts see it: what cannot be read or run is simply not known.
pub struct Survey<'a> {
    host: &'a Observer,
    /// For each program, and for anything else that can hang.
    timeout: Duration,
    python: OnceCell<Option<python::Python>>,
}

impl<'a> Survey<'a> {
    pub fn of(host: &'a Observer) -> Self {
        Self { host, timeout: Duration::from_secs(10), python: OnceCell::new() }
    }

    /// Without the blanks at its ends.
    async fn file(&self, path: impl AsRef<Path>) -> Result<Option<String>, HostError> {
        Ok(unless_refused(self.host.read_text(path).await)?.flatten().map(|text| text.trim().to_owned()))
    }

    /// Empty if there is no such file.
    async fn text(&self, path: impl AsRef<Path>) -> Result<String, HostError> {
        Ok(self.file(path).await?.unwrap_or_default())
    }

    async fn exists(&self, path: impl AsRef<Path>) -> Result<bool, HostError> {
        Ok(unless_refused(self.host.stat(path).await)?.flatten().is_some())
    }

    /// Empty if there is no such folder.
    async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>, HostError> {
        Ok(unless_refused(self.host.list(path).await)?.unwrap_or_default())
    }

    /// The label of the first path that exists.
    async fn first<'t>(&self, table: &[(&str, &'t str)]) -> Result<Option<&'t str>, HostError> {
        let found = try_join_all(table.iter().map(|(path, _)| self.exists(path))).await?;
        Ok(table.iter().zip(found).find_map(|((_, label), exists)| exists.then_some(*label)))
    }

    /// What a program printed, if it succeeded.
    async fn output(&self, argv: &[&str]) -> Result<Option<String>, HostError> {
        let mut process = Process::new(argv.iter().copied()).within(self.timeout);
        process.environment.push(("LC_ALL".into(), "C".into()));
        let output = unless_refused(self.host.probe(process).await)?;
        Ok(output.filter(|output| output.succeeded()).map(|output| output.stdout_text().trim().to_owned()))
    }
}

fn unless_refused<T>(result: Result<T, HostError>) -> Result<Option<T>, HostError> {
    match result {
        Err(HostError::Refused(_)) => Ok(None),
        other => other.map(Some),
    }
}

/// The lines of the form `KEY<separator>VALUE`, without blanks or quotes around either.
fn pairs(text: &str, separator: char) -> impl Iterator<Item = (&str, &str)> {
    let split = text.lines().filter_map(move |line| line.split_once(separator));
    split.map(|(key, value)| (key.trim(), value.trim().trim_matches(['"', '\''])))
}

fn field<'t>(text: &'t str, separator: char, key: &str) -> Option<&'t str> {
    pairs(text, separator).find_map(|(name, value)| (name == key).then_some(value))
}

/// The word that follows `label`, as `1500` does in `mtu 1500`.
fn word_after<'t>(text: &'t str, label: &str) -> Option<&'t str> {
    text.split_whitespace().skip_while(|word| *word != label).nth(1)
}
