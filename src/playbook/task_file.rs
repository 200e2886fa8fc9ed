//! Which file an include or an import means, where several have its name.

use std::path::{Path, PathBuf};

use super::{Role, Scope, Section};
use crate::files;
use crate::modules::FREE_FORM;
use crate::source::{Diagnostic, Origin};
use crate::value::Map;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TaskFile {
    pub path: PathBuf,
    /// The folders in its name as that was written.
    written_folder: PathBuf,
    /// A file of that name beside one that led here, if there is none where Ansible looks.
    pub(super) misplaced: Option<PathBuf>,
}

impl From<PathBuf> for TaskFile {
    fn from(path: PathBuf) -> Self {
        Self { written_folder: path.parent().map(Path::to_owned).unwrap_or_default(), path, misplaced: None }
    }
}

pub(super) struct Search<'a> {
    pub scope: &'a Scope,
    pub origin: &'a Origin,
    pub playbook_folder: &'a Path,
    pub is_import: bool,
}

impl Search<'_> {
    /// Where no such file exists, the path is where it should be.
    pub fn find(&self, options: &Map) -> Result<TaskFile, Diagnostic> {
        let name = options.get(FREE_FORM).or(options.get("file")).filter(|name| name.is_truthy());
        let name = name.ok_or_else(|| Diagnostic::new("the name of the task file is empty"))?;
        let name = files::expand_home(name.to_string().trim());
        let inside = |folder: PathBuf| Some(folder.join(&name)).filter(|path| files::is_file(path));
        let starts = self.starts();
        let folders = starts.iter().flat_map(|(base, part)| self.folders_around(base, part));
        let Some(path) = folders.chain([self.playbook_folder.to_owned()]).find_map(inside) else {
            let including = self.scope.files.iter().map(|file| &file.path).chain([&self.origin.source.path]);
            let misplaced = including.rev().find_map(|file| inside(file.parent()?.to_owned()));
            let folder = match (&misplaced, &self.scope.role) {
                (None, _) => self.origin.source.path.parent().unwrap_or(self.playbook_folder).to_owned(),
                (_, Some(role)) => role.path.join(self.kind()),
                (_, None) => self.playbook_folder.to_owned(),
            };
            return Ok(TaskFile { path: tidy(folder.join(&name)), misplaced: misplaced.map(tidy), ..name.into() });
        };
        Ok(TaskFile { path: tidy(path), ..name.into() })
    }

    fn kind(&self) -> &'static Path {
        Path::new(if self.scope.section == Section::Handlers { "handlers" } else { "tasks" })
    }

    /// Each is a folder and a part of it. Ansible does not start beside the including file. It goes by the folders that
    /// were written in the includes that led here: first the last one's, then those of the last two, and so on.
    fn starts(&self) -> Vec<(PathBuf, PathBuf)> {
        let trails = self.scope.files.iter().rev().scan(PathBuf::new(), |trail, file| {
            let starts_again = trail.is_absolute() && !self.is_import;
            *trail = if starts_again { file.written_folder.clone() } else { file.written_folder.join(&trail) };
            Some(trail.clone())
        });
        let Some(Role { path: role, is_included, .. }) = self.scope.role.as_deref() else {
            return trails.map(|trail| (self.playbook_folder.to_owned(), trail)).collect();
        };
        let trails: Vec<PathBuf> = trails.collect();
        let inner = trails.iter().map(|trail| role.join(self.kind()).join(trail));
        let from_top = trails.last().filter(|_| *is_included).map(|trail| role.join(trail));
        // No file of the project may take the place of a built-in one.
        let bases: Vec<PathBuf> = match self.is_import && !files::is_built_in(role) {
            true => inner.chain([role.clone()]).collect(),
            false => [role.clone()].into_iter().chain(inner).chain(from_top).collect(),
        };
        bases.into_iter().map(|base| (base, self.kind().to_owned())).collect()
    }

    /// In Ansible's order. The first is nearly always the one, so the others are worked out only after it.
    fn folders_around<'a>(&'a self, base: &'a Path, part: &'a Path) -> impl Iterator<Item = PathBuf> {
        let others = move || {
            let is_role = self.scope.role.is_some() && (!self.is_import || base.ancestors().take(2).any(has_main_file));
            let top = base.parent().filter(|_| is_role && base.ends_with("tasks")).unwrap_or(base);
            let current = std::env::current_dir().ok().filter(|_| !files::is_built_in(base));
            let near = [Some(top.join(part)), is_role.then(|| top.join("tasks")), current.map(|it| it.join(part))];
            let far = [top.to_owned(), self.playbook_folder.join(part), self.playbook_folder.to_owned()];
            near.into_iter().flatten().chain(far)
        };
        std::iter::once(base.join(part)).chain(std::iter::once_with(others).flatten())
    }
}

/// An import looks in `tasks` only where Ansible can tell a role by such a file.
fn has_main_file(folder: &Path) -> bool {
    let has =
        |part: &str| ["main.yml", "main.yaml", "main"].iter().any(|name| files::is_file(&folder.join(part).join(name)));
    has("tasks") || has("meta")
}

/// Only where no link on the way gives `..` another meaning.
fn tidy(path: PathBuf) -> PathBuf {
    let tidy = files::normalize(&path);
    if tidy == path || tidy.canonicalize().ok() == path.canonicalize().ok() { tidy } else { path }
}
