//! The project's own plugin files. They are read as text, so that Python starts only for a name that they may define.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use fancy_regex::{Regex, escape};
use parking_lot::RwLock;

use super::Kind;
use crate::files;

/// Whether the files define a name. Only Python can tell for sure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Claim {
    None,
    Possible,
    Likely,
}

#[derive(Default)]
pub struct Project([RwLock<Shelf>; Kind::ALL.len()]);

#[derive(Default)]
struct Shelf {
    files: Vec<File>,
    claims: HashMap<String, Claim>,
    unbidden: Vec<(String, PathBuf)>,
}

struct File {
    path: PathBuf,
    text: String,
}

impl Project {
    /// Returns whether the folder has plugins. One that cannot be read has none, as in Ansible.
    pub fn read(&self, kind: Kind, folder: &Path) -> bool {
        let is_wanted = |path: &Path, name: &str| !name.starts_with('.') && (name.ends_with(".py") || path.is_dir());
        let paths = if folder.is_dir() { files::walk(folder, &is_wanted).unwrap_or_default() } else { Vec::new() };
        let read = |path: PathBuf| Some(File { text: String::from_utf8_lossy(&files::read(&path).ok()?).into(), path });
        let found: Vec<File> =
            paths.into_iter().filter(|path| !path.ends_with("__init__.py")).filter_map(read).collect();
        if found.is_empty() {
            return false;
        }
        let mut shelf = self.0[kind as usize].write();
        let unbidden = found.iter().filter(|file| file.is_unbidden(kind));
        shelf.unbidden.extend(unbidden.map(|file| (file.stem().to_owned(), file.path.clone())));
        shelf.files.extend(found);
        shelf.claims.clear();
        true
    }

    pub fn claim(&self, kind: Kind, name: &str) -> Claim {
        let name = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let shelf = self.0[kind as usize].read();
        if shelf.files.is_empty() || name.contains('.') {
            return Claim::None;
        }
        if let Some(claim) = shelf.claims.get(name) {
            return *claim;
        }
        drop(shelf);
        let mut shelf = self.0[kind as usize].write();
        let claim = shelf.files.iter().map(|file| file.claim(kind, name)).max().unwrap_or(Claim::None);
        shelf.claims.insert(name.to_owned(), claim);
        claim
    }

    pub fn unbidden(&self, kind: Kind) -> Vec<(String, PathBuf)> {
        self.0[kind as usize].read().unbidden.clone()
    }
}

impl File {
    fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }

    fn has(&self, pattern: &str) -> bool {
        Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&self.text).unwrap_or(true))
    }

    fn is_unbidden(&self, kind: Kind) -> bool {
        let class = match kind {
            Kind::Vars => "VarsModule",
            Kind::Callback => "CallbackModule",
            _ => return false,
        };
        let needs_enabling = r"(?m)^[^#\n]*\b(CALLBACK_NEEDS|REQUIRES)_(ENABLED|WHITELIST)\s*(:\s*\w+\s*)?=\s*True";
        self.text.contains(class) && !self.has(needs_enabling) && !self.has(r#"(?m)^\s*CALLBACK_TYPE\s*=\s*['"]stdout"#)
    }

    /// Filters and tests are named in a dictionary that the file builds, and other plugins by the file's name.
    fn claim(&self, kind: Kind, name: &str) -> Claim {
        if !matches!(kind, Kind::Filter | Kind::Test) {
            return if self.stem() == name { Claim::Likely } else { Claim::None };
        }
        if !self.text.contains(name) {
            return Claim::None;
        }
        let name = escape(name);
        let listing = r"(?s)def (filters|tests)\(((?!\bdef\b).)*";
        if self.has(&format!(r#"{listing}(['"]{name}['"]\s*:|\b{name}\s*=(?!=))"#)) {
            Claim::Likely
        } else if self.has(&format!(r#"['"]{name}['"]|\bdef {name}\(|{listing}(?<![.\w]){name}\b"#)) {
            Claim::Possible
        } else {
            Claim::None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_claims_the_names_that_it_lists() {
        let text = "def pad(text, default=None):\n    return ', '.join(list(text.get('first')))\n\n\
            class FilterModule:\n    def filters(self):\n        return dict({'to_json': pad}, upper=pad)\n";
        let file = File { path: "own.py".into(), text: text.into() };
        for (name, claim) in [
            ("to_json", Claim::Likely),
            ("upper", Claim::Likely),
            ("pad", Claim::Possible),
            ("first", Claim::Possible),
            ("default", Claim::None),
            ("join", Claim::None),
            ("list", Claim::None),
            ("own", Claim::None),
        ] {
            assert_eq!(file.claim(Kind::Filter, name), claim, "{name}");
        }
        assert_eq!(file.claim(Kind::Lookup, "own"), Claim::Likely);
    }
}
