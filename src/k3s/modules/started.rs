use std::time::Instant;

use crate::k3s::cluster::{POLL, run_lines};
use crate::k3s::layout::Layout;
use crate::k3s::node::{Record, Unit};
use crate::modules::{Call, Failure, Module, Report};

pub static MODULE: Module = Module::new(
    "quorate.k3s.started",
    "Waits for `k3s_gate_timeout` until k3s has told systemd that it is up, then runs `k3s_post_commands`. \
     A failure shows the end of its log.",
    &[],
    |call| Box::pin(run(call)),
);

/// k3s may exit once or twice while others start beside it; after this many, waiting is in vain.
const CRASHES: u32 = 5;

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    if call.check_mode() {
        return Ok(Report::skipped("nothing is started in check mode").harmless());
    }
    let layout = Layout::read(call).await?;
    layout.conceal_secrets(call);
    wait_until_up(call, &layout).await?;
    if let Some(mut record) = Record::read(&layout.found.host).await?
        && let Some(start) = record.unproven.as_mut().filter(|start| start.post_commands_due)
    {
        run_lines(call, call.host_name(), "k3s_post_commands", &layout.wanted.post_commands).await?;
        start.post_commands_due = false;
        call.apply(record.saving()?).await?;
    }
    Ok(Report::default())
}

async fn wait_until_up(call: &Call<'_>, layout: &Layout) -> Result<(), Failure> {
    let timeout = layout.wanted.timeout;
    let (deadline, mut unit) = (Instant::now() + timeout, layout.found.unit.clone());
    let earlier_crashes = unit.as_ref().map_or(0, |unit| unit.restarts);
    loop {
        let now = unit.ok_or_else(|| Failure::new("k3s is not installed"))?;
        if now.is_active() {
            return Ok(());
        }
        if now.restarts.saturating_sub(earlier_crashes) >= CRASHES {
            return Err(failure(call, layout, &now, &format!("it has exited {CRASHES} times")).await);
        }
        if Instant::now() >= deadline {
            return Err(
                failure(call, layout, &now, &format!("the deadline of {} s has passed", timeout.as_secs())).await
            );
        }
        tokio::time::sleep(POLL).await;
        unit = Unit::find(&layout.found.host, layout.wanted.role).await?;
    }
}

/// Whatever cannot be found out is left out: it must not hide the failure itself.
pub async fn failure(call: &Call<'_>, layout: &Layout, unit: &Unit, why: &str) -> Failure {
    let node = &layout.found;
    let (standing, log) = tokio::join!(node.standing(), unit.last_log_lines(&node.host));
    log.unwrap_or_default().iter().for_each(|line| call.announce(&format!("log: {line}")));
    let is_learner = standing.ok().flatten().is_some_and(|standing| standing.learner);
    let etcd = if is_learner { ", and its etcd member is still a learner" } else { "" };
    let name = layout.name().unwrap_or_else(|| layout.base_name());
    Failure::new(format!(
        "k3s {} did not come up on the node {name}: {why}; saw {}{etcd}",
        layout.wanted.version,
        unit.describe()
    ))
}
