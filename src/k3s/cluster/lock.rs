//! One run at a time. A run claims each server with a sleeping process whose command line names the run.
//! That process ends with the run's connection, or by itself if the controller falls silent, so
//! there is never a stale lock to break.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::{Cluster, POLL, in_time, refused};
use crate::host::{Observer, Process};
use crate::modules::Failure;

const MARK: &str = "quorate-k3s-lock ";
/// Only root's claims count. The brackets keep the search from finding itself.
const LIST: &str = r#"for file in $(grep -las 'quorate-k3s-[l]ock ' /proc/[0-9]*/cmdline); do
    [ -O "$file" ] && tr '\0' '\n' <"$file"
done"#;
const LEASE: Duration = Duration::from_secs(60);
const RENEWAL: Duration = Duration::from_secs(20);
/// Two runs that start together see each other, and both step back for a random while.
const ATTEMPTS: usize = 4;
/// Longer than a run that is being turned away keeps trying.
const CONTENTION: Duration = Duration::from_secs(30);

static HOLDER: LazyLock<String> = LazyLock::new(|| {
    let user = std::env::var("USER").unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let since = jiff::Timestamp::now();
    format!("{user}@{machine} (process {}, since {since:.3})", std::process::id()).replace('\n', " ")
});

/// The tasks that renew the claims. Dropping them withdraws the claims.
type Claims = JoinSet<()>;
/// Whether it is in check mode, and on which hosts.
type Attempt = (bool, Vec<Arc<str>>);
type Outcome = Arc<OnceCell<Result<Claims, Failure>>>;

impl Cluster<'_> {
    /// Holds the lock until the run ends. Check mode only looks.
    pub async fn lock(&self) -> Result<(), Failure> {
        static OUTCOMES: Mutex<BTreeMap<Attempt, Outcome>> = Mutex::new(BTreeMap::new());
        let hosts = if self.servers.is_empty() { &self.agents } else { &self.servers };
        let outcome = OUTCOMES.lock().entry((self.call.check_mode(), hosts.clone())).or_default().clone();
        outcome.get_or_init(|| self.acquire(hosts)).await.as_ref().map(drop).map_err(Failure::clone)
    }

    /// A run that was suspended for longer than its lease may have lost the lock to another.
    pub async fn require_no_rival(&self, server: &Observer) -> Result<(), Failure> {
        if self.call.check_mode() {
            return Ok(());
        }
        let deadline = Instant::now() + CONTENTION;
        while let Some(rival) = rivals(server, false).await?.pop_first() {
            if Instant::now() >= deadline {
                return Err(Failure::new(format!("another run has taken the cluster's lock meanwhile: {rival}")));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// A host that does not answer is left to the survey, which says so.
    async fn acquire(&self, hosts: &[Arc<str>]) -> Result<Claims, Failure> {
        let connections = join_all(hosts.iter().map(|host| in_time(self.call.other_host(host)))).await;
        let hosts: Vec<Observer> = connections.into_iter().flatten().collect();
        let (is_claiming, mut attempt) = (!self.call.check_mode(), 1);
        loop {
            let mut claims = Claims::new();
            for host in hosts.iter().filter(|_| is_claiming) {
                claims.spawn(claim(host.clone()));
            }
            let seen = join_all(hosts.iter().map(|host| in_time(rivals(host, is_claiming)))).await;
            let Some(rival) = seen.into_iter().flatten().flatten().next() else { return Ok(claims) };
            if !is_claiming {
                self.call.warn(format!("{rival} is changing this cluster now"));
                return Ok(claims);
            }
            claims.shutdown().await;
            if attempt == ATTEMPTS {
                return Err(refused([format!(
                    "the cluster is locked by another run: {rival}. Wait until it has ended"
                )]));
            }
            attempt += 1;
            sleep(Duration::from_millis(rand::random_range(100..1500))).await;
        }
    }
}

/// Each process overlaps with the next. One that fails, as during a reboot, is made up for by the next.
async fn claim(host: Observer) {
    let sleeper = Process::new(["sh", "-c", &format!("sleep {}; :", LEASE.as_secs()), &format!("{MARK}{}", *HOLDER)]);
    let mut running = JoinSet::new();
    loop {
        let (host, sleeper) = (host.clone(), sleeper.clone());
        running.spawn(async move { host.probe(sleeper).await.is_ok() });
        sleep(RENEWAL).await;
        while running.try_join_next().is_some() {}
    }
}

/// Of two runs that each look only once their own claim shows, at least one sees the other.
async fn rivals(host: &Observer, is_claiming: bool) -> Result<BTreeSet<String>, Failure> {
    loop {
        let listing = host.probe(Process::new(["sh", "-c", LIST])).await?.stdout_text();
        let mut holders: BTreeSet<String> =
            listing.lines().filter_map(|line| line.strip_prefix(MARK)).map(Into::into).collect();
        if holders.remove(&*HOLDER) || !is_claiming || !holders.is_empty() {
            return Ok(holders);
        }
        sleep(POLL / 25).await;
    }
}
