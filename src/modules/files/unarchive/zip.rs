//! Zip files, which `unzip` unpacks.

use std::path::{Path, PathBuf};

use super::members::{Kind, Member, keep_inside};
use super::zip_index::{self, Packed};
use super::{Unpacked, extract, failed, source};
use crate::host::{Algorithm, FileKind, Identity, Process, Stat};
use crate::modules::files::{Body, Disk};
use crate::modules::{Arguments, Failure};

const SET_GROUP_ID: u32 = 0o2000;

pub async fn unpack(disk: &Disk<'_>, archive: &Body, root: &Path) -> Result<Option<Unpacked>, Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let (members, packed): (Vec<_>, Vec<_>) = match zip_index::read(disk, archive).await? {
        Ok(entries) => entries.into_iter().unzip(),
        // An earlier task may be about to mend it.
        Err(_) if call.check_mode() => return Ok(None),
        Err(error) => return Err(failed(call, error)),
    };
    keep_inside(disk, root, &members).await?;
    // With no member selected, `unzip` says what is wrong.
    let was_stale = members.is_empty() || !is_current(disk, root, &members, &packed).await?;
    let work = |path: PathBuf| async move { extract(call, command(args, &path, root)).await };
    let results = if was_stale { source::on_host(disk, archive, work).await?.flatten() } else { None };
    Ok(Some(Unpacked { members, was_stale, results }))
}

fn command(args: &Arguments, archive: &Path, root: &Path) -> Process {
    let mut unzip = Process::new(["unzip", if args.flag("keep_newer") { "-uo" } else { "-o" }]);
    unzip.argv.extend(args.texts("extra_opts"));
    unzip.argv.push(archive.to_string_lossy().into());
    unzip.argv.extend(args.texts("include"));
    unzip.argv.extend((!args.list("exclude").is_empty()).then(|| "-x".into()));
    unzip.argv.extend(args.texts("exclude"));
    unzip.argv.extend(["-d".into(), root.to_string_lossy().into()]);
    // Or it would spell other letters than ASCII's as numbers.
    Process { environment: vec![("LC_ALL".into(), "C.UTF-8".into())], ..unzip }
}

async fn is_current(disk: &Disk<'_>, root: &Path, members: &[Member], packed: &[Packed]) -> Result<bool, Failure> {
    let identity = disk.identity().await?;
    let inherited = disk.host.stat(root).await?.filter(|root| root.mode & SET_GROUP_ID != 0).map(|root| root.gid);
    let is_in_place = |((member, packed), found): ((&Member, &Packed), Option<Stat>)| {
        found.is_some_and(|found| match member.kind {
            // `unzip` leaves a folder that exists as it is, and a link in its place too.
            Kind::Folder => matches!(found.kind, FileKind::Directory | FileKind::Link),
            Kind::Link(_) => found.link_target.is_some_and(|target| {
                packed.has_sum(Algorithm::Crc32.digest(target.as_os_str().as_encoded_bytes()).ok().as_deref())
            }),
            _ => packed.is_like(&found, &disk.call.args, identity, inherited),
        })
    };
    let paths = members.iter().map(|member| root.join(&member.path)).collect();
    let found = disk.host.inspect_all(paths, false, Some(Algorithm::Crc32)).await?;
    Ok(members.iter().zip(packed).zip(found).all(is_in_place))
}

impl Packed {
    fn has_sum(&self, sum: Option<&str>) -> bool {
        sum.and_then(|sum| u32::from_str_radix(sum, 16).ok()) == Some(self.crc)
    }

    /// What the task sets itself is not the archive's to decide.
    fn is_like(&self, found: &Stat, args: &Arguments, identity: &Identity, inherited_group: Option<u32>) -> bool {
        let mut times = self.times.into_iter().flatten();
        if args.flag("keep_newer") {
            return found.kind == FileKind::File && times.any(|time| found.modified.seconds >= time);
        }
        (found.size == self.size && self.has_sum(found.checksum.as_deref()))
            && (self.times == [None; 2] || times.any(|time| found.modified.seconds == time))
            && (args.get("mode").is_some() || self.mode.is_none_or(|mode| (mode ^ found.mode) & 0o777 == 0))
            && (args.get("owner").is_some() || found.uid == identity.uid)
            && (args.get("group").is_some() || found.gid == inherited_group.unwrap_or(identity.gid))
    }
}
