//! Zip files, which `unzip` unpacks. The index at their end is read here, so comparing needs no copy on the host.

use std::io;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use rawzip::time::ZipDateTimeKind;
use rawzip::{CreatorSystem, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipFileHeaderRecord, ZipLocator};

use super::members::{Kind, Member, below_dest, keep_inside};
use super::{Unpacked, extract, failed, source};
use crate::host::{Algorithm, FileKind, Identity, Process, Stat, wildcard};
use crate::modules::files::{Body, Disk};
use crate::modules::{Arguments, Failure};

/// Holds the longest comment, and the record before it that says where the index starts.
const FIRST_LOOK: u64 = 2 << 16;
const DOS_READ_ONLY: u32 = 1;
const SET_GROUP_ID: u32 = 0o2000;

/// What the index says of a member, as `unzip` would leave it on this host.
struct Packed {
    size: u64,
    crc: u32,
    /// Writers store the time in up to three ways, of which `unzip` reads two.
    times: [Option<i64>; 2],
    mode: Option<u32>,
}

pub async fn unpack(disk: &Disk<'_>, archive: &Body, root: &Path) -> Result<Option<Unpacked>, Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let (members, packed): (Vec<_>, Vec<_>) = match read_index(disk, archive).await? {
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

/// The end of an archive.
struct Tail {
    start: u64,
    bytes: Vec<u8>,
}

impl ReaderAt for Tail {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        offset.checked_sub(self.start).map_or(Ok(0), |offset| self.bytes.read_at(buffer, offset))
    }
}

/// The members that the task selects. The inner error is the archive's own.
async fn read_index(disk: &Disk<'_>, archive: &Body) -> Result<Result<Vec<(Member, Packed)>, rawzip::Error>, Failure> {
    let mut buffer = vec![0; 4 * RECOMMENDED_BUFFER_SIZE];
    let mut start = archive.size.saturating_sub(FIRST_LOOK);
    let index = loop {
        let tail = Tail { start, bytes: archive.part(disk, start, archive.size - start).await? };
        match ZipLocator::new().max_search_space(archive.size - start).locate_in_reader(tail, &mut buffer, archive.size)
        {
            Ok(index) if index.directory_offset() < start => start = index.directory_offset(),
            Ok(index) => break index,
            Err((_, error)) => return Ok(Err(error)),
        }
    };
    let (zone, umask) = (disk.time_zone().await?, disk.identity().await?.umask);
    let (selection, mut records, mut entries) = (selection(&disk.call.args), index.entries(&mut buffer), Vec::new());
    loop {
        match records.next_entry() {
            Ok(Some(record)) => {
                entries.extend(selection(&record).map(|member| (member, packed(&record, &zone, umask))))
            }
            Ok(None) => return Ok(Ok(entries)),
            Err(error) => return Ok(Err(error)),
        }
    }
}

/// What becomes of an entry under `include`, `exclude` and `-j`, which drops the folders.
fn selection(args: &Arguments) -> impl Fn(&ZipFileHeaderRecord<'_>) -> Option<Member> {
    let is_flat = args.texts("extra_opts").iter().any(|option| option.starts_with('-') && option.contains('j'));
    let is_exclusion = args.list("include").is_empty();
    let patterns = args.texts(if is_exclusion { "exclude" } else { "include" });
    let patterns: Vec<_> = patterns.into_iter().map(|text| (wildcard(&text), text)).collect();
    move |record| {
        let mut bytes = record.file_path().as_bytes().to_vec();
        let name = String::from_utf8_lossy(&bytes).into_owned();
        if record.version_made_by().creator_system() == CreatorSystem::FAT && !bytes.contains(&b'/') {
            bytes.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
        }
        let kind = match bytes.last() {
            Some(b'/') => Kind::Folder,
            _ if record.mode().is_symlink() => Kind::Link(None),
            _ => Kind::Other,
        };
        let is_named =
            patterns.iter().any(|(glob, text)| glob.as_ref().map_or(*text == name, |glob| glob.is_match(&name)));
        if is_named == is_exclusion || is_flat && kind == Kind::Folder {
            return None;
        }
        let path = below_dest(&bytes);
        Some(Member { name, path: if is_flat { path.file_name()?.into() } else { path }, kind })
    }
}

fn packed(record: &ZipFileHeaderRecord<'_>, zone: &TimeZone, umask: u32) -> Packed {
    let dos = record.last_modified_dos();
    let [month, day, hour, minute, second] =
        [dos.month(), dos.day(), dos.hour(), dos.minute(), dos.second()].map(u8::cast_signed);
    let local = jiff::civil::DateTime::new(dos.year().cast_signed(), month, day, hour, minute, second, 0);
    let universal = if let ZipDateTimeKind::Utc(time) = record.last_modified() { Some(time.to_unix()) } else { None };
    let attributes = record.external_attributes();
    let mode = match attributes >> 16 {
        mode if record.version_made_by().creator_system() == CreatorSystem::UNIX => (mode != 0).then_some(mode),
        0 => Some(if attributes & DOS_READ_ONLY == 0 { 0o666 } else { 0o444 } & !umask),
        _ => None,
    };
    let local = local.and_then(|local| zone.to_timestamp(local)).ok().map(|time| time.as_second());
    Packed { size: record.uncompressed_size_hint(), crc: record.crc32(), times: [local, universal], mode }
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
