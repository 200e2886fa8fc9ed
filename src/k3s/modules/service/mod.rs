//! Brings a node's files to what the inventory says, and restarts k3s if what it runs on has changed.

mod drift;
mod entry;
mod guard;

use std::time::Instant;

use drift::Drift;

use super::{ASSIGNMENT, POLL, typed};
use crate::host::{Attributes, Process, Write};
use crate::k3s::decide::Assignment;
use crate::k3s::layout::Layout;
use crate::k3s::node::{CONFIG_FILE, Installation, Record, Unit};
use crate::modules::{Call, Failure, Module, Report, Restart};

pub static MODULE: Module = Module::new(
    "quorate.k3s.service",
    "Writes a node's binary, settings and unit, and starts or restarts k3s if it must. A server is stopped only \
     while the voters outside its batch make a quorum. Returns `reasons`.",
    &[ASSIGNMENT],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let assignment: Assignment = typed(call, "assignment")?;
    let mut layout = Layout::read(call).await?;
    if layout.found.unit.as_ref().is_some_and(|unit| unit.needs_reload) {
        // Until then systemd does not list a new drop-in.
        systemctl(call, &["daemon-reload"]).await?;
        layout = Layout::read(call).await?;
    }
    layout.conceal_secrets(call);
    let (found, unit_name) = (&layout.found, layout.wanted.role.unit());
    let mut record = Record::read(&found.host).await?.unwrap_or_default();
    let drift = Drift::of(&layout, &assignment, &record, entry::of(call, &layout, &assignment).await?).await?;
    let must_restart = !drift.reasons.is_empty();
    let is_stopped = found.unit.as_ref().is_none_or(Unit::is_stopped);

    if must_restart {
        let verb = if is_stopped { "start" } else { "restart" };
        let tense = if call.check_mode() { "would" } else { "will" };
        call.announce(&format!("k3s {tense} {verb}: {}", drift.reasons.join("; ")));
        guard::wait_until_it_may_stop(call, &layout).await?;
        let drop_ins = std::path::Path::new(CONFIG_FILE).with_added_extension("d");
        call.apply(Write::Directory { path: drop_ins, attributes: Attributes::mode(0o755) }).await?;
        record.ran = assignment.last_ran.clone();
        record.installed = Some(layout.wanted.version.clone());
        record.pending = drift.reasons.clone();
        call.apply(record.saving()?).await?;
    }
    write_files(call, &layout, &drift).await?;
    if !found.unit.as_ref().is_some_and(|unit| unit.enabled) || !found.runs_from(&layout.wanted.unit_file()).await? {
        // By path, which also links a unit from a folder that systemd does not search.
        systemctl(call, &["enable", "--force", &layout.wanted.unit_file().to_string_lossy()]).await?;
    }

    if must_restart {
        systemctl(call, &["daemon-reload"]).await?;
        let (written, unit_file) = (Installation::find(found.host.clone()).await?, layout.wanted.unit_file());
        if !call.check_mode() && !written.runs_from(&unit_file).await? {
            let problem = format!("another {unit_name} hides {}", unit_file.display());
            return Err(Failure::new(format!("{problem}; `systemctl cat {unit_name}` shows the one to remove")));
        }
        record.started_from = drift::fingerprint(&written, &assignment).await?;
        // A start has no time limit of its own, so it is never waited for here.
        systemctl(call, &["restart", "--no-block", unit_name]).await?;
        call.note_restart(Restart { was_running: !is_stopped, reasons: drift.reasons.clone(), ..Restart::of("k3s") });
        record.pending.clear();
        call.apply(record.saving()?).await?;
    } else if is_stopped {
        call.announce(&format!("k3s {} start: it is stopped", if call.check_mode() { "would" } else { "will" }));
        systemctl(call, &["start", "--no-block", unit_name]).await?;
        call.note_restart(Restart { was_running: false, reasons: vec!["it is stopped".into()], ..Restart::of("k3s") });
    }
    if (must_restart || is_stopped) && !call.check_mode() {
        wait_for_the_new_process(call, &layout).await?;
    }
    Ok(Report::default().with("reasons", drift.reasons))
}

async fn write_files(call: &Call<'_>, layout: &Layout, drift: &Drift) -> Result<(), Failure> {
    for (file, before) in &drift.files {
        call.apply(file.change_from(before.as_deref())).await?;
    }
    for path in &drift.displaced {
        call.apply(Write::Remove { path: path.clone() }).await?;
    }
    for (path, mode) in &drift.modes {
        call.apply(Write::Attributes { path: path.clone(), follow: true, attributes: Attributes::mode(*mode) }).await?;
    }
    if drift.replaces_binary {
        let (binary, host) = (layout.wanted.installer.binary(), &layout.found.host);
        call.apply(Write::Rename { from: layout.wanted.installer.staged_binary(), to: binary.clone() }).await?;
        if host.stat("/sys/fs/selinux/enforce").await?.is_some() {
            // The policy labels the binary by its final name.
            call.run_checked(Process::new(["restorecon", &binary.to_string_lossy()])).await?;
        }
    }
    Ok(())
}

async fn systemctl(call: &Call<'_>, arguments: &[&str]) -> Result<(), Failure> {
    call.run_checked(Process::new([&["systemctl"], arguments].concat()).within(std::time::Duration::from_secs(120)))
        .await
}

/// Otherwise the next task could take the old process for the new one.
async fn wait_for_the_new_process(call: &Call<'_>, layout: &Layout) -> Result<(), Failure> {
    let old = layout.found.unit.as_ref().map(|unit| unit.invocation.as_str()).unwrap_or_default();
    let deadline = Instant::now() + layout.wanted.timeout;
    loop {
        let unit = Unit::find(&layout.found.host, layout.wanted.role).await?;
        let unit = unit.ok_or_else(|| Failure::new("systemd does not find the unit that was just written"))?;
        if !unit.invocation.is_empty() && unit.invocation != old {
            return Ok(());
        }
        if Instant::now() >= deadline {
            return Err(super::started::failure(call, layout, &unit, "systemd did not start it in time").await);
        }
        tokio::time::sleep(POLL / 5).await;
    }
}
