//! The names of a host's users and groups.

use std::collections::HashMap;

use futures_util::future::try_join;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::host::{HostError, Observer, Process};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Database {
    Users,
    Groups,
}

impl Database {
    pub fn name(self) -> &'static str {
        match self {
            Self::Users => "passwd",
            Self::Groups => "group",
        }
    }
}

/// One line of `passwd`, `group` or `shadow`.
#[derive(Debug, Clone)]
pub struct Record(String);

impl Record {
    pub fn field(&self, index: usize) -> &str {
        self.0.split(':').nth(index).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.field(0)
    }

    pub fn id(&self) -> Option<u32> {
        self.field(2).parse().ok()
    }

    /// A user's primary group.
    pub fn group_id(&self) -> Option<u32> {
        self.field(3).parse().ok()
    }

    pub fn home(&self) -> &str {
        self.field(5)
    }

    /// As `getent` reads a key: a number is an id, and anything else a name.
    fn has_key(&self, key: &str) -> bool {
        key.parse().map_or_else(|_| self.name() == key, |id| self.id() == Some(id))
    }
}

/// Nearly every account is in the host's own files, which can be read before the ids of interest
/// are known, in the same round trip as a `stat`. `getent` finds those of a directory service.
pub struct Accounts {
    host: Observer,
    files: OnceCell<(String, String)>,
    found: Mutex<HashMap<(Database, String), Option<Record>>>,
}

impl Accounts {
    pub fn of(host: &Observer) -> Self {
        Self { host: host.clone(), files: OnceCell::new(), found: Mutex::default() }
    }

    /// Parsed only as far as they are looked at: every file task reads them, and most want one line.
    pub async fn local(&self, database: Database) -> Result<impl Iterator<Item = Record>, HostError> {
        let read = || try_join(self.read("/etc/passwd"), self.read("/etc/group"));
        let (users, groups) = self.files.get_or_try_init(read).await?;
        Ok(records(if database == Database::Users { users } else { groups }))
    }

    async fn read(&self, path: &str) -> Result<String, HostError> {
        Ok(self.host.read_text(path).await?.unwrap_or_default())
    }

    /// By name or by id.
    pub async fn find(&self, database: Database, key: &str) -> Result<Option<Record>, HostError> {
        let entry = (database, key.to_owned());
        if let Some(known) = self.found.lock().get(&entry) {
            return Ok(known.clone());
        }
        let local = self.local(database).await?.find(|record| record.has_key(key));
        let record = match local {
            Some(record) => Some(record),
            None if key.starts_with('-') => None,
            None => {
                let output = self.host.probe_if_installed(Process::new(["getent", database.name(), key])).await?;
                let output = output.filter(|output| output.succeeded());
                output.and_then(|output| records(&output.stdout_text()).next())
            }
        };
        self.found.lock().insert(entry, record.clone());
        Ok(record)
    }

    /// By name only, so that `0` is never taken for root.
    pub async fn named(&self, database: Database, name: &str) -> Result<Option<Record>, HostError> {
        Ok(self.find(database, name).await?.filter(|record| record.name() == name))
    }

    /// A number stands for itself, whether or not an account has it.
    pub async fn id(&self, database: Database, name: &str) -> Result<Option<u32>, HostError> {
        match name.parse() {
            Ok(id) => Ok(Some(id)),
            Err(_) => Ok(self.find(database, name).await?.and_then(|record| record.id())),
        }
    }

    pub async fn name(&self, database: Database, id: u32) -> Result<Option<String>, HostError> {
        Ok(self.find(database, &id.to_string()).await?.map(|record| record.name().to_owned()))
    }
}

/// As on Alpine, whose `adduser` only Ansible's own modules drive.
pub async fn has_only_busybox(host: &Observer) -> Result<bool, HostError> {
    let (shadow, busybox) = try_join(host.stat("/usr/sbin/useradd"), host.stat("/bin/busybox")).await?;
    Ok(shadow.is_none() && busybox.is_some())
}

pub fn records(text: &str) -> impl Iterator<Item = Record> {
    text.lines().filter(|line| line.contains(':') && !line.starts_with('#')).map(|line| Record(line.into()))
}
