//! Reads that were made before their task's turn, kept until anything could outdate them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{Carrier, HostError, Read, Refusal, Reply, Request};
use crate::foresight::{self, Calm, TooEarly};

/// Hosts also change by themselves.
const MAX_AGE: Duration = Duration::from_secs(2);
/// A larger file is read in its turn, and not kept.
const MAX_FILE: u64 = 256 << 10;
/// Programs that only ask the system's own records, run none of the user's code and use no network of their own.
const HARMLESS_PROBES: &[&str] = &[
    "apt-cache",
    "apt-mark",
    "crontab",
    "debconf-show",
    "dpkg",
    "dpkg-query",
    "file",
    "getent",
    "lsattr",
    "rpm",
    "sysctl",
    "systemctl",
    "timedatectl",
    "update-alternatives",
];

/// Whether a read has no effect, and a cost that is small even if its task is skipped after all.
pub(super) fn may_be_early(read: &Read) -> bool {
    match read {
        Read::Identity | Read::Stat { .. } | Read::File { .. } | Read::Resolve { .. } => true,
        Read::Walk { depth, .. } => *depth == Some(1),
        Read::Probe(process) => process.argv.first().is_some_and(|name| HARMLESS_PROBES.contains(&name.as_str())),
        _ => false,
    }
}

/// What one account has answered in the present calm.
#[derive(Default)]
pub(super) struct Memory(Mutex<Answers>);

#[derive(Default)]
struct Answers {
    calm: Option<Calm>,
    /// By the encoded read.
    known: HashMap<Vec<u8>, Arc<Answer>>,
    /// The number of answers at which the old ones are dropped.
    next_sweep: usize,
}

/// Empty while the read is under way, so that those who want it share one request.
type Answer = OnceCell<(Instant, Result<Reply, Refusal>)>;

fn is_fresh(answer: &Answer) -> bool {
    answer.get().is_none_or(|(arrived, _)| arrived.elapsed() < MAX_AGE)
}

impl Memory {
    fn answer_to(&self, read: &Read, calm: Calm) -> Option<Arc<Answer>> {
        let key = postcard::to_stdvec(read).ok()?;
        let mut answers = self.0.lock();
        if answers.calm != Some(calm) {
            *answers = Answers { calm: Some(calm), ..Answers::default() };
        }
        if answers.known.len() > answers.next_sweep {
            answers.known.retain(|_, answer| is_fresh(answer));
            answers.next_sweep = 2 * answers.known.len() + 16;
        }
        let answer = answers.known.entry(key).or_default();
        if !is_fresh(answer) {
            *answer = Arc::default();
        }
        Some(answer.clone())
    }
}

/// Answers from memory where it can.
pub(super) struct Remembering {
    pub live: Arc<dyn Carrier>,
    pub memory: Arc<Memory>,
}

impl Carrier for Remembering {
    fn is_controller(&self) -> bool {
        self.live.is_controller()
    }

    fn is_over_ssh(&self) -> bool {
        self.live.is_over_ssh()
    }

    fn request(&self, request: Request) -> BoxFuture<'_, Result<Reply, HostError>> {
        match request {
            Request::Read(read) if may_be_early(&read) => Box::pin(self.read(read)),
            // Such as an init script's `status`: the module trusts it to change nothing, and look-ahead does not.
            Request::Read(Read::Probe(_)) => Box::pin(async move {
                let _disturbance = foresight::disturb()?;
                self.live.request(request).await
            }),
            _ => self.live.request(request),
        }
    }
}

impl Remembering {
    async fn read(&self, read: Read) -> Result<Reply, HostError> {
        let remembered = match &read {
            Read::File { path, offset, limit } if *limit > MAX_FILE => {
                let start = self.recall(Read::File { path: path.clone(), offset: *offset, limit: MAX_FILE }).await?;
                start.filter(|reply| !matches!(reply, Reply::Bytes(bytes) if bytes.len() as u64 >= MAX_FILE))
            }
            _ => self.recall(read.clone()).await?,
        };
        match remembered {
            Some(reply) => Ok(reply),
            None if foresight::is_rehearsal() => Err(TooEarly.into()),
            None => self.live.request(Request::Read(read)).await,
        }
    }

    /// `None` during a disturbance.
    async fn recall(&self, read: Read) -> Result<Option<Reply>, HostError> {
        let Some(answer) = foresight::calm().and_then(|calm| self.memory.answer_to(&read, calm)) else {
            return Ok(None);
        };
        let ask = async || match self.live.request(Request::Read(read)).await {
            Ok(reply) => Ok((Instant::now(), Ok(reply))),
            Err(HostError::Refused(refusal)) => Ok((Instant::now(), Err(refusal))),
            Err(broken) => Err(broken),
        };
        let (arrived, result) = answer.get_or_try_init(ask).await?;
        let mut reply = result.clone().map_err(HostError::Refused)?;
        if let Reply::Identity(identity) = &mut reply {
            identity.now = identity.now.saturating_add(arrived.elapsed());
        }
        Ok(Some(reply))
    }
}

impl From<TooEarly> for HostError {
    fn from(refusal: TooEarly) -> Self {
        Self::Unusable(refusal.to_string())
    }
}
