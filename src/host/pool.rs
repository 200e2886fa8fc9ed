use super::{Host, HostError, Target, Transport};

/// The run's connections: one SSH login per machine, and one agent per account on it.
#[derive(Default)]
pub struct Pool {}

impl Pool {
    /// Connects on first use, and again after a connection has broken.
    pub async fn host(&self, target: &Target) -> Result<Host, HostError> {
        todo!("{target:?}")
    }

    /// Closes a machine's connections, so that the next request logs in afresh.
    pub async fn reset(&self, transport: &Transport) {
        todo!("{transport:?}")
    }

    pub async fn close(&self) {
        todo!()
    }
}
