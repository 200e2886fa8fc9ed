//! An archive is first unpacked into a private folder. That shows what it holds under every option,
//! whatever its format, and a broken or hostile one fails there, before `dest` is touched.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use futures_util::FutureExt;

use super::disk::{Scratch, command_on};
use super::payload::find_source;
use super::together::{IN_FLIGHT, together};
use super::{Disk, PERMISSIONS, Payload};
use crate::host::{Algorithm, Entry, FileKind, Output, Process, Stat, Write};
use crate::modules::{Arguments, Call, Failure, Module, Parameter, Report, Type};
use crate::{files, map};

const PARAMETERS: &[Parameter] = &[
    Parameter::new("src", Type::Text, "The archive. With `remote_src`, a path on the host or a URL.").required(),
    Parameter::new("dest", Type::Text, "The folder to unpack into, which must exist.").required(),
    Parameter::new("remote_src", Type::Bool, "`src` is not on the controller."),
    Parameter::new("copy", Type::Bool, "The opposite of `remote_src`."),
    Parameter::new("creates", Type::Text, "Skip the task if this path exists."),
    Parameter::new("include", Type::List, "Unpack only these members."),
    Parameter::new("exclude", Type::List, "Leave out these members."),
    Parameter::new("extra_opts", Type::List, "More arguments for `tar` or `unzip`."),
    Parameter::new("keep_newer", Type::Bool, "Keep files that are newer than the archive's.").default("false"),
    Parameter::new("list_files", Type::Bool, "Return the members, as `files`.").default("false"),
    Parameter::new("validate_certs", Type::Bool, "Check the certificate of a URL.").default("true"),
    Parameter::new("decrypt", Type::Bool, "Decrypt a vaulted archive.").default("true"),
    Parameter::new("io_buffer_size", Type::Int, "Has no effect: `unzip` does the reading.").default("65536"),
];

pub static MODULE: Module = Module::new(
    "ansible.builtin.unarchive",
    "Unpacks an archive with the host's GNU `tar` or `unzip`. Skipped in check mode.",
    &[PARAMETERS, PERMISSIONS],
    |call| Box::pin(run(call)),
);

async fn run(call: &Call<'_>) -> Result<Report, Failure> {
    call.args.at_most_one_of(&["copy", "remote_src"])?;
    let disk = &Disk::of(call).await?;
    if let Some(path) = disk.optional_path("creates").await?
        && disk.host.stat(&path).await?.is_some()
    {
        return Ok(Report::skipped(format!("skipped, since {} exists", path.display())).harmless());
    }
    let dest = &disk.path("dest").await?;
    if !disk.is_directory(dest).await? {
        return Err(Failure::new(format!("dest '{}' must be an existing dir", dest.display())));
    }
    let source = &Source::find(disk).await?;
    let report = disk
        .with_scratch(roomy_place(disk).await?, |scratch| async move { unpack(disk, source, &scratch, dest).await })
        .await?;
    Ok(report.unwrap_or_else(|| Report::skipped("unarchive does not support check mode")))
}

