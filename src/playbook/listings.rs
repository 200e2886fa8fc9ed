//! Which plugins a collection's folders hold. A folder is listed again only when it has changed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::files;
use crate::python::modules::Library;

#[derive(Default)]
pub struct Listings(Mutex<HashMap<PathBuf, (SystemTime, HashSet<OsString>)>>);

impl Listings {
    /// `stem` is the file's path without its ending, which may be that of any language.
    pub fn holds(&self, stem: &Path) -> bool {
        files::is_file(&stem.with_extension("py")) || self.lists(stem).unwrap_or(false)
    }

    fn lists(&self, stem: &Path) -> Option<bool> {
        let folder = stem.parent()?;
        let (changed, mut known) = (folder.metadata().ok()?.modified().ok()?, self.0.lock());
        if known.get(folder).is_none_or(|(listed, _)| *listed != changed) {
            let paths = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
            let code = paths.filter(|path| Library::is_code(path) && path.is_file());
            known
                .insert(folder.to_owned(), (changed, code.filter_map(|path| Some(path.file_stem()?.into())).collect()));
        }
        Some(known[folder].1.contains(stem.file_name()?))
    }
}
