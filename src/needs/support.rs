//! Whether a name is native, Python's or neither. It is told from files, so that Python need not start.

use std::path::PathBuf;

use super::Role;
use crate::collections::{self, BUILTIN, LEGACY, MAX_REDIRECTS, RUNTIME, split};
use crate::playbook::Loader;
use crate::playbook::catalog::short;
use crate::python::plugins::{Kind, Presence};
use crate::python::runtime;
use crate::vars::Store;
use crate::{executor, files, template};

const WINDOWS: &str = "Quorate does not manage Windows hosts";
const WINDOWS_COLLECTIONS: [&str; 5] =
    ["ansible.windows.", "community.windows.", "microsoft.", "chocolatey.", "lowlydba."];

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    Native,
    Python {
        /// The collection, if it is not installed.
        missing: Option<String>,
        /// Why, where Quorate has one of this name.
        reason: Option<String>,
    },
    /// Ansible does not have it either.
    Unknown,
    Unsupported(&'static str),
}

const PYTHON: Support = Support::Python { missing: None, reason: None };

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub store: &'a Store,
    pub loader: &'a Loader,
    /// Whether Python may be started to settle a doubt.
    pub is_thorough: bool,
}

impl Judge<'_> {
    /// One that has no native form.
    pub fn module(&self, name: &str, listed: &[String]) -> Support {
        let is_for_windows = |name: &str| {
            name.rsplit('.').next().is_some_and(|short| short.starts_with("win_"))
                || WINDOWS_COLLECTIONS.iter().any(|start| name.starts_with(start))
        };
        let library = self.loader.library();
        if library.holds(name) {
            let is_powershell = library.module(name).is_some_and(|path| path.extension() == Some("ps1".as_ref()));
            return match is_powershell {
                true => Support::Unsupported(WINDOWS),
                false if library.is_standalone(name) => Support::Native,
                false => PYTHON,
            };
        }
        if is_for_windows(name) {
            return Support::Unsupported(WINDOWS);
        }
        let is_listed =
            split(name).is_none() && listed.iter().any(|own| !is_ansible(own) && self.holds_module(own, name));
        if is_listed {
            return PYTHON;
        }
        let end = self.follow("modules", name);
        let absent = |name: &&String| !is_ansible(name) && self.collection(name).is_none();
        let only_listed =
            || listed.iter().find(absent).filter(|_| end.is_none() && !self.is_builtin_module(name)).cloned();
        Support::Python { missing: self.missing(end.as_deref()).or_else(only_listed), reason: None }
    }

    pub fn plugin(&self, kind: Kind, name: &str) -> Support {
        let plugins = self.store.engine().plugins();
        let is_native = |name: &str| template::has_plugin(kind, name);
        if is_native(name) {
            let is_own = match self.is_thorough {
                true => plugins.takes_over(kind, name).unwrap_or(true),
                false => plugins.project_has(kind, name),
            };
            let reason = Some("the project has its own".to_owned());
            return if is_own { Support::Python { missing: None, reason } } else { Support::Native };
        }
        let end = if plugins.project_may_have(kind, name) { None } else { self.follow(kind.name(), name) };
        match self.missing(end.as_deref()) {
            None if split(name).is_some() && end.as_deref().is_some_and(is_native) => Support::Native,
            None if self.is_thorough && plugins.presence(kind, name).is_ok_and(|it| it == Presence::Unknown) => {
                Support::Unknown
            }
            missing => Support::Python { missing, reason: None },
        }
    }

    pub fn means(role: Role, name: &str) -> Support {
        let (is_native, reason) = match role {
            Role::Strategy => (executor::has_strategy(name), "strategy plugins are not run"),
            Role::Connection => (executor::has_connection(name), "connection plugins are not run"),
            Role::Become => (executor::has_become_method(name), "become plugins are not run"),
            _ => (!executor::is_windows_shell(name), WINDOWS),
        };
        if is_native { Support::Native } else { Support::Unsupported(reason) }
    }

    pub fn ansible_package(&self) -> Option<PathBuf> {
        match self.is_thorough {
            true => Some(runtime::find(&self.store.settings).ok()?.package.clone()),
            false => runtime::package(&self.store.settings),
        }
    }

    fn collection(&self, name: &str) -> Option<PathBuf> {
        let find = || collections::folder(name, &self.store.settings);
        // Finding the runtime may bring more places to light.
        find().or_else(|| self.ansible_package().and_then(|_| find()))
    }

    fn missing(&self, name: Option<&str>) -> Option<String> {
        let (collection, _) = split(name?)?;
        (!is_ansible(collection) && self.collection(collection).is_none()).then(|| collection.to_owned())
    }

    fn holds_module(&self, collection: &str, name: &str) -> bool {
        let qualified = format!("{collection}.{name}");
        let holds = |root: PathBuf| {
            ["modules", "action"].iter().any(|kind| root.join(format!("plugins/{kind}/{name}.py")).is_file())
        };
        self.collection(collection).is_some_and(holds) || self.redirect("modules", &qualified).is_some()
    }

    fn is_builtin_module(&self, name: &str) -> bool {
        self.ansible_package().is_none_or(|package| package.join(format!("modules/{}.py", short(name))).is_file())
    }

    /// The qualified name that it leads to, if any.
    fn follow(&self, kind: &str, name: &str) -> Option<String> {
        let names = std::iter::successors(Some(name.to_owned()), |name| self.redirect(kind, name));
        names.take(MAX_REDIRECTS).last().filter(|end| split(short(end)).is_some())
    }

    fn redirect(&self, kind: &str, name: &str) -> Option<String> {
        let (routes, name) = match split(short(name)) {
            Some((collection, name)) => (self.collection(collection)?.join(RUNTIME), name),
            None => (self.ansible_package()?.join(collections::CORE_RUNTIME), short(name)),
        };
        let routes = self.loader.document(Some(&routes).filter(|path| files::is_file(path))?).ok()?;
        collections::redirect(&routes, kind, name).map(String::from)
    }
}

fn is_ansible(collection: &str) -> bool {
    [BUILTIN, LEGACY].contains(&collection)
}
