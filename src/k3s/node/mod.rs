//! k3s as it is on one machine. Everything here only reads.

mod addresses;
mod api;
mod etcd;
mod inputs;
mod installation;
mod record;
mod unit;

pub use installation::{Datastore, Installation, TextFile, checksum_of, datastore, environment_of, installed_version};
pub use record::{Fingerprint, RECORD_FILE, Record, Unproven};
pub use unit::Unit;

pub const CONFIG_FILE: &str = "/etc/rancher/k3s/config.yaml";
pub const REGISTRIES_FILE: &str = "/etc/rancher/k3s/registries.yaml";
pub const DATA_DIR: &str = "/var/lib/rancher/k3s";
