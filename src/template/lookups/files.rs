//! Lookups that find and read files along the task's search path.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{flag, for_each_term};
use crate::template::arguments::Args;
use crate::template::fault::{Fault, Result, fail, nested};
use crate::template::filters::glob;
use crate::template::object::{Python, Value, View, dict, export, export_strictly};
use crate::template::python::paths;
use crate::template::scope::Scope;
use crate::template::{FileOptions, file};
use crate::{accounts, files};

pub fn find(scope: &Scope, subfolder: &str, name: &str) -> Result<PathBuf> {
    search(scope, subfolder, name).map(|path| files::normalize(&path))
}

fn search(scope: &Scope, subfolder: &str, name: &str) -> Result<PathBuf> {
    let (folders, is_in_role) = (file::search_path(scope, None), scope.variables().get("role_path").is_some());
    files::search(&folders, subfolder, name, is_in_role)
        .map_err(|tried| Fault::no_file(&format!("there is no file '{name}'"), tried))
}

pub fn read(scope: &Scope, name: &str) -> Result<String> {
    file::read(scope, &find(scope, "files", name)?)
}

pub fn contents(mut args: Args) -> Result<Vec<Value>> {
    let (scope, left, right) = (args.scope, flag(&mut args, "lstrip", false)?, flag(&mut args, "rstrip", true)?);
    for_each_term(args, |name| {
        let text = read(scope, name)?;
        let text = if left { text.trim_start() } else { &text };
        Ok(vec![if right { text.trim_end() } else { text }.into()])
    })
}

pub fn unvault(args: Args) -> Result<Vec<Value>> {
    let scope = args.scope;
    for_each_term(args, |name| Ok(vec![read(scope, name)?.into()]))
}

pub fn template(mut args: Args) -> Result<Vec<Value>> {
    let (scope, mut options) = (args.scope, FileOptions::default());
    if let Some(variables) = args.take("template_vars").given() {
        variables.mapping()?;
        options.variables = export(variables)?.as_ref().and_then(|data| data.as_map()).cloned().unwrap_or_default();
    }
    // Ansible still takes these two, and they no longer do anything.
    for name in ["convert_data", "jinja2_native"] {
        args.take(name);
    }
    for (name, value) in std::mem::take(&mut args.named) {
        options.syntax.insert(name, export_strictly(&value)?);
    }
    for_each_term(args, |name| {
        let mut options = options.clone();
        options.variables.entries_mut().entry("template_path".into()).or_insert(name.into());
        let path = find(scope, "templates", name)?;
        // Unlike the module, the lookup seeks a template's includes beside it first.
        let mut includes = Vec::from_iter(path.parent().map(Path::to_owned));
        includes.extend(files::with_subfolders(&file::search_path(scope, None), "templates"));
        Ok(vec![file::render(scope, &path, includes, &options)?])
    })
}

/// The matches in the first folder that has any.
pub fn fileglob(args: Args) -> Result<Vec<Value>> {
    let scope = args.scope;
    for_each_term(args, |pattern| {
        let folders = match paths::dirname(pattern) {
            "" => files::with_subfolders(&file::search_path(scope, None), "files"),
            folder if folder.starts_with(['/', '~']) => Vec::from_iter(find(scope, "files", folder).ok()),
            // Its `..` stay in the paths.
            relative => Vec::from_iter(search(scope, "files", relative).ok()),
        };
        let matches_in = |folder: &PathBuf| {
            let found = glob(&folder.join(paths::basename(pattern)));
            Vec::from_iter(found.iter().map(|path| Value::from(folder.join(paths::basename(path)).to_string_lossy())))
        };
        Ok(folders.iter().map(matches_in).find(|found| !found.is_empty()).unwrap_or_default())
    })
}

#[derive(Default)]
struct Candidates {
    names: Vec<String>,
    folders: Vec<String>,
    skip: bool,
    /// In a loop, so that a list may name files by facts that a host lacks.
    passes_over_undefined: bool,
}

impl Candidates {
    fn add(&mut self, term: &Value) -> Result<()> {
        match term.view() {
            View::List(terms) => nested(|| terms.lazy_items()?.iter().try_for_each(|term| self.add(term))),
            View::Dict(options) => {
                let named = options.lazy_entries()?.into_iter().map(|(name, value)| Ok((name.text()?, value)));
                let files = self.set_options(named.collect::<Result<_>>()?)?;
                self.add_files(&files)
            }
            _ => self.add_files(term),
        }
    }

