//! `quorate plan`: the plays as they would be walked, with no host asked.

use std::sync::Arc;

use crate::executor::context::Context;
use crate::executor::play::{self, Cast};
use crate::executor::{Fatal, Run};
use crate::plan::outline::{Entry, PlayOutline};
use crate::plan::{BatchSize, Edge, Node, Order, Plan, TagFilter, Tail, batch_sizes};
use crate::playbook::{Action, Meta, Play, Stage, Task};
use crate::report::Reporter;
use crate::settings::Gathering;
use crate::value::Value;

impl Run {
    pub fn outline(self, reporter: Arc<dyn Reporter>) -> Result<Vec<PlayOutline>, Fatal> {
        let context = Context::new(&self, reporter);
        context.begin(&self.pattern)?;
        let (mut plays, mut past) = (Vec::new(), Past::default());
        for play in self.playbooks.iter().flat_map(|playbook| &playbook.plays) {
            let stage = super::unasked_stage(play);
            let (mut outline, regroups) = steps_of(&context, play, &stage)?;
            cast(&context, play, &stage, past, &mut outline)?;
            past = Past { has_run: true, may_regroup: past.may_regroup || regroups };
            plays.push(outline);
        }
        Ok(plays)
    }
}

/// What the earlier plays may have done.
#[derive(Clone, Copy, Default)]
struct Past {
    has_run: bool,
    may_regroup: bool,
}

impl Past {
    /// Only these two variables carry anything from one play to the keywords of the next.
    fn decides(self, written: &Value) -> bool {
        let text = written.to_string();
        self.has_run && !written.is_literal() && ["hostvars", "groups"].iter().any(|name| text.contains(name))
    }
}

/// Also returns whether the play may change the inventory.
fn steps_of(context: &Context, play: &Play, stage: &Stage) -> Result<(PlayOutline, bool), Fatal> {
    let settings = &context.settings;
    let filter = TagFilter { only: &settings.tags, skip: &settings.skip_tags };
    let selects = |task: &Task| Ok(filter.selects(&stage.tags(&context.store, &task.scope, &task.origin)?));
    let (mut plan, mut start) = (Plan::default(), Tail::START);
    let root = plan.append(&mut start, Node::Play);
    let mut tail = Tail::of(root, Edge::Body);
    let wish = play.scope.flag("gather_facts", &play::templar(context, play, stage)?).ok().flatten();
    if wish.unwrap_or(settings.facts.gathering != Gathering::Explicit) && selects(&play.gather_facts)? {
        plan.append(&mut tail, Node::GatherFacts(play.gather_facts.clone()));
    }
    for section in &play.sections {
        let before = plan.graph().node_count();
        plan.append_steps(&mut tail, section, &selects)?;
        if plan.graph().node_count() > before && !stage.handlers.is_empty() {
            plan.append(&mut tail, Node::Flush);
        }
    }
    let outline = PlayOutline {
        name: play.name.as_ref().unwrap_or(&play.hosts).to_string(),
        at: play.origin.clone(),
        hosts: None,
        batches: None,
        run_time: Vec::new(),
        tasks: plan.outline(root, Edge::Body),
        handlers: stage.handlers.iter().map(|handler| Entry::of(&handler.task)).collect(),
        gates: play.gates.iter().map(|gate| Entry::of(gate)).collect(),
    };
    Ok((outline, plan.graph().node_weights().any(|node| matches!(node, Node::Task(task) if may_regroup(task)))))
}

fn may_regroup(task: &Task) -> bool {
    matches!(task.action, Action::Include(_) | Action::Meta(Meta::RefreshInventory))
        || matches!(task.action_name.rsplit('.').next(), Some("add_host" | "group_by"))
}

/// Fills in the hosts and their batches.
fn cast(context: &Context, play: &Play, stage: &Stage, past: Past, outline: &mut PlayOutline) -> Result<(), Fatal> {
    let is_asked = |written: &Value| {
        let names = play.prompts.iter().filter_map(|prompt| prompt.options.get("name")).map(Value::to_string);
        let mut open = names.filter(|name| !context.settings.extra_vars.contains(name));
        !written.is_literal() && open.any(|name| written.to_string().contains(&name))
    };
    if past.decides(&play.hosts) || is_asked(&play.hosts) {
        outline.run_time.push("its hosts and their batches".into());
        return Ok(());
    }
    let cast = Cast::of(context, play, stage)?;
    outline.name = cast.title;
    match (past.may_regroup, &cast.unmatched[..]) {
        (false, unmatched) => unmatched.iter().for_each(|term| context.warn_unmatched(term)),
        (true, []) => outline.run_time.push("further hosts, if an earlier play adds any".into()),
        (true, unmatched) => {
            outline.run_time.push(format!("its hosts, if an earlier play makes {}", unmatched.join(", ")));
            return Ok(());
        }
    }
    let templar = play::templar(context, play, stage)?;
    let mut hosts = cast.hosts;
    if matches!(play.scope.get("order", &templar, Order::NAMES, Order::named)?, Some(Order::Shuffle)) {
        hosts.sort();
        outline.run_time.push("its batches, since the hosts are shuffled".into());
    } else if play.scope.written("serial").any(|(serial, _)| past.decides(serial) || is_asked(serial)) {
        outline.run_time.push("its batches".into());
    } else {
        let serial = play.scope.get("serial", &templar, BatchSize::FORMS, BatchSize::list).map_err(Fatal::syntax)?;
        let (sizes, mut waiting) = (batch_sizes(&serial.unwrap_or_default(), hosts.len()), hosts.iter().cloned());
        outline.batches = Some(sizes.into_iter().map(|size| waiting.by_ref().take(size).collect()).collect());
    }
    outline.hosts = Some(hosts);
    Ok(())
}
