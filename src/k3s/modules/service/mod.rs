//! Brings a node's files to what the inventory says, and restarts k3s if what it runs on has changed.

pub mod addons;
mod drift;
mod entry;
mod fingerprint;

use std::path::Path;
use std::time::Instant;

use drift::Drift;
use entry::Entry;

use super::{ASSIGNMENT, typed};
use crate::host::{Attributes, Process, Write};
use crate::k3s::cluster::{Cluster, Occasion, POLL, run_lines, systemctl};
use crate::k3s::decide::{Assignment, Network};
use crate::k3s::layout::Layout;
use crate::k3s::node::{CONFIG_FILE, Datastore, Installation, Record, Unit, Unproven};
use crate::k3s::{proxy, registration};
use crate::modules::{Call, Failure, Module, Parameter, Report, Restart, Type};

pub static MODULE: Module = Module::new(
    "quorate.k3s.service",
    "Writes a node's binary, settings, unit and add-on files, and starts or restarts k3s if it must. A server is \
     stopped only while the voters outside its batch make a quorum. Returns `reasons`, `starting` while a start has \
     yet to pass the gates, and `stands_alone` for a server that has no other to join through.",
    &[ASSIGNMENT, &[Parameter::new("network", Type::Map, "The `network` of `quorate.k3s.decide`, for `NO_PROXY`.")]],
    |call| Box::pin(run(call)),
);

pub struct Examination {
    pub record: Record,
    entry: Entry,
    pub drift: Drift,
}

impl Examination {
    pub async fn of(call: &Call<'_>, layout: &Layout, assignment: &Assignment) -> Result<Self, Failure> {
        let (record, entry) = tokio::try_join!(Record::read(&layout.found.host), entry::of(call, layout, assignment))?;
        let mut record = record.unwrap_or_default();
        let drift = Drift::of(call, layout, assignment, &mut record, &entry).await?;
        Ok(Self { record, entry, drift })
    }
}

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let assignment: Assignment = typed(call, "assignment")?;
    let mut layout = Layout::read(call).await?;
    if layout.found.unit.as_ref().is_some_and(|unit| unit.needs_reload) {
        // Until then systemd does not list a new drop-in.
        systemctl(call, call.host_name(), &["daemon-reload"]).await?;
        layout = Layout::read(call).await?;
    }
    layout.conceal_secrets(call);
    let Examination { mut record, entry, mut drift } = Examination::of(call, &layout, &assignment).await?;
    if drift.has_migrated {
        for write in record.saving()?.writes {
            call.prepare(write).await?;
        }
    }
    addons::update_on_remove(call, &layout, &mut record).await?;

    let reasons = drift.reasons.clone();
    if reasons.is_empty() {
        write_files(call, &layout, &drift).await?;
        enable(call, &layout, &drift).await?;
    } else {
        // Only now, so that a new node restarts no other.
        let no_proxy = direct_addresses(call, &layout).await?;
        if no_proxy != record.no_proxy {
            record.no_proxy = no_proxy;
            drift = Drift::of(call, &layout, &assignment, &mut record, &entry).await?;
        }
        record.pending = reasons.clone();
        restart(call, &layout, &assignment, &mut record, &drift).await?;
    }
    let has_server = layout.flags.text("server").or(entry.join.text("server")).is_some();
    Ok(Report::default()
        .with("reasons", reasons)
        .with("starting", record.unproven.is_some() || !layout.found.is_active())
        .with("stands_alone", layout.datastore() == Datastore::Etcd && !has_server))
}

