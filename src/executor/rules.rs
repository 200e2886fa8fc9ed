//! The keywords that govern a whole play.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::Fatal;
use super::context::Context;
use crate::playbook::{Action, Play, Task};
use crate::source::Diagnostic;
use crate::template::Templar;
use crate::value::Value;

/// How many hosts are worked on at once unless the user says. Each has an `ssh` process of its own.
const DEFAULT_FORKS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Linear,
    Free,
    HostPinned,
}

impl Strategy {
    fn named(name: &str) -> Option<Self> {
        match name.trim_start_matches("ansible.builtin.").trim_start_matches("mitogen_") {
            "linear" | "debug" => Some(Self::Linear),
            "free" => Some(Self::Free),
            "host_pinned" => Some(Self::HostPinned),
            _ => None,
        }
    }
}

pub fn has_strategy(name: &str) -> bool {
    Strategy::named(name).is_some()
}

/// The play's own keywords, rendered.
pub struct Rules {
    pub strategy: Strategy,
    /// Whether the debugger opens on a failed task that has no `debugger` keyword.
    pub debugs_failures: bool,
    pub forks: usize,
    pub max_fail_percentage: Option<f64>,
    pub force_handlers: bool,
    pub gather_facts: Option<bool>,
    pub gathering: Arc<Task>,
    pub check_mode: bool,
}

impl Rules {
    pub fn of(context: &Context, play: &Play, templar: &Templar) -> Result<Self, Fatal> {
        let (scope, settings) = (&play.scope, &context.settings);
        let name = scope
            .text("strategy", templar)
            .map_err(Fatal::syntax)?
            .or(settings.strategy.clone())
            .unwrap_or("linear".into());
        let strategy = Strategy::named(&name).ok_or_else(|| {
            let origin = scope.written("strategy").last().map_or(&play.origin, |(_, origin)| origin);
            let error = origin.error(format!("there is no strategy '{name}', and strategy plugins are not run"));
            error
                .help("use linear, free, host_pinned or debug")
                .suggest(&name, ["linear", "free", "host_pinned", "debug"])
        })?;
        let percentage = |value: &Value| value.to_string().trim_end_matches('%').parse().ok();
        let flag = |name| scope.flag(name, templar).map_err(Fatal::syntax);
        Ok(Self {
            strategy,
            debugs_failures: name.ends_with("debug") || settings.debugs_failures,
            forks: settings.forks.unwrap_or(DEFAULT_FORKS).clamp(1, Semaphore::MAX_PERMITS),
            max_fail_percentage: scope
                .get("max_fail_percentage", templar, "a percentage", percentage)
                .map_err(Fatal::syntax)?,
            force_handlers: flag("force_handlers")?.unwrap_or(settings.force_handlers),
            gather_facts: flag("gather_facts")?,
            gathering: gathering(play, templar).map_err(Fatal::syntax)?,
            // If the keyword needs a host's variables, some hosts may be changed, and so the gates must run.
            check_mode: flag("check_mode").is_ok_and(|own| own.unwrap_or(settings.check)),
        })
    }
}

/// Of its options, only `fact_path` is rendered for each host.
fn gathering(play: &Play, templar: &Templar) -> Result<Arc<Task>, Diagnostic> {
    let mut task = Task::clone(&play.gather_facts);
    if let Action::Module { arguments, .. } = &mut task.action {
        for name in ["gather_subset", "gather_timeout"] {
            let rendered = arguments.remove(name).map(|written| templar.render_optional(&written)).transpose();
            rendered.map_err(|error| error.diagnostic)?.flatten().into_iter().for_each(|it| arguments.insert(name, it));
        }
    }
    Ok(Arc::new(task))
}
