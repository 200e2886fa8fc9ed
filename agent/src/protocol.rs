//! What the controller may ask of a machine. Reads and writes are distinct types, so check mode
//! and look-ahead can tell them apart without knowing any module.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::path_bytes;

/// A [`Write::Temporary`] with this prefix is removed when the connection ends, however that comes about.
pub const SCRATCH_PREFIX: &str = ".quorate-";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Request {
    Read(Read),
    Write(Write),
}

/// Questions that leave the machine as it was.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Read {
    /// Answers [`Reply::Identity`].
    Identity,
    /// Answers [`Reply::Stat`], with `None` if nothing is there.
    Stat {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        follow: bool,
        checksum: Option<Algorithm>,
    },
    /// Answers [`Reply::Stats`], one for each path. As in a walk, a link that leads nowhere is not followed.
    Stats {
        #[serde(with = "path_bytes::many")]
        paths: Vec<PathBuf>,
        follow: bool,
        checksum: Option<Algorithm>,
    },
    /// Answers [`Reply::Bytes`]: at most `limit` bytes from `offset` on.
    File {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        offset: u64,
        limit: u64,
    },
    /// Answers [`Reply::Entries`]: what is below `path`, sorted, parents first. Depth 1 is a listing.
    /// A link to a folder that the walk is inside is never followed.
    Walk {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        depth: Option<u32>,
        follow: bool,
        checksum: Option<Algorithm>,
    },
    /// Answers [`Reply::Path`]: the path with every link resolved, as far as it exists.
    Resolve {
        #[serde(with = "path_bytes")]
        path: PathBuf,
    },
    /// A process that its module declares to be read-only. Answers [`Reply::Output`].
    Probe(Process),
    /// Answers [`Reply::Bytes`]: what a TCP server says unasked, until it pauses or `timeout` passes.
    Greeting { host: String, port: u16, timeout: Duration },
    /// Answers [`Reply::Space`] for the file system that holds `path`.
    Space {
        #[serde(with = "path_bytes")]
        path: PathBuf,
    },
    /// Answers [`Reply::Done`] if a TCP connection opens.
    Connect { host: String, port: u16, timeout: Duration },
    /// Answers [`Reply::Http`], whatever the status.
    Http(HttpRequest),
    /// Answers [`Reply::Arrival`], with `None` if no download from this address is under way.
    Arrival { url: String },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Write {
    /// Replaces `path` atomically. Attributes that are not given are kept from the old file.
    /// A carrier to which that costs nothing answers [`Reply::Stat`] for the new file, which saves a round trip.
    File {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        content: Content,
        attributes: Attributes,
    },
    /// Many small changes in one request and with one flush, which are most of what each would cost alone.
    /// After a failure, any of the others may or may not have been made.
    Edits(Vec<Edit>),
    /// Adds to the end of a private file, creating it. Large uploads are staged this way, and
    /// whatever of them is still there when the connection ends is removed.
    Append {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Writes into an existing file without replacing it, as `/proc/sys` needs.
    Overwrite {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "serde_bytes")]
        bytes: Vec<u8>,
    },
    /// Creates the folder and its missing parents, giving `attributes` to each that it creates.
    Directory {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        attributes: Attributes,
    },
    /// Creates a uniquely named private file or folder. Answers [`Reply::Path`].
    Temporary {
        #[serde(with = "path_bytes::optional")]
        parent: Option<PathBuf>,
        prefix: String,
        suffix: String,
        directory: bool,
    },
    Attributes {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        follow: bool,
        attributes: Attributes,
    },
    /// Creates or atomically replaces the link at `path`.
    Link {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "path_bytes")]
        target: PathBuf,
        hard: bool,
    },
    Rename {
        #[serde(with = "path_bytes")]
        from: PathBuf,
        #[serde(with = "path_bytes")]
        to: PathBuf,
    },
    /// Removes a file, a link or a whole tree. Nothing there is no error.
    Remove {
        #[serde(with = "path_bytes")]
        path: PathBuf,
    },
    /// Runs a process to its end. Answers [`Reply::Output`].
    Run(Process),
    /// Starts a process that outlives the connection.
    Detach(Process),
    /// A request that may change what it addresses. Answers [`Reply::Http`].
    Http(HttpRequest),
    /// As [`Write::Http`], but the body replaces the content of `path`, which is staged as by [`Write::Append`].
    Fetch {
        request: HttpRequest,
        #[serde(with = "path_bytes")]
        path: PathBuf,
    },
}

/// A [`Write::File`] or, without content, a [`Write::Attributes`] that follows no link.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub content: Option<Content>,
    pub attributes: Attributes,
}

