//! The filters, tests and lookups in what the walk has read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::walk::MEANS;
use super::{Place, Walk};
use crate::playbook::{Condition, Loader, Task};
use crate::template::{Mention, mentions};
use crate::value::{Authored, Value, text_from_bytes};
use crate::yaml::{Kind, Node};
use crate::{files, vault};

impl Walk<'_> {
    /// Every playbook, task file and file of a role's variables that was loaded.
    pub(super) fn documents(&mut self, loaded: &Loader) {
        let is_routing =
            |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().ends_with("runtime.yml"));
        for root in loaded.documents().into_iter().chain(self.judge.loader.documents()) {
            let path = &root.origin.source.path;
            if !is_routing(path) && !files::is_built_in(path) && self.read_files.insert(path.clone()) {
                self.node(&root, true);
            }
        }
    }

    /// In `group_vars` and `host_vars`, the means of reaching a host count only if a play has that host.
    pub(super) fn variables_file(&mut self, path: &Path, with_means: bool) {
        let is_costly = || files::read(path).is_ok_and(|bytes| vault::is_encrypted(&bytes));
        if !self.read_files.insert(path.to_owned()) || !self.judge.is_thorough && is_costly() {
            return;
        }
        match crate::yaml::load(path, &self.store.keyring) {
            Ok(root) => self.node(&root, with_means),
            Err(_) if is_costly() => self.gap(Place::Line(path.to_owned(), 1), "no given password opens this vault"),
            // It may be no file of variables, and if it is one, the run says what is wrong with it.
            Err(_) => {}
        }
    }

    pub(super) fn template_file(&mut self, path: &Path, search_path: &[PathBuf]) {
        if files::is_built_in(path) || !self.read_files.insert(path.to_owned()) {
            return;
        }
        let Ok(bytes) = self.store.keyring.read(path) else { return };
        let search_path: Vec<_> = search_path.iter().cloned().chain(path.parent().map(Path::to_owned)).collect();
        self.text(&text_from_bytes(&bytes), &search_path, |line| Place::Line(path.to_owned(), line as u32));
    }

    pub(super) fn conditions(&mut self, task: &Task) {
        let breaks = task.looping.iter().flat_map(|looping| &looping.break_when);
        let conditions = [&task.scope.when, &task.changed_when, &task.failed_when, &task.until];
        for condition in conditions.into_iter().flatten().chain(breaks) {
            if let Condition::Expression(expression) = condition
                && self.is_new(expression)
            {
                self.expression(expression);
            }
        }
        task.registers.iter().filter_map(|register| register.projection.as_ref()).for_each(|it| self.expression(it));
    }

    /// An argument such as `that` of `assert`.
    pub(super) fn expressions(&mut self, value: &Value) {
        for item in value.one_or_many() {
            if let Value::Template(expression) = item {
                self.expression(expression);
            }
        }
    }

    /// Variables that come from no file of their own. Hosts share most of theirs.
    pub(super) fn value(&mut self, value: &Value) {
        match value {
            Value::Template(template) if self.is_new(template) => {
                self.inline(&template.text, template);
            }
            Value::Typed(_, plain) => self.value(plain),
            Value::List(items) => items.iter().for_each(|item| self.value(item)),
            Value::Map(entries) => entries.values().for_each(|entry| self.value(entry)),
            _ => {}
        }
    }

    fn is_new(&mut self, text: &Arc<Authored>) -> bool {
        self.read_texts.insert(Arc::as_ptr(text), text.clone()).is_none()
    }

    fn expression(&mut self, expression: &Authored) {
        self.inline(&format!("{{{{ {} }}}}", expression.text), expression);
    }

    fn node(&mut self, node: &Node, with_means: bool) {
        match &node.kind {
            Kind::Scalar(Value::Template(template)) => self.inline(&template.text, template),
            Kind::Scalar(_) => {}
            Kind::Sequence(items) => items.iter().for_each(|item| self.node(item, with_means)),
            Kind::Mapping(entries) => {
                for (key, value) in entries.iter() {
                    if let Some((role, ..)) = MEANS.iter().find(|(.., name)| with_means && key.as_text() == Some(name))
                    {
                        self.means(*role, &value.to_value(), (&value.origin).into());
                    }
                    self.node(key, with_means);
                    self.node(value, with_means);
                }
            }
        }
    }

    fn inline(&mut self, text: &str, authored: &Authored) {
        // Most name no plugin, and need not be read.
        if text.contains(['|', '(', '%']) || text.contains("is") {
            // The file's own folder and the one above stand in for the task's search path.
            let folders = authored.origin.source.path.ancestors().skip(1).take(2).map(Path::to_owned);
            self.text(text, &folders.collect::<Vec<_>>(), |_| (&authored.origin).into());
        }
    }

    fn text(&mut self, text: &str, search_path: &[PathBuf], place: impl Fn(usize) -> Place) {
        for (mention, line) in mentions(text) {
            match mention {
                Mention::Plugin(kind, name) => drop(self.plugins.insert((kind, name, place(line)))),
                Mention::Template(name) => {
                    let folders = files::with_subfolders(search_path, "templates");
                    if let Ok(path) = files::first_existing(folders.iter().map(|it| it.join(&name)).collect()) {
                        self.template_file(&files::normalize(&path), search_path);
                    }
                }
            }
        }
    }
}
