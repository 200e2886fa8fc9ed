//! Ends local commands and removes their temporary files when the controller dies. Each command has a process group
//! of its own, so no signal that was meant for the controller reaches it.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;

/// Each line lists the groups that are running. The input closes when the controller is gone.
const WATCHER: &str = r#"while read -r line; do groups=$line; done; [ -z "$groups" ] || kill -s KILL -- $groups"#;

/// `sort` holds the paths back until the controller is gone. One that was cut short would match far more.
const SWEEPER: &str = r#"sort -z | xargs -0 /bin/sh -c 'for start; do
    case ${start##*/} in .quorate-????????) for path in "$start"*; do [ ! -e "$path" ] || rm -rf "$path"; done ;; esac
done' sh"#;

struct Watcher {
    shell: Child,
    groups: BTreeSet<i32>,
}

pub fn track(group: i32, is_running: bool) {
    static SHARED: LazyLock<Mutex<io::Result<Watcher>>> = LazyLock::new(|| Mutex::new(Watcher::start()));
    // The command itself does not depend on the watcher, so it runs without one too.
    if let Ok(watcher) = &mut *SHARED.lock() {
        let _ = watcher.track(group, is_running);
    }
}

/// `start` is absolute, and its last name is unique to this process.
pub fn sweep_later(start: &Path) {
    static SHARED: LazyLock<Mutex<(Option<Child>, HashSet<PathBuf>)>> =
        LazyLock::new(|| Mutex::new((outliving(SWEEPER).ok(), HashSet::new())));
    let (sweeper, known) = &mut *SHARED.lock();
    if known.insert(start.into())
        && let Some(input) = sweeper.as_mut().and_then(|sweeper| sweeper.stdin.as_mut())
    {
        let _ = input.write_all(&[start.as_os_str().as_bytes(), b"\0"].concat());
    }
}

fn outliving(script: &str) -> io::Result<Child> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "quorate-watcher"]).env_clear().current_dir("/").process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

impl Watcher {
    fn start() -> io::Result<Self> {
        Ok(Self { shell: outliving(WATCHER)?, groups: BTreeSet::new() })
    }

    fn track(&mut self, group: i32, is_running: bool) -> io::Result<()> {
        if is_running {
            self.groups.insert(group);
        } else {
            self.groups.remove(&group);
        }
        let line = self.groups.iter().map(|group| format!("-{group} ")).collect::<String>() + "\n";
        self.shell.stdin.as_mut().map_or(Ok(()), |input| input.write_all(line.as_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn kills_only_what_was_still_running() {
        let start = || Command::new("cat").stdin(Stdio::piped()).process_group(0).spawn().unwrap();
        let (mut running, mut released, mut watcher) = (start(), start(), Watcher::start().unwrap());
        for (child, is_running) in [(&running, true), (&released, true), (&released, false)] {
            watcher.track(child.id() as i32, is_running).unwrap();
        }
        watcher.shell.wait().unwrap();
        assert_eq!((running.wait().unwrap().signal(), released.wait().unwrap().signal()), (Some(9), None));
    }
}
