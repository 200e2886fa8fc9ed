use super::addon_checks;
use crate::k3s::airgap::Airgap;
use crate::k3s::cluster::Cluster;
use crate::k3s::cluster_settings::ClusterSettings;
use crate::k3s::kubeconfig::ADMIN_FILE;
use crate::k3s::layout::Layout;
use crate::k3s::node::{Record, checksum_of, installed_version};
use crate::k3s::release::Cpu;
use crate::k3s::survey::{Found, Survey, Wish};
use crate::k3s::token::Token;
use crate::k3s::wanted::Variables;
use crate::modules::{Call, Failure, FailureKind, Module, Parameter, Report, Type};
use crate::value::to_value;

pub static MODULE: Module =
    Module::new(
        "quorate.k3s.survey",
        "Asks a node what it is, and checks the inventory's k3s variables against it. Changes nothing.",
        &[&[Parameter::new("lock", Type::Bool, "First takes the cluster's lock, for the rest of the run.")
            .default("true")]],
        |call| Box::pin(run(call)),
    );

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let host = call.host().await?;
    if call.args.flag("lock") {
        Cluster::of(call)?.lock().await?;
    }
    let (layout, record) = tokio::try_join!(Layout::read(call), Record::read(&host))?;
    let (of_node, of_addons) = tokio::try_join!(
        layout.objections(record.is_none()),
        addon_checks::objections(call, &layout, record.as_ref())
    )?;
    let objections = [of_node, of_addons].concat();
    if !objections.is_empty() {
        return Err(Failure::invalid(format!("{} is refused: {}", call.host_name(), objections.join(". Also, "))));
    }
    let Layout { wanted, flags, .. } = &layout;
    for name in &wanted.installer.unused {
        call.warn(format!("{name} in extra_install_envs has no effect, since Quorate runs no install script"));
    }

    let (found, checksum) =
        tokio::join!(Found::of(&layout.found, record.as_ref(), flags), needed_checksum(call, &layout, record.as_ref()));
    // Left to the decision, which may have a better reason to refuse this version.
    let checksum = match checksum {
        Err(failure) if failure.kind == FailureKind::Unreachable => return Err(failure),
        other => other.map_err(|failure| failure.message),
    };
    let found = found?;
    let wish = Wish {
        role: wanted.role,
        server_group: wanted.server_group.clone(),
        agent_group: wanted.agent_group.clone(),
        name: layout.name(),
        base_name: layout.base_name(),
        version: wanted.version.clone(),
        checksum,
        datastore: layout.datastore(),
        data_dir: layout.data_dir(),
        has_own_server: flags.text("server").is_some(),
        token: layout.token.as_ref().map(Token::mark),
        agent_token: flags.text("agent-token").and_then(Token::new).map(|token| token.mark()),
        settings: ClusterSettings::of(flags, &found.addresses),
        serial: wanted.serial.clone(),
        replaced: wanted.replaced.clone(),
        restoring: wanted.restoring,
        has_snapshot: Variables(call.templar()).optional_text("k3s_snapshot")?.is_some(),
        kubeconfig: flags.text("write-kubeconfig").unwrap_or(ADMIN_FILE).into(),
    };
    Ok(Report::default().with("survey", to_value(&Survey { host: call.host_name().into(), found, wish })?))
}

/// A node that already runs the release needs no network.
async fn needed_checksum(call: &Call<'_>, layout: &Layout, record: Option<&Record>) -> Result<Option<String>, Failure> {
    let (host, wanted) = (&layout.found.host, &layout.wanted);
    let (binary, cpu) = (wanted.installer.binary(), Cpu::of(&layout.found.identity.machine));
    let (version, checksum) = tokio::try_join!(installed_version(host, &binary), checksum_of(host, &binary))?;
    let is_wanted = version.as_ref() == Some(&wanted.version);
    if let Some(folder) = &wanted.airgap_dir {
        let offered = Airgap::open(call, folder, cpu?)?.checksum(call).await?;
        if !is_wanted && checksum.as_ref() == Some(&offered) {
            return Err(Failure::new(format!("airgap_dir holds the installed k3s, and not {}", wanted.version)));
        }
        return Ok(Some(offered));
    }
    if !wanted.installer.downloads {
        let problem = format!("downloads are turned off, but {} is not k3s {}", binary.display(), wanted.version);
        return if is_wanted { Ok(None) } else { Err(Failure::invalid(problem)) };
    }
    let known = record.and_then(|record| record.running_from().get(&*binary.to_string_lossy()));
    if is_wanted && known.is_some() && known == checksum.as_ref() {
        return Ok(None);
    }
    wanted.release_checksum(host, cpu?).await.map(Some)
}
