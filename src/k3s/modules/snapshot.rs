use std::time::Duration;

use crate::host::Process;
use crate::k3s::node::Installation;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.snapshot",
    "Has a running server save a snapshot of its embedded etcd, beside its scheduled ones.",
    &[&[Parameter::new("name", Type::Text, "What the snapshot's name starts with.").required()]],
    |call| Box::pin(run(call)),
);

/// k3s itself gives up after two minutes.
const PATIENCE: Duration = Duration::from_secs(180);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let node = Installation::find(call.host().await?).await?;
    node.conceal_secrets(call);
    let binary = node.binary.as_ref().ok_or_else(|| Failure::new("k3s is not installed"))?;
    // The command reads the config files, but not the flags in the server's unit.
    let command = [
        binary.display().to_string(),
        "etcd-snapshot".into(),
        "save".into(),
        format!("--name={}", call.args.required_text("name")?),
        format!("--data-dir={}", node.data_dir.display()),
    ];
    let server = Some(node.supervisor_url()).filter(|url| url != "https://127.0.0.1:6443");
    let command = command.into_iter().chain(server.map(|url| format!("--etcd-server={url}")));
    call.run_checked(Process::new(command).within(PATIENCE)).await?;
    Ok(Report::default())
}
