use std::path::{Path, PathBuf};

use futures_util::future::{OptionFuture, try_join3};

use super::paths::folder_of;
use super::times::seconds;
use super::{Disk, labels};
use crate::host::{Algorithm, FileKind, RefusalKind, Stat};
use crate::map;
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::value::{Map, Value};

pub(super) const CHECKSUM_ALGORITHM: Parameter =
    Parameter::new("checksum_algorithm", Type::Text, "The kind of checksum.")
        .aliases(&["checksum", "checksum_algo"])
        .choices(&["md5", "sha1", "sha224", "sha256", "sha384", "sha512"])
        .default("sha1");

const PARAMETERS: &[Parameter] = &[
    Parameter::new("path", Type::Text, "What to look at.").aliases(&["dest", "name"]).required(),
    Parameter::new("follow", Type::Bool, "Look at what a link leads to.").default("false"),
    Parameter::new("get_checksum", Type::Bool, "Return a file's `checksum`.").default("true"),
    CHECKSUM_ALGORITHM,
    Parameter::new("get_mime", Type::Bool, "Return `mimetype` and `charset`, from the host's `file`.")
        .aliases(&["mime", "mime_type", "mime-type"])
        .default("true"),
    Parameter::new("get_attributes", Type::Bool, "Return `attributes`, from the host's `lsattr`.")
        .aliases(&["attr", "attributes"])
        .default("true"),
    Parameter::new("get_selinux_context", Type::Bool, "Return `selinux_context`.").default("false"),
];

pub static MODULE: Module =
    Module::new("ansible.builtin.stat", "Describes a path, as `stat`.", &[PARAMETERS], |call| Box::pin(run(call)));

#[rustfmt::skip]
const FLAG_NAMES: [(char, &str); 19] = [
    ('A', "noatime"), ('a', "append"), ('c', "compressed"), ('C', "nocow"), ('d', "nodump"), ('D', "dirsync"),
    ('e', "extents"), ('E', "encrypted"), ('h', "blocksize"), ('i', "immutable"), ('I', "indexed"),
    ('j', "journalled"), ('N', "inline"), ('s', "zero"), ('S', "synchronous"), ('t', "notail"),
    ('T', "blockroot"), ('u', "undelete"), ('X', "compressedraw"),
];

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = &Disk::of(call).await?;
    let path = &disk.path("path").await?;
    let follow = call.args.flag("follow");
    let (stat, folder, end) = tokio::join!(
        disk.inspect(path, follow, algorithm(call)),
        disk.host.stat(folder_of(path)),
        OptionFuture::from(follow.then(|| disk.host.resolve(path))),
    );
    let (stat, folder) = (stat?, folder?);
    let Some(stat) = stat else {
        // A ring of links is an error here, though it is absent to the other modules.
        end.transpose()?;
        if folder.is_some_and(|folder| folder.kind != FileKind::Directory) {
            return Err(Failure::new(format!("Not a directory: {}", folder_of(path).display())));
        }
        return Ok(Report::default().with("stat", map! { "exists" => false }));
    };
    let (mut values, mime, flags) =
        try_join3(properties(disk, path, &stat), mime(disk, path), flags(disk, path)).await?;
    values.update(&mime);
    values.update(&flags);
    values.update(&map! {
        "exists" => true, "readable" => stat.readable, "writeable" => stat.writable, "executable" => stat.executable,
        "block_size" => stat.block_size, "device_type" => stat.device_type,
    });
    if let Some(target) = stat.link_target {
        values.update(&map! { "lnk_target" => target, "lnk_source" => link_source(disk, path).await? });
    }
    if call.args.flag("get_selinux_context") {
        values.insert(
            "selinux_context",
            labels::label(disk, path).await?.map_or(vec![Value::Null; 4].into(), Value::from),
        );
    }
    Ok(Report::default().with("stat", values))
}

