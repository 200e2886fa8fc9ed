//! The carrier for an agent at the other end of a channel.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use quorate_agent::wire::{self, Answer, Question};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::task::AbortHandle;

use super::channel::{Channel, Remarks};
use super::freshness::Era;
use super::{HostError, MAX_REQUESTS_UNDER_WAY, Refusal, Reply, Request};

const BUFFER: usize = 1 << 15;
/// How long the reason for a break may take to follow it.
const LAST_WORDS: Duration = Duration::from_millis(200);

pub struct AgentStream {
    frames: mpsc::UnboundedSender<Vec<u8>>,
    ledger: Arc<Mutex<Ledger>>,
    places: Semaphore,
    pump: AbortHandle,
}

#[derive(Default)]
struct Ledger {
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Result<Reply, Refusal>>>,
    broken: Option<String>,
}

impl Ledger {
    fn break_off(&mut self, reason: String) {
        self.broken.get_or_insert(reason);
        self.waiting.clear();
    }

    fn error(&self) -> HostError {
        broken_connection(self.broken.as_deref().unwrap_or_default())
    }
}

pub fn broken_connection(reason: &str) -> HostError {
    HostError::Unreachable(format!("the connection broke, so the task may or may not have run: {reason}"))
}

impl AgentStream {
    pub fn new(channel: Channel) -> Self {
        let (frames, queue) = mpsc::unbounded_channel();
        let ledger = Arc::<Mutex<Ledger>>::default();
        let pump = tokio::spawn(pump(channel, queue, ledger.clone())).abort_handle();
        Self { frames, ledger, places: Semaphore::new(MAX_REQUESTS_UNDER_WAY), pump }
    }

    pub fn is_open(&self) -> bool {
        self.ledger.lock().broken.is_none()
    }

    /// The agent exits when its stream closes.
    pub fn close(&self) {
        self.ledger.lock().break_off("it was closed".into());
        self.pump.abort();
    }

    pub async fn request(&self, request: Request) -> Result<Reply, HostError> {
        let _place = self.places.acquire().await;
        let (answer, answered) = oneshot::channel();
        let ticket = {
            let mut ledger = self.ledger.lock();
            if ledger.broken.is_some() {
                return Err(ledger.error());
            }
            ledger.last_id += 1;
            let id = ledger.last_id;
            ledger.waiting.insert(id, answer);
            Ticket { stream: self, id }
        };
        let sent = self.send(Question { id: ticket.id, request: Some(request) });
        sent.map_err(|error| HostError::Refused(Refusal::other(error.to_string())))?;
        answered.await.map_err(|_| self.ledger.lock().error())?.map_err(HostError::Refused)
    }

    fn send(&self, question: Question) -> io::Result<()> {
        // If the pump has stopped, the ledger tells everyone who waits.
        let _ = self.frames.send(wire::encode(&question)?);
        Ok(())
    }
}

impl Drop for AgentStream {
    fn drop(&mut self) {
        self.close();
    }
}

/// Cancels its request if it is dropped before the answer.
struct Ticket<'a> {
    stream: &'a AgentStream,
    id: u64,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        if self.stream.ledger.lock().waiting.remove(&self.id).is_some() {
            let _ = self.stream.send(Question { id: self.id, request: None });
        }
    }
}

async fn pump(channel: Channel, queue: mpsc::UnboundedReceiver<Vec<u8>>, ledger: Arc<Mutex<Ledger>>) {
    // From the break on, new requests go to a new connection.
    let on_break = |reason: &str| ledger.lock().broken = Some(reason.into());
    let reason = converse(channel, queue, |output| take_answers(output, &ledger), on_break).await;
    let mut ledger = ledger.lock();
    ledger.broken = None;
    ledger.break_off(reason);
}

/// Sends what is queued and lets `listen` read, until the channel breaks. Returns the best reason that is known.
pub async fn converse<F: Future<Output = io::Result<()>>>(
    channel: Channel,
    queue: mpsc::UnboundedReceiver<Vec<u8>>,
    listen: impl FnOnce(Box<dyn AsyncRead + Send + Unpin>) -> F,
    on_break: impl FnOnce(&str),
) -> String {
    let Channel { input, output, mut errors, anchor: _anchor } = channel;
    let mut remarks = Remarks::default();
    let overhear = async {
        remarks.read_from(&mut errors).await;
        std::future::pending().await
    };
    let ending = tokio::select! {
        ending = send_frames(input, queue) => ending,
        ending = listen(output) => ending,
        ending = overhear => ending,
    };
    let reason = match ending {
        Err(error) if error.kind() == io::ErrorKind::Other => error.to_string(),
        _ => "the other side closed it".to_owned(),
    };
    on_break(&reason);
    let _ = tokio::time::timeout(LAST_WORDS, remarks.read_from(&mut errors)).await;
    Some(remarks.last_lines()).filter(|said| !said.is_empty()).unwrap_or(reason)
}

async fn send_frames(input: impl AsyncWrite + Unpin, mut queue: mpsc::UnboundedReceiver<Vec<u8>>) -> io::Result<()> {
    let mut input = BufWriter::with_capacity(BUFFER, input);
    while let Some(frame) = queue.recv().await {
        input.write_all(&frame).await?;
        if queue.is_empty() {
            input.flush().await?;
        }
    }
    Ok(())
}

async fn take_answers(output: impl AsyncRead + Unpin, ledger: &Mutex<Ledger>) -> io::Result<()> {
    let mut output = BufReader::with_capacity(BUFFER, output);
    loop {
        let mut header = wire::Header::default();
        output.read_exact(&mut header).await?;
        // The body grows as it arrives, so a false length costs no memory.
        let (mut body, length) = (Vec::new(), wire::body_length(header)?);
        if (&mut output).take(length).read_to_end(&mut body).await? as u64 != length {
            return Ok(());
        }
        let Answer { id, result, logins_changed } = wire::decode(&body)?;
        Era::end_if(logins_changed);
        if let Some(waiter) = ledger.lock().waiting.remove(&id) {
            let _ = waiter.send(result);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{DuplexStream, duplex, empty};

    use super::*;
    use crate::host::Read;

    fn connected() -> (AgentStream, DuplexStream) {
        let (ours, theirs) = duplex(1024);
        let (output, input) = tokio::io::split(ours);
        (AgentStream::new(Channel::new(Some(input), Some(output), Some(empty())).unwrap()), theirs)
    }

    async fn next_question(host: &mut DuplexStream) -> Question {
        let mut body = vec![0; host.read_u32().await.unwrap() as usize];
        host.read_exact(&mut body).await.unwrap();
        wire::decode(&body).unwrap()
    }

    #[tokio::test]
    async fn a_huge_or_malformed_reply_breaks_the_connection() {
        for (bytes, reason) in [(&[0xff; 4][..], "over the limit"), (&[0, 0, 0, 2, 1, 9], "malformed")] {
            let (stream, mut host) = connected();
            host.write_all(bytes).await.unwrap();
            let error = stream.request(Request::Read(Read::Identity)).await.unwrap_err();
            assert!(matches!(&error, HostError::Unreachable(message) if message.contains(reason)), "{error}");
            assert!(!stream.is_open());
        }
    }

    #[tokio::test]
    async fn a_dropped_request_is_cancelled() {
        let (stream, mut host) = connected();
        let asked = tokio::select! {
            _ = stream.request(Request::Read(Read::Identity)) => unreachable!("nothing was answered"),
            asked = next_question(&mut host) => asked,
        };
        let cancelled = next_question(&mut host).await;
        assert_eq!((cancelled.id, cancelled.request.is_none()), (asked.id, true));
    }
}
