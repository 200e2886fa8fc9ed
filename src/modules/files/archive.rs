//! How `tar` and `unzip` are called for a task's archive.

use std::path::{Path, PathBuf};

use super::Disk;
use crate::host::{Output, Process};
use crate::modules::{Arguments, Failure};

pub struct Archive<'a> {
    pub path: PathBuf,
    pub is_zip: bool,
    pub args: &'a Arguments,
}

impl Archive<'_> {
    pub fn extraction(&self, folder: &Path) -> Process {
        let (path, folder) = (self.path.to_string_lossy(), folder.to_string_lossy());
        let (options, keep_newer) = (self.args.texts("extra_opts"), self.args.flag("keep_newer"));
        let words = |words: &[&str]| words.iter().copied().map(String::from).collect::<Vec<_>>();
        Process::new(if self.is_zip {
            [
                words(&["unzip", if keep_newer { "-uo" } else { "-o" }]),
                options,
                words(&[&path]),
                self.zip_selection(),
                words(&["-d", &folder]),
            ]
            .concat()
        } else {
            let excludes = self.args.texts("exclude").iter().map(|name| format!("--exclude={name}")).collect();
            let keep = words(if keep_newer { &["--keep-newer-files"] } else { &[] });
            let start = words(&["tar", "--extract", "--force-local", "-C", &folder, "-f", &path]);
            [start, options, keep, excludes, words(&["--"]), self.args.texts("include")].concat()
        })
    }

    fn zip_selection(&self) -> Vec<String> {
        let excludes = self.args.texts("exclude");
        self.args
            .texts("include")
            .into_iter()
            .chain((!excludes.is_empty()).then(|| "-x".into()))
            .chain(excludes)
            .collect()
    }

    /// Unpacks into `folder`, and returns the members' names.
    pub async fn try_out(&self, disk: &Disk<'_>, folder: &Path) -> Result<Vec<String>, Failure> {
        let mut extraction = self.extraction(folder);
        if !self.is_zip {
            extraction
                .argv
                .splice(1..1, ["--verbose", "--show-transformed-names", "--quoting-style=literal"].map(String::from));
        }
        let mut output = self.checked(disk.call.run_unrecorded(extraction.clone()).await?.unwrap_or_default())?;
        if self.is_zip {
            let mut listing = Process::new(["unzip", "-Z1", &self.path.to_string_lossy()]);
            listing.argv.extend(self.zip_selection());
            output = self.checked(disk.host.probe(listing).await?)?;
        } else if !self.args.list("extra_opts").is_empty() {
            // Only a listing names a folder that `--strip-components` turns into `dest` itself.
            extraction.argv.retain(|word| !matches!(word.as_str(), "--extract" | "--verbose" | "-v"));
            extraction.argv.insert(1, "--list".into());
            output = self.checked(disk.host.probe(extraction).await?)?;
        }
        Ok(output.stdout_text().lines().map(|name| name.trim_start_matches('/').into()).collect())
    }

    pub fn checked(&self, output: Output) -> Result<Output, Failure> {
        if output.succeeded() {
            return Ok(output);
        }
        let src = self.args.required_text("src")?;
        Err(Failure::new(format!("failed to unpack {src}: {}", output.stderr_text().trim())))
    }
}
