//! The index at the end of a zip file. It is read on the controller, so comparing needs no copy on the host.

use std::io;

use jiff::tz::TimeZone;
use rawzip::extra_fields::ExtraFieldId;
use rawzip::time::ZipDateTimeKind;
use rawzip::{CreatorSystem, RECOMMENDED_BUFFER_SIZE, ReaderAt, ZipFileHeaderRecord, ZipLocator};

use super::members::{Kind, Member, below_dest};
use crate::host::wildcard;
use crate::modules::files::{Body, Disk};
use crate::modules::{Arguments, Failure};

/// Holds the longest comment, and the record before it that says where the index starts.
const FIRST_LOOK: u64 = 2 << 16;
const DOS_READ_ONLY: u32 = 1;

/// What the index says of a member, as `unzip` would leave it on this host.
pub struct Packed {
    pub size: u64,
    pub crc: u32,
    /// Writers store the time in up to three ways, of which `unzip` reads two.
    pub times: [Option<i64>; 2],
    pub mode: Option<u32>,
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
pub async fn read(disk: &Disk<'_>, archive: &Body) -> Result<Result<Vec<(Member, Packed)>, rawzip::Error>, Failure> {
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
    // What follows one of these letters is its value.
    let has_j =
        |letters: &str| letters.chars().take_while(|letter| !"dIOP".contains(*letter)).any(|letter| letter == 'j');
    let is_flat = args.texts("extra_opts").iter().any(|option| option.strip_prefix('-').is_some_and(has_j));
    let is_exclusion = args.list("include").is_empty();
    let patterns = args.texts(if is_exclusion { "exclude" } else { "include" });
    let patterns: Vec<_> = patterns.into_iter().map(|text| (wildcard(&text), text)).collect();
    move |record| {
        let mut bytes = stored_name(record).to_vec();
        let name = String::from_utf8_lossy(&bytes).into_owned();
        if record.version_made_by().creator_system() == CreatorSystem::FAT && !bytes.contains(&b'/') {
            bytes.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
        }
        // As `unzip` does.
        bytes.retain(|byte| !byte.is_ascii_control());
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

/// A name that is not marked as UTF-8 may have a translation, which holds while its checksum is that of the name.
fn stored_name<'a>(record: &'a ZipFileHeaderRecord<'_>) -> &'a [u8] {
    let own = record.file_path().as_bytes();
    let translation = |(id, field): (ExtraFieldId, &'a [u8])| {
        let ([0 | 1, sum @ ..], name) = field.split_first_chunk::<5>()? else { return None };
        let holds = id == ExtraFieldId::INFO_ZIP_UNICODE_PATH && u32::from_le_bytes(*sum) == rawzip::crc32(own);
        (holds && !name.is_empty()).then_some(name)
    };
    record.extra_fields().filter_map(translation).last().filter(|_| !record.flags().is_utf8()).unwrap_or(own)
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
