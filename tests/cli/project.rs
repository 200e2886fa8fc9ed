//! A temporary folder to run the binary in, with nothing from the surroundings.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;

pub struct Project(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let project = Self(TempDir::new().unwrap());
        fs::create_dir(project.path(".bin")).unwrap();
        for name in ["quorate", "ansible", "ansible-playbook", "ansible-inventory", "ansible-vault"] {
            symlink(env!("CARGO_BIN_EXE_quorate"), project.path(".bin").join(name)).unwrap();
        }
        project.write("ansible.cfg", "");
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A file that starts with `#!` is made executable.
    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, Permissions::from_mode(if text.starts_with("#!") { 0o755 } else { 0o644 })).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.run_with_input(line, "")
    }

    /// `line` is a shell command. It has no terminal, so prompts read `input`.
    pub fn run_with_input(&self, line: &str, input: &str) -> Outcome {
        let mut child = Command::new("setsid")
            .args(["--wait", "sh", "-c", line])
            .current_dir(self.0.path())
            .env_clear()
            .env("HOME", self.0.path())
            .env("PATH", format!("{}:/usr/bin:/bin", self.path(".bin").display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Outcome {
    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn text(self) -> String {
        assert_eq!(self.code, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn assert_fails(&self, code: i32, message: &str) {
        assert!(self.code == code && self.stderr.contains(message), "{self:#?}");
    }
}
