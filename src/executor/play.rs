//! One play: who is in it, and its batches one after the other.

use std::collections::HashSet;
use std::sync::Arc;

use super::batch::Batch;
use super::context::Context;
use super::rules::Rules;
use super::state::Roster;
use super::{Fatal, Status, prompts};
use crate::inventory::{HostName, join_patterns};
use crate::plan::{BatchSize, Edge, NodeId, Order, Tail, batch_sizes};
use crate::playbook::{Play, Stage};
use crate::report::Event;
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::{Map, Value};
use crate::vars::Level;

/// Why a batch is the last of the run.
pub enum Cause {
    /// With the gate's title and the hosts that it failed for.
    Gate(String, Vec<HostName>),
    Interrupted,
    AnyErrorsFatal,
    MaxFailPercentage,
    WholeBatchFailed,
}

pub enum Ending {
    Next,
    EndPlay,
    Stop(Cause),
}

pub struct Stop {
    cause: Cause,
    play: String,
    /// The hosts of the batches that were not started.
    untouched: Vec<HostName>,
    reached: HashSet<HostName>,
    last_batch: Vec<HostName>,
}

pub async fn run(context: &Arc<Context>, play: &Play, node: NodeId) -> Result<Option<Stop>, Fatal> {
    let mut stage = play.stage.clone();
    stage.add(Level::Play, &prompts::ask(context, play).await?);
    let cast = Cast::of(context, play, &stage)?;
    cast.unmatched.iter().for_each(|term| context.warn_unmatched(term));
    if cast.hosts.is_empty() {
        context.emit(Event::NoHostsMatched { node, play: &cast.title, origin: &play.origin });
        return Ok(None);
    }
    context.ledger.lock().begin_play();
    // A broken group_vars or host_vars file stops the run before the play touches any host.
    let readable = |host: &HostName| context.store.inventory.read().variables_of(host).map(drop);
    cast.hosts.iter().try_for_each(readable).map_err(Fatal::syntax)?;
    stage.add(Level::PlayMagic, &crate::map! { "ansible_play_name" => &cast.title });
    context.fail_marked_hosts();
    let mut roster =
        Roster::new(join_patterns(cast.patterns.as_deref().unwrap_or_default()), &cast.listed, &context.ledger.lock());
    stage.frame.layers.set(Level::Roster, &roster.variables(&cast.hosts));
    let templar = templar(context, play, &stage)?;
    let rules = Rules::of(context, play, &templar)?;
    let serial = play.scope.get("serial", &templar, BatchSize::FORMS, BatchSize::list);

    let (mut tail, mut waiting) = (Tail::of(node, Edge::Body), &cast.hosts[..]);
    let sizes = batch_sizes(&serial.map_err(Fatal::syntax)?.unwrap_or_default(), cast.hosts.len());
    for (number, &size) in (1..).zip(&sizes) {
        let hosts;
        (hosts, waiting) = waiting.split_at(size);
        context.fail_marked_hosts();
        roster.dismiss_guests(context)?;
        context.store.doubt_vars_files();
        stage.frame.vars_files.iter().try_for_each(|file| file.check(&context.store))?;
        let batch = Batch::new(context, play, &rules, stage.clone(), hosts, &mut roster);
        match batch.run(&mut tail, &cast.title, (number, sizes.len())).await? {
            Ending::Next => {}
            Ending::EndPlay => break,
            Ending::Stop(cause) => {
                let reached = cast.hosts[..cast.hosts.len() - waiting.len()].iter().cloned().collect();
                let (untouched, last_batch) = (waiting.to_vec(), hosts.to_vec());
                return Ok(Some(Stop { cause, untouched, reached, last_batch, play: cast.title }));
            }
        }
    }
    Ok(None)
}

pub fn templar(context: &Context, play: &Play, stage: &Stage) -> Result<Templar, Diagnostic> {
    Ok(context.store.view(&stage.frame_at(&play.scope, &play.origin), None)?.templar())
}

/// Who is in a play, as things stand now.
pub struct Cast {
    pub title: String,
    pub patterns: Option<Vec<String>>,
    /// In the order of the pattern.
    listed: Vec<HostName>,
    /// In the play's `order`.
    pub hosts: Vec<HostName>,
    pub unmatched: Vec<String>,
}

