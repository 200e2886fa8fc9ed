//! Modules that run as programs of their own, from a private folder that goes when they end.

use std::path::{Path, PathBuf};

use super::Task;
use crate::expect_reply;
use crate::host::{Attributes, Content, Host, HostError, Process, Write};
use crate::modules::Failure;

/// `$0` is the folder, and `$1` the module in it.
const WRAPPER: &str = r#"chmod 700 "$1"; shift; "$@"; status=$?; rm -rf -- "$0"; exit $status"#;

pub struct Program {
    /// What comes before the module's path.
    pub interpreter: Vec<String>,
    pub name: String,
    pub code: Vec<u8>,
    /// The content of the file that is named after the module's path.
    pub arguments: Option<Vec<u8>>,
}

impl Task<'_> {
    /// Returns the folder too. Unless the program is to `outlive` the connection, its files go with that at the latest.
    pub(super) async fn stage(
        &self,
        host: &Host,
        program: Program,
        outlive: bool,
    ) -> Result<(Process, PathBuf), Failure> {
        let folder = self.private_folder(host).await?;
        let put = |path: PathBuf, bytes| match outlive {
            true => Write::File { path, content: Content::Bytes(bytes), attributes: Attributes::mode(0o600) },
            false => Write::Append { path, bytes },
        };
        let text = |path: &Path| path.display().to_string();
        let (module, arguments) = (folder.join(format!("module-{}", program.name)), folder.join("args"));
        let mut process = Process::new(["/bin/sh", "-c", WRAPPER, &text(&folder), &text(&module)]);
        process.argv.extend(program.interpreter.into_iter().chain([text(&module)]));
        process.argv.extend(program.arguments.is_some().then(|| text(&arguments)));
        let writes = [Some(put(module, program.code)), program.arguments.map(|bytes| put(arguments, bytes))];
        futures_util::future::try_join_all(writes.into_iter().flatten().map(|write| host.write(write))).await?;
        Ok((process, folder))
    }

    /// In `remote_tmp`, where programs may run, or else in the system's folder.
    async fn private_folder(&self, host: &Host) -> Result<PathBuf, Failure> {
        let inside = async |parent: Option<PathBuf>| {
            if let Some(path) = parent.clone() {
                host.write(Write::Directory { path, attributes: Attributes::mode(0o700) }).await?;
            }
            let folder = Write::Temporary { parent, prefix: "quorate-".into(), suffix: String::new(), directory: true };
            expect_reply!(host.write(folder).await?, Path)
        };
        let preferred = host.observer().expand(&self.remote_tmp()?).await?;
        Ok(match inside(Some(preferred.into())).await {
            Err(HostError::Refused(_)) => inside(None).await?,
            made => made?,
        })
    }
}
