//! Programs from Debian's packages, unpacked under `target/` and never installed.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::lab::succeed;

pub fn program(package: &str, name: &str) -> PathBuf {
    file(package, name, &["usr/bin", "bin", "usr/sbin"])
}

pub fn file(package: &str, name: &str, places: &[&str]) -> PathBuf {
    const UNPACK: &str = r#"mkdir -p "$1"; cd "$1"
        apt-get download "$0" || { $([ "$(id -u)" = 0 ] || echo sudo) apt-get update -qq && apt-get download "$0"; }
        dpkg -x ./*.deb .; rm ./*.deb"#;
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(package);
    let find = || places.iter().map(|place| folder.join(place).join(name)).find(|path| path.exists());
    find().unwrap_or_else(|| {
        succeed(Command::new("sh").args(["-ec", UNPACK, package]).arg(&folder));
        find().unwrap()
    })
}
