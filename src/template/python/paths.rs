//! Python's `os.path`, which works on the text and keeps what `std::path` would tidy away.

use std::path::{Path, PathBuf};

use crate::files;

const MAX_LINKS: usize = 40;

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.len() - basename(path).len()];
    Some(head.trim_end_matches('/')).filter(|trimmed| !trimmed.is_empty()).unwrap_or(head)
}

pub fn splitext(path: &str) -> (&str, &str) {
    let name = basename(path).trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot))
}

pub fn normpath(path: &str) -> String {
    let normal = files::normalize(Path::new(path)).display().to_string();
    match normal.as_str() {
        "" => ".".into(),
        _ if path.starts_with("//") && !path.starts_with("///") => format!("/{normal}"),
        _ => normal,
    }
}

pub fn abspath(path: &str) -> std::io::Result<PathBuf> {
    Ok(files::normalize(&std::env::current_dir()?.join(path)))
}

pub fn relpath(path: &str, start: &str) -> std::io::Result<String> {
    let (path, start) = (abspath(path)?, abspath(start)?);
    let shared = path.iter().zip(&start).take_while(|(a, b)| a == b).count();
    let up = start.iter().skip(shared).map(|_| "..".as_ref());
    Ok(normpath(&up.chain(path.iter().skip(shared)).collect::<PathBuf>().to_string_lossy()))
}

/// Follows links as far as they exist.
pub fn realpath(path: &str) -> std::io::Result<PathBuf> {
    fn resolve(mut resolved: PathBuf, rest: &Path, links: &mut usize) -> PathBuf {
        for part in rest {
            let next = files::normalize(&resolved.join(part));
            resolved = match std::fs::read_link(&next) {
                Ok(target) if *links < MAX_LINKS => {
                    *links += 1;
                    resolve(resolved, &target, links)
                }
                _ => next,
            };
        }
        resolved
    }
    Ok(resolve(std::env::current_dir()?, Path::new(path), &mut 0))
}

pub fn expanduser(path: &str) -> String {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, tail) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let home = match user {
        "" => std::env::home_dir().map(|home| home.display().to_string()),
        _ => column("/etc/passwd", 0, user, 5),
    };
    match home.map(|home| [home.trim_end_matches('/'), tail].concat()) {
        Some(expanded) if expanded.is_empty() => "/".into(),
        expanded => expanded.unwrap_or_else(|| path.into()),
    }
}

/// The name of a user or group of the controller.
pub fn name_of(database: &str, id: u32) -> Option<String> {
    column(database, 2, &id.to_string(), 0)
}

/// The column `wanted` of the line that has `value` in the column `known`.
fn column(database: &str, known: usize, value: &str, wanted: usize) -> Option<String> {
    let lines = std::fs::read_to_string(database).ok()?;
    let line = lines.lines().find(|line| line.split(':').nth(known) == Some(value))?;
    line.split(':').nth(wanted).map(str::to_owned)
}
