//! The debugger's Python. It keeps one worker, which holds the names that earlier lines have bound.

use super::pool::Lease;
use super::wire::Wire;
use super::worker::Message;
use super::{Error, Helper};
use crate::template::Bridge;

pub struct Console(Lease);

impl Console {
    pub fn open(helper: &Helper) -> Result<Self, Error> {
        Lease::take(&helper.0).map(Self)
    }

    pub fn run(&self, request: Wire, bridge: &mut Bridge) -> Result<Wire, Error> {
        self.0.converse(Message::Ask("console.run".into(), request), |question, about| bridge.serve(question, about))?
    }
}
