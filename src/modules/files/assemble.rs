use std::path::{Path, PathBuf};

use futures_util::FutureExt;
use md5::{Digest, Md5};

use super::payload::find_source;
use super::text_file::regex;
use super::together::{IN_FLIGHT, together};
use super::{BACKUP, Disk, PERMISSIONS, Payload, VALIDATE};
use crate::host::{Algorithm, FileKind, Observer};
use crate::modules::{Call, Failure, Module, Parameter, Report, Type};
use crate::vault;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The folder of fragments, which are joined in the order of their names.")
        .required(),
    Parameter::new("dest", Type::Text, "The file to write.").required(),
    Parameter::new("remote_src", Type::Bool, "`src` is on the host, not on the controller.").default("true"),
    Parameter::new("delimiter", Type::Text, "A line to put between fragments."),
    Parameter::new("regexp", Type::Text, "Use only fragments whose names match."),
    Parameter::new("ignore_hidden", Type::Bool, "Leave out names that start with a dot.").default("false"),
    Parameter::new("decrypt", Type::Bool, "Decrypt vaulted fragments on the controller.").default("true"),
    BACKUP,
    VALIDATE,
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.assemble",
    "Joins the files of a folder into one.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    let disk = Disk::of(call).await?;
    let is_remote = call.args.flag("remote_src");
    let (machine, src) = if is_remote {
        (disk.host.clone(), disk.path("src").await?)
    } else {
        (call.controller().await?, find_source(call, "files")?)
    };
    let paths = fragments(call, &machine, &src).await?;
    let reads = paths.iter().map(|path| {
        async {
            let bytes = machine.read_part(&*path, 0, u64::MAX).await?;
            let is_vaulted = !is_remote && call.args.flag("decrypt") && vault::is_encrypted(&bytes);
            Ok(if is_vaulted { call.templar().keyring().decrypt(&bytes)? } else { bytes })
        }
        .boxed()
    });
    let bytes = join(&together(reads.collect(), IN_FLIGHT).await?, &delimiter(call.args.text("delimiter"), is_remote));
    let (md5, payload) = (hex::encode(Md5::digest(&bytes)), Payload::from(bytes));
    let dest = disk.path("dest").await?;
    let (path, old) = disk.follow(&dest, Some(Algorithm::Sha1)).await?;
    let backup = disk.put_over_link(&dest, (&path, old.as_ref()), &payload, &disk.permissions().await?).await?.backup;
    let report = disk.report(&dest, old).await?.with("msg", "OK").with("src", src).with("dest", dest);
    Ok(report.with("checksum", payload.checksum).with("md5sum", md5).with_backup(backup))
}

async fn fragments(call: &Call<'_>, machine: &Observer, src: &Path) -> Result<Vec<PathBuf>, Failure> {
    let pattern = call.args.text("regexp").map(regex).transpose()?;
    let mut paths = Vec::new();
    for entry in machine.walk(src, Some(1), true, None).await? {
        let name = entry.path.to_string_lossy();
        let is_left_out = entry.stat.kind != FileKind::File || call.args.flag("ignore_hidden") && name.starts_with('.');
        if !is_left_out && pattern.as_ref().map_or(Ok(true), |pattern| pattern.is_found(&name))? {
            paths.push(src.join(&entry.path));
        }
    }
    Ok(paths)
}

fn delimiter(given: Option<&str>, is_remote: bool) -> String {
    // Unquoted YAML leaves the backslashes in.
    let parts = given
        .unwrap_or_default()
        .split(r"\\")
        .map(|part| part.replace(r"\n", "\n").replace(r"\t", "\t").replace(r"\r", "\r"));
    let mut delimiter = parts.collect::<Vec<_>>().join(r"\");
    // On the controller, Ansible adds a newline even after one.
    if !(delimiter.is_empty() || is_remote && delimiter.ends_with('\n')) {
        delimiter.push('\n');
    }
    delimiter
}

fn join(fragments: &[Vec<u8>], delimiter: &str) -> Vec<u8> {
    let mut joined = Vec::new();
    for (index, fragment) in fragments.iter().enumerate() {
        joined.extend(fragment);
        if index + 1 < fragments.len() {
            joined.extend((!fragment.ends_with(b"\n")).then_some(b'\n'));
            joined.extend(delimiter.as_bytes());
        }
    }
    joined
}
