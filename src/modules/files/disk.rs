//! A host's files, as one call of a module sees them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::try_join;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::batch::Batch;
use super::mode::octal;
use crate::expect_reply;
use crate::host::{Algorithm, Content, Entry, FileKind, HttpRequest, Identity, Observer, Process, Stat, Trust, Write};
use crate::map;
use crate::modules::system::accounts::{Accounts, Database};
use crate::modules::{Call, Change, Diff, Failure, Report};
use crate::value::{JsonStyle, Map, Value};

pub struct Disk<'a> {
    pub call: &'a Call<'a>,
    pub host: Observer,
    pub accounts: Accounts,
    pub(super) batch: Batch,
    identity: OnceCell<Identity>,
    has_selinux: OnceCell<bool>,
    /// The `diff` of the result, where it is a pair of mappings and not of texts.
    properties_diff: Mutex<Option<(PathBuf, [Map; 2])>>,
}

pub enum Scratch<'a> {
    /// In the host's place for temporary files.
    Folder,
    FolderIn(&'a Path),
    FileIn(&'a Path),
}

impl<'a> Disk<'a> {
    pub async fn of(call: &'a Call<'a>) -> Result<Self, Failure> {
        let host = call.host().await?;
        Ok(Self {
            call,
            accounts: Accounts::of(&host),
            host,
            batch: Batch::default(),
            identity: OnceCell::new(),
            has_selinux: OnceCell::new(),
            properties_diff: Mutex::default(),
        })
    }

    pub async fn identity(&self) -> Result<&Identity, Failure> {
        Ok(self.identity.get_or_try_init(|| self.host.identity()).await?)
    }

    pub(super) async fn has_selinux(&self) -> Result<bool, Failure> {
        let ask = async || self.host.stat("/sys/fs/selinux/enforce").await.map(|stat| stat.is_some());
        Ok(*self.has_selinux.get_or_try_init(ask).await?)
    }

    /// The path argument of this name, expanded.
    pub async fn path(&self, name: &str) -> Result<PathBuf, Failure> {
        Ok(self.host.expand(self.call.args.required_text(name)?).await?.into())
    }

    pub async fn optional_path(&self, name: &str) -> Result<Option<PathBuf>, Failure> {
        match self.call.args.text(name) {
            Some(text) if !text.is_empty() => Ok(Some(self.host.expand(text).await?.into())),
            _ => Ok(None),
        }
    }

    /// Results name a file's owner, so the accounts are fetched in the same round trip.
    pub async fn inspect(
        &self,
        path: &Path,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Option<Stat>, Failure> {
        Ok(try_join(self.host.inspect(path, follow, checksum), self.accounts.local(Database::Users)).await?.0)
    }

    /// Where `path` leads, and what is there.
    pub async fn follow(&self, path: &Path, checksum: Option<Algorithm>) -> Result<(PathBuf, Option<Stat>), Failure> {
        match self.inspect(path, false, checksum).await? {
            Some(stat) if stat.kind == FileKind::Link => {
                Ok(try_join(self.host.resolve(path), self.host.inspect(path, true, checksum)).await?)
            }
            stat => Ok((path.to_owned(), stat)),
        }
    }

    /// Where the link at `path` leads and what is there, unless it leads nowhere.
    pub async fn far_end(&self, path: &Path) -> Result<Option<(PathBuf, Stat)>, Failure> {
        let (end, stat) = tokio::join!(self.host.resolve(path), self.host.stat(path));
        stat?.map(|stat| Ok((end?, stat))).transpose()
    }

    pub async fn is_directory(&self, path: &Path) -> Result<bool, Failure> {
        Ok(self.host.stat(path).await?.is_some_and(|stat| stat.kind == FileKind::Directory))
    }

    /// What a read-only program prints; `None` if it is not installed or fails.
    pub async fn ask(&self, program: &[&str], path: &Path) -> Result<Option<String>, Failure> {
        let output = self.host.probe_if_installed(command_on(program, path)).await?;
        Ok(output.filter(|output| output.succeeded()).map(|output| output.stdout_text()))
    }

    /// Lends `work` a private file or folder, and removes that whatever happens. Nothing runs in check mode.
    pub async fn with_scratch<T, Work: Future<Output = Result<T, Failure>>>(
        &self,
        scratch: Scratch<'_>,
        work: impl FnOnce(PathBuf) -> Work,
    ) -> Result<Option<T>, Failure> {
        let (parent, directory) = match scratch {
            Scratch::Folder => (None, true),
            Scratch::FolderIn(folder) => (Some(folder.to_owned()), true),
            Scratch::FileIn(folder) => (Some(folder.to_owned()), false),
        };
        let create = Write::Temporary { parent, prefix: ".quorate-".into(), suffix: String::new(), directory };
        let Some(reply) = self.call.prepare(create).await? else { return Ok(None) };
        let path = expect_reply!(reply, Path)?;
        let result = work(path.clone()).await;
        let removal = self.call.prepare(Write::Remove { path }).await;
        result.and_then(|value| removal.map(|_| Some(value)))
    }

    /// Has the host fetch a file that the task needs for its work.
    pub async fn download(&self, url: &str, path: &Path) -> Result<(), Failure> {
        let content = Content::Download { request: Box::new(self.request_for(url)), checksum: None };
        self.call.prepare(Write::File { path: path.into(), content, attributes: Default::default() }).await.map(drop)
    }

    /// Something small, such as a key, as the host gets it from an address. Works in check mode too.
    pub async fn read_url(&self, url: &str) -> Result<Vec<u8>, Failure> {
        if let Some(path) = url.strip_prefix("file://") {
            return self.read_existing(Path::new(path)).await;
        }
        let response = self.host.http(self.request_for(url)).await?;
        if response.status != 200 {
            return Err(Failure::new(format!("cannot fetch {url}: status {}", response.status)));
        }
        Ok(response.body)
    }

    pub async fn read_existing(&self, path: &Path) -> Result<Vec<u8>, Failure> {
        self.host.read(path).await?.ok_or_else(|| Failure::new(format!("there is no file {}", path.display())))
    }

    /// Honours the task's `validate_certs`.
    fn request_for(&self, url: &str) -> HttpRequest {
        const PATIENCE: Duration = Duration::from_secs(30);
        let trust =
            if self.call.args.optional_flag("validate_certs") == Some(false) { Trust::Anyone } else { Trust::System };
        HttpRequest { trust, ..HttpRequest::get(url, PATIENCE) }
    }

    /// Applies a change that `--diff` shows as properties of `path`, before and after.
    pub async fn change_properties(&self, writes: Vec<Write>, path: &Path, sides: [Map; 2]) -> Result<(), Failure> {
        if self.call.diff_mode() {
            let mut gathered = self.properties_diff.lock();
            let (_, all) = gathered.get_or_insert_with(|| (path.into(), Default::default()));
            all.iter_mut().zip(&sides).for_each(|(all, side)| all.update(side));
        }
        self.call.apply(Change { writes, diff: self.diff_of(path, sides) }).await.map(drop)
    }

    pub(super) fn diff_of(&self, path: &Path, sides: [Map; 2]) -> Option<Diff> {
        self.call.diff_mode().then(|| {
            let [before, after] = with_path(path, sides);
            Diff::of_text("", indented(&before), indented(&after))
        })
    }

    /// The return values that describe `path`. What was `seen` there is used unless the call changed something.
    pub async fn report(&self, path: &Path, seen: Option<Stat>) -> Result<Report, Failure> {
        let is_stale = seen.is_none() || self.call.has_changed() && !self.call.check_mode();
        self.describe(if is_stale { self.inspect(path, false, None).await? } else { seen }).await
    }

    pub async fn describe(&self, stat: Option<Stat>) -> Result<Report, Failure> {
        let mut values = Map::new();
        if let Some((path, sides)) = self.properties_diff.lock().take() {
            let [before, after] = with_path(&path, sides);
            values.insert("diff", map! { "before" => before, "after" => after });
        }
        if let Some(stat) = stat {
            let (owner, group) = self.owner_names(&stat).await?;
            values.update(&map! {
                "uid" => stat.uid,
                "gid" => stat.gid,
                "owner" => owner.unwrap_or_else(|| stat.uid.to_string()),
                "group" => group.unwrap_or_else(|| stat.gid.to_string()),
                "mode" => octal(stat.mode),
                "state" => state_of(Some(&stat)),
                "size" => stat.size,
            });
        }
        Ok(values.into())
    }

    pub async fn owner_names(&self, stat: &Stat) -> Result<(Option<String>, Option<String>), Failure> {
        let accounts = &self.accounts;
        Ok(try_join(accounts.name(Database::Users, stat.uid), accounts.name(Database::Groups, stat.gid)).await?)
    }
}

/// Everything below `top`. A folder that cannot be listed is an error, not an empty one.
pub async fn whole_tree(
    machine: &Observer,
    top: &Path,
    follow: bool,
    checksum: Option<Algorithm>,
) -> Result<Vec<Entry>, Failure> {
    let entries = machine.walk(top, None, follow, checksum).await?;
    match entries.iter().find(|entry| is_closed(&entry.stat)) {
        Some(entry) => Err(Failure::new(format!("cannot list {}: permission denied", top.join(&entry.path).display()))),
        None => Ok(entries),
    }
}

pub fn is_closed(stat: &Stat) -> bool {
    stat.kind == FileKind::Directory && !(stat.readable && stat.executable)
}

/// Ansible's word for what is at a path.
pub fn state_of(stat: Option<&Stat>) -> &'static str {
    match stat {
        None => "absent",
        Some(stat) if stat.kind == FileKind::Link => "link",
        Some(stat) if stat.kind == FileKind::Directory => "directory",
        Some(stat) if stat.links > 1 => "hard",
        Some(_) => "file",
    }
}

/// A program with a path as its last argument, which cannot be taken for an option.
pub fn command_on(program: &[&str], path: &Path) -> Process {
    Process::new(program.iter().copied().chain([&*Path::new(".").join(path).to_string_lossy()]))
}

fn with_path(path: &Path, sides: [Map; 2]) -> [Value; 2] {
    sides.map(|mut side| {
        side.insert("path", path);
        side.into()
    })
}

fn indented(value: &Value) -> String {
    JsonStyle::nice().write(value) + "\n"
}
