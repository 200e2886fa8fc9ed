//! The keeper's own side.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::task::{JoinSet, spawn_blocking};

use super::{News, Order};
use crate::executor::background::within;
use crate::host::{Host, Pool, Target, Transport};
use crate::modules::control::job::Record;
use crate::modules::{self, Failure, Module, Outcome, Surroundings};
use crate::template::{Engine, Templar};
use crate::value::{Map, Value};

const STACK_SIZE: usize = 16 << 20;
/// A job may have restarted the network that its result must cross.
const SAVE_ATTEMPTS: usize = 10;
const SAVE_PAUSE: Duration = Duration::from_secs(3);

/// Takes orders until the run ends, and returns when their jobs have.
pub fn keep_jobs() -> io::Result<()> {
    // Out of reach of the terminal's Ctrl-C and hang-up.
    rustix::process::setsid()?;
    tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_SIZE).enable_all().build()?.block_on(serve());
    Ok(())
}

async fn serve() {
    let (pool, engine, mut jobs) = (Arc::new(Pool::default()), Engine::new(Arc::default()), JoinSet::new());
    while let Ok(Some(Ok(line))) = spawn_blocking(|| io::stdin().lines().next()).await {
        // The binary may have been replaced since the run began, or the run cut off in mid-line.
        let Ok(order) = serde_json::from_str::<Order>(&line) else {
            let _ = writeln!(io::stdout(), "unreadable");
            break;
        };
        let templar = Templar::new(engine.clone(), Arc::new(entries(Some(&order.variables))));
        jobs.spawn(Kept { order, templar, pool: pool.clone() }.run());
    }
    jobs.join_all().await;
    pool.close().await;
}

fn entries(value: Option<&Value>) -> Map {
    value.and_then(Value::as_map).cloned().unwrap_or_default()
}

struct Kept {
    order: Order,
    templar: Templar,
    pool: Arc<Pool>,
}

impl Kept {
    async fn run(self) {
        let Order { job, lifetime, module, arguments, target, .. } = &self.order;
        let (Some(module), Ok(_)) = (modules::find(module), self.pool.host(target).await) else {
            return self.tell(News::Declined);
        };
        self.tell(News::Started);
        let result = Value::from(within(*lifetime, module, &entries(Some(arguments)), &self).await.as_map());
        let save = async || {
            let write = job.save(Record::Finished(result.clone()))?;
            Ok::<_, Failure>(self.pool.host(target).await?.write(write).await?)
        };
        for _ in 0..SAVE_ATTEMPTS {
            if save().await.is_ok() {
                break;
            }
            tokio::time::sleep(SAVE_PAUSE).await;
        }
        self.tell(News::Finished);
    }

    /// The run may have ended, and then nobody listens.
    fn tell(&self, news: News) {
        if let Ok(line) = serde_json::to_string(&(self.order.job.id(), news)) {
            let _ = writeln!(io::stdout(), "{line}");
        }
    }
}

impl Surroundings for Kept {
    fn host_name(&self) -> &str {
        &self.order.host
    }

    fn connect<'a>(&'a self, host: &'a str) -> BoxFuture<'a, Result<Host, Failure>> {
        Box::pin(async move {
            if host != self.order.host {
                return Err(Failure::invalid(format!("a task with 'poll: 0' cannot reach another host, {host}")));
            }
            Ok(self.pool.host(&self.order.target).await?.with_environment(self.order.environment.clone()))
        })
    }

    fn controller(&self) -> BoxFuture<'_, Result<Host, Failure>> {
        let target = Target { transport: Transport::Local { directory: self.order.folder.clone() }, escalation: None };
        Box::pin(async move { Ok(self.pool.host(&target).await?) })
    }

    fn disconnect(&self) -> BoxFuture<'_, ()> {
        Box::pin(self.pool.reset(&self.order.target.transport))
    }

    fn gated_hosts(&self) -> Vec<Arc<str>> {
        Vec::new()
    }

    fn announce(&self, _message: &str) {}

    fn in_python<'a>(&'a self, module: &'a Module, _given: &'a Map) -> BoxFuture<'a, Outcome> {
        let failure = Failure::invalid(format!("with 'poll: 0', name the module {} itself", module.name));
        Box::pin(async { Outcome { result: Err(failure), changed: false, diffs: Vec::new(), warnings: Vec::new() } })
    }

    fn defaults_of(&self, module: &Module) -> Result<Map, Failure> {
        Ok(entries(self.order.defaults.get(module.name)))
    }

    fn configured_python(&self) -> Option<&str> {
        self.order.configured_python.as_deref()
    }

    fn templar(&self) -> &Templar {
        &self.templar
    }

    fn check_mode(&self) -> bool {
        false
    }

    fn diff_mode(&self) -> bool {
        self.order.diff_mode
    }

    fn verbosity(&self) -> u8 {
        self.order.verbosity
    }
}
