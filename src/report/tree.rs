//! `exec --tree`: each host's result in a file of its own, besides the terminal.

use std::io;
use std::path::PathBuf;

use super::{Event, News, Reporter, Terminal, Verdict, wording};

pub struct Tree {
    folder: PathBuf,
    terminal: Terminal,
}

impl Tree {
    pub fn new(folder: PathBuf, terminal: Terminal) -> io::Result<Self> {
        fs_err::create_dir_all(&folder)?;
        Ok(Self { folder, terminal })
    }
}

impl Reporter for Tree {
    fn report(&self, event: &Event) {
        self.terminal.report(event);
        if let Event::Host { host, news: News::Finished(result), .. } = event
            && result.verdict != Verdict::Skipped
        {
            let path = self.folder.join(host.replace('/', "%2F"));
            if let Err(error) = fs_err::write(path, wording::json(&result.values.clone().into(), false)) {
                self.terminal.report(&Event::Warning(&error.to_string()));
            }
        }
    }
}