    /// Returns the option `files`.
    fn set_options(&mut self, options: Vec<(String, Value)>) -> Result<Value> {
        let mut files = Value::from(());
        for (name, value) in options {
            match name.as_str() {
                "files" => files = value,
                "paths" => self.folders = self.split(&value, &[',', ';', ':'])?,
                "skip" => self.skip = export_strictly(&value)?.to_bool().ok_or_else(|| value.mismatch("a boolean"))?,
                _ => fail!("'{name}' is not one of files, paths, skip"),
            }
        }
        Ok(files)
    }

    fn add_files(&mut self, files: &Value) -> Result<()> {
        let files = self.split(files, &[',', ';'])?;
        let folders = if self.folders.is_empty() { &[String::new()][..] } else { &self.folders };
        let paths = folders.iter().flat_map(|folder| files.iter().map(move |file| Path::new(folder).join(file)));
        self.names.extend(paths.map(|path| path.display().to_string()));
        Ok(())
    }

    fn split(&self, value: &Value, separators: &[char]) -> Result<Vec<String>> {
        match value.view() {
            View::List(items) => nested(|| {
                Ok(items
                    .lazy_items()?
                    .iter()
                    .map(|item| self.split(item, separators))
                    .collect::<Result<Vec<_>>>()?
                    .concat())
            }),
            _ if value.is_none() || (self.passes_over_undefined && value.lacks_value()) => Ok(Vec::new()),
            _ => Ok(value.string()?.split(separators).map(str::to_owned).collect()),
        }
    }
}

pub fn first_found(args: Args, in_loop: bool) -> Result<Vec<Value>> {
    let mut candidates = Candidates { passes_over_undefined: in_loop, ..Candidates::default() };
    let files = candidates.set_options(args.named)?;
    if args.positional.is_empty() {
        candidates.add_files(&files)?;
    }
    args.positional.iter().try_for_each(|term| candidates.add(term))?;
    match candidates.names.iter().find_map(|name| find(args.scope, args.scope.templar.subfolder, name).ok()) {
        Some(path) => Ok(vec![path.to_string_lossy().into()]),
        None if candidates.skip => Ok(Vec::new()),
        None => Err(Fault::new(format!("no file was found among: {}", candidates.names.join(", ")))
            .help("add 'skip: true' if none need exist")),
    }
}

/// Everything under the given folders, each folder before its contents. The first root to have a path wins.
pub fn filetree(args: Args) -> Result<Vec<Value>> {
    let (scope, mut seen) = (args.scope, std::collections::HashSet::new());
    for_each_term(args, |name| {
        let Ok(parent) = find(scope, "files", paths::dirname(name)) else { return Ok(Vec::new()) };
        let root = parent.join(paths::basename(name));
        let (mut pending, mut found) = (Vec::from_iter(root.is_dir().then(PathBuf::new)), Vec::new());
        while let Some(folder) = pending.pop() {
            let entries = fs_err::read_dir(root.join(&folder))?.map(|entry| Ok(folder.join(entry?.file_name())));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort_by_cached_key(|path| (!root.join(path).is_dir(), path.clone()));
            for path in entries.iter().filter(|path| seen.insert((*path).clone())) {
                found.push(describe(&root, path)?);
            }
            pending.extend(
                entries.into_iter().rev().filter(|path| root.join(path).is_dir() && !root.join(path).is_symlink()),
            );
        }
        Ok(found)
    })
}

fn describe(root: &Path, path: &Path) -> Result<Value> {
    let (full, text) = (root.join(path), |path: &Path| Value::from(path.to_string_lossy()));
    let metadata = fs_err::symlink_metadata(&full)?;
    let (state, source) = match metadata.file_type() {
        kind if kind.is_symlink() => ("link", Some(fs_err::read_link(&full)?)),
        kind if kind.is_dir() => ("directory", None),
        _ => ("file", Some(full)),
    };
    let name = |database, id: u32| accounts::name_of(database, id).map_or(id.into(), Value::from);
    let seconds = |whole: i64, nanos: i64| Value::from(whole as f64 + nanos as f64 / 1e9);
    let mut entries = vec![("root", text(root)), ("path", text(path)), ("state", state.into())];
    entries.extend(source.map(|source| ("src", text(&source))));
    entries.extend([
        ("uid", metadata.uid().into()),
        ("gid", metadata.gid().into()),
        ("owner", name("/etc/passwd", metadata.uid())),
        ("group", name("/etc/group", metadata.gid())),
        ("mode", format!("0{:03o}", metadata.mode() & 0o7777).into()),
        ("size", metadata.size().into()),
        ("mtime", seconds(metadata.mtime(), metadata.mtime_nsec())),
        ("ctime", seconds(metadata.ctime(), metadata.ctime_nsec())),
    ]);
    Ok(dict(entries))
}
