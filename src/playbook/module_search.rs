//! The search for a module's name.

use std::path::{Path, PathBuf};

use super::{LoadError, Loader, ModuleName, catalog};
use crate::collections::{self, BUILTIN, LEGACY, MAX_REDIRECTS, RUNTIME, split};
use crate::modules::Module;
use crate::python::modules::Library;
use crate::python::plugins::Kind;
use crate::python::runtime;
use crate::source::{Diagnostic, near_miss};
use crate::yaml::Node;
use crate::{files, modules};

/// All that decides where a name leads, but for the `collections` keyword.
pub struct ModuleSearch<'a> {
    pub(super) loader: &'a Loader,
    library: Library,
}

/// Where a name leads.
pub(super) enum Target {
    Native(&'static Module),
    /// In the project's `library` or `action_plugins`.
    Own,
    /// A short name that Ansible has, or redirects into a collection.
    Core(String),
    /// Its qualified name, after redirects.
    Installed(String),
    /// The last name, after redirects.
    Absent(String),
}

impl Loader {
    pub fn modules(&self) -> ModuleSearch<'_> {
        ModuleSearch { loader: self, library: self.library() }
    }

    pub fn library(&self) -> Library {
        self.library.lock().clone()
    }

    /// As in Ansible, the modules and plugins of a playbook or a role are there for the rest of the run.
    pub(super) fn add_plugins(&self, folder: &Path) {
        self.library.lock().add(folder);
        let plugins = self.store.engine().plugins();
        let earlier = plugins.unbidden(Kind::Vars);
        plugins.add_folder(folder, false);
        if plugins.unbidden(Kind::Vars) != earlier {
            self.store.inventory.write().forget_variables();
        }
    }

    pub(super) fn collection(&self, name: &str) -> Option<PathBuf> {
        collections::folder(name, &self.store.settings)
    }
}

