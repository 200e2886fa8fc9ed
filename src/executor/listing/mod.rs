//! `--list-hosts`, `--list-tasks`, `--list-tags` and `--syntax-check`, and the other commands that run nothing.

mod explain;
mod outline;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::context::Context;
use super::play::Cast;
use super::{Fatal, Run, prompts};
use crate::plan::TagFilter;
use crate::playbook::{Play, Scope, Stage, Step, Task};
use crate::report::Reporter;
use crate::source::Origin;
use crate::value::Value;
use crate::vars::Level;

/// Which of `--list-hosts`, `--list-tasks` and `--list-tags` were given. None is `--syntax-check`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Listing {
    pub hosts: bool,
    pub tasks: bool,
    pub tags: bool,
}

impl Run {
    /// The text for standard output, as `ansible-playbook` writes it. Warnings go to the reporter.
    pub fn list(self, listing: Listing, reporter: Arc<dyn Reporter>) -> Result<String, Fatal> {
        let context = Context::new(&self, reporter);
        context.begin(&self.pattern)?;
        let is_syntax_check = !(listing.hosts || listing.tasks || listing.tags);
        if is_syntax_check {
            self.check_collections(&context);
        }
        let mut lines = Vec::new();
        for playbook in &self.playbooks {
            lines.push(format!("\nplaybook: {}", playbook.in_collection.as_ref().unwrap_or(&playbook.name).display()));
            for (index, play) in playbook.plays.iter().enumerate() {
                let stage = unasked_stage(play);
                let cast = Cast::of(&context, play, &stage)?;
                cast.unmatched.iter().for_each(|term| context.warn_unmatched(term));
                if !is_syntax_check {
                    lines.extend(Entry { context: &context, play, stage: &stage, listing }.lines(index + 1, &cast));
                }
            }
        }
        // Taking them apart would only delay the end of the process.
        std::mem::forget(self.playbooks);
        Ok(lines.join("\n") + "\n")
    }
}

/// A play's stage with the defaults of its prompts.
pub fn unasked_stage(play: &Play) -> Stage {
    let mut stage = play.stage.clone();
    stage.add(Level::Play, &prompts::defaults(play));
    stage
}

struct Entry<'a> {
    context: &'a Context,
    play: &'a Play,
    stage: &'a Stage,
    listing: Listing,
}

impl Entry<'_> {
    fn lines(&self, number: usize, cast: &Cast) -> Vec<String> {
        let tags = joined(&self.tags(&self.play.scope, &self.play.origin), ",");
        let patterns = cast.patterns.as_deref().unwrap_or_default().join(",");
        let mut lines = vec![format!("\n  play #{number} ({patterns}): {}\tTAGS: [{tags}]", cast.title)];
        let mut hosts = 0..0;
        if self.listing.hosts {
            lines.push(format!("    pattern: {}", Value::from(cast.patterns.clone())));
            lines.push(format!("    hosts ({}):", cast.hosts.len()));
            hosts = lines.len()..lines.len() + cast.hosts.len();
            lines.extend(cast.hosts.iter().map(|host| format!("      {host}")));
        }
        let tasks = self.selected_tasks();
        if self.listing.tasks {
            lines.push("    tasks:".to_owned());
            lines.extend(
                tasks.iter().map(|(task, tags)| format!("      {}\tTAGS: [{}]", title(task), joined(tags, ", "))),
            );
        }
        if self.listing.tags {
            lines.push(format!("      TASK TAGS: [{}]", joined(tasks.iter().flat_map(|(_, tags)| tags), ", ")));
        }
        if self.listing.tasks && !self.play.gates.is_empty() {
            lines.push("    gates:".to_owned());
            lines.extend(self.play.gates.iter().map(|gate| format!("      {}", title(gate))));
        }
        // The names of hosts stay, as in a run.
        for (_, line) in lines.iter_mut().enumerate().filter(|(index, _)| !hosts.contains(index)) {
            *line = crate::secrets::mask(line).into_owned();
        }
        lines
    }

    fn selected_tasks(&self) -> Vec<(&Arc<Task>, Vec<String>)> {
        let settings = &self.context.settings;
        let everything = ["all".to_owned(), "never".to_owned()];
        let is_unfiltered = settings.tags.is_empty() && settings.skip_tags.is_empty();
        let only = if self.listing.tags && is_unfiltered { &everything[..] } else { &settings.tags };
        let filter = TagFilter { only, skip: &settings.skip_tags };
        let mut tasks = Vec::new();
        self.play.sections.iter().for_each(|section| Step::tasks(section, &mut tasks));
        let tagged = tasks.into_iter().map(|task| (task, self.tags(&task.scope, &task.origin)));
        tagged.filter(|(_, tags)| filter.selects(tags)).collect()
    }

    fn tags(&self, scope: &Scope, origin: &Origin) -> Vec<String> {
        self.stage.tags(&self.context.store, scope, origin).or_else(|_| scope.tags(None)).unwrap_or_default()
    }
}

fn title(task: &Task) -> String {
    match &task.name {
        Some(_) => task.written_title(),
        None => task.action_name.clone(),
    }
}

fn joined<'a>(tags: impl IntoIterator<Item = &'a String>, separator: &str) -> String {
    Vec::from_iter(tags.into_iter().map(String::as_str).collect::<BTreeSet<_>>()).join(separator)
}
