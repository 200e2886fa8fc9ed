//! Serves a stream of requests, many at a time, so that a slow one holds up no other.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::protocol::{Refusal, Reply, Request};
use crate::wire::{self, Answer, Question};
use crate::{Cancel, Machine, dispatch};

/// How long cancelled requests get to remove their temporary files. One on a dead mount never ends.
const GRACE: Duration = Duration::from_secs(3);

struct Server<W> {
    machine: Machine,
    output: Mutex<W>,
    running: Mutex<HashMap<u64, Cancel>>,
    finished: Condvar,
}

/// Returns when `input` ends, after cancelling what is still under way.
pub fn serve(machine: Machine, mut input: impl Read, output: impl Write + Send + 'static) -> io::Result<()> {
    let server =
        Arc::new(Server { machine, output: Mutex::new(output), running: Mutex::default(), finished: Condvar::new() });
    let ending = loop {
        match wire::read(&mut input) {
            Ok(Some(Question { id, request: Some(request) })) => server.start(id, request),
            Ok(Some(Question { id, request: None })) => {
                server.running.lock().get(&id).into_iter().for_each(Cancel::cancel)
            }
            Ok(None) => break Ok(()),
            Err(error) => break Err(error),
        }
    };
    let mut running = server.running.lock();
    running.values().for_each(Cancel::cancel);
    server.finished.wait_while_for(&mut running, |running| !running.is_empty(), GRACE);
    server.machine.discard_staged();
    ending
}

impl<W: Write + Send + 'static> Server<W> {
    fn start(self: &Arc<Self>, id: u64, request: Request) {
        let (server, cancel) = (self.clone(), Cancel::default());
        self.running.lock().insert(id, cancel.clone());
        let work = move |request| {
            let (result, logins_changed) = server.machine.serve_watching_logins(request, &cancel);
            server.finish(id, result, logins_changed);
        };
        if let Err(error) = dispatch(request, work) {
            self.finish(id, Err(Refusal::other(format!("cannot start a thread: {error}"))), false);
        }
    }

    fn finish(&self, id: u64, result: Result<Reply, Refusal>, logins_changed: bool) {
        let encode = |result| wire::encode(&Answer { id, result, logins_changed });
        let frame = encode(result).or_else(|error| encode(Err(Refusal::other(error.to_string()))));
        // If the controller is gone, the input ends too, and that is where it is handled.
        let _ = frame.and_then(|frame| self.output.lock().write_all(&frame));
        self.running.lock().remove(&id);
        self.finished.notify_one();
    }
}
