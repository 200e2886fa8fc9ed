//! Calls that have no native form, and so go to `src/python`.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Form, Module};
use crate::value::Map;

/// Their free-form text is a command line, also where a project has its own module of the name.
const COMMANDS: [&str; 6] = ["command", "raw", "script", "shell", "win_command", "win_shell"];

impl Module {
    /// Stands for whatever Ansible would find under this name.
    pub fn foreign(name: &str) -> &'static Self {
        static KNOWN: Mutex<BTreeMap<&str, &Module>> = Mutex::new(BTreeMap::new());
        let mut known = KNOWN.lock();
        if let Some(module) = known.get(name) {
            return module;
        }
        let name = &*name.to_owned().leak();
        let form = if name.rsplit('.').next().is_some_and(|last| COMMANDS.contains(&last)) {
            Form::Command
        } else {
            Form::Named
        };
        known.entry(name).or_insert(Box::leak(Box::new(Self::declared(name, "", &[], None).form(form))))
    }

    pub fn is_foreign(&self) -> bool {
        self.run.is_none()
    }

    /// Known from the arguments alone, so that the whole call is handed over before anything is done.
    pub fn needs_python(&self, given: &Map) -> bool {
        self.is_foreign() || self.lacking_parameter(given).is_some()
    }

    /// The first that is given a value which only Ansible's module takes.
    pub fn lacking_parameter(&self, given: &Map) -> Option<&'static str> {
        given.iter().filter(|(_, value)| !value.is_null()).find_map(|(name, value)| {
            let parameter = self.parameters().find(|own| name.as_str().is_some_and(|name| own.answers_to(name)))?;
            parameter.lacks(&parameter.kind.convert(value)?).then_some(parameter.name)
        })
    }
}
