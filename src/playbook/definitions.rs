//! Where a play and its roles set a variable.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Action, Loader, Play, Step, Task};
use crate::source::Diagnostic;
use crate::value::Value;
use crate::vars::{Definition, Level, View, mapping_at};

pub struct Question<'a> {
    pub host: &'a str,
    pub name: &'a str,
    /// Where the command line sets a variable.
    pub extra: &'a dyn Fn(&str) -> Vec<Definition>,
}

pub struct Explanation {
    pub play: Option<String>,
    pub value: Result<Value, Diagnostic>,
    /// It comes from a vault, directly or through templates.
    pub is_secret: bool,
    /// From the weakest to the strongest.
    pub definitions: Vec<Definition>,
    pub later: Vec<Arc<Task>>,
}

impl Loader {
    /// What gives the variable a value at one level, before the play's first task. The weakest comes first.
    pub fn definitions(
        &self,
        play: &Play,
        view: &View,
        level: Level,
        name: &str,
    ) -> Result<Vec<Definition>, Diagnostic> {
        Ok(match level {
            Level::PublicRoleDefaults => self.in_roles(play, "defaults", name),
            Level::PublicRoleVars => self.in_roles(play, "vars", name),
            Level::Play => {
                let in_play =
                    || Definition::in_mapping("the play's vars", mapping_at(&play.origin)?.get("vars")?, name);
                in_play().into_iter().collect()
            }
            Level::VarsFiles => self.in_vars_files(play, view, name)?,
            _ => Vec::new(),
        })
    }

    fn in_roles(&self, play: &Play, folder: &str, name: &str) -> Vec<Definition> {
        let (mut roles, mut found) = (IndexMap::new(), Vec::new());
        Step::visit(&play.sections.concat(), &mut |step| {
            if let Step::Block(block) = step {
                roles.extend(block.role.iter().map(|role| (role.path.join(folder), role.full_name.clone())));
            }
        });
        let documents = self.documents.lock();
        for (path, role) in roles {
            let mut files: Vec<_> = documents.iter().filter(|(file, _)| file.starts_with(&path)).collect();
            files.sort_by_key(|(file, _)| *file);
            let owner = format!("the {folder} of the role {role}");
            found.extend(files.into_iter().filter_map(|(_, root)| Definition::in_mapping(&owner, root, name)));
        }
        found
    }

    fn in_vars_files(&self, play: &Play, view: &View, name: &str) -> Result<Vec<Definition>, Diagnostic> {
        let mut found = Vec::new();
        for file in play.stage.frame.vars_files.iter() {
            let Ok(names) = view.templar_of_file_names().render(&file.names) else { continue };
            let find =
                |name: &Value| crate::files::find(std::slice::from_ref(&file.folder), "vars", &name.to_string()).ok();
            if let Some(path) = names.one_or_many().iter().find_map(find) {
                found.extend(Definition::in_mapping("the play's vars_files", &self.document(&path)?, name));
            }
        }
        Ok(found)
    }
}

impl Play {
    /// The tasks that set the variable while the play runs, or that have a value of their own for it.
    pub fn tasks_that_set(&self, name: &str) -> Vec<Arc<Task>> {
        let mut tasks = Vec::new();
        Step::visit(&self.sections.concat(), &mut |step| match step {
            Step::Task(task) if task.sets(name) => tasks.push(task.clone()),
            _ => {}
        });
        tasks
    }
}

impl Task {
    fn sets(&self, name: &str) -> bool {
        let is_fact = matches!(&self.action, Action::Module { arguments, .. } if arguments.contains(name))
            && self.action_name.rsplit('.').next() == Some("set_fact");
        is_fact
            || self.registers.iter().any(|register| register.name == name)
            || self.scope.vars.contains(name)
            || self.scope.role.as_ref().is_some_and(|role| role.lineage.parameters.contains(name))
    }
}
