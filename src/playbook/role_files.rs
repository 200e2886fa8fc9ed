//! Where a role is, and what its folders hold.

use std::path::{Path, PathBuf};

use super::keywords::{self, given, one_or_many};
use super::reader::Reader;
use super::role::{Kind, Request};
use super::{LoadError, Loader, Scope};
use crate::source::{Diagnostic, Origin};
use crate::value::{Map, Value};
use crate::yaml::Node;
use crate::{collections, files};

const META_KEYWORDS: keywords::Keywords = &[
    &["allow_duplicates", "argument_specs", "collections", "dependencies", "galaxy_info", "name", "vars"],
    keywords::INHERITED,
];

pub struct Location {
    pub name: String,
    pub collection: Option<String>,
    pub path: PathBuf,
}

impl Reader<'_> {
    pub(super) fn find_role(
        &self,
        name: &str,
        kind: Kind,
        scope: &Scope,
        origin: &Origin,
    ) -> Result<Location, LoadError> {
        if let Some(location) = self.shipped_role(name, origin).or_else(|| self.collection_role(name, scope)) {
            return Ok(location);
        }
        let mut folders = vec![self.stage.folder.join("roles")];
        folders.extend(self.loader.store.settings.roles_path.iter().cloned());
        let beside = scope.role.as_ref().and_then(|role| role.path.parent());
        folders.extend(beside.filter(|_| kind == Kind::Dependency).map(Path::to_owned));
        folders.push(self.stage.folder.clone());
        let absolute =
            |path: PathBuf| Some(files::normalize(&std::path::absolute(path).ok()?)).filter(|path| files::is_dir(path));
        if let Some(path) = folders.iter().find_map(|folder| absolute(folder.join(name))).filter(|_| !name.is_empty()) {
            return Ok(Location { name: name.to_owned(), collection: None, path });
        }
        if let Some(path) = absolute(files::expand_home(name)) {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Location { name, collection: None, path });
        }
        if let Some(path) = beside.and_then(|folder| absolute(folder.join(name))).filter(|_| !name.is_empty()) {
            let error =
                origin.error(format!("the role {} is where Ansible looks only for a dependency", path.display()));
            let help = format!("move it into {}, or add its folder to roles_path", folders[0].display());
            return Err(LoadError::Unusable(error.help(help)));
        }
        let entries = folders.iter().flat_map(fs_err::read_dir).flatten().flatten();
        let nearby: Vec<String> = entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let searched: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        let error = origin.error(format!("the role '{name}' was not found in {}", searched.join(":")));
        Err(LoadError::Unusable(error.suggest(name, nearby.iter().map(String::as_str))))
    }

    /// Quorate's own playbooks and roles name each other by path, so that no role of the user's can stand in.
    fn shipped_role(&self, name: &str, origin: &Origin) -> Option<Location> {
        let from_built_in = files::is_built_in(&origin.source.path);
        let short = name.strip_prefix("../roles/").or(Some(name).filter(|_| from_built_in))?;
        let built_in = Some(Path::new(files::BUILT_IN).join("roles").join(short)).filter(|path| files::is_dir(path))?;
        let path = if from_built_in { built_in } else { files::normalize(&self.stage.folder.join(name)) };
        files::is_dir(&path).then(|| Location { name: short.to_owned(), collection: None, path })
    }

    fn collection_role(&self, name: &str, scope: &Scope) -> Option<Location> {
        let inside = |collection: &str, name: &str| {
            let path = self.loader.collection(collection)?.join("roles").join(name.replace('.', "/"));
            files::is_dir(&path).then(|| Location {
                name: name.rsplit('.').next().unwrap_or(name).to_owned(),
                collection: Some(collection.to_owned()),
                path,
            })
        };
        match collections::split(name) {
            Some((collection, name)) => inside(collection, name),
            None if name.contains(['/', '.']) => None,
            None => scope.collections.iter().find_map(|collection| inside(collection, name)),
        }
    }
}

#[derive(Default)]
pub struct RoleFiles {
    pub defaults: Map,
    pub vars: Map,
    pub tasks: Option<Node>,
    pub handlers: Option<Node>,
    pub dependencies: Vec<Node>,
    pub collections: Vec<String>,
    pub allow_duplicates: bool,
    pub argument_specs: Map,
}

