//! The `quorate.k3s.*` modules, and what they know of k3s. The engine knows none of it.

mod address;
mod airgap;
mod cluster;
mod cluster_settings;
mod datastore_url;
mod decide;
mod firewall;
mod flags;
mod kubeconfig;
mod layout;
mod manifest;
mod modules;
mod name;
mod node;
mod proxy;
mod quorum;
mod readiness;
mod registration;
mod release;
mod role;
mod survey;
mod token;
mod unit_file;
mod version;
mod wanted;

pub use modules::MODULES;