async fn restart(
    call: &Call<'_>,
    layout: &Layout,
    assignment: &Assignment,
    record: &mut Record,
    drift: &Drift,
) -> Result<(), Failure> {
    let (Layout { found, wanted, .. }, cluster, host) = (layout, Cluster::of(call)?, call.host_name());
    let was_running = !found.unit.as_ref().is_none_or(Unit::is_stopped);
    let verb = if was_running { "restart" } else { "start" };
    let tense = if call.check_mode() { "would" } else { "will" };
    call.announce(&format!("k3s {tense} {verb}: {}", record.pending.join("; ")));
    if let Some(name) = &found.registered {
        registration::remedies(name, &found.flags, &layout.flags).into_iter().for_each(|remedy| call.warn(remedy));
    }
    let has_drained = cluster.clear_for(Occasion::Restart, found).await?;

    let drop_ins = Path::new(CONFIG_FILE).with_added_extension("d");
    call.apply(Write::Directory { path: drop_ins, attributes: Attributes::mode(0o755) }).await?;
    (record.ran, record.installed) = (assignment.last_ran.clone(), Some(wanted.version.clone()));
    call.apply(record.saving()?).await?;
    drift.addons.give_up(call, layout, record).await?;
    write_files(call, layout, drift).await?;
    drift.addons.take_on(call, layout, record).await?;
    run_lines(call, host, "k3s_pre_commands", &wanted.pre_commands).await?;

    enable(call, layout, drift).await?;
    systemctl(call, host, &["daemon-reload"]).await?;
    let (written, unit_file, unit) =
        (Installation::find(found.host.clone()).await?, wanted.unit_file(), wanted.role.unit());
    if !call.check_mode() && !written.runs_from(&unit_file).await? {
        let problem = format!("another {unit} hides {}", unit_file.display());
        return Err(Failure::new(format!("{problem}; `systemctl cat {unit}` shows the one to remove")));
    }
    let started_from = fingerprint::of(&written, wanted, assignment).await?.all;
    let has_waited = has_drained || !wanted.pre_commands.is_empty() || drift.addons.reasons().next().is_some();
    if has_waited && !call.check_mode() {
        cluster.wait_until_it_may_stop(&written).await?;
    }
    // A start has no time limit of its own, so it is never waited for here.
    systemctl(call, host, &["restart", "--no-block", unit]).await?;
    call.note_restart(Restart { was_running, reasons: std::mem::take(&mut record.pending), ..Restart::of("k3s") });
    record.unproven = Some(Unproven { started_from, post_commands_due: !wanted.post_commands.is_empty() });
    call.apply(record.saving()?).await?;
    if call.check_mode() { Ok(()) } else { wait_for_the_new_process(call, layout, &written).await }
}

/// What k3s is to reach without its proxy: the nodes of today, and its own networks for those of tomorrow.
async fn direct_addresses(call: &Call<'_>, layout: &Layout) -> Result<Vec<String>, Failure> {
    if !proxy::is_set(&layout.environment) {
        return Ok(Vec::new());
    }
    let (networks, endpoint) = (layout.found.networks(&layout.flags).await?, &layout.wanted.endpoint);
    let nodes =
        typed::<Option<Network>>(call, "network")?.map(|it| [it.servers, it.agents].concat()).unwrap_or_default();
    let elsewhere = nodes.iter().filter(|address| !networks.iter().any(|network| network.contains(*address)));
    let mut direct: Vec<String> = networks.iter().map(|network| network.trunc().to_string()).collect();
    direct.extend(elsewhere.map(ToString::to_string).chain(endpoint.addresses()));
    direct.sort();
    direct.dedup();
    Ok(direct)
}

async fn enable(call: &Call<'_>, layout: &Layout, drift: &Drift) -> Result<(), Failure> {
    if layout.found.unit.as_ref().is_some_and(|unit| unit.enabled) && drift.runs_from_its_unit {
        return Ok(());
    }
    // By path, which also links a unit from a folder that systemd does not search.
    systemctl(call, call.host_name(), &["enable", "--force", &layout.wanted.unit_file().to_string_lossy()]).await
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

/// Otherwise the next task could take the old process for the new one.
async fn wait_for_the_new_process(call: &Call<'_>, layout: &Layout, before: &Installation) -> Result<(), Failure> {
    let old = before.unit.as_ref().map(|unit| unit.invocation.as_str()).unwrap_or_default();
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
