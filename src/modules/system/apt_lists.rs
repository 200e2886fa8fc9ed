//! apt's lists of the packages that its sources offer.

use std::time::{Duration, Instant};

use futures_util::future::try_join;

use super::dpkg::{Version, Wanted};
use super::program::Program;
use crate::host::{FileTime, Observer, Output, Process, wildcard};
use crate::modules::{Arguments, Call, Failure};

const USUAL_LOCK_TIMEOUT: i64 = 60;

pub struct Refresh {
    pub is_updated: bool,
    /// Seconds since the Unix epoch.
    pub time: i64,
}

pub fn is_refresh_asked(args: &Arguments) -> bool {
    args.flag("update_cache") || args.int("cache_valid_time").is_some_and(|seconds| seconds > 0)
}

/// Fetches the lists if `update_cache` or `cache_valid_time` asks for it.
pub async fn refresh(call: &Call<'_>, host: &Observer) -> Result<Refresh, Failure> {
    let (before, identity) = try_join(last_update(host), async { Ok(host.identity().await?) }).await?;
    let time = before.map_or(0, |time| time.seconds);
    let valid = call.args.int("cache_valid_time").unwrap_or(0);
    if !is_refresh_asked(&call.args) || valid > 0 && time.saturating_add(valid) > identity.now.as_secs().cast_signed() {
        return Ok(Refresh { is_updated: false, time });
    }
    // Without this option, a source that cannot be reached is only a warning.
    let update = Program::new(&["apt-get", "update", "-o", "APT::Update::Error-Mode=any"]);
    let setting = |name| call.args.int(name).unwrap_or(0).max(0) as u64;
    let (mut tries, mut pause) = (1, 1);
    while let Some(output) = run_when_unlocked(call, update.0.clone()).await? {
        if output.succeeded() {
            let after = last_update(host).await?;
            return Ok(Refresh { is_updated: after != before, time: after.map_or(0, |time| time.seconds) });
        }
        if tries >= setting("update_cache_retries") || is_locked_out(&output) {
            return Err(Failure::new(format!("Failed to update apt cache: {}", output.stderr_text().trim())));
        }
        tokio::time::sleep(Duration::from_secs(pause.min(setting("update_cache_retry_max_delay")))).await;
        (tries, pause) = (tries + 1, pause.saturating_mul(2));
    }
    Ok(Refresh { is_updated: true, time })
}

/// apt itself waits only for dpkg's lock. Those of its lists and its downloads, which its daily job holds, end it at once.
pub async fn run_when_unlocked(call: &Call<'_>, process: Process) -> Result<Option<Output>, Failure> {
    let (started, patience) = (Instant::now(), call.args.int("lock_timeout").unwrap_or(USUAL_LOCK_TIMEOUT));
    loop {
        let output = call.run_unrecorded(process.clone()).await?;
        if !output.as_ref().is_some_and(is_locked_out) || started.elapsed().as_secs().cast_signed() >= patience {
            return Ok(output);
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn is_locked_out(output: &Output) -> bool {
    !output.succeeded() && output.stderr_text().contains("E: Could not get lock ")
}

async fn last_update(host: &Observer) -> Result<Option<FileTime>, Failure> {
    let (stamp, lists) =
        try_join(host.stat("/var/lib/apt/periodic/update-success-stamp"), host.stat("/var/lib/apt/lists")).await?;
    Ok(stamp.or(lists).map(|stat| stat.modified))
}

/// Replaces each name with wildcards by the packages that it matches.
pub async fn expand(host: &Observer, wanted: Vec<Wanted>) -> Result<Vec<Wanted>, Failure> {
    if !wanted.iter().any(Wanted::is_pattern) {
        return Ok(wanted);
    }
    let names = Program::new(&["apt-cache", "pkgnames"]).read(host).await?;
    let (patterns, mut all): (Vec<_>, Vec<_>) = wanted.into_iter().partition(Wanted::is_pattern);
    for Wanted { name, version } in patterns {
        let pattern = crate::host::wildcard(&name);
        let found = names.lines().filter(|other| pattern.as_ref().is_some_and(|pattern| pattern.is_match(other)));
        let count = all.len();
        all.extend(found.map(|name| Wanted { name: name.into(), version: version.clone() }));
        if all.len() == count {
            return Err(Failure::new(format!("No package(s) matching '{name}' available")));
        }
    }
    Ok(all)
}

/// apt-get cannot be asked for "at least" a version, so the one that it would choose is checked first.
pub async fn require_candidate(call: &Call<'_>, host: &Observer, wanted: &Wanted) -> Result<(), Failure> {
    let Version::AtLeast(least) = &wanted.version else { return Ok(()) };
    let policy = policy(call).operands([&wanted.name]).read(host).await?;
    match policy.lines().find_map(|line| line.trim().strip_prefix("Candidate: ")) {
        Some(version) if version != "(none)" && wanted.accepts(host, version).await? => Ok(()),
        _ => Err(Failure::new(format!("no available installation candidate for {}>={least}", wanted.name))),
    }
}

pub fn unknown(name: &str) -> Failure {
    Failure::new(format!("No package matching '{name}' is available"))
}

/// So that a misspelt name does not pass for a package that is merely not installed.
pub async fn require_known(call: &Call<'_>, host: &Observer, wanted: &Wanted) -> Result<(), Failure> {
    let policy = policy(call).operands([&wanted.name]).read(host).await?;
    if policy.trim().is_empty() { Err(unknown(&wanted.name)) } else { Ok(()) }
}

fn policy(call: &Call<'_>) -> Program {
    Program::new(&["apt-cache", "policy", "-o", "APT::Cmd::Pattern-Only=true"])
        .option("-t", call.args.text("default_release"))
}

/// Those that are installed in the version that apt would choose. Asking takes no lock, as `apt-get` would.
pub async fn at_newest(call: &Call<'_>, host: &Observer, wanted: &[Wanted]) -> Result<Vec<String>, Failure> {
    // A pattern of versions overrides a pin, so the candidate says nothing about it.
    let is_open =
        |wanted: &&Wanted| !matches!(&wanted.version, Version::Matching(pattern) if wildcard(pattern).is_some());
    let wanted: Vec<_> = wanted.iter().filter(is_open).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let said = policy(call).operands(wanted.iter().map(|wanted| &wanted.name)).read(host).await?;
    let lines: Vec<&str> = said.lines().map(str::trim).collect();
    let newest = lines.windows(3).filter_map(|entry| {
        let is_newest = entry[1].strip_prefix("Installed: ")? == entry[2].strip_prefix("Candidate: ")?;
        entry[0].strip_suffix(':').filter(|_| is_newest).map(String::from)
    });
    Ok(newest.collect())
}

/// Those of `names` that apt believes to be mere dependencies, and so would autoremove.
pub async fn automatic<'a>(host: &Observer, names: Vec<&'a str>) -> Result<Vec<&'a str>, Failure> {
    let states = host.read_text("/var/lib/apt/extended_states").await?.unwrap_or_default();
    let marked = states.split("\n\n").filter(|entry| entry.contains("Auto-Installed: 1"));
    let marked: Vec<&str> =
        marked.filter_map(|entry| entry.trim_start().lines().next()?.strip_prefix("Package: ")).collect();
    Ok(names.into_iter().filter(|name| marked.contains(&name.split(':').next().unwrap_or(name))).collect())
}
