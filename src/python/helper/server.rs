//! The process that has Ansible loaded, and forks a worker for each connection.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use include_dir::{Dir, include_dir};

use super::Error;
use crate::python::runtime;
use crate::settings::Settings;

static PACKAGE: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/python/helper/quorate_helper");

/// The package's folder takes the place of the current one, where a project may have a folder named `ansible`.
const START: &str = "import sys
sys.path = [sys.argv[1], *filter(None, sys.path)]
from quorate_helper.server import main
main(sys.argv[1])";

/// A socket's path may have about 100 bytes.
const LONGEST_PARENT: usize = 60;

pub struct Server {
    /// Holds the package, the socket and the workers' last words.
    pub folder: PathBuf,
    /// When its input closes, however the run ends, it ends its workers and removes the folder.
    _process: Child,
}

impl Server {
    pub fn start(settings: &Settings) -> Result<Self, Error> {
        let python = &runtime::find(settings)?.python;
        Self::launch(python, settings)
            .map_err(|error| Error::new(format!("Ansible does not load in {}: {error}", python.display())))
    }

    fn launch(python: &Path, settings: &Settings) -> io::Result<Self> {
        let parent = Some(std::env::temp_dir()).filter(|folder| folder.as_os_str().len() <= LONGEST_PARENT);
        let folder = tempfile::Builder::new()
            .prefix("quorate-python-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))?;
        let package = folder.path().join("quorate_helper");
        fs_err::create_dir(&package)?;
        PACKAGE.files().try_for_each(|file| fs_err::write(package.join(file.path()), file.contents()))?;

        let mut command = Command::new(python);
        command.args(["-X", "utf8", "-c", START]).arg(folder.path());
        command.envs(settings.config_file.iter().map(|file| ("ANSIBLE_CONFIG", file)));
        // What callbacks print is shown as plain text.
        command.envs([("ANSIBLE_NOCOLOR", "1"), ("ANSIBLE_FORCE_COLOR", "0"), ("ANSIBLE_NOCOWS", "1")]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut greeting = Vec::new();
        process.stdout.take().map(|mut out| out.read_to_end(&mut greeting)).transpose()?;
        if !greeting.ends_with(b"ready\n") {
            let status = process.wait()?;
            return Err(io::Error::other(format!("{status}\n{}", String::from_utf8_lossy(&greeting).trim_end())));
        }
        Ok(Self { folder: folder.keep(), _process: process })
    }
}
