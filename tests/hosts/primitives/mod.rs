//! The same cases for every carrier. They run on this machine, each inside a folder of its own.

mod files;
mod http;
mod processes;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;
use quorate::host::{Escalation, Host, HostError, Pool, Read, Refusal, Reply, Target, Transport, Write};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::debian;
use crate::lab::{eventually, succeed};

type Cases = &'static [(&'static str, fn(&Place))];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Carrier {
    Local,
    Agent,
    /// The shell carrier, with dash, GNU's tools and curl.
    Dash,
    /// The same with bash as `sh`, as on Red Hat.
    Bash,
    /// The shell carrier, with BusyBox and GNU's wget.
    BusyBox,
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for carrier in [Carrier::Local, Carrier::Agent, Carrier::Dash, Carrier::Bash, Carrier::BusyBox] {
        for (name, case) in [files::CASES, processes::CASES, http::CASES].into_iter().flatten() {
            trials.push(Trial::test(format!("primitives::{carrier:?}::{name}").to_lowercase(), move || {
                case(&Place::new(carrier));
                Ok(())
            }));
        }
    }
    trials
}

struct Place {
    carrier: Carrier,
    host: Host,
    pool: Pool,
    runtime: Runtime,
    folder: TempDir,
    _tools: TempDir,
}

impl Place {
    fn new(carrier: Carrier) -> Self {
        let (folder, tools) = (TempDir::new().unwrap(), TempDir::new().unwrap());
        let escalation = (carrier != Carrier::Local).then(|| Escalation {
            user: "root".into(),
            executable: Some(equip(carrier, tools.path())),
            ..Escalation::default()
        });
        let target = Target { transport: Transport::Local { directory: folder.path().into() }, escalation };
        let (runtime, pool) = (Runtime::new().unwrap(), Pool::default());
        let host = runtime.block_on(pool.host(&target)).unwrap();
        assert_eq!(tools.path().join(".cache").exists(), carrier == Carrier::Agent);
        Self { carrier, host, pool, runtime, folder, _tools: tools }
    }

    fn close(&self) {
        self.runtime.block_on(self.pool.close());
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.folder.path()).unwrap();
        let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    fn read(&self, read: Read) -> Result<Reply, Refusal> {
        self.runtime.block_on(self.host.observer().ask(read)).map_err(refusal)
    }

    fn write(&self, write: Write) -> Result<Reply, Refusal> {
        self.runtime.block_on(self.host.write(write)).map_err(refusal)
    }

    /// The process id that a script has written, or will write, to this file.
    fn pid_in(&self, name: &str) -> String {
        let written = || fs::read_to_string(self.path(name)).is_ok_and(|text| text.ends_with('\n'));
        eventually("the process id is written", written);
        self.text(name).trim().to_owned()
    }
}

fn refusal(error: HostError) -> Refusal {
    match error {
        HostError::Refused(refusal) => refusal,
        other => panic!("{other:?}"),
    }
}

/// A stand-in for `sudo` that starts a shell among the carrier's tools. Another CPU rules the agent out.
fn equip(carrier: Carrier, tools: &Path) -> String {
    let mut path = format!("{}:$PATH", tools.display());
    if carrier == Carrier::BusyBox {
        let busybox = debian::program("busybox", "busybox");
        let applets = succeed(Command::new(&busybox).arg("--list"));
        for applet in applets.lines().filter(|name| !["uname", "wget"].contains(name)).chain(["busybox"]) {
            symlink(&busybox, tools.join(applet)).unwrap();
        }
        symlink(debian::program("wget", "wget"), tools.join("wget")).unwrap();
        path = tools.display().to_string();
    }
    if carrier == Carrier::Bash {
        symlink("/bin/bash", tools.join("sh")).unwrap();
    }
    if carrier != Carrier::Agent {
        fs::write(tools.join("uname"), "#!/bin/sh\necho other\n").unwrap();
        fs::set_permissions(tools.join("uname"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(tools.join("enter"), format!("export HOME={} PATH={path}; exec sh", tools.display())).unwrap();
    format!("sh {}/enter", tools.display())
}

/// A zombie has ended, whether or not anything reaps it here.
fn is_running(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}
