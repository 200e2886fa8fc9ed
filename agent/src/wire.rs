//! How requests and replies cross a stream: each is a big-endian `u32` length, then that much postcard.

use std::io::{self, ErrorKind, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::protocol::{Refusal, Reply, Request};

/// Raise it with every change to the messages. The agent states it before the first frame.
pub const VERSION: u32 = 4;

/// The most that one read, one HTTP body or one output stream of a process may hold.
pub const MAX_PAYLOAD: usize = 256 << 20;
const MAX_FRAME: usize = 2 * MAX_PAYLOAD + (1 << 20);

pub type Header = [u8; 4];

#[derive(Debug, Serialize, Deserialize)]
pub struct Question {
    pub id: u64,
    /// `None` cancels the earlier request with this id.
    pub request: Option<Request>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub id: u64,
    pub result: Result<Reply, Refusal>,
    /// See [`Machine::serve_watching_logins`](crate::Machine::serve_watching_logins).
    pub logins_changed: bool,
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut frame = postcard::to_extend(message, Header::default().to_vec()).map_err(io::Error::other)?;
    let length = within_limit(frame.len() - size_of::<Header>())?;
    frame[..size_of::<Header>()].copy_from_slice(&(length as u32).to_be_bytes());
    Ok(frame)
}

pub fn body_length(header: Header) -> io::Result<u64> {
    within_limit(u32::from_be_bytes(header) as usize).map(|length| length as u64)
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(|error| io::Error::other(format!("a message is malformed: {error}")))
}

/// `None` once the stream has ended.
pub fn read<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<Option<T>> {
    let mut header = Header::default();
    match input.read_exact(&mut header) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
        other => other?,
    }
    let mut body = Vec::new();
    input.take(body_length(header)?).read_to_end(&mut body)?;
    decode(&body).map(Some)
}

fn within_limit(length: usize) -> io::Result<usize> {
    if length > MAX_FRAME {
        return Err(io::Error::other(format!("a message of {length} bytes is over the limit of {MAX_FRAME}")));
    }
    Ok(length)
}

pub(crate) fn too_large() -> io::Error {
    io::Error::other(format!("more than the limit of {} MiB", MAX_PAYLOAD >> 20))
}

/// All of `input`, or an error that names [`MAX_PAYLOAD`].
pub fn read_payload(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_PAYLOAD as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_PAYLOAD { Err(too_large()) } else { Ok(bytes) }
}
