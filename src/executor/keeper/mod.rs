//! Modules run on the controller, so one with `poll: 0` needs a process there that outlives the run.
//! The keeper is that process, one for the whole run. Orders and news are lines of JSON on its pipes,
//! which keeps passwords off the disk and out of the process list.

mod order;
mod serve;

use std::collections::{HashMap, HashSet};
use std::io;
use std::process::Stdio;
use std::sync::Arc;

pub use order::Order;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
pub use serve::keep_jobs;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{OnceCell, oneshot};

use crate::modules::Failure;

/// Started under this name, the binary is the keeper.
pub const KEEPER: &str = "quorate-keeper";

/// What the keeper says of a job.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq)]
enum News {
    Started,
    /// Nothing was done. A login that needs the terminal ends so.
    Declined,
    Finished,
}

#[derive(Default)]
pub struct Keeper {
    /// `None` if the process could not be started.
    orders: OnceCell<Option<tokio::sync::Mutex<ChildStdin>>>,
    book: Arc<Mutex<Book>>,
}

#[derive(Default)]
struct Book {
    unanswered: HashMap<String, oneshot::Sender<News>>,
    running: HashSet<String>,
}

impl Keeper {
    /// Whether the keeper has taken the job. If it has not, nothing was done.
    pub async fn take(&self, order: &Order) -> Result<bool, Failure> {
        let Some(orders) = self.orders.get_or_init(async || self.start().ok().map(Into::into)).await else {
            return Ok(false);
        };
        let (line, (sender, answer)) = (serde_json::to_string(order)? + "\n", oneshot::channel());
        self.book.lock().unanswered.insert(order.job.id().to_owned(), sender);
        if orders.lock().await.write_all(line.as_bytes()).await.is_err() {
            return Ok(false);
        }
        Ok(answer.await.map_err(|_| Failure::new("the process that keeps jobs has ended"))? == News::Started)
    }

    pub fn is_busy(&self) -> bool {
        !self.book.lock().running.is_empty()
    }

    /// It has none of the run's streams, or whoever reads those would wait for it.
    fn start(&self) -> io::Result<ChildStdin> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg0(KEEPER).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn()?;
        let (orders, news) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        tokio::spawn(listen(news, self.book.clone()));
        Ok(orders)
    }
}

async fn listen(news: ChildStdout, book: Arc<Mutex<Book>>) {
    let mut lines = BufReader::new(news).lines();
    while let Ok(Some(line)) = lines.next_line().await
        && let Ok((id, news)) = serde_json::from_str::<(String, News)>(&line)
    {
        let mut book = book.lock();
        if let Some(sender) = book.unanswered.remove(&id) {
            // The task may have timed out meanwhile.
            let _ = sender.send(news);
        }
        match news {
            News::Started => book.running.insert(id),
            News::Declined | News::Finished => book.running.remove(&id),
        };
    }
    *book.lock() = Book::default();
}
