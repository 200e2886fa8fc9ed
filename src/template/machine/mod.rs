//! Runs compiled templates on minijinja.

mod hooks;
mod macros;
mod output;
pub mod reuse;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

pub use hooks::{CALL, environment};
pub use macros::Lent;
use macros::{Home, Rendering};
use minijinja::value::Object;
use output::Output;
pub use output::as_text;
use parking_lot::Mutex;

use super::compile::Program;
use super::fault::{Fault, Result, innermost, with_stack};
use super::globals::global;
use super::object::{Python, Value};
use super::scope::Scope;

/// The name under which hooks find the [`Run`].
const RUN: &str = "__quorate_run";

/// Enough for minijinja to reach its own limit on nested includes.
const RECURSION_STACK: usize = 16 << 20;

/// One rendering of one template, with all that it includes.
struct Run {
    scope: Scope,
    program: Arc<Program>,
    /// A variable is rendered once per run, so that `list.append(1)` is seen by the next line.
    variables: Mutex<HashMap<String, Value>>,
    output: Mutex<Output>,
}

/// The template's value: what it put out if that was one thing, and text otherwise.
pub fn run(program: &Arc<Program>, scope: &Scope) -> Result<Value> {
    let value = match &program.variable {
        Some(name) => resolve(scope, name)?.usable()?.clone(),
        None => {
            let stack = if program.recurses { RECURSION_STACK } else { 0 };
            let render = |scope: &Scope| with_stack(stack, || execute(program, scope));
            program.results.as_ref().map_or_else(|| render(scope), |results| results.reuse_or(scope, render))?
        }
    };
    let Some(text) = value.as_str() else { return Ok(value) };
    let lost = program.final_newlines.saturating_sub(text.len() - text.trim_end_matches('\n').len());
    Ok(if lost == 0 { value } else { (text.to_owned() + &program.final_newline.repeat(lost)).into() })
}

fn execute(program: &Arc<Program>, scope: &Scope) -> Result<Value> {
    let run = Arc::new(Run {
        scope: scope.clone(),
        program: program.clone(),
        variables: Mutex::default(),
        output: Mutex::default(),
    });
    let context = Value::from_dyn_object(run.clone());
    if !program.has_macros {
        let template = scope.engine().programs.environment.get_template(&program.name)?;
        template.render(context).map_err(|error| located(error, scope))?;
        return Ok(run.output.lock().end_capture());
    }
    let rendering = Rendering::try_new(scope.templar.engine.clone(), |engine| {
        engine.programs.environment.get_template(&program.name)?.render_captured(context)
    });
    let rendering = Mutex::new(rendering.map_err(|error| located(error, scope))?);
    let value = run.output.lock().end_capture();
    Arc::new(Home { run, rendering }).lend(value)
}

fn located(error: minijinja::Error, scope: &Scope) -> Fault {
    let inner = innermost(&error);
    match inner.name().and_then(|name| scope.engine().programs.named(name)).zip(inner.line()) {
        Some((culprit, line)) => culprit.locate(error.into(), line),
        None => error.into(),
    }
}

fn resolve(scope: &Scope, name: &str) -> Result<Value> {
    scope.variable(name)?.or_else(|| global(name)).map_or_else(|| Fault::no_variable(name).defer(), Ok)
}

impl Run {
    fn variable(&self, name: &str) -> Result<Value> {
        if let Some(value) = self.variables.lock().get(name) {
            return Ok(value.clone());
        }
        let value = resolve(&self.scope, name)?;
        self.variables.lock().insert(name.to_owned(), value.clone());
        Ok(value)
    }
}

impl Object for Run {
    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<Value> {
        (key == RUN).then(|| Value::from_dyn_object(self.clone()))
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<template>")
    }
}
