use std::time::Duration;

use crate::host::{Entry, Process};
use crate::k3s::cluster::{installation_of, run_on};
use crate::k3s::node::{Datastore, Installation};
use crate::k3s::quorum::Standing;
use crate::modules::system::program::Program;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.snapshot",
    "Has a running server save a snapshot of its embedded etcd, beside its scheduled ones. Returns `host` and `path`.",
    &[&[
        Parameter::new("name", Type::Text, "What the snapshot's name starts with.").required(),
        Parameter::new(
            "servers",
            Type::List,
            "The first of these that votes saves it. By default, the task's host does.",
        ),
    ]],
    |call| Box::pin(run(call)),
);

/// k3s itself gives up after two minutes.
const PATIENCE: Duration = Duration::from_secs(180);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let name = call.args.required_text("name")?;
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter)) {
        return Err(Failure::invalid("a snapshot's name is made of letters, digits, hyphens, underscores and dots"));
    }
    let (host, node) = match call.args.get("servers") {
        Some(_) => first_voter(call).await?,
        None => (call.host_name().into(), Installation::find(call.host().await?).await?),
    };
    node.conceal_secrets(call);
    let binary = node.binary.as_ref().ok_or_else(|| Failure::new("k3s is not installed"))?;
    // The command reads the config files, but not the flags in the server's unit. It refuses a flag in two
    // spellings, so each is spelled as in those files.
    let program = Program(Process::new([&binary.to_string_lossy(), "etcd-snapshot", "save"]).within(PATIENCE))
        .option("--name", Some(name))
        .option("--data-dir", Some(node.data_dir.display()))
        .option("--etcd-snapshot-dir", node.flags.text("etcd-snapshot-dir"))
        .option("--etcd-server", Some(node.supervisor_url()).filter(|url| url != "https://127.0.0.1:6443"));
    let earlier = node.host.list(node.snapshot_dir()).await?;
    program.checked(run_on(call, &host, program.0.clone()).await?)?;
    if call.check_mode() {
        return Ok(Report::default().with("host", host));
    }

    // k3s exits with 0 even where etcd could not write the file.
    let is_new =
        |entry: &Entry| earlier.iter().all(|old| old.path != entry.path || old.stat.modified != entry.stat.modified);
    let mut saved = node.host.list(node.snapshot_dir()).await?.into_iter().filter(is_new);
    let saved = saved.find(|entry| entry.path.to_string_lossy().starts_with(name)).ok_or_else(|| {
        let folder = node.snapshot_dir();
        Failure::new(format!("k3s on {host} has saved no snapshot in {}; its log says why", folder.display()))
    })?;
    let path = node.snapshot_dir().join(saved.path);
    call.announce(&format!("saved {} on {host}", path.display()));
    Ok(Report::default().with("host", host).with("path", path))
}

async fn first_voter(call: &Call<'_>) -> Result<(String, Installation), Failure> {
    let mut seen = Vec::new();
    for host in call.args.texts("servers") {
        let trouble = match installation_of(call, &host).await {
            Err(failure) => format!("does not answer ({failure})"),
            Ok(node) if node.datastore != Some(Datastore::Etcd) => {
                "has no embedded etcd; back up its datastore and its token instead".into()
            }
            Ok(node) if node.is_active() && node.standing().await?.as_ref().is_some_and(Standing::votes) => {
                return Ok((host, node));
            }
            Ok(_) => "is no healthy voter".into(),
        };
        seen.push(format!("; {host} {trouble}"));
    }
    Err(Failure::new(format!("no server of the run can save a snapshot{}", seen.concat())))
}
