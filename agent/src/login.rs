//! Notices when the files change from which a login takes its groups, environment and limits.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

const USERS: &str = "/etc/passwd";
const GROUPS: &str = "/etc/group";

/// What PAM and login shells read. A folder stands for the files in it.
pub const SYSTEM_FILES: &[&str] = &[
    "/etc/environment",
    "/etc/default/locale",
    "/etc/locale.conf",
    "/etc/login.defs",
    "/etc/security/pam_env.conf",
    "/etc/security/limits.conf",
    "/etc/security/limits.d",
    "/etc/profile",
    "/etc/profile.d",
    "/etc/bashrc",
    "/etc/bash.bashrc",
];
pub const HOME_FILES: &[&str] = &[".bashrc", ".bash_profile", ".profile", ".zshenv", ".ssh/environment"];
/// These set `PATH` and more, but only for what `sudo` starts.
pub const SUDO_FILES: &[&str] = &["/etc/sudoers", "/etc/sudoers.d"];

/// The inode, size and time of change of each file.
type Stamps = Vec<(u64, u64, i64, i64)>;

pub(crate) struct Login {
    at_start: (Stamps, Vec<String>),
    last_seen: Mutex<Stamps>,
}

impl Login {
    pub fn new() -> Self {
        Self { last_seen: Mutex::new(everybodys()), at_start: own() }
    }

    /// Whether anybody's login may have changed since the last call.
    pub fn have_files_changed(&self) -> bool {
        let mut last_seen = self.last_seen.lock();
        std::mem::replace(&mut *last_seen, everybodys()) != *last_seen
    }

    /// Whether this account would now get something else than this process has.
    pub fn is_outdated(&self) -> bool {
        own() != self.at_start
    }
}

fn everybodys() -> Stamps {
    stamps(&[&[USERS, GROUPS], SUDO_FILES].concat())
}

/// Other people's accounts come and go without concern to this one.
fn own() -> (Stamps, Vec<String>) {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let (users, groups, uid) = (read(USERS), read(GROUPS), rustix::process::geteuid().as_raw().to_string());
    let user = users.lines().find(|line| line.split(':').nth(2) == Some(&uid)).unwrap_or_default();
    let name = user.split(':').next().unwrap_or_default();
    let memberships = groups.lines().filter_map(|line| {
        let (group, members) = line.rsplit_once(':')?;
        members.split(',').any(|member| !name.is_empty() && member == name).then_some(group)
    });
    let sudo_files = if std::env::var_os("SUDO_USER").is_some() { SUDO_FILES } else { &[] };
    (stamps(sudo_files), memberships.chain([user]).map(String::from).collect())
}

fn stamps(more: &[&str]) -> Stamps {
    let home = std::env::var_os("HOME").map(PathBuf::from);
    let in_home = home.iter().flat_map(|home| HOME_FILES.iter().map(|name| home.join(name)));
    let mut all = Stamps::new();
    for path in SYSTEM_FILES.iter().chain(more).map(PathBuf::from).chain(in_home) {
        add_stamps(&path, true, &mut all);
    }
    all.sort_unstable();
    all
}

fn add_stamps(path: &Path, descend: bool, all: &mut Stamps) {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() && descend => {
            fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| add_stamps(&entry.path(), false, all));
        }
        Ok(found) => all.push((found.ino(), found.size(), found.ctime(), found.ctime_nsec())),
        Err(_) => {}
    }
}
