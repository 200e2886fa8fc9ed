//! Tells whether any of some files has changed. It is asked after each write, and on FUSE or NFS each listing and
//! each look for a missing file goes to a server. So those are repeated only if a folder has changed.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

/// A second change within one tick of the file system's clock leaves a folder's stamp as it was.
const SETTLING_SECONDS: i64 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

pub type Stamps = Vec<Stamp>;

pub struct Watch {
    /// A folder stands for the files in it.
    paths: Vec<PathBuf>,
    settled: Option<Look>,
}

#[derive(Default)]
struct Look {
    files: Stamps,
    /// While each of these is as it was, so are the files.
    signs: Vec<(PathBuf, Option<Stamp>)>,
}

impl Watch {
    pub fn new(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { paths: paths.into_iter().collect(), settled: None }
    }

    pub fn stamps(&mut self) -> Stamps {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs() as i64;
        self.stamps_at(now)
    }

    fn stamps_at(&mut self, now: i64) -> Stamps {
        if let Some(look) = self.settled.as_ref().filter(|look| look.holds()) {
            return look.files.clone();
        }
        let mut look = Look::default();
        self.paths.iter().for_each(|path| look.add(path, true));
        look.files.sort_unstable();
        look.signs.sort_unstable();
        look.signs.dedup();
        let is_settled = |stamp: Stamp| stamp.changed.0 < now - SETTLING_SECONDS;
        let files = look.files.clone();
        self.settled = Some(look).filter(|look| look.signs.iter().filter_map(|(_, stamp)| *stamp).all(is_settled));
        files
    }
}

impl Look {
    fn add(&mut self, path: &Path, descend: bool) {
        let Ok(found) = fs::metadata(path) else {
            // A link that leads nowhere comes to life without any change to its folder.
            let nearest = path.ancestors().find(|above| fs::symlink_metadata(above).is_ok()).unwrap_or(path);
            return self.signs.push((nearest.into(), stamp_of(nearest).filter(|_| nearest != path)));
        };
        self.signs.push((path.into(), Some(stamp(&found))));
        if found.is_dir() && descend {
            fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| self.add(&entry.path(), false));
        } else {
            self.files.push(stamp(&found));
        }
    }

    fn holds(&self) -> bool {
        self.signs.iter().all(|(path, then)| stamp_of(path) == *then)
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().as_ref().map(stamp)
}

fn stamp(found: &Metadata) -> Stamp {
    Stamp { inode: found.ino(), size: found.size(), changed: (found.ctime(), found.ctime_nsec()) }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn each_kind_of_change_shows_whether_or_not_the_folders_have_settled() {
        for now in [0, i64::MAX] {
            let top = tempfile::tempdir().unwrap();
            let at = |name: &str| top.path().join(name);
            ["etc/parts", "far"].iter().for_each(|folder| fs::create_dir_all(at(folder)).unwrap());
            symlink(at("far/target"), at("etc/link")).unwrap();
            let mut watch = Watch::new(["etc/file", "etc/parts", "etc/link", "etc/deep/file"].map(at));
            let mut seen = watch.stamps_at(now);
            for (name, text, matters) in [
                ("etc/file", "new", true),
                ("etc/file", "longer", true),
                ("etc/other", "", false),
                ("etc/parts/one", "", true),
                ("far/target", "", true),
                ("etc/deep/file", "", true),
            ] {
                if now > 0 {
                    // Longer than a tick of the clock, which is what having settled promises.
                    std::thread::sleep(std::time::Duration::from_millis(20));
                }
                fs::create_dir_all(at(name).parent().unwrap()).unwrap();
                fs::write(at(name), text).unwrap();
                assert_eq!(std::mem::replace(&mut seen, watch.stamps_at(now)) != seen, matters, "{name}");
            }
        }
    }
}