impl Cast {
    pub fn of(context: &Context, play: &Play, stage: &Stage) -> Result<Self, Fatal> {
        context.store.inventory.write().add_playbook_folder(&stage.folder)?;
        let templar = templar(context, play, stage).map_err(crate::playbook::LoadError::from)?;
        let templar = if play.hosts.is_literal() { templar } else { templar.with(early_lists(context, None)?) };
        let rendered = templar.render_optional(&play.hosts);
        let rendered = rendered.map_err(|error| Fatal::syntax(error.diagnostic.at(&play.origin)))?;
        // As in Ansible, `omit` and `none` give a pattern that matches nothing.
        let given = rendered.filter(|hosts| !hosts.is_null());
        let rendered = given.clone().unwrap_or("None".into());
        let pattern = |term: &Value| match term {
            Value::Str(text) if text.trim().is_empty() => {
                Err(Fatal::syntax(play.origin.error("a pattern of 'hosts' is empty").help("'!all' selects no host")))
            }
            Value::Str(text) => Ok(text.to_string()),
            _ => Err(Fatal::syntax(play.origin.error("'hosts' must be a pattern or a list of them, as text"))),
        };
        let patterns = rendered.one_or_many().iter().map(pattern);
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;
        let (listed, unmatched) = context.select(&join_patterns(&patterns)).map_err(|error| error.at(&play.origin))?;
        let mut hosts = listed.clone();
        let written = play.scope.text("order", &templar)?.unwrap_or_default();
        let order = play.scope.get("order", &templar, Order::NAMES, Order::named);
        let order = order.map_err(|error| error.suggest(&written, Order::NAMES.split([' ', ','])));
        order
            .map_err(|diagnostic| Fatal { diagnostic, status: Status::BadOption })?
            .unwrap_or_default()
            .apply(&mut hosts);
        let needs_lists = play.hosts.is_literal() && play.name.as_ref().is_some_and(|name| !name.is_literal());
        let templar = if needs_lists { templar.with(early_lists(context, Some(&listed))?) } else { templar };
        let name =
            templar.render_optional(&play.name.clone().into()).map_err(|error| Fatal::syntax(error.diagnostic))?;
        let unnamed = || if play.hosts.as_list().is_some() { patterns.join(",") } else { rendered.to_string() };
        let title = name.filter(Value::is_truthy).map_or_else(unnamed, |name| name.to_string());
        Ok(Self { title, patterns: given.and(Some(patterns)), listed, hosts, unmatched })
    }
}

/// The lists of hosts as a play's `hosts` and `name` see them. What is not known yet stands for the whole inventory.
fn early_lists(context: &Context, of_play: Option<&[HostName]>) -> Result<Map, Diagnostic> {
    let list = |hosts: &[HostName]| hosts.iter().cloned().collect::<Value>();
    let all = list(&context.select("all")?.0);
    let of_play = of_play.map_or_else(|| all.clone(), list);
    Ok(crate::map! {
        "ansible_play_hosts" => &of_play,
        "ansible_play_hosts_all" => of_play,
        "ansible_play_batch" => &all,
        "play_hosts" => all,
    })
}

impl Stop {
    /// A failed gate has its own exit code, whatever else went wrong before it.
    pub fn status(&self) -> Option<Status> {
        matches!(self.cause, Cause::Gate(..) | Cause::MaxFailPercentage).then_some(Status::HostsFailed)
    }

    /// The hosts that were stopped halfway for the failures of others.
    pub fn cut_off(&self) -> &[HostName] {
        if matches!(self.cause, Cause::MaxFailPercentage) { &self.last_batch } else { &[] }
    }

    pub fn report<'a>(&self, context: &Context, later: impl Iterator<Item = &'a Play>) {
        // A later play may not know its hosts yet, and is then left out.
        let later =
            later.filter_map(|play| Cast::of(context, play, &play.stage).ok()).map(|cast| (cast.title, cast.hosts));
        let mut untouched: Vec<_> = std::iter::once((self.play.clone(), self.untouched.clone())).chain(later).collect();
        let stops_anything = untouched.iter().any(|(_, hosts)| !hosts.is_empty());
        // Each host is named once, under the first play that would have touched it.
        let mut named = self.reached.clone();
        untouched.iter_mut().for_each(|(_, hosts)| hosts.retain(|host| named.insert(host.clone())));
        untouched.retain(|(_, hosts)| !hosts.is_empty());
        let reason = match &self.cause {
            Cause::Gate(title, hosts) => format!("the gate '{title}' failed for {}", hosts.join(", ")),
            Cause::Interrupted => "it was interrupted".to_owned(),
            Cause::AnyErrorsFatal => "a host failed, and any_errors_fatal is set".to_owned(),
            Cause::MaxFailPercentage => "more hosts failed than max_fail_percentage allows".to_owned(),
            Cause::WholeBatchFailed if !stops_anything => return,
            Cause::WholeBatchFailed => "every host of the batch failed".to_owned(),
        };
        context.emit(Event::Stopped { reason: &reason, untouched: &untouched });
    }
}