/// `/tmp` is often small, and held in memory.
async fn roomy_place(disk: &Disk<'_>) -> Result<Scratch<'static>, Failure> {
    let usual = Path::new("/var/tmp");
    let is_chosen = disk.identity().await?.environment.iter().any(|(name, _)| name == "TMPDIR");
    let is_usable = !is_chosen && disk.host.stat(usual).await?.is_some_and(|stat| stat.writable);
    Ok(if is_usable { Scratch::FolderIn(usual) } else { Scratch::Folder })
}

async fn unpack(disk: &Disk<'_>, source: &Source, scratch: &Path, dest: &Path) -> Result<Report, Failure> {
    let (call, args) = (disk.call, &disk.call.args);
    let permissions = &disk.permissions().await?;
    let path = source.obtain(disk, scratch).await?;
    let handler = match disk.host.read_part(&path, 0, 4).await?.as_slice() {
        b"PK\x03\x04" | b"PK\x05\x06" => "ZipArchive",
        [0x1f, 0x8b, ..] => "TgzArchive",
        _ => "TarArchive",
    };
    let archive = Archive { is_zip: handler == "ZipArchive", path, args };
    let trial = scratch.join("trial");
    call.prepare(Write::Directory { path: trial.clone(), attributes: Default::default() }).await?;
    let members = archive.try_out(disk, &trial).await?;
    let named: HashSet<PathBuf> = members.iter().map(|name| files::normalize(name.as_ref())).collect();
    let root = &disk.host.resolve(dest).await?;
    // If it must be unpacked anyway, no file needs to be read. Folders are still looked at, for links.
    let is_new = match disk.host.list(&trial).await?.first() {
        Some(top) => disk.host.inspect(root.join(&top.path), false, None).await?.is_none(),
        None => false,
    };
    let entries = disk.host.walk(&trial, None, false, (!is_new).then_some(Algorithm::Sha1)).await?;
    if entries.iter().any(|entry| entry.stat.kind == FileKind::Directory && !entry.stat.writable) {
        // Or the trial could not be removed.
        call.run_unrecorded(command_on(&["chmod", "-R", "u+rwX"], &trial)).await?;
    }
    // Otherwise new files belong to whoever unpacks them, or to their folder's group.
    let has_owners = !archive.is_zip && disk.identity().await?.uid == 0;
    let compared = entries.iter().filter(|entry| !is_new || entry.stat.kind == FileKind::Directory);
    let comparisons =
        compared.map(|entry| is_in_place(disk, root, entry, named.contains(&entry.path), has_owners).boxed());
    let mut results = None;
    if together(comparisons.collect(), IN_FLIGHT).await?.contains(&false) || is_new {
        let process = archive.extraction(root);
        let command = process.argv.clone();
        results = call.run(process).await?.map(|output| archive.checked(output)).transpose()?.map(|output| {
            map! { "cmd" => command, "rc" => output.status, "out" => output.stdout_text(), "err" => output.stderr_text() }
        });
    }
    if PERMISSIONS.iter().any(|parameter| parameter.default.is_none() && args.get(parameter.name).is_some()) {
        // Folders that the archive only implies are left alone, except at the top.
        let paths = entries.iter().filter(|entry| {
            entry.stat.kind != FileKind::Directory
                || named.contains(&entry.path)
                || entry.path.components().count() == 1
        });
        let paths = paths.map(|entry| &entry.path).chain(named.get(Path::new("")));
        let jobs = paths.map(|path| {
            let path = root.join(path);
            async move {
                let Some(stat) = disk.host.inspect(&path, false, None).await? else { return Ok(()) };
                disk.enforce(&path, &stat, permissions).await
            }
            .boxed()
        });
        together(jobs.collect(), IN_FLIGHT).await?;
    }
    let mut report = disk.report(root, None).await?.with("dest", dest).with("src", args.required_text("src")?);
    report.values.entries_mut().extend(results.map(|results| ("extract_results".into(), results.into())));
    report.values.entries_mut().extend(args.flag("list_files").then(|| ("files".into(), members.into())));
    Ok(report.with("handler", handler))
}

enum Source {
    Controller(PathBuf),
    Web(String),
    Host(PathBuf),
}

impl Source {
    async fn find(disk: &Disk<'_>) -> Result<Self, Failure> {
        let args = &disk.call.args;
        let src = args.required_text("src")?;
        if !args.optional_flag("copy").map_or(args.flag("remote_src"), |copy| !copy) {
            return Ok(Self::Controller(find_source(disk.call, "files")?));
        }
        if src.contains("://") {
            return Ok(Self::Web(src.into()));
        }
        let path = disk.host.resolve(disk.path("src").await?).await?;
        let found = disk.host.stat(&path).await?;
        found.map(|_| Self::Host(path)).ok_or_else(|| Failure::new(format!("Source '{src}' does not exist")))
    }

    /// The archive's path on the host.
    async fn obtain(&self, disk: &Disk<'_>, scratch: &Path) -> Result<PathBuf, Failure> {
        let staged = scratch.join("archive");
        match self {
            Self::Controller(path) => Payload::from_controller(disk.call, path).await?.stage(disk, &staged).await?,
            Self::Web(url) => disk.download(url, &staged).await?,
            Self::Host(path) => return Ok(path.clone()),
        }
        Ok(staged)
    }
}

/// Whether `dest` has this entry already. Fails if a link there would carry it elsewhere.
async fn is_in_place(
    disk: &Disk<'_>,
    dest: &Path,
    entry: &Entry,
    is_named: bool,
    has_owners: bool,
) -> Result<bool, Failure> {
    let path = dest.join(&entry.path);
    let Some(found) = disk.host.inspect(&path, false, Some(Algorithm::Sha1)).await? else { return Ok(false) };
    if entry.stat.kind == FileKind::Directory && found.kind == FileKind::Link {
        let target = disk.host.resolve(&path).await?;
        if !target.starts_with(dest) {
            return Err(Failure::new(format!(
                "refusing to unpack through {}, a link to {} outside dest",
                path.display(),
                target.display()
            )));
        }
        return Ok(true);
    }
    let is_implied = entry.stat.kind == FileKind::Directory && !is_named;
    Ok(found.kind == entry.stat.kind && (is_implied || is_alike(&entry.stat, &found, &disk.call.args, has_owners)))
}

/// What the task sets itself is not the archive's to decide.
fn is_alike(packed: &Stat, found: &Stat, args: &Arguments, has_owners: bool) -> bool {
    let is_file = packed.kind == FileKind::File;
    if is_file && args.flag("keep_newer") && found.modified >= packed.modified {
        return true;
    }
    // A folder takes the setgid bit from its parent, and so differs by where it is unpacked.
    let compared_bits = if is_file { 0o7777 } else { 0o1777 };
    (packed.checksum == found.checksum && packed.link_target == found.link_target)
        && (!is_file || packed.modified.seconds == found.modified.seconds)
        && (args.get("mode").is_some() || (packed.mode ^ found.mode) & compared_bits == 0)
        && (!has_owners || args.get("owner").is_some() || packed.uid == found.uid)
        && (!has_owners || args.get("group").is_some() || packed.gid == found.gid)
}

struct Archive<'a> {
    path: PathBuf,
    is_zip: bool,
    args: &'a Arguments,
}

impl Archive<'_> {
    fn extraction(&self, folder: &Path) -> Process {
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
    async fn try_out(&self, disk: &Disk<'_>, folder: &Path) -> Result<Vec<String>, Failure> {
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

    fn checked(&self, output: Output) -> Result<Output, Failure> {
        if output.succeeded() {
            return Ok(output);
        }
        let src = self.args.required_text("src")?;
        Err(Failure::new(format!("failed to unpack {src}: {}", output.stderr_text().trim())))
    }
}
