//! Typed plays, blocks, tasks and roles. Imports are resolved here, and includes when they are reached.

mod action;
mod apply;
pub mod catalog;
mod condition;
mod definitions;
mod include;
mod keywords;
mod listings;
mod module_defaults;
mod module_search;
mod play;
mod reader;
mod role;
mod role_files;
mod scope;
mod stage;
mod task;
mod task_file;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use action::{Action, Meta, ModuleName};
pub use condition::{Condition, first_false};
pub use definitions::{Explanation, Question};
pub use include::{Include, Inclusion, Source};
use parking_lot::Mutex;
pub use play::{Play, Playbook, Prompt};
pub use role::Role;
pub use scope::{Scope, Section};
pub use stage::{Handler, Stage};
pub use task::{Loop, Register, Task};

use crate::python::modules::Library;
use crate::source::{Diagnostic, Origin};
use crate::vars::Store;
use crate::yaml::{self, Node};

#[derive(Clone)]
pub enum Step {
    Task(Arc<Task>),
    Block(Arc<Block>),
}

#[derive(Default)]
pub struct Block {
    pub body: Vec<Step>,
    pub rescue: Vec<Step>,
    pub always: Vec<Step>,
    /// Set if the body is all the tasks of this role.
    pub role: Option<Arc<Role>>,
    /// Ansible ends a role with a hidden task. It never runs here, but makes a `rescue` count if the tags select it.
    pub role_end: Option<Task>,
}

impl Step {
    /// Every step, also in `rescue` and `always`. A block comes after what it holds.
    pub fn visit(steps: &[Step], each: &mut dyn FnMut(&Step)) {
        for step in steps {
            if let Step::Block(block) = step {
                [&block.body, &block.rescue, &block.always].into_iter().for_each(|inner| Self::visit(inner, each));
            }
            each(step);
        }
    }

    /// The tasks that run when nothing fails, leaving out `always` sections as Ansible's listings do.
    pub fn tasks<'a>(steps: &'a [Step], into: &mut Vec<&'a Arc<Task>>) {
        for step in steps {
            match step {
                Step::Task(task) => into.push(task),
                Step::Block(block) => Self::tasks(&block.body, into),
            }
        }
    }
}

/// Ansible tells the two apart in its exit code, and in whether an include can be rescued.
#[derive(Debug, Clone)]
pub enum LoadError {
    /// The text is not a playbook as Ansible reads one.
    Syntax(Diagnostic),
    /// Something that the text names is not there, or cannot be used.
    Unusable(Diagnostic),
}

impl LoadError {
    fn at(self, origin: &Origin) -> Self {
        match self {
            Self::Syntax(error) => Self::Syntax(error.at(origin)),
            Self::Unusable(error) => Self::Unusable(error.at(origin)),
        }
    }
}

impl From<Diagnostic> for LoadError {
    fn from(diagnostic: Diagnostic) -> Self {
        if crate::vault::lacks_password(&diagnostic) { Self::Unusable(diagnostic) } else { Self::Syntax(diagnostic) }
    }
}

/// Reads playbooks and what they name. Each file is parsed once.
pub struct Loader {
    store: Arc<Store>,
    documents: Mutex<HashMap<PathBuf, Node>>,
    library: Mutex<Library>,
    listings: Arc<listings::Listings>,
    /// The members of action groups, by the group's name.
    groups: Mutex<HashMap<String, Arc<HashSet<String>>>>,
}

impl Loader {
    pub fn new(store: Arc<Store>) -> Self {
        let mut library = Library::new(&store.settings);
        store.settings.plugins.playbook_folders.iter().for_each(|folder| library.add(folder));
        Self {
            store,
            documents: Mutex::default(),
            library: Mutex::new(library),
            listings: Arc::default(),
            groups: Mutex::default(),
        }
    }

    /// One that knows the same modules, and whose reading leaves no trace in this one.
    pub fn apart(&self) -> Self {
        let (store, library) = (self.store.clone(), Mutex::new(self.library()));
        Self { store, documents: Mutex::default(), library, listings: self.listings.clone(), groups: Mutex::default() }
    }

    /// All that were read so far.
    pub fn documents(&self) -> Vec<Node> {
        self.documents.lock().values().cloned().collect()
    }

    pub fn document(&self, path: &Path) -> Result<Node, Diagnostic> {
        if let Some(node) = self.documents.lock().get(path) {
            return Ok(node.clone());
        }
        let node = yaml::load(path, &self.store.keyring)?;
        self.documents.lock().insert(path.to_owned(), node.clone());
        Ok(node)
    }
}
