//! The keywords that govern a whole play.

use tokio::sync::Semaphore;

use super::Fatal;
use super::context::Context;
use crate::playbook::Play;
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

/// The play's own keywords, rendered.
pub struct Rules {
    pub strategy: Strategy,
    pub forks: usize,
    pub max_fail_percentage: Option<f64>,
    pub force_handlers: bool,
    pub gather_facts: Option<bool>,
    pub check_mode: bool,
}

impl Rules {
    pub fn of(context: &Context, play: &Play, templar: &Templar) -> Result<Self, Fatal> {
        let (scope, settings) = (&play.scope, &context.settings);
        let name = scope.text("strategy", templar)?.or(settings.strategy.clone()).unwrap_or("linear".into());
        let strategy = match name.trim_start_matches("ansible.builtin.").trim_start_matches("mitogen_") {
            "linear" => Strategy::Linear,
            "free" => Strategy::Free,
            "host_pinned" => Strategy::HostPinned,
            _ => {
                let origin = scope.written("strategy").last().map_or(&play.origin, |(_, origin)| origin);
                return Err(origin
                    .error(format!("there is no strategy '{name}'"))
                    .help("use linear, free or host_pinned")
                    .into());
            }
        };
        let percentage = |value: &Value| value.to_string().trim_end_matches('%').parse().ok();
        let flag = |name| scope.flag(name, templar).map_err(Fatal::syntax);
        Ok(Self {
            strategy,
            forks: settings.forks.unwrap_or(DEFAULT_FORKS).clamp(1, Semaphore::MAX_PERMITS),
            max_fail_percentage: scope
                .get("max_fail_percentage", templar, "a percentage", percentage)
                .map_err(Fatal::syntax)?,
            force_handlers: flag("force_handlers")?.unwrap_or(settings.force_handlers),
            gather_facts: flag("gather_facts")?,
            // If the keyword needs a host's variables, some hosts may be changed, and so the gates must run.
            check_mode: flag("check_mode").is_ok_and(|own| own.unwrap_or(settings.check)),
        })
    }
}
