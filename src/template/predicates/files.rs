//! Tests of paths on the controller.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Tests, plain};
use crate::template::fault::Result;
use crate::template::object::{Python, Value};
use crate::{files, vault};

pub const TESTS: Tests = &[
    ("abs is_abs", |value, args| plain(args, path(value)?.is_absolute())),
    ("directory is_dir", |value, args| plain(args, files::is_dir(path(value)?))),
    ("file is_file", |value, args| plain(args, files::is_file(path(value)?))),
    ("link is_link", |value, args| plain(args, path(value)?.is_symlink())),
    ("exists", |value, args| plain(args, path(value)?.exists())),
    ("link_exists", |value, args| plain(args, path(value)?.symlink_metadata().is_ok())),
    ("mount is_mount", |value, args| plain(args, is_mount(path(value)?))),
    ("same_file is_same_file", |value, args| Ok(identity(path(value)?)? == identity(path(&args.one("f2")?)?)?)),
    ("vaulted_file", |value, args| plain(args, vault::is_encrypted(&files::read(path(value)?)?))),
];

fn path(value: &Value) -> Result<&Path> {
    // As in `name | default(false) is file`. Python takes these for file descriptors.
    if value.integer().is_ok() { Ok(Path::new("")) } else { value.string().map(Path::new) }
}

fn identity(path: &Path) -> Result<(u64, u64)> {
    Ok(fs_err::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))?)
}

/// Its parent is on another device, or is itself.
fn is_mount(path: &Path) -> bool {
    let pair = identity(path).ok().zip(identity(&path.join("..")).ok());
    !path.is_symlink() && pair.is_some_and(|(own, parent)| own.0 != parent.0 || own == parent)
}