impl ModuleSearch<'_> {
    /// `listed` holds the collections in which a short name is looked for.
    pub fn find(&self, name: &str, listed: &[String]) -> Result<ModuleName, LoadError> {
        let mut target = self.target(name, listed)?;
        // The runtime may have collections in a place that only it knows, and has more short names than the catalog.
        if let Target::Absent(end) = &target
            && !catalog::is_known(end)
        {
            target = match split(catalog::short(end)) {
                Some(_) if runtime::find(&self.loader.store.settings).is_ok() => self.target(name, listed)?,
                None => self.beyond_core(catalog::short(end))?.unwrap_or(target),
                _ => target,
            };
        }
        match target {
            Target::Native(module) => Ok(ModuleName::Native(module)),
            Target::Absent(end) if !self.may_exist(&end, listed) => Err(unknown(name, &end).into()),
            _ => Ok(ModuleName::Foreign),
        }
    }

    /// Whether the project or a collection has an action plugin for the name. Python need not start to tell.
    pub fn leads_to_action(&self, name: &str, listed: &[String]) -> Result<bool, LoadError> {
        let qualified = match self.target(name, listed)? {
            Target::Own => return Ok(self.library.has_action(name)),
            Target::Installed(qualified) => qualified,
            _ => return Ok(false),
        };
        let Some((collection, short)) = split(&qualified) else { return Ok(false) };
        let is_routed = self.routes(collection)?.is_some_and(|routes| {
            let of_module = collections::route(&routes, "modules", short).and_then(|route| route.get("action_plugin"));
            of_module.is_some() || collections::redirect(&routes, "action", short).is_some()
        });
        Ok(is_routed || self.loader.collection(collection).is_some_and(|folder| self.holds(&folder, "action", short)))
    }

    fn holds(&self, collection: &Path, kind: &str, short: &str) -> bool {
        self.loader.listings.holds(&collection.join("plugins").join(kind).join(short.replace('.', "/")))
    }

    pub(super) fn target(&self, name: &str, listed: &[String]) -> Result<Target, LoadError> {
        // The project's own module wins over Ansible's, so Quorate's must not stand in for it.
        let find = |name: &str| if self.library.holds(name) { Ok(Target::Own) } else { self.follow(name) };
        if listed.is_empty() || split(name).is_some() {
            return find(name);
        }
        for qualified in listed.iter().map(|collection| format!("{collection}.{name}")) {
            match find(&qualified)? {
                Target::Absent(end) if end == qualified => {}
                found => return Ok(found),
            }
        }
        Ok(Target::Absent(name.to_owned()))
    }

    /// Among Ansible's modules and the installed collections.
    pub(super) fn follow(&self, written: &str) -> Result<Target, LoadError> {
        let (mut name, mut has_action) = (std::borrow::Cow::Borrowed(written), false);
        for _ in 0..MAX_REDIRECTS {
            if let Some(module) = modules::find(&name) {
                return Ok(if has_action { Target::Installed(module.name.into()) } else { Target::Native(module) });
            }
            let Some((collection, short)) = split(catalog::short(&name)) else {
                let short = catalog::short(&name).to_owned();
                return Ok(if catalog::is_known(&short) { Target::Core(short) } else { Target::Absent(name.into()) });
            };
            let Some(folder) = self.loader.collection(collection) else {
                return Ok(Target::Absent(name.into()));
            };
            let routes = self.document(&folder.join(RUNTIME))?;
            routes.as_ref().map_or(Ok(()), |routes| refuse_removed(routes, short, &name))?;
            let redirect = |kind| collections::redirect(routes.as_ref()?, kind, short);
            let holds = |kind| self.holds(&folder, kind, short);
            name = match (redirect("modules"), redirect("action")) {
                (Some(module), action) => {
                    // An action plugin that stays behind takes the task, wherever the module has gone.
                    has_action |= action.map_or_else(|| holds("action"), |action| action != module);
                    module.to_owned().into()
                }
                (None, Some(action)) if !holds("modules") => action.to_owned().into(),
                (None, None) if !has_action && !holds("modules") && !holds("action") => {
                    return Ok(Target::Absent(name.into()));
                }
                _ => return Ok(Target::Installed(name.into())),
            };
        }
        Err(LoadError::Unusable(Diagnostic::new(format!("the redirects of the module '{written}' form a ring"))))
    }

    /// Where ansible-core redirects a short name, if it is installed and does.
    pub(super) fn beyond_core(&self, short: &str) -> Result<Option<Target>, LoadError> {
        let Some(routes) = self.routes(BUILTIN)? else { return Ok(None) };
        refuse_removed(&routes, short, short)?;
        let redirect = |kind| collections::redirect(&routes, kind, short);
        redirect("modules").or(redirect("action")).map(|name| self.follow(name)).transpose()
    }

    /// A collection's redirects and action groups.
    pub(super) fn routes(&self, collection: &str) -> Result<Option<Node>, Diagnostic> {
        let path = match collection {
            BUILTIN => runtime::package(&self.loader.store.settings).map(|it| it.join(collections::CORE_RUNTIME)),
            _ => self.loader.collection(collection).map(|folder| folder.join(RUNTIME)),
        };
        path.map_or(Ok(None), |path| self.document(&path))
    }

    fn document(&self, path: &Path) -> Result<Option<Node>, Diagnostic> {
        files::is_file(path).then(|| self.loader.document(path)).transpose()
    }

    /// A collection that is missing fails only the task that needs it.
    fn may_exist(&self, name: &str, listed: &[String]) -> bool {
        let is_missing =
            |collection: &str| ![BUILTIN, LEGACY].contains(&collection) && self.loader.collection(collection).is_none();
        match split(name) {
            Some((collection, short)) => {
                let is_meant =
                    |native: &str| !catalog::is_bundled(collection) || native.ends_with(&format!(".{short}"));
                is_missing(collection)
                    && near_miss(collection, [BUILTIN]).is_none()
                    && !near_miss(name, natives()).is_some_and(is_meant)
            }
            None => listed.iter().any(|collection| catalog::is_bundled(collection) || is_missing(collection)),
        }
    }
}

fn natives() -> impl Iterator<Item = &'static str> {
    modules::all().map(|module| module.name)
}

fn unknown(name: &str, end: &str) -> Diagnostic {
    let error = Diagnostic::new(format!("there is no module '{name}'"));
    match split(name).filter(|_| catalog::short(name) == name) {
        _ if end != name => error.help(format!("the name is redirected to {end}, which does not exist")),
        Some((_, short)) => {
            let built_in = catalog::is_known(short).then(|| format!("{BUILTIN}.{short}"));
            error.suggest(name, built_in.as_deref()).suggest(name, natives())
        }
        None => error.suggest(catalog::short(name), catalog::suggestions()),
    }
}

fn refuse_removed(routes: &Node, short: &str, name: &str) -> Result<(), LoadError> {
    let tombstone = |kind| collections::route(routes, kind, short)?.get("tombstone");
    let Some(tombstone) = tombstone("modules").or(tombstone("action")) else { return Ok(()) };
    let help = tombstone.get("warning_text").and_then(Node::as_text).map(|text| text.trim().to_owned());
    Err(LoadError::Unusable(Diagnostic { help, ..Diagnostic::new(format!("the module '{name}' has been removed")) }))
}
