//! The machine that this code runs on: leads each request to the function that serves it.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use crate::arrival::Arrivals;
use crate::login::Login;
use crate::protocol::{Identity, Read, Refusal, Reply, Request, SCRATCH_PREFIX, Write};
use crate::refusal::Context;
use crate::{Cancel, change, http, inspect, network, process, replace};

pub struct Machine {
    directory: PathBuf,
    shell: String,
    staged: Mutex<HashSet<PathBuf>>,
    pub(crate) arrivals: Arrivals,
    login: Login,
    witness: Option<fn(&Path)>,
}

impl Machine {
    /// Relative paths and processes start in `directory`.
    pub fn new(directory: PathBuf) -> Self {
        change::umask();
        let (staged, arrivals) = Default::default();
        Self { directory, shell: "/bin/sh".into(), staged, arrivals, login: Login::new(), witness: None }
    }

    pub fn with_login_shell(self, shell: Option<String>) -> Self {
        Self { shell: shell.unwrap_or(self.shell), ..self }
    }

    /// `witness` is told how the paths begin that would stay behind if this process were killed.
    pub fn witnessed_by(self, witness: fn(&Path)) -> Self {
        Self { witness: Some(witness), ..self }
    }

    pub(crate) fn note_litter(&self, start: &Path) {
        self.witness.inspect(|witness| witness(start));
    }

    /// Blocks until the request is served or cancelled.
    pub fn serve(&self, request: Request, cancel: &Cancel) -> Result<Reply, Refusal> {
        match request {
            Request::Read(read) => self.read(read, cancel),
            Request::Write(write) => self.write(write, cancel),
        }
    }

    /// As [`Self::serve`]. After a write, also tells whether a file that logins read has changed since the last one.
    pub fn serve_watching_logins(&self, request: Request, cancel: &Cancel) -> (Result<Reply, Refusal>, bool) {
        let may_change_logins = match &request {
            // These come by the thousand, and only PAM and `sudo` mind the mode of a file.
            Request::Write(Write::Attributes { path, .. }) => path.starts_with("/etc"),
            other => matches!(other, Request::Write(_)),
        };
        (self.serve(request, cancel), may_change_logins && self.login.have_files_changed())
    }

    /// Removes the uploads that were never put in place, and scratch space that was not given back.
    pub fn discard_staged(&self) {
        for path in self.staged.lock().drain() {
            // Most were consumed long ago, and there is nobody left to tell about the others.
            let _ = change::remove(&path);
        }
    }

    pub(crate) fn locate(&self, path: &Path) -> PathBuf {
        // An empty path names nothing. Joined, it would name the working folder, and could remove it.
        if path.as_os_str().is_empty() { PathBuf::new() } else { self.directory.join(path) }
    }

    fn read(&self, read: Read, cancel: &Cancel) -> Result<Reply, Refusal> {
        Ok(match read {
            Read::Identity => Reply::Identity(self.identity()),
            Read::Stat { path, follow, checksum } => Reply::Stat(inspect::stat(&self.locate(&path), follow, checksum)?),
            Read::Stats { paths, follow, checksum } => {
                let stat = |path: &PathBuf| inspect::entry(&self.locate(path), follow, checksum, cancel);
                Reply::Stats(paths.iter().map(stat).collect::<Result<_, _>>()?)
            }
            Read::File { path, offset, limit } => Reply::Bytes(inspect::read(&self.locate(&path), offset, limit)?),
            Read::Walk { path, depth, follow, checksum } => {
                Reply::Entries(inspect::walk(&self.locate(&path), depth, follow, checksum, cancel)?)
            }
            Read::Resolve { path } => Reply::Path(inspect::resolve(&self.locate(&path))?),
            Read::Probe(program) => Reply::Output(process::run(self, &program, cancel)?),
            Read::Connect { host, port, timeout } => network::connect(&host, port, timeout).map(|_| Reply::Done)?,
            Read::Greeting { host, port, timeout } => Reply::Bytes(network::greeting(&host, port, timeout)?),
            Read::Space { path } => Reply::Space(inspect::space(&self.locate(&path))?),
            Read::Http(request) => Reply::Http(http::exchange(self, &request, cancel)?),
            Read::Arrival { url } => Reply::Arrival(self.arrivals.of(&url)),
        })
    }

