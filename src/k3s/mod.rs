//! The `quorate.k3s.*` modules, and what they know of k3s. The engine knows none of it.

mod address;
mod cluster_settings;
mod datastore_url;
mod decide;
mod firewall;
mod flags;
mod kubeconfig;
mod layout;
mod modules;
mod name;
mod node;
mod quorum;
mod readiness;
mod release;
mod role;
mod survey;
mod token;
mod unit_file;
mod version;
mod wanted;

pub use modules::MODULES;
