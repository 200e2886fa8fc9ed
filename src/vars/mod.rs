//! Variables: what the run has learned about each host, and the view that a task gets.

mod current_task;
mod definition;
mod facts;
mod files;
mod magic;
mod pile;
mod precedence;
mod view;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use current_task::CurrentTask;
pub use definition::{Definition, mapping_at};
pub use facts::GATHERED;
pub use files::{VarsFile, read_mapping};
use parking_lot::{Mutex, RwLock};
pub use pile::Pile;
pub use precedence::{Layers, Level};
pub use view::{Frame, SPELLINGS, View};

use crate::inventory::{HostName, Inventory};
use crate::settings::Settings;
use crate::source::Diagnostic;
use crate::template::Engine;
use crate::value::{Map, Value};
use crate::vault::Keyring;
use facts::Facts;

/// The variables that outlive a play.
pub struct Store {
    pub settings: Arc<Settings>,
    pub keyring: Arc<Keyring>,
    pub inventory: RwLock<Inventory>,
    engine: Arc<Engine>,
    magic: Map,
    learned: Mutex<HashMap<HostName, Learned>>,
    /// Counts the changes to `learned`.
    lessons: AtomicU64,
    vars_files: Mutex<files::Cache>,
}

#[derive(Clone, Default)]
struct Learned {
    facts: Facts,
    included: Map,
    set: Map,
}

/// What a task teaches the run about a host.
#[derive(Debug, Clone)]
pub enum Lesson {
    Facts(Map),
    /// `include_vars`.
    Included(Map),
    /// `set_fact` and `register`.
    Set(Map),
}

impl Learned {
    fn take_in(&mut self, lesson: &Lesson, merge_hashes: bool) {
        match lesson {
            Lesson::Facts(facts) => self.facts.add(facts),
            Lesson::Included(values) => self.included.combine(values, merge_hashes),
            Lesson::Set(values) => self.set.update(values),
        }
    }
}

impl Store {
    pub fn load(settings: Arc<Settings>, keyring: Arc<Keyring>) -> Result<Arc<Self>, Diagnostic> {
        let engine = Engine::with_settings(keyring.clone(), settings.clone());
        let inventory = RwLock::new(Inventory::load(&settings, &keyring, &engine)?);
        let magic = magic::of_run(&settings);
        let (learned, lessons, vars_files) = Default::default();
        Ok(Arc::new(Self { settings, keyring, inventory, engine, magic, learned, lessons, vars_files }))
    }

    pub fn learn(&self, host: &str, lesson: &Lesson) -> Result<(), Diagnostic> {
        self.change_learned(host, |learned| {
            learned.take_in(lesson, self.settings.merge_hashes);
            match (lesson, &self.settings.facts.cache) {
                (Lesson::Facts(_), Some(cache)) => learned.facts.save(cache, host),
                _ => Ok(()),
            }
        })
    }

    pub fn clear_facts(&self, host: &HostName) -> Result<(), Diagnostic> {
        self.change_learned(host, |learned| learned.facts = Facts::default());
        self.settings.facts.cache.as_ref().map_or(Ok(()), |cache| facts::forget(cache, host))
    }

    /// `--flush-cache`, if it was given.
    pub fn flush_facts(&self) -> Result<(), Diagnostic> {
        if !self.settings.facts.flush_cache {
            return Ok(());
        }
        let listed = self.inventory.read().host_names();
        listed.iter().chain([&"localhost".into()]).try_for_each(|host| self.clear_facts(host))
    }

    pub fn has_gathered(&self, host: &HostName) -> bool {
        self.with_learned(host, |learned| learned.facts.namespaced.get(GATHERED).is_some_and(Value::is_truthy))
    }

    fn with_learned<T>(&self, host: &str, read: impl FnOnce(&Learned) -> T) -> T {
        self.open_learned(host, |learned| read(learned))
    }

    fn change_learned<T>(&self, host: &str, change: impl FnOnce(&mut Learned) -> T) -> T {
        self.open_learned(host, |learned| {
            self.lessons.fetch_add(1, Ordering::Release);
            change(learned)
        })
    }

    fn open_learned<T>(&self, host: &str, use_it: impl FnOnce(&mut Learned) -> T) -> T {
        let own_name = self.inventory.read().own_name(host);
        let host = own_name.as_deref().unwrap_or(host);
        let mut all = self.learned.lock();
        if let Some(learned) = all.get_mut(host) {
            return use_it(learned);
        }
        let facts = self.settings.facts.cache.as_ref().and_then(|cache| Facts::restore(cache, host));
        use_it(all.entry(host.into()).or_insert(Learned { facts: facts.unwrap_or_default(), ..Learned::default() }))
    }
}

/// The variables that the fact cache gives a host before any run.
pub fn cached_facts(settings: &Settings, host: &str) -> Map {
    let cache = settings.facts.cache.as_ref().filter(|_| !settings.facts.flush_cache);
    let facts = cache.and_then(|cache| Facts::restore(cache, host)).unwrap_or_default();
    let mut variables = if settings.facts.namespaced_only { facts.local() } else { facts.injected };
    variables.insert("ansible_facts", facts.namespaced);
    variables
}

/// Ansible refuses a name that a template could not spell.
pub fn check_name(name: &Value) -> Result<&str, Diagnostic> {
    let is_word = |text: &&str| {
        text.starts_with(|first: char| !first.is_ascii_digit())
            && text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
            && !["true", "false", "none", "True", "False", "None", "not"].contains(text)
    };
    name.as_str().filter(is_word).ok_or_else(|| {
        Diagnostic::new(format!("{} is not a valid variable name", name.repr()))
            .help("use letters, digits and underscores, and do not start with a digit")
    })
}
