//! The carrier for a host where the agent cannot run: the same primitives, made of a shell and the usual tools.

mod change;
mod http;
mod inspect;
mod job;
mod process;
mod session;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use self::job::{Fault, Job};
pub use self::process::is_identifier;
use self::session::Session;
use super::channel::Channel;
use super::{HostError, Identity, Read, Reply, Request, Write};

pub struct Shell {
    session: Session,
    /// As it was at the start. Its folder and environment stay so.
    account: Identity,
    http_client: tokio::sync::OnceCell<http::Client>,
    /// Where each download that is under way goes, by its address.
    downloads: parking_lot::Mutex<HashMap<String, PathBuf>>,
}

impl Shell {
    pub async fn start(channel: Channel) -> Result<Self, HostError> {
        let session = Session::new(channel);
        let account = inspect::account(&session).await.map_err(|fault| match fault {
            Fault::Broken(error) => error,
            Fault::Failed(error) => HostError::Unusable(format!("neither the agent nor a shell can serve: {error}")),
        })?;
        Ok(Self { session, account, http_client: Default::default(), downloads: Default::default() })
    }

    pub fn is_open(&self) -> bool {
        self.session.is_open()
    }

    pub fn close(&self) {
        self.session.close();
    }

    pub async fn request(&self, request: Request) -> Result<Reply, HostError> {
        match request {
            Request::Read(read) => self.read(read).await,
            Request::Write(write) => self.write(write).await,
        }
    }

    async fn read(&self, read: Read) -> Result<Reply, HostError> {
        Ok(match read {
            Read::Identity => {
                Reply::Identity(self.identity().await.map_err(|fault| fault.doing("examine", "the host"))?)
            }
            Read::Stat { path, follow, checksum } => {
                Reply::Stat(self.stat(&self.locate(&path), follow, checksum).await?)
            }
            Read::Stats { paths, follow, checksum } => {
                let paths: Vec<PathBuf> = paths.iter().map(|path| self.locate(path)).collect();
                Reply::Stats(self.survey_all(&paths, follow, checksum).await?)
            }
            Read::File { path, offset, limit } => {
                Reply::Bytes(self.read_file(&self.locate(&path), offset, limit).await?)
            }
            Read::Walk { path, depth, follow, checksum } => {
                Reply::Entries(self.walk(&self.locate(&path), depth, follow, checksum).await?)
            }
            Read::Resolve { path } => Reply::Path(self.resolve(&self.locate(&path)).await?),
            Read::Probe(process) => Reply::Output(self.probe(&process).await?),
            Read::Connect { host, port, timeout } => self.connect(&host, port, timeout).await.map(|()| Reply::Done)?,
            Read::Greeting { host, port, timeout } => Reply::Bytes(self.greeting(&host, port, timeout).await?),
            Read::Space { path } => Reply::Space(self.space(&self.locate(&path)).await?),
            Read::Http(request) => Reply::Http(self.exchange(request, None).await?),
            Read::Arrival { url } => Reply::Arrival(self.arrival(&url).await?),
        })
    }

    async fn write(&self, write: Write) -> Result<Reply, HostError> {
        match write {
            Write::File { path, content, attributes } => {
                self.replace(&self.locate(&path), content, &attributes).await?
            }
            Write::Edits(edits) => self.edit_all(edits).await?,
            Write::Append { path, bytes } => self.append(&self.locate(&path), &bytes).await?,
            Write::Overwrite { path, bytes } => self.overwrite(&self.locate(&path), &bytes).await?,
            Write::Directory { path, attributes } => self.directory(&self.locate(&path), &attributes).await?,
            Write::Temporary { parent, prefix, suffix, directory } => {
                return self.temporary(parent, &prefix, &suffix, directory).await.map(Reply::Path);
            }
            Write::Attributes { path, follow, attributes } => {
                self.attributes(&self.locate(&path), follow, &attributes).await?;
            }
            Write::Link { path, target, hard } => self.link(&self.locate(&path), target, hard).await?,
            Write::Rename { from, to } => self.rename(&self.locate(&from), &self.locate(&to)).await?,
            Write::Remove { path } => self.remove(&self.locate(&path)).await?,
            Write::Run(process) => return self.run(&process).await.map(Reply::Output),
            Write::Detach(process) => self.detach(&process).await?,
            Write::Http(request) => return self.exchange(request, None).await.map(Reply::Http),
            Write::Fetch { request, path } => return self.fetch(request, &self.locate(&path)).await.map(Reply::Http),
        }
        Ok(Reply::Done)
    }

    /// An absolute path is never taken for an option. An empty one names nothing, and stays so.
    fn locate(&self, path: &Path) -> PathBuf {
        if path.as_os_str().is_empty() { PathBuf::new() } else { self.account.directory.join(path) }
    }

    /// A variable as a request sees it: its own entries, the last first, and then the account's.
    fn variable<'a>(&'a self, own: &'a [(String, String)], name: &str) -> Option<&'a str> {
        self.account.environment.iter().chain(own).rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// What a job that must succeed has printed.
    async fn call(&self, job: Job<'_>) -> Result<Vec<u8>, Fault> {
        let output = self.session.run(job).await?.output;
        if output.succeeded() { Ok(output.stdout) } else { Err(Fault::of(&output)) }
    }

    async fn call_at(&self, verb: &str, path: &Path, job: Job<'_>) -> Result<Vec<u8>, HostError> {
        self.call(job).await.map_err(|fault| fault.doing(verb, path.display()))
    }
}
