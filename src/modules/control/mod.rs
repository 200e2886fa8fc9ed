//! Modules that act on the run, and not on a host.

pub mod add_host;
pub mod assert;
pub mod async_status;
pub mod debug;
pub mod fail;
pub mod group_by;
pub mod include_vars;
pub mod job;
mod option_rules;
pub mod pause;
pub mod set_fact;
pub mod set_stats;
pub mod validate_argument_spec;

use super::Failure;
use crate::value::Value;

/// A message may be a list of lines, and stays one in the result.
fn failure_saying(message: Value) -> Failure {
    let message = if message.is_null() { "Unknown error.".into() } else { message };
    Failure::new(message.to_string()).with("msg", message)
}
