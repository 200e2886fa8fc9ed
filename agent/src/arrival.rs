//! Counts the bytes of the downloads that are under way, for whoever asks meanwhile.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::protocol::Arrival;

/// By address. An entry lasts as long as its reader.
#[derive(Default)]
pub struct Arrivals(Mutex<HashMap<String, Weak<Mutex<Arrival>>>>);

impl Arrivals {
    pub fn count<R: Read>(&self, url: &str, total: Option<u64>, body: R) -> impl Read + use<R> {
        let (arrival, mut known) = (Arc::new(Mutex::new(Arrival { done: 0, total })), self.0.lock());
        known.retain(|_, other| other.strong_count() > 0);
        known.insert(url.into(), Arc::downgrade(&arrival));
        Counted { body, arrival }
    }

    pub fn of(&self, url: &str) -> Option<Arrival> {
        Some(*self.0.lock().get(url)?.upgrade()?.lock())
    }
}

struct Counted<R> {
    body: R,
    arrival: Arc<Mutex<Arrival>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer).inspect(|count| self.arrival.lock().done += *count as u64)
    }
}
