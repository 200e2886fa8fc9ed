use crate::k3s::cluster_settings::ClusterSettings;
use crate::k3s::layout::Layout;
use crate::k3s::node::{Record, checksum_of, installed_version};
use crate::k3s::survey::{Found, Survey, Wish};
use crate::k3s::token::Token;
use crate::modules::{Call, Failure, FailureKind, Module, Report};
use crate::value::to_value;

pub static MODULE: Module = Module::new(
    "quorate.k3s.survey",
    "Asks a node what it is, and checks the inventory's k3s variables against it. Changes nothing.",
    &[],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let layout = Layout::read(call).await?;
    let record = Record::read(&layout.found.host).await?;
    let objections = layout.objections(record.is_none()).await?;
    if !objections.is_empty() {
        return Err(Failure::invalid(format!("{} is refused: {}", call.host_name(), objections.join(". Also, "))));
    }
    let Layout { wanted, flags, .. } = &layout;
    for name in &wanted.installer.unused {
        call.warn(format!("{name} in extra_install_envs has no effect, since Quorate runs no install script"));
    }

    let (found, checksum) =
        tokio::join!(Found::of(&layout.found, record.as_ref(), flags), needed_checksum(&layout, record.as_ref()));
    // Left to the decision, which may have a better reason to refuse this version.
    let checksum = match checksum {
        Err(failure) if failure.kind == FailureKind::Unreachable => return Err(failure),
        other => other.map_err(|failure| failure.message),
    };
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
        settings: ClusterSettings::of(flags),
        serial: wanted.serial.clone(),
    };
    Ok(Report::default().with("survey", to_value(&Survey { host: call.host_name().into(), found: found?, wish })?))
}

/// A node that already runs the release needs no network.
async fn needed_checksum(layout: &Layout, record: Option<&Record>) -> Result<Option<String>, Failure> {
    let (host, wanted) = (&layout.found.host, &layout.wanted);
    let binary = wanted.installer.binary();
    let (version, checksum) = tokio::try_join!(installed_version(host, &binary), checksum_of(host, &binary))?;
    let is_wanted = version.as_ref() == Some(&wanted.version);
    if !wanted.installer.downloads {
        let problem = format!("downloads are turned off, but {} is not k3s {}", binary.display(), wanted.version);
        return if is_wanted { Ok(None) } else { Err(Failure::invalid(problem)) };
    }
    let known = record.and_then(|record| record.started_from.get(&*binary.to_string_lossy()));
    if is_wanted && known.is_some() && known == checksum.as_ref() {
        return Ok(None);
    }
    layout.release_checksum().await.map(Some)
}
