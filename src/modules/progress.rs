//! Follows the downloads that a host makes, for the person at the terminal.

use std::time::Duration;

use super::Surroundings;
use crate::expect_reply;
use crate::host::{Content, Host, HostError, Read, Reply, Write};

const PAUSE: Duration = Duration::from_millis(500);

pub async fn write(host: &Host, write: Write, surroundings: &dyn Surroundings) -> Result<Reply, HostError> {
    let Some(url) = source(&write).filter(|_| crate::prompt::is_attended(&std::io::stdout())).cloned() else {
        return host.write(write).await;
    };
    // Boxed, or every write would carry the room for it.
    Box::pin(async {
        tokio::select! {
            biased;
            reply = host.write(write) => reply,
            never = follow(host, url, surroundings) => match never {},
        }
    })
    .await
}

fn source(write: &Write) -> Option<&String> {
    match write {
        Write::Fetch { request, .. } => Some(&request.url),
        Write::File { content: Content::Download { request, .. }, .. } => Some(&request.url),
        _ => None,
    }
}

async fn follow(host: &Host, url: String, surroundings: &dyn Surroundings) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(PAUSE).await;
        // If something is wrong, the download itself says so.
        let reply = host.observer().ask(Read::Arrival { url: url.clone() }).await;
        if let Ok(Some(arrival)) = reply.and_then(|reply| expect_reply!(reply, Arrival)) {
            surroundings.note_transfer(arrival.done, arrival.total);
        }
    }
}
