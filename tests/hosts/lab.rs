//! Drives `tests/lab`, and the real binary against it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use tempfile::TempDir;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const QUORATE: &str = env!("CARGO_BIN_EXE_quorate");

pub struct Lab {
    pub suite: &'static str,
    name: String,
    /// Holds the inventory, and is the home and working folder of every run.
    folder: TempDir,
}

pub struct Run {
    pub status: i32,
    /// Standard output and standard error.
    pub output: String,
    /// What `lab watch` saw, if it watched.
    pub report: Json,
}

impl Lab {
    pub fn up(suite: &'static str, flags: &[&str]) -> Self {
        let name = format!("{suite}-{}", std::process::id());
        let lab = Self { suite, name, folder: TempDir::new().unwrap() };
        lab.control(&[&["up", "--dir", lab.folder.path().to_str().unwrap()], flags].concat());
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn command(&self) -> Command {
        let mut command = Command::new(format!("{REPOSITORY}/tests/lab/lab"));
        command.env("LAB_NAME", &self.name).current_dir(self.folder.path()).stdin(Stdio::null());
        command
    }

    /// Runs a `lab` command that must succeed, and returns what it printed.
    pub fn control(&self, arguments: &[&str]) -> String {
        succeed(self.command().args(arguments))
    }

    pub fn status(&self) -> Json {
        serde_json::from_str(&self.control(&["status"])).unwrap()
    }

    pub fn container(&self, host: &str) -> String {
        format!("k3s-lab-{}.{host}", self.name)
    }

    /// Runs a script as root inside a host, bypassing Quorate. It must succeed.
    pub fn shell(&self, host: &str, script: &str) -> String {
        succeed(Command::new("docker").args(["exec", &self.container(host), "sh", "-ec", script]))
    }

    pub fn copy_in(&self, host: &str, from: &Path, to: &str) {
        succeed(Command::new("docker").arg("cp").arg(from).arg(format!("{}:{to}", self.container(host))));
    }

    /// `quorate run -i inventory.yml ARGUMENTS`.
    pub fn run(&self, arguments: &[&str]) -> Run {
        self.run_through(&[], arguments)
    }

    /// `wrapper` is variables for the run, and then perhaps a program that starts it.
    pub fn run_through(&self, wrapper: &[&str], arguments: &[&str]) -> Run {
        let mut command = Command::new("env");
        let output =
            command.args(self.invocation(wrapper, arguments)).current_dir(self.folder.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        Run { status: output.status.code().unwrap_or(-1), output: text, report: Json::Null }
    }

    /// As [`Self::run`], without waiting for it.
    pub fn start(&self, arguments: &[&str]) -> std::process::Child {
        self.start_through(&[], arguments)
    }

    pub fn start_through(&self, wrapper: &[&str], arguments: &[&str]) -> std::process::Child {
        let mut command = Command::new("env");
        command.args(self.invocation(wrapper, arguments)).current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap()
    }

    /// Writes a playbook and runs it.
    pub fn play(&self, playbook: &str, arguments: &[&str]) -> Run {
        self.write("play.yml", playbook);
        self.run(&[&["play.yml"], arguments].concat())
    }

    /// As [`Self::run`], under `lab watch`.
    pub fn watch(&self, arguments: &[&str]) -> Run {
        self.watch_through(&[], arguments)
    }

    pub fn watch_through(&self, wrapper: &[&str], arguments: &[&str]) -> Run {
        let output =
            self.command().args(["watch", "--", "env"]).args(self.invocation(wrapper, arguments)).output().unwrap();
        let text = String::from_utf8_lossy(&output.stderr).into_owned();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("no report:\n{text}"));
        Run { status: output.status.code().unwrap_or(-1), output: text, report }
    }

    fn invocation(&self, wrapper: &[&str], arguments: &[&str]) -> Vec<String> {
        let home = format!("HOME={}", self.folder.path().display());
        [&[home.as_str()], wrapper, &[QUORATE, "run", "-i", "inventory.yml"], arguments]
            .concat()
            .into_iter()
            .map(Into::into)
            .collect()
    }

    /// Waits until `lab status` shows what a case needs to start from.
    pub fn wait_until(&self, what: &str, holds: impl Fn(&Json) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(180);
        while !holds(&self.status()) {
            assert!(Instant::now() < deadline, "the lab never showed {what}: {:#}", self.status());
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if let Err(error) = self.command().arg("down").status() {
            eprintln!("the lab {} is still up: {error}", self.name);
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{:#}", self.output, self.report);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.output.contains(text), "{text:?} is not in:\n{}", self.output);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.output.contains(text), "{text:?} is in:\n{}", self.output);
        self
    }

    /// Asserts one field of the report of `lab watch`.
    #[track_caller]
    pub fn shows(self, field: &str, expected: impl Into<Json>) -> Self {
        assert_eq!(self.report[field], expected.into(), "{field}\n{}\n{:#}", self.output, self.report);
        self
    }

    /// A counter of the recap, such as `changed`, summed over the hosts.
    #[track_caller]
    pub fn total(&self, counter: &str) -> u32 {
        let (_, recap) = self.output.split_once("PLAY RECAP").unwrap_or_else(|| panic!("no recap:\n{}", self.output));
        let counts = recap.split_whitespace().filter_map(|word| word.strip_prefix(counter)?.strip_prefix('='));
        counts.map(|count| count.parse::<u32>().unwrap()).reduce(|sum, count| sum + count).unwrap()
    }
}

#[track_caller]
pub fn eventually(what: &str, holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
