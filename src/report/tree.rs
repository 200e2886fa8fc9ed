//! `exec --tree`: each host's result in a file of its own.

use std::io;
use std::path::PathBuf;

use super::{Event, News, Verdict, wording};

pub struct Tree(PathBuf);

impl Tree {
    pub fn new(folder: PathBuf) -> io::Result<Self> {
        fs_err::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    pub(super) fn take_in(&self, event: &Event) -> io::Result<()> {
        match event {
            Event::Host { host, news: News::Finished(result), .. } if result.verdict != Verdict::Skipped => {
                fs_err::write(
                    self.0.join(host.replace('/', "%2F")),
                    wording::json(&wording::shown_values(result, false), false),
                )
            }
            _ => Ok(()),
        }
    }
}
