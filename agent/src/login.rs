//! Notices when the files change from which a login takes its groups, environment and limits.

use std::fs;
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::watch::{Stamps, Watch};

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

pub(crate) struct Login {
    files: Mutex<Files<Watch>>,
    at_start: (Files<Stamps>, Vec<String>),
    reported: Mutex<Files<Stamps>>,
}

#[derive(Clone, PartialEq)]
struct Files<T> {
    settings: T,
    sudo: T,
    accounts: T,
}

impl Login {
    pub fn new() -> Self {
        let home = std::env::var_os("HOME").map(PathBuf::from);
        let in_home = home.iter().flat_map(|home| HOME_FILES.iter().map(|name| home.join(name)));
        let mut files = Files {
            settings: Watch::new(SYSTEM_FILES.iter().map(PathBuf::from).chain(in_home)),
            sudo: Watch::new(SUDO_FILES.iter().map(PathBuf::from)),
            accounts: Watch::new([USERS, GROUPS].map(PathBuf::from)),
        };
        let stamps = files.stamps();
        Self { at_start: (stamps.clone(), own_account()), reported: Mutex::new(stamps), files: Mutex::new(files) }
    }

    /// Whether anybody's login may have changed since the last call.
    pub fn have_files_changed(&self) -> bool {
        let mut reported = self.reported.lock();
        std::mem::replace(&mut *reported, self.files.lock().stamps()) != *reported
    }

    /// Whether this account would now get something else than this process has.
    pub fn is_outdated(&self) -> bool {
        let (now, (then, account)) = (self.files.lock().stamps(), &self.at_start);
        now.settings != then.settings
            || now.sudo != then.sudo && std::env::var_os("SUDO_USER").is_some()
            || now.accounts != then.accounts && own_account() != *account
    }
}

impl Files<Watch> {
    fn stamps(&mut self) -> Files<Stamps> {
        Files { settings: self.settings.stamps(), sudo: self.sudo.stamps(), accounts: self.accounts.stamps() }
    }
}

/// Other people's accounts come and go without concern to this one.
fn own_account() -> Vec<String> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let (users, groups, uid) = (read(USERS), read(GROUPS), rustix::process::geteuid().as_raw().to_string());
    let user = users.lines().find(|line| line.split(':').nth(2) == Some(&uid)).unwrap_or_default();
    let name = user.split(':').next().unwrap_or_default();
    let memberships = groups.lines().filter_map(|line| {
        let (group, members) = line.rsplit_once(':')?;
        members.split(',').any(|member| !name.is_empty() && member == name).then_some(group)
    });
    memberships.chain([user]).map(String::from).collect()
}
