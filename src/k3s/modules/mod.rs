//! One file per module, in the order in which a run meets them.

mod addon_checks;
mod before_reboot;
mod decide;
mod download;
mod etcd_voters;
mod firewall;
mod join_address;
mod kubeconfig;
mod manifests;
mod node_ready;
mod pending;
mod record_version;
mod remove;
mod reset;
mod restore;
mod service;
mod snapshot;
mod started;
mod status;
mod survey;
mod uncordon;
mod upload;
mod vacate;

use serde::de::DeserializeOwned;

use crate::modules::{Call, Failure, Module, Parameter, Type};

#[rustfmt::skip]
pub static MODULES: &[&Module] = &[
    &survey::MODULE,
    &decide::MODULE,
    &snapshot::MODULE,
    &firewall::MODULE,
    &download::MODULE,
    &manifests::PLACE,
    &vacate::MODULE,
    &service::MODULE,
    &started::MODULE,
    &manifests::PRUNE,
    &kubeconfig::MODULE,
    &node_ready::MODULE,
    &etcd_voters::MODULE,
    &uncordon::MODULE,
    &record_version::MODULE,
    &join_address::MODULE,

    // The other playbooks
    &pending::MODULE,
    &status::MODULE,
    &before_reboot::MODULE,
    &remove::MODULE,
    &restore::MODULE,
    &reset::MODULE,
];

const ASSIGNMENT: &[Parameter] =
    &[Parameter::new("assignment", Type::Map, "This node's entry in the `nodes` of `quorate.k3s.decide`.").required()];

fn typed<T: DeserializeOwned>(call: &Call, name: &str) -> Result<T, Failure> {
    let value = call.args.get(name).cloned().unwrap_or_default();
    value
        .to_typed()
        .map_err(|error| Failure::invalid(format!("'{name}' is not as an earlier k3s task returned it: {error}")))
}
