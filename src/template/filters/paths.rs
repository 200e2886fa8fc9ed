//! Filters on paths. Those that look at files look at the controller's.

use std::path::{Path, PathBuf};

use super::Filters;
use crate::template::arguments::Args;
use crate::template::fault::{Result, fail};
use crate::template::object::{Python, Value, list, tuple};
use crate::template::python::cursor::Cursor;
use crate::template::python::paths;

pub const FILTERS: Filters = &[
    ("basename", |path, args| args.none(paths::basename(path.string()?))),
    ("dirname", |path, args| args.none(paths::dirname(path.string()?))),
    ("splitext", |path, args| args.none(tuple(<[_; 2]>::from(paths::splitext(path.string()?))))),
    ("normpath", |path, args| args.none(paths::normpath(path.string()?))),
    ("realpath", |path, args| args.none(paths::realpath(path.string()?)?.to_string_lossy())),
    ("relpath", |path, args| Ok(paths::relpath(path.string()?, &args.bind(["start"])?[0].string_or(".")?)?.into())),
    ("expanduser", |path, args| args.none(crate::accounts::expanduser(path.string()?))),
    ("expandvars", |path, args| args.none(expand_variables(path.string()?))),
    ("path_join", path_join),
    ("commonpath", commonpath),
    ("fileglob", |pattern, args| args.none(list(glob(Path::new(pattern.string()?))))),
    ("win_basename", |path, args| args.none(windows_parts(path.string()?)[2])),
    ("win_dirname", win_dirname),
    ("win_splitdrive", |path, args| {
        let [drive, folder, name] = windows_parts(path.string()?);
        args.none(tuple([drive, &[folder, name].concat()]))
    }),
];

fn expand_variables(text: &str) -> String {
    let (mut input, mut out) = (Cursor::new(text), String::new());
    loop {
        out.push_str(input.take_while(|next| next != '$'));
        let reference = input.rest();
        let name = match input.next() {
            None => return out,
            Some(_) if input.rest().contains('}') && input.eat("{") => {
                (input.take_while(|it| it != '}'), input.next()).0
            }
            Some(_) => input.take_while(|next| next.is_ascii_alphanumeric() || next == '_'),
        };
        out.push_str(std::env::var(name).as_deref().unwrap_or(&reference[..reference.len() - input.rest().len()]));
    }
}

fn path_join(value: &Value, args: Args) -> Result<Value> {
    let parts = if value.as_list().is_some() { value.items()? } else { vec![value.clone()] };
    args.none(parts.iter().map(Python::string).collect::<Result<PathBuf>>()?.to_string_lossy())
}

fn commonpath(value: &Value, args: Args) -> Result<Value> {
    let items = value.as_list().ok_or_else(|| value.mismatch("a list"))?.lazy_items()?;
    let paths = items.iter().map(|path| path.string().map(Path::new)).collect::<Result<Vec<_>>>()?;
    let Some(first) = paths.first() else { fail!("the list is empty") };
    if paths.iter().any(|path| path.is_absolute() != first.is_absolute()) {
        fail!("it cannot mix absolute and relative paths");
    }
    let shared = first.ancestors().find(|prefix| paths.iter().all(|path| path.starts_with(prefix)));
    args.none(shared.into_iter().flatten().filter(|part| *part != ".").collect::<PathBuf>().to_string_lossy())
}

/// The files that a pattern matches, sorted. As in a shell, `*` does not match a leading dot.
pub fn glob(pattern: &Path) -> Vec<String> {
    let mut found = vec![PathBuf::new()];
    for part in pattern {
        let text = part.to_string_lossy();
        // Python's patterns have no `{a,b}` and no `**`.
        let plain = text.replace('{', "[{]").replace('}', "[}]").replace("**", "*");
        let wildcard = globset::Glob::new(&plain).ok().filter(|_| text.contains(['*', '?', '[']));
        let Some(matcher) = wildcard.map(|wildcard| wildcard.compile_matcher()) else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        let matches = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            matcher.is_match(name.as_ref()) && (text.starts_with('.') || !name.starts_with('.'))
        };
        let children = |folder: &PathBuf| {
            let entries = std::fs::read_dir(folder.join(".")).into_iter().flatten().flatten();
            entries.map(|entry| folder.join(entry.file_name())).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(children).filter(matches).collect();
    }
    found.sort();
    found.iter().filter(|path| path.is_file()).map(|path| path.display().to_string()).collect()
}

const WINDOWS_SEPARATORS: [char; 2] = ['\\', '/'];

/// The drive or share, the folder with its last separator, and the name.
fn windows_parts(path: &str) -> [&str; 3] {
    let mut separators = path.match_indices(WINDOWS_SEPARATORS).map(|(offset, _)| offset);
    let drive_length = match (separators.next(), separators.next()) {
        (Some(0), Some(1)) => separators.nth(1).unwrap_or(path.len()),
        _ if path.as_bytes().get(1) == Some(&b':') => 2,
        _ => 0,
    };
    let (drive, rest) = path.split_at(drive_length);
    let (folder, name) = rest.split_at(rest.rfind(WINDOWS_SEPARATORS).map_or(0, |offset| offset + 1));
    [drive, folder, name]
}

fn win_dirname(path: &Value, args: Args) -> Result<Value> {
    let [drive, folder, _] = windows_parts(path.string()?);
    let trimmed = folder.trim_end_matches(WINDOWS_SEPARATORS);
    args.none([drive, if trimmed.is_empty() { folder } else { trimmed }].concat())
}