/// A ring has no far end, so a link that is part of one stands for itself.
async fn link_source(disk: &Disk<'_>, path: &Path) -> Result<PathBuf, Failure> {
    match disk.host.resolve(path).await {
        Err(error) if error.is_refusal(RefusalKind::NotFound) => {
            Ok(disk.host.resolve(folder_of(path)).await?.join(path.file_name().unwrap_or_default()))
        }
        end => Ok(end?),
    }
}

/// What `get_checksum` and `checksum_algorithm` ask for.
pub(super) fn algorithm(call: &Call<'_>) -> Option<Algorithm> {
    algorithm_named(call.args.text("checksum_algorithm").filter(|_| call.args.flag("get_checksum"))?)
}

pub fn algorithm_named(name: &str) -> Option<Algorithm> {
    Some(match name.trim().to_lowercase().as_str() {
        "md5" => Algorithm::Md5,
        "sha1" => Algorithm::Sha1,
        "sha224" => Algorithm::Sha224,
        "sha256" => Algorithm::Sha256,
        "sha384" => Algorithm::Sha384,
        "sha512" => Algorithm::Sha512,
        _ => return None,
    })
}

/// What `stat` and `find` both return of a path.
pub(super) async fn properties(disk: &Disk<'_>, path: &Path, stat: &Stat) -> Result<Map, Failure> {
    let mut values = map! {
        "path" => path, "mode" => format!("{:04o}", stat.mode), "uid" => stat.uid, "gid" => stat.gid,
        "size" => stat.size, "inode" => stat.inode, "dev" => stat.device, "nlink" => stat.links,
        "blocks" => stat.blocks, "disk_usage_bytes" => stat.blocks.saturating_mul(512),
        "atime" => seconds(stat.accessed), "mtime" => seconds(stat.modified), "ctime" => seconds(stat.status_changed),
    };
    for (name, kind) in [
        ("isdir", FileKind::Directory),
        ("ischr", FileKind::CharacterDevice),
        ("isblk", FileKind::BlockDevice),
        ("isreg", FileKind::File),
        ("isfifo", FileKind::Fifo),
        ("islnk", FileKind::Link),
        ("issock", FileKind::Socket),
    ] {
        values.insert(name, stat.kind == kind);
    }
    let bits = ["xoth", "woth", "roth", "xgrp", "wgrp", "rgrp", "xusr", "wusr", "rusr"].into_iter().zip(0..);
    for (name, bit) in bits.chain([("isgid", 10), ("isuid", 11)]) {
        values.insert(name, stat.mode >> bit & 1 == 1);
    }
    let (owner, group) = disk.owner_names(stat).await?;
    for (name, value) in [("pw_name", owner), ("gr_name", group), ("checksum", stat.checksum.clone())] {
        values.entries_mut().extend(value.map(|value| (name.into(), value.into())));
    }
    Ok(values)
}

async fn mime(disk: &Disk<'_>, path: &Path) -> Result<Map, Failure> {
    if !disk.call.args.flag("get_mime") {
        return Ok(Map::new());
    }
    let answer = disk.ask(&["file", "--brief", "--mime-type", "--mime-encoding"], path).await?.unwrap_or_default();
    let (kind, charset) = answer.trim().split_once("; charset=").unwrap_or(("unknown", "unknown"));
    Ok(map! { "mimetype" => kind, "charset" => charset })
}

async fn flags(disk: &Disk<'_>, path: &Path) -> Result<Map, Failure> {
    if !disk.call.args.flag("get_attributes") {
        return Ok(Map::new());
    }
    let answer = disk.ask(&["lsattr", "-vd"], path).await?.unwrap_or_default();
    let mut words = answer.split_whitespace();
    let (version, flags) = (words.next(), words.next().unwrap_or_default().replace('-', ""));
    let names = flags.chars().filter_map(|flag| Some(FLAG_NAMES.iter().find(|(letter, _)| *letter == flag)?.1));
    Ok(map! { "version" => version, "attributes" => names.collect::<Value>(), "attr_flags" => flags })
}
