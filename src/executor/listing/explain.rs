//! `quorate explain`: a variable's value as a play starts, and every place that has a say in it.

use std::collections::HashSet;
use std::sync::Arc;

use crate::executor::context::Context;
use crate::executor::play::Cast;
use crate::executor::{Fatal, Run};
use crate::playbook::{Explanation, Play, Question};
use crate::report::Reporter;
use crate::source::Diagnostic;
use crate::vars::{Definition, Level, View};

/// What can hold a variable before any task has run, and what to call it if no file gives the value.
const LEVELS: [(Level, &str); 9] = [
    (Level::PublicRoleDefaults, "a role's defaults"),
    (Level::Inventory, "the inventory"),
    (Level::Facts, "the fact cache"),
    (Level::Play, "the play's vars"),
    (Level::VarsFiles, "the play's vars_files"),
    (Level::PublicRoleVars, "a role's vars"),
    (Level::Extra, "--extra-vars"),
    (Level::RunMagic, "Quorate itself"),
    (Level::PlayMagic, "Quorate itself"),
];

struct Place<'a> {
    run: &'a Run,
    play: Option<&'a Play>,
    view: View,
    question: &'a Question<'a>,
}

impl Run {
    /// One for each play that has the host. Without playbooks, one for the inventory alone.
    pub fn explain(self, question: &Question, reporter: Arc<dyn Reporter>) -> Result<Vec<Explanation>, Fatal> {
        let context = Context::new(&self, reporter);
        context.begin(&self.pattern)?;
        self.store.inventory.read().variables_of(question.host)?;
        let place = |play, frame| {
            self.store.view(&frame, Some(question.host)).map(|view| Place { run: &self, play, view, question })
        };
        if self.playbooks.is_empty() {
            let here = std::env::current_dir().map_err(Diagnostic::from)?;
            self.store.inventory.write().add_playbook_folder(&here)?;
            return Ok(vec![place(None, self.store.frame(&here))?.explain(None)?]);
        }
        let mut explanations = Vec::new();
        for play in self.playbooks.iter().flat_map(|playbook| &playbook.plays) {
            let stage = super::unasked_stage(play);
            // A later play may not know its hosts yet.
            let Ok(cast) = Cast::of(&context, play, &stage) else { continue };
            if cast.hosts.iter().any(|host| **host == *question.host) {
                explanations
                    .push(place(Some(play), stage.frame_at(&play.scope, &play.origin))?.explain(Some(cast.title))?);
            }
        }
        Ok(explanations)
    }
}

impl Place<'_> {
    fn explain(&self, title: Option<String>) -> Result<Explanation, Diagnostic> {
        let (name, names) = (self.question.name, self.view.layers().names());
        let undefined = || Diagnostic::new("it is not defined").suggest(name, names.iter().map(|name| &**name));
        let value = self.view.templar().variable(name).map_err(|error| error.diagnostic);
        Ok(Explanation {
            play: title,
            value: value.and_then(|value| value.ok_or_else(undefined)),
            is_secret: self.is_secret(name, &mut HashSet::new())?,
            definitions: self.definitions(name)?,
            later: self.play.map(|play| play.tasks_that_set(name)).unwrap_or_default(),
        })
    }

    fn definitions(&self, name: &str) -> Result<Vec<Definition>, Diagnostic> {
        let mut all = Vec::new();
        for (level, owner) in LEVELS {
            let Some(value) = self.view.layers().at(level).and_then(|layer| layer.get(name)) else { continue };
            let mut found = match (level, self.play) {
                (Level::Inventory, _) => self.run.store.inventory.read().definitions(self.question.host, name)?,
                (Level::Extra, _) => (self.question.extra)(name),
                (_, Some(play)) => self.run.loader.definitions(play, &self.view, level, name)?,
                (_, None) => Vec::new(),
            };
            // The layer is what a run uses, so it has the last word on which of them wins.
            let is_merged = self.run.store.settings.merge_hashes && value.as_map().is_some() && !found.is_empty();
            match found.iter().rposition(|definition| definition.value == *value) {
                _ if is_merged => {}
                Some(winner) => found[winner..].rotate_left(1),
                None => found.push(Definition { owner: owner.into(), at: None, value: value.clone() }),
            }
            all.extend(found);
        }
        Ok(all)
    }

    /// Any word of a template may be a variable, which errs towards hiding.
    fn is_secret(&self, name: &str, seen: &mut HashSet<String>) -> Result<bool, Diagnostic> {
        if !seen.insert(name.to_owned()) {
            return Ok(false);
        }
        let mut definitions = self.definitions(name)?;
        if !self.run.store.settings.merge_hashes {
            definitions.drain(..definitions.len().saturating_sub(1));
        }
        for definition in definitions {
            if definition.is_secret() || crate::secrets::is_password_variable(name) {
                return Ok(true);
            }
            let text = if definition.value.is_literal() { String::new() } else { definition.value.to_string() };
            for word in text.split(|character: char| !character.is_alphanumeric() && character != '_') {
                if word == "unvault" || self.is_secret(word, seen)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
