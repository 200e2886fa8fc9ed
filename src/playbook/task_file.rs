//! Which file an include or an import means, where several have its name.

use std::path::{Path, PathBuf};

use super::{Scope, Section};
use crate::files;
use crate::source::{Diagnostic, Origin};
use crate::value::Map;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TaskFile {
    pub path: PathBuf,
    /// The folders in its name as that was written.
    written_folder: PathBuf,
}

impl From<PathBuf> for TaskFile {
    fn from(path: PathBuf) -> Self {
        Self { written_folder: path.parent().map(Path::to_owned).unwrap_or_default(), path }
    }
}

pub(super) struct Search<'a> {
    pub scope: &'a Scope,
    pub origin: &'a Origin,
    pub playbook_folder: &'a Path,
    pub is_import: bool,
}

impl Search<'_> {
    /// Where no such file exists, it is the one beside the including file.
    pub fn find(&self, options: &Map) -> Result<TaskFile, Diagnostic> {
        let name = options.get("_raw_params").or(options.get("file")).filter(|name| name.is_truthy());
        let name = name.ok_or_else(|| Diagnostic::new("the name of the task file is empty"))?;
        let name = files::expand_home(name.to_string().trim());
        let including = self.scope.files.iter().rev().map(|file| &file.path).chain([&self.origin.source.path]);
        let beside: Vec<PathBuf> = including.filter_map(|path| path.parent().map(Path::to_owned)).collect();
        let folders = self.as_in_ansible().into_iter().chain(beside.iter().cloned());
        let found = folders.map(|folder| folder.join(&name)).find(|path| files::is_file(path));
        let path = found.unwrap_or_else(|| beside.first().unwrap_or(&PathBuf::new()).join(&name));
        // Tidy the path only where no link on the way gives `..` another meaning.
        let tidy = files::normalize(&path);
        let path = if tidy == path || tidy.canonicalize().ok() == path.canonicalize().ok() { tidy } else { path };
        Ok(TaskFile { path, ..name.into() })
    }

    /// Ansible does not start beside the including file. It goes by the folders that were written in the includes
    /// that led here: first the last one's, then those of the last two, and so on.
    fn as_in_ansible(&self) -> Vec<PathBuf> {
        let playbook = self.playbook_folder;
        let trails = self.scope.files.iter().rev().scan(PathBuf::new(), |trail, file| {
            *trail = file.written_folder.join(&trail);
            Some(trail.clone())
        });
        let Some(role) = self.scope.role.as_ref().map(|role| &role.path) else {
            let like_a_role = files::is_file(&playbook.join("tasks/main.yml")).then(|| playbook.join("tasks"));
            let around = |trail| [Some(playbook.join(trail)), like_a_role.clone(), Some(playbook.to_owned())];
            return trails.flat_map(around).flatten().chain([playbook.to_owned()]).collect();
        };
        let kind = if self.scope.section == Section::Handlers { "handlers" } else { "tasks" };
        let around =
            |base: &Path| [base.join(kind), base.join("tasks"), playbook.join(kind), base.into(), playbook.into()];
        let inner = trails.flat_map(|trail| around(&role.join(kind).join(trail)));
        // No file of the project may take the place of a built-in one.
        match self.is_import && !files::is_built_in(role) {
            true => inner.chain(around(role)).collect(),
            false => around(role).into_iter().chain(inner).collect(),
        }
    }
}
