//! Reads of the file system.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::future::try_join_all;
use quorate_agent::wire::MAX_PAYLOAD;
use rustix::io::Errno;

use super::Shell;
use super::job::{Fault, Job, Kind, records};
use super::session::Session;
use crate::host::{Algorithm, Entry, FileKind, FileTime, HostError, Identity, Space, Stat};

/// Even of the longest paths, this many fit on one command line.
const BATCH: usize = 256;

/// A folder that a walk has still to list, and the device and inode of each folder down to it.
type Descent = (PathBuf, Vec<(u64, u64)>);

/// Without the time, and never outdated.
pub async fn account(session: &Session) -> Result<Identity, Fault> {
    parse_account(&session.run(Job::new(Kind::Tool, "q_account")).await?.output.stdout).ok_or_else(Fault::garbled)
}

impl Shell {
    pub(super) async fn identity(&self) -> Result<Identity, Fault> {
        let printed = self.call(Job::errand("q_present")).await?;
        let said: Vec<_> = records(&printed).map(String::from_utf8_lossy).collect();
        let [outdated, nodename, now] = &said[..] else { return Err(Fault::garbled()) };
        let now = parse_time(now).ok_or_else(Fault::garbled)?;
        Ok(Identity { is_outdated: !outdated.is_empty(), nodename: nodename.to_string(), now, ..self.account.clone() })
    }

