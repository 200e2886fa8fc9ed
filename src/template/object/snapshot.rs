//! The variable `vars`. As in Ansible, it holds the variables as they stood before the task began: no loop's item,
//! nothing that earlier items have set, and nothing that the connection implies. Its values are rendered as usual.

use std::sync::Arc;

use super::Value;
use crate::template::Variables;
use crate::template::fault::Result;
use crate::template::scope::Scope;

#[derive(Clone)]
pub struct Snapshot {
    variables: Arc<dyn Variables>,
    /// The names that it has unless a variable takes them. The `vars` inside `vars` holds no further one.
    implied: &'static [&'static str],
}

impl Snapshot {
    pub fn of(scope: &Scope) -> Self {
        let variables = scope.variables().at_start().unwrap_or_else(|| scope.templar.variables().clone());
        Self { variables, implied: &["hostvars", "vars"] }
    }

    pub fn names(&self) -> Vec<Arc<str>> {
        let implied = self.implied.iter().filter(|name| self.variables.get(name).is_none());
        self.variables.names().into_iter().chain(implied.map(|name| Arc::from(*name))).collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.implied.contains(&name) || self.variables.get(name).is_some()
    }

    /// The snapshot itself, if the name stands for it.
    pub fn inner(&self, name: &str) -> Option<Self> {
        let is_itself = name == "vars" && self.implied.contains(&name) && self.variables.get(name).is_none();
        is_itself.then(|| Self { variables: self.variables.clone(), implied: &["hostvars"] })
    }

    pub fn get(&self, name: &str, scope: &Scope) -> Result<Option<Value>> {
        match self.variables.get(name) {
            None if !self.implied.contains(&name) => Ok(None),
            stored => scope.variable_from(stored, name),
        }
    }
}
