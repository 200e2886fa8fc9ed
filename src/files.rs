//! Files on the controller. The playbooks and roles built into the binary appear under
//! [`BUILT_IN`], laid out as in the repository, so loaders treat them like any other.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use include_dir::{Dir, DirEntry, include_dir};
use quorate_agent::wire::read_payload;

use crate::foresight::{self, TooEarly};

pub const BUILT_IN: &str = "/<quorate>";

static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/playbooks");
static ROLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/roles");

/// The built-in playbook that a name such as `k3s.site` stands for.
pub fn built_in_playbook(name: &str) -> Option<PathBuf> {
    let stem = name.strip_prefix("quorate.").unwrap_or(name).strip_prefix("k3s.")?;
    let path = Path::new(BUILT_IN).join("playbooks").join(format!("{stem}.yml"));
    is_file(&path).then_some(path)
}

/// Every built-in file, with its path in the repository.
pub fn built_in_files() -> Vec<(PathBuf, &'static [u8])> {
    fn under(top: &str, folder: &'static Dir) -> Vec<(PathBuf, &'static [u8])> {
        let own = folder.files().map(|file| (Path::new(top).join(file.path()), file.contents()));
        own.chain(folder.dirs().flat_map(|inner| under(top, inner))).collect()
    }
    [under("playbooks", &PLAYBOOKS), under("roles", &ROLES)].concat()
}

pub fn is_built_in(path: &Path) -> bool {
    path.starts_with(BUILT_IN)
}

fn built_in_entry(path: &Path) -> Option<&'static DirEntry<'static>> {
    let path = path.starts_with(BUILT_IN).then(|| normalize(path))?;
    let inner = path.strip_prefix(BUILT_IN).ok()?;
    [("playbooks", &PLAYBOOKS), ("roles", &ROLES)]
        .into_iter()
        .find_map(|(name, folder)| folder.get_entry(inner.strip_prefix(name).ok()?))
}

pub fn is_file(path: &Path) -> bool {
    built_in_entry(path).map_or_else(|| path.is_file(), |entry| entry.as_file().is_some())
}

pub fn is_dir(path: &Path) -> bool {
    built_in_entry(path).map_or_else(|| path.is_dir(), |entry| entry.as_dir().is_some())
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    match built_in_entry(path).and_then(DirEntry::as_file) {
        Some(file) => Ok(file.contents().to_vec()),
        // Reading a pipe uses it up.
        None if foresight::is_rehearsal() && !path.is_file() => Err(io::Error::other(TooEarly)),
        None => read_payload(fs_err::File::open(path)?).map_err(|error| match error.kind() {
            io::ErrorKind::Other => io::Error::other(format!("{} has {error}", path.display())),
            _ => error,
        }),
    }
}

/// The names in a folder on disk.
pub fn sorted_names(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs_err::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// The files on disk at or under `root`, depth first and by name. An entry that is not wanted is not entered.
pub fn walk(root: &Path, is_wanted: &dyn Fn(&Path, &str) -> bool) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut pending, mut entered) = (Vec::new(), vec![root.to_owned()], Vec::new());
    while let Some(path) = pending.pop() {
        if !path.is_dir() {
            found.push(path);
            continue;
        }
        let real = fs_err::canonicalize(&path)?;
        entered.retain(|(ancestor, _)| path.starts_with(ancestor));
        if entered.iter().any(|(_, ancestor)| *ancestor == real) {
            return Err(io::Error::other(format!("{} links to a folder that contains it", path.display())));
        }
        let entries = sorted_names(&path)?.into_iter().rev().map(|name| (path.join(&name), name));
        pending.extend(entries.filter(|(path, name)| is_wanted(path, name)).map(|(path, _)| path));
        entered.push((path, real));
    }
    Ok(found)
}

/// Whether a file can be run. The mode alone does not tell: on a Windows share every file is executable.
pub fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
        && fs_err::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && matches!(start, [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F'] | [0xcf, 0xfa, 0xed, 0xfe])
}

/// Runs a program of the controller to its end, or until it has printed more than the limit.
pub fn capture(command: &mut Command) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().map_or(Ok(Vec::new()), read_payload);
    if output.is_err() {
        child.kill()?;
    }
    Ok((child.wait()?, output?))
}

/// What one of the user's own programs prints. It keeps the terminal, to ask or to complain.
pub fn output_of(program: &Path, arguments: &[&str]) -> io::Result<Vec<u8>> {
    let mut command = Command::new(program);
    let failure = match capture(command.args(arguments)) {
        Ok((status, output)) if status.success() => return Ok(output),
        Ok((status, _)) => format!("failed with {status}"),
        Err(error) if error.kind() == io::ErrorKind::Other => format!("printed {error}"),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            "cannot start: its '#!' line names a missing interpreter, or ends in a Windows line break (CRLF)".into()
        }
        Err(error) => format!("cannot start: {error}"),
    };
    Err(io::Error::other(format!("{} {failure}", program.display())))
}

/// Drops `.` and `..` by the text alone, without following links.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}

pub fn expand_home(path: &str) -> PathBuf {
    crate::accounts::expanduser(path).into()
}

/// Finds a task's source file. The error lists the places that were tried.
pub fn find(search_path: &[PathBuf], subfolder: &str, name: &str) -> Result<PathBuf, Vec<PathBuf>> {
    search(search_path, subfolder, name, false)
}

/// Each folder is searched under `subfolder`, unless the name starts with that, and then itself. For a lookup
/// `in_role`, the role's `subfolder` and `tasks` come before a folder that lies right inside `tasks`.
pub fn search(search_path: &[PathBuf], subfolder: &str, name: &str, in_role: bool) -> Result<PathBuf, Vec<PathBuf>> {
    let name = expand_home(name);
    if name.is_absolute() {
        return first_existing(vec![name]);
    }
    let mut candidates = Vec::new();
    for folder in search_path {
        if let Some(tasks) = folder.parent().filter(|parent| in_role && parent.ends_with("tasks")) {
            candidates.extend([tasks.with_file_name(subfolder).join(&name), tasks.join(&name)]);
        }
        candidates.extend((!name.starts_with(subfolder)).then(|| folder.join(subfolder).join(&name)));
        candidates.push(folder.join(&name));
    }
    first_existing(candidates)
}

/// Each folder's `subfolder`, and then the folder itself. Jinja's includes and `fileglob` search so.
pub fn with_subfolders(folders: &[PathBuf], subfolder: &str) -> Vec<PathBuf> {
    folders.iter().flat_map(|folder| [folder.join(subfolder), folder.clone()]).collect()
}

pub fn first_existing(candidates: Vec<PathBuf>) -> Result<PathBuf, Vec<PathBuf>> {
    candidates.iter().find(|path| built_in_entry(path).is_some() || path.exists()).cloned().ok_or(candidates)
}
