//! A project in a temporary folder, and a run of it.

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

pub struct Project(TempDir);

pub struct Outcome {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub text: String,
}

impl Project {
    /// `hosts` are separated by commas.
    pub fn new(hosts: &str, playbook: &str) -> Self {
        let settings = "[defaults]\ninventory = hosts\ntransport = local\ngathering = explicit\nasync_dir = ./jobs\n";
        let project = Self(TempDir::new().unwrap());
        project.with("hosts", &hosts.replace(',', "\n")).with("site.yml", playbook).with("ansible.cfg", settings)
    }

    pub fn with(self, name: &str, text: &str) -> Self {
        fs_err::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs_err::write(self.path(name), text).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// None if there is no such file.
    pub fn lines(&self, name: &str) -> Vec<String> {
        fs_err::read_to_string(self.path(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.isolated(env!("CARGO_BIN_EXE_quorate"), arguments)
    }

    /// `quorate run site.yml`, with the terminal that `script` gives it.
    pub fn at_terminal(&self) -> Child {
        let run = format!("'{}' run site.yml", env!("CARGO_BIN_EXE_quorate"));
        self.isolated("script", &["-qec", &run, "/dev/null"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap()
    }

    fn isolated(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.0.path());
        command
    }

    pub fn run(&self, flags: &[&str]) -> Outcome {
        self.quorate(&[&["run", "site.yml"], flags].concat())
    }

    pub fn quorate(&self, arguments: &[&str]) -> Outcome {
        let output = self.command(arguments).output().unwrap();
        Outcome {
            code: output.status.code(),
            text: String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        }
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.text.contains(text), "no {text:?} in:\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn never_says(&self, text: &str) -> &Self {
        assert!(!self.text.contains(text), "{text:?} in:\n{}", self.text);
        self
    }
}
