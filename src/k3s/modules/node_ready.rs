use crate::k3s::name::NodeName;
use crate::k3s::node::{Installation, installed_version};
use crate::k3s::version::Version;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.node_ready",
    "A gate: the host's Node is Ready in the wanted version, by a report made after its k3s process started.",
    &[&[
        Parameter::new(
            "name",
            Type::Text,
            "The name that the Node must have. By default, the one that the host registered.",
        ),
        Parameter::new(
            "version",
            Type::Text,
            "The version that it must report. By default, that of the installed binary.",
        ),
    ]],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let node = Installation::find(call.host().await?).await?;
    if node.flags.is_on("disable-agent") {
        return Ok(Report::skipped("this server has no Node, because of disable-agent"));
    }
    let name = call.args.text("name").map_or_else(|| node.name(), NodeName::new);
    let version: Option<Version> = match (call.args.text("version"), &node.binary) {
        (Some(tag), _) => Some(tag.trim().parse().map_err(Failure::invalid)?),
        (None, Some(binary)) => installed_version(&node.host, binary).await?,
        (None, None) => None,
    };

    let seen = match node.readiness().await?.version {
        _ if name != node.name() => format!("that this host is the node {}", node.name()),
        Ok(running) if Some(&running) == version.as_ref() => {
            return Ok(Report::default().with("node", name.to_string()).with("version", running.to_string()));
        }
        Ok(running) => format!("Ready on {running}"),
        Err(seen) => seen,
    };
    let version = version.map_or_else(|| "its installed version".into(), |version| version.to_string());
    let mut seen = vec![seen];
    if let Some(unit) = node.unit.as_ref().filter(|unit| !unit.is_active()) {
        node.conceal_secrets(call);
        seen.extend(unit.last_log_lines(&node.host).await?);
    }
    Err(Failure::unmet(format!("the node {name} to be Ready on {version} since k3s last started"), seen.join("\n")))
}