    fn write(&self, write: Write, cancel: &Cancel) -> Result<Reply, Refusal> {
        match write {
            Write::File { path, content, attributes } => {
                let path = self.locate(&path);
                replace::file(self, &path, content, &attributes, cancel)?;
                return Ok(inspect::stat(&path, false, None).map_or(Reply::Done, Reply::Stat));
            }
            Write::Edits(edits) => replace::many(self, edits, cancel)?,
            Write::Append { path, bytes } => self.stage(&path)?.write_all(&bytes).at("write", &path)?,
            Write::Overwrite { path, bytes } => change::overwrite(&self.locate(&path), &bytes)?,
            Write::Directory { path, attributes } => change::directory(&self.locate(&path), &attributes)?,
            Write::Temporary { parent, prefix, suffix, directory } => {
                let parent = self.locate(&parent.unwrap_or_else(std::env::temp_dir));
                if prefix != SCRATCH_PREFIX {
                    return change::temporary(&parent, &prefix, &suffix, directory).map(Reply::Path);
                }
                self.note_litter(&parent.join(change::temporary_prefix()));
                let path = change::temporary(&parent, change::temporary_prefix(), &suffix, directory)?;
                self.staged.lock().insert(path.clone());
                return Ok(Reply::Path(path));
            }
            Write::Attributes { path, follow, attributes } => {
                change::attributes(&self.locate(&path), follow, &attributes)?;
            }
            Write::Link { path, target, hard: true } => change::link(&self.locate(&path), &self.locate(&target), true)?,
            Write::Link { path, target, hard: false } => change::link(&self.locate(&path), &target, false)?,
            Write::Rename { from, to } => change::rename(&self.locate(&from), &self.locate(&to))?,
            Write::Remove { path } => change::remove(&self.locate(&path))?,
            Write::Run(program) => return process::run(self, &program, cancel).map(Reply::Output),
            Write::Detach(program) => process::detach(self, &program)?,
            Write::Http(request) => return http::exchange(self, &request, cancel).map(Reply::Http),
            Write::Fetch { request, path } => {
                let mut file = self.stage(&path)?;
                file.set_len(0).at("write", &path)?;
                let (response, body) = http::download(self, &request)?;
                io::copy(&mut cancel.guard(body), &mut file).doing("download to", path.display())?;
                return Ok(Reply::Http(response));
            }
        }
        Ok(Reply::Done)
    }

    fn stage(&self, path: &Path) -> Result<File, Refusal> {
        let path = self.locate(path);
        let file = File::options().append(true).create(true).mode(0o600).open(&path).at("write", &path)?;
        // By this, whoever puts the file in its place knows that no copy of ours is still open.
        let _ = file.try_lock_shared();
        // A file that held something before is not ours to discard.
        if file.metadata().at("examine", &path)?.len() == 0 {
            self.staged.lock().insert(path);
        }
        Ok(file)
    }

    fn identity(&self) -> Identity {
        let names = rustix::system::uname();
        let text = |name: &std::ffi::CStr| name.to_string_lossy().into_owned();
        Identity {
            system: text(names.sysname()),
            nodename: text(names.nodename()),
            release: text(names.release()),
            version: text(names.version()),
            machine: text(names.machine()),
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
            umask: change::umask(),
            directory: self.directory.clone(),
            environment: std::env::vars_os()
                .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
                .collect(),
            shell: self.shell.clone(),
            now: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default(),
            is_outdated: self.login.is_outdated(),
        }
    }
}

/// A variable as a request sees it: its own entries, the last first, and then the account's.
pub(crate) fn variable(own: &[(String, String)], name: &str) -> Option<String> {
    let found = own.iter().rev().find(|(key, _)| key == name);
    found.map(|(_, value)| value.clone()).or_else(|| std::env::var(name).ok())
}
