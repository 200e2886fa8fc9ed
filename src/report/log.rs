//! `log_path`: a copy of the output, in the lines that Ansible logs.

use std::io::{self, Write};
use std::path::Path;

use fs_err::{File, OpenOptions};

pub struct Log {
    file: File,
    /// The process and its user.
    author: String,
}

impl Log {
    pub fn open(path: &Path) -> io::Result<Self> {
        let user = std::env::var("USER").unwrap_or_else(|_| rustix::process::getuid().as_raw().to_string());
        let author = format!("p={} u={user} n=ansible", std::process::id());
        Ok(Self { file: OpenOptions::new().create(true).append(true).open(path)?, author })
    }

    /// One write for each entry, so that runs which share the file do not cut into each other's lines.
    pub fn append(&mut self, text: &str) -> io::Result<()> {
        let text = anstream::adapter::strip_str(text).to_string();
        let time = jiff::Zoned::now().strftime("%F %T,%3f");
        self.file.write_all(format!("{time} {} INFO| {}\n", self.author, text.trim_matches('\n')).as_bytes())
    }
}
