//! One file per module, in the order in which a run meets them.

mod decide;
mod download;
mod etcd_voters;
mod firewall;
mod join_address;
mod kubeconfig;
mod node_ready;
mod record_version;
mod service;
mod snapshot;
mod started;
mod survey;

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::node::Installation;
use crate::modules::{Call, Failure, Module, Parameter, Type};

#[rustfmt::skip]
pub static MODULES: &[&Module] = &[
    &survey::MODULE,
    &decide::MODULE,
    &snapshot::MODULE,
    &firewall::MODULE,
    &download::MODULE,
    &service::MODULE,
    &started::MODULE,
    &kubeconfig::MODULE,
    &node_ready::MODULE,
    &etcd_voters::MODULE,
    &record_version::MODULE,
    &join_address::MODULE,
];

const ASSIGNMENT: &[Parameter] =
    &[Parameter::new("assignment", Type::Map, "This node's entry in the `nodes` of `quorate.k3s.decide`.").required()];

const POLL: Duration = Duration::from_millis(500);
/// A frozen machine must not hold up a verdict on the others.
const OTHER_HOST_PATIENCE: Duration = Duration::from_secs(60);

fn typed<T: DeserializeOwned>(call: &Call, name: &str) -> Result<T, Failure> {
    let value = call.args.get(name).cloned().unwrap_or_default();
    value
        .to_typed()
        .map_err(|error| Failure::invalid(format!("'{name}' is not as an earlier k3s task returned it: {error}")))
}

/// Puts a question to any node of the inventory.
async fn ask<T, F>(call: &Call<'_>, host: &str, question: impl FnOnce(Installation) -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let exchange = async { question(Installation::find(call.other_host(host).await?).await?).await };
    tokio::time::timeout(OTHER_HOST_PATIENCE, exchange).await.unwrap_or_else(|_| Err(Failure::new("no answer in time")))
}