impl From<Edit> for Write {
    fn from(Edit { path, content, attributes }: Edit) -> Self {
        match content {
            Some(content) => Self::File { path, content, attributes },
            None => Self::Attributes { path, follow: false, attributes },
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Content {
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    /// Another file of the same machine, which stays.
    CopyOf(#[serde(with = "path_bytes")] PathBuf),
    /// A staged file of the same machine, which is consumed.
    Staged(#[serde(with = "path_bytes")] PathBuf),
    /// Fetched by the machine. Any status but 200, or another checksum, leaves the old file.
    Download {
        request: Box<HttpRequest>,
        checksum: Option<(Algorithm, String)>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Identity(Identity),
    Stat(Option<Stat>),
    Stats(Vec<Option<Stat>>),
    Bytes(#[serde(with = "serde_bytes")] Vec<u8>),
    Entries(Vec<Entry>),
    Path(#[serde(with = "path_bytes")] PathBuf),
    Output(Output),
    Http(HttpResponse),
    Space(Space),
    Arrival(Option<Arrival>),
}

/// How far a download has come, in bytes.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Arrival {
    pub done: u64,
    pub total: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Space {
    pub block_size: u64,
    pub blocks: u64,
    /// To users other than root.
    pub blocks_available: u64,
    pub inodes: u64,
    pub inodes_available: u64,
}

/// A request that the machine could not serve.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// Names the path, program or address.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RefusalKind {
    NotFound,
    PermissionDenied,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Algorithm {
    Crc32,
    Md5,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

/// The machine and the account that serves the requests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Identity {
    pub system: String,
    pub nodename: String,
    pub release: String,
    pub version: String,
    pub machine: String,
    pub uid: u32,
    pub gid: u32,
    pub umask: u32,
    #[serde(with = "path_bytes")]
    pub directory: PathBuf,
    pub environment: Vec<(String, String)>,
    /// What the connection itself would run a command line with: the login shell, or `/bin/sh`.
    pub shell: String,
    /// The machine's clock, since the Unix epoch.
    pub now: Duration,
    /// A fresh login would get other groups, variables or limits.
    pub is_outdated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Link,
    BlockDevice,
    CharacterDevice,
    Fifo,
    Socket,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Stat {
    pub kind: FileKind,
    /// Permission bits only.
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    pub size: u64,
    /// Of 512 bytes each.
    pub blocks: u64,
    /// The best size for a read or a write.
    pub block_size: u64,
    pub device: u64,
    /// The device that a device file stands for.
    pub device_type: u64,
    pub inode: u64,
    pub links: u64,
    pub accessed: FileTime,
    pub modified: FileTime,
    pub status_changed: FileTime,
    #[serde(with = "path_bytes::optional")]
    pub link_target: Option<PathBuf>,
    /// Lower-case hexadecimal; only for a readable regular file, and only when asked for.
    pub checksum: Option<String>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileTime {
    pub seconds: i64,
    pub nanoseconds: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the folder that was walked.
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub stat: Stat,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub mode: Option<u32>,
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub accessed: Option<FileTime>,
    pub modified: Option<FileTime>,
}

impl Attributes {
    pub fn mode(mode: u32) -> Self {
        Self { mode: Some(mode), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub argv: Vec<String>,
    #[serde(with = "path_bytes::optional")]
    pub directory: Option<PathBuf>,
    /// Added to the account's own environment; a later entry wins.
    pub environment: Vec<(String, String)>,
    #[serde(with = "serde_bytes")]
    pub stdin: Vec<u8>,
    /// When it passes, the process group is killed and [`Output::timed_out`] is set.
    pub timeout: Option<Duration>,
    /// Looks for the program along `PATH` alone, as a shell would. Otherwise the system's folders follow.
    pub path_only: bool,
}

impl Process {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn within(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Output {
    /// The exit code, or minus the signal's number.
    pub status: i32,
    #[serde(with = "serde_bytes")]
    pub stdout: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub stderr: Vec<u8>,
    pub timed_out: bool,
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.status == 0
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    pub fn stderr_text(&self) -> String {
        String::from_utf8_lossy(&self.stderr).into_owned()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: Vec<(String, String)>,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
    /// Bounds the whole exchange; for a download or with `is_patient`, each stall instead.
    pub timeout: Duration,
    pub is_patient: bool,
    pub follow_redirects: bool,
    pub trust: Trust,
    /// PEM files on the machine: a certificate chain and its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
    /// Whether the proxy variables of the account and of `environment` apply.
    pub use_proxy: bool,
    pub environment: Vec<(String, String)>,
}

impl HttpRequest {
    pub fn get(url: impl Into<String>, timeout: Duration) -> Self {
        Self {
            method: "GET".into(),
            url: url.into(),
            headers: Vec::new(),
            body: Vec::new(),
            timeout,
            is_patient: false,
            follow_redirects: true,
            trust: Trust::System,
            client_certificate: None,
            use_proxy: true,
            environment: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Trust {
    /// The machine's own certificate store.
    System,
    /// Only the authorities in this PEM file on the machine.
    File(#[serde(with = "path_bytes")] PathBuf),
    Anyone,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HttpResponse {
    pub status: u16,
    /// After redirects.
    pub url: String,
    pub headers: Vec<(String, String)>,
    #[serde(with = "serde_bytes")]
    pub body: Vec<u8>,
}