impl RoleFiles {
    pub fn read(loader: &Loader, role: &Path, request: &Request, origin: &Origin) -> Result<Self, LoadError> {
        let folder = Folder { loader, role, origin };
        let mut files = Self {
            defaults: folder.variables("defaults", request.defaults_from.as_deref())?,
            vars: folder.variables("vars", request.vars_from.as_deref())?,
            tasks: folder.document("tasks", request.tasks_from.as_deref())?,
            handlers: folder.document("handlers", request.handlers_from.as_deref())?,
            ..Self::default()
        };
        let meta = folder.document("meta", None)?.filter(|meta| meta.to_value().is_truthy());
        if let Some(meta) = &meta {
            keywords::check(meta, "a role's metadata", META_KEYWORDS, &[])?;
            files.dependencies = keywords::list(
                meta.get("dependencies").filter(|listed| listed.to_value().is_truthy()),
                "'dependencies'",
            )?
            .to_vec();
            files.collections =
                one_or_many(meta.get("collections")).iter().map(|name| name.to_value().to_string()).collect();
            files.allow_duplicates =
                given(meta, "allow_duplicates").and_then(|flag| flag.to_value().to_bool()) == Some(true);
        }
        let own_file =
            find(&role.join("meta"), "argument_specs", false).map(|path| loader.document(&path)).transpose()?;
        if let Some(Value::Map(specs)) =
            own_file.or(meta).as_ref().and_then(|node| node.get("argument_specs")).map(Node::to_value)
        {
            files.argument_specs = specs;
        }
        Ok(files)
    }
}

struct Folder<'a> {
    loader: &'a Loader,
    role: &'a Path,
    origin: &'a Origin,
}

impl Folder<'_> {
    /// `main` may be missing, and a file that was asked for may not.
    fn path(&self, part: &str, from: Option<&str>, or_folder: bool) -> Result<Option<PathBuf>, LoadError> {
        let (folder, name) = (self.role.join(part), from.unwrap_or("main"));
        let refuse = |why| {
            let error = self.origin.error(format!("'{part}/{name}' {why} the role {}", self.role.display()));
            let wanted = folder.join(name);
            Err(LoadError::Unusable(error.suggest_file(&wanted).suggest_file(&wanted.with_extension("yml"))))
        };
        match find(&folder, name, or_folder) {
            Some(path) if !files::normalize(&path).starts_with(&folder) => refuse("is outside"),
            None if name != "main" => refuse("was not found in"),
            found => Ok(found),
        }
    }

    fn document(&self, part: &str, from: Option<&str>) -> Result<Option<Node>, LoadError> {
        Ok(self.path(part, from, false)?.map(|path| self.loader.document(&path)).transpose()?)
    }

    fn variables(&self, part: &str, from: Option<&str>) -> Result<Map, LoadError> {
        let mut variables = Map::new();
        for path in self.path(part, from, true)?.map_or(Ok(Vec::new()), |path| variable_files(&path))? {
            let root = self.loader.document(&path)?;
            match root.to_value() {
                Value::Map(own) => variables.combine(&own, self.loader.store.settings.merge_hashes),
                empty if !empty.is_truthy() => {}
                _ => return Err(keywords::wrong_shape(&root, &format!("a role's {part}"), "a mapping").into()),
            }
        }
        Ok(variables)
    }
}

fn find(folder: &Path, name: &str, or_folder: bool) -> Option<PathBuf> {
    let endings = if name == "main" { [".yml", ".yaml", ".json", ""] } else { ["", ".yml", ".yaml", ".json"] };
    let mut candidates = endings.iter().map(|ending| folder.join(format!("{name}{ending}")));
    candidates.find(|path| files::is_file(path) || or_folder && path.is_dir())
}

/// The file itself, or the files of a folder in the order of their names.
fn variable_files(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut entries = fs_err::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Diagnostic>>()?;
    entries.sort();
    entries.retain(|entry| {
        let name = entry.file_name().unwrap_or_default().to_string_lossy();
        let is_yaml_file = |ending| ["yml", "yaml", "json"].iter().any(|known| ending == *known) && !entry.is_dir();
        entry.extension().is_none_or(is_yaml_file) && !name.starts_with('.') && !name.ends_with('~')
    });
    Ok(entries.iter().map(|entry| variable_files(entry)).collect::<Result<Vec<_>, _>>()?.concat())
}
