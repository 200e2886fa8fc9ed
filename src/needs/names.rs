//! The files that a task may mean by a name that is known only when a host gets there.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use crate::playbook::Task;
use crate::template::{Templar, glob};
use crate::value::Value;
use crate::{files, foresight, map};

/// A longer loop hardly names a new file with each item.
const MOST_ITEMS: usize = 200;

/// The variables of a task, as far as they are known before the run. Nothing is run to render them.
pub struct Guesser<'a> {
    pub task: &'a Task,
    pub templar: Templar,
}

impl Guesser<'_> {
    pub fn render(templar: &Templar, written: &Value) -> Option<Value> {
        foresight::rehearse(|| templar.render(written)).ok()
    }

    /// One for each item of the task's loop.
    pub fn turns(&self) -> Vec<Templar> {
        let items = self.task.looping.as_ref().and_then(|looping| {
            let items = match &looping.lookup {
                Some(lookup) => foresight::rehearse(|| self.templar.query(lookup, &looping.items)).ok()?,
                None => Self::render(&self.templar, &looping.items)?.as_list()?.to_vec(),
            };
            let name = looping.control.written("loop_var").last().map_or("item".into(), |(name, _)| name.to_string());
            Some(items.into_iter().take(MOST_ITEMS).map(|item| self.templar.with(map! { &name => item })).collect())
        });
        items.unwrap_or_else(|| vec![self.templar.clone()])
    }

    /// What the name gives now, and what it would match if each of its variables had another value.
    pub fn files(&self, written: &Value, subfolder: &str) -> IndexSet<PathBuf> {
        let search_path = self.templar.variables().search_path();
        let find = |name: Value| files::find(&search_path, subfolder, name.to_string().trim()).ok();
        if written.is_literal() {
            return find(written.clone()).into_iter().filter(|path| files::is_file(path)).collect();
        }
        let (turns, patterns) = match self.pattern(written) {
            pattern if is_telling(&pattern) => (vec![self.templar.clone()], vec![pattern]),
            _ => {
                let patterns = self.candidates().into_iter().map(|name| self.pattern(&name));
                (self.turns(), patterns.filter(|pattern| is_telling(pattern)).collect())
            }
        };
        let mut found: IndexSet<PathBuf> = turns.iter().filter_map(|turn| find(Self::render(turn, written)?)).collect();
        let own = self.task.scope.role.as_ref().map(|role| role.path.join(subfolder));
        let beside = self.task.origin.source.path.parent().map(Path::to_owned);
        let folders: Vec<PathBuf> = match own {
            Some(own) => beside.filter(|_| subfolder == "tasks").into_iter().chain([own]).collect(),
            None => search_path.iter().flat_map(|folder| [folder.join(subfolder), folder.clone()]).collect(),
        };
        for (folder, pattern) in folders.iter().flat_map(|folder| patterns.iter().map(move |pattern| (folder, pattern)))
        {
            found.extend(glob(&folder.join(pattern)).into_iter().map(PathBuf::from));
        }
        found.into_iter().map(|path| files::normalize(&path)).filter(|path| files::is_file(path)).collect()
    }

    /// The texts in the task's loop and own variables, among which `first_found` chooses.
    fn candidates(&self) -> Vec<Value> {
        let mut pending: Vec<&Value> = self.task.own_vars.values().collect();
        pending.extend(self.task.looping.iter().map(|looping| &looping.items));
        let mut texts = Vec::new();
        while let Some(value) = pending.pop() {
            match value {
                Value::List(items) => pending.extend(items.iter()),
                Value::Map(entries) => pending.extend(entries.values()),
                text => texts.push(text.clone()),
            }
        }
        texts
    }

    /// Each `{{ }}` becomes `*`, unless it starts the name with a folder such as `role_path`.
    fn pattern(&self, written: &Value) -> String {
        let text = written.to_string();
        let (mut pattern, mut rest) = (String::new(), text.trim());
        while let Some((before, inside, after)) = next_expression(rest) {
            let expression = Value::authored(&format!("{{{{{inside}}}}}"), &self.task.origin);
            let is_folder = pattern.is_empty() && before.is_empty() && after.starts_with('/');
            let folder = is_folder.then(|| Self::render(&self.templar, &expression)).flatten();
            pattern.push_str(before);
            pattern.push_str(folder.as_ref().and_then(Value::as_str).filter(|it| it.starts_with('/')).unwrap_or("*"));
            rest = after;
        }
        pattern + rest
    }
}

fn next_expression(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("{{")?;
    rest.split_once("}}").map(|(inside, after)| (before, inside, after))
}

/// A bare `*` would match every file.
fn is_telling(pattern: &str) -> bool {
    pattern.rsplit('/').next().is_some_and(|name| name.contains(|character| character != '*'))
}
