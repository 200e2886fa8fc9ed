//! Keeps the order of hosts that run on several threads, since `group_by` makes it the order of a group.

use tokio::sync::watch;

use crate::inventory::HostName;

#[derive(Default)]
pub struct Queue(watch::Sender<Vec<HostName>>);

/// The host leaves the queue when this is dropped.
pub struct Place<'a>(&'a Queue, &'a HostName);

impl Queue {
    pub fn join<'a>(&'a self, host: &'a HostName) -> Place<'a> {
        self.0.send_modify(|hosts| hosts.push(host.clone()));
        Place(self, host)
    }

    /// A host that has not joined does not wait.
    pub async fn wait_for_turn(&self, host: &HostName) {
        let mut hosts = self.0.subscribe();
        drop(hosts.wait_for(|hosts| !hosts.iter().skip(1).any(|waiting| waiting == host)).await);
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|hosts| hosts.retain(|host| host != self.1));
    }
}