    pub(super) async fn stat(
        &self,
        path: &Path,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Option<Stat>, HostError> {
        match self.examine(&[path.to_owned()], follow, checksum).await {
            Ok(mut found) => Ok(found.pop()),
            Err(fault) if fault.is_absence() => Ok(None),
            Err(fault) => Err(fault.doing("examine", path.display())),
        }
    }

    async fn examine(&self, paths: &[PathBuf], follow: bool, checksum: Option<Algorithm>) -> Result<Vec<Stat>, Fault> {
        let job = Job::errand("q_examine").flag(follow).word(checksum.map(summer).unwrap_or_default());
        let printed = self.call(job.words(paths)).await?;
        let pairs = records(&printed).zip(records(&printed).skip(paths.len()));
        let found: Vec<Stat> = pairs.filter_map(|(line, detail)| parse_stat(line, detail)).collect();
        if found.len() == paths.len() { Ok(found) } else { Err(Fault::garbled()) }
    }

    /// One process sums up all the files. The tools differ in how they print a name that has several lines.
    async fn examine_many(&self, paths: &[PathBuf], checksum: Option<Algorithm>) -> Result<Vec<Stat>, Fault> {
        let is_plain = |path: &PathBuf| !path.as_os_str().as_bytes().iter().any(|byte| b"\n\r\\".contains(byte));
        let Some(algorithm) = checksum.filter(|algorithm| *algorithm != Algorithm::Crc32 && paths.iter().all(is_plain))
        else {
            return self.examine(paths, false, checksum).await;
        };
        let mut found = self.examine(paths, false, None).await?;
        let files = paths.iter().zip(&mut found).filter(|(_, stat)| stat.kind == FileKind::File && stat.readable);
        let (files, stats): (Vec<_>, Vec<_>) = files.unzip();
        if !files.is_empty() {
            let printed = self.call(Job::errand("q_say_lines").word(summer(algorithm)).words(files)).await?;
            let mut lines = records(&printed);
            for stat in stats {
                stat.checksum = Some(lines.next().and_then(parse_checksum).ok_or_else(Fault::garbled)?);
            }
        }
        Ok(found)
    }

    pub(super) async fn read_file(&self, path: &Path, offset: u64, limit: u64) -> Result<Vec<u8>, HostError> {
        if offset == 0 && limit > MAX_PAYLOAD as u64 {
            return self.call_at("read", path, Job::errand("q_read_all").word(path)).await;
        }
        let range = [offset, limit.min(MAX_PAYLOAD as u64 + 1)].map(|number| number.to_string());
        self.call_at("read", path, Job::tool("q_read").word(path).words(range)).await
    }

    pub(super) async fn resolve(&self, path: &Path) -> Result<PathBuf, HostError> {
        let printed = self.call_at("resolve", path, Job::errand("q_resolve").word(path)).await?;
        records(&printed).next().map(path_of).ok_or_else(|| Fault::garbled().doing("resolve", path.display()))
    }

    pub(super) async fn space(&self, path: &Path) -> Result<Space, HostError> {
        let job = Job::errand("q_say_lines").words(["stat", "-f", "-c", "%S %b %a %c %d"]).word(path);
        let printed = self.call_at("examine", path, job).await?;
        let printed = String::from_utf8_lossy(records(&printed).next().unwrap_or_default());
        match printed.split_whitespace().map_while(|word| word.parse().ok()).collect::<Vec<u64>>()[..] {
            [block_size, blocks, blocks_available, inodes, inodes_available] => {
                Ok(Space { block_size, blocks, blocks_available, inodes, inodes_available })
            }
            _ => Err(Fault::garbled().doing("examine", path.display())),
        }
    }

    /// Level by level, so the round trips grow with the depth and not with the size.
    pub(super) async fn walk(
        &self,
        root: &Path,
        depth: Option<u32>,
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Vec<Entry>, HostError> {
        let top = self.examine(&[root.to_owned()], true, None).await.and_then(|top| match top.first() {
            Some(top) if top.kind != FileKind::Directory => Err(Fault::Failed(Errno::NOTDIR.into())),
            Some(top) if !top.readable || !top.executable => Err(Fault::Failed(Errno::ACCESS.into())),
            _ => Ok(top),
        });
        let top = top.map_err(|fault| fault.doing("list", root.display()))?;
        let mut folders: Vec<Descent> = vec![(root.into(), top.iter().map(|top| (top.device, top.inode)).collect())];
        let (mut entries, mut level) = (Vec::new(), 0);
        while !folders.is_empty() {
            level += 1;
            let listed = try_join_all(folders.chunks(BATCH).map(|batch| self.list(batch))).await;
            let listed = listed.map_err(|fault| fault.doing("list", root.display()))?;
            let (paths, lineages): (Vec<_>, Vec<_>) = listed.into_iter().flatten().unzip();
            let stats = self.survey_all(&paths, follow, checksum).await?;
            let mut deeper = Vec::new();
            for ((path, above), stat) in paths.into_iter().zip(lineages).zip(stats) {
                let Some(mut stat) = stat else { continue };
                let own = (stat.device, stat.inode);
                let may_descend = stat.kind == FileKind::Directory && stat.readable && stat.executable;
                if above.contains(&own) {
                    stat = self.stat(&path, false, None).await?.unwrap_or(stat);
                } else if may_descend && depth.is_none_or(|depth| level < depth) {
                    deeper.push((path.clone(), [above, &[own]].concat()));
                }
                entries.push(Entry { path: path.strip_prefix(root).unwrap_or(&path).into(), stat });
            }
            folders = deeper;
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    async fn list<'a>(&self, folders: &'a [Descent]) -> Result<Vec<(PathBuf, &'a [(u64, u64)])>, Fault> {
        let printed = self.call(Job::errand("q_list").words(folders.iter().map(|(path, _)| path))).await?;
        let (mut names, mut children) = (records(&printed), Vec::new());
        for (folder, above) in folders {
            let own = names.by_ref().take_while(|name| !name.is_empty());
            children.extend(own.map(|name| (folder.join(path_of(name)), above.as_slice())));
        }
        Ok(children)
    }

    pub(super) async fn survey_all(
        &self,
        paths: &[PathBuf],
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Vec<Option<Stat>>, HostError> {
        let batches = try_join_all(paths.chunks(BATCH).map(|batch| self.survey(batch, follow, checksum))).await?;
        Ok(batches.into_iter().flatten().collect())
    }

    async fn survey(
        &self,
        paths: &[PathBuf],
        follow: bool,
        checksum: Option<Algorithm>,
    ) -> Result<Vec<Option<Stat>>, HostError> {
        let found = match self.examine_many(paths, checksum).await {
            Ok(found) => found.into_iter().map(Some).collect(),
            // One of them has vanished, or has an error of its own to report.
            Err(_) => try_join_all(paths.iter().map(|path| self.stat(path, false, checksum))).await?,
        };
        let followed = paths.iter().zip(found).map(|(path, own)| async move {
            if !follow || own.as_ref().is_none_or(|own| own.kind != FileKind::Link) {
                return Ok(own);
            }
            match self.stat(path, true, checksum).await {
                // A link that leads nowhere is still an entry.
                Ok(None) | Err(HostError::Refused(_)) => Ok(own),
                other => other,
            }
        });
        try_join_all(followed).await
    }
}

fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn summer(algorithm: Algorithm) -> String {
    format!("{algorithm:?}sum").to_lowercase()
}

fn parse_checksum(line: &[u8]) -> Option<String> {
    String::from_utf8_lossy(line).split_whitespace().next().map(Into::into)
}

fn parse_time(text: &str) -> Option<Duration> {
    let (seconds, fraction) = text.split_once('.')?;
    // BusyBox may not know nanoseconds.
    Duration::from_secs(seconds.parse().ok()?).checked_add(Duration::from_nanos(fraction.parse().unwrap_or(0)))
}

fn parse_account(printed: &[u8]) -> Option<Identity> {
    let fields: Vec<&[u8]> = printed.split(|byte| *byte == 0).collect();
    let ([system, nodename, release, version, machine, uid, gid, umask, directory], rest) =
        fields.split_first_chunk()?;
    let text = |field: &&[u8]| String::from_utf8_lossy(field).into_owned();
    let pairs = rest.iter().filter_map(|entry| text(entry).split_once('=').map(|(a, b)| (a.into(), b.into())));
    let environment: Vec<(String, String)> = pairs.collect();
    let variable = |name| environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone());
    Some(Identity {
        system: text(system),
        nodename: text(nodename),
        release: text(release),
        version: text(version),
        machine: text(machine),
        uid: text(uid).parse().ok()?,
        gid: text(gid).parse().ok()?,
        umask: u32::from_str_radix(&text(umask), 8).ok()?,
        directory: Some(path_of(directory)).filter(|directory| directory.is_absolute())?,
        shell: variable("SHELL").filter(|_| variable("SUDO_COMMAND").is_none()).unwrap_or("/bin/sh".into()),
        now: Duration::ZERO,
        is_outdated: false,
        environment,
    })
}

/// As Linux packs it, whatever the controller runs on.
fn device_number(major: u64, minor: u64) -> u64 {
    (major >> 12) << 44 | (minor >> 8) << 20 | (major & 0xfff) << 8 | minor & 0xff
}

fn parse_stat(line: &[u8], detail: &[u8]) -> Option<Stat> {
    let words: Vec<&str> = str::from_utf8(line).ok()?.split(' ').collect();
    let ([mode, uid, gid, size, blocks, block_size, device, major, minor, inode, links, seconds @ ..], dates) =
        words.split_first_chunk::<14>()?;
    let mut fractions = dates.iter().filter_map(|word| word.split_once('.')?.1.parse().ok());
    let [accessed, modified, status_changed] = seconds
        .map(|seconds| Some(FileTime { seconds: seconds.parse().ok()?, nanoseconds: fractions.next().unwrap_or(0) }));
    let mode = u32::from_str_radix(mode, 16).ok()?;
    let kind = match mode >> 12 {
        0o01 => FileKind::Fifo,
        0o02 => FileKind::CharacterDevice,
        0o04 => FileKind::Directory,
        0o06 => FileKind::BlockDevice,
        0o12 => FileKind::Link,
        0o14 => FileKind::Socket,
        _ => FileKind::File,
    };
    let mut detail = detail.splitn(2, |byte| *byte == b':');
    let (rights, extra) = (detail.next()?, detail.next()?);
    Some(Stat {
        kind,
        mode: mode & 0o7777,
        uid: uid.parse().ok()?,
        gid: gid.parse().ok()?,
        size: size.parse().ok()?,
        blocks: blocks.parse().ok()?,
        block_size: block_size.parse().ok()?,
        device: device.parse().ok()?,
        device_type: device_number(u64::from_str_radix(major, 16).ok()?, u64::from_str_radix(minor, 16).ok()?),
        inode: inode.parse().ok()?,
        links: links.parse().ok()?,
        accessed: accessed?,
        modified: modified?,
        status_changed: status_changed?,
        link_target: (kind == FileKind::Link).then(|| path_of(extra)),
        checksum: parse_checksum(extra).filter(|_| kind == FileKind::File),
        readable: rights.contains(&b'r'),
        writable: rights.contains(&b'w'),
        executable: rights.contains(&b'x'),
    })
}
