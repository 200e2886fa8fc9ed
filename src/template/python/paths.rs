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
