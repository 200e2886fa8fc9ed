use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Algorithm, Carrier, Entry, HostError, HttpRequest, HttpResponse, Identity, Output, Process, Read, RefusalKind,
    Reply, Request, Space, Stat, early,
};
use crate::expect_reply;
use crate::foresight::{self, Disturbance, TooEarly};

/// The read-only view of a machine.
#[derive(Clone)]
pub struct Observer {
    pub(super) carrier: Arc<dyn Carrier>,
    pub(super) environment: Arc<[(String, String)]>,
}

impl Observer {
    pub async fn ask(&self, read: Read) -> Result<Reply, HostError> {
        if foresight::is_rehearsal() && !early::may_be_early(&read) {
            return Err(TooEarly.into());
        }
        let uses_network = matches!(read, Read::Connect { .. } | Read::Greeting { .. } | Read::Http(_));
        let _disturbance = uses_network.then(Disturbance::begin);
        self.carrier.request(Request::Read(read)).await
    }

    pub(super) fn add_environment(&self, own: &mut Vec<(String, String)>) {
        own.splice(0..0, self.environment.iter().cloned());
    }

    pub fn is_controller(&self) -> bool {
        self.carrier.is_controller()
    }

    pub fn is_over_ssh(&self) -> bool {
        self.carrier.is_over_ssh()
    }

    pub async fn identity(&self) -> Result<Identity, HostError> {
        expect_reply!(self.ask(Read::Identity).await?, Identity)
    }

    /// Follows links.
    pub async fn stat(&self, path: impl AsRef<Path>) -> Result<Option<Stat>, HostError> {
        self.inspect(path, true, None).await
    }

    pub async fn inspect(
        &self,
        path: impl AsRef<Path>,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Option<Stat>, HostError> {
        expect_reply!(self.ask(Read::Stat { path: path.as_ref().into(), follow, checksum }).await?, Stat)
    }

    /// As [`Self::inspect`] for each path, in few requests. A link that leads nowhere is not followed.
    pub async fn inspect_all(
        &self,
        paths: Vec<PathBuf>,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Vec<Option<Stat>>, HostError> {
        // Enough to keep the host's processors busy with checksums.
        const AT_ONCE: usize = 16;
        const MOST_PATHS: usize = 1024;
        let ask = |paths: Vec<PathBuf>| async move {
            let count = paths.len();
            match self.ask(Read::Stats { paths, follow, checksum }).await? {
                Reply::Stats(stats) if stats.len() == count => Ok(stats),
                _ => Err(HostError::wrong_reply()),
            }
        };
        let share = paths.len().div_ceil(AT_ONCE).clamp(1, MOST_PATHS);
        let requests: Vec<_> = paths.chunks(share).map(|paths| ask(paths.into())).collect();
        stream::iter(requests).buffered(AT_ONCE).try_concat().await
    }

    /// The whole file, or `None` if there is none.
    pub async fn read(&self, path: impl AsRef<Path>) -> Result<Option<Vec<u8>>, HostError> {
        match self.read_part(path, 0, u64::MAX).await {
            Err(error) if error.is_refusal(RefusalKind::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    /// For files that are only inspected: bytes that are not UTF-8 are replaced.
    pub async fn read_text(&self, path: impl AsRef<Path>) -> Result<Option<String>, HostError> {
        Ok(self.read(path).await?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    pub async fn read_part(&self, path: impl AsRef<Path>, offset: u64, limit: u64) -> Result<Vec<u8>, HostError> {
        expect_reply!(self.ask(Read::File { path: path.as_ref().into(), offset, limit }).await?, Bytes)
    }

    /// A folder's own entries; none if there is no such folder.
    pub async fn list(&self, path: impl AsRef<Path>) -> Result<Vec<Entry>, HostError> {
        match self.walk(path, Some(1), false, None).await {
            Err(error) if error.is_refusal(RefusalKind::NotFound) => Ok(Vec::new()),
            other => other,
        }
    }

    pub async fn walk(
        &self,
        path: impl AsRef<Path>,
        depth: Option<u32>,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Vec<Entry>, HostError> {
        expect_reply!(self.ask(Read::Walk { path: path.as_ref().into(), depth, follow, checksum }).await?, Entries)
    }

    pub async fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, HostError> {
        expect_reply!(self.ask(Read::Resolve { path: path.as_ref().into() }).await?, Path)
    }

    /// Runs a program that changes nothing, in check mode too.
    pub async fn probe(&self, mut process: Process) -> Result<Output, HostError> {
        self.add_environment(&mut process.environment);
        expect_reply!(self.ask(Read::Probe(process)).await?, Output)
    }

    /// As [`Self::probe`], with `None` if the program is not installed.
    pub async fn probe_if_installed(&self, process: Process) -> Result<Option<Output>, HostError> {
        match self.probe(process).await {
            Err(error) if error.is_refusal(RefusalKind::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn connect(&self, host: &str, port: u16, timeout: Duration) -> Result<(), HostError> {
        self.ask(Read::Connect { host: host.into(), port, timeout }).await.map(drop)
    }

    /// What a TCP server says unasked.
    pub async fn greeting(&self, host: &str, port: u16, timeout: Duration) -> Result<Vec<u8>, HostError> {
        expect_reply!(self.ask(Read::Greeting { host: host.into(), port, timeout }).await?, Bytes)
    }

    pub async fn space(&self, path: impl AsRef<Path>) -> Result<Space, HostError> {
        expect_reply!(self.ask(Read::Space { path: path.as_ref().into() }).await?, Space)
    }

    /// A request that changes nothing, made from the machine.
    pub async fn http(&self, mut request: HttpRequest) -> Result<HttpResponse, HostError> {
        self.add_environment(&mut request.environment);
        expect_reply!(self.ask(Read::Http(request)).await?, Http)
    }
}
