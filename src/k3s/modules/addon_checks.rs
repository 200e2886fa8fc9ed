//! What is checked of `k3s_addons` before anything changes. A slip in the list must not cost data.

use std::path::Path;

use super::manifests;
use super::service::addons::payload_of;
use crate::k3s::layout::{ADDONS_FILE, Layout};
use crate::k3s::node::{Installation, Record};
use crate::k3s::role::Role;
use crate::k3s::wanted::{Variables, addons};
use crate::modules::{Call, Failure};

/// It names add-ons, so that one left in an inventory or a job gives up no other's data.
const CONSENT: &str = "k3s_delete_addon_data";

/// Why the node is refused.
pub async fn objections(call: &Call<'_>, layout: &Layout, record: Option<&Record>) -> Result<Vec<String>, Failure> {
    let (variables, Layout { wanted, found, .. }) = (Variables(call.templar()), layout);
    if !addons::are_defined(&variables)? && has_addons(found, record).await? {
        return Ok(vec![
            "it has add-ons, but k3s_addons is not set. Give the list, or `k3s_addons: []` to remove them all".into(),
        ]);
    }
    // A missing file must not come to light in the middle of a roll.
    let files: Vec<_> = addons::files_of(&wanted.addons).collect();
    for file in files {
        payload_of(call, file).await?;
    }

    let mut dangers = Vec::new();
    for addon in wanted.addons.iter().filter(|addon| addon.is_for_nobody) {
        call.warn(format!("the hosts of the add-on {} match no host", addon.name));
        if record.and_then(|record| record.addons.get(&addon.name)).is_some_and(|on_remove| !on_remove.is_empty()) {
            dangers.push((addon.name.clone(), "run its on_remove, since its hosts match no host".to_owned()));
        }
    }
    if wanted.role == Role::Server {
        let losses = manifests::losses(call, found, &wanted.addons).await?.into_iter();
        dangers
            .extend(losses.map(|(name, objects)| (name, format!("lose {}, which may hold data", objects.join(", ")))));
    }
    let consented = variables.names(CONSENT)?;
    let objection = |(name, danger)| {
        format!("the add-on {name} would {danger}. Mend k3s_addons, or if that is meant, add -e {CONSENT}={name}")
    };
    Ok(dangers.into_iter().filter(|(name, _)| !consented.contains(name)).map(objection).collect())
}

async fn has_addons(node: &Installation, record: Option<&Record>) -> Result<bool, Failure> {
    Ok(record.is_some_and(|record| !record.addons.is_empty() || !record.addon_files.is_empty())
        || node.config_files.iter().any(|file| file.path == Path::new(ADDONS_FILE))
        || manifests::are_placed(node).await?)
}
