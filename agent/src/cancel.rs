use std::io::{self, Read};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};

/// Lets one thread stop the request that another is serving.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    cancelled: bool,
    group: Option<Pid>,
    witness: Option<Witness>,
}

/// Is told a process group when it starts (`true`) and when it has ended.
type Witness = fn(i32, bool);

impl Cancel {
    pub fn witnessed_by(witness: Witness) -> Self {
        Self(Arc::new(Mutex::new(State { witness: Some(witness), ..State::default() })))
    }

    pub fn cancel(&self) {
        let mut state = self.0.lock();
        state.cancelled = true;
        state.group.into_iter().for_each(kill);
    }

    /// Names the process group that cancelling kills. It must be withdrawn before its leader is
    /// reaped, since the number may then go to another process.
    pub(crate) fn watch(&self, group: Option<Pid>) {
        let mut state = self.0.lock();
        if let Some((witness, known)) = state.witness.zip(group.or(state.group)) {
            witness(known.as_raw_pid(), group.is_some());
        }
        state.group = group;
        group.filter(|_| state.cancelled).into_iter().for_each(kill);
    }

    pub(crate) fn check(&self) -> io::Result<()> {
        if self.0.lock().cancelled { Err(io::Error::other("the request was cancelled")) } else { Ok(()) }
    }

    /// A reader that fails once the request is cancelled.
    pub(crate) fn guard<R: Read>(&self, input: R) -> impl Read {
        Guarded { input, cancel: self.clone() }
    }
}

pub(crate) fn kill(group: Pid) {
    // It fails only if the group is gone, or wholly another user's; nothing more can be done then.
    let _ = kill_process_group(group, Signal::KILL);
}

struct Guarded<R> {
    input: R,
    cancel: Cancel,
}

impl<R: Read> Read for Guarded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check()?;
        self.input.read(buffer)
    }
}
