//! The warm interpreters on hosts: which one gets a job, and when one is replaced.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::bundle::Bundle;
use super::runner::{Answer, Interpreter, Job, Launch};
use crate::host::{Output, Pool, Session, Target};
use crate::modules::Failure;

/// For each account. A loop may give each item another `environment`.
const MOST_KEPT: usize = 4;

type Slot = Arc<OnceCell<Result<Interpreter, Failure>>>;

#[derive(Default)]
pub struct Interpreters {
    running: Mutex<HashMap<Target, IndexMap<Launch, Slot>>>,
    discovered: Mutex<HashMap<Target, String>>,
}

impl Interpreters {
    pub async fn run(
        &self,
        pool: &Pool,
        target: &Target,
        launch: &Launch,
        bundle: &Bundle,
        arguments: &str,
    ) -> Result<Output, Failure> {
        let (mut job, mut is_whole) = (Job::light(bundle, arguments), false);
        loop {
            let session = pool.session(target).await?;
            let slot = self.slot(target, &session, launch);
            let started = slot.get_or_init(|| Interpreter::start(&session, launch)).await;
            let interpreter = started.as_ref().map_err(Clone::clone)?;
            match interpreter.ask(&job).await? {
                Answer::Ran { status, stdout, stderr, changed_logins } => {
                    session.note_changed_logins(changed_logins);
                    let decode = |text| BASE64_STANDARD.decode(text).map_err(io::Error::other);
                    return Ok(Output { status, stdout: decode(stdout)?, stderr: decode(stderr)?, timed_out: false });
                }
                Answer::Lacking if !is_whole => (job, is_whole) = (Job::whole(bundle, arguments), true),
                Answer::Stale => interpreter.retire(),
                Answer::Refused { reason } => return Err(Failure::new(format!("cannot run the module: {reason}"))),
                _ => return Err(Failure::new("Python on the host gave the wrong kind of answer")),
            }
        }
    }

    pub fn discovered(&self, target: &Target) -> Option<String> {
        self.discovered.lock().get(target).cloned()
    }

    pub fn remember(&self, target: &Target, python: &str) {
        self.discovered.lock().insert(target.clone(), python.to_owned());
    }

    fn slot(&self, target: &Target, session: &Session, launch: &Launch) -> Slot {
        let mut all = self.running.lock();
        let kept = all.entry(target.clone()).or_default();
        let is_usable =
            |slot: &Slot| slot.get().is_none_or(|started| started.as_ref().is_ok_and(|own| own.serves(session)));
        let slot = kept.shift_remove(launch).filter(is_usable).unwrap_or_default();
        kept.insert(launch.clone(), slot.clone());
        if kept.len() > MOST_KEPT {
            kept.shift_remove_index(0);
        }
        slot
    }
}
